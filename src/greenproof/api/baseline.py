"""`doctor --write-baseline`."""

from collections.abc import Callable
from dataclasses import replace

from greenproof.judge.request import Request
from greenproof.rules.baseline import NAME
from greenproof.rules.baseline_review import rewritten
from greenproof.rules.halts import UsageError
from greenproof.rules.report import Report
from greenproof.rules.verdict import Verdict
from greenproof.rules.wording import plural
from greenproof.store.baseline import parse_baseline, write_baseline
from greenproof.store.files import BadJson, NewerFormat, committed_file
from greenproof.verdicts.probe import DoctorResult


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
