"""A test fails at some dates or times of day, or needs two readings of the clock to agree."""

import re
from dataclasses import replace
from datetime import datetime

from greenproof.flakes.causes.dimensions import Plan, timezone
from greenproof.flakes.causes.edge_dates import instants
from greenproof.flakes.causes.experiments import Experiments, Sighting
from greenproof.flakes.causes.site_search import SiteSearch, at_sites
from greenproof.measure.clock_shim import choose_shim
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.findings import Dimension
from greenproof.model.text import listing

CURE = "Pass the time in, or freeze it in the test."
# `guest/clock.py` explains the ways. A time that is rounded changes at the half.
_ENDS = {
    "second": "a second or a millisecond",
    "half": "half a second or a millisecond",
    "day": "a day",
}
_WAY = re.compile(rf"({'|'.join(_ENDS)})_[1-9]\d?(@.*)?", re.S)
# Of the gaps between a test's readings, so many are always tried, and the rest as time allows.
_LEAST_GAPS, _LEAST_GAPS_IF_DEAR = 4, 2


def plan(experiments: Experiments) -> Plan:
    context = experiments.context
    search = SiteSearch(experiments, Dimension.CLOCK, has_steady_placebo=True)
    gaps = max((int(site.rpartition("#")[2]) for site in search.sites), default=0)
    least = _LEAST_GAPS if context.suite or context.is_quick else _LEAST_GAPS_IF_DEAR

    def between_readings(*units: str) -> list[Sighting]:
        ways = (f"{unit}_{gap + 1}" for gap in range(gaps) for unit in units)
        return search.sightings(ways, least * len(units)) if gaps else []

    python = context.suite.python if context.suite else None
    problem = choose_shim(context.bench, context.mode, python)
    moments = [] if problem else instants(datetime.now(), context.seconds_a_run)
    runs = [
        replace(
            experiments.draw_freely(),
            clock=moment.start.timestamp(),
            varied=(timezone.spelt_for(experiments, moment.zone),) if moment.zone else (),
        )
        for moment in moments
    ]
    ended = " A second and a day ended between a test's readings." * bool(gaps)
    return Plan(
        summary=f"Started {listing([m.name for m in moments], len(moments))}.{ended}",
        shortfall=problem,
        runs=runs,
        quick_search=lambda: between_readings("second", "half"),
        # After the other dates, which explain a test that fails on the next day better.
        long_search=(lambda: between_readings("day")) if gaps else None,
    )


def variation(value: str) -> Variation | None:
    return at_sites(Dimension.CLOCK, value) if _WAY.fullmatch(value) else None


def describe(conditions: Conditions) -> str | None:
    if way := conditions.value_of(Dimension.CLOCK):
        return f"when {_ENDS[way.partition('_')[0]]} ends between two readings of the clock"
    start = conditions.clock and datetime.fromtimestamp(conditions.clock).astimezone()
    return f"when started on {start:%A %Y-%m-%d at %H:%M:%S %Z}" if start else None
