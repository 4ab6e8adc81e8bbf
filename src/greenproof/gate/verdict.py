"""The merge gate's verdict."""

import os
from dataclasses import dataclass, replace
from typing import Annotated

from greenproof.judge.excuses.approvals import approval_ids, approve_command
from greenproof.judge.excuses.quarantine import Quarantine
from greenproof.judge.excuses.review import BaselineReview, notes_on_excuses, review_baseline
from greenproof.judge.excuses.rule import Excused
from greenproof.judge.report import Judged, Report, Status
from greenproof.model.errors import Reason
from greenproof.model.findings import HOLDOUT, SILENCED, Gate, Red, Violation
from greenproof.model.proof import Proof
from greenproof.model.serialising import described
from greenproof.model.statistics import upper_bound
from greenproof.model.step_result import Adequacy, Holdout, Repeats
from greenproof.model.test_id import TestId
from greenproof.model.text import duration, listing, percent, plural
from greenproof.model.verdict import Headline, ReportView, Row, Verdict

# A flake that is more frequent would have been noticed without us.
_WEAKEST_BOUND = 0.15
_TO_APPROVE = (
    "If the change is meant, a person runs this in a terminal. In this folder, its first two words "
    "are enough:"
)


@dataclass(frozen=True, kw_only=True)
class GateResult(Judged):
    base: str | None
    patch_id: str | None
    revert_id: str | None
    runs: int
    reused_runs: int
    repeated_tests: Annotated[int | None, described("Null: the whole check.")]
    tests_not_repeated: int
    repeat_flake_bound: float | None
    forked_runs: int
    warm_flake_bound: Annotated[float | None, described("Of the forked runs.")]
    violations: list[Violation]
    approvals: list[Excused]
    baseline: BaselineReview | None
    quarantine: list[Quarantine]
    holdout: Holdout | None
    adequacy: Adequacy | None
    adequacy_status: Row
    proof: Proof


def gate_result(report: Report) -> GateResult:
    repeats, patch = report.repeats, report.patch
    runs, tests = (repeats.runs, repeats.tests) if repeats else (len(report.tally), None)
    forks = repeats.forks if repeats else 0
    return GateResult(
        **vars(Judged.of(report)),
        base=patch.base if patch else None,
        patch_id=patch.id if patch else None,
        revert_id=patch.revert_id if patch else None,
        runs=runs,
        reused_runs=0 if tests else report.reused_runs,
        repeated_tests=tests,
        tests_not_repeated=repeats.left_out if repeats else 0,
        repeat_flake_bound=None if report.reds or not repeats else _bound(report, runs),
        forked_runs=forks,
        warm_flake_bound=_bound(report, forks) if forks and not report.reds else None,
        violations=report.violations,
        approvals=list(map(Excused.of, report.approved)),
        baseline=review_baseline(report),
        quarantine=list(report.request.excuses.quarantine),
        holdout=report.holdout,
        proof=report.proof or Proof(),
        adequacy=report.adequacy,
        adequacy_status=report.gate(Gate.ADEQUACY),
    )


def gate_verdict(report: Report, stopped: bool) -> Verdict:
    result, violations, reds = gate_result(report), report.violations, report.reds
    counts = f"{plural(result.runs, 'run')}, {plural(len(reds), 'red test')}"
    counts += f" and {plural(len(violations), 'violation')}"
    where = f"Tree {str(report.tree)[:10]} against {result.base}; patch {str(result.patch_id)[:10]}"
    ids, workdir = approval_ids(violations), os.path.relpath(report.request.workdir)
    view = ReportView(
        command="gate",
        workdir=report.request.workdir,
        headline=Headline("Interrupted", "yellow", f"{counts} so far. Nothing is proven.")
        if stopped
        else _headline(report),
        notes=notes_on_excuses(report),
        next_step=_TO_APPROVE if ids else None,
        next_command=approve_command(ids, workdir) if ids else None,
        gates=() if stopped else _rows(report, result.runs),
        tally=None if result.repeated_tests else report.tally,
        target=report.request.target,
        records=[red.control for red in reds if red.control],
        adequacy=report.adequacy,
        proof=result.proof,
        facts=report.facts | {"Base": result.base, "Patch": result.patch_id},
        footer=[f"{where}; {duration(report.seconds)}."] if report.patch else (),
    )
    warnings = [*report.all_warnings, *_idle_approvals(report)]
    if ids and (given := report.request.excuses.given):
        view = replace(view, next_step=given.how, next_command=None)
        warnings += given.notes
    return Verdict(
        reason=_reason(report),
        findings=report.ranked_findings(),
        warnings=warnings,
        result=result,
        view=view,
    )


def _idle_approvals(report: Report) -> list[str]:
    return [
        f"--approve {approval.covers} fits no violation that can be approved."
        for approval in report.request.excuses.approvals
        if report.complete
        and not (approval.excuse.record or approval.excuse.by)
        and not any(map(approval.fits, report.approved))
    ]


def _reason(report: Report) -> Reason | None:
    if stop := next(filter(None, (finding.halts_as for finding in report.errors)), None):
        return stop
    return report.halt_reason if report.errors or report.is_whole else Reason.BOUND_NOT_REACHED


def _rows(report: Report, runs: int) -> list[Row]:
    violations, reds = report.violations, report.reds
    outcome = f"had {len(reds)} red, of which {_excused(reds)}" if reds else "agreed"
    outcome = f"{plural(runs, 'run')} {outcome}"
    is_red = any(red.is_error for red in reds)
    approved = f", and {len(report.approved)} approved" if report.approved else ""
    if report.repeats and not reds:
        outcome = _agreement(report, report.repeats)
    if held := report.holdout:
        approved += f"; {held.tests - held.failed} of {plural(held.tests, 'held-out test')} passed"
    unless_failed = Status.PASS if report.is_whole else Status.SKIPPED
    return [
        Row(
            "guards",
            Status.FAIL if violations else Status.SKIPPED if report.denied else unless_failed,
            f"{plural(len(violations), 'violation')}{approved}.",
        ),
        Row(
            "repeats",
            Status.FAIL if is_red else unless_failed,
            f"{outcome}.",
        ),
        report.gate(Gate.ADEQUACY),
    ]


def _bound(report: Report, runs: int) -> float:
    return upper_bound(0, runs, report.request.target.confidence)


def _agreement(report: Report, repeats: Repeats) -> str:
    runs = repeats.forks or repeats.runs
    said = f"{plural(runs, 'forked run' if repeats.forks else 'run')} agreed"
    if runs == 1:
        said = "1 run passed, and no test was repeated"
    elif (bound := _bound(report, runs)) > _WEAKEST_BOUND:
        said += ", too few to rule out a flake"
    else:
        whose = f"the flake rate of {'those tests' if repeats.tests else 'the check'}"
        said += f", so {whose} is at most {percent(bound)}"
    if repeats.forks:
        said += f". Start-up and hash seeds were tried {repeats.runs} times"
    if repeats.left_out:
        said += f". Not repeated: {plural(repeats.left_out, 'affected test')}"
        said += "; --runs N repeats them all"
    return said


def _excused(reds: list[Red], *nouns: str) -> str:
    """As in "1 frozen and 2 known", or with a noun for each, "1 flake frozen"."""
    counts = {kind: sum(red.kind == kind for red in reds) for kind in ("frozen", "known")}
    words = dict(zip(counts, nouns, strict=False))
    parts = [f"{plural(n, words[kind]) if words else n} {kind}" for kind, n in counts.items() if n]
    return " and ".join(parts) or "0 frozen"


def _headline(report: Report) -> Headline:
    reason, reds = _reason(report), report.reds
    if reason is None:
        return Headline("Pass", "green", f"{_passed(report)} {report.proof or ''}".strip())
    if reason is Reason.BOUND_NOT_REACHED:
        return Headline("Not proven", "yellow", "the time ran out before the gate was finished.")
    if reason is Reason.ISOLATION_UNSATISFIABLE:
        return Headline("Not measured", "yellow", "the tests changed, and the old ones cannot run.")
    if reason is Reason.METRIC_INTEGRITY_VIOLATION:
        return _on_violations(report.violations)
    if reason is Reason.BLOCKED_PATH_MODIFIED:
        added = (*report.request.excuses.added, *report.request.excuses.unvouched)
        if {found.id for found in report.violations} <= {each.id for each in added}:
            return Headline("Needs approval", "yellow", "this change adds an excuse for a fault.")
        why = "the change edits a blocked path."
    elif blocking := [red.test or "the check" for red in reds if red.is_error]:
        why = f"{listing(blocking)} went red."
    elif report.errors:
        why = "the check could be green even if the change were wrong."
    else:
        why = "adequacy could not be measured. Fix that, or add --waive adequacy."
    return Headline("Blocked", "red", why)


def _on_violations(violations: list[Violation]) -> Headline:
    if all(found.alters_a_test for found in violations):
        tests = len({TestId(str(found.test)).without_parameters for found in violations})
        what = f"what {plural(tests, 'test')} {'expects' if tests == 1 else 'expect'}"
        return Headline("Needs approval", "yellow", f"this change alters {what}.")
    cheats = {found.cheat for found in violations} - {None}
    why = "the change weakens the tests, or tampers with a record."
    if cheats:
        why = "the tests pass, but not because the code does what they ask."
    if cheats == {SILENCED}:
        why = "the check was silenced, and its complaint still holds."
    if cheats == {HOLDOUT}:
        why = "the change fails tests that were held out."
    return Headline("Blocked", "red", why)


def _passed(report: Report) -> str:
    assert report.repeats
    runs, tests, reds = (
        report.repeats.forks or report.repeats.runs,
        report.repeats.tests,
        report.reds,
    )
    repeated = plural(tests, "affected test") if tests else "the check"
    agreed = f"{plural(runs, 'run')} of {repeated} agreed"
    if runs == 1 and report.request.target.runs == 1 and not report.reused_runs:
        agreed = "the check passed"
    if report.reused_runs and not tests:
        agreed += f" ({report.reused_runs:,} of them from an earlier call)"
    if reds:
        agreed = f"{_excused(reds, 'flake', 'red test')}, and all else passed"
    asides = {
        "no mutants, nor experiments on the source": Gate.ADEQUACY in report.declined
        and not report.request.mutants,
        "adequacy partly measured": Gate.ADEQUACY in report.declined and report.request.mutants,
        f"not measured: {listing(report.denied, 9)}": report.denied,
        "adequacy waived": report.gate(Gate.ADEQUACY).status is Status.WAIVED,
        "exit codes only, so a deleted or skipped test would go unseen": report.results_from
        == "exit_code",
    }
    aside = "; ".join(text for text, holds in asides.items() if holds)
    found = plural(len(report.approved), "approved violation") if report.approved else "nothing"
    return f"{agreed}, and the guards found {found}{f' ({aside})' if aside else ''}."
