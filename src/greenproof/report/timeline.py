"""A loop's iterations, in a terminal."""

from greenproof.agents.loop.receipt import Entry
from greenproof.model.observation import describe_exit
from greenproof.model.text import listing, plural
from greenproof.report.console import Page

_BAR = 20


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
