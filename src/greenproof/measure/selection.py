"""Choosing the tests to repeat. That is safe for finding a flake, and never for saying green."""

from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.frameworks.reader import can_choose_tests, choosable
from greenproof.judge.context import Context
from greenproof.measure.affected import fitting, spread
from greenproof.rules.test_ids import TestId, by_file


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
