"""The report of `probe-check` and `doctor`, for a person."""

import os
import sys

from greenproof.render.console import Page
from greenproof.render.headline import headline, meaning, next_step, start_up_caveat
from greenproof.render.strip import strip
from greenproof.rules.findings import Finding, Gate, Severity
from greenproof.rules.observation import Outcome
from greenproof.rules.report import Report, Status
from greenproof.rules.wording import duration

_FINDINGS_SHOWN = 10
_STATUS_STYLES = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.SKIPPED: "dim",
    Status.WAIVED: "yellow",
}


def print_report(report: Report, *, gates: bool, interrupted: bool) -> None:
    page = Page(sys.stdout)
    label, style, sentence = headline(report, interrupted=interrupted)
    page.line((f"{label}: ", style), (sentence, "bold"))
    counted = report.tally and Gate.DETERMINISM in report.request.gates
    if counted and (report.tally.flakes or not report.errors):
        page.line(meaning(report))
        if caveat := start_up_caveat(report):
            page.line(caveat)
    if gates and not interrupted:
        _print_gates(page, report)

    findings = report.ranked_findings()
    for finding in findings[:_FINDINGS_SHOWN]:
        _print_finding(page, report, finding)
    if len(findings) > _FINDINGS_SHOWN:
        page.line()
        page.line(f"And {len(findings) - _FINDINGS_SHOWN:,} more findings, which --json lists.")

    if report.warnings:
        page.line()
    for warning in report.warnings:
        page.line(("warning: ", "yellow"), warning)
    if not interrupted and (step := next_step(report)):
        page.line()
        page.line(("Next: ", "bold"), step)
    if report.tree:
        page.line()
        page.line((_provenance(report), "dim"))


def _print_gates(page: Page, report: Report) -> None:
    page.line()
    for result in map(report.gate, Gate):
        status = (f"{result.status:9}", _STATUS_STYLES[result.status])
        page.line(status, (f"{result.name:13}", "bold"), result.detail, indent=2, wrap=False)


def _print_finding(page: Page, report: Report, finding: Finding) -> None:
    page.line()
    style = "bold red" if finding.severity is Severity.ERROR else "yellow"
    subject = finding.test or "the whole check"
    cause = (f"  cause: {finding.dimension}", "dim")
    page.line((f"{finding.severity}: ", style), (subject, "bold"), cause, wrap=False)
    history = _history(report, finding.test)
    if len(set(history)) > 1 or Outcome.RETRIED in history:
        page.line(*strip(history, unicode=page.unicode), indent=2, wrap=False)
    page.line(finding.detail, indent=2)
    failure = finding.failure.replace(f"{report.request.workdir}/", "")
    page.quote(failure, indent=2, lines=slice(8) if finding.test else slice(-8, None))
    page.line(("Cure: ", "bold"), finding.cure, indent=2)
    if finding.reproduce:
        page.line(("See it: ", "bold"), (finding.reproduce, "cyan"), indent=2, wrap=False)
    if log := _log(report, finding.test):
        page.line((f"Log: {os.path.relpath(log)}", "dim"), indent=2, wrap=False)


def _history(report: Report, test: str | None) -> list[Outcome | None]:
    if test:
        return report.tally.history(test)
    by_code = {0: Outcome.PASSED, None: Outcome.UNFINISHED}
    codes = (report.tally.variants[run.fingerprint].exit_code for run in report.tally.runs)
    return [by_code.get(code, Outcome.FAILED) for code in codes]


def _log(report: Report, test: str | None) -> str | None:
    """The log of a counted run in which the test, or the check, went wrong."""
    for variant, _ in report.tally.seen() if report.tally.flakes else ():
        if variant.log and (test in variant.failures if test else variant.exit_code != 0):
            return variant.log
    return None


def _provenance(report: Report) -> str:
    commit = f" on commit {report.commit[:10]}" if report.commit else ""
    where = "sandbox" if report.sandboxed else "copy"
    compared = {"pytest": "pytest results", "junit": "JUnit results"}
    reused = f"{report.reused_runs:,} runs reused; " if report.reused_runs else ""
    return (
        f"Tree {(report.tree or '')[:10]}{commit}; {where}, {report.jobs} at a time; "
        f"{compared.get(report.results_from or '', 'exit codes only')};"
        f" {reused}{duration(report.seconds)}."
    )
