"""A test relies on the order in which a folder is listed."""

from functools import partial

from greenproof.flakes.causes.dimensions import Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.site_search import SiteSearch, at_sites
from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension

CURE = "Sort the listing before you use it, or compare sets."
_WAYS = {"reversed": "in reverse order of name", "sorted": "in order of name"}
_SHUFFLES = ("1", "2", "3", "4")
variation = partial(at_sites, Dimension.DIRECTORY_ORDER)


def plan(experiments: Experiments) -> Plan:
    return SiteSearch(experiments, Dimension.DIRECTORY_ORDER).plan(
        iter((*_WAYS, *_SHUFFLES)), least=3, does="lists a folder"
    )


def describe(conditions: Conditions) -> str | None:
    value = conditions.value_of(Dimension.DIRECTORY_ORDER)
    return value and f"when files come {_WAYS.get(value.partition('@')[0], 'in another order')}"
