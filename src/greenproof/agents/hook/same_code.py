"""An earlier answer still holds if only comments have changed, and a fresh run is as it was."""

from hashlib import sha256
from typing import Any

from greenproof.gate.pipeline import fresh_run_pipeline
from greenproof.judge.context import Context
from greenproof.judge.pipeline import Judgement
from greenproof.judge.report import Report
from greenproof.measure.change import MAX_PROBED_FILES
from greenproof.repo.trees import graft
from greenproof.toolchains.known import may_configure_a_tool
from greenproof.toolchains.pragmas import without_remarks


def keep_answer(report: Report, context: Context, name: str, note: dict[str, Any]) -> None:
    """Unless it rests on an excuse, which a comment can void, or a notice may name a line."""
    if not (report.all_notices or report.reds or report.approved):
        context.cache.note_for_other_trees(name, note | {"run": _run_id(context)})


def earlier_answer(context: Context, name: str) -> dict[str, Any] | None:
    if not (note := context.cache.from_another_tree(name)):
        return None
    report = Judgement(context, fresh_run_pipeline()).run()
    is_alike = report.complete and not report.findings and note.pop("run") == _run_id(context)
    return note if is_alike else None


def _run_id(context: Context) -> list[object]:
    notes = context.cache.notes
    return [context.first.fingerprint, notes["git_state"], notes["uses_service"]]


def code_id(context: Context) -> str:
    """As the tree's id, but plain comments in the source do not alter it."""
    change = context.change
    sources = [
        source
        for source in change.code.touched[:MAX_PROBED_FILES]
        if source.new.language and not may_configure_a_tool(change.shown(source.path))
    ]
    paths = {source.path for source in sources}
    parts: list[object] = [
        graft(change.snapshot.git, change.snapshot.tree, change.base.tree, paths)
    ]
    for source in sources:
        old, new = map(without_remarks, (source.old, source.new))
        if old != new or change.files[source.path] != "M":
            parts.append((source.path, source.is_generated, new))
    return sha256(ascii(parts).encode()).hexdigest()
