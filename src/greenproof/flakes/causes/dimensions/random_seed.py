"""A test fails for some of the random numbers that it can draw."""

from greenproof.flakes.causes.dimensions import NotApplied, Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.toolchains.results import can_vary

CURE = "Seed the generator in the test, or assert only what holds for every value drawn."
_VARIABLE = "GREENPROOF_SEED"


def plan(experiments: Experiments) -> Plan:
    context = experiments.context
    if can_vary(context.first.results, Dimension.RANDOM_SEED):
        seeded = "`random`, NumPy's global generator and GREENPROOF_SEED"
    elif _VARIABLE in context.request.check.command or experiments.mentions(_VARIABLE):
        seeded = _VARIABLE
    else:
        raise NotApplied(
            f"Outside pytest and unittest, only code that reads {_VARIABLE} is seeded."
        )
    return Plan(summary=f"A new one in every run, for {seeded}.", least_runs=10)


def describe(conditions: Conditions) -> str | None:
    """Every run has a seed, so it tells no run from another."""
    return None
