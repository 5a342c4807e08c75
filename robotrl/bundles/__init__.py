"""Imports a user's code, and packs it with its files so that a run can travel."""
