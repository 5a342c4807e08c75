"""Tested tasks for any robot, which find what they need in its model."""
