"""Stable-Baselines3's algorithms, behind the same interfaces as ours. Only this imports SB3."""
