"""What one run did, and how it differs from another."""

import signal
from collections import Counter
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from greenproof.model.conditions import Conditions
from greenproof.model.test_id import PARAMETERS, TestId, by_file
from greenproof.model.text import listing


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"
    # It failed, was run again within the same check, and passed.
    RETRIED = "retried"
    # It was running when the process hung or died.
    UNFINISHED = "unfinished"

    @property
    def is_red(self) -> bool:
        return self in (Outcome.FAILED, Outcome.ERROR, Outcome.UNFINISHED)

    @property
    def is_wrong(self) -> bool:
        return self.is_red or self is Outcome.RETRIED


@dataclass(frozen=True)
class Obstacle:
    """Why a run says nothing about the code: it never got as far as testing it."""

    cause: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class Suite:
    """What a pytest session says about itself, which we need in order to choose its tests."""

    tests: tuple[str, ...]
    # The tests that are marked as depending on the order.
    ordered: frozenset[str]
    python: str
    version: str
    # pytest's root folder from the workdir, and the paths on its command line.
    root: str
    arguments: tuple[str, ...]
    shuffles: bool
    has_xdist: bool
    uses_xdist: bool
    # The modules, other than the project's, that collecting it imports.
    packages: tuple[str, ...]

    @cached_property
    def test_set(self) -> frozenset[str]:
        return frozenset(self.tests)


class Note(NamedTuple):
    """What a guard's sensor or a dimension saw a line do. The test "" stands for an import."""

    sensor: str
    test: str
    path: str
    line: int
    facts: dict[str, Any]


@dataclass(kw_only=True)
class Results:
    """What a test framework told us about a run. `tests` is in running order."""

    source: str
    tests: dict[str, Outcome] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    # The runner gave up at a failure, so which tests it had reached is an accident.
    cut_short: bool = False
    # The runner says that it left some tests out, by their names.
    is_filtered: bool = False
    obstacle: Obstacle | None = None
    suite: Suite | None = None
    shuffled: bool = False
    # For a name that several tests have, how many.
    namesakes: dict[str, int] = field(default_factory=dict)
    # The first input on which each Hypothesis test failed. None: it could not be read.
    inputs: dict[str, bytes | None] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    # The tests of each package that passed without running any, though nothing left them out.
    never_ran: list[str] = field(default_factory=list)

    def idle(self) -> dict[str, str]:
        """Each such package, with a sentence on it."""
        return {
            package: f"{package} passes without running any of its tests: "
            f"{listing([TestId(test).name for test in tests])}."
            for package, tests in by_file(dict.fromkeys(self.never_ran)).items()
        }

    def seconds_of(self, test: str) -> float:
        return self.seconds.get(test, 0.0)


@dataclass(kw_only=True)
class Reach:
    """What a run's probes counted. The test "" stands for code that runs outside any test."""

    # By path, line and test: a count for each time that the test ran. Line 0: the file was read.
    counts: dict[str, dict[int, dict[str, list[int]]]] = field(default_factory=dict)
    # Files that also ran without probes, as a script or a module that pytest rewrites does.
    uncounted: set[str] = field(default_factory=set)
    # By path, whose code opened it: "test", "source" or both.
    readers: dict[str, set[str]] = field(default_factory=dict)

    def tests_of(self, path: str, lines: Container[int] | None = None) -> set[str]:
        by_line = self.counts.get(path, {}).items()
        return {test for line, tests in by_line if lines is None or line in lines for test in tests}

    def is_twice_the_same(self) -> bool:
        """Of a run with each test twice in a row."""
        return all(
            counts[: len(counts) // 2] == counts[len(counts) // 2 :]
            for lines in self.counts.values()
            for tests in lines.values()
            for test, counts in tests.items()
            if test
        )


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """By path and line. None: there was no such source."""

    # From coverage.py: the tests that ran each line.
    python: dict[str, dict[int, set[str]]] | None
    # From --coverage-file: whether each executable line ran.
    reported: dict[str, dict[int, bool]] | None
    # The names of our own markers that ran.
    markers: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Observation:
    conditions: Conditions
    # None after a time-out. Death by signal n reads 128 + n, as in a shell.
    exit_code: int | None
    seconds: float
    results: Results
    output_digests: Mapping[str, str] = field(default_factory=dict)
    output_tail: str = ""
    # The file lasts as long as this object does.
    log: Path | None = None
    # Processes that outlived the check, and that we ended.
    strays: int = 0
    # Its output tells of a write that was refused, where we refuse some.
    refused_write: bool = False
    # The services that it was kept from. Whatever went wrong in it may be our own doing.
    denied: frozenset[str] = frozenset()
    # The remote machine that ran it.
    worker: str | None = None
    # Filled in by trials that ask for them.
    leftovers: tuple[str, ...] = ()
    shared: tuple["Shared", ...] = ()
    # The import folders and files that its Pythons used from outside the workspace.
    installed: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    # False only where it was seen not to look into any `.git`.
    reads_git: bool = True
    coverage: Coverage | None = None
    reach: Reach | None = None

    @property
    def tests(self) -> Mapping[str, Outcome]:
        return self.results.tests

    @property
    def green(self) -> bool:
        return self.exit_code == 0

    @property
    def clean(self) -> bool:
        """Green, and not in spite of a test that went wrong."""
        return self.green and not any(outcome.is_wrong for outcome in self.tests.values())

    @property
    def ended_early(self) -> bool:
        """Whether a failure, and not its absence, may be why some test was not reached."""
        fatal = (
            outcome is Outcome.UNFINISHED
            or (outcome is Outcome.ERROR and not TestId(test).is_single)
            for test, outcome in self.tests.items()
        )
        unheard = self.results.source == "exit_code" or self.exit_code is None
        return not self.green and (unheard or self.results.cut_short or any(fatal))

    @cached_property
    def retried(self) -> bool:
        return Outcome.RETRIED in self.tests.values()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two runs exactly when they agree."""
        # A passing test counts without its parameters: ids such as test[0x7f3a] or
        # test[2031-05-02T10:00] are new in each run, and that is no change of verdict.
        lines = Counter(
            f"{outcome} {PARAMETERS.sub('', test) if outcome is Outcome.PASSED else test}"
            for test, outcome in self.tests.items()
            if not self.results.cut_short or outcome.is_red
        )
        parts = (self.exit_code, sorted(lines.items()), sorted(self.output_digests.items()))
        return sha256(ascii(parts).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Shared:
    """Something outside the workspace that two copies of the check would both use."""

    class Kind(StrEnum):
        PORT = "port"
        SERVICE = "service"
        # A local port where nothing listens now, though a service might on another machine.
        CLOSED_PORT = "closed_port"
        FILE = "file"
        # A new file in the system's temp folder: shared only if each run picks the same name.
        CLAIMED = "claimed"

        @property
        def is_contended(self) -> bool:
            return self not in (Shared.Kind.CLOSED_PORT, Shared.Kind.CLAIMED)

    kind: Kind
    name: str
    test: str | None = None
    # False: inferred from the settings, and not seen.
    observed: bool = True


def fatal_signal(exit_code: int | None) -> signal.Signals | None:
    """The signal that an exit code stands for. Some runners exit with their failure count."""
    usual = ("HUP", "INT", "QUIT", "ILL", "ABRT", "BUS", "FPE", "KILL", "SEGV", "TERM")
    by_code = {128 + signal.Signals[f"SIG{name}"]: signal.Signals[f"SIG{name}"] for name in usual}
    return by_code.get(exit_code or 0)


def describe_exit(exit_code: int | None) -> str:
    if exit_code is None:
        return "timed out"
    killer = fatal_signal(exit_code)
    return f"killed by {killer.name}" if killer else f"exit {exit_code}"


_VERBS = {
    Outcome.ERROR: "raised an error",
    Outcome.SKIPPED: "was skipped",
    Outcome.RETRIED: "passed only on a retry",
    Outcome.UNFINISHED: "hung or crashed",
    None: "did not run",
}


def verb(outcome: Outcome | None) -> str:
    return _VERBS.get(outcome, str(outcome))


@dataclass(frozen=True)
class Symptom:
    """One test with one outcome; without a test, the whole run's fingerprint."""

    test: str | None
    outcome: Outcome | None
    fingerprint: str

    def shown_by(self, run: Observation) -> bool:
        if self.test is None:
            return run.fingerprint != self.fingerprint
        return run.tests.get(self.test) is self.outcome


def goes_wrong(run: Observation, subject: str | None) -> bool:
    """Whether a test, or with None the whole check, failed in `run`."""
    if subject is None:
        return not run.green
    return subject in run.tests and run.tests[subject].is_wrong


def symptoms(run: Observation, reference: Observation) -> list[Symptom]:
    """The ways in which `run` departs from `reference`, failures first."""
    if run.fingerprint == reference.fingerprint:
        return []
    found = [
        Symptom(test, outcome, reference.fingerprint)
        for test, outcome in run.tests.items()
        if outcome is not reference.tests.get(test, outcome if not outcome.is_red else None)
    ]
    found.sort(key=lambda symptom: not (symptom.outcome and symptom.outcome.is_red))
    return found or [Symptom(None, None, reference.fingerprint)]
