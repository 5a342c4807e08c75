"""Writes a first task for a robot's model."""
