"""A test relies on the order of rows that its query does not ask for."""

from functools import partial

from greenproof.flakes.causes.dimensions import Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.site_search import SiteSearch, at_sites
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension

CURE = "Add ORDER BY (in an ORM, order_by), or compare the rows as a set."
variation = partial(at_sites, Dimension.QUERY_ORDER)


def plan(experiments: Experiments) -> Plan:
    # A service may well be a database that is out of our reach.
    uses_service = any(use.kind == "service" for use in experiments.context.calibration.shared)
    return SiteSearch(experiments, Dimension.QUERY_ORDER).plan(
        iter(["reversed"]),
        least=1,
        does="queries SQLite or psycopg without an order",
        sees_all=not uses_service,
    )


def describe(conditions: Conditions) -> str | None:
    return conditions.value_of(Dimension.QUERY_ORDER) and "when rows come in reverse order"
