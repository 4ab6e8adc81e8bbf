"""A fault of the check, with its cure."""

from dataclasses import dataclass
from enum import StrEnum

from greenproof.rules.halts import Reason


class Dimension(StrEnum):
    SIDE_EFFECT = "side_effect"
    UNKNOWN = "unknown"

    @property
    def reason(self) -> Reason:
        if self is Dimension.SIDE_EFFECT:
            return Reason.CHECK_HAS_SIDE_EFFECTS
        return Reason.CHECK_FLAKY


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


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, kw_only=True)
class Finding:
    # None: the check as a whole.
    test: str | None
    dimension: Dimension
    severity: Severity = Severity.ERROR
    culprits: tuple[str, ...] = ()
    detail: str
    cure: str
    # A shell command that exits 1 in the workdir while the fault is there.
    reproduce: str | None = None
    # What the test or the check said when it went wrong.
    failure: str = ""

    @property
    def gate(self) -> Gate:
        return next(gate for gate, why in GATE_REASONS.items() if why is self.dimension.reason)
