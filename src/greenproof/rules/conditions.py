"""The circumstances of one run."""

import random
from dataclasses import dataclass

# NumPy's seed and PYTHONHASHSEED both stop here, less room for the offset of an xdist worker.
_SEEDS = range(1, 2**32 - 1024)


@dataclass(frozen=True, kw_only=True, slots=True)
class Conditions:
    """What a plain run would leave to chance, drawn by us so that it can be replayed."""

    seed: int
    # None leaves PYTHONHASHSEED as the user's environment has it.
    hash_seed: int | None


def draw_seed(chance: random.Random) -> int:
    return chance.choice(_SEEDS)
