"""Git, and the files that we read and store."""
