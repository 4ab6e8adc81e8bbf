"""What the engine needs from a test runner's adapter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from greenproof.rules.conditions import Conditions
from greenproof.rules.observation import Outcome, Results

MAX_FAILURE_TEXT = 1500
MAX_RESULT_BYTES = 128 << 20
# A selection travels in a variable, which Linux limits. Beyond this, all tests run.
MAX_SELECTION = 60_000


@dataclass(frozen=True)
class Site:
    """Where a run leaves things, as seen from outside it."""

    workdir: Path
    run_folder: Path
    # The workdir as the check itself sees it.
    seen_workdir: Path


class Framework(Protocol):
    def before_run(self, site: Site) -> None:
        """Make sure that nothing from an earlier run is read as this one's."""

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        """What makes its runner choose tests, shuffle them or measure coverage."""

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        """What the run reported; None if this framework took no part in it."""


def add_result(results: Results, test: str, outcome: Outcome, failure: str) -> None:
    """A name that is taken gets a number."""
    name, number = test, results.namesakes.get(test, 1)
    while name in results.tests:
        number += 1
        name = f"{test} ({number})"
    results.tests[name] = outcome
    if number > 1:
        results.namesakes[test] = number
    if failure:
        results.failures[name] = failure[:MAX_FAILURE_TEXT]
