"""What a report says of the baseline: which entries still hold, which are mended, what is new."""

from dataclasses import dataclass
from typing import Annotated

from greenproof.judge.excuses.baseline import BY_ADDRESS, NAME, Known
from greenproof.judge.excuses.rule import describe_excuses, is_clearly_worse
from greenproof.judge.report import Report
from greenproof.model.findings import VARIED, Dimension, Finding, Gate
from greenproof.model.observation import Outcome
from greenproof.model.serialising import described
from greenproof.model.statistics import runs_for
from greenproof.model.text import listing

_CONFIDENCE = 0.95


def mended(report: Report) -> list[Known]:
    """Only those that this call has looked for, and not found."""
    if not (report.complete and report.finished and report.tally):
        return []
    runs = [report.tally.outcomes(variant) for variant, _ in report.tally.seen()]
    # A run that stops at its first failure says nothing of a test that it lacks.
    lists_all = bool(report.tally.passes) and report.results_from != "exit_code"

    def is_mended(entry: Known) -> bool:
        outcomes = {run.get(entry.test) for run in runs} if entry.test else {None}
        is_same_check = entry.check == report.request.check.command
        if entry.test and outcomes == {None}:
            return is_same_check and lists_all
        ran = outcomes == {Outcome.PASSED} if entry.test else is_same_check
        found = any(f.is_fault and entry.is_about(f) for f in report.findings)
        return ran and not found and _was_measured(entry, report)

    return list(filter(is_mended, report.request.excuses.baseline))


def _was_measured(entry: Known, report: Report) -> bool:
    dimension = entry.dimension
    if dimension is Dimension.RED:
        return all(red.test != entry.test for red in report.reds)
    if dimension in VARIED:
        return dimension in report.applied and not report.unexplained
    if dimension is Dimension.UNKNOWN:
        counted = Gate.DETERMINISM in report.request.gates
        return counted and len(report.tally) >= entry.runs_to_mend
    return dimension is not Dimension.ENVIRONMENT_SKEW and dimension.gate in report.measured


def rewritten(report: Report) -> list[Known]:
    """An entry that still holds stays as it is, so that the file's diff shows only what changed."""
    gone = mended(report)
    entries = {e.id: e for e in report.request.excuses.baseline if e not in gone}
    for finding in report.known:
        entry = entries.get(finding.id)
        if entry and _has_worsened(entry, report):
            del entries[finding.id]
        if not any(entry.covers(finding) for entry in entries.values()):
            entries[finding.id] = _entry(finding, report)
    return sorted(entries.values(), key=lambda entry: (entry.test or "", entry.id))


def _has_worsened(entry: Known, report: Report) -> bool:
    seen = (report.tally.times_wrong(entry.test), len(report.tally))
    return bool(entry.runs) and is_clearly_worse(*seen, entry.failures, entry.runs)


def _entry(finding: Finding, report: Report) -> Known:
    tally, dimension = report.tally, finding.dimension
    wrong = tally.times_wrong(finding.test) if dimension is Dimension.UNKNOWN else None
    rate = wrong is not None and min(0.5, max(wrong, 1) / len(tally))
    return Known(
        id=finding.id,
        dimension=dimension,
        test=finding.test,
        detail="It fails in every run." if dimension is Dimension.RED else finding.detail,
        check=report.request.check.command,
        addresses=finding.culprits if dimension in BY_ADDRESS else (),
        runs_to_mend=runs_for(rate, _CONFIDENCE) if rate else 0,
        failures=wrong or 0,
        runs=len(tally) if wrong else 0,
    )


@dataclass(frozen=True)
class BaselineEntry:
    id: str
    test: str | None
    dimension: Dimension


@dataclass(frozen=True)
class BaselineReview:
    known: Annotated[list[BaselineEntry], described("Found again in this call.")]
    mended: Annotated[list[BaselineEntry], described("Looked for in this call, and not found.")]


def review_baseline(report: Report) -> BaselineReview | None:
    excuses = report.request.excuses
    if not (excuses.baseline or excuses.writes_baseline):
        return None

    def named(faults: list[Known] | list[Finding]) -> list[BaselineEntry]:
        return [BaselineEntry(fault.id, fault.test, fault.dimension) for fault in faults]

    return BaselineReview(named(report.known), named(mended(report)))


def notes_on_excuses(report: Report) -> list[str]:
    """Which were used, and which entries of the baseline are needed no more."""
    used = describe_excuses(report.excused)
    if not (gone := mended(report)):
        return used
    names = listing([f"{entry.test or 'the check'} ({entry.dimension})" for entry in gone], 6)
    shrink = f" Run `greenproof doctor --write-baseline` to shrink {NAME}."
    return [*used, f"Mended: {names}.{'' if report.request.excuses.writes_baseline else shrink}"]
