"""The test that a suspected cause must pass before it is named."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from greenproof.engine.trial import Mode, Trial
from greenproof.measure.context import RunContext
from greenproof.rules.bounds import fisher_p
from greenproof.rules.observation import Observation

# Seven rounds allow one stray result. The level is stricter than the 0.01 that a cause needs,
# since an unsteady cause gets a second, longer experiment.
ROUNDS = 7
LEVEL = 0.003

Shows = Callable[[Observation], bool]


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
