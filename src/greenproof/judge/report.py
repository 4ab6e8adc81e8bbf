"""What has been measured so far, and the verdict that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from greenproof.judge.context import Request
from greenproof.judge.excuses.rule import WAIVER, Excused
from greenproof.measure.evidence.cache import Doubt
from greenproof.model.errors import Reason
from greenproof.model.findings import GATE_REASONS, Dimension, Finding, Gate, Red
from greenproof.model.statistics import MIN_RUNS, fisher_p, upper_bound
from greenproof.model.step_result import Cost, StepResult
from greenproof.model.tally import Tally
from greenproof.model.text import listing, percent, plural
from greenproof.model.verdict import Row


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIPPED = "skipped"
    WAIVED = "waived"


class Held(StrEnum):
    HELD = "held"
    BROKE = "broke"
    NOT_APPLIED = "not_applied"
    NOT_REACHED = "not_reached"


@dataclass(frozen=True, kw_only=True)
class Report(StepResult):
    """The results of all steps so far, with the runs that were counted."""

    request: Request
    # Every step was taken.
    complete: bool = False
    tree: str | None = None
    commit: str | None = None
    # As `engine.trial.Place` names it.
    place: str = "copy"
    jobs: int = 1
    results_from: str | None = None
    # Why a runner that has per-test results gave none.
    lost_results: str | None = None
    # What was not measured for lack of a service.
    denied: Sequence[str] = ()
    seconds: float = 0.0
    cost: Sequence[Cost] = ()
    tally: Tally = field(default_factory=Tally)
    reused_runs: int = 0
    fork_point: str | None = None
    doubt: Doubt | None = None

    def dimension(self, dimension: Dimension) -> tuple[Held, str]:
        if faults := [found for found in self.findings if found.dimension is dimension]:
            return Held.BROKE, _summary(faults)
        if dimension not in self.request.dimensions:
            return Held.NOT_APPLIED, "Not asked for."
        if dimension in self.not_applied:
            return Held.NOT_APPLIED, self.not_applied[dimension]
        if dimension in self.applied:
            return Held.HELD, self.applied[dimension]
        return Held.NOT_REACHED, "The command ended before this was done."

    @property
    def bound(self) -> float:
        """Over all runs, forks included. This is what the target applies to."""
        hits, forks = self.open_doubt or (0, 0)
        confidence = self.request.target.confidence
        return upper_bound(self.tally.flakes + hits, len(self.tally) + forks, confidence)

    @property
    def start_bound(self) -> float:
        """Over process starts alone, so it also covers what is settled at start-up."""
        return upper_bound(*self.tally.starts(), self.request.target.confidence)

    @property
    def open_doubt(self) -> Doubt | None:
        """The doubt, until fresh runs flake too or are enough to put it down to forking."""
        if not self.doubt or self.tally.flakes:
            return None
        return self.doubt if fisher_p(*self.doubt, 0, len(self.tally)) > 0.01 else None

    @property
    def stable(self) -> bool:
        return len(self.tally) > 0 and self.tally.flakes == 0 and not self.open_doubt

    @property
    def certified(self) -> bool:
        faults = any(finding.is_fault for finding in self.findings)
        within = self.bound <= self.request.target.rate
        return self.stable and within and not faults and not self.unexplained

    @property
    def facts(self) -> dict[str, object]:
        return {"Check": self.request.check.command, "Tree": self.tree, "Commit": self.commit}

    @property
    def all_warnings(self) -> list[str]:
        return [*self.warnings, *self.all_notices]

    @property
    def all_notices(self) -> list[str]:
        return [*self.notices, *filter(None, [self.lost_results])]

    @property
    def known(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.known]

    @property
    def excused(self) -> list[Excused]:
        """Every fault that was excused, and each waived gate that could not be measured."""
        found = [finding for finding in self.findings if finding.excused_by]
        for gate in Gate:
            status, detail, _ = self._judge(gate)
            if status is Status.WAIVED and all(finding.gate is not gate for finding in found):
                dimension = next(each for each in Dimension if each.gate is gate)
                found.append(Finding(dimension=dimension, detail=detail, excused_by=WAIVER))
        return list(map(Excused.of, found))

    @property
    def faults(self) -> list[Finding]:
        """The findings of the gates: errors in the order of their gates, and then warnings."""
        ranks: list[object] = [*Gate]
        found = (finding for finding in self.findings if finding.gate)
        return sorted(found, key=lambda fault: (not fault.is_error, ranks.index(fault.gate)))

    def ranked_findings(self) -> list[Finding]:
        reds = sorted(self.reds, key=lambda red: not red.is_steady)
        return [*self.violations, *reds, *self.faults]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.ranked_findings() if finding.is_error]

    @property
    def short_of_target(self) -> bool:
        target = self.request.target
        if Gate.DETERMINISM not in self.request.gates:
            return False
        if len(self.tally) < (target.runs or MIN_RUNS) or self.open_doubt or self.unexplained:
            return True
        return target.max_flake_rate is not None and self.bound > target.max_flake_rate

    @property
    def is_whole(self) -> bool:
        """Of a change: every step was taken, and every repeat made."""
        return (
            self.complete
            and self.finished
            and bool(self.repeats and self.repeats.runs >= self.request.target.planned_runs)
        )

    @property
    def stopped(self) -> bool:
        """By an interrupt or an error, and not by the time budget."""
        return self.finished and not self.complete

    def gate(self, gate: Gate) -> Row:
        return Row(gate, *self._judge(gate)[:2])

    @property
    def halt_reason(self) -> Reason | None:
        own, of_gates = [f.halts_as for f in self.errors], [self._judge(gate)[2] for gate in Gate]
        # To the doctor, a flake or a side effect is the bigger news than a red test.
        reasons = (*own, *of_gates) if self.request.of_change else (*of_gates, *own)
        return next(filter(None, reasons), None)

    def _judge(self, gate: Gate) -> tuple[Status, str, Reason | None]:
        if gate not in self.request.gates and gate is not Gate.HERMETICITY:
            return Status.SKIPPED, "Not asked for.", None
        faults = [f for f in self.findings if f.gate is gate and f.is_fault]
        if standing := [fault for fault in faults if fault.is_error]:
            return Status.FAIL, _summary(standing), GATE_REASONS[gate]
        if gate not in self.request.gates:
            return Status.SKIPPED, "Not asked for.", None

        reason, measured = None, self.measured.get(gate)
        if gate is Gate.DETERMINISM and self.stable and not self.stopped:
            runs = plural(len(self.tally), "run")
            measured = f"{runs} agreed: the flake rate is at most {percent(self.bound)}."
        unfinished = [
            dimension
            for dimension in sorted(self.request.dimensions)
            if dimension.gate is gate and self.dimension(dimension)[0] is Held.NOT_REACHED
        ]
        if unfinished and self.unexplained:
            reason = Reason.BOUND_NOT_REACHED
            detail = "A run with varied conditions failed, and no cause was confirmed."
        elif gate is Gate.DETERMINISM and self.short_of_target:
            reason = Reason.BOUND_NOT_REACHED
            detail = f"{len(self.tally):,} runs do not reach the target."
        elif faults and not (self.request.strict and gate in self.unmeasured):
            known = "Known. " if all(fault.known for fault in faults) else ""
            return Status.WAIVED, known + _summary(faults), None
        elif gate in self.declined:
            return Status.SKIPPED, self.declined[gate], None
        elif measured and not unfinished:
            return Status.PASS, measured, None
        else:
            detail = self.unmeasured.get(gate, "The command ended before this gate.")
            if measured:
                late = f"the time ran out before {listing(unfinished, 9)}"
                detail = f"Partial: {late}. {measured}"
            if not self.request.strict:
                return Status.SKIPPED, detail, None
        if gate in self.request.waived:
            return Status.WAIVED, detail, None
        return Status.FAIL, detail, reason or GATE_REASONS[gate]


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The JSON keys that every judgement has."""

    check: str
    tree: str | None
    commit: str | None
    results_from: str | None
    findings: list[Finding]
    red: list[Red]
    excuses: list[Excused]
    waived: list[str]
    seconds: float
    cost: list[Cost]

    @staticmethod
    def of(report: Report) -> "Judged":
        return Judged(
            check=report.request.check.command,
            tree=report.tree,
            commit=report.commit,
            results_from=report.results_from,
            findings=report.faults,
            red=report.reds,
            excuses=report.excused,
            waived=sorted(report.request.waived),
            seconds=round(report.seconds, 3),
            cost=list(report.cost),
        )


def _summary(faults: list[Finding]) -> str:
    first = faults[0]
    more = f" And {plural(len(faults) - 1, 'more finding')}." if len(faults) > 1 else ""
    what = (first.gist or first.detail).removesuffix(".")
    return f"{first.test}: {what}.{more}" if first.test else f"{what}.{more}"
