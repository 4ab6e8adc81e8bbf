"""A test fails for some values of a source of randomness that takes no seed."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from greenproof.flakes.causes.dimensions import Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.site_search import SiteSearch, at_sites
from greenproof.model.conditions import Conditions, Variation, draw_seed
from greenproof.model.findings import Dimension

CURE = (
    "Give the code a seeded generator or a fixed value in the test, sort what comes in no order, "
    "or assert only what holds for every value."
)
_CONTROLS_TRIED = 30
variation = partial(at_sites, Dimension.ENTROPY)


def plan(experiments: Experiments) -> Plan:
    return SiteSearch(experiments, Dimension.ENTROPY).plan(
        ways(experiments), least=6, does="draws from a source without a seed"
    )


def ways(experiments: Experiments) -> Iterator[str]:
    while True:
        yield str(draw_seed(experiments.context.chance))


def with_control(
    bad: Variation, experiments: Experiments, passes: Callable[[Variation], bool]
) -> Variation | None:
    """Left to chance, the other sites would fail now and then. They get a seed that passes."""
    good = (way for way in islice(ways(experiments), _CONTROLS_TRIED) if passes(variation(way)))
    return next((variation(f"{bad.value}/{way}") for way in good), None)


def describe(conditions: Conditions) -> str | None:
    return conditions.value_of(Dimension.ENTROPY) and "with some of the random values that it draws"
