"""Narrowing a failing order down to the tests that matter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat

from greenproof.flakes.causes.experiments import Cause, Experiments, tries_for
from greenproof.flakes.causes.order_search import Order
from greenproof.measure.experiment import shrink
from greenproof.model.conditions import Conditions, draw_seed
from greenproof.model.findings import Dimension
from greenproof.model.observation import Observation, goes_wrong
from greenproof.model.test_id import TestId
from greenproof.toolchains.results import traits_of

RunOrder = Callable[[Order, int], Iterator[Observation]]
# Forks cost so little that we always allow for a symptom that sometimes stays away.
_FORK_TRIES = 2
# A given pair keeps its order in all of them once in 256 times.
SHUFFLES = 8


def order_cause(
    experiments: Experiments, order: Order, victims: Sequence[str], rate: float
) -> Cause | None:
    """Why the first victim goes wrong in `order`, and which of the others share that cause."""
    suite = experiments.context.suite
    assert suite
    order = order or suite.tests

    def fresh(tests: Order, tries: int) -> Iterator[Observation]:
        return experiments.run_all(
            (_ordered(experiments, tests) for _ in range(tries)), experiments.context.mode
        )

    # A fork has imported every file, so it misleads where an import is the cause.
    for run in (partial(_forked, experiments), fresh) if experiments.can_fork else (fresh,):
        if victims[0] in order and (cause := _narrow(experiments, run, order, victims, rate)):
            return cause
    # No test stands out, but the order may still be the cause.
    good = _passing_order(experiments, victims[0])
    if confirmed := experiments.confirm(lambda: _pair(experiments, order, good), victims[:1], rate):
        conditions = _ordered(experiments, order)
        return Cause(dimension=Dimension.TEST_ORDER, victims=confirmed, conditions=conditions)
    return None


def forked_order_cause(
    experiments: Experiments, order: Order, victims: Sequence[str]
) -> Cause | None:
    """For a victim that goes wrong in every fork."""
    return _narrow(experiments, partial(_forked, experiments), order, victims, 1)


def _forked(experiments: Experiments, tests: Order, tries: int) -> Iterator[Observation]:
    return experiments.search(repeat(tests, max(tries, _FORK_TRIES)))


def _narrow(
    experiments: Experiments, run: RunOrder, order: Order, victims: Sequence[str], rate: float
) -> Cause | None:
    victim, tries = victims[0], tries_for(rate)
    assert experiments.context.suite

    def fails_after(before: Sequence[str], tries: int = tries) -> bool:
        return any(goes_wrong(result, victim) for result in run((*before, victim), tries))

    def passes_after(before: Sequence[str]) -> bool:
        return not fails_after(before)

    # If it fails alone, we look for the tests that it needs, and else for those that break it.
    needs = fails_after([])
    holds = passes_after if needs else fails_after
    source = _passing_order(experiments, victim) if needs else order
    before = [
        test
        for test in source[: source.index(victim)]
        if test in experiments.context.suite.test_set
    ]
    if not before or not holds(before):
        # Every file is imported before any test runs, so a later test's file can be the cause.
        before = [
            test for test in source if test != victim and test in experiments.context.suite.test_set
        ]
        if not before or not holds(before):
            return None
    culprits = shrink(before, holds)
    if len(culprits) > 1 and not needs:
        # A symptom that stayed away by chance has left bystanders in.
        culprits = shrink(culprits, partial(fails_after, tries=4 * tries + 4))
    if not culprits:
        return None

    group = _fellow_victims(run, culprits, victims, needs=needs)
    together, apart = (*culprits, *group), tuple(group)
    bad, good = (apart, together) if needs else (together, apart)
    confirmed = experiments.confirm(lambda: _pair(experiments, bad, good), group, rate)
    if not confirmed:
        return None
    return Cause(
        dimension=Dimension.TEST_ORDER,
        victims=confirmed,
        conditions=_ordered(experiments, bad),
        culprits=tuple(culprits),
        needs_culprits=needs,
    )


def _passing_order(experiments: Experiments, victim: str) -> Order:
    assert experiments.context.as_collected
    passed = not goes_wrong(experiments.context.as_collected, victim)
    order = tuple((experiments.context.as_collected if passed else experiments.context.first).tests)
    return order if victim in order else (victim,)


def _fellow_victims(
    run: RunOrder, culprits: list[str], victims: Sequence[str], *, needs: bool
) -> list[str]:
    """The lead, and the victims that the same culprits account for, each tried on its own."""
    group = [victims[0]]
    for victim in victims[1:]:
        if victim not in culprits:
            after = any(goes_wrong(result, victim) for result in run((*culprits, victim), 1))
            if after != needs:
                group.append(victim)
    return group


def _ordered(experiments: Experiments, order: Order) -> Conditions:
    return replace(experiments.draw(), order=order)


def _pair(experiments: Experiments, bad: Order, good: Order) -> tuple[Conditions, Conditions]:
    treated = _ordered(experiments, bad)
    return treated, replace(treated, order=good)


def shuffled_runs(experiments: Experiments) -> list[Observation]:
    context = experiments.context
    shuffles = (
        replace(experiments.draw(), shuffle=draw_seed(context.chance)) for _ in range(SHUFFLES)
    )
    return list(experiments.run_all(shuffles, context.mode))


def with_culprits(experiments: Experiments, cause: Cause) -> Cause:
    """Most runners shuffle before they filter, so a part of the tests keeps its order."""
    victim, first = next(iter(cause.victims)), experiments.context.first
    if not victim or not TestId(victim).is_single:
        return cause
    near = [
        t
        for t in first.tests
        if traits_of(first.results).one_process or TestId(t).file == TestId(victim).file
    ]
    others = [test for test in near if not f"{victim}/".startswith(f"{test}/")]

    def together(tests: list[str], shuffle: int | None) -> Conditions:
        return replace(experiments.draw(), order=(*tests, victim), shuffle=shuffle)

    needs = goes_wrong(experiments.run(together([], None)), victim)
    shuffle = None if needs else cause.conditions.shuffle
    spare = SHUFFLES if traits_of(first.results).shuffles_last else 0
    deciding: dict[frozenset[str], int | None] = {}

    def decide_it(tests: list[str]) -> bool:
        for seed in (shuffle, *range(1, 1 + spare)):
            if goes_wrong(experiments.run(together(tests, seed)), victim) != needs:
                deciding[frozenset(tests)] = seed
                return True
        return False

    if not (others and decide_it(others) and (culprits := shrink(others, decide_it))):
        return cause

    def arms() -> tuple[Conditions, Conditions]:
        with_them = together(culprits, deciding[frozenset(culprits)])
        alone = replace(with_them, order=(victim,))
        return (alone, with_them) if needs else (with_them, alone)

    if not (victims := experiments.confirm(arms, [victim], retry=False)):
        return cause
    return replace(
        cause, victims=victims, conditions=arms()[0], culprits=tuple(culprits), needs_culprits=needs
    )
