"""Which other tests does a failure need, before it or beside it?"""

from dataclasses import replace
from itertools import takewhile

from greenproof.flakes.causes.experiments import Cause, Experiments, tries_for
from greenproof.flakes.causes.site_search import at_sites, narrowed
from greenproof.measure.experiment import shrink
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Observation, goes_wrong
from greenproof.model.test_id import TestId
from greenproof.toolchains.results import traits_of


def company(experiments: Experiments, bad: Conditions, lead: str, rate: float) -> list[str]:
    """The fewest tests with which `lead` fails under `bad`."""

    def failure(tests: list[str]) -> Observation | None:
        beside = replace(bad, order=(*tests, lead))
        runs = (experiments.run(experiments.redrawn(beside)) for _ in range(tries_for(rate)))
        return next((run for run in runs if goes_wrong(run, lead)), None)

    # A runner that chooses by name also runs the lead's namesakes, and its fellow subtests.
    if alone := failure([]):
        return _others(alone, lead)
    others = _others(experiments.context.first, lead)
    is_enough = others and failure(others)
    return shrink(others, lambda tests: bool(tests and failure(tests))) if is_enough else []


def _others(run: Observation, lead: str) -> list[str]:
    tests = takewhile(lead.__ne__, run.tests) if run.results.suite else run.tests
    kin = (t for t in tests if not f"{lead}/".startswith(f"{t}/") and not t.startswith(f"{lead}/"))
    return [test for test in kin if TestId(test).is_single]


def steady_cause(experiments: Experiments, test: str) -> Cause | None:
    """For a test that fails in every run of the check."""
    if not (culprits := company(experiments, experiments.draw(), test, 1)):
        return None
    together = replace(experiments.draw(), order=(*culprits, test))
    controls = {Dimension.TEST_ORDER: replace(together, order=(test,))}
    if traits_of(experiments.context.first.results).shares_threads:
        one_thread = narrowed(at_sites(Dimension.THREAD_SCHEDULE, "threads_1"), ())
        controls = {one_thread.dimension: replace(together, varied=(one_thread,))} | controls
    for dimension, control in controls.items():

        def arms(control: Conditions = control) -> tuple[Conditions, Conditions]:
            return experiments.redrawn(together), experiments.redrawn(control)

        if victims := experiments.confirm(arms, [test], retry=False):
            return Cause(
                dimension=dimension, victims=victims, conditions=together, culprits=tuple(culprits)
            )
    return None
