"""Telling a check that cannot run from one that runs and is red."""

import re

from greenproof.rules.observation import Observation, Obstacle, fatal_signal

_NOT_FOUND = Obstacle(
    "The command was not found.",
    "Check its spelling, and activate the environment that provides it.",
)
_BAD_USAGE = Obstacle("The command refused its arguments.", "Run it by hand and correct them.")
NO_TESTS = Obstacle(
    "The check ran no tests.", "Point it at the tests, or run from the project's folder."
)
_BY_EXIT_CODE = {
    126: Obstacle("The command is not executable.", "Give it the mode with `chmod +x`."),
    127: _NOT_FOUND,
}

# Launchers turn "not found" into an ordinary exit code, so only their words tell.
_RED_OUTPUT = (
    (re.compile(r"^g?make(\[\d+\])?: \*\*\* .*Error 12[67]$", re.M), _NOT_FOUND),
    (re.compile(r"^(/.*/|\S*)python[\d.]*: (No module named|can't open file)", re.M), _NOT_FOUND),
    (re.compile(r"^error: (Failed to spawn|no such command): ", re.M), _NOT_FOUND),
    (re.compile(r"^g?make: \*\*\* No (rule to make target '[^']*'\.|targets)", re.M), _BAD_USAGE),
    (re.compile(r"^npm (ERR!|error) (Missing script|code ENOENT)", re.M), _BAD_USAGE),
    (re.compile(r"\A/bin/sh: .*[Ss]yntax error"), _BAD_USAGE),
    (re.compile(r"\A(\S+: (bad|unrecognized|invalid|unknown) option|usage: )"), _BAD_USAGE),
    (re.compile(r"^No test(s| files) found, exiting with code 1$", re.M), NO_TESTS),
)
_UNITTEST_RAN_NOTHING = re.compile(r"\A\s*-+\nRan 0 tests in ")


def obstacle(run: Observation) -> Obstacle | None:
    """What kept this run from giving a verdict, if anything did."""
    if run.exit_code is None:
        stuck = [test for test, outcome in run.tests.items() if outcome == "unfinished"]
        where = f" in {stuck[0]}" if stuck else " after its last test" if run.tests else ""
        return Obstacle(
            f"The check timed out{where}, after {run.seconds:.3g} s.",
            "Fix the hang, or allow more time with --timeout.",
        )
    if killer := fatal_signal(run.exit_code):
        return Obstacle(
            f"The check was killed by {killer.name}.", "Run it by hand to see what ends it."
        )
    if run.exit_code in _BY_EXIT_CODE:
        return _BY_EXIT_CODE[run.exit_code]
    if run.results.obstacle or run.tests:
        return run.results.obstacle
    if _UNITTEST_RAN_NOTHING.search(run.output_tail):
        return NO_TESTS
    if run.green:
        return None
    return next((found for words, found in _RED_OUTPUT if words.search(run.output_tail)), None)


def lacks_tests(run: Observation) -> bool:
    """Whether all that is wrong is that the tests have yet to be written."""
    return obstacle(run) is NO_TESTS or "ERROR: file or directory not found: " in run.output_tail
