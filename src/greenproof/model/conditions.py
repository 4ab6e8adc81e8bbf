"""The circumstances of one run."""

import random
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import StrEnum

from greenproof.model.findings import Dimension

# NumPy's seed and PYTHONHASHSEED both stop here, less room for a worker's or a copy's offset.
SEEDS = range(1, 2**32 - 1024)
# As an order: every test, as collected, in one process.
AS_COLLECTED: tuple[str, ...] = ()


@dataclass(frozen=True)
class Variation:
    """A value of a dimension that needs nothing of the engine but variables, or a guest module."""

    dimension: Dimension
    value: str
    variables: tuple[tuple[str, str], ...] = ()
    # `vary(value)` of the guest's module of the dimension's name is called in each Python.
    in_guest: bool = False
    # A command that the check's shell runs first.
    shell: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Conditions:
    # What a plain run would leave to chance, drawn anew by us so that it can be replayed.
    seed: int
    # Every Python of the run would inherit this one, so only an experiment sets it.
    hash_seed: int | None = None

    # The perturbations. Each default is the check as the user runs it.
    # The tests to run. As on pytest's command line, only their files are collected.
    order: tuple[str, ...] | None = None
    # For the runners that cannot be given an order: the seed of their own shuffle.
    shuffle: int | None = None
    twice: bool = False
    varied: tuple[Variation, ...] = ()
    # The wall clock at the start of the run, in seconds since the epoch.
    clock: float | None = None
    load: bool = False
    copies: bool = False
    xdist: bool = False

    def value_of(self, dimension: Dimension) -> str | None:
        return next((v.value for v in self.varied if v.dimension is dimension), None)

    def in_shell(self, command: str) -> str:
        return "".join(f"{v.shell}; " for v in self.varied if v.shell) + command

    def variables(self) -> dict[str, str]:
        """The conditions that are plain environment variables, the seed apart."""
        pinned = {} if self.hash_seed is None else {"PYTHONHASHSEED": str(self.hash_seed)}
        return pinned | {name: value for v in self.varied for name, value in v.variables}


class Factor(StrEnum):
    """The perturbations that have a field of their own in `Conditions`, by its name."""

    ORDER = "order"
    SHUFFLE = "shuffle"
    CLOCK = "clock"
    LOAD = "load"
    COPIES = "copies"
    XDIST = "xdist"
    TWICE = "twice"

    @property
    def dimension(self) -> Dimension:
        return _DIMENSIONS[self]


_DIMENSIONS = {
    Factor.ORDER: Dimension.TEST_ORDER,
    Factor.SHUFFLE: Dimension.TEST_ORDER,
    Factor.CLOCK: Dimension.CLOCK,
    Factor.LOAD: Dimension.CPU_LOAD,
    Factor.COPIES: Dimension.PARALLELISM,
    Factor.XDIST: Dimension.PARALLELISM,
    Factor.TWICE: Dimension.RERUN_IN_PROCESS,
}


def draw_seed(chance: random.Random) -> int:
    return chance.choice(SEEDS)


Perturbation = Factor | Variation


def perturbations(conditions: Conditions) -> list[Perturbation]:
    """Of two that both explain a failure, the earlier one is named."""
    found = [factor for factor in Factor if getattr(conditions, factor) not in (None, False)]
    ordering = [factor for factor in found if factor.dimension is Dimension.TEST_ORDER]
    return [*ordering, *conditions.varied, *found[len(ordering) :]]


def carry_over(
    source: Conditions, chosen: Collection[Perturbation], onto: Conditions
) -> Conditions:
    fields = {f.value: getattr(source, f) for f in chosen if isinstance(f, Factor)}
    others = (variation for variation in onto.varied if variation not in chosen)
    varied = (*others, *(variation for variation in source.varied if variation in chosen))
    return replace(onto, varied=varied, **fields)
