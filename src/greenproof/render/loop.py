"""A receipt, as it grows and afterwards."""

import os
import sys
from pathlib import Path

from greenproof.render.console import Page, print_warnings
from greenproof.render.gate import breach_problems, print_breaches
from greenproof.render.sheet import Row, Sheet
from greenproof.rules.halts import Reason
from greenproof.rules.integrity import Breach
from greenproof.rules.observation import describe_exit
from greenproof.rules.receipt import Entry, Receipt
from greenproof.rules.wording import listing, percent, plural

_BAR = 20


def loop_keys(receipt: Receipt) -> dict[str, object]:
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
        "violations": last.get("violations", []),
        "confirmation": last.get("confirmation"),
        "detail": receipt.halt.get("detail"),
    }


def caveats(receipt: Receipt) -> list[str]:
    measured = receipt.last("iteration").get("confirmation") or receipt.last("preflight")
    found = [] if receipt.intact else ["The receipt was edited. Only its start is shown."]
    start, last = receipt.last("preflight"), receipt.last("iteration")
    if last.get("success") and last["tree"] == start["tree"] and not start["green"]:
        found.append(
            "The same tree was red at the start, so the fix lies in files that git ignores."
        )
    for word, key in (("Not measured", "skipped"), ("Waived", "waived")):
        if measured.get(key):
            found.append(f"{word}: {listing(measured[key], 9)}.")
    return found


def print_entry(page: Page, entry: Entry) -> None:
    """One row of the timeline."""
    if entry["event"] == "preflight":
        task = f"Task {entry['task']}: " if entry["task"] else ""
        start = "green" if entry["green"] else "red"
        agreed = f"{plural(entry['runs'], 'run')} before the loop; it starts {start}."
        page.line(
            (f"{task}{entry['check']['command']}", "bold"), ("  " + agreed, "dim"), wrap=False
        )
    elif entry["event"] == "agent" and entry["refused"]:
        addresses = [refusal["address"] for refusal in entry["refused"]]
        page.line(("the zone refused: ", "yellow"), listing(addresses), indent=4, wrap=False)
    elif entry["event"] == "stale":
        page.line(
            (f"  The tree changed while {entry['tree'][:10]} was judged: judging again.", "yellow")
        )
    elif entry["event"] == "iteration":
        _print_iteration(page, entry)


def _print_iteration(page: Page, entry: Entry) -> None:
    passing, failing = entry["passing"], entry["failing"]
    share = passing / (passing + len(failing)) if passing or failing else entry["green"]
    filled, (full, empty) = int(share * _BAR), "█░" if page.unicode else "#-"
    counts = f"{passing} pass, {len(failing)} fail"
    state = "confirmed" if entry["success"] else "green" if entry["green"] else "red"
    stability = "no sample" if entry["stability"] is None else f"stability {entry['stability']:.3f}"
    page.line(
        (f"{entry['iteration']:3} ", "bold"),
        (full * filled, "green"),
        (empty * (_BAR - filled), "red"),
        (
            f" {state:10}",
            "bold green" if entry["success"] else "yellow" if entry["green"] else "red",
        ),
        f"{counts if passing or failing else describe_exit(entry['check_exit']):18}",
        (f"{stability}  tree {entry['tree'][:10]}", "dim"),
        wrap=False,
    )
    if failing:
        page.line(("failing: ", "dim"), listing(failing), indent=4, wrap=False)
    if entry["regressed"]:
        page.line(("regressed: ", "yellow"), listing(entry["regressed"]), indent=4, wrap=False)
    for gate in entry["confirmation"]["gates"] if entry["confirmation"] else ():
        if gate["status"] == "fail":
            page.line((f"{gate['name']}: ", "yellow"), gate["detail"], indent=4)


def loop_headline(receipt: Receipt) -> tuple[str, str, str]:
    """A label, its style, and the rest of the sentence."""
    if not receipt.intact:
        return "Edited", "bold red", "this receipt is not as it was written."
    if receipt.reason is None:
        return "Unfinished", "bold yellow", "the loop is running, or was killed."
    if receipt.reason is not Reason.SUCCESS_CONDITION_MET:
        return f"Halted ({receipt.reason})", "bold red", receipt.halt["detail"]
    done = receipt.last("iteration")["confirmation"]
    bound = f"the flake rate is at most {percent(done['flake_bound'])}"
    return (
        "Converged",
        "bold green",
        f"{receipt.halt['detail']} {done['runs']:,} runs agreed: {bound}.",
    )


def print_halt(receipt: Receipt, *, timeline: bool) -> None:
    page = Page(sys.stdout)
    label, style, sentence = loop_headline(receipt)
    page.line((f"{label}: ", style), (sentence, "bold"))
    if timeline:
        page.line()
        for entry in receipt.entries:
            print_entry(page, entry)
    print_breaches(
        page, [Breach(**keys) for keys in receipt.last("iteration").get("violations", ())]
    )
    print_warnings(page, caveats(receipt))
    step, command = receipt.next_step
    page.line()
    page.line(("Next: ", "bold"), step)
    if command:
        page.line((command, "cyan"), indent=2, wrap=False)
    starts = (*receipt.all("start"), *receipt.all("resume"))
    confined = "in its zone" if all(call["agent"]["confined"] for call in starts) else "unconfined"
    page.line(
        (f"The agent ran {confined}. Receipt: {os.path.relpath(receipt.path)}", "dim"), wrap=False
    )


def loop_sheet(receipt: Receipt, workdir: Path) -> Sheet:
    last, start = receipt.last("iteration"), receipt.entries[0]
    measured = last.get("confirmation") or receipt.last("preflight")
    return Sheet(
        command="run",
        workdir=workdir,
        headline=loop_headline(receipt),
        facts={
            "Run": receipt.run_id,
            "Agent": start["agent"]["command"],
            "Check": last.get("check"),
            "Tree": last.get("tree"),
        },
        notes=[" ".join(filter(None, receipt.next_step))],
        gates=[Row(**gate) for gate in measured.get("gates", ())],
        problems=breach_problems(Breach(**keys) for keys in last.get("violations", ())),
        adequacy=measured.get("adequacy"),
        failed=receipt.reason is not Reason.SUCCESS_CONDITION_MET,
        timeline=receipt.all("iteration"),
    )
