"""Annotations and a step summary for GitHub Actions."""

import os
import re
from collections.abc import Iterator

from greenproof.flakes.revert.case import code_span
from greenproof.model.decision import TREES, outcomes
from greenproof.model.text import line_ranges, safe
from greenproof.model.verdict import ReportView, Verdict
from greenproof.report.places import cure_of, next_steps, place_of

MAX_SUMMARY_BYTES = 1 << 20
# GitHub shows ten of each kind for a step.
_MOST_ANNOTATIONS = 50


def annotations(verdict: Verdict, view: ReportView) -> list[str]:
    # GitHub's paths start there.
    root = next(
        (p for p in (view.workdir, *view.workdir.parents) if (p / ".git").exists()), view.workdir
    )

    def annotate(
        level: str, title: str, lines: list[str], place: tuple[str, int] | None, end: int = 0
    ) -> str:
        properties = {"title": title}
        if place:
            file = os.path.relpath(view.workdir / place[0], root)
            properties |= {"file": file, "line": str(place[1]), "endLine": str(end or place[1])}
        head = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
        return f"::{level} {head}::{'%0A'.join(_data(line) for line in lines if line)}"

    found = [
        annotate("error" if view.failed else "notice", "greenproof", [str(view.headline)], None)
    ]
    for finding in verdict.findings:
        lines = [
            finding.detail,
            *finding.failure.splitlines()[:8],
            cure_of(finding),
            finding.reproduce or "",
        ]
        title = f"{finding.kind}: {finding.test}" if finding.test else finding.kind
        found.append(
            annotate(
                "error" if finding.is_error else "warning",
                title,
                lines,
                place_of(finding, view.workdir),
            )
        )
    level = "error" if view.failed else "warning"
    for path, lines_ in _uncovered(view).items():
        starts, ends = (sorted(n for n in lines_ if n + step not in lines_) for step in (-1, 1))
        for start, end in zip(starts, ends, strict=True):
            found.append(
                annotate(level, "coverage", ["The check never runs this."], (path, start), end)
            )
    for mutant in view.adequacy.survivors if view.adequacy else ():
        said = f"No test notices {mutant.change}"
        found.append(annotate("warning", "mutation", [said], (mutant.path, mutant.line)))
    return found[:_MOST_ANNOTATIONS]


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
    for finding in verdict.findings:
        about = f" {code_span(finding.test)}" if finding.test else ""
        command = f" {code_span(finding.reproduce)}" if finding.reproduce else ""
        said = _prose(f"{finding.detail} {cure_of(finding)}")
        yield f"- **{_prose(finding.kind)}**{about}: {said}{command}"
    for path, lines in _uncovered(view).items():
        yield f"- Never run in {code_span(path)}: {line_ranges(lines)}"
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
