"""Finds what is wrong with a model or a task, before training is spent on it."""
