"""Running some tests again and again, in fresh processes or in forks.

Only those tests count, and no exit code: a part of a suite may miss a coverage threshold.
"""

import time
from dataclasses import replace
from typing import NamedTuple

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Mode, Trial
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red, red_tests
from greenproof.measure.counting import repeat
from greenproof.measure.warming import Warming
from greenproof.model.findings import Finding
from greenproof.model.observation import Observation
from greenproof.model.statistics import MIN_RUNS, fisher_p
from greenproof.model.tally import Tally

# So many meet a flake of one in ten over 95% of the time.
ENOUGH_RUNS = 30
# So many miss that flake under 1% of the time.
_FRESH_RUNS_TO_CLEAR = 45
# A note in the evidence: the tests that disagreed with themselves when only some were repeated.
_FLAKED_IN_PART = "flaked_in_part"


class Agreed(NamedTuple):
    # 0: the tests did not always pass.
    processes: int
    forks: int = 0


def recorded_flakes(context: Context) -> list[Finding]:
    return [red(*noted) for noted in context.cache.notes.get(_FLAKED_IN_PART, ())]


def in_fresh_processes(
    context: Context, tests: tuple[str, ...], most: int, until: float | None = None
) -> Agreed:
    part, all_passed = Tally(), True
    try:
        for run in repeat(context, tests, most):
            part.add(run, plain=True)
            all_passed &= _all_pass(run, tests)
            is_late = until and time.monotonic() + run.seconds > until
            # A failure is worth the time that it takes to tell a flake from a steady one.
            if (is_late and (all_passed or part.flakes)) or (
                until and not all_passed and len(part) >= MIN_RUNS
            ):
                break
    finally:
        _record(context, part)
    return Agreed(len(part) if all_passed and not part.flakes else 0)


def in_forks(context: Context, tests: tuple[str, ...], starts: int, until: float) -> Agreed | None:
    """None: the check cannot be forked. Each start has a hash seed of its own."""
    warming = Warming(context, None, among=tests)
    while fork := warming.fork():
        mode, part = Mode(place=context.mode.place, fork=fork), Tally()
        try:
            wrong = _fork(context, tests, mode, part, starts, until)
        except ForkRefused as refusal:
            warming.step_down(refusal)
            continue
        except BaseException:
            # There is no time left to clear them.
            _record(context, part)
            raise
        if not wrong:
            return Agreed(len({run.start for run in part.runs}), len(part))
        if part.flakes and fisher_p(wrong, len(part), 0, _FRESH_RUNS_TO_CLEAR) > 0.01:
            # Too rare to be pinned on forking, whatever fresh runs would show.
            _record(context, part)
            return Agreed(0)
        return in_fresh_processes(context, tests, _FRESH_RUNS_TO_CLEAR, float("inf"))
    return None


def _fork(
    context: Context, tests: tuple[str, ...], mode: Mode, part: Tally, starts: int, until: float
) -> int:
    """Returns how many went wrong."""
    wrong = 0
    for start in range(starts):
        ends = time.monotonic() + (until - time.monotonic()) / (starts - start)
        while len(part) < ENOUGH_RUNS * (start + 1) // starts:
            context.progress.activity(f"Repeat {len(part) + 1} of {ENOUGH_RUNS}")
            trial = Trial(conditions=replace(context.draw(), order=tests), start=start)
            part.add(run := context.engine.run_one(trial, mode), plain=False, start=start)
            wrong += not _all_pass(run, tests)
            if time.monotonic() + run.seconds > ends:
                break
        if wrong or time.monotonic() > until:
            break
    return wrong


def _all_pass(run: Observation, tests: tuple[str, ...]) -> bool:
    return all(test in run.tests and not run.tests[test].is_wrong for test in tests)


def _record(context: Context, part: Tally) -> None:
    # Tests that fail in every one of these runs only need the others before them.
    if part.flakes:
        noted = [(found.test, found.failure, found.history) for found in red_tests(part)]
        context.cache.note(_FLAKED_IN_PART, noted)
        context.cache.note("faulty")
