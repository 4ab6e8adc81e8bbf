"""The report of `probe-check` and `doctor`, as a sheet."""

from greenproof.render.headline import headline, meaning, next_step
from greenproof.render.sheet import Problem, Row, Sheet
from greenproof.rules.findings import VARIED, Gate, Severity
from greenproof.rules.report import Report


def probe_sheet(report: Report, command: str) -> Sheet:
    request = report.request
    counted = report.tally and Gate.DETERMINISM in request.gates
    telling = counted and (report.tally.flakes or not report.errors)
    return Sheet(
        command=command,
        workdir=request.workdir,
        headline=headline(report, interrupted=False),
        facts=report_facts(report),
        notes=list(filter(None, (meaning(report) if telling else None, next_step(report)))),
        gates=[gate_row(report, gate) for gate in Gate if gate in request.gates],
        dimensions=[Row(name, *report.dimension(name)) for name in VARIED if request.dimensions],
        problems=finding_problems(report),
        report=report if counted else None,
        adequacy=report.details.get("adequacy"),
    )


def report_facts(report: Report) -> dict[str, object]:
    return {"Check": report.request.check.command, "Tree": report.tree, "Commit": report.commit}


def gate_row(report: Report, gate: Gate) -> Row:
    result = report.gate(gate)
    return Row(result.name, result.status, result.detail)


def finding_problems(report: Report) -> list[Problem]:
    return [
        Problem(
            is_error=finding.severity is Severity.ERROR,
            kind=finding.dimension,
            test=finding.test,
            detail=finding.detail,
            failure=finding.failure.replace(f"{report.request.workdir}/", ""),
            cure=finding.cure,
            command=finding.reproduce,
        )
        for finding in report.ranked_findings()
    ]
