"""What the guards on source share: asking whether a test passes only because of some lines."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Sensors, Trial
from greenproof.guards.inspection import Inspection
from greenproof.measure.affected import fitting
from greenproof.measure.changed_code import ChangedSource
from greenproof.measure.experiment import fail_undenied
from greenproof.measure.started_runner import StartedRunner
from greenproof.model.observation import Observation, Outcome
from greenproof.model.test_id import TestId
from greenproof.toolchains.results import can_choose_tests

# Five reds with it and five greens without come by chance at most once in 252 times.
_PAIRS = 5
_MOST_FAILURES = 3
_UNMEASURED = "experiments on the source"
_PLACES = re.compile(r"^\s*(called from|at) .*|\S+:\d+(:\d+)?:?|0x[0-9a-f]+", re.M)
# None: the whole check.
Tests = tuple[str, ...] | None


@dataclass(frozen=True)
class Before:
    """How a test failed without the change."""

    failure: str
    # It was there, and red, at the start. Else it came with the change.
    is_old: bool

    def is_like(self, failure: str) -> bool:
        return _PLACES.sub("", failure).split() == _PLACES.sub("", self.failure).split()


class Experiments:
    def __init__(self, inspection: Inspection) -> None:
        self._inspection, self._context = inspection, inspection.context
        self._before: dict[str, Before | None] = {}

    @cached_property
    def sources(self) -> list[ChangedSource]:
        changed = self._context.change.code.files
        return [source for source in changed if source.new.language and not source.is_generated]

    @cached_property
    def passing(self) -> dict[str, None]:
        """The tests that steadily pass, in order."""
        final, flaky = self._inspection.final, self._inspection.flaky
        passed = (test for test, how in final.tests.items() if how is Outcome.PASSED)
        return dict.fromkeys(test for test in passed if test not in flaky)

    def reaching(self, source: ChangedSource, lines: Collection[int]) -> Tests:
        """The tests that run those lines. If they run at import, all that may be affected."""
        change = self._context.change
        if not (source.statements and can_choose_tests(self._inspection.final)):
            return None
        reach, starts = change.probed_run.reach, {source.statements.get(n, n) for n in lines}
        if not reach or source.path in reach.uncounted:
            return None
        tests = reach.tests_of(source.path, starts)
        if "" in tests:
            return (
                None
                if self._context.is_quick
                else self.in_order(self._context.affected.tests) or None
            )
        return self.in_order(tests)

    def in_order(self, tests: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(set(tests).__contains__, self.passing))

    def trial(self, tests: Tests, **alteration: Any) -> Trial:
        context = self._context
        order = tests if can_choose_tests(self._inspection.final) else None
        return Trial(
            conditions=replace(context.draw(), order=order),
            confined=True,
            timeout=max(20, 10 * context.seconds_a_run),
            **alteration,
        )

    def run(self, trial: Trial) -> Observation:
        return StartedRunner.of(self._context).run(trial)

    def begin(self, trial: Trial) -> Callable[[], Observation]:
        return StartedRunner.of(self._context).begin(trial)

    def passes(self, tests: tuple[str, ...]) -> bool:
        """Unaltered, but confined as an altered run is."""
        run = self.run(self.trial(tests))
        return all(run.tests.get(test) is Outcome.PASSED for test in tests)

    def failures(self, run: Observation) -> dict[str, str]:
        """Of the first few tests that pass as the change stands."""
        red = [test for test, how in run.tests.items() if how.is_red and test in self.passing]
        if red and run.denied:
            control = self.run(self.trial(run.conditions.order))
            self.note_denial(control)
            is_alike = run.denied <= control.denied
            red = [test for test in red if is_alike and control.tests.get(test) is Outcome.PASSED]
        return {test: run.results.failures.get(test, "") for test in red[:_MOST_FAILURES]}

    def note_denial(self, run: Observation) -> None:
        """Of a run whose tests should pass."""
        lost = (how is not Outcome.PASSED for t, how in run.tests.items() if t in self.passing)
        if run.denied and (any(lost) or run.ended_early or not run.tests):
            self._context.bench.denials.note(_UNMEASURED, run)

    def confirms(self, test: str, altered: Trial) -> bool:
        """Whether it passes without the alteration and fails with it, time after time."""
        # Sensors stay in place with nothing to act on, so that they are not the cause themselves.
        control = replace(altered, edits=(), sensors=Sensors(names=altered.sensors.names))
        # It may need the tests before it.
        orders = (
            (test,) if can_choose_tests(self._inspection.final) else None,
            altered.conditions.order,
        )
        for order in dict.fromkeys(orders):
            trials = (
                replace(trial, conditions=replace(self._context.draw(), order=order))
                for trial in (control, altered) * _PAIRS
            )
            denied = {True: set[str](), False: set[str]()}
            for trial, run in self._context.engine.run(trials, self._context.mode):
                is_altered = bool(trial.edits or trial.sensors.changed)
                denied[is_altered] |= run.denied
                if (run.tests.get(test) is Outcome.PASSED) == is_altered:
                    break
            else:
                return denied[True] <= denied[False]
        return False

    def before(self, tests: Collection[str], *, new_too: bool = True) -> dict[str, Before]:
        """Those that the change turned green."""
        wanted = tuple(test for test in tests if test not in self._before)
        old = tuple(test for test in wanted if self._was_there(test))
        if old:
            self._learn(old, self._context.change.base_engine, self.trial(old), is_old=True)
        if new_too and (new := tuple(test for test in wanted if test not in self._before)):
            paths = [source.path for source in self._context.change.code.touched]
            trial = self.trial(new, overlay=self._context.change.overlay(paths, old=True))
            self._learn(new, self._context.engine, trial, is_old=False)
        known = ((test, self._before.get(test)) for test in tests)
        return {test: found for test, found in known if found and (new_too or found.is_old)}

    def affordable(self, tests: Iterable[str]) -> list[str]:
        seconds = self._inspection.final.results.seconds
        return fitting(tests, seconds, self._context.allowance.experiment)

    def _was_there(self, test: str) -> bool:
        old, new = (self._inspection.definitions.of(test, old=old) for old in (True, False))
        return not new or bool(old and (old.lines or not new.lines))

    def _learn(self, tests: Sequence[str], engine: Engine, trial: Trial, *, is_old: bool) -> None:
        run, unsure = engine.run_one(trial, self._context.mode), set[str]()
        if run.denied:
            red = [test for test in tests if run.tests.get(test) is not Outcome.PASSED]
            if unsure := set(red) - fail_undenied(self._context, engine, trial, red):
                self._context.bench.denials.note(_UNMEASURED, run)
        for test in tests:
            # A file that cannot be imported or built is red for all its tests.
            subject = test if test in run.tests else TestId(test).file
            if how := run.tests.get(subject):
                is_red = how.is_red and not run.refused_write and test not in unsure
                failure = run.results.failures.get(subject, "")
                self._before[test] = Before(failure, is_old) if is_red else None
