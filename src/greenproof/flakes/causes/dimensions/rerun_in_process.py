"""A test fails when it runs a second time in one interpreter. That is only a warning."""

from dataclasses import replace

from greenproof.flakes.causes.dimensions import NotApplied, Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import AS_COLLECTED, Conditions

CURE = (
    "Undo what it changes, or build its state in a fixture; until then, retry plugins and "
    "watch modes will see it fail."
)


def plan(experiments: Experiments) -> Plan:
    if not experiments.context.suite:
        raise NotApplied("Choosing tests needs a check that runs one session of pytest.")
    run = replace(experiments.draw(), order=AS_COLLECTED, twice=True)
    return Plan(summary="Each test twice in a row.", runs=[run])


def describe(conditions: Conditions) -> str | None:
    return "when run a second time in one process" if conditions.twice else None
