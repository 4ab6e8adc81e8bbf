"""The counted runs of one check, in memory that grows with how they differ, not with the tests."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from greenproof.model.conditions import Conditions
from greenproof.model.observation import Observation, Outcome

# A failure's text is kept for this many tests of a variant; the log has the rest.
_FAILURES_KEPT = 50
# When output is compared, every run can be a variant.
_TAILS_KEPT = 50


@dataclass(kw_only=True)
class Variant:
    """The runs that share a fingerprint, described by the first of them."""

    fingerprint: str
    exit_code: int | None
    # The outcomes that differ from the tally's first run. None: the test did not run.
    changes: dict[str, Outcome | None]
    failures: dict[str, str]
    retried: bool
    output_digests: dict[str, str]
    output_tail: str
    log: str | None = None
    stored: bool = False


class Run(NamedTuple):
    fingerprint: str
    conditions: Conditions
    # No other copy ran beside it, and nothing of ours but the workspace stood around it.
    plain: bool
    # Forks of one started process have the same number. None: a process of its own.
    start: int | None = None
    worker: str | None = None


class Tally:
    def __init__(self) -> None:
        self.first_outcomes: Mapping[str, Outcome] = {}
        self.variants: dict[str, Variant] = {}
        self.runs: list[Run] = []
        # The commonest variant. A run that needed a retry disagrees with itself, so never is.
        self.usual: Variant | None = None
        self._counts: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self.runs)

    def learn(self, example: Observation, fingerprint: str) -> Variant:
        """Describe a variant, before the first run of it is appended."""
        if not self.variants:
            self.first_outcomes = example.tests
        self.variants[fingerprint] = self._describe(example, fingerprint)
        return self.variants[fingerprint]

    def add(self, observation: Observation, *, plain: bool, start: int | None = None) -> Run:
        if observation.fingerprint not in self.variants:
            self.learn(observation, observation.fingerprint)
        self.extend(
            [Run(observation.fingerprint, observation.conditions, plain, start, observation.worker)]
        )
        return self.runs[-1]

    def extend(self, runs: list[Run]) -> None:
        self.runs += runs
        for fingerprint, added in Counter(run.fingerprint for run in runs).items():
            self._counts[fingerprint] += added
            most = self._counts[self.usual.fingerprint] if self.usual else 0
            if not self.variants[fingerprint].retried and self._counts[fingerprint] > most:
                self.usual = self.variants[fingerprint]

    def keep(self, wanted: Callable[[Run], bool]) -> None:
        runs = list(filter(wanted, self.runs))
        self.runs, self._counts, self.usual = [], Counter(), None
        self.extend(runs)

    def _describe(self, observation: Observation, fingerprint: str) -> Variant:
        first, now = self.first_outcomes, observation.tests
        changes = {
            test: now.get(test) for test in {**first, **now} if first.get(test) != now.get(test)
        }
        failures = observation.results.failures
        telling = sorted(failures, key=lambda test: test not in changes)[:_FAILURES_KEPT]
        return Variant(
            fingerprint=fingerprint,
            exit_code=observation.exit_code,
            changes=changes,
            failures={test: failures[test] for test in telling},
            retried=observation.retried,
            output_digests=dict(observation.output_digests),
            output_tail=observation.output_tail if len(self.variants) < _TAILS_KEPT else "",
        )

    def seen(self) -> Iterator[tuple[Variant, int]]:
        """Each variant with its number of runs, the commonest first."""
        return ((self.variants[key], count) for key, count in self._counts.most_common())

    @property
    def flakes(self) -> int:
        usual = self.usual
        return len(self) - (self._counts[usual.fingerprint] if usual else 0)

    def starts(self) -> tuple[int, int]:
        """How many process starts had a disagreeing run, and how many there were."""
        usual = self.usual and self.usual.fingerprint
        starts = {(run.start, run.fingerprint) for run in self.runs if run.start is not None}
        own = [run.fingerprint for run in self.runs if run.start is None]
        flaked = {start for start, fingerprint in starts if fingerprint != usual}
        hits = len(flaked) + sum(fingerprint != usual for fingerprint in own)
        return hits, len(dict(starts)) + len(own)

    @property
    def flaked_plainly(self) -> bool:
        """Whether the plain runs alone show a flake, which then cannot be our doing."""
        seen = {run.fingerprint for run in self.runs if run.plain}
        return len(seen) > 1 or any(self.variants[fingerprint].retried for fingerprint in seen)

    @property
    def passes(self) -> int:
        return sum(count for variant, count in self.seen() if variant.exit_code == 0)

    def outcome(self, variant: Variant, test: str) -> Outcome | None:
        return variant.changes.get(test, self.first_outcomes.get(test))

    def outcomes(self, variant: Variant) -> dict[str, Outcome]:
        merged = {**self.first_outcomes, **variant.changes}
        return {test: outcome for test, outcome in merged.items() if outcome}

    def went_wrong(self, run: Run, test: str | None) -> bool:
        """Whether a test, or with None the whole check, failed in a counted run."""
        variant = self.variants[run.fingerprint]
        if test is None:
            return variant.exit_code != 0
        outcome = self.outcome(variant, test)
        return outcome is not None and outcome.is_wrong

    def times_wrong(self, test: str | None) -> int:
        if test is None:
            return len(self) - self.passes
        outcomes = ((self.outcome(variant, test), runs) for variant, runs in self.seen())
        return sum(runs for outcome, runs in outcomes if outcome and outcome.is_wrong)

    def history(self, test: str) -> list[Outcome | None]:
        return [self.outcome(self.variants[run.fingerprint], test) for run in self.runs]

    def flaky_tests(self) -> list[str]:
        """The tests that had two outcomes, or needed a retry. Not being reached is no outcome."""
        variants = [variant for variant, _ in self.seen()]
        suspects = {test for variant in variants for test in variant.changes}
        suspects.update(t for t, was in self.first_outcomes.items() if was is Outcome.RETRIED)
        flaky = []
        for test in sorted(suspects):
            outcomes = {self.outcome(variant, test) for variant in variants} - {None}
            if len(outcomes) > 1 or Outcome.RETRIED in outcomes:
                flaky.append(test)
        return flaky
