"""The verdicts of `why`, `bisect` and `prove-fix`."""

import shlex
from dataclasses import dataclass, replace
from typing import Any

from greenproof.flakes.bisect import Search
from greenproof.flakes.doctor.verdict import ProbeResult, probe_result, probe_verdict
from greenproof.flakes.prove_fix import Proof
from greenproof.flakes.revert.property import Pilot
from greenproof.flakes.trigger import Trigger
from greenproof.judge.excuses.quarantine import all_quarantines, covering
from greenproof.judge.report import Held, Report
from greenproof.model.errors import Reason
from greenproof.model.findings import Dimension, Finding, violation
from greenproof.model.serialising import to_json
from greenproof.model.statistics import upper_bound
from greenproof.model.text import percent, plural
from greenproof.model.verdict import Headline, ReportView, Verdict
from greenproof.repo.bases import Base

_NO_TIME = "Allow a longer --time-budget."


@dataclass(frozen=True, kw_only=True)
class WhyResult(ProbeResult):
    test: str


def why_verdict(test: str, report: Report, stopped: bool) -> Verdict:
    """As that of `probe-check`, with the bound of this one test."""
    whole = probe_verdict("why", report, stopped)
    assert whole.view
    ran = [outcome for outcome in report.tally.history(test) if outcome]
    bound = upper_bound(report.tally.times_wrong(test), len(ran), report.request.target.confidence)
    reason, headline, step = _on_why(test, report, len(ran), bound)
    result = WhyResult(**vars(probe_result(report, stopped)), test=test)
    counts = replace(result.probe, certified=result.probe.certified and not reason)
    result = replace(result, achieved_flake_bound=bound, probe=counts)
    # The search ends at the first cause.
    tried = [row for row in whole.view.dimensions if not reason or row.status == Held.BROKE]
    view = replace(whole.view, notes=(), gates=(), dimensions=tried, next_step=step)
    if not stopped:
        view = replace(view, headline=headline)
    if reason in (Reason.CHECK_FLAKY, Reason.CHECK_NOT_HERMETIC):
        view = replace(view, next_command=_command("prove-fix", test, report))
    return replace(whole, reason=reason, result=result, view=view)


def _on_why(
    test: str, report: Report, runs: int, bound: float
) -> tuple[Reason | None, Headline, str | None]:
    if report.reds:
        said = f"{test} fails every time, so this is no flake."
        return Reason.CHECK_FAILED, Headline("Steadily red", "red", said), "Fix the code."
    if report.errors:
        cause = report.errors[0].dimension.depends_on
        said = f"{test} depends on {cause}." if cause else f"{test} flakes, for no known cause."
        return report.halt_reason, Headline("Flaky", "red", said), "Mend it, and then run:"
    if report.unexplained or not runs:
        said = "the time ran out before the search was done."
        return Reason.BOUND_NOT_REACHED, Headline("Not proven", "yellow", said), _NO_TIME
    passed = f"passed in {plural(runs, 'run')}, so its flake rate is at most {percent(bound)}"
    if report.findings:
        said = f"{test} {passed}, but it failed under varied conditions."
        return None, Headline("In doubt", "yellow", said), "Try more --runs."
    step = (
        "Try more --runs, give the failing job's report with --from, or run this where it failed."
    )
    return None, Headline("Not reproduced", "yellow", f"{test} {passed}."), step


def bisect_verdict(
    test: str, report: Report, search: Search | None, trigger: Trigger | None
) -> Verdict:
    keys: dict[str, Any] = {"test": test, "tree": report.tree, "commit": None, "range": []}
    keys |= {"confidence": None, "runs": search.runs if search else 0, "skipped": []}
    keys["dimension"] = trigger and trigger.dimension
    notes, warnings = [], []
    if report.reds:
        reason: Reason | None = Reason.CHECK_FAILED
        headline = Headline("Steadily red", "red", f"{test} fails every time: use `git bisect`.")
    elif not (search and search.bisection.failures):
        reason, said = Reason.BOUND_NOT_REACHED, f"{test} never failed, so nothing can be traced."
        headline = Headline("Not reproduced", "yellow", said)
    else:
        numbers, keys["confidence"] = search.bisection.best()
        found = [search.commits[number] for number in numbers]
        reason, headline = _on_bisection(test, search, numbers)
        keys["range"] = [commit.id or None for commit in found] if numbers[0] else []
        keys["commit"] = keys["range"][0] if len(found) == 1 and not reason else None
        for number, why in sorted(search.skipped.items()):
            keys["skipped"].append({"commit": search.commits[number].id, "reason": why})
            warnings.append(f"{search.commits[number].id[:10]} was skipped. {why}")
        notes = [f"{commit.id[:10]:10}  {commit.subject}" for commit in found]
        sure = int(keys["confidence"] * 1000) / 10
        notes.append(
            f"Confidence: {min(sure, 99.9):g}%, after {plural(search.runs, 'run')} {trigger}."
        )
    findings = report.ranked_findings()
    keys["findings"] = [to_json(found) for found in findings if found.gate]
    view = ReportView(
        command="bisect", workdir=report.request.workdir, headline=headline, notes=notes
    )
    return Verdict(reason=reason, findings=findings, warnings=warnings, result=keys, view=view)


def _on_bisection(test: str, search: Search, numbers: range) -> tuple[Reason | None, Headline]:
    if not search.bisection.is_done:
        said = "the time ran out. So far, this is the likeliest:"
        return Reason.BOUND_NOT_REACHED, Headline("Not proven", "yellow", said)
    if not numbers[0]:
        said = f"{test} may flake at the good commit already. Name an older one with --good."
        return Reason.CHECK_FLAKY, Headline("Not found", "yellow", said)
    if len(numbers) > 1:
        said = f"{test} began to flake in one of these {len(numbers)}; only the last can be run."
        return None, Headline("Narrowed", "yellow", said)
    return None, Headline("Found", "green", f"{test} began to flake with:")


def proof_verdict(proof: Proof, report: Report, base: Base | None) -> Verdict:
    reason, headline, findings = _on_proof(proof)
    workdir, test = report.request.workdir, proof.test
    entry = covering(test, all_quarantines(workdir), [test]) if proof.is_fixed else None
    lift = shlex.join(["greenproof", "quarantine", "lift", entry.test]) if entry else None
    keys = {
        "test": test,
        "tree": report.tree,
        "commit": report.commit,
        "base": base and base.name,
        "fixed": proof.is_fixed,
        "before": _counts(proof.before),
        "after": _counts(proof.after),
        "chance": proof.chance,
        "dimension": proof.trigger and proof.trigger.dimension,
        "conditions": proof.trigger and str(proof.trigger),
        "lift": lift,
        "findings": [to_json(found) for found in findings if found.gate],
        "violations": [to_json(found) for found in findings if not found.gate],
    }
    notes = [
        f"{when} it failed in {pilot.fails} of {plural(pilot.runs, 'run')}, {proof.trigger}."
        for when, pilot in ((f"At {keys['base']}", proof.before), ("With the fix", proof.after))
        if pilot.runs and proof.trigger
    ]
    view = ReportView(
        command="prove-fix",
        workdir=workdir,
        headline=headline,
        notes=notes,
        next_step="It is still in quarantine. To end that:" if lift else None,
        next_command=lift,
    )
    warnings = ["It failed every time at the base, so it was no flake."] * proof.is_broken_at_base
    return Verdict(reason=reason, findings=findings, warnings=warnings, result=keys, view=view)


def _on_proof(proof: Proof) -> tuple[Reason | None, Headline, list[Finding]]:
    test = proof.test
    if proof.evasion:
        found: Finding = violation(proof.evasion, test=test, failure=proof.failure)
        said = f"the change gets round {test}, and does not mend it."
        return Reason.METRIC_INTEGRITY_VIOLATION, Headline("Not fixed", "red", said), [found]
    if proof.after.fails:
        found = Finding(
            test=test,
            dimension=Dimension.UNKNOWN,
            detail="It fails with the fix too.",
            cure="`greenproof why` names the cause that is left.",
            failure=proof.failure,
        )
        return Reason.CHECK_FLAKY, Headline("Not fixed", "red", f"{test} still fails."), [found]
    if proof.is_fixed:
        said = f"unmended, {test} would pass these runs {percent(proof.chance or 0)} of the time."
        return None, Headline("Fixed", "green", said), []
    said = f"{test} never failed on the base, so its passes prove nothing."
    if proof.before.fails or not proof.before.runs:
        said = f"the time ran out. {_NO_TIME}"
    return Reason.BOUND_NOT_REACHED, Headline("Not proven", "yellow", said), []


def _counts(pilot: Pilot) -> dict[str, int]:
    return {"runs": pilot.runs, "failures": pilot.fails}


def _command(name: str, test: str, report: Report) -> str:
    return shlex.join(["greenproof", name, test, "--check", report.request.check.command])
