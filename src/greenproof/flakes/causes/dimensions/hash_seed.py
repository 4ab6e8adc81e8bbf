"""A test relies on the order of a set, or on `hash()`."""

from greenproof.flakes.causes.dimensions import NotApplied, Plan, Unused
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.toolchains.results import traits_of

CURE = "Do not rely on the order of a set or on hash(): sort, or compare sets."


def plan(experiments: Experiments) -> Plan:
    if "PYTHONHASHSEED=" in experiments.context.request.check.command:
        raise NotApplied("The check's command pins it.")
    first = experiments.context.first
    varies = traits_of(first.results).varies
    if varies and Dimension.HASH_SEED not in varies and not first.installed:
        raise Unused("runs Python, whose seed this is")
    return Plan(summary="A new one in every run.", least_runs=10)


def describe(conditions: Conditions) -> str | None:
    """Every perturbed run has a hash seed, so it tells none from another."""
    return None
