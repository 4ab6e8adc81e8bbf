"""Telling a test that fails from one that we kept from a service."""

from collections.abc import Sequence
from dataclasses import replace

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Trial
from greenproof.frameworks.reader import can_choose_tests
from greenproof.measure.context import RunContext
from greenproof.rules.symptoms import goes_wrong
from greenproof.rules.test_ids import TestId

_MOST_ALONE = 10


def fail_undenied(
    context: RunContext, engine: Engine, trial: Trial, tests: Sequence[str]
) -> set[str]:
    """Those that go wrong in a run that was denied nothing: all together, or else each alone."""
    found, tests = set[str](), [test for test in tests if TestId(test).is_single]
    if tests and can_choose_tests(context.first):
        for order in dict.fromkeys((tuple(tests), *((test,) for test in tests[:_MOST_ALONE]))):
            chosen = replace(trial, conditions=replace(trial.conditions, order=order))
            if not (run := engine.run_one(chosen, context.mode)).denied:
                found |= {test for test in order if goes_wrong(run, test)}
                if len(order) == len(tests):
                    break
    return found
