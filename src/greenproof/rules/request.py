"""All that the user asked of a measurement, with flags and config already merged."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from greenproof.rules.check import Check, Fixtures
from greenproof.rules.findings import Dimension
from greenproof.rules.target import Target

MAX_JOBS = 512
DEFAULT_EXPIRY = 14 * 86400.0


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
