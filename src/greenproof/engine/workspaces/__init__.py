"""Where a run's files are, and how the run is kept apart from other runs."""
