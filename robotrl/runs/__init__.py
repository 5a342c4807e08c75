"""A run's folder, and the one driver that trains every algorithm."""
