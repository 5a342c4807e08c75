"""The page that compares runs, with its table, verdict, plots and clips."""
