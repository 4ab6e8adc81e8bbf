"""Running some tests again and again, in fresh processes, in forks, or in one process.

Only those tests count, and no exit code: a part of a suite may miss a coverage threshold.
"""

import time
from dataclasses import replace
from typing import NamedTuple

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Mode, Trial
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red, red_tests
from greenproof.measure.affected import seconds_for
from greenproof.measure.counting import repeat
from greenproof.measure.warming import Warming
from greenproof.model.findings import Finding
from greenproof.model.observation import Observation
from greenproof.model.statistics import MIN_RUNS, fisher_p
from greenproof.model.tally import Tally
from greenproof.model.test_id import TestId
from greenproof.toolchains.known import language_of, toolchain_of
from greenproof.toolchains.source import Source

# So many meet a flake of one in ten over 95% of the time.
ENOUGH_RUNS = 30
# So many miss that flake under 1% of the time.
_FRESH_RUNS_TO_CLEAR = 45
_FEWEST_IN_ONE_PROCESS = 5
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


def in_one_process(context: Context, tests: tuple[str, ...]) -> Agreed | None:
    """For runners that cannot be forked. If a test now and then fails, fresh processes decide.

    None: there was no such sign. These repeats share too much to count towards a bound.
    """
    change, seconds = context.change, context.allowance.forks
    each = seconds_for(tests, context.first.results.seconds)
    if not tests or (times := min(ENOUGH_RUNS, int(seconds / each))) < _FEWEST_IN_ONE_PROCESS:
        return None
    texts = {
        path: text
        for path in change.files_with_edited_tests
        for source in [Source(change.read(path, old=False), language_of(path))]
        if (text := toolchain_of(path).repeating(source, times))
    }
    if not texts:
        return None
    context.progress.activity(f"Running the new tests {times} times in one process")
    trial = Trial(
        conditions=replace(context.draw(), order=tests),
        overlay=change.overlay_of(texts),
        timeout=seconds + 3 * context.first.seconds,
    )
    run = context.run(trial)
    reds = [test for test, how in run.tests.items() if how.is_wrong and TestId(test).is_single]
    # One that fails every time after its first only cannot be repeated in this way.
    if not 0 < len(reds) < times - 1:
        return None
    return in_fresh_processes(context, tests, _FRESH_RUNS_TO_CLEAR, float("inf"))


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
