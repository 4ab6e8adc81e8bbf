"""Which of the perturbations or seeds of a run broke it?"""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from greenproof.flakes.causes.by_order import forked_order_cause, order_cause
from greenproof.flakes.causes.edge_dates import placebo
from greenproof.flakes.causes.experiments import Cause, Experiments, Subject, tries_for
from greenproof.measure.experiment import shrink
from greenproof.model.conditions import (
    Conditions,
    Factor,
    Perturbation,
    carry_over,
    draw_seed,
    perturbations,
)
from greenproof.model.findings import Dimension
from greenproof.model.observation import goes_wrong
from greenproof.model.statistics import fisher_p

_PILOT, _LONG_PILOT = 4, 8
_MOST_RERUNS = 12
_REPLAYS = 2
_OTHER_VALUES = 4
# Where half of all seeds are bad, so many include a good one 999 times in 1,000.
_OTHER_SEEDS = 10


class ShimAtFault(Exception):
    """The subject fails under any clock shift, so the shim is the cause and not the date."""


def factor_cause(
    experiments: Experiments, bad: Conditions, subjects: Sequence[Subject]
) -> Cause | None:
    """Seeds are drawn anew throughout, so a test that depends on one is not blamed on a factor."""
    lead = subjects[0]
    if bad.twice:
        return _rerun_cause(experiments, [test for test in subjects if test])
    if cause := _steady_order_cause(experiments, bad, subjects):
        return cause
    hits = _hits(experiments, bad, lead, _PILOT)
    # An unsteady symptom needs long experiments, and a seed's fault takes few runs to tell.
    if hits < _PILOT and (cause := unperturbed_cause(experiments, bad, subjects)):
        return cause
    rate = _rate(experiments, bad, lead, hits)
    if not rate:
        return None
    if perturbations(bad) == [Factor.ORDER] and bad.order is not None:
        return order_cause(experiments, bad.order, [test for test in subjects if test], rate)

    def breaks(chosen: list[Perturbation]) -> bool:
        if not chosen:
            return False
        runs = (experiments.run(experiments.redrawn(bad, chosen)) for _ in range(tries_for(rate)))
        return any(goes_wrong(run, lead) for run in runs)

    needed = shrink(perturbations(bad), breaks)
    # A date can need a zone, as a change to summer time does. It is still the date's fault.
    suspect = needed[-1]
    least = _on_fewest_tests(experiments, experiments.redrawn(bad, needed), subjects)
    if suspect is Factor.CLOCK and _fails_by_the_shim(experiments, least, lead):
        raise ShimAtFault

    def arms() -> tuple[Conditions, Conditions]:
        treated = experiments.redrawn(least)
        control = carry_over(experiments.draw(), [suspect], treated)
        if suspect is Factor.CLOCK:
            # The shim is in both arms, and only the date differs.
            control = replace(control, clock=placebo(datetime.now()).timestamp())
        return treated, control

    victims = experiments.confirm(arms, subjects, rate)
    return (
        Cause(dimension=suspect.dimension, victims=victims, conditions=least) if victims else None
    )


def _steady_order_cause(
    experiments: Experiments, bad: Conditions, subjects: Sequence[Subject]
) -> Cause | None:
    """The commonest fault needs no whole run: forks show it, and they stop at the victim."""
    lead, order = subjects[0], bad.order
    if not (perturbations(bad) == [Factor.ORDER] and lead and order and lead in order):
        return None
    if not experiments.can_fork:
        return None
    pilot = list(experiments.search([order[: order.index(lead) + 1]] * _PILOT))
    if not all(goes_wrong(run, lead) for run in pilot):
        return None
    return forked_order_cause(experiments, order, [test for test in subjects if test])


def _fails_by_the_shim(experiments: Experiments, bad: Conditions, lead: Subject) -> bool:
    """A date's fault spares some nearby time. A comparison with an unshifted clock spares none."""
    now = datetime.now()

    def fails_at(start: datetime) -> bool:
        runs = experiments.sample(replace(bad, clock=start.timestamp()), 2)
        return all(goes_wrong(run, lead) for run in runs)

    return fails_at(placebo(now)) or all(fails_at(now + timedelta(weeks=n)) for n in (-1, 1))


def _hits(experiments: Experiments, bad: Conditions, lead: Subject, runs: int) -> int:
    return sum(goes_wrong(run, lead) for run in experiments.sample(bad, runs))


def _rate(experiments: Experiments, bad: Conditions, lead: Subject, pilot_hits: int) -> float:
    """How often it goes wrong under `bad`; 0 if no more often than in the counted runs."""
    if pilot_hits == _PILOT:
        return 1
    hits, runs = pilot_hits + _hits(experiments, bad, lead, _LONG_PILOT), _PILOT + _LONG_PILOT
    usual = experiments.context.tally.times_wrong(lead)
    # Where the check shuffles its own tests, its counted runs show an order's fault too.
    if (
        usual
        and bad.order is None
        and fisher_p(hits, runs, usual, len(experiments.context.tally)) > 0.1
    ):
        return 0
    return hits / runs


def _on_fewest_tests(
    experiments: Experiments, bad: Conditions, subjects: Sequence[Subject]
) -> Conditions:
    """`bad` for the subjects alone, which is quicker, if they go wrong that way and only so."""
    if (
        not experiments.context.suite
        or bad.xdist
        or not set(subjects) <= experiments.context.suite.test_set
    ):
        return bad
    order = tuple(test for test in subjects if test)
    alone, control = replace(bad, order=order), replace(experiments.draw(), order=order)
    if goes_wrong(experiments.run(alone), order[0]) and not goes_wrong(
        experiments.run(control), order[0]
    ):
        return alone
    return bad


def _rerun_cause(experiments: Experiments, tests: Sequence[str]) -> Cause | None:
    """Only a test that trips over its own first run: one that another's repeat broke is not."""
    twice = replace(experiments.draw(), twice=True)
    alone = (replace(twice, order=(test,)) for test in tests[:_MOST_RERUNS])
    runs = experiments.run_all(alone, experiments.context.mode)
    tripped = {test for run in runs for test in run.tests if goes_wrong(run, test)}
    found = [test for test in tests if test in tripped]
    for group in dict.fromkeys(filter(None, (tuple(found), tuple(found[:1])))):
        least = replace(twice, order=group)

        def arms(least: Conditions = least) -> tuple[Conditions, Conditions]:
            treated = experiments.redrawn(least)
            return treated, replace(treated, twice=False)

        if victims := experiments.confirm(arms, group, retry=False):
            return Cause(dimension=Factor.TWICE.dimension, victims=victims, conditions=least)
    return None


def chance_cause(
    experiments: Experiments, bad: Conditions, subjects: Sequence[Subject]
) -> Cause | None:
    """With all else held, does one value of a seed always break it, and another never?"""
    lead, mode = subjects[0], experiments.mode_for(bad)
    if not all(goes_wrong(run, lead) for run in experiments.run_all([bad] * _REPLAYS, mode)):
        return None
    seeds = Conditions(seed=bad.seed, hash_seed=bad.hash_seed)
    needed = shrink(
        perturbations(bad), lambda f: goes_wrong(experiments.run(carry_over(bad, f, seeds)), lead)
    )
    bad = carry_over(bad, needed, seeds)

    wanted = experiments.context.request.dimensions
    for other in _other_seeds(experiments, lead):
        changes = {
            Dimension.HASH_SEED: replace(bad, hash_seed=other.hash_seed),
            Dimension.RANDOM_SEED: replace(bad, seed=other.seed),
        }
        for dimension, good in changes.items():
            unknown = dimension is Dimension.HASH_SEED and None in (bad.hash_seed, other.hash_seed)
            unknown = unknown and not os.environ.get("PYTHONHASHSEED", "").isdigit()
            if (
                unknown
                or dimension not in wanted
                or good == bad
                or goes_wrong(experiments.run(good), lead)
            ):
                continue
            # The seeds were the same in every run so far. If chance of another kind can pass
            # it, this is where that shows, and no other value will do better.
            victims = experiments.confirm(lambda good=good: (bad, good), subjects, retry=False)  # type: ignore[misc]
            return Cause(dimension=dimension, victims=victims, conditions=bad) if victims else None
    return None


def unperturbed_cause(
    experiments: Experiments, bad: Conditions, subjects: Sequence[Subject]
) -> Cause | None:
    """Do the seeds of a perturbed run break it without the perturbation?"""
    if not experiments.context.request.dimensions & {Dimension.RANDOM_SEED, Dimension.HASH_SEED}:
        return None
    lead, seeds = subjects[0], Conditions(seed=bad.seed, hash_seed=bad.hash_seed)
    if bad.order is not None:
        # A seed may pick the order, or decide whether a polluter strikes. So the test runs alone.
        if not (lead and experiments.context.suite and lead in experiments.context.suite.test_set):
            return None
        seeds = replace(seeds, order=(lead,))
    if not goes_wrong(experiments.run(seeds), lead):
        return None
    # One that needs a state-setter fails alone under any seed.
    others = (experiments.run(experiments.redrawn(seeds)) for _ in range(_OTHER_VALUES))
    if seeds.order and all(goes_wrong(run, lead) for run in others):
        return None
    return chance_cause(experiments, seeds, subjects)


def _other_seeds(experiments: Experiments, subject: Subject) -> list[Conditions]:
    """Those of a run in which it was fine, then some new ones."""
    tally, chance = experiments.context.tally, experiments.context.chance
    fine = (run for run in tally.runs if not tally.went_wrong(run, subject))
    known = [run.conditions for run in [next(fine, None)] if run]
    drawn = (
        Conditions(seed=draw_seed(chance), hash_seed=draw_seed(chance)) for _ in range(_OTHER_SEEDS)
    )
    return [*known, *drawn]
