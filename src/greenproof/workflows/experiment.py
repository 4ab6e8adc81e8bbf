"""The test that a suspected cause must pass before it is named."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from greenproof.engine.trial import Trial
from greenproof.rules.bounds import fisher_p
from greenproof.rules.observation import Observation
from greenproof.workflows.session import Session

# Seven rounds allow one stray result. The level is stricter than the 0.01 that a cause needs,
# since a command may try many suspects.
ROUNDS = 7
LEVEL = 0.003


@dataclass
class Split:
    """How often a symptom showed with a suspected cause, and without."""

    rounds: int
    level: float
    with_it: int = 0
    without_it: int = 0

    @property
    def confirmed(self) -> bool:
        return fisher_p(self.with_it, self.rounds, self.without_it, self.rounds) <= self.level

    def __str__(self) -> str:
        return f"{self.with_it} of {self.rounds} runs with it, {self.without_it} without"


def compare(
    session: Session,
    arms: Callable[[], tuple[Trial, Trial]],
    shows: Callable[[Observation], bool],
    *,
    rounds: int = ROUNDS,
    level: float = LEVEL,
) -> Split:
    """Run each pair from `arms` (with the suspect, and without) in fresh processes.

    A coin orders each pair, so no rhythm of the check's own can line up with the arms. It gives
    up once the remaining rounds could not confirm, which never makes a false cause likelier.
    """
    split = Split(rounds, level)
    pairs = [arms() for _ in range(rounds)]
    treated = {trial for trial, _ in pairs}
    misses = 0

    def trials() -> Iterator[Trial]:
        for pair in pairs:
            if Split(rounds, level, rounds - misses, split.without_it).confirmed:
                yield from session.chance.sample(pair, 2)

    for trial, run in session.engine.run(trials(), session.mode):
        if trial not in treated:
            split.without_it += shows(run)
        elif shows(run):
            split.with_it += 1
        else:
            misses += 1
    return split
