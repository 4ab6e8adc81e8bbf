"""Making counted runs for as long as the target and the time allow."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from greenproof.engine.trial import Mode, Trial
from greenproof.measure.context import RunContext
from greenproof.rules.bounds import MIN_RUNS, upper_bound
from greenproof.rules.observation import Observation
from greenproof.rules.progress import describe_count
from greenproof.rules.target import DEFAULT_SECONDS

# A new server, with a new hash seed, costs about as much as 40 forks.
_FORKS_A_START = 1000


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


def endless_trials(context: RunContext, mode: Mode) -> Iterator[Trial]:
    """Forks come in blocks that share a start, and so its hash seed."""
    while not mode.fork:
        yield context.fresh_trial()
    while True:
        start = context.chance.getrandbits(62)
        for _ in range(_FORKS_A_START * mode.jobs):
            yield Trial(conditions=context.draw(), start=start)


def repeat(context: RunContext, tests: tuple[str, ...] | None, count: int) -> Iterator[Observation]:
    """With new seeds, and one at a time, so that no disagreement is of our making."""
    for number in range(1, count + 1):
        context.progress.activity(f"Repeat {number} of {count}")
        yield context.run(Trial(conditions=replace(context.draw(), order=tests)))
