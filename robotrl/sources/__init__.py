"""Where a task comes from, and how a user's own travels with a run. No torch."""
