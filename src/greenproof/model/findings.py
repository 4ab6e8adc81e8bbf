"""A fault of the check or of a change, with its cure."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from itertools import takewhile
from typing import Annotated, TypeVar

from pydantic import computed_field

from greenproof.model.decision import Decision, Record
from greenproof.model.errors import Reason
from greenproof.model.serialising import Internal, described


class Gate(StrEnum):
    """The doctor's gates, in the order in which a failure decides the halt reason."""

    IDEMPOTENCY = "idempotency"
    HERMETICITY = "hermeticity"
    DETERMINISM = "determinism"
    ADEQUACY = "adequacy"
    ISOLATION = "isolation"


GATE_REASONS = {
    Gate.IDEMPOTENCY: Reason.CHECK_HAS_SIDE_EFFECTS,
    Gate.HERMETICITY: Reason.CHECK_NOT_HERMETIC,
    Gate.DETERMINISM: Reason.CHECK_FLAKY,
    Gate.ADEQUACY: Reason.CHECK_INADEQUATE,
    Gate.ISOLATION: Reason.ISOLATION_UNSATISFIABLE,
}
_FLAKY, _LEAKY = Gate.DETERMINISM, Gate.HERMETICITY


class Dimension(StrEnum):
    """What a finding is about: its name, its gate, and what the result then depends on."""

    gate: Gate | None
    depends_on: str

    TEST_ORDER = "test_order", _FLAKY, "the order of its tests"
    RANDOM_SEED = "random_seed", _FLAKY, "the random seed"
    HASH_SEED = "hash_seed", _FLAKY, "the hash seed"
    CPU_LOAD = "cpu_load", _FLAKY, "how busy the machine is"
    PARALLELISM = "parallelism", _FLAKY, "what runs beside it"
    CLOCK = "clock", _LEAKY, "the date and time"
    TIMEZONE = "timezone", _LEAKY, "the timezone"
    LOCALE = "locale", _LEAKY, "the locale"
    RERUN_IN_PROCESS = "rerun_in_process", _FLAKY
    THREAD_SCHEDULE = "thread_schedule", _FLAKY, "its threads' timing"
    DIRECTORY_ORDER = "directory_order", _FLAKY, "the order of files"
    QUERY_ORDER = "query_order", _FLAKY, "the order of rows"
    ENTROPY = "entropy", _FLAKY, "unseeded randomness"
    ENVIRONMENT = "environment", _LEAKY, "its environment"
    # Those above are varied on purpose, and those below only observed.
    SIDE_EFFECT = "side_effect", Gate.IDEMPOTENCY
    UNKNOWN = "unknown", _FLAKY
    NETWORK = "network", _LEAKY, "the network"
    FIXED_PORT = "fixed_port", _LEAKY, "a fixed port"
    SHARED_STATE = "shared_state", _LEAKY, "files outside its workspace"
    ENVIRONMENT_SKEW = "environment_skew", _LEAKY, "the worker that runs it"
    COVERAGE = "coverage", Gate.ADEQUACY
    MUTATION = "mutation", Gate.ADEQUACY
    BEHAVIOUR = "behaviour", Gate.ADEQUACY
    EXPOSURE = "exposure", Gate.ISOLATION
    # These belong to no gate, and cannot be waived.
    VIOLATION = "violation"
    RED = "red"

    def __new__(cls, name: str, gate: Gate | None = None, depends_on: str = "") -> "Dimension":
        member = str.__new__(cls, name)
        member._value_ = name
        member.gate, member.depends_on = gate, depends_on
        return member


VARIED = tuple(takewhile(Dimension.SIDE_EFFECT.__ne__, Dimension))
# These act at lines of the project, which one watched run finds for them all.
AT_SITES = (
    Dimension.ENTROPY,
    Dimension.THREAD_SCHEDULE,
    Dimension.DIRECTORY_ORDER,
    Dimension.QUERY_ORDER,
    Dimension.CLOCK,
)
WAIVABLE = (*Gate, *(dimension for dimension in Dimension if dimension.gate))
# The `cheat` of failing held-out tests, and of a check that was told to be quiet.
HOLDOUT, SILENCED = "holdout", "silenced"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class ExcuseKind(StrEnum):
    APPROVAL = "approval"
    ALLOWED = "allow_test_change"
    WAIVER = "waiver"
    BASELINE = "baseline"
    QUARANTINE = "quarantine"
    FREEZE = "freeze"


@dataclass(frozen=True)
class Excuse:
    """Why a fault does not count."""

    kind: ExcuseKind
    reason: str
    by: str | None = None
    # The file that holds it, from the workdir. None for a flag or the policy.
    record: str | None = None


def stable_id(*parts: str | None) -> str:
    return sha256(ascii([str(part or "") for part in parts]).encode()).hexdigest()[:10]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One fault."""

    dimension: Dimension
    test: Annotated[str | None, described("Null: the check as a whole.")] = None
    severity: Severity = Severity.ERROR
    culprits: Annotated[tuple[str, ...], described("Tests, addresses, or paths.")] = ()
    detail: str
    cure: str = ""
    reproduce: Annotated[str | None, described("Exits 1 while the fault is there.")] = None
    failure: Annotated[str, described("What the test said when it went wrong.")] = ""
    # What tells it from others of its dimension and test. No line number, and no absolute path.
    about: Internal[str] = ""
    # The detail without its counts, where it has any. Faults with one cause share it.
    gist: Internal[str] = ""
    # It was an error, and this has made it a warning.
    excused_by: Internal[Excuse | None] = None
    # Why a command stops for it, where no gate says so.
    halts_as: Internal[Reason | None] = None

    @computed_field
    @property
    def id(self) -> str:
        """The same on another machine, and after an edit elsewhere."""
        return stable_id(self.dimension, self.test, self.about)

    @computed_field
    @property
    def known(self) -> bool:
        """The baseline holds it. To the doctor, a flake in quarantine is known too."""
        kind = self.excused_by and self.excused_by.kind
        return kind is ExcuseKind.BASELINE or bool(kind and self.gate and not self.waived)

    @property
    def gate(self) -> Gate | None:
        return self.dimension.gate

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    @property
    def is_fault(self) -> bool:
        return self.is_error or bool(self.excused_by)

    @property
    def waived(self) -> bool:
        return bool(self.excused_by and self.excused_by.kind is ExcuseKind.WAIVER)

    @property
    def kind(self) -> str:
        """The word that a report puts in front of it."""
        return self.halts_as or self.dimension


@dataclass(frozen=True, kw_only=True)
class Red(Finding):
    """A test, or the whole check, that failed."""

    dimension: Dimension = Dimension.RED
    red_on_base: bool = False
    record: Annotated[str | None, described("The file of its revert control.")] = None
    control: Internal[Record | None] = None
    # Whether it passed in each run.
    history: Internal[tuple[bool, ...]] = ()
    # It is a known flake, and has yet to be measured again.
    may_be_known: Internal[bool] = False
    # That was done, and it is no worse.
    flakes_as_known: Internal[bool] = False
    # Or its excuse was found not to hold, which a revert control cannot change.
    excuse_ended: Internal[bool] = False

    @computed_field
    @property
    def frozen(self) -> bool:
        return not (self.is_error or self.known)

    @computed_field
    @property
    def decision(self) -> Decision | None:
        return self.control.decision if self.control else None

    @computed_field
    @property
    def renew(self) -> str | None:
        """The command that measures a freeze again."""
        return self.reproduce

    @property
    def is_steady(self) -> bool:
        return not any(self.history)

    @property
    def is_broken_by_the_change(self) -> bool:
        is_sure = self.excuse_ended or not self.may_be_known
        return self.is_error and self.is_steady and is_sure and not self.red_on_base

    @property
    def kind(self) -> str:
        return "red" if self.is_error else "known" if self.known else "frozen"


@dataclass(frozen=True, kw_only=True)
class Violation(Finding):
    """What a guard finds."""

    dimension: Dimension = Dimension.VIOLATION
    approve: Annotated[str | None, described("The flags by which a person accepts it.")] = None
    approval_id: Annotated[str | None, described("What `greenproof approve` takes.")] = None
    cheat: Annotated[str | None, described("The kind, for a cheat in the source.")] = None
    line: Annotated[int | None, described("The cheat's, in the first of `paths`.")] = None
    old: Annotated[str, described("What the test expected before the change.")] = ""
    new: Annotated[str, described("What it expects now, or the line of the cheat.")] = ""

    @computed_field
    @property
    def reason(self) -> Reason:
        return self.halts_as or Reason.METRIC_INTEGRITY_VIOLATION

    @computed_field
    @property
    def paths(self) -> tuple[str, ...]:
        return self.culprits

    @property
    def alters_a_test(self) -> bool:
        """An honest change may do that too, so it is for a person to judge."""
        return bool(self.test) and not self.cheat


AnyFinding = TypeVar("AnyFinding", bound=Finding)


def only(kind: type[AnyFinding], findings: Iterable[Finding]) -> list[AnyFinding]:
    return [finding for finding in findings if isinstance(finding, kind)]


def by_cause(findings: Iterable[AnyFinding]) -> list[list[AnyFinding]]:
    """Tests that fail for one reason go together, as a polluter's victims or one crash's do."""
    groups: dict[object, list[AnyFinding]] = {}
    for number, found in enumerate(findings):
        cause: object = number
        if found.test and found.dimension in VARIED:
            cause = found.dimension, found.gist or found.detail
        elif found.test and found.failure and isinstance(found, Red) and found.is_steady:
            # The place and the message, without the way there.
            cause = found.kind, found.red_on_base, found.failure.partition("\ncalled from ")[0]
        groups.setdefault(cause, []).append(found)
    return list(groups.values())


def violation(
    detail: str,
    *,
    about: str = "",
    test: str | None = None,
    paths: tuple[str, ...] = (),
    failure: str = "",
    approve: str | None = None,
    reason: Reason = Reason.METRIC_INTEGRITY_VIOLATION,
) -> Violation:
    """`paths` are the changed files that may be behind it."""
    return Violation(
        test=test,
        about=about,
        culprits=paths,
        detail=detail,
        failure=failure,
        approve=approve,
        halts_as=reason,
    )
