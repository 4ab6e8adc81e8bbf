"""The experiments by which a suspected cause is confirmed, and narrowed down."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Mode, Trial
from greenproof.measure.context import RunContext
from greenproof.model.observation import Observation, goes_wrong
from greenproof.model.statistics import fisher_p
from greenproof.model.test_id import TestId
from greenproof.toolchains.results import can_choose_tests

# Seven rounds allow one stray result. The level is stricter than the 0.01 that a cause needs,
# since an unsteady cause gets a second, longer experiment.
ROUNDS = 7
LEVEL = 0.003

Shows = Callable[[Observation], bool]
T = TypeVar("T")
_MOST_ALONE = 10


@dataclass
class Split:
    """How often a symptom showed with a suspected cause, and without."""

    rounds: int
    level: float
    with_it: int = 0
    without_it: int = 0
    finished: bool = False

    def is_significant(self, with_it: int) -> bool:
        return fisher_p(with_it, self.rounds, self.without_it, self.rounds) <= self.level

    @property
    def confirmed(self) -> bool:
        return self.finished and self.is_significant(self.with_it)


def compare(
    context: RunContext,
    arms: Callable[[], tuple[Trial, Trial]],
    symptoms: Sequence[Shows],
    *,
    mode: Mode,
    rounds: int = ROUNDS,
    level: float = LEVEL,
) -> list[Split]:
    """Run each pair from `arms` (with the suspect, and without) in fresh processes.

    A coin orders each pair, so no rhythm of the check's own can line up with the arms. It gives
    up once the remaining rounds could not confirm the first symptom, and then confirms none.
    """
    splits = [Split(rounds, level) for _ in symptoms]
    pairs = [arms() for _ in range(rounds)]
    treated = {trial for trial, _ in pairs}
    misses = 0

    def trials() -> Iterator[Trial]:
        for pair in pairs:
            if splits[0].is_significant(rounds - misses):
                yield from context.chance.sample(pair, 2)

    for made, (trial, run) in enumerate(context.engine.run(trials(), mode), 1):
        misses += trial in treated and not symptoms[0](run)
        for split, shows in zip(splits, symptoms, strict=True):
            split.with_it += trial in treated and shows(run)
            split.without_it += trial not in treated and shows(run)
            split.finished = made == 2 * rounds
    return splits


def shrink(items: Sequence[T], still_fails: Callable[[list[T]], bool]) -> list[T]:
    """A subsequence of `items`, which fail as a whole, that fails and has no member to spare.

    Each member costs one binary search: the shortest prefix that fails together with the members
    found so far must end in a member. A candidate that undoes another's harm does not mislead
    it, since every step keeps a sequence that was seen to fail.
    """
    needed: list[T] = []
    rest = list(items)
    while rest and not still_fails(needed):
        passing, failing = 0, len(rest)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            if still_fails(rest[:middle] + needed):
                failing = middle
            else:
                passing = middle
        needed.insert(0, rest[failing - 1])
        rest = rest[: failing - 1]
    return needed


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
