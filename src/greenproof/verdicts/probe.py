"""The verdict of `probe-check` and `doctor`."""

from collections import Counter

from greenproof.rules import baseline_review, excuses
from greenproof.rules.findings import VARIED, Dimension, Gate
from greenproof.rules.report import Report
from greenproof.rules.target import Target
from greenproof.rules.verdict import ReportView, Row, Verdict
from greenproof.rules.wording import duration, plural
from greenproof.verdicts.headline import headline, meaning, next_step, start_up_caveat


def plan_verdict(target: Target) -> Verdict:
    keys = {
        "planned_runs": target.planned_runs,
        "max_flake_rate": target.rate,
        "confidence": target.confidence,
    }
    return Verdict(keys=keys)


def probe_verdict(command: str, report: Report, stopped: bool) -> Verdict:
    request, keys = report.request, _keys(report, complete=not stopped)
    if command == "doctor":
        checks = [report.gate(gate)._asdict() for gate in Gate]
        keys |= {"doctor": {"checks": checks}, "tools": {}, "adequacy": None, **report.details}
        keys["baseline"] = baseline_review.keys(report)
    keys["excuses"] = used = list(map(excuses.to_json, report.excused))
    counted = report.tally and Gate.DETERMINISM in request.gates
    telling = counted and (report.tally.flakes or not report.errors)
    notes = (meaning(report), start_up_caveat(report)) if telling else ()
    gates = [gate for gate in Gate if command == "doctor" or gate in request.gates]
    view = ReportView(
        command=command,
        workdir=request.workdir,
        headline=headline(report, interrupted=stopped),
        notes=[*filter(None, notes), *excuses.describe(used), *baseline_review.notes(report)],
        gates=() if stopped else list(map(report.gate, gates)),
        dimensions=[
            Row(d, *report.dimension(d)) for d in VARIED if d in request.dimensions and not stopped
        ],
        tally=report.tally if counted else None,
        target=request.target,
        adequacy=report.details.get("adequacy"),
        next_step=None if stopped else next_step(report),
        facts=facts(report),
        footer=[_provenance(report)] if report.tree else (),
    )
    return Verdict(
        reason=report.halt_reason,
        findings=report.ranked_findings(),
        warnings=warnings(report),
        keys=keys,
        view=view,
    )


def facts(report: Report) -> dict[str, object]:
    return {"Check": report.request.check.command, "Tree": report.tree, "Commit": report.commit}


def cost(report: Report) -> list[dict[str, object]]:
    return [step._asdict() | {"seconds": round(step.seconds, 3)} for step in report.cost]


def warnings(report: Report) -> list[str]:
    return [*report.warnings, *filter(None, [report.lost_results])]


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


def _keys(report: Report, *, complete: bool) -> dict[str, object]:
    tally, target = report.tally, report.request.target
    errors = [finding for finding in report.errors if finding.gate]
    codes = {variant.exit_code for variant, _ in tally.seen()}
    return {
        "check": report.request.check.command,
        "tree": report.tree,
        "commit": report.commit,
        "isolation": "sandbox" if report.place == "sandbox" else "copy",
        "at_own_path": report.place != "copy",
        "runner": report.request.runner,
        "workers": Counter(run.worker for run in tally.runs if run.worker),
        "jobs": report.jobs,
        "results_from": report.results_from,
        "seconds": round(report.seconds, 3),
        "cost": cost(report),
        "runs": len(tally),
        "planned_runs": target.planned_runs,
        "confidence": target.confidence,
        "reused_runs": report.reused_runs,
        "process_starts": tally.starts()[1],
        "achieved_flake_bound": report.start_bound,
        "warm_flake_bound": report.bound if report.request.warm else None,
        "fork_point": report.fork_point,
        "broken_dimension": errors[0].dimension if errors else None,
        "dimensions": {name: report.dimension(name)[0] for name in VARIED},
        "dimension_details": {name: report.dimension(name)[1] for name in VARIED},
        "findings": [finding.to_json() for finding in report.ranked_findings() if finding.gate],
        "red": [finding.to_json() for finding in report.of(Dimension.RED)],
        "waived": sorted(report.request.waived),
        "probe": {
            "runs": len(tally),
            "passes": tally.passes,
            "fails": len(tally) - tally.passes,
            "flake_count": tally.flakes,
            "stable": report.stable,
            "certified": complete and report.certified,
            "flake_upper_bound": report.start_bound,
            "confidence_pct": round(target.confidence * 100, 10),
            "distinct_exit_codes": len(codes),
            "max_flake_rate": target.rate,
            "variants": [
                {"runs": runs, "exit_code": variant.exit_code, "log": variant.log}
                for variant, runs in list(tally.seen())[:20]
            ],
        },
    }
