"""Whether a loop is getting anywhere, and whether its tests are steady enough to tell."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass

from greenproof.model.errors import Reason
from greenproof.model.observation import Outcome
from greenproof.model.statistics import wilson_lower
from greenproof.model.test_id import TestId
from greenproof.model.text import listing, plural

# One-sided, at 95%.
_Z = 1.6448536269514722
# A test's id, or None for the check's own exit code.
Subject = str | None


@dataclass(frozen=True, kw_only=True)
class Standing:
    """The tests on one tree."""

    tree: str
    passing: Set[str]
    failing: Set[str]


@dataclass(frozen=True, kw_only=True)
class Step:
    progressed: bool
    regressed: list[str]


class History:
    def __init__(self, start: Standing) -> None:
        self._trees = {start.tree}
        self._collected = {*start.passing, *start.failing}
        self._ever_passed = set(start.passing)
        self._passing = set(start.passing)
        self._failing_sets = [frozenset(start.failing)]
        self._regressions: Counter[str] = Counter()
        self._idle = 0

    def add(self, now: Standing) -> Step:
        # A file that fails to import is listed among the tests, and breaking one is no progress.
        collected = {test for test in now.failing if TestId(test).is_single} | now.passing
        progressed = not (collected <= self._collected and now.passing <= self._ever_passed)
        if not (self._collected or now.passing or now.failing):
            # An exit code alone cannot show progress, so any new attempt counts.
            progressed = now.tree not in self._trees
        step = Step(progressed=progressed, regressed=sorted(self._passing & now.failing))
        self._collected |= collected | now.failing
        self._ever_passed |= now.passing
        self._passing = (self._passing | now.passing) - now.failing
        self.recall(now.tree, now.failing, step)
        return step

    def recall(self, tree: str, failing: Set[str], step: Step) -> None:
        """Take over an iteration as the receipt has it."""
        self._trees.add(tree)
        self._failing_sets = [*self._failing_sets[-2:], frozenset(failing)]
        self._regressions.update(step.regressed)
        self._idle = 0 if step.progressed else self._idle + 1

    def know(self, now: Standing) -> None:
        """Take over the tests as they stand, when a loop is resumed."""
        self._collected |= now.passing | now.failing
        self._ever_passed |= now.passing
        self._passing = (self._passing | now.passing) - now.failing

    def stuck(self, patience: int) -> tuple[Reason, str] | None:
        """Why a loop that is still red should stop."""
        sets = self._failing_sets
        if twice := sorted(test for test in sets[-1] if self._regressions[test] > 1):
            return Reason.SAME_TEST_REGRESSED, f"{listing(twice)} passed and broke again, twice."
        if len(sets) == 3 and sets[0] and sets[0] == sets[2] != sets[1]:
            moved = listing(sorted(sets[1] ^ sets[2]))
            return (
                Reason.OSCILLATION_DETECTED,
                f"The failing tests changed and then changed back: {moved}.",
            )
        if self._idle >= patience:
            return Reason.NO_PROGRESS_DETECTED, f"No progress in {plural(self._idle, 'iteration')}."
        return None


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
