"""Repeating a change: the tests that it affects, or else the whole check."""

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from greenproof.engine.trial import Trial
from greenproof.gate.chosen_repeats import (
    ENOUGH_RUNS,
    in_forks,
    in_fresh_processes,
    in_one_process,
    recorded_flakes,
)
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red_tests
from greenproof.measure.affected import edited_tests, fitting, spread
from greenproof.measure.counting import Pacer, count_runs
from greenproof.measure.warming import why_never_forked
from greenproof.model.findings import Finding
from greenproof.model.request import Target
from greenproof.model.statistics import MIN_RUNS
from greenproof.model.step_result import Repeats, StepResult, keeping
from greenproof.model.test_id import TestId, by_file
from greenproof.toolchains.results import can_choose_tests, choosable

# Of a slow check that was not steady. A revert control then looks closer.
_WHOLE_RUNS_AFTER_A_RED = 3
# The time goes to at least so many repeats of fewer tests, and not to one of many.
_FEWEST_REPEATS = 4
# Of forked repeats. An agent that waits gets half.
_STARTS_FOR_OLD_TESTS, _STARTS_FOR_NEW_TESTS = 2, 4


def repeat_change(context: Context, so_far: StepResult) -> StepResult:
    first, counter, cache = context.first, context.counter, context.cache

    def recorded() -> StepResult:
        return StepResult(findings=recorded_flakes(context))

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
        most, is_default = MIN_RUNS if context.request.hurried else None, counter.target.is_default
        counter.target = counter.target.for_repeats(context.seconds_a_run, most)
        runs = counter.target.planned_runs
        tests = all_affected(context) if steady and Pacer(context).wants_more() else None
        if tests and in_fresh_processes(context, tests, runs).processes:
            return StepResult(repeats=Repeats(runs=runs, tests=len(tests), best_run=first))
        if steady and is_default and runs < ENOUGH_RUNS and (new := _new_tests(context)):
            until = time.monotonic() + context.allowance.forks
            if not in_forks(context, new, 1, until):
                in_one_process(context, new)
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
    first, allowance, times = context.first, context.allowance, context.first.results.seconds
    if context.change.is_inert:
        return Repeats(runs=1, best_run=first)
    seconds = allowance.new_tests if context.change.files_with_edited_tests else allowance.repeats
    if not (can_choose_tests(first) and times):
        context.counter.target = Target(runs=1 + int(seconds / context.seconds_a_run))
        return None
    affected, new = context.affected.tests, _new_tests(context)
    # A fork is cheap, so there are many, each with little time for old tests.
    can_fork = not why_never_forked(context)
    old = _affordable(
        context, allowance.repeats / (2 * ENOUGH_RUNS if can_fork else _FEWEST_REPEATS)
    )
    # One repeat of a slow test is better than none.
    if not (tests := _in_order(context, (*new, *old) or fitting(affected, times, seconds)[:1])):
        return Repeats(runs=1, left_out=len(affected), best_run=first)
    starts = _STARTS_FOR_NEW_TESTS if new else _STARTS_FOR_OLD_TESTS
    starts //= 2 if context.request.hurried else 1
    made = in_forks(context, tests, starts, time.monotonic() + allowance.forks)
    made = made or in_fresh_processes(context, tests, ENOUGH_RUNS, time.monotonic() + seconds)
    if not made.processes:
        return None
    if not made.forks and made.processes < ENOUGH_RUNS:
        closer_look = in_one_process(context, new)
        if closer_look and not closer_look.processes:
            return None
    return Repeats(
        runs=1 + made.processes,
        forks=made.forks,
        tests=len(tests),
        left_out=len(set(affected) - set(tests)),
        best_run=first,
    )


def _new_tests(context: Context) -> tuple[str, ...]:
    """Those that are new or edited, as far as they fit."""
    first, seconds = context.first, context.allowance.new_tests
    edited = spread(edited_tests(context.change, choosable(first)))
    fit = partial(fitting, edited, first.results.seconds)
    return _in_order(context, fit(seconds / _FEWEST_REPEATS) or fit(seconds)[:1])


def all_affected(context: Context) -> tuple[str, ...] | None:
    """Every test that the change can affect. None: that may be any."""
    if context.is_quick or not can_choose_tests(context.first):
        return None
    affected = context.affected
    if not (affected.tests and affected.complete) or _may_be_kept(context, affected.tests):
        return None
    return _in_order(context, affected.tests)


def _affordable(context: Context, seconds: float) -> tuple[str, ...]:
    """The likeliest tests that take about so long together. Where unsure, others fill the time."""
    affected, times = context.affected, context.first.results.seconds
    chosen = fitting(affected.tests, times, seconds)
    has_room = len(chosen) == len(affected.tests)
    if has_room and (not affected.complete or (chosen and _may_be_kept(context, affected.tests))):
        near = by_file(chosen)
        others = sorted(spread(choosable(context.first)), key=lambda t: TestId(t).file not in near)
        chosen = fitting(dict.fromkeys((*chosen, *others)), times, seconds)
    return _in_order(context, chosen)


def _in_order(context: Context, tests: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(set(tests).__contains__, choosable(context.first)))


def _may_be_kept(context: Context, tests: tuple[str, ...]) -> bool:
    """A shared fixture or a cache runs the change for its first user, and serves all the others.

    That shows when a test runs twice in one process, and does less of the change the second time.
    """
    change, reach = context.change, context.change.probed_run.reach
    users = {test for path in change.files for test in (reach.tests_of(path) if reach else ())}
    if not (order := _in_order(context, users.intersection(tests))):
        return False
    conditions = replace(context.draw(), order=order, twice=True)
    run = context.run(Trial(conditions=conditions, probes=change.probes))
    went_wrong = any(outcome.is_wrong for outcome in run.tests.values())
    return went_wrong or not (run.reach and run.reach.is_twice_the_same())
