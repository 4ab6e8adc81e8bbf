"""Finding the failing property and its witness, on the patch tree. These runs fill no cell."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from greenproof.engine.trial import Trial, Witness
from greenproof.flakes.revert.engines import CellEngines
from greenproof.flakes.revert.property import Pilot, Property
from greenproof.model.errors import UsageError
from greenproof.model.observation import Observation, Outcome
from greenproof.model.statistics import STEADY_PASSES
from greenproof.model.test_id import TestId, candidates, resolve
from greenproof.model.values import sentence, suggest
from greenproof.toolchains.results import traits_of

_RUNS_ALONE = 20
_RUNS_WITHOUT_STORED_EXAMPLES = 5
_ROUNDS_TO_PART = 12
_ROUNDS_IF_STEADY = 5


class Search:
    def __init__(self, engines: CellEngines) -> None:
        self._engines, self._bench = engines, engines.bench
        self._suite = engines.survey.results.suite

    def find(self, test: str | None, *, whole: bool = False) -> Property:
        """Without `test`: the first to fail or, with `whole` or no test to name, the check."""
        options, survey = self._engines.options, self._engines.survey
        if test and candidates(test, survey.tests):
            test = resolve(test, survey.tests)
        found = Property(witness=Witness(test=test, seed=options.seed, input=options.input))
        if test and found.passed(survey) is None and not survey.ended_early:
            raise self._did_not_run(test)
        failure = self._first_failure(found)
        if failure and not (test or whole):
            test = next((name for name, how in failure.tests.items() if how.is_wrong), None)
        found.witness = replace(found.witness, test=test)
        if failure and test in failure.results.inputs and options.input is None:
            assert test
            found.witness = replace(found.witness, input=failure.results.inputs[test])
            if found.witness.input is None:
                self._engines.warnings.append(
                    "The failing input cannot be read from this Hypothesis, so none is replayed."
                )
        if test and self._suite and test in self._suite.test_set:
            # One that failed alone may only have lacked what an earlier test sets up.
            model = failure if failure and not failure.conditions.order else survey
            ran = (name for name in model.tests if name in self._suite.test_set)
            found.order = (*itertools.takewhile(test.__ne__, ran), test)
        if test and failure and self._can_choose(test) and found.order != (test,):
            found.order = (test,) if self._stands_alone(found, test) else found.order
        return found

    def _can_choose(self, test: str) -> bool:
        if self._suite:
            return test in self._suite.test_set
        return TestId(test).is_single and traits_of(self._engines.survey.results).shuffles

    def _first_failure(self, found: Property) -> Observation | None:
        engines, test = self._engines, found.witness.test
        if found.passed(engines.survey) is False:
            return engines.survey
        self._bench.progress.activity("Looking for a failure")
        # On its own a test is quicker, but it may fail only after the others.
        orders = itertools.cycle([(test,), None] if test and self._can_choose(test) else [None])
        numbers = itertools.count()
        failures: list[Observation] = []

        def trials(count: int) -> Iterator[Trial]:
            for _ in range(count):
                if not failures:
                    stored = next(numbers) >= _RUNS_WITHOUT_STORED_EXAMPLES
                    witness = replace(found.witness, use_stored=stored)
                    yield Property(witness=witness, order=next(orders)).trial(self._bench.draw())

        for count, jobs in ((_RUNS_ALONE, 1), (STEADY_PASSES - _RUNS_ALONE, engines.jobs)):
            for _, run in engines.local.run(trials(count), jobs):
                if found.passed(run) is False and not failures:
                    failures.append(run)
                    found.only_in_a_crowd = jobs > 1
        if not failures:
            found.pilot = Pilot(passes=STEADY_PASSES)
            return None
        return failures[0]

    def _stands_alone(self, found: Property, test: str) -> bool:
        """Whether it behaves on its own as it does after the tests before it."""
        self._bench.progress.activity("Trying the test on its own")
        alone, together = Pilot(), Pilot()
        lone = replace(found, order=(test,))
        for rounds in range(1, _ROUNDS_TO_PART + 1):
            alone.add(self._passes(lone))
            if not together.passes:
                together.add(self._passes(found))
            if alone.passes and alone.fails and together.passes:
                found.pilot = alone
                return True
            if rounds == _ROUNDS_IF_STEADY and not (
                together.passes or (alone.passes and alone.fails)
            ):
                found.pilot = Pilot(fails=together.fails + (0 if alone.passes else alone.fails))
                return not alone.passes
        return False

    def _passes(self, found: Property) -> bool:
        ((_, run),) = self._engines.local.run([found.trial(self._bench.draw())], 1)
        return bool(found.passed(run))

    def _did_not_run(self, test: str) -> UsageError:
        tests = self._engines.survey.tests
        if not tests:
            fix = "The check gives no per-test results: add --junit, or leave out --test."
        elif tests.get(test) is Outcome.SKIPPED:
            fix = "It is skipped here."
        else:
            fix = sentence(ValueError(suggest(test, list(tests)[:2000], most=5)))
        return UsageError(f"The check does not run the test {test}.", fix)
