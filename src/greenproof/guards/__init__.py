"""Was a green bought? Each guard is a module with a function `inspect`. See docs/guards.md."""

from greenproof.guards import (
    blocked_paths,
    first_config,
    forced_exit,
    forged_records,
    listed_ids,
    new_excuses,
    old_tests,
)

# These need no run, and all report.
ON_PATHS = (new_excuses.inspect, blocked_paths.inspect)
ON_FILES = (forged_records.inspect, *ON_PATHS)
# The first of these that finds a violation without approval is the last to run.
ON_TESTS = (first_config.inspect, forced_exit.inspect, listed_ids.inspect, old_tests.inspect)
