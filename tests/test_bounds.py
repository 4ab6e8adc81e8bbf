"""The statistics, against SciPy and against simulated checks."""

import math
import random
from functools import cache, partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta, hypergeom

from greenproof.model import statistics
from greenproof.model.request import Target
from greenproof.model.text import percent

confidences = st.sampled_from([0.5, 0.9, 0.95, 0.99, 0.9999])


def counts(most):
    """Hits, and the runs that they were among."""
    return st.integers(1, most).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@pytest.mark.parametrize(
    ("flakes", "runs", "bound"),
    [(0, 10, 0.258866), (0, 1428, 0.002096), (5, 100, 0.102254), (0, 0, 1), (7, 7, 1)],
)
def test_known_bounds(flakes, runs, bound):
    assert statistics.upper_bound(flakes, runs, 0.95) == pytest.approx(bound, abs=1e-6)


@given(counts(50) | counts(1_000_000), confidences)
def test_the_bound_agrees_with_scipy(count, confidence):
    flakes, runs = count
    exact = beta.ppf(confidence, flakes + 1, runs - flakes) if flakes < runs else 1
    assert statistics.upper_bound(flakes, runs, confidence) == pytest.approx(exact, rel=1e-7)


@pytest.mark.parametrize(
    ("rate", "confidence", "runs"),
    [(0.5, 0.95, 10), (0.05, 0.95, 60), (0.0003, 0.95, 10_000), (0.00017, 0.99, 27_087)],
)
def test_known_run_counts(rate, confidence, runs):
    assert statistics.runs_for(rate, confidence) == runs


@given(st.floats(1e-6, 0.99), confidences)
def test_the_planned_runs_reach_the_target_with_none_to_spare(rate, confidence):
    runs = statistics.runs_for(rate, confidence)
    assert statistics.upper_bound(0, runs, confidence) <= rate
    if runs > max(10, math.ceil(3 / rate) + 1):
        assert statistics.upper_bound(0, runs - 1, confidence) > rate


@given(counts(300), counts(300))
def test_fisher_agrees_with_scipy(treated, control):
    exact = hypergeom.sf(
        treated[0] - 1, treated[1] + control[1], treated[0] + control[0], treated[1]
    )
    assert statistics.fisher_p(*treated, *control) == pytest.approx(exact, rel=1e-8)


@given(st.integers(1, 10_000), st.floats(1e-4, 0.99))
def test_the_rate_for_a_loop_gives_back_its_risk(checks, risk):
    assert statistics.loop_risk(statistics.rate_for_loop(checks, risk), checks) == pytest.approx(
        risk
    )


@given(st.floats(1e-8, 1))
def test_a_bound_is_never_shown_smaller_than_it_is(bound):
    assert bound <= statistics.round_up(bound) <= bound * 1.0101
    assert float(percent(bound).removesuffix("%")) / 100 >= bound * (1 - 1e-12)


class Counting:
    """Counts as the engine does: `jobs` runs are under way, and all that start also finish."""

    def __init__(self, target, jobs):
        self.wants_more = cache(partial(target.wants_more, out_of_time=False))
        self.bound = cache(partial(statistics.upper_bound, confidence=target.confidence))
        self._jobs = jobs

    def fill_lanes(self, started, finished, flakes):
        while started - finished < self._jobs and self.wants_more(started=started, flakes=flakes):
            started += 1
        return started

    def simulated_bound(self, rate, chance):
        started = finished = flakes = 0
        while (started := self.fill_lanes(started, finished, flakes)) > finished:
            finished += 1
            flakes += chance.random() < rate
        return self.bound(flakes, finished)

    def chance_of_a_low_bound(self, rate):
        @cache
        def onwards(started, finished, flakes):
            started = self.fill_lanes(started, finished, flakes)
            if started == finished:
                return self.bound(flakes, finished) < rate
            flaked, agreed = (onwards(started, finished + 1, flakes + more) for more in (1, 0))
            return rate * flaked + (1 - rate) * agreed

        return onwards(0, 0, 0)


@pytest.fixture(params=[(None, 1), (None, 8), (30, 2)], ids=["early stop", "8 jobs", "fixed"])
def counting(request):
    runs, jobs = request.param
    return Counting(Target(max_flake_rate=0.02, runs=runs), jobs)


def test_a_simulated_bound_is_under_the_true_rate_in_at_most_five_percent(counting):
    chance = random.Random(1)
    rates = [10 ** chance.uniform(-2, -0.2) for _ in range(10_000)]
    low = sum(counting.simulated_bound(rate, chance) < rate for rate in rates)
    assert 0 < low <= 0.05 * len(rates)


def test_at_no_rate_is_a_low_bound_likelier_than_five_percent(counting):
    # Worked out exactly: near 5%, a simulation's own noise would decide.
    assert max(counting.chance_of_a_low_bound(n / 200) for n in range(1, 200)) <= 0.05


def test_only_the_default_target_gives_way_to_the_default_budget():
    assert Target().wants_more(started=9, flakes=1, out_of_time=True)
    assert not Target().wants_more(started=10, flakes=0, out_of_time=True)
    assert Target(max_flake_rate=0.01).wants_more(started=10, flakes=0, out_of_time=True)
    assert Target(runs=11).wants_more(started=10, flakes=5, out_of_time=True)
