"""A test fails when the machine is busy."""

from dataclasses import replace

from greenproof.flakes.causes.dimensions import NotApplied, Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions

CURE = "Wait for the event instead of sleeping, and do not assert how long work takes."
_RUNS = 2


def plan(experiments: Experiments) -> Plan:
    if experiments.context.request.is_remote:
        raise NotApplied("This cannot be varied on a remote runner.")
    runs = [replace(experiments.draw_freely(), load=True) for _ in range(_RUNS)]
    return Plan(summary="Three busy processes for each CPU.", crowded_runs=runs)


def describe(conditions: Conditions) -> str | None:
    return "while the CPUs are busy" if conditions.load else None
