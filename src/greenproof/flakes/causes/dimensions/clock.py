"""A test fails at some dates or times of day."""

from dataclasses import replace
from datetime import datetime

from greenproof.flakes.causes.dimensions import NotApplied, Plan, timezone
from greenproof.flakes.causes.edge_dates import instants
from greenproof.flakes.causes.experiments import Experiments
from greenproof.measure.clock_shim import choose_shim
from greenproof.model.conditions import Conditions
from greenproof.model.text import listing

CURE = "Pass the time in, or freeze it in the test."


def plan(experiments: Experiments) -> Plan:
    context = experiments.context
    if problem := choose_shim(
        context.bench, context.mode, context.suite.python if context.suite else None
    ):
        raise NotApplied(problem)
    moments = instants(datetime.now(), context.seconds_a_run)
    runs = [
        replace(
            experiments.draw_freely(),
            clock=moment.start.timestamp(),
            varied=(timezone.spelt_for(experiments, moment.zone),) if moment.zone else (),
        )
        for moment in moments
    ]
    return Plan(summary=f"Started {listing([m.name for m in moments], len(moments))}.", runs=runs)


def describe(conditions: Conditions) -> str | None:
    start = conditions.clock and datetime.fromtimestamp(conditions.clock).astimezone()
    return f"when started on {start:%A %Y-%m-%d at %H:%M:%S %Z}" if start else None
