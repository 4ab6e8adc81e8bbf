"""Annotations and a step summary for GitHub Actions."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from greenproof.flakes.revert.case import code_span
from greenproof.github.approvals import LISTED
from greenproof.judge.excuses.approvals import approval_ids
from greenproof.model.decision import TREES, outcomes
from greenproof.model.findings import Finding, Violation
from greenproof.model.test_id import TestId
from greenproof.model.text import line_ranges, safe
from greenproof.model.verdict import ReportView, Verdict
from greenproof.report.places import cure_of, next_steps, place_of

MAX_SUMMARY_BYTES = 1 << 20
# GitHub keeps the first ten of each level in a step, and 4,096 characters of each.
_KEPT = 10
_IDS_IN_A_LINE, _LINES = 35, 4


class _Note(NamedTuple):
    level: str
    title: str
    lines: Sequence[str]
    place: tuple[str, int] | None = None
    end: int = 0


def annotations(verdict: Verdict, view: ReportView) -> list[str]:
    # GitHub's paths start there.
    root = next(
        (p for p in (view.workdir, *view.workdir.parents) if (p / ".git").exists()), view.workdir
    )
    level = "error" if view.failed else "notice"
    notes = [_Note(level, "greenproof", [str(view.headline)]), *_notes(verdict, view)]
    by_level = [[n for n in notes if n.level == each] for each in ("error", "warning", "notice")]
    left_out = sum(len(some[_KEPT:]) for some in by_level)
    rest = f"The job's summary has {left_out:,} more." if left_out else ""
    found = []
    for note in (note for some in by_level for note in some[:_KEPT]):
        properties, lines = {"title": note.title}, note.lines
        if note.place:
            file, line = os.path.relpath(view.workdir / note.place[0], root), note.place[1]
            properties |= {"file": file, "line": str(line), "endLine": str(note.end or line)}
        if note is notes[0]:
            lines = [*lines, rest, *(next_steps(view) if view.failed else ())]
        found.append(annotation(note.level, properties, lines))
    return found


def annotation(level: str, properties: dict[str, str], lines: Sequence[str]) -> str:
    head = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
    return f"::{level} {head}::{'%0A'.join(_data(line) for line in lines if line)}"


def _notes(verdict: Verdict, view: ReportView) -> Iterator[_Note]:
    """Within each level, the worst come first."""

    def of(finding: Finding) -> _Note:
        failure = finding.failure.splitlines()[:8]
        return _Note(
            "error" if finding.is_error else "warning",
            f"{finding.kind}: {finding.test}" if finding.test else finding.kind,
            [finding.detail, *failure, _cure(finding, view), finding.reproduce or ""],
            place_of(finding, view.workdir),
        )

    findings = _worst_first(verdict.findings)
    yield from (of(finding) for finding in findings if not finding.excused_by)
    level = "error" if view.failed else "warning"
    for path, lines in _uncovered(view).items():
        starts, ends = (sorted(n for n in lines if n + step not in lines) for step in (-1, 1))
        for start, end in zip(starts, ends, strict=True):
            yield _Note(level, "coverage", ["The check never runs this."], (path, start), end)
    for mutant in view.adequacy.survivors if view.adequacy else ():
        said = f"No test notices {mutant.change}"
        yield _Note("warning", "mutation", [said], (mutant.path, mutant.line))
    yield from (of(finding) for finding in findings if finding.excused_by)
    # A later job reads these back, to learn what a review has approved.
    ids = list(dict.fromkeys(approval_ids(findings)))
    rows = [" ".join(ids[n : n + _IDS_IN_A_LINE]) for n in range(0, len(ids), _IDS_IN_A_LINE)]
    yield from (_Note("notice", LISTED, rows[n : n + _LINES]) for n in range(0, len(rows), _LINES))


def _worst_first(findings: Sequence[Finding]) -> list[Finding]:
    """A changed expectation may be meant. The many cases of one test must not hide another."""
    seen = Counter[object]()

    def rank(found: Finding) -> tuple[bool, bool, bool]:
        seen[test := found.test and TestId(found.test).without_parameters] += 1
        may_be_meant = isinstance(found, Violation) and found.alters_a_test
        return not found.is_error, bool(test) and seen[test] > 1, may_be_meant

    return sorted(findings, key=rank)


def _cure(finding: Finding, view: ReportView) -> str:
    """An approval at a terminal is offered only where the report itself ends with it."""
    is_approvable = isinstance(finding, Violation) and finding.approval_id
    return "" if is_approvable and not view.next_command else cure_of(finding)


def summary(verdict: Verdict, view: ReportView, room: int) -> bytes:
    """Markdown of at most `room` bytes, cut between lines."""
    text, cut = b"", b"\n\nThe rest did not fit. `--json` and `--html` have it all.\n"
    for line in _summary_lines(verdict, view):
        data = f"{line}\n".encode()
        if len(text) + len(data) + len(cut) > room:
            return text + cut if len(text + cut) <= room else b""
        text += data
    return text


def _summary_lines(verdict: Verdict, view: ReportView) -> Iterator[str]:
    yield f"## greenproof {view.command}: {_prose(view.headline.label)}\n"
    for sentence in (view.headline.sentence, *view.notes, *next_steps(view)):
        yield f"{_prose(sentence[:1].upper() + sentence[1:])}\n"
    if rows := (*view.gates, *view.dimensions):
        yield "| What | Result | Detail |\n|---|---|---|"
        yield from (
            f"| {code_span(row.name)} | {row.status} | {_prose(row.detail)} |" for row in rows
        )
        yield ""
    if view.proof.behaviour:
        yield "| Call | Was | Now | Tests |\n|---|---|---|---|"
        for row in view.proof.behaviour:
            values = " | ".join(map(code_span, (row.call, row.old, row.new)))
            yield f"| {values} | {_prose(row.noticed)} |"
        yield ""
    yield from (f"{_prose(gap)}\n" for gap in view.proof.gaps)
    for record in view.records:
        yield f"| {code_span(record.test or 'the check')} | With the patch | Without it |"
        yield "|---|---|---|"
        for runner in record.runners:
            cells = (outcomes(record.bundle.plain_runs, runner, tree) for tree in TREES)
            counts = " | ".join(f"{cell.count(False)} of {len(cell)} failed" for cell in cells)
            yield f"| {code_span(runner)} | {counts} |"
        yield ""
    for finding in _worst_first(verdict.findings):
        about = f" {code_span(finding.test)}" if finding.test else ""
        command = f" {code_span(finding.reproduce)}" if finding.reproduce else ""
        said = _prose(f"{finding.detail} {_cure(finding, view)}".strip())
        yield f"- **{_prose(finding.kind)}**{about}: {said}{command}"
    for path, lines in _uncovered(view).items():
        yield f"- Never run in {code_span(path)}: {line_ranges(lines)}"
    for mutant in view.adequacy.survivors if view.adequacy else ():
        place = code_span(f"{mutant.path}:{mutant.line}")
        yield f"- No test notices, at {place}: {_prose(mutant.change)}"
    yield from (f"- Warning: {_prose(warning)}" for warning in verdict.warnings)


def _prose(text: str) -> str:
    """An entity is never markup, a link or a mention."""
    return re.sub(
        r"[^\w ,;'()%=?/.-]|_|(?<=www)\.", lambda found: f"&#{ord(found[0])};", safe(text)
    )


def _data(text: str) -> str:
    return safe(text)[:1000].replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _uncovered(view: ReportView) -> dict[str, set[int]]:
    return view.adequacy.uncovered_by_path if view.adequacy else {}
