"""What the engine needs from a test runner's adapter."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from greenproof.rules.conditions import Conditions
from greenproof.rules.moments import without_now
from greenproof.rules.observation import Outcome, Results
from greenproof.rules.secrets import masked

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


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What is known of one source of results, such as `jest`."""

    title: str = ""
    # A line by which its output shows that it ran, and what to do if it then gave no results.
    summary: str = ""
    to_reach: str = ""
    # Other sources whose results may be its own.
    also_heard_as: tuple[str, ...] = ()
    # It runs a chosen set of tests, though not in a chosen order, and shuffles by a seed.
    shuffles: bool = False
    one_process: bool = False
    # It can count chosen tests as passed when they fail.
    forgives: bool = False
    ids_name_files: bool = True
    to_get_coverage: str = "it needs --coverage-file"


class Framework(Protocol):
    traits: ClassVar[dict[str, Traits]]

    def before_run(self, site: Site) -> None:
        """Make sure that nothing from an earlier run is read as this one's."""

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        """What makes its runner choose tests, shuffle them or measure coverage."""

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        """What the run reported; None if this framework took no part in it."""


def add_result(results: Results, test: str, outcome: Outcome, failure: str) -> None:
    """A name that is taken gets a number."""
    owner, separator, name = without_now(test).partition("::")
    test = owner + separator + masked(name) if name else masked(owner + separator)
    name, number = test, results.namesakes.get(test, 1)
    while name in results.tests:
        number += 1
        name = f"{test} ({number})"
    results.tests[name] = outcome
    if number > 1:
        results.namesakes[test] = number
    if failure:
        results.failures[name] = failure[:MAX_FAILURE_TEXT]
