"""Exact binomial limits, run counts and Fisher's test. See docs/measurements.md."""

import math
from fractions import Fraction

MIN_RUNS = 10
# A 90% flake fails so often in a row 1.5% of the time, and a 5% one passes so often 0.6%.
STEADY_FAILURES, STEADY_PASSES = 40, 100


def upper_bound(flakes: int, runs: int, confidence: float) -> float:
    """The one-sided Clopper-Pearson upper limit on a rate seen `flakes` times in `runs`."""
    if flakes >= runs:
        return 1.0
    alpha = 1 - confidence
    if flakes == 0:
        return -math.expm1(math.log(alpha) / runs)
    low, high = flakes / runs, 1.0
    while high - low > high * 1e-13:
        middle = (low + high) / 2
        if _binomial_cdf(flakes, runs, middle) > alpha:
            low = middle
        else:
            high = middle
    return high


def _binomial_cdf(k: int, n: int, p: float) -> float:
    """P(X <= k) for p >= k/n, where the terms fall from the k-th one downwards."""
    term = math.exp(_log_choose(n, k) + k * math.log(p) + (n - k) * math.log1p(-p))
    total = term
    while k and term > total * 1e-17:
        term *= k / (n - k + 1) * (1 - p) / p
        total += term
        k -= 1
    return total


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def wilson_lower(hits: int, runs: int, z: float) -> float:
    """The Wilson lower limit on a rate, `z` standard errors below it."""
    if not runs:
        return 0.0
    spread = z * math.sqrt(hits * (runs - hits) / runs + z * z / 4)
    return max(0.0, (hits + z * z / 2 - spread) / (runs + z * z))


def runs_for(max_rate: float, confidence: float) -> int:
    """How many agreeing runs bound the flake rate by `max_rate`."""
    # From the decimal spelling, so that 3 / 0.0003 is 10,000 and not a hair above it.
    rule_of_three = math.ceil(3 / Fraction(str(max_rate)))
    runs = max(MIN_RUNS, rule_of_three, int(math.log1p(-confidence) / math.log1p(-max_rate)))
    while upper_bound(0, runs, confidence) > max_rate:
        runs += 1
    return runs


def rate_for_loop(checks: int, risk: float) -> float:
    """The flake rate at which a loop of `checks` meets a flake with probability `risk`."""
    return -math.expm1(math.log1p(-risk) / checks)


def loop_risk(rate: float, checks: int) -> float:
    """The chance that a loop of `checks` meets at least one flake."""
    return 1 - (1 - rate) ** checks


def fisher_p(hits: int, runs: int, control_hits: int, control_runs: int) -> float:
    """One-sided: the chance of `hits` or more in the first arm, were both arms alike."""
    all_hits, all_runs = hits + control_hits, runs + control_runs
    return sum(
        math.exp(
            _log_choose(runs, k)
            + _log_choose(control_runs, all_hits - k)
            - _log_choose(all_runs, all_hits)
        )
        for k in range(hits, min(runs, all_hits) + 1)
    )


def round_up(rate: float, digits: int = 3) -> float:
    """`rate` to so many significant digits. A bound is never shown smaller than it is."""
    if rate <= 0:
        return 0.0
    scale = Fraction(10) ** (digits - 1 - math.floor(math.log10(rate)))
    return float(math.ceil(Fraction(str(rate)) * scale) / scale)
