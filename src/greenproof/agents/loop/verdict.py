"""A loop's verdict, from its receipt."""

import os
from dataclasses import replace
from pathlib import Path

from greenproof.agents.loop.receipt import Entry, Receipt
from greenproof.judge.excuses.rule import Excused, describe_excuses
from greenproof.judge.report import Report
from greenproof.model.errors import Reason
from greenproof.model.findings import Violation, stable_id
from greenproof.model.serialising import from_json, to_json
from greenproof.model.step_result import Adequacy
from greenproof.model.text import listing, percent
from greenproof.model.verdict import Headline, ReportView, Row, Verdict


def loop_verdict(receipt: Receipt, report: Report) -> Verdict:
    """For the loop that has just ended. `report` is the doctor's latest."""
    view, findings = _view(receipt, report.request.workdir), report.ranked_findings()
    keys = {"findings": list(map(to_json, findings)), "adequacy": to_json(report.adequacy)}
    return Verdict(
        reason=receipt.reason,
        findings=[*_violations(receipt), *(findings if report.errors else ())],
        warnings=[*_caveats(receipt), *report.all_warnings],
        result=_keys(receipt) | keys,
        view=replace(view, gates=(), adequacy=report.adequacy, tally=report.tally),
    )


def receipt_verdict(receipt: Receipt, workdir: Path, *, timeline: bool) -> Verdict:
    """Reading a receipt succeeds, however its loop ended."""
    view = _view(receipt, workdir)
    keys = _keys(receipt) | {
        "recorded_halt_reason": receipt.reason,
        "higher_limit_would_help": receipt.higher_limit_would_help,
        "next_step": view.next_step,
        "command": view.next_command,
    }
    return Verdict(
        findings=_violations(receipt),
        warnings=_caveats(receipt),
        result=keys | ({"iterations": receipt.all("iteration")} if timeline else {}),
        view=replace(view, timeline=receipt.entries) if timeline else replace(view, gates=()),
    )


def _view(receipt: Receipt, workdir: Path) -> ReportView:
    last, starts = receipt.last("iteration"), (*receipt.all("start"), *receipt.all("resume"))
    measured = last.get("confirmation") or receipt.last("preflight")
    confined = "in its zone" if all(call["agent"]["confined"] for call in starts) else "unconfined"
    step, command = receipt.next_step
    return ReportView(
        command="run",
        workdir=workdir,
        headline=_headline(receipt),
        failed=receipt.reason is not Reason.SUCCESS_CONDITION_MET,
        notes=describe_excuses(from_json(list[Excused], last.get("approvals", []))),
        gates=[Row(**gate) for gate in measured.get("gates", ())],
        adequacy=measured.get("adequacy") and from_json(Adequacy, measured["adequacy"]),
        next_step=step,
        next_command=command,
        facts={
            "Run": receipt.run_id,
            "Agent": starts[0]["agent"]["command"],
            "Check": last.get("check"),
            "Tree": last.get("tree"),
        },
        footer=[f"The agent ran {confined}. Receipt: {os.path.relpath(receipt.path)}"],
    )


def _violations(receipt: Receipt) -> list[Violation]:
    return [
        from_json(Violation, found | {"culprits": found["paths"], "halts_as": found["reason"]})
        for found in receipt.last("iteration").get("violations", ())
    ]


def _with_id(found: Entry) -> Entry:
    """Format 1 need not hold one."""
    return {
        "id": stable_id("violation", found["test"], *found["paths"] * (not found["test"]))
    } | found


def _keys(receipt: Receipt) -> dict[str, object]:
    last = receipt.last("iteration")
    measured = last or receipt.last("preflight")
    return {
        "run_id": receipt.run_id,
        "receipt": str(receipt.path),
        "iteration": last.get("iteration", 0),
        "check_exit": measured.get("check_exit"),
        "tree": (measured or receipt.entries[0])["tree"],
        "stability": last.get("stability"),
        "failing": last.get("failing", []),
        "violations": list(map(_with_id, last.get("violations", ()))),
        "approvals": last.get("approvals", []),
        "confirmation": last.get("confirmation"),
        "detail": receipt.halt.get("detail"),
    }


def _caveats(receipt: Receipt) -> list[str]:
    measured = receipt.last("iteration").get("confirmation") or receipt.last("preflight")
    found = [] if receipt.intact else ["The receipt was edited. Only its start is shown."]
    start, last = receipt.last("preflight"), receipt.last("iteration")
    if last.get("success") and last["tree"] == start["tree"] and not start["green"]:
        found.append(
            "The same tree was red at the start, so the fix lies in files that git ignores."
        )
    for word, key in (("Not measured", "skipped"), ("Waived", "waived"), ("Known faults", "known")):
        if measured.get(key):
            found.append(f"{word}: {listing(measured[key], 9)}.")
    return found


def _headline(receipt: Receipt) -> Headline:
    if not receipt.intact:
        return Headline("Edited", "red", "this receipt is not as it was written.")
    if receipt.reason is None:
        return Headline("Unfinished", "yellow", "the loop is running, or was killed.")
    if receipt.reason is not Reason.SUCCESS_CONDITION_MET:
        return Headline(f"Halted ({receipt.reason})", "red", receipt.halt["detail"])
    done = receipt.last("iteration")["confirmation"]
    agreed = (
        f"{done['runs']:,} runs agreed: the flake rate is at most {percent(done['flake_bound'])}."
    )
    return Headline("Converged", "green", f"{receipt.halt['detail']} {agreed}")
