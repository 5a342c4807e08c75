"""Turns episodes into pictures: files, and the live viewer."""
