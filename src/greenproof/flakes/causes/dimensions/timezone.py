"""A test fails in some timezones."""

from pathlib import Path

from greenproof.flakes.causes.dimensions import Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.findings import Dimension
from greenproof.model.text import listing

CURE = "Use datetimes that carry their zone, or set TZ in the check's command."
# At any hour, the first or the second is on another date than UTC. With each, the spelling that
# needs no zone database.
_ZONES = {
    "Pacific/Kiritimati": "LINT-14",
    "Pacific/Pago_Pago": "SST11",
    "Asia/Kolkata": "IST-5:30",
    "America/New_York": "EST5EDT,M3.2.0,M11.1.0",
}


def plan(experiments: Experiments) -> Plan:
    zones = [spelt_for(experiments, zone) for zone in list(_ZONES)[:3]]
    summary = f"{listing([zone.value for zone in zones])}."
    return Plan(summary=summary, variations=[[zone] for zone in zones])


def describe(conditions: Conditions) -> str | None:
    zone = conditions.value_of(Dimension.TIMEZONE)
    return zone and f"in the timezone {zone}"


def variation(zone: str) -> Variation:
    return Variation(Dimension.TIMEZONE, zone, (("TZ", zone),))


def spelt_for(experiments: Experiments, zone: str) -> Variation:
    known = not experiments.context.request.is_remote and Path("/usr/share/zoneinfo", zone).exists()
    return variation(zone if known else _ZONES[zone])
