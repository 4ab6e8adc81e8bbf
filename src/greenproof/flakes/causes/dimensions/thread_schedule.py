"""A test fails when a thread or a task is held up for a moment."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle

from greenproof.engine.runner import usable_cpus
from greenproof.flakes.causes.dimensions import Plan, Unused
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.site_search import SiteSearch, at_sites
from greenproof.model.conditions import Conditions, draw_seed
from greenproof.model.findings import Dimension
from greenproof.model.observation import Observation
from greenproof.model.test_id import by_file
from greenproof.toolchains.results import traits_of

CURE = (
    "Wait for the work itself (join, await, an event) and not for a time, "
    "and guard what threads share with a lock."
)
_WAYS = {
    "race": "under Go's race detector, on four CPUs",
    "one": "on one CPU",
    "threads": "when the runner's threads run tests side by side",
}
_GO_SECONDS, _MOST_GO_REPEATS = 1, 500
_GO_CONCURRENCY = (
    r"(^|[[:space:];{])go[[:space:]]+[[:alnum:]_.]+[[:space:]]*\(|\.(Parallel|Go|AfterFunc)\("
)
variation = partial(at_sites, Dimension.THREAD_SCHEDULE)


def plan(experiments: Experiments) -> Plan:
    if experiments.context.first.results.source == "go":
        return _for_go(experiments)
    search = SiteSearch(experiments, Dimension.THREAD_SCHEDULE)
    if search.varies_the_runner:
        return Plan(
            summary="The tests were run side by side, on up to 64 threads.",
            quick_search=lambda: search.sightings(ways(experiments), 6),
        )
    return search.plan(ways(experiments), least=6, does="starts a thread or a task")


def ways(experiments: Experiments) -> Iterator[str]:
    if traits_of(experiments.context.first.results).shares_threads:
        yield from cycle(("threads_64", "threads_8", f"threads_{max(2, usable_cpus())}"))
    yield from ("late", "switching", "first_late")
    while True:
        yield str(draw_seed(experiments.context.chance))


def _for_go(experiments: Experiments) -> Plan:
    search = SiteSearch(experiments, Dimension.THREAD_SCHEDULE)
    side_by_side = partial(search.sightings, ways(experiments), 6)
    if not experiments.mentions(_GO_CONCURRENCY, "*.go"):
        if len(by_file(experiments.context.first.tests)) < 2:
            raise Unused("starts a goroutine, or runs in parallel")
        return Plan(summary="The packages were run side by side.", quick_search=side_by_side)
    # The detector sees only the races that a run's schedule leaves open, so quick tests repeat.
    seconds = experiments.context.first.results.seconds
    count = int(_GO_SECONDS / (sum(seconds.values()) + 0.001 * len(seconds) or 1))
    race = f"race_{min(max(count, 1), _MOST_GO_REPEATS)}"
    experiments.context.progress.activity("Building with the race detector")
    # That needs cgo.
    can_race = experiments.run(replace(experiments.draw(), varied=(variation("race_1"),))).tests
    own = iter([race] * bool(can_race) + ["one_cpu"])
    return Plan(
        summary=f"Run side by side, on one CPU, {'and' if can_race else 'but not'} under -race.",
        quick_search=lambda: search.sightings(own, 2) + side_by_side(),
    )


def places_in(runs: list[Observation]) -> list[str]:
    """The lines of the project that a report of the race detector starts with."""
    said = "\n\n".join(text for run in runs for text in run.results.failures.values())
    accesses = re.findall(r"(?i)(read|write) at 0x.*(?:\n.+)*?\n\s*(\w\S*\.go:\d+)", said)
    return [f"{place} (a {kind.lower()} in a data race)" for kind, place in accesses[:2]]


def describe(conditions: Conditions) -> str | None:
    value = conditions.value_of(Dimension.THREAD_SCHEDULE)
    return value and _WAYS.get(value.partition("_")[0], "when a thread is held up for a moment")
