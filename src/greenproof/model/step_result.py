"""What one step of a judgement found. The verdict is a function of these."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Annotated, Any

from greenproof.model.errors import Interrupted
from greenproof.model.findings import Dimension, Finding, Gate, Red, Violation, only
from greenproof.model.observation import Observation
from greenproof.model.proof import Proof
from greenproof.model.serialising import described


@dataclass(frozen=True, kw_only=True)
class SourceLine:
    path: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Uncovered(SourceLine):
    id: Annotated[str, described("The lines of one hunk share it.")] = ""


@dataclass(frozen=True, kw_only=True)
class Survivor(SourceLine):
    id: str = ""
    change: str


@dataclass(frozen=True, kw_only=True)
class CodeLine(SourceLine):
    text: str
    changed: bool


@dataclass(frozen=True, kw_only=True)
class Adequacy:
    base: str | None = None
    changed_lines: int
    uncovered: list[Uncovered]
    mutants: int
    killed: int
    timed_out: int
    invalid: int
    survivors: list[Survivor]
    excerpt: Annotated[list[CodeLine], described("The code around the lines above.")]

    @cached_property
    def uncovered_by_path(self) -> dict[str, set[int]]:
        lines: dict[str, set[int]] = {}
        for place in self.uncovered:
            lines.setdefault(place.path, set()).add(place.line)
        return lines

    def is_uncovered(self, place: SourceLine) -> bool:
        return place.line in self.uncovered_by_path.get(place.path, ())

    def survivors_at(self, place: SourceLine) -> list[str]:
        return [s.change for s in self.survivors if (s.path, s.line) == (place.path, place.line)]


@dataclass(frozen=True, kw_only=True)
class Repeats:
    """How a change was repeated."""

    # Processes that were started, and the runs that were forked from them.
    runs: int
    forks: int = 0
    # How many tests were in each. None: the whole check.
    tests: int | None = None
    # The affected tests for which there was no time.
    left_out: int = 0
    # A clean run of the whole check, if there has been one. Otherwise the first.
    best_run: Observation
    # The excused tests that were kept from deciding its exit code.
    forgiven: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cost:
    step: str
    runs: Annotated[int, described("Of the check or a part of it, that the step started.")]
    seconds: float


@dataclass(frozen=True)
class Holdout:
    tests: int
    failed: int


@dataclass(frozen=True)
class PatchName:
    base: str
    id: str
    revert_id: str


# Runs that are under way, by what each is for, with the function that waits for it.
Begun = Mapping[tuple[str, ...], Callable[[], Observation]]


@dataclass(frozen=True, kw_only=True)
class Learnt:
    """The part of a step's result that is kept as evidence."""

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
    # Those of the latter that have nothing to vary in this check.
    unused: Sequence[Dimension] = ()
    tools: Mapping[str, str] = field(default_factory=dict)
    adequacy: Adequacy | None = None
    # False: the time ran out.
    finished: bool = True


@dataclass(frozen=True, kw_only=True)
class StepResult(Learnt):
    # Warnings of so much weight that a hook shows them too.
    notices: Sequence[str] = ()
    patch: PatchName | None = None
    holdout: Holdout | None = None
    proof: Proof | None = None
    repeats: Repeats | None = None
    begun: Begun = field(default_factory=dict)
    # Something failed under perturbation, and the time ran out before we knew why.
    unexplained: bool = False

    def __add__(self, later: "StepResult") -> "StepResult":
        """A later finding takes the place of an earlier one with its id."""
        findings = {finding.id: finding for finding in (*self.findings, *later.findings)}
        names = (each.name for each in fields(StepResult) if each.name != "findings")
        both = {name: _joined(getattr(self, name), getattr(later, name)) for name in names}
        both["finished"] = self.finished and later.finished
        return StepResult(findings=tuple(findings.values()), **both)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def reds(self) -> list[Red]:
        return only(Red, self.findings)

    @property
    def violations(self) -> list[Violation]:
        return [found for found in only(Violation, self.findings) if not found.excused_by]

    @property
    def approved(self) -> list[Violation]:
        return [found for found in only(Violation, self.findings) if found.excused_by]


def _joined(earlier: Any, later: Any) -> Any:
    if isinstance(later, Mapping):
        return {**earlier, **later}
    return (
        tuple(dict.fromkeys((*earlier, *later)))
        if isinstance(later, Sequence)
        else later or earlier
    )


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
