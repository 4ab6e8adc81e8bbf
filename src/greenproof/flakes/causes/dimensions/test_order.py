"""A test fails after another, or unless another ran first."""

from greenproof.flakes.causes.by_order import SHUFFLES, shuffled_runs
from greenproof.flakes.causes.dimensions import NotApplied, Plan
from greenproof.flakes.causes.experiments import Experiments
from greenproof.flakes.causes.order_search import OrderSearch
from greenproof.model.conditions import Conditions
from greenproof.toolchains.results import traits_of

CURE = "Give the test all the state that it needs from fixtures of its own."


def plan(experiments: Experiments) -> Plan:
    context = experiments.context
    if context.suite:
        search = OrderSearch(experiments, context.suite)
        return Plan(
            summary=search.summary,
            quick_search=search.first_sightings,
            long_search=search.further_sightings,
        )
    if not traits_of(context.first.results).shuffles:
        raise NotApplied("Choosing tests needs a check that runs one session of pytest.")
    context.progress.activity("Shuffling the tests")
    runs = shuffled_runs(experiments)
    if not all(run.results.shuffled for run in runs):
        raise NotApplied("This version or use of its runner cannot be shuffled.")
    summary = f"{SHUFFLES} shuffles, by the runner's own seed."
    return Plan(summary=summary, quick_search=lambda: map(experiments.sighting, runs))


def describe(conditions: Conditions) -> str | None:
    if conditions.shuffle:
        return f"when shuffled with the seed {conditions.shuffle}"
    return None if conditions.order is None else "in another order"
