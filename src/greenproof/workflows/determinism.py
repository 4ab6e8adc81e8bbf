"""Counting runs up to the target, and stepping down from any mode that disturbs the check."""

from dataclasses import replace

from greenproof.engine.fork_server import ForkRefused
from greenproof.engine.trial import Mode
from greenproof.rules.bounds import MIN_RUNS
from greenproof.rules.findings import Gate
from greenproof.rules.report import Doubt
from greenproof.rules.wording import duration, plural
from greenproof.workflows.attribution import suspect_mode
from greenproof.workflows.calibration import remember_calibration
from greenproof.workflows.counting import Count
from greenproof.workflows.session import Session
from greenproof.workflows.skew import set_skewed_workers_aside
from greenproof.workflows.warming import Warming

# Under --warm, this many fresh processes come first, to catch what is settled at start-up.
PROCESS_STARTS = 60


def announce(session: Session, count: Count) -> None:
    jobs, planned = session.mode.jobs, session.request.target.planned_runs
    reused = f", {len(count.tally):,} of them made before," if session.report.reused_runs else ""
    estimate = duration(count.seconds_left(session.seconds_a_run / jobs))
    asks_more = session.request.dimensions or Gate.ADEQUACY in session.request.gates
    more = " Perturbing and mutants come on top of that." if asks_more else ""
    session.progress.note(
        f"A run takes {duration(session.seconds_a_run)}. Up to {plural(planned, 'run')}{reused} "
        f"will take about {estimate}, {jobs} at a time"
        f"{'; less with forks' if session.request.warm else ''}.{more}"
    )


def count_first_runs(session: Session, count: Count) -> None:
    """Enough to know what the check usually does."""
    if all(run.start is None for run in count.tally.runs):
        _count_fresh(session, count, until=MIN_RUNS)


def count_runs(session: Session, count: Count, warming: Warming) -> None:
    if doubt := count.memory.notes.get("doubt"):
        session.report.doubt = Doubt(*doubt)
        warming.give_up("forks of this check have failed before")
    if session.request.warm:
        if all(run.start is None for run in count.tally.runs):
            _count_fresh(session, count, until=PROCESS_STARTS)
        try:
            _count_forks(session, count, warming)
        finally:
            # Also when time runs out: a failure seen only in forks is never called a flake.
            if _is_unsettled(count):
                _doubt_forks(session, count, 0, 0)
        for reason in warming.reasons:
            session.report.warn(reason)
    _count_fresh(session, count, until=None)


def _is_unsettled(count: Count) -> bool:
    """Whether runs disagree, and we have yet to learn whose doing that is."""
    return bool(count.tally.flakes) and not count.memory.flaked


def _count_fresh(session: Session, count: Count, until: int | None) -> None:
    while True:
        _settle_fresh(session, count)
        missing = None if until is None else until - len(count.tally)
        if not count.wants_more() or (missing is not None and missing <= 0):
            return
        count.proceed(session.mode, pause_at_flake=not count.tally.flakes, up_to=missing)


def _settle_fresh(session: Session, count: Count) -> None:
    """Leave the tally with no disagreement, or with one that is the check's."""
    if not _is_unsettled(count) or set_skewed_workers_aside(session, count):
        return
    mode = session.mode
    how = "while copies ran at once" if mode.jobs > 1 else "in the sandbox"
    suspicion = suspect_mode(session, count, mode)
    if suspicion and suspicion.confirmed:
        session.warn_of_mode(
            f"The check disagreed with itself only {how} ({suspicion}). "
            "Those runs were not counted."
        )
        session.serial = True
        session.use(replace(mode, jobs=1) if mode.jobs > 1 else session.plainest)
        count.strike(forks_only=False)
        remember_calibration(session, count.memory)
        return
    if suspicion:
        # Too rare to pin on us. To drop it would be to trust a check that we saw fail.
        session.warn_of_mode(
            f"Runs disagreed only {how}, too rarely to tell whether that is the cause. "
            "To rule it out, run `greenproof evidence clear` and add --jobs 1 --isolation copy."
        )
        remember_calibration(session, count.memory)
    count.memory.note_flake()


def _count_forks(session: Session, count: Count, warming: Warming) -> None:
    while (count.wants_more() or _is_unsettled(count)) and (fork := warming.fork()):
        mode = replace(session.mode, fork=fork)
        session.report.fork_point = fork.point.value
        try:
            while warming.odd_runs and not count.tally.flakes:
                count.add(warming.odd_runs.pop(), mode, start=0)
            count.proceed(mode, pause_at_flake=not count.memory.flaked)
            if _is_unsettled(count):
                _settle_forks(session, count, warming, mode)
        except ForkRefused as refusal:
            warming.step_down(refusal)


def _settle_forks(session: Session, count: Count, warming: Warming, mode: Mode) -> None:
    suspicion = suspect_mode(session, count, mode)
    if suspicion is None:
        count.memory.note_flake()
    elif suspicion.confirmed:
        warming.step_down(ForkRefused(f"forks from there disagreed ({suspicion})"))
        count.strike(forks_only=True)
    else:
        warming.give_up("a fork failed, and no fresh run has yet")
        _doubt_forks(session, count, suspicion.hits, suspicion.runs)


def _doubt_forks(session: Session, count: Count, more_hits: int, more_forks: int) -> None:
    """It may be a rare flake. Fresh runs must now find it, or grow many enough to clear it."""
    forks = [run for run in count.tally.runs if run.start is not None]
    if hits := sum(run.fingerprint != session.first.fingerprint for run in forks):
        session.report.doubt = Doubt(hits + more_hits, len(forks) + more_forks)
        count.memory.note("doubt", session.report.doubt)
        count.strike(forks_only=True)
