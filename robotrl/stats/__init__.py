"""Estimates, their intervals, and tests of differences. scipy is slow to import, so it waits."""
