"""Stable-Baselines3 behind robotrl's agent and policy types."""
