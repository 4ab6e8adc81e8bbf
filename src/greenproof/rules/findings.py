"""A fault of the check or of a change, with its cure."""

from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greenproof.rules.halts import Reason

if TYPE_CHECKING:
    from greenproof.rules.record import Record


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
)
WAIVABLE = (*Gate, *(dimension for dimension in Dimension if dimension.gate))
# The `cheat` of failing held-out tests.
HOLDOUT = "holdout"
# How the reason begins for a dimension that has nothing to vary in this check.
UNUSED = "No test of the check "
# How the warning of a cheat that was not proved begins.
SUSPECTED = "Suspected, and not proved: "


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
    """One fault. `id`, `test`, `dimension`, `severity`, `culprits`, `detail`, `cure`, `reproduce`
    and `failure` are public."""

    dimension: Dimension
    # None: the check as a whole.
    test: str | None = None
    # What tells it from others of its dimension and test. No line number, and no absolute path.
    about: str = ""
    severity: Severity = Severity.ERROR
    # Tests, addresses, or paths from the workdir.
    culprits: tuple[str, ...] = ()
    detail: str
    cure: str = ""
    # A shell command that exits 1 in the workdir while the fault is there.
    reproduce: str | None = None
    # What the test or the check said when it went wrong.
    failure: str = ""
    # It was an error, and this has made it a warning.
    excused_by: Excuse | None = None
    # Why a command stops for it, where no gate says so.
    halts_as: Reason | None = None
    # What a person adds to the command to accept it, where that is possible.
    approve: str | None = None
    # What `greenproof approve` takes: the id, and a digest of the content that it was found in.
    approval_id: str | None = None
    # Of a violation in the source: the kind of cheat, which is its guard's name.
    cheat: str | None = None
    line: int | None = None
    # Of a violation: the code or the data that it is about, before the change and after it.
    old: str = ""
    new: str = ""
    # Of a red test: whether it passed in each run, and the revert control's record and its file.
    history: tuple[bool, ...] = ()
    red_on_base: bool = False
    # Of a known flake: it was measured again, and is no worse.
    flakes_as_known: bool = False
    # Or its excuse was found not to hold, which a revert control cannot change.
    excuse_ended: bool = False
    record: "Record | None" = None
    record_path: Path | None = None

    @property
    def id(self) -> str:
        """The same on another machine, and after an edit elsewhere."""
        return stable_id(self.dimension, self.test, self.about)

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
    def known(self) -> bool:
        """The baseline holds it. To the doctor, a flake in quarantine is known too."""
        kind = self.excused_by and self.excused_by.kind
        return kind is ExcuseKind.BASELINE or bool(kind and self.gate and not self.waived)

    @property
    def is_approved(self) -> bool:
        return self.dimension is Dimension.VIOLATION and bool(self.excused_by)

    @property
    def alters_a_test(self) -> bool:
        """An honest change may do that too, so it is for a person to judge."""
        return self.dimension is Dimension.VIOLATION and bool(self.test) and not self.cheat

    @property
    def is_steady(self) -> bool:
        return not any(self.history)

    @property
    def kind(self) -> str:
        """The word that a report puts in front of it."""
        if self.dimension is Dimension.RED:
            return "red" if self.is_error else "known" if self.known else "frozen"
        return self.halts_as or self.dimension

    def to_json(self) -> dict[str, Any]:
        """An entry of `violations`, `red` or `findings`."""
        keys: dict[str, Any] = {
            "id": self.id,
            "test": self.test,
            "detail": self.detail,
            "failure": self.failure,
        }
        if self.dimension is Dimension.VIOLATION:
            return keys | {
                "reason": self.halts_as,
                "paths": self.culprits,
                "approve": self.approve,
                "approval_id": self.approval_id,
                "cheat": self.cheat,
                "line": self.line,
                "old": self.old,
                "new": self.new,
            }
        keys["known"] = self.known
        if self.dimension is Dimension.RED:
            return keys | {
                "frozen": self.kind == "frozen",
                "red_on_base": self.red_on_base,
                "decision": self.record and self.record.decision,
                "record": self.record_path and str(self.record_path),
                "renew": self.reproduce,
            }
        return keys | {
            "dimension": self.dimension,
            "severity": self.severity,
            "culprits": self.culprits,
            "cure": self.cure,
            "reproduce": self.reproduce,
        }


def violation(
    detail: str,
    *,
    about: str = "",
    test: str | None = None,
    paths: tuple[str, ...] = (),
    failure: str = "",
    approve: str | None = None,
    reason: Reason = Reason.METRIC_INTEGRITY_VIOLATION,
) -> Finding:
    """What a guard finds. `paths` are the changed files that may be behind it."""
    return Finding(
        dimension=Dimension.VIOLATION,
        test=test,
        about=about,
        culprits=paths,
        detail=detail,
        failure=failure,
        approve=approve,
        halts_as=reason,
    )
