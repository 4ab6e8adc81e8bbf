"""Order faults under a runner that shuffles by a seed, and cannot be given an order."""

from dataclasses import replace

from greenproof.causes.cause import Cause
from greenproof.causes.experiments import Experiments
from greenproof.frameworks.reader import traits_of
from greenproof.rules.conditions import Conditions, draw_seed
from greenproof.rules.observation import Observation
from greenproof.rules.shrink import shrink
from greenproof.rules.symptoms import goes_wrong
from greenproof.rules.test_ids import TestId

# A given pair keeps its order in all of them once in 256 times.
SHUFFLES = 8


def shuffled_runs(experiments: Experiments) -> list[Observation]:
    context = experiments.context
    shuffles = (
        replace(experiments.draw(), shuffle=draw_seed(context.chance)) for _ in range(SHUFFLES)
    )
    return list(experiments.run_all(shuffles, context.mode))


def with_culprits(experiments: Experiments, cause: Cause) -> Cause:
    """These runners shuffle before they filter, so a part of the tests keeps its order."""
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

    def decide_it(tests: list[str]) -> bool:
        return goes_wrong(experiments.run(together(tests, shuffle)), victim) != needs

    if not (others and decide_it(others) and (culprits := shrink(others, decide_it))):
        return cause

    def arms() -> tuple[Conditions, Conditions]:
        with_them = together(culprits, shuffle)
        alone = replace(with_them, order=(victim,))
        return (alone, with_them) if needs else (with_them, alone)

    if not (victims := experiments.confirm(arms, [victim], retry=False)):
        return cause
    return replace(
        cause, victims=victims, conditions=arms()[0], culprits=tuple(culprits), needs_culprits=needs
    )
