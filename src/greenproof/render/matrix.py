"""A revert control's record, for a person and for a program."""

import os
import sys
from pathlib import Path

from greenproof.render.console import Page, print_warnings
from greenproof.render.sheet import Problem, Sheet
from greenproof.render.strip import pass_strip
from greenproof.rules.matrix import TREES, Cell, Decision, label, outcomes
from greenproof.rules.record import Record
from greenproof.rules.wording import plural

# For each decision: what it means, its style, and the next step.
WORDS = {
    Decision.INCOMPLETE: ("No decision", "bold yellow", "Mend that, and run this again."),
    Decision.ENVIRONMENT_SKEW: (
        "The runners are not alike",
        "bold yellow",
        "Compare their logs and fixtures, and remove the difference. Blame nobody until then.",
    ),
    Decision.NO_FAILURE: (
        "No failure",
        "bold green",
        "If it is rarer than this, give a larger --k.",
    ),
    Decision.STABLE_PATCH_FAIL: ("A real failure", "bold red", "Fix the code. This is no flake."),
    Decision.HARNESS_NOT_PATCH: (
        "The harness owns this flake",
        "bold yellow",
        "File the ticket. To let merges pass meanwhile, a person runs:",
    ),
    Decision.PARENT_ALREADY_FAILS: (
        "It was broken before the patch",
        "bold red",
        "Finish the fix: the patch makes it pass only some of the time.",
    ),
    Decision.PATCH_FREEZE_CANDIDATE: (
        "The patch owns this flake",
        "bold yellow",
        "Fix the patch. To merge it as it is, commit the record, and the gate lets this flake by.",
    ),
}
_CELL_STYLES = {Cell.STABLE_PASS: "green", Cell.STABLE_FAIL: "red", Cell.MIXED: "yellow"}
_TITLES = ("with the patch", "without it")
_MARKS = 28


def record_keys(record: Record, path: Path) -> dict[str, object]:
    subject = record.subject
    return record.model_dump(mode="json") | {
        "record": str(path),
        "test": record.test,
        "tree": subject and subject.tree,
        "commit": subject and subject.commit,
        "ticket": str(path.with_suffix(".md")) if f"{record.id}.md" in record.attachments else None,
    }


def print_record(record: Record, path: Path, warnings: list[str]) -> None:
    page = Page(sys.stdout)
    meaning, style, step = WORDS[record.decision]
    page.line((f"{meaning}: ", style), (record.reason, "bold"), (f" ({record.decision})", "dim"))
    if subject := record.subject:
        before = f", after {plural(subject.tests_before, 'other test')}" * bool(
            subject.tests_before
        )
        page.line(subject.test or subject.check, (before, "dim"), wrap=False)
    print_matrix(page, record)
    print_warnings(page, warnings)
    page.line()
    if record.freeze:
        page.line(f"Frozen for this {record.freeze.scope} until {record.freeze.expires:%Y-%m-%d}.")
    if record.decision is Decision.HARNESS_NOT_PATCH and record.freeze:
        step = "Commit the record, and fix the harness before then."
    page.line(("Next: ", "bold"), step)
    if record.decision is Decision.HARNESS_NOT_PATCH and not record.freeze:
        page.line(
            (f"greenproof freeze harness {record.id} --expires 14d", "cyan"), indent=2, wrap=False
        )
        page.line((f"Ticket: {os.path.relpath(path.with_suffix('.md'))}", "dim"), wrap=False)
    page.line((f"Record: {os.path.relpath(path)}", "dim"), wrap=False)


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
            (f"Chance of such a split between like trees: {record.chance:.2g}.", "dim"), indent=2
        )


def record_sheet(record: Record, workdir: Path) -> Sheet:
    label, style, step = WORDS[record.decision]
    if step.endswith(":"):
        step += f" greenproof freeze harness {record.id}"
    is_error = not record.freeze and record.decision is not Decision.NO_FAILURE
    problem = Problem(
        is_error=is_error, kind=record.decision, test=record.test, detail=record.reason
    )
    return Sheet(
        command="revert-control",
        workdir=workdir,
        headline=(label, style, record.reason),
        facts={
            "Check": record.subject and record.subject.check,
            "Patch": record.patch_id,
            "Without it": record.revert_id,
            "Witness": record.witness_id,
            "Record": record.id,
        },
        notes=[step],
        problems=[problem] if is_error or record.freeze else [],
        records=[record],
    )
