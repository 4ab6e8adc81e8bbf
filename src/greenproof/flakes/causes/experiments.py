"""Making diagnostic runs. None of them is counted towards the bound."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from itertools import chain

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Mode, Trial
from greenproof.flakes.causes.edge_dates import placebo
from greenproof.judge.context import Context
from greenproof.measure.experiment import ROUNDS, Split, compare, fail_undenied
from greenproof.measure.warming import Warming
from greenproof.model.conditions import (
    Conditions,
    Perturbation,
    carry_over,
    draw_seed,
    perturbations,
)
from greenproof.model.findings import Dimension
from greenproof.model.observation import Observation, Outcome, goes_wrong
from greenproof.model.test_id import TestId
from greenproof.toolchains.known import toolchain_of
from greenproof.toolchains.results import can_choose_tests, traits_of

# A test id, or None for the check as a whole.
Subject = str | None
_MOST_ROUNDS = 80
OTHER_DATES = "the tests at other dates"


@dataclass(frozen=True)
class Sighting:
    """A run in which some subjects went wrong that are fine in the user's own runs."""

    conditions: Conditions
    subjects: tuple[Subject, ...]
    failures: dict[Subject, str]


class Experiments:
    def __init__(self, context: Context, focus: str | None = None) -> None:
        """With a `focus`, only that test's failures are of interest."""
        self.context, self.focus = context, focus

    @cached_property
    def alone(self) -> tuple[str, ...] | None:
        """The order that runs the focus by itself, if there is one."""
        can_choose = self.focus and (self.context.suite or can_choose_tests(self.context.first))
        return (self.focus,) if self.focus and can_choose and TestId(self.focus).is_single else None

    def draw(self) -> Conditions:
        return self.context.draw_pinned()

    def draw_freely(self) -> Conditions:
        """Unlike the user's own runs, this overrides a hash seed that the environment pins."""
        if Dimension.HASH_SEED in self.context.request.dimensions:
            return replace(self.draw(), hash_seed=draw_seed(self.context.chance))
        return self.draw()

    @cached_property
    def _warming(self) -> Warming:
        assert self.context.as_collected
        return Warming(self.context, self.context.as_collected)

    @property
    def can_fork(self) -> bool:
        return bool(self.context.as_collected and self._warming.fork())

    def redrawn(
        self, source: Conditions, chosen: Sequence[Perturbation] | None = None
    ) -> Conditions:
        """`source`'s perturbations, or the chosen ones, with new seeds."""
        chosen = perturbations(source) if chosen is None else chosen
        return carry_over(source, chosen, self.draw())

    def mode_for(self, conditions: Conditions) -> Mode:
        """For runs under `conditions`, and for their controls, which must not feel them."""
        if conditions.copies:
            return self.context.reference_mode
        crowds = conditions.load or conditions.xdist
        return replace(self.context.mode, jobs=1) if crowds else self.context.mode

    def run(self, conditions: Conditions) -> Observation:
        trial = Trial(conditions=conditions)
        return self.context.engine.run_one(trial, self.mode_for(conditions))

    def run_all(self, all_conditions: Iterable[Conditions], mode: Mode) -> Iterator[Observation]:
        trials = (Trial(conditions=conditions) for conditions in all_conditions)
        return (run for _, run in self.context.engine.run(trials, mode))

    def sample(self, source: Conditions, runs: int) -> list[Observation]:
        return list(
            self.run_all((self.redrawn(source) for _ in range(runs)), self.mode_for(source))
        )

    def search(self, orders: Iterable[tuple[str, ...]]) -> Iterator[Observation]:
        return self.cheaply(replace(self.draw(), order=order) for order in orders)

    def cheaply(self, planned: Iterable[Conditions]) -> Iterator[Observation]:
        """Run chosen tests as cheaply as we can, which is in forks. Only good for leads."""
        rest, under_way = iter(planned), list[Conditions]()

        def forked(hash_seed: int | None) -> Iterator[Conditions]:
            for conditions in rest:
                under_way.append(replace(conditions, hash_seed=hash_seed))
                yield under_way[-1]

        while (model := self.context.as_collected) and (fork := self._warming.fork()):
            mode = replace(self.context.mode, fork=fork)
            try:
                for run in self.run_all(forked(model.conditions.hash_seed), mode):
                    under_way.remove(run.conditions)
                    yield run
                return
            except ForkRefused as refusal:
                self._warming.step_down(refusal)
                rest = chain(tuple(under_way), rest)
                under_way.clear()
        yield from self.run_all(rest, self.context.mode)

    def mentions(self, pattern: str, *globs: str) -> bool:
        """Whether a file of the project holds this POSIX regular expression."""
        words = ("grep", "-qIE", "--untracked", pattern, "--", *globs)
        return self.context.snapshot.git.attempt(*words).returncode == 0

    def confirm(
        self,
        arms: Callable[[], tuple[Conditions, Conditions]],
        subjects: Sequence[Subject],
        rate: float = 1.0,
        *,
        retry: bool = True,
    ) -> dict[Subject, Split]:
        """The subjects that go wrong in the first arm and not the second; none, unless the first.

        `rate` is how often the first subject is expected to, and sets the number of rounds.
        """

        def trials() -> tuple[Trial, Trial]:
            treated, control = arms()
            return Trial(conditions=treated), Trial(conditions=control)

        symptoms = [partial(goes_wrong, subject=subject) for subject in subjects]
        long = min(math.ceil(14 / min(rate, 0.6)), _MOST_ROUNDS)
        mode = self.mode_for(arms()[0])
        for rounds in (ROUNDS, long) if rate == 1 else (long,):
            splits = compare(self.context, trials, symptoms, mode=mode, rounds=rounds)
            if splits[0].confirmed:
                return {
                    s: split for s, split in zip(subjects, splits, strict=True) if split.confirmed
                }
            if not retry or splits[0].with_it <= splits[0].without_it:
                break
        return {}

    def sighting(self, run: Observation) -> Sighting | None:
        wrong: list[Subject] = [t for t in run.tests if goes_wrong(run, t) and self._can_pass(t)]
        # A part of a suite may well exit red, on a coverage threshold for one.
        whole = run.conditions.order is None and not any(o.is_red for o in run.tests.values())
        if not wrong and whole and not run.green and self.context.tally.passes:
            wrong = [None]
        if self.focus:
            wrong = [self.focus] if goes_wrong(run, self.focus) else []
        if run.denied:
            wrong = self._despite_denial(run, wrong)
        failures = {s: run.results.failures.get(s, "") if s else run.output_tail for s in wrong}
        return Sighting(run.conditions, tuple(wrong), failures) if wrong else None

    def _despite_denial(self, run: Observation, wrong: list[Subject]) -> list[Subject]:
        """A shifted clock confines a run. Tests that need no service are still looked into."""
        context, control = self.context, self._at_a_harmless_date
        suspects = [test for test in wrong if test and not goes_wrong(control, test)]
        shifted = Trial(conditions=run.conditions)
        sure = fail_undenied(context, context.engine, shifted, suspects)
        skips = (
            how is Outcome.SKIPPED is not context.first.tests.get(t) for t, how in run.tests.items()
        )
        if len(sure) < len(wrong) or any(skips) or (run.ended_early and context.first.green):
            context.bench.denials.note(OTHER_DATES, run)
        return [test for test in wrong if test in sure]

    @cached_property
    def _at_a_harmless_date(self) -> Observation:
        clock = placebo(datetime.now()).timestamp()
        return self.run(replace(self.draw(), order=self.alone, clock=clock))

    def _can_pass(self, test: str) -> bool:
        outcomes = {
            self.context.tally.outcome(variant, test) for variant, _ in self.context.tally.seen()
        }
        if TestId(test).is_single or not traits_of(self.context.first.results).takes_an_order:
            return Outcome.PASSED in outcomes or Outcome.XFAILED in outcomes
        # A file that failed to import has an outcome only then. So has a worker of xdist.
        return None in outcomes and toolchain_of(test).has_sensors


def tries_for(rate: float) -> int:
    """Runs after which a symptom that shows at this rate has shown, 99 times in 100."""
    return 1 if rate == 1 else min(math.ceil(math.log(0.01) / math.log(1 - rate)), 30)


@dataclass(frozen=True, kw_only=True)
class Cause:
    dimension: Dimension
    victims: dict[Subject, Split]
    # The least under which the victims go wrong. The seeds matter only for a seed's fault.
    conditions: Conditions
    culprits: tuple[str, ...] = ()
    # For a dimension that acts at sites: each as "PATH:LINE (what happens there)".
    places: tuple[str, ...] = ()
    # The culprits are tests that the victims need, and not tests that harm them.
    needs_culprits: bool = False
