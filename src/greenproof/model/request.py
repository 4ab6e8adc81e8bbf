"""What the user asked to have run: the check, how often, and how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from greenproof.model.errors import UsageError
from greenproof.model.findings import Dimension
from greenproof.model.statistics import MIN_RUNS, runs_for

DEFAULT_RATE = 0.01
DEFAULT_SECONDS = 60.0
_REPEAT_SECONDS, _MOST_REPEATS = 20, 60
MAX_JOBS = 512
DEFAULT_EXPIRY = 14 * 86400.0


class Part(StrEnum):
    """The parts of a run that a fingerprint can hold."""

    EXIT_CODE = "exit_code"
    TESTS = "test_outcomes"
    STDOUT = "stdout_normalized"
    STDERR = "stderr_normalized"


DEFAULT_PARTS = frozenset({Part.EXIT_CODE, Part.TESTS})


@dataclass(frozen=True, kw_only=True)
class Check:
    command: str
    setup: str | None = None
    reset: str | None = None
    junit: str | None = None
    coverage_file: str | None = None
    timeout: float | None = None
    fingerprint: frozenset[Part] = DEFAULT_PARTS

    @property
    def reports(self) -> list[str]:
        """The paths that it writes for us to read."""
        return [path for path in (self.junit, self.coverage_file) if path]

    @property
    def compares_output(self) -> bool:
        return bool(self.fingerprint & {Part.STDOUT, Part.STDERR})


@dataclass(frozen=True, kw_only=True)
class Fixtures:
    """The files that a property starts from, and how they are digested."""

    folder: str = "fixtures"
    excluded: tuple[str, ...] = ()
    modes: bool = False


@dataclass(frozen=True, kw_only=True)
class Target:
    """What the user asked of the bound. With nothing asked, we aim at `DEFAULT_RATE`."""

    confidence: float = 0.95
    max_flake_rate: float | None = None
    runs: int | None = None

    @property
    def rate(self) -> float:
        return self.max_flake_rate or DEFAULT_RATE

    @property
    def planned_runs(self) -> int:
        return self.runs or runs_for(self.rate, self.confidence)

    @property
    def is_default(self) -> bool:
        return self.runs is None and self.max_flake_rate is None

    def wants_more(self, *, started: int, flakes: int, out_of_time: bool) -> bool:
        """Whether to start another counted run. `out_of_time` is about the default budget."""
        if started >= self.planned_runs:
            return False
        if self.runs is not None or started < MIN_RUNS:
            return True
        return not flakes and not (self.is_default and out_of_time)

    def for_repeats(self, seconds_a_run: float, most: int | None = None) -> "Target":
        """For confirming a green. Ten runs alone would miss a 30% flake once in 35 times."""
        affordable = round(_REPEAT_SECONDS / max(seconds_a_run, 0.001))
        runs = min(max(affordable, MIN_RUNS), most or _MOST_REPEATS)
        return replace(self, runs=runs) if self.is_default else self


class Isolation(StrEnum):
    AUTO = "auto"
    SANDBOX = "sandbox"
    COPY = "copy"


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    blocked: tuple[str, ...] = ()
    # Files that steer greenproof itself, whether or not they exist yet.
    own_files: tuple[Path, ...] = ()
    # The config gives the check, so there would be no gate without it.
    needs_config: bool = False
    integrity_command: str | None = None
    # A folder outside the repository, whose tests must pass too.
    holdout: Path | None = None

    @property
    def hidden(self) -> tuple[Path, ...]:
        """From the agent, and from the code that it writes."""
        return (self.holdout,) if self.holdout else ()


@dataclass(frozen=True, kw_only=True)
class ControlOptions:
    """Of a revert control."""

    keep: tuple[str, ...] = ()
    seed: int | None = None
    input: bytes | None = None
    k: int | None = None
    runner_b: str = "sandbox"
    fixtures: Fixtures = field(default_factory=Fixtures)
    # Seconds for which a freeze lasts.
    expires: float = DEFAULT_EXPIRY


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """What to run, and how. The judge's `Request` adds what the result is held to."""

    workdir: Path
    check: Check
    target: Target = field(default_factory=Target)
    isolation: Isolation = Isolation.AUTO
    runner: str = "local"
    jobs: int | None = None
    time_budget: float | None = None
    warm: bool = False
    fresh: bool = False
    # The dimensions to perturb.
    dimensions: frozenset[Dimension] = frozenset()
    # In a loop, a check with no tests yet is a normal start.
    may_lack_tests: bool = False
    # A green decides a merge or ends a loop, so it rests on no stored run and on no copy alone.
    decides: bool = False
    # The verdict is on a change, and spends runs only where the change calls for them.
    of_change: bool = False
    # An agent is waiting for it.
    hurried: bool = False
    base: str | None = None
    # The commit at which an agent's work began, where the base is older than that.
    work_began_at: str | None = None
    # The main worktree, whose installed packages stand in where this one has none.
    lender: Path | None = None
    # Each lane names a database of its own, so runs may go at once.
    services_per_lane: bool = False
    # Services whose data may be destroyed, so that any run may reach them.
    disposable_services: tuple[str, ...] = ()
    guards: GuardOptions = field(default_factory=GuardOptions)
    control: ControlOptions = field(default_factory=ControlOptions)

    @property
    def is_remote(self) -> bool:
        return self.runner != "local"


def matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Globs as in .gitignore."""
    if not globs:
        return lambda _: False
    # Slow to import, and most calls give no glob.
    from pathspec import GitIgnoreSpec

    try:
        lines = ("/" + glob[2:] if glob.startswith("./") else glob for glob in globs)
        return GitIgnoreSpec.from_lines(lines).match_file
    except ValueError as error:
        raise UsageError(f"{error}.", "Write globs as in .gitignore.") from None
