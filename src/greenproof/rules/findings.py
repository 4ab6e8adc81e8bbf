"""A fault of the check, with its cure."""

from dataclasses import dataclass
from enum import StrEnum

from greenproof.rules.halts import Reason


class Dimension(StrEnum):
    TEST_ORDER = "test_order"
    RANDOM_SEED = "random_seed"
    HASH_SEED = "hash_seed"
    CPU_LOAD = "cpu_load"
    PARALLELISM = "parallelism"
    CLOCK = "clock"
    TIMEZONE = "timezone"
    LOCALE = "locale"
    RERUN_IN_PROCESS = "rerun_in_process"
    SIDE_EFFECT = "side_effect"
    UNKNOWN = "unknown"
    NETWORK = "network"
    FIXED_PORT = "fixed_port"
    SHARED_STATE = "shared_state"
    ENVIRONMENT_SKEW = "environment_skew"
    COVERAGE = "coverage"
    MUTATION = "mutation"
    EXPOSURE = "exposure"

    @property
    def gate(self) -> "Gate":
        return _GATES.get(self, Gate.DETERMINISM)


# Those before SIDE_EFFECT can be perturbed; the rest are found in other ways.
VARIED = tuple(Dimension)[: tuple(Dimension).index(Dimension.SIDE_EFFECT)]


class Gate(StrEnum):
    """The doctor's gates, in the order in which a failure decides the halt reason."""

    IDEMPOTENCY = "idempotency"
    HERMETICITY = "hermeticity"
    DETERMINISM = "determinism"
    ADEQUACY = "adequacy"
    ISOLATION = "isolation"


_GATES = {
    Dimension.SIDE_EFFECT: Gate.IDEMPOTENCY,
    **dict.fromkeys((Dimension.CLOCK, Dimension.TIMEZONE, Dimension.LOCALE), Gate.HERMETICITY),
    **dict.fromkeys(
        (Dimension.NETWORK, Dimension.FIXED_PORT, Dimension.SHARED_STATE), Gate.HERMETICITY
    ),
    **dict.fromkeys((Dimension.COVERAGE, Dimension.MUTATION), Gate.ADEQUACY),
    Dimension.ENVIRONMENT_SKEW: Gate.HERMETICITY,
    Dimension.EXPOSURE: Gate.ISOLATION,
}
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
        return self.dimension.gate
