"""Making one test fail by the cheapest means, and naming the cause. Its methods are steps."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from greenproof.flakes.causes.by_company import steady_cause
from greenproof.flakes.causes.describing import Reproducer, findings_for
from greenproof.flakes.causes.diagnosis import Diagnosis
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.sweep import Sweep
from greenproof.flakes.doctor import determinism
from greenproof.flakes.doctor.determinism import in_time
from greenproof.flakes.trigger import Trigger, trigger_of
from greenproof.judge.context import Context
from greenproof.judge.disagreements import red
from greenproof.judge.pipeline import Pipeline
from greenproof.measure.commands import repeats_for, rerun_command
from greenproof.measure.counting import count_first_runs, count_runs
from greenproof.model.conditions import Conditions
from greenproof.model.errors import UsageError
from greenproof.model.findings import Dimension, Finding, Severity
from greenproof.model.observation import Observation, Outcome, goes_wrong
from greenproof.model.statistics import STEADY_FAILURES
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import candidates, resolve
from greenproof.model.text import plural

# The most runs of a stage, and the seconds after which it makes no more.
_FORKS, _FRESH, _AFTER_OTHERS = (600, 2), (60, 10), (60, 5)
_LEAST_RUNS = 2


class Hunt:
    def __init__(self, context: Context, spelled: str, earlier: Sequence[str] = ()) -> None:
        """`earlier`: the tests that a report has before it, as the report spells them."""
        self._context, self._spelled, self._earlier = context, spelled, earlier
        # Fresh runs of the test alone, and whether each passed.
        self._alone: list[tuple[bool, Observation]] = []
        self.test = spelled

    def pipeline(self) -> Pipeline:
        steps = [self.find_test, self.reproduce, self.count]
        return Pipeline(steps=steps, conclusion=self.conclude)

    def find_test(self, context: Context, so_far: StepResult) -> StepResult:
        first = context.first
        known = context.suite.tests if first.ended_early and context.suite else first.tests
        self.test = resolve(self._spelled, known)
        if first.tests.get(self.test) in (Outcome.SKIPPED, Outcome.XFAILED):
            raise UsageError(f"{self.test} is {first.tests[self.test]} here.", "Let it run first.")
        if goes_wrong(first, self.test):
            self._try_alone(STEADY_FAILURES)
            if len({passed for passed, _ in self._alone}) < 2:
                count_first_runs(context)
        return StepResult()

    def reproduce(self, context: Context, so_far: StepResult) -> StepResult:
        if self._is_steadily_red:
            return self._what_it_is_due_to()
        sweep = Sweep(self._experiments, self._diagnosis)

        def work() -> None:
            for stage in (self._alone_in_forks, self._after_others, sweep.run_at_sites):
                stage()
                if self._diagnosis.causes:
                    return
            self._alone_afresh()
            if not self._diagnosis.causes:
                sweep.run()

        result = in_time(context, work, sweep.result, 0.8)
        return replace(result, unexplained=self._diagnosis.is_unfinished)

    def count(self, context: Context, so_far: StepResult) -> StepResult:
        if so_far.errors or self._is_steadily_red or self._flakes_alone:
            return StepResult()
        count_runs(context)
        if self.test not in context.tally.flaky_tests():
            return StepResult()
        diagnosis = self._diagnosis
        return in_time(context, diagnosis.explain_counted_flakes, diagnosis.result, 1)

    def conclude(self, context: Context, so_far: StepResult) -> StepResult:
        if not context.has("calibration") or any(found.is_fault for found in so_far.findings):
            return StepResult()
        if self._is_steadily_red:
            found = red(self.test, context.first.results.failures.get(self.test, ""))
            detail = f"It failed in all {plural(len(context.tally), 'run')} of the check."
            return StepResult(findings=[replace(found, detail=detail)])
        found_all = determinism.conclude(context, so_far).findings
        counted = [f for f in found_all if self.test in (f.test, *f.culprits)]
        return StepResult(findings=counted or self._unexplained_alone())

    def trigger(self) -> Trigger:
        """How to make it fail, also where nothing was found."""
        alone = self._experiments.alone
        if self._diagnosis.causes:
            return trigger_of(self._diagnosis.causes[0], self.test, alone)
        order = alone if self._flakes_alone else None
        plain = Conditions(seed=0, order=order)
        return Trigger(test=self.test, bad=plain, good=plain)

    @cached_property
    def _experiments(self) -> Experiments:
        return Experiments(self._context, focus=self.test)

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self._experiments, ())

    @property
    def _flakes_alone(self) -> bool:
        return len({passed for passed, _ in self._alone}) == 2

    @property
    def _is_steadily_red(self) -> bool:
        tally = self._context.tally
        always = all(outcome and outcome.is_red for outcome in tally.history(self.test))
        return always and bool(tally) and not self._flakes_alone

    def _what_it_is_due_to(self) -> StepResult:
        """Only a warning, since it is the steady red that halts."""
        found: list[Finding] = []

        def work() -> None:
            if self._experiments.alone and (cause := steady_cause(self._experiments, self.test)):
                command = next(Reproducer(self._experiments).commands(cause))
                (named,) = findings_for(cause, {})
                found.append(replace(named, severity=Severity.WARNING, reproduce=command))

        return in_time(self._context, work, lambda: StepResult(findings=found), 0.8)

    def _alone_in_forks(self) -> None:
        if (alone := self._experiments.alone) and self._experiments.can_fork:
            self._context.progress.activity("Running it alone")
            self._explain(self._experiments.search(alone for _ in self._for_a_while(*_FORKS)))

    def _after_others(self) -> None:
        if not (self._earlier and (suite := self._context.suite)):
            return
        self._context.progress.activity("Running it after the tests before it in the report")
        found = (candidates(test, suite.test_set) for test in self._earlier)
        order = (*dict.fromkeys(each[0] for each in found if len(each) == 1), self.test)
        self._explain(self._experiments.search(order for _ in self._for_a_while(*_AFTER_OTHERS)))

    def _alone_afresh(self) -> None:
        if not self._flakes_alone:
            self._try_alone(_FRESH[0])
        if self._flakes_alone:
            self._explain(run for _, run in self._alone)

    def _try_alone(self, most: int) -> None:
        """Until it has both passed and failed. One at a time, so that no failure is our doing."""
        if not (alone := self._experiments.alone):
            return
        self._context.progress.activity("Running it alone, in new processes")
        for _ in self._for_a_while(most, _FRESH[1]):
            run = self._experiments.run(replace(self._experiments.draw(), order=alone))
            self._alone += [(not goes_wrong(run, self.test), run)] * (self.test in run.tests)
            if self._flakes_alone:
                return

    def _explain(self, runs: Iterable[Observation]) -> None:
        sighting = next(filter(None, map(self._experiments.sighting, runs)), None)
        # Or the runs under way would go on beside the experiments.
        getattr(runs, "close", lambda: None)()
        if sighting:
            self._diagnosis.explain(sighting)

    def _for_a_while(self, most: int, seconds: float) -> Iterator[int]:
        end = time.monotonic() + seconds
        return (n for n in range(most) if n < _LEAST_RUNS or time.monotonic() < end)

    def _unexplained_alone(self) -> list[Finding]:
        if not self._flakes_alone:
            return []
        failed = [run for passed, run in self._alone if not passed]
        rate = len(failed) / len(self._alone)
        command = rerun_command(
            self._context.request,
            Conditions(seed=0, order=(self.test,)),
            focus=self.test,
            repeats=repeats_for(rate),
            seeds=False,
        )
        return [
            Finding(
                test=self.test,
                dimension=Dimension.UNKNOWN,
                detail=f"Alone, it failed in {len(failed)} of {plural(len(self._alone), 'run')}.",
                cure="Find what it leaves to chance, such as the network or another process.",
                reproduce=command,
                failure=failed[0].results.failures.get(self.test, ""),
            )
        ]
