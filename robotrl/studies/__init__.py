"""Many runs at once: comparisons, their reports, and the search for settings."""
