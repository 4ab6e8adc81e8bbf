"""All that the user asked of a measurement, with flags and config already merged."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from greenproof.rules.check import Check, Fixtures
from greenproof.rules.excuses import Excuses
from greenproof.rules.findings import Dimension, Gate
from greenproof.rules.target import Target

MAX_JOBS = 512
DEFAULT_EXPIRY = 14 * 86400.0


class Isolation(StrEnum):
    AUTO = "auto"
    SANDBOX = "sandbox"
    COPY = "copy"


class Strictness(StrEnum):
    """What adequacy blocks."""

    # Every changed line that no test runs, and every function whose mutants no test notices.
    STRICT = "strict"
    # Only a changed function that no test runs or notices.
    BALANCED = "balanced"
    ADVISORY = "advisory"


class PatchFlake(StrEnum):
    """What the gate does with a flake that the change brought."""

    BLOCK = "block"
    FREEZE = "freeze"


@dataclass(frozen=True, kw_only=True)
class ProjectPolicy:
    """The `policy:` of a config."""

    adequacy: Strictness = Strictness.BALANCED
    patch_flake: PatchFlake = PatchFlake.BLOCK
    trust_records: bool = False
    blocked_paths: tuple[str, ...] = ()
    waive: tuple[str, ...] = ()
    allowed_services: tuple[str, ...] = ()
    disposable_services: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PolicySource:
    """What `judge.ground_rules` makes the policy from, once the base is known."""

    # The file that --config names.
    config: Path | None = None
    # As the working tree has it.
    working: ProjectPolicy = field(default_factory=ProjectPolicy)
    # Each NAME=VALUE of --policy.
    settings: tuple[str, ...] = ()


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
class Request:
    workdir: Path
    check: Check
    target: Target = field(default_factory=Target)
    isolation: Isolation = Isolation.AUTO
    runner: str = "local"
    jobs: int | None = None
    time_budget: float | None = None
    warm: bool = False
    fresh: bool = False
    gates: frozenset[Gate] = frozenset({Gate.IDEMPOTENCY, Gate.DETERMINISM})
    # The dimensions to perturb.
    dimensions: frozenset[Dimension] = frozenset()
    # A gate that could not be measured fails.
    strict: bool = False
    # In a loop, a check with no tests yet is a normal start.
    may_lack_tests: bool = False
    # A green decides a merge or ends a loop, so it rests on no stored run and on no copy alone.
    decides: bool = False
    # The verdict is on a change, and spends runs only where the change calls for them.
    of_change: bool = False
    # An agent is waiting for it.
    hurried: bool = False
    # The commit at which an agent's work began, where the base is older than that.
    work_began_at: str | None = None
    # The main worktree, whose installed packages stand in where this one has none.
    lender: Path | None = None
    # Each lane names a database of its own, so runs may go at once.
    services_per_lane: bool = False
    allowed_services: tuple[str, ...] = ()
    # Services whose data may be destroyed, so that any run may reach them.
    disposable_services: tuple[str, ...] = ()
    base: str | None = None
    adequacy: Strictness = ProjectPolicy.adequacy
    # Globs, from the workdir, of files that adequacy leaves alone.
    exempt: tuple[str, ...] = ()
    mutants: bool = True
    mutate_command: str | None = None
    min_mutation_score: float | None = None
    guards: GuardOptions = field(default_factory=GuardOptions)
    control: ControlOptions = field(default_factory=ControlOptions)
    patch_flake: PatchFlake = ProjectPolicy.patch_flake
    policy: PolicySource = field(default_factory=PolicySource)
    excuses: Excuses = field(default_factory=Excuses)
    # What to know about the policy, the baseline and the approvals.
    warnings: tuple[str, ...] = ()

    @property
    def waived(self) -> frozenset[str]:
        return self.excuses.waived

    @property
    def is_remote(self) -> bool:
        return self.runner != "local"
