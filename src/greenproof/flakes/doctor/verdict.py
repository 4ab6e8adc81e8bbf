"""The verdict of `probe-check` and `doctor`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from greenproof.flakes.doctor.headline import headline, meaning, next_step, start_up_caveat
from greenproof.judge.context import Request
from greenproof.judge.excuses.baseline import NAME, parse_baseline, write_baseline
from greenproof.judge.excuses.review import (
    BaselineReview,
    notes_on_excuses,
    review_baseline,
    rewritten,
)
from greenproof.judge.report import Held, Judged, Report
from greenproof.model.errors import UsageError
from greenproof.model.findings import VARIED, Dimension, Gate
from greenproof.model.request import Target
from greenproof.model.serialising import described
from greenproof.model.step_result import Adequacy
from greenproof.model.text import duration, plural
from greenproof.model.verdict import ReportView, Row, Verdict
from greenproof.repo.stored import BadJson, NewerFormat, committed_file


@dataclass(frozen=True)
class VariantRuns:
    runs: int
    exit_code: int | None
    log: str | None


@dataclass(frozen=True, kw_only=True)
class Counts:
    runs: int
    passes: int
    fails: int
    flake_count: int
    stable: bool
    certified: bool
    flake_upper_bound: float
    confidence_pct: float
    distinct_exit_codes: int
    max_flake_rate: float
    variants: list[VariantRuns]


@dataclass(frozen=True, kw_only=True)
class ProbeResult(Judged):
    isolation: Literal["sandbox", "copy"]
    at_own_path: bool
    runner: str
    workers: dict[str, int]
    jobs: int
    runs: int
    planned_runs: int
    confidence: float
    reused_runs: int
    process_starts: int
    achieved_flake_bound: float
    warm_flake_bound: float | None
    fork_point: str | None
    broken_dimension: Dimension | None
    dimensions: dict[str, Held]
    dimension_details: dict[str, str]
    probe: Counts


@dataclass(frozen=True)
class Checks:
    checks: list[Row]


@dataclass(frozen=True, kw_only=True)
class DoctorResult(ProbeResult):
    doctor: Checks
    tools: dict[str, str]
    adequacy: Adequacy | None
    baseline: BaselineReview | None
    baseline_written: Annotated[str | None, described("By --write-baseline.")] = None


def plan_verdict(target: Target) -> Verdict:
    plan = {
        "planned_runs": target.planned_runs,
        "max_flake_rate": target.rate,
        "confidence": target.confidence,
    }
    return Verdict(result=plan)


def probe_verdict(command: str, report: Report, stopped: bool) -> Verdict:
    request, result = report.request, probe_result(report, stopped)
    if command == "doctor":
        result = DoctorResult(
            **vars(result),
            doctor=Checks(list(map(report.gate, Gate))),
            tools=dict(report.tools),
            adequacy=report.adequacy,
            baseline=review_baseline(report),
        )
    counted = report.tally and Gate.DETERMINISM in request.gates
    telling = counted and (report.tally.flakes or not report.errors)
    notes = (meaning(report), start_up_caveat(report)) if telling else ()
    gates = [gate for gate in Gate if command == "doctor" or gate in request.gates]
    view = ReportView(
        command=command,
        workdir=request.workdir,
        headline=headline(report, interrupted=stopped),
        notes=[*filter(None, notes), *notes_on_excuses(report)],
        gates=() if stopped else list(map(report.gate, gates)),
        dimensions=[
            Row(d, *report.dimension(d)) for d in VARIED if d in request.dimensions and not stopped
        ],
        tally=report.tally if counted else None,
        target=request.target,
        adequacy=report.adequacy,
        next_step=None if stopped else next_step(report),
        facts=report.facts,
        footer=[_provenance(report)] if report.tree else (),
    )
    return Verdict(
        reason=report.halt_reason,
        findings=report.ranked_findings(),
        warnings=report.all_warnings,
        result=result,
        view=view,
    )


def _provenance(report: Report) -> str:
    commit = f" on commit {report.commit[:10]}" if report.commit else ""
    where = "copy at its own path" if report.place == "in_place" else report.place
    if report.request.is_remote:
        where = f"on {report.request.runner}"
    source = (report.results_from or "exit_code").replace("junit", "JUnit")
    compared = "exit codes only" if source == "exit_code" else f"{source} results"
    reused = f"{plural(report.reused_runs, 'run')} reused; " if report.reused_runs else ""
    return (
        f"Tree {(report.tree or '')[:10]}{commit}; {where}, {report.jobs} at a time; "
        f"{compared}; {reused}{duration(report.seconds)}."
    )


def probe_result(report: Report, stopped: bool) -> ProbeResult:
    tally, target = report.tally, report.request.target
    counts = Counts(
        runs=len(tally),
        passes=tally.passes,
        fails=len(tally) - tally.passes,
        flake_count=tally.flakes,
        stable=report.stable,
        certified=report.certified and not stopped,
        flake_upper_bound=report.start_bound,
        confidence_pct=round(target.confidence * 100, 10),
        distinct_exit_codes=len({variant.exit_code for variant, _ in tally.seen()}),
        max_flake_rate=target.rate,
        variants=[VariantRuns(n, one.exit_code, one.log) for one, n in list(tally.seen())[:20]],
    )
    return ProbeResult(
        **vars(Judged.of(report)),
        isolation="sandbox" if report.place == "sandbox" else "copy",
        at_own_path=report.place != "copy",
        runner=report.request.runner,
        workers=Counter(run.worker for run in tally.runs if run.worker),
        jobs=report.jobs,
        runs=len(tally),
        planned_runs=target.planned_runs,
        confidence=target.confidence,
        reused_runs=report.reused_runs,
        process_starts=tally.starts()[1],
        achieved_flake_bound=report.start_bound,
        warm_flake_bound=report.bound if report.request.warm else None,
        fork_point=report.fork_point,
        broken_dimension=next((each.dimension for each in report.faults if each.is_error), None),
        dimensions={name: report.dimension(name)[0] for name in VARIED},
        dimension_details={name: report.dimension(name)[1] for name in VARIED},
        probe=counts,
    )


def to_write_baseline(request: Request) -> Request:
    try:
        parse_baseline(committed_file(request.workdir / NAME))
    except BadJson as error:
        # One that is damaged, as by a merge conflict, is simply replaced.
        if isinstance(error, NewerFormat):
            raise UsageError(f"{NAME} {error}.", "Upgrade greenproof.") from None
    return replace(request, excuses=replace(request.excuses, writes_baseline=True))


def write_and_present(
    present: Callable[[Report, bool], Verdict], report: Report, stopped: bool
) -> Verdict:
    verdict = present(report, stopped)
    assert verdict.view and isinstance(verdict.result, DoctorResult)
    if stopped or not report.complete:
        unwritten = f"{NAME} was not written, since the doctor did not finish."
        return replace(verdict, warnings=[*verdict.warnings, unwritten])
    entries = rewritten(report)
    try:
        path = write_baseline(report.request.workdir, entries)
    except OSError as error:
        raise UsageError(f"{NAME} cannot be written: {error.strerror}.", "Check it.") from None
    step = f"Commit {NAME}, which now holds {plural(len(entries), 'known fault')}."
    return replace(
        verdict,
        result=replace(verdict.result, baseline_written=str(path)),
        view=replace(verdict.view, next_step=step),
    )
