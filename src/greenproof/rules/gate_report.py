"""What the merge gate has found so far, and its verdict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from greenproof.rules.findings import Gate
from greenproof.rules.halts import Reason
from greenproof.rules.integrity import Breach
from greenproof.rules.report import Report, Status

if TYPE_CHECKING:
    from greenproof.rules.record import Record


@dataclass(kw_only=True)
class Red:
    """A test, or with None the whole check, that went wrong in some run."""

    test: str | None
    # Whether it passed, in each run that the gate made of it.
    history: list[bool]
    failure: str = ""
    # None once it has a freeze.
    blocks_as: Reason | None = Reason.CHECK_FAILED
    detail: str = "It was not put to a revert control, as the merge is blocked already."
    record: "Record | None" = None
    path: Path | None = None
    renew: str | None = None

    @property
    def steady(self) -> bool:
        return not any(self.history)


@dataclass(kw_only=True)
class GateReport:
    # The runs, and adequacy.
    report: Report
    base: str | None = None
    patch_id: str | None = None
    revert_id: str | None = None
    repeats: int = 0
    # How many tests were repeated. None: the whole check.
    repeated_tests: int | None = None
    breaches: list[Breach] = field(default_factory=list)
    reds: list[Red] = field(default_factory=list)
    # With every red frozen, the whole check has still not passed once.
    never_green: bool = False
    finished: bool = False

    @property
    def halt_reason(self) -> Reason | None:
        if self.breaches:
            return self.breaches[0].reason
        blocking = next(filter(None, (red.blocks_as for red in self.reds)), None)
        if blocking or self.never_green:
            return blocking or Reason.CHECK_FAILED
        if self.report.gate(Gate.ADEQUACY).status is Status.FAIL:
            return Reason.CHECK_INADEQUATE
        return None if self.finished else Reason.BOUND_NOT_REACHED
