"""Plays a policy on numbered starts, and says how it did."""
