"""Counting runs up to the target, and stepping down from any mode that disturbs the check."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Mode, Trial
from greenproof.measure.attribution import endless_trials, set_skewed_workers_aside, suspect_mode
from greenproof.measure.calibration import Calibration
from greenproof.measure.context import RunContext
from greenproof.measure.evidence.cache import Doubt
from greenproof.measure.warming import Warming
from greenproof.model.observation import Observation
from greenproof.model.progress import describe_count
from greenproof.model.request import DEFAULT_SECONDS
from greenproof.model.statistics import MIN_RUNS, upper_bound

# Under --warm, this many fresh processes come first, to catch what is settled at start-up.
PROCESS_STARTS = 60


class Pacer:
    def __init__(self, context: RunContext, *, decided: bool = False) -> None:
        """`decided`: a fault is known already, so a tighter bound would change nothing."""
        self._context, self._decided = context, decided

    def wants_more(self, started: int | None = None) -> bool:
        context, deadline = self._context, self._context.budget.deadline
        seconds_a_run = context.seconds_a_run
        if deadline and time.monotonic() + 1.5 * seconds_a_run > deadline:
            return False
        return context.counter.target.wants_more(
            started=len(context.tally) if started is None else started,
            flakes=context.tally.flakes or self._decided,
            out_of_time=not deadline and context.budget.counting_seconds > DEFAULT_SECONDS,
        )

    def proceed(self, mode: Mode, *, pause_at_flake: bool, up_to: int | None = None) -> None:
        """Make runs while the target wants them, or `up_to` so many more."""
        context, tally = self._context, self._context.tally
        start, before = time.monotonic(), len(tally)

        def wanted() -> Iterator[Trial]:
            for made, trial in enumerate(endless_trials(context, mode)):
                paused = made == up_to or (pause_at_flake and tally.flakes)
                if paused or not self.wants_more(before + made):
                    return
                yield trial

        for trial, run in context.engine.run(wanted(), mode):
            context.counter.add(run, plain=mode == context.reference_mode, start=trial.start)
            pace = (time.monotonic() - start) / (len(tally) - before)
            # The pace of the process starts says nothing about the forks that follow.
            known = None if up_to and context.request.warm else pace
            planned = context.counter.target.planned_runs
            context.progress.counted(len(tally), planned, partial(self._describe, known))

    def seconds_left(self, pace: float) -> float:
        budget, target, runs = (
            self._context.budget,
            self._context.counter.target,
            len(self._context.tally),
        )
        limits = [pace * (target.planned_runs - runs)]
        if budget.deadline:
            limits.append(budget.deadline - time.monotonic())
        elif target.is_default:
            limits.append(max(pace * (MIN_RUNS - runs), DEFAULT_SECONDS - budget.counting_seconds))
        return max(0, min(limits))

    def _describe(self, pace: float | None) -> str:
        tally, target = self._context.tally, self._context.counter.target
        bound = upper_bound(tally.flakes, len(tally), target.confidence)
        left = None if pace is None else self.seconds_left(pace)
        return describe_count(len(tally), target.planned_runs, tally.flakes, bound, left)


def count_first_runs(context: RunContext) -> None:
    """Enough to know what the check usually does."""
    _count_starts(context, Pacer(context), MIN_RUNS)


def count_runs(context: RunContext, *, decided: bool = False) -> None:
    warming, counter = Warming(context, context.first), context.counter
    pacer = Pacer(context, decided=decided)
    if doubt := context.cache.notes.get("doubt"):
        counter.doubt = Doubt(*doubt)
        warming.give_up("forks of this check have failed before")
    if context.request.warm:
        _count_starts(context, pacer, PROCESS_STARTS)
        try:
            _count_forks(context, pacer, warming)
        finally:
            # Also when time runs out: a failure seen only in forks is never called a flake.
            if _is_unsettled(context):
                _doubt_forks(context, 0, 0)
        counter.warnings += warming.reasons
    _count_fresh(context, pacer, until=None)
    context.cache.recall_flakes()


def _is_unsettled(context: RunContext) -> bool:
    """Whether runs disagree, and we have yet to learn whose doing that is."""
    return bool(context.tally.flakes) and not context.cache.flaked


def _count_starts(context: RunContext, pacer: Pacer, until: int) -> None:
    if context.first and all(run.start is None for run in context.tally.runs):
        _count_fresh(context, pacer, until)


def _count_fresh(context: RunContext, pacer: Pacer, until: int | None) -> None:
    while True:
        _settle_fresh(context)
        missing = None if until is None else until - len(context.tally)
        if not pacer.wants_more() or (missing is not None and missing <= 0):
            return
        pacer.proceed(context.mode, pause_at_flake=not context.tally.flakes, up_to=missing)


def _settle_fresh(context: RunContext) -> None:
    """Leave the tally with no disagreement, or with one that is the check's."""
    if not _is_unsettled(context) or set_skewed_workers_aside(context):
        return
    known, mode = context.calibration, context.mode
    how = "while copies ran at once" if mode.jobs > 1 else "in the sandbox"
    suspicion = suspect_mode(context, mode)
    if suspicion and suspicion.confirmed:
        calmer = replace(mode, jobs=1) if mode.jobs > 1 else known.reference_mode
        said = f"The check disagreed with itself only {how} ({suspicion})."
        said += " Those runs were not counted."
        _recalibrate(context, replace(known.warning(said), mode=calmer, serial=True))
        context.counter.strike(forks_only=False)
        return
    if suspicion:
        # Too rare to pin on us. To drop it would be to trust a check that we saw fail.
        said = (
            f"Runs disagreed only {how}, too rarely to tell whether that is the cause. "
            "To rule it out, run `greenproof evidence clear` and add --jobs 1 --isolation copy."
        )
        _recalibrate(context, known.warning(said))
    context.cache.note_flake()


def _recalibrate(context: RunContext, calibration: Calibration) -> None:
    context.calibration = calibration
    context.cache.note("calibration", calibration.to_note())


def _count_forks(context: RunContext, pacer: Pacer, warming: Warming) -> None:
    while (pacer.wants_more() or _is_unsettled(context)) and (fork := warming.fork()):
        mode = replace(context.mode, fork=fork)
        context.counter.fork_point = fork.point.value
        try:
            while warming.odd_runs and not context.tally.flakes:
                context.counter.add(warming.odd_runs.pop(), plain=False, start=0)
            pacer.proceed(mode, pause_at_flake=not context.cache.flaked)
            if _is_unsettled(context):
                _settle_forks(context, warming, mode)
        except ForkRefused as refusal:
            warming.step_down(refusal)


def _settle_forks(context: RunContext, warming: Warming, mode: Mode) -> None:
    suspicion = suspect_mode(context, mode)
    if suspicion is None:
        context.cache.note_flake()
    elif suspicion.confirmed:
        warming.step_down(ForkRefused(f"forks from there disagreed ({suspicion})"))
        context.counter.strike(forks_only=True)
    else:
        warming.give_up("a fork failed, and no fresh run has yet")
        _doubt_forks(context, suspicion.hits, suspicion.runs)


def _doubt_forks(context: RunContext, more_hits: int, more_forks: int) -> None:
    """It may be a rare flake. Fresh runs must now find it, or grow many enough to clear it."""
    forks = [run for run in context.tally.runs if run.start is not None]
    if hits := sum(run.fingerprint != context.first.fingerprint for run in forks):
        context.counter.doubt = Doubt(hits + more_hits, len(forks) + more_forks)
        context.cache.note("doubt", context.counter.doubt)
        context.counter.strike(forks_only=True)


def repeat(context: RunContext, tests: tuple[str, ...] | None, count: int) -> Iterator[Observation]:
    """With new seeds, and one at a time, so that no disagreement is of our making."""
    for number in range(1, count + 1):
        context.progress.activity(f"Repeat {number} of {count}")
        yield context.run(Trial(conditions=replace(context.draw(), order=tests)))
