"""Many runs at once: comparisons and searches."""
