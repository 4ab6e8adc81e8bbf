"""A verdict, for a person at a terminal."""

import os
import sys
from collections.abc import Sequence

from greenproof.judge.report import Held
from greenproof.model.decision import TREES, Cell, Decision, Record, label, outcomes
from greenproof.model.errors import Reason
from greenproof.model.findings import Finding, Gate, Red, Violation, by_cause
from greenproof.model.observation import Outcome
from greenproof.model.tally import Tally
from greenproof.model.text import listing, plural
from greenproof.model.verdict import ReportView, Row, Verdict
from greenproof.report.change import print_change, print_proof, print_side_by_side
from greenproof.report.console import Page, pass_strip, print_warnings, strip
from greenproof.report.timeline import print_entry

_FINDINGS_SHOWN = 12
_STYLES = {
    "pass": "green",
    "held": "green",
    "fail": "bold red",
    "broke": "bold red",
    "skipped": "dim",
}
_CELL_STYLES = {Cell.STABLE_PASS: "green", Cell.STABLE_FAIL: "red", Cell.MIXED: "yellow"}
_TITLES = ("with the patch", "without it")
_MARKS = 28


def print_verdict(verdict: Verdict) -> None:
    page, view = Page(sys.stdout), verdict.view
    assert view
    page.line(
        (f"{view.headline.label}: ", f"bold {view.headline.tone}"), (view.headline.sentence, "bold")
    )
    for note in view.notes:
        page.line(note)
    if view.timeline:
        page.line()
    for entry in view.timeline:
        print_entry(page, entry)
    if view.gates:
        page.line()
    for row in view.gates:
        state = (f"{row.status:9}", _STYLES.get(row.status, "yellow"))
        page.line(state, (f"{row.name:13}", "bold"), row.detail, indent=2, wrap=False)
    _print_dimensions(page, view.dimensions)
    if view.command == "revert-control":
        # Its one finding is the headline.
        print_matrix(page, view.records[0])
    else:
        _print_findings(page, view, verdict.findings)
    print_proof(page, view.proof)
    if view.adequacy:
        print_change(page, view.adequacy)
    print_warnings(page, verdict.warnings)
    if view.next_step:
        page.line()
        page.line(("Next: ", "bold"), view.next_step)
    if view.next_command:
        page.line((view.next_command, "cyan"), indent=2, wrap=False)
    if view.footer:
        page.line()
    for line in view.footer:
        page.line((line, "dim"), wrap=False)


def _print_dimensions(page: Page, rows: Sequence[Row]) -> None:
    if rows:
        page.line()
    for status in (Held.BROKE, Held.HELD, Held.NOT_APPLIED, Held.NOT_REACHED):
        label = (f"{status.replace('_', ' '):13}", _STYLES.get(status, "yellow"))
        alike = [row for row in rows if row.status == status]
        lines = [f"{row.name}: {row.detail}" for row in alike]
        if alike and status is not Held.NOT_APPLIED:
            lines = [", ".join(row.name for row in alike)]
        for line in lines:
            page.line(label, line, indent=2, wrap=False)


def _print_findings(page: Page, view: ReportView, findings: Sequence[Finding]) -> None:
    groups = by_cause(findings)
    for first, *alike in groups[:_FINDINGS_SHOWN]:
        page.line()
        if isinstance(first, Violation):
            _print_violation(page, view, first)
        elif isinstance(first, Red):
            _print_red(page, view, first, [finding.test or "" for finding in alike])
        else:
            _print_fault(page, view, first, [finding.test or "" for finding in alike])
    if hidden := sum(map(len, groups[_FINDINGS_SHOWN:])):
        page.line()
        page.line(f"And {plural(hidden, 'more finding')}, which --json lists.")


def _print_violation(page: Page, view: ReportView, found: Violation) -> None:
    label = ("changed: ", "bold yellow") if found.alters_a_test else ("violation: ", "bold red")
    page.line(label, found.detail)
    if found.cheat and found.new:
        page.line((f"{found.line:4} ", "dim"), (found.new, "red"), indent=2, wrap=False)
    elif found.old or found.new:
        print_side_by_side(page, found.old, found.new)
    _print_failure(page, view, found)
    if found.reason is Reason.METRIC_INTEGRITY_VIOLATION and not found.cheat:
        _labelled(page, "Changed", listing(found.culprits, 6), "")
    _labelled(page, "Cure", found.cure, "")
    _labelled(page, "Approval id", found.approval_id)
    _labelled(page, "To allow it for one call, a person adds", found.approve)


def _print_red(page: Page, view: ReportView, red: Red, alike: list[str]) -> None:
    _print_title(page, red, red.kind, red.decision)
    if red.history:
        page.line(*pass_strip(red.history, unicode=page.unicode), indent=2, wrap=False)
    page.line(red.detail, indent=2)
    _print_failure(page, view, red)
    _labelled(page, "With the same error", listing(alike, most=6), "")
    if red.control and not red.is_steady:
        print_matrix(page, red.control)
    _labelled(page, "Measure it again", red.renew)
    if red.control and red.decision is Decision.HARNESS_NOT_PATCH and red.is_error:
        command = f"greenproof freeze harness {red.control.id} --expires 14d"
        _labelled(page, "A person can waive it", command)
    _print_path(page, "Record", red.record)


def _print_fault(page: Page, view: ReportView, fault: Finding, alike: list[str]) -> None:
    tally = None if fault.gate is Gate.ADEQUACY else view.tally
    _print_title(
        page, fault, "known" if fault.known else fault.severity, f"cause: {fault.dimension}"
    )
    history = _history(tally, fault.test) if tally else []
    if len(set(history)) > 1 or Outcome.RETRIED in history:
        page.line(*strip(history, unicode=page.unicode), indent=2, wrap=False)
    page.line(fault.detail, indent=2)
    _print_failure(page, view, fault)
    _labelled(page, "Likewise", listing(alike, most=6), "")
    _labelled(page, "Cure", fault.cure, "")
    _labelled(page, "See it", fault.reproduce)
    _print_path(page, "Log", _log(tally, fault.test) if tally else None)


def _print_title(page: Page, finding: Finding, word: str, aside: str | None) -> None:
    subject = finding.test or ("the change" if finding.gate is Gate.ADEQUACY else "the whole check")
    label = (f"{word}: ", "bold red" if finding.is_error else "yellow")
    page.line(label, (subject, "bold"), (f"  {aside}" if aside else "", "dim"), wrap=False)


def _print_failure(page: Page, view: ReportView, finding: Finding) -> None:
    failure = finding.failure.replace(f"{view.workdir}/", "")
    page.quote(failure, indent=2, lines=slice(8) if finding.test else slice(-8, None))


def _labelled(page: Page, label: str, text: str | None, style: str = "cyan") -> None:
    if text:
        page.line((f"{label}: ", "bold"), (text, style), indent=2, wrap=not style)


def _print_path(page: Page, label: str, path: str | None) -> None:
    if path:
        page.line((f"{label}: {os.path.relpath(path)}", "dim"), indent=2, wrap=False)


def _history(tally: Tally, test: str | None) -> list[Outcome | None]:
    if test:
        return tally.history(test)
    by_code = {0: Outcome.PASSED, None: Outcome.UNFINISHED}
    codes = (tally.variants[run.fingerprint].exit_code for run in tally.runs)
    return [by_code.get(code, Outcome.FAILED) for code in codes]


def _log(tally: Tally, test: str | None) -> str | None:
    """The log of a counted run in which the test, or the check, went wrong."""
    for variant, _ in tally.seen() if tally.flakes else ():
        if variant.log and (test in variant.failures if test else variant.exit_code != 0):
            return variant.log
    return None


def print_matrix(page: Page, record: Record) -> None:
    runs = record.bundle.plain_runs
    if not runs:
        return
    names = [f"{side} {runner}"[:24] for side, runner in zip("AB", record.runners, strict=False)]
    margin, width = max(map(len, ["", *names])) + 2, _MARKS + 3
    page.line()
    page.line(
        (" " * margin + "".join(t.ljust(width) for t in _TITLES).rstrip(), "bold"),
        indent=2,
        wrap=False,
    )
    for name, runner in zip(names, record.runners, strict=False):
        strips, labels = [(name.ljust(margin), "bold")], [(" " * margin, "")]
        for tree in TREES:
            passed = outcomes(runs, runner, tree)
            marks = pass_strip(passed, unicode=page.unicode, width=_MARKS)
            text = (
                f"{label(passed)}, {passed.count(False)}/{len(passed)} failed"
                if passed
                else "not run"
            )
            last = tree == TREES[-1]
            strips += [*marks, ("" if last else " " * (width - len(marks)), "")]
            labels.append((text if last else text.ljust(width), _CELL_STYLES[label(passed)]))
        page.line(*strips, indent=2, wrap=False)
        page.line(*labels, indent=2, wrap=False)
    if record.chance is not None and record.cells.patch is not record.cells.revert:
        page.line(
            (f"Chance of this difference if the patch had no effect: {record.chance:.2g}.", "dim"),
            indent=2,
        )
