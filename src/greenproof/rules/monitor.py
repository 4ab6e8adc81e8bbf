"""Each test's stability within a loop. See docs/loops.md."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from greenproof.rules.bounds import wilson_lower
from greenproof.rules.observation import Outcome

# One-sided, at 95%.
_Z = 1.6448536269514722
# A test's id, or None for the check's own exit code.
Subject = str | None


@dataclass(frozen=True, kw_only=True)
class MonitorSettings:
    enabled: bool
    repeats_each_iteration: bool
    halt_below: float


class Monitor:
    """A sample is a repeat on an identical tree, so a fix never looks like a flake."""

    def __init__(self) -> None:
        self._tree: str | None = None
        self._on_tree: dict[Subject, Counter[Outcome]] = {}
        self._samples: Counter[Subject] = Counter()
        self._disagreements: Counter[Subject] = Counter()

    def add(self, tree: str, outcomes: Mapping[Subject, Outcome], runs: int = 1) -> None:
        if tree != self._tree:
            self._tree, self._on_tree = tree, {}
        for subject, outcome in outcomes.items():
            seen = self._on_tree.setdefault(subject, Counter())
            before = _sampled(seen)
            seen[outcome] += runs
            samples, disagreements = _sampled(seen)
            self._samples[subject] += samples - before[0]
            self._disagreements[subject] += disagreements - before[1]

    def counts(self, subject: Subject) -> tuple[int, int]:
        """Its disagreements, and its samples."""
        return self._disagreements[subject], self._samples[subject]

    def bound(self, subject: Subject) -> float:
        disagreements, samples = self.counts(subject)
        return wilson_lower(samples - disagreements, samples, _Z)

    @property
    def stability(self) -> float | None:
        return min((self.bound(s) for s in self._on_tree if self._samples[s]), default=None)

    def unsteady(self, threshold: float) -> list[Subject]:
        """The least steady first, and tests before the check. Few samples alone are no fault."""
        found = [s for s in +self._disagreements if self.bound(s) < threshold]
        return sorted(found, key=lambda subject: (subject is None, self.bound(subject)))


def _sampled(seen: Counter[Outcome]) -> tuple[int, int]:
    # A pass on a retry is two runs that disagree.
    seen = seen + Counter({Outcome.PASSED: seen[Outcome.RETRIED]})
    runs = seen.total()
    return max(0, runs - 1), runs - max(seen.values(), default=0)
