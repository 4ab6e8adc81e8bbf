"""The table in docs/measurements.md: how often each way of choosing k decides rightly."""

import random
from statistics import fmean

from greenproof.flakes.revert.property import Pilot

RATES = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


def piloted(rate, count):
    """The k and the pilot's runs, for each of `count` seeded pilots."""
    chance = random.Random(rate)
    for _ in range(count):
        pilot = Pilot()
        while pilot.wants_more():
            pilot.add(chance.random() >= rate)
        yield pilot.k, pilot.runs


def outcomes(rate, plans):
    """Right for a patch's flake, right for the harness's, a false freeze, and the runs made.

    Once k is known the cells are binomial, so their chances are exact and need no dice.
    """
    rows = []
    for k, pilot_runs in plans:
        passing = (1 - rate) ** k
        mixed = 1 - passing - rate**k
        rows.append((mixed**2, mixed**4, mixed**2 * passing**2, pilot_runs + 4 * k))
    return tuple(map(fmean, zip(*rows, strict=True)))


def table():
    lines = ["| Flake rate | k = 2 | k = 5 | k = 10 | Default | Its runs |", "|---" * 6 + "|"]
    for rate in RATES:
        plans = [[(2, 0)], [(5, 0)], [(10, 0)], piloted(rate, 4000)]
        results = [outcomes(rate, plan) for plan in plans]
        cells = [f"{p * 100:.0f} / {h * 100:.0f} / {f * 100:.2f}" for p, h, f, _ in results]
        lines.append(f"| {rate:.0%} | {' | '.join(cells)} | {results[-1][-1]:.0f} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
