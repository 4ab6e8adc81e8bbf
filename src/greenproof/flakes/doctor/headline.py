"""The verdict in one sentence, and what to do next."""

from greenproof.judge.report import Held, Report, Status
from greenproof.model.errors import Reason
from greenproof.model.findings import GATE_REASONS, VARIED, Dimension, Gate
from greenproof.model.observation import Outcome
from greenproof.model.statistics import loop_risk, rate_for_loop, runs_for
from greenproof.model.text import listing, percent, plural
from greenproof.model.verdict import Headline

LOOP_CHECKS = 60
LOOP_RISK = 0.01


def headline(report: Report, *, interrupted: bool) -> Headline:
    return Headline(*_words(report, interrupted))


def _words(report: Report, interrupted: bool) -> tuple[str, str, str]:
    tally, reason = report.tally, report.halt_reason
    runs = plural(len(tally), "run")
    disagreed = f"{tally.flakes:,} of {runs} disagreed"
    if interrupted:
        so_far = disagreed if tally.flakes else f"{runs} agreed" if tally else "no run finished"
        return "Interrupted", "yellow", f"{so_far}, and nothing is certified."
    if reason is Reason.BOUND_NOT_REACHED and report.unexplained:
        why = (
            "it failed under varied conditions, and the time ran out before a cause was confirmed."
        )
        return "Not proven", "yellow", why
    if reason is Reason.BOUND_NOT_REACHED and (doubt := report.open_doubt):
        forks = f"{doubt.hits:,} of {plural(doubt.forks, 'fork')} failed"
        return (
            "Not proven",
            "yellow",
            f"{forks}, and {runs} in fresh processes are too few to rule it out.",
        )
    if reason is Reason.BOUND_NOT_REACHED:
        planned = report.request.target.planned_runs
        bound = f"{runs} bound the flake rate by {percent(report.bound)}"
        return "Not proven", "yellow", f"{bound}, short of the target ({planned:,} runs)."
    if reds := _deciding_reds(report):
        if reason is Reason.CHECK_INADEQUATE:
            ended = Outcome.UNFINISHED in tally.first_outcomes.values()
            how = "ends early, with exit 0, in" if ended else "exits 0 although these fail:"
            return "Not trusted", "red", f"the check {how} {listing(reds)}."
        return "Steadily red", "red", f"{listing(reds)} failed in all {runs}."
    if reason and not any(
        finding.gate and GATE_REASONS[finding.gate] is reason for finding in report.errors
    ):
        failed = _gates(report, Status.FAIL)
        return "Not proven", "yellow", f"{failed} could not be measured, and --strict is set."
    if reason is Reason.CHECK_HAS_SIDE_EFFECTS:
        return "Not trusted", "red", "a run of the check changes the result of the next."
    if reason is Reason.CHECK_INADEQUATE:
        return "Not trusted", "red", "the check would be green even if the change were wrong."
    if reason is Reason.ISOLATION_UNSATISFIABLE:
        return "Not trusted", "red", "the check's sandbox does not confine it."
    if reason:
        return "Not trusted", "red", _fault(report, disagreed)

    asides = [
        f"{word}: {gates}"
        for word, status in (("waived", Status.WAIVED), ("not measured", Status.SKIPPED))
        if (gates := _gates(report, status))
    ]
    unvaried = [d for d in VARIED if report.dimension(d)[0] in (Held.NOT_APPLIED, Held.NOT_REACHED)]
    unvaried = [d for d in unvaried if d not in report.unused]
    if unvaried and Gate.DETERMINISM in report.request.gates:
        asides.append(
            f"not varied: {listing(unvaried, len(VARIED))}"
            if len(unvaried) < len(VARIED)
            else "not perturbed"
        )
    asides += ["exit codes only"] if report.lost_results else []
    aside = f" ({'; '.join(asides)})" if asides else ""
    if Gate.DETERMINISM not in report.request.gates:
        label = "No new fault" if report.known else "No fault found"
        return label, "", f"the flake rate was not measured{aside}."
    if known := report.known:
        faults = plural(len(known), "known fault")
        waived = ", and others that you waived" * any(f.waived for f in report.findings)
        return "Known faults", "yellow", f"the check has {faults}{waived}{aside}."
    if any(finding.waived for finding in report.findings):
        return "Waived", "yellow", f"the check has faults that you chose to accept{aside}."
    if odd := [f.test or "the check" for f in report.findings if f.dimension is Dimension.UNKNOWN]:
        why = f"{listing(odd)} failed under varied conditions, and no cause was confirmed"
        return "In doubt", "yellow", f"{runs} agreed, but {why}{aside}."
    label = "Certified" if report.certified else "Steady"
    rate = "flake rate" if tally.starts()[1] == len(tally) else "flake rate after start-up"
    return label, "green", f"{runs} agreed, so the {rate} is at most {_bound(report)}{aside}."


def _deciding_reds(report: Report) -> list[str]:
    """The steadily red tests, unless a gate has failed too."""
    if any(report.gate(gate).status is Status.FAIL for gate in Gate):
        return []
    return [red.test or "the check" for red in report.reds if red.is_error]


def _fault(report: Report, disagreed: str) -> str:
    named = dict.fromkeys(f.dimension for f in report.errors if f.dimension.depends_on)
    depends = f"result depends on {listing([name.depends_on for name in named], len(named))}"
    if not report.tally.flakes:
        return f"the check's {depends}."
    return f"the check is flaky: {disagreed}{f', and its {depends}' if named else ''}."


def start_up_caveat(report: Report) -> str | None:
    """The second bound of --warm."""
    starts = report.tally.starts()[1]
    if starts == len(report.tally):
        return None
    return (
        "Forked runs share what is settled when Python starts, such as the hash seed. A flake "
        f"from there is bounded only by the {starts:,} process starts: "
        f"at most {percent(report.start_bound)}."
    )


def meaning(report: Report) -> str:
    risk = loop_risk(report.bound, LOOP_CHECKS)
    loop = f"a loop of {LOOP_CHECKS} checks"
    if report.tally.flakes:
        seen = loop_risk(report.tally.flakes / len(report.tally), LOOP_CHECKS)
        return (
            f"At the rate seen, {loop} meets a flake {_chance(seen)} of the time. "
            f"The true rate may be as high as {_bound(report)}."
        )
    if risk > 0.99:
        return f"So few runs cannot rule out a flake that {loop} would be sure to meet."
    return f"At worst, {loop} meets a flake {percent(risk)} of the time."


def next_step(report: Report) -> str | None:
    confidence = report.request.target.confidence
    if _deciding_reds(report):
        if report.tally.passes:
            return "Make the check exit non-zero when a test fails. A pipe needs `set -o pipefail`."
        return "The failure is real. Fix the code, or record it with `doctor --write-baseline`."
    if report.errors:
        return "Fix these faults and run this again. Until then, do not stop a loop on it."
    if report.halt_reason is Reason.BOUND_NOT_REACHED:
        return "Allow more --runs or a longer --time-budget, or loosen the target."
    if report.halt_reason:
        return "Pick the gates that can be measured with --only, or --waive the others."
    if Gate.DETERMINISM not in report.request.gates:
        return None
    if report.known:
        return "Mend them when you can. `greenproof doctor --write-baseline` then drops them."
    if report.stable and loop_risk(report.bound, LOOP_CHECKS) > LOOP_RISK:
        runs = runs_for(rate_for_loop(LOOP_CHECKS, LOOP_RISK), confidence)
        return (
            f"To bring such a loop's risk under {LOOP_RISK:.0%}, add "
            f"--loop-checks {LOOP_CHECKS} --loop-risk {LOOP_RISK:.0%} ({runs:,} runs)."
        )
    return None


def _bound(report: Report) -> str:
    return f"{percent(report.bound)} at {report.request.target.confidence * 100:g}% confidence"


def _chance(risk: float) -> str:
    return "over 99%" if risk > 0.99 else f"{risk * 100:.2g}%"


def _gates(report: Report, status: Status) -> str:
    asked = [gate for gate in Gate if gate in report.request.gates]
    return listing([gate for gate in asked if report.gate(gate).status is status], most=len(Gate))
