"""Running canaries, each against an unmutated control of the same tests in the same mode."""

import math
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Mode, Trial
from greenproof.judge.context import Context
from greenproof.measure.warming import Warming
from greenproof.model.observation import Observation, Outcome, goes_wrong
from greenproof.model.statistics import fisher_p
from greenproof.model.test_id import TestId
from greenproof.proof.canaries import Canary, Scope, edits
from greenproof.proof.kills import Fate, fate, is_denied
from greenproof.proof.mutant_tests import MutantTests, Selection
from greenproof.toolchains.known import language_of
from greenproof.toolchains.results import traits_of
from greenproof.toolchains.source import Source

# Of a scope without a kill, so many survivors face the whole check before it is called a fault.
_APPEALS = 4
# So many are enough against tests that take over this share of a run.
_COSTLY_SURVIVORS, _COSTLY_SHARE = 3, 0.25
# What it takes to earn back a server that collects every test, and a second server.
_RUNS_WORTH_FORKING, _RUNS_WORTH_MORE_SERVERS = 6, 40
# A gate tries so many in functions that have a kill, however long they take.
_FURTHER_MUTANTS = 2
_LONGEST_ROW = 60
_CHECKS_SOMETHING = re.compile(r"assert|\b(raises|warns|fail|expect)\b|\b_?(check|verify)_\w+\(")


class MutantRunner:
    """A verdict needs one kill in each scope. Further mutants get the time that is allowed."""

    def __init__(self, context: Context) -> None:
        self._context, request = context, context.request
        self._flaky = set(context.tally.flaky_tests())
        self._controls: dict[tuple[Selection, Mode], Observation] = {}
        # The same chance for every mutant and its control.
        self._conditions = replace(context.draw_pinned(), seed=context.first.conditions.seed)
        self._asserts = cache(self._test_asserts)
        self._tries_all = bool(
            not request.of_change or context.is_quick or request.min_mutation_score
        )
        further = math.inf if self._tries_all else context.allowance.further_mutants
        self._further_until = time.monotonic() + further
        self._further_left = 0 if request.hurried else _FURTHER_MUTANTS
        self._killed: set[Scope] = set()
        self._met_only_some: set[int] = set()
        # For each scope, a run that was kept from a service.
        self.denied: dict[Scope, Observation] = {}
        self._mode = context.mode

    def unkilled(self, canaries: Iterable[Canary]) -> list[Canary]:
        return [canary for canary in canaries if canary.scope not in self._killed]

    def try_likeliest(self, canaries: list[Canary]) -> None:
        """Against a few tests each. One that they miss is still open, if others reach it."""
        self._try_everywhere(
            canaries, MutantTests(self._context, canaries), few=not self._tries_all
        )

    def finish(self, canaries: list[Canary]) -> None:
        """Try what is left of the scopes without a kill against all that could kill it."""
        tests = MutantTests(self._context, canaries)
        self._try_everywhere(self.unkilled(canaries), tests, few=False)
        chosen = [c for c in self.unkilled(canaries) if tests.of(c, few=False)]
        survivors = [canary for canary in chosen if canary.fate is Fate.SURVIVED]
        # An empty body would overwrite the other mutants of its function.
        typed = {canary.scope for canary in survivors if canary.mutant.keeps_types}
        self._appeal([c for c in survivors if c.mutant.keeps_types or c.scope not in typed])
        for canary in canaries:
            is_unsure = canary.scope in self._killed and id(canary) in self._met_only_some
            if canary.fate is Fate.SURVIVED and is_unsure:
                canary.fate = None
            elif canary.fate is Fate.SURVIVED and canary.flaky_reds:
                is_needed = canary.scope not in self._killed
                self._settle(
                    canary, self._by_a_flake(canary, tests) if is_needed else Fate.UNDECIDED
                )

    def _try_everywhere(self, canaries: list[Canary], tests: MutantTests, *, few: bool) -> None:
        context, suite = self._context, tests.suite
        canaries = [canary for canary in canaries if canary.fate is None]
        python = [
            c for c in canaries if c.covered.source.toolchain.has_sensors and self._is_wanted(c)
        ]
        runs = len(python) if self._has_time() else 2 * len({c.scope for c in python})
        waiting = {id(canary) for canary in canaries}
        among = tests.all_of(python, few=few)
        if suite and (among or runs >= _RUNS_WORTH_FORKING or self._tries_all):
            jobs = self._mode.jobs if runs >= _RUNS_WORTH_MORE_SERVERS else 1
            # New code can be swapped into a collected suite, unless the old ran at import.
            swapped = list(filter(tests.runs_only_in_tests, python))
            for part, preload in ((swapped, None), (python, suite.packages)):
                warming = Warming(context, None, preload=preload, among=among)
                while fork := warming.fork():
                    try:
                        mode = replace(self._mode, fork=fork, jobs=jobs)
                        self._try(part, waiting, tests, mode, few)
                        break
                    except ForkRefused as refusal:
                        warming.step_down(refusal)
        self._try(canaries, waiting, tests, self._mode, few)

    def _try(
        self, canaries: list[Canary], waiting: set[int], tests: MutantTests, mode: Mode, few: bool
    ) -> None:
        chosen = [
            (c, tests.of(c, few=few)) for c in canaries if id(c) in waiting and self._is_wanted(c)
        ]
        self._run_controls({selection for _, selection in chosen}, mode)
        costly_survivors: Counter[Scope] = Counter()
        by_trial: dict[int, tuple[Canary, Selection]] = {}

        def trials() -> Iterator[Trial]:
            for number, (canary, selection) in enumerate(chosen, 1):
                is_spare = canary.scope in self._killed and self._is_costly(tests, selection)
                if (
                    self._is_wanted(canary)
                    and not is_spare
                    and costly_survivors[canary.scope] < _COSTLY_SURVIVORS
                ):
                    self._context.progress.activity(f"Mutant {number} of {len(chosen)}")
                    self._further_left -= canary.scope in self._killed
                    trial = self._mutated([canary], selection, mode, is_hasty=few)
                    by_trial[id(trial)] = canary, selection
                    yield trial

        for trial, run in self._context.engine.run(trials(), mode):
            canary, selection = by_trial.pop(id(trial))
            waiting.discard(id(canary))
            found = self._fate(canary, run, self._controls[selection, mode])
            if few and tests.is_a_guess(canary):
                self._met_only_some.add(id(canary))
            is_partial = found is Fate.SURVIVED and not tests.holds_all(canary, selection)
            if not (few and (is_partial or found is Fate.TIMED_OUT)):
                self._settle(canary, found)
                costly_survivors[canary.scope] += found is Fate.SURVIVED and self._is_costly(
                    tests, selection
                )
        waiting.difference_update(id(canary) for canary, _ in chosen)

    def _appeal(self, survivors: list[Canary]) -> None:
        """Caches and shared fixtures carry a line's effect to tests that never ran it."""
        turns: Counter[Scope] = Counter()
        appeals = []
        for canary in survivors:
            turns[canary.scope] += 1
            appeals += [canary] if turns[canary.scope] <= _APPEALS else []
        if appeals and not self._tries_all:
            # One run with them all shows that none is noticed.
            apart = {
                (c.scope, c.mutant.line): c
                for c in appeals
                if "\n" not in c.mutant.before or not c.mutant.keeps_types
            }
            trial = replace(
                self._trial(None), edits=edits(apart.values()), timeout=self._limit(None)
            )
            if (
                apart
                and self._context.engine.run_one(trial, self._mode).fingerprint
                == self._context.first.fingerprint
            ):
                return
        self._run_controls({None} if appeals else (), self._mode)
        by_trial = {id(t): (c, t) for c in appeals for t in [self._mutated([c], None, self._mode)]}
        trials = (trial for canary, trial in by_trial.values() if self._is_wanted(canary))
        for trial, run in self._context.engine.run(trials, self._mode):
            canary = by_trial[id(trial)][0]
            self._settle(canary, self._fate(canary, run, self._controls[None, self._mode]))

    def _has_time(self) -> bool:
        return self._further_left > 0 or time.monotonic() < self._further_until

    def _is_wanted(self, canary: Canary) -> bool:
        return canary.scope not in self._killed or (canary.is_of_change and self._has_time())

    def _is_costly(self, tests: MutantTests, selection: Selection) -> bool:
        share = tests.seconds(selection) / self._context.seconds_a_run
        return not self._tries_all and share > _COSTLY_SHARE

    def _settle(self, canary: Canary, found: Fate) -> None:
        canary.fate = found
        if found is Fate.KILLED:
            self._killed.add(canary.scope)

    def _fate(self, canary: Canary, run: Observation, control: Observation) -> Fate:
        assert canary.covered.source.new.language
        canary.flaky_reds = tuple(
            test for test in self._flaky if test in run.tests and goes_wrong(run, test)
        )
        for test in self._flaky & run.tests.keys():
            run.results.tests[test] = Outcome.PASSED
        rejected = canary.covered.source.new.language.rejected
        found = fate(
            run,
            control,
            rejected=rejected,
            asserts=self._asserts,
            keeps_types=canary.mutant.keeps_types,
        )
        if is_denied(found, run, control, self._context.first):
            self.denied[canary.scope] = run if run.denied else control
            return Fate.DENIED
        # A test that cannot pass when confined would not have noticed anything either.
        hobbled = control.refused_write and found is Fate.SURVIVED
        if hobbled or (run.refused_write and not control.refused_write):
            return Fate.REFUSED
        if not control.tests and not control.green:
            return Fate.REFUSED if control.refused_write else Fate.INVALID
        return found

    def _by_a_flake(self, canary: Canary, tests: MutantTests) -> Fate:
        """One red of a flaky test proves nothing, but a long enough row of them does."""
        test, context = canary.flaky_reds[0], self._context
        usual = (context.tally.times_wrong(test), len(context.tally))
        rows = (n for n in range(5, _LONGEST_ROW) if fisher_p(n, n, *usual) <= 0.01)
        if not (row := next(rows, 0)):
            return Fate.UNDECIDED
        trial = replace(self._trial(tests.of(canary, few=False)), edits=edits([canary]))
        trials = (
            replace(trial, conditions=replace(context.draw(), order=trial.conditions.order))
            for _ in range(row)
        )
        runs = context.engine.run(trials, self._mode)
        return Fate.KILLED if all(goes_wrong(run, test) for _, run in runs) else Fate.SURVIVED

    def _run_controls(self, selections: Iterable[Selection], mode: Mode) -> None:
        context = self._context
        missing = [self._trial(s) for s in selections if (s, mode) not in self._controls]
        for trial, run in context.engine.run(missing, mode):
            self._controls[trial.conditions.order, mode] = run
            if mode.fork and run.exit_code is None:
                raise ForkRefused("an unmutated fork hangs")

    def _mutated(
        self, canaries: list[Canary], selection: Selection, mode: Mode, *, is_hasty: bool = False
    ) -> Trial:
        """`is_hasty`: if it times out and its scope has no kill, it will get another try."""
        control = self._controls[selection, mode]
        is_timed = selection and traits_of(control.results).takes_an_order
        limit = self._limit(control if is_timed else None)
        return replace(
            self._trial(selection),
            edits=edits(canaries),
            timeout=1 + 3 * control.seconds if is_hasty and is_timed else limit,
            stops_at_failure=not self._flaky and not _is_worse(control, self._context.first),
        )

    def _limit(self, control: Observation | None) -> float:
        """By its tests' own time. Otherwise by a whole run's, since it may have to build again."""
        return 3 + 5 * (control or self._context.first).seconds

    def _trial(self, selection: Selection) -> Trial:
        return Trial(conditions=replace(self._conditions, order=selection), confined=True)

    def _test_asserts(self, test: str) -> bool:
        """Yes, unless we can read it and it plainly does not."""
        context, id_ = self._context, TestId(test)
        suite = context.first.results.suite or context.suite
        if not (suite and id_.is_single):
            return True
        template = context.engine.template
        path = template.folder / template.subfolder / suite.root / id_.file
        text = path.is_file() and Source(path.read_bytes(), language_of(id_.file)).function_text(
            id_.function
        )
        return not text or bool(_CHECKS_SOMETHING.search(text.partition(":")[2]))


def _is_worse(control: Observation, first: Observation) -> bool:
    if not control.tests:
        return first.green and not control.green
    return any(
        how.is_red and first.tests.get(test) is not how for test, how in control.tests.items()
    )
