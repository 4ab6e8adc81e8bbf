"""What one step of a judgement found. The verdict is a function of these."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from greenproof.rules.findings import Dimension, Finding, Gate
from greenproof.rules.halts import Interrupted
from greenproof.rules.observation import Observation


@dataclass(frozen=True, kw_only=True)
class Repeats:
    """How a change was repeated."""

    runs: int
    # How many tests were in each. None: the whole check.
    tests: int | None = None
    # The affected tests for which there was no time.
    left_out: int = 0
    # A clean run of the whole check, if there has been one. Otherwise the first.
    best_run: Observation
    # The excused tests that were kept from deciding its exit code.
    forgiven: tuple[str, ...] = ()


class Cost(NamedTuple):
    step: str
    runs: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class StepResult:
    findings: Sequence[Finding] = ()
    warnings: Sequence[str] = ()
    # A gate passes only by an entry here, which says what was measured.
    measured: Mapping[Gate, str] = field(default_factory=dict)
    # Why a gate was not measured.
    unmeasured: Mapping[Gate, str] = field(default_factory=dict)
    # Likewise, where the user chose so. Such a gate does not fail under --strict.
    declined: Mapping[Gate, str] = field(default_factory=dict)
    # How each dimension was varied, once that is done; and why one could not be.
    applied: Mapping[Dimension, str] = field(default_factory=dict)
    not_applied: Mapping[Dimension, str] = field(default_factory=dict)
    # JSON keys that the step adds, such as `tools` and `adequacy`.
    details: Mapping[str, Any] = field(default_factory=dict)
    repeats: Repeats | None = None
    # Something failed under perturbation, and the time ran out before we knew why.
    unexplained: bool = False
    # False: the time ran out.
    finished: bool = True

    def __add__(self, later: "StepResult") -> "StepResult":
        """A later finding takes the place of an earlier one with its id."""
        findings = {finding.id: finding for finding in (*self.findings, *later.findings)}
        return StepResult(
            findings=tuple(findings.values()),
            warnings=tuple(dict.fromkeys((*self.warnings, *later.warnings))),
            measured={**self.measured, **later.measured},
            unmeasured={**self.unmeasured, **later.unmeasured},
            declined={**self.declined, **later.declined},
            applied={**self.applied, **later.applied},
            not_applied={**self.not_applied, **later.not_applied},
            details={**self.details, **later.details},
            repeats=later.repeats or self.repeats,
            unexplained=self.unexplained or later.unexplained,
            finished=self.finished and later.finished,
        )

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    def of(self, dimension: Dimension) -> list[Finding]:
        """Without the violations that are approved."""
        return [f for f in self.findings if f.dimension is dimension and not f.is_approved]

    @property
    def approved(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_approved]


class CutShort(BaseException):
    """A step was stopped by `reason`, and had found this much."""

    def __init__(self, result: StepResult, reason: BaseException) -> None:
        self.result, self.reason = result, reason


@contextmanager
def keeping(so_far: Callable[[], StepResult]) -> Iterator[None]:
    """For a long step, so that what it has found outlives whatever stops it."""
    try:
        yield
    except (Exception, Interrupted) as reason:
        raise CutShort(so_far(), reason) from None
