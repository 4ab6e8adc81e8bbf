"""One module for each dimension that is perturbed, named as `Dimension` lists it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from greenproof.flakes.causes.experiments import Experiments, Sighting
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.findings import Dimension

Search = Callable[[], Iterable[Sighting | None]]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a dimension is varied in this check."""

    # For the report, once it has held. A search knows that only at its end.
    summary: str | Callable[[], str]
    # Why a part of it cannot be varied here. It may then break, but is never said to have held.
    shortfall: str | None = None
    # Each group shares a run with the other dimensions'. Only a failure pays to tell them apart.
    variations: Sequence[Sequence[Variation]] = ()
    runs: Sequence[Conditions] = ()
    # It varies in every run, and wants at least so many.
    least_runs: int = 0
    # These crowd the machine themselves, so they go last, and one by one.
    crowded_runs: Sequence[Conditions] = ()
    # Searches of its own, before and after the other dimensions' runs.
    quick_search: Search | None = None
    long_search: Search | None = None


class NotApplied(Exception):
    """The dimension cannot be varied here. Says why."""


class Unused(NotApplied):
    """The check has nothing in it that the dimension varies."""

    def __init__(self, does: str) -> None:
        super().__init__(f"No test of the check {does}.")


class Module(Protocol):
    CURE: str

    def plan(self, experiments: Experiments) -> Plan: ...

    def describe(self, conditions: Conditions) -> str | None:
        """What ends the sentence "It fails ...", if these conditions vary it."""


def code_for(dimension: Dimension) -> Module:
    return cast(Module, import_module(f"{__name__}.{dimension}"))


def variation(dimension: Dimension, value: str) -> Variation | None:
    """From the module's own function of this name, which one that plans variations has."""
    make = getattr(code_for(dimension), "variation", None)
    return make(value) if make else None
