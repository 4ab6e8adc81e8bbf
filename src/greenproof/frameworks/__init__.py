"""Per-test results from test runners."""
