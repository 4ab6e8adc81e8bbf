"""Keeping some tests from deciding a run's exit code, so that it speaks for all the rest."""

from collections.abc import Collection
from dataclasses import replace

from greenproof.engine.trial import Trial
from greenproof.frameworks.reader import traits_of
from greenproof.rules.observation import Observation, Outcome


def forgiving(trial: Trial, tests: Collection[str], model: Observation) -> Trial:
    """`model` is a run of the same tests. A runner that cannot forgive them leaves them out."""
    traits = traits_of(model.results)
    if tests and traits.shuffles and not traits.forgives:
        others = tuple(test for test in model.tests if test not in tests)
        return replace(trial, conditions=replace(trial.conditions, order=others))
    return replace(trial, forgiven=tuple(tests))


def passes_but_for(run: Observation, tests: Collection[str]) -> bool:
    """A test that ended the run has hidden all after it."""
    wrong = {test: how for test, how in run.tests.items() if how.is_wrong}
    return run.green and wrong.keys() <= set(tests) and Outcome.UNFINISHED not in wrong.values()
