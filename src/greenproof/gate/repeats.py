"""Repeating a change: the tests that it affects, or else the whole check."""

import time
from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red, red_tests
from greenproof.measure.affected import fitting, spread
from greenproof.measure.counting import Pacer, count_runs, repeat
from greenproof.model.findings import Finding
from greenproof.model.request import Target
from greenproof.model.statistics import MIN_RUNS
from greenproof.model.step_result import Repeats, StepResult, keeping
from greenproof.model.tally import Tally
from greenproof.model.test_id import TestId, by_file
from greenproof.toolchains.results import can_choose_tests, choosable

# A note in the evidence: the tests that disagreed with themselves when only some were repeated.
_FLAKED_IN_PART = "flaked_in_part"
# Of a slow check that was not steady. A revert control then looks closer.
_WHOLE_RUNS_AFTER_A_RED = 3
# The time goes to about so many repeats of fewer tests, and not to one of many.
_REPEATS_AIMED_AT, _MOST_REPEATS = 4, 20


def repeat_change(context: Context, so_far: StepResult) -> StepResult:
    first, counter, cache = context.first, context.counter, context.cache

    def recorded() -> StepResult:
        return StepResult(findings=[red(*noted) for noted in cache.notes.get(_FLAKED_IN_PART, ())])

    old = {finding.test for finding in so_far.reds if finding.red_on_base}
    wrong = {test for test, outcome in first.tests.items() if outcome.is_wrong}
    is_sound = first.clean or bool(wrong and wrong <= old)
    steady = is_sound and not (context.tally.flakes or recorded().findings)
    if counter.target.is_default and not context.is_quick:
        counter.target = Target(runs=_WHOLE_RUNS_AFTER_A_RED)
        if steady and (repeats := _within_a_share(context)):
            counter.target = Target(runs=repeats.runs)
            return StepResult(repeats=repeats)
    else:
        most = MIN_RUNS if context.request.hurried else None
        counter.target = counter.target.for_repeats(context.seconds_a_run, most)
        runs = counter.target.planned_runs
        tests = all_affected(context) if steady and Pacer(context).wants_more() else None
        if tests and _agree(context, tests, runs):
            return StepResult(repeats=Repeats(runs=runs, tests=len(tests), best_run=first))
    with keeping(recorded):
        count_runs(context)
    clean = (v for v, _ in context.tally.seen() if v.exit_code == 0 and not v.retried)
    example = None if first.green else next(clean, None)
    best_run = cache.subject.example(example.fingerprint) if example else first
    return recorded() + StepResult(
        findings=_reds(context, so_far),
        repeats=Repeats(runs=len(context.tally), best_run=best_run),
    )


def conclude(context: Context, so_far: StepResult) -> StepResult:
    """A red that was seen still counts when the repeats were cut short."""
    known = {finding.test for finding in so_far.reds}
    usable = context.has("calibration") and context.has("counter")
    return StepResult(
        findings=[f for f in red_tests(context.tally) if usable and f.test not in known]
    )


def _reds(context: Context, so_far: StepResult) -> list[Finding]:
    old = {finding.test for finding in so_far.reds if finding.red_on_base}
    return [f for f in red_tests(context.tally) if not (f.test in old and f.is_steady)]


def _within_a_share(context: Context) -> Repeats | None:
    """The repeats that fit in a share of one run. None: the whole check must be counted."""
    first, seconds = context.first, context.allowance.repeats
    until = time.monotonic() + seconds
    if context.change.is_inert:
        return Repeats(runs=1, best_run=first)
    if not (can_choose_tests(first) and first.results.seconds):
        context.counter.target = Target(runs=1 + int(seconds / context.seconds_a_run))
        return None
    affected = context.affected.tests
    # One repeat of a slow test is better than none.
    tests = affordable(context, seconds / _REPEATS_AIMED_AT) or tuple(
        fitting(affected, first.results.seconds, seconds)[:1]
    )
    made = _agree(context, tests, _MOST_REPEATS, until) if tests else 0
    if tests and not made:
        return None
    left_out = len(set(affected) - set(tests))
    repeats = Repeats(runs=1 + made, left_out=left_out, best_run=first)
    return replace(repeats, tests=len(tests)) if tests else repeats


def _agree(context: Context, tests: tuple[str, ...], most: int, until: float | None = None) -> int:
    """How many runs of these tests passed, or 0 if any did not.

    Only their tests count: a part of a suite may miss a coverage threshold.
    """
    part, all_passed = Tally(), True
    try:
        for run in repeat(context, tests, most):
            part.add(run, plain=True)
            all_passed &= run.tests.keys() >= set(tests)
            all_passed &= not any(run.tests[test].is_wrong for test in run.tests.keys() & tests)
            # A failure is worth the time that it takes to tell a flake from a steady one.
            done = all_passed or part.flakes or len(part) >= MIN_RUNS
            if until and done and time.monotonic() + run.seconds > until:
                break
    finally:
        # Tests that fail in every one of these runs only need the others before them.
        if part.flakes:
            noted = [(f.test, f.failure, f.history) for f in red_tests(part)]
            context.cache.note(_FLAKED_IN_PART, noted)
            context.cache.note("faulty")
    return len(part) if all_passed and not part.flakes else 0


def all_affected(context: Context) -> tuple[str, ...] | None:
    """Every test that the change can affect. None: that may be any."""
    if context.is_quick or not can_choose_tests(context.first):
        return None
    affected = context.affected
    if not (affected.tests and affected.complete) or _may_be_kept(context, affected.tests):
        return None
    return _in_order(context, affected.tests)


def affordable(context: Context, seconds: float) -> tuple[str, ...]:
    """The likeliest tests that take about so long together. Where unsure, others fill the time."""
    affected, times = context.affected, context.first.results.seconds
    chosen = fitting(affected.tests, times, seconds)
    has_room = len(chosen) == len(affected.tests)
    if has_room and (not affected.complete or (chosen and _may_be_kept(context, affected.tests))):
        near = by_file(chosen)
        others = sorted(spread(choosable(context.first)), key=lambda t: TestId(t).file not in near)
        chosen = fitting(dict.fromkeys((*chosen, *others)), times, seconds)
    return _in_order(context, tuple(chosen))


def _in_order(context: Context, tests: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(set(tests).__contains__, choosable(context.first)))


def _may_be_kept(context: Context, tests: tuple[str, ...]) -> bool:
    """A shared fixture or a cache runs the change for its first user, and serves all the others.

    That shows when a test runs twice in one process, and does less of the change the second time.
    """
    change, reach = context.change, context.change.probed_run.reach
    users = {test for path in change.files for test in (reach.tests_of(path) if reach else ())}
    if not (order := _in_order(context, tuple(users.intersection(tests)))):
        return False
    conditions = replace(context.draw(), order=order, twice=True)
    run = context.run(Trial(conditions=conditions, probes=change.probes))
    went_wrong = any(outcome.is_wrong for outcome in run.tests.values())
    return went_wrong or not (run.reach and run.reach.is_twice_the_same())
