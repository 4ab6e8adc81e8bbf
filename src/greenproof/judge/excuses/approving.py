"""Recording a person's approval. It runs no test."""

import os
from pathlib import Path

from greenproof.judge.excuses.approvals import (
    ALL,
    APPROVAL_ID,
    Pending,
    Vouched,
    digest_of,
    parse_id,
    read_approvals,
    read_pending,
    write_approval,
)
from greenproof.model.errors import UsageError
from greenproof.model.text import listing
from greenproof.model.values import sentence
from greenproof.model.verdict import Verdict
from greenproof.repo.git import Git

MAX_REASON = 500


def approve(workdir: Path, ids: list[str], reason: str) -> Verdict:
    reason = " ".join(reason.split())
    if not any(map(str.isalnum, reason)) or len(reason) > MAX_REASON:
        raise UsageError(
            f"An approval needs a reason, of at most {MAX_REASON} characters.",
            'Say why the change is meant, as in --reason "Prices now include tax".',
        )
    known = read_pending(workdir)
    # All are looked up first, so that a mistyped id leaves nothing half done.
    chosen = {p.approval_id: p for named in ids for p in _find(named, known, workdir)}.values()
    name = Git(workdir).attempt("config", "user.name").stdout
    by = os.fsdecode(name).strip() or None
    written, vouched = [], Vouched(workdir)
    for pending in chosen:
        vouched.add(approval := write_approval(workdir, pending, reason, by))
        written.append(
            {
                "approval_id": pending.approval_id,
                "test": pending.test,
                "detail": pending.detail,
                "record": str(workdir / str(approval.excuse.record)),
            }
        )
    warnings = dict.fromkeys(filter(None, (_caveat(pending, workdir) for pending in chosen)))
    return Verdict(result={"approved": written}, warnings=list(warnings))


def open_violations(workdir: Path) -> tuple[list[Pending], list[str]]:
    """Those of the last verdict that nobody here has approved, and what to know about them."""
    vouched, listed = Vouched(workdir), _find(ALL, read_pending(workdir), workdir)
    done = {approval.covers for approval in read_approvals(workdir)[0] if approval in vouched}
    left = [pending for pending in listed if pending.approval_id not in done]
    return left, list(dict.fromkeys(filter(None, (_caveat(one, workdir) for one in left))))


def _find(named: str, known: list[Pending], workdir: Path) -> list[Pending]:
    try:
        id_ = parse_id(named)
    except ValueError as error:
        raise UsageError("Nothing was approved.", sentence(error)) from None
    if id_ == ALL and known:
        return [pending for pending in known if pending.tree == known[-1].tree]
    if found := [pending for pending in known if pending.approval_id.startswith(id_)]:
        return found[-1:]
    if APPROVAL_ID.fullmatch(id_):
        # It names the content itself, so one from CI needs no verdict here.
        return [Pending(approval_id=id_, files={})]
    raise UsageError(
        f"No verdict in {workdir} has shown a violation {'' if id_ == ALL else f'{id_} '}"
        "that can be approved.",
        "Run `greenproof gate` here, or give the longer id from the `greenproof approve` command "
        "that it printed elsewhere, as in CI.",
    )


def _caveat(pending: Pending, workdir: Path) -> str | None:
    if not pending.tree:
        return f"No verdict here has shown {pending.approval_id}, so it was taken as you typed it."
    edited = [path for path, was in pending.files.items() if digest_of(workdir / path) != was]
    return (
        f"{listing(edited)} changed after the verdict. Only what the verdict saw is approved."
        if edited
        else None
    )
