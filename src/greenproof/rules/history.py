"""Whether a loop is getting anywhere."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

from greenproof.rules.halts import Reason
from greenproof.rules.test_ids import TestId
from greenproof.rules.wording import listing, plural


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
