"""Finding the first flaky commit, where a pass proves little. See docs/measurements.md."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from greenproof.engine.scheduler import Engine
from greenproof.engine.workspaces.files import remove
from greenproof.flakes.trigger import Trigger
from greenproof.judge.context import Context
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, Outcome, goes_wrong
from greenproof.model.statistics import STEADY_FAILURES
from greenproof.repo.bases import base_at
from greenproof.repo.private_git_dir import Commit
from greenproof.toolchains.results import lacks_tests, obstacle

CONFIDENCE = 0.99
# The chance of a failure where the flake is not, so that one stray failure can be outweighed.
_STRAY = 1e-4
# At the newest commit, for a first idea of the rate.
_FIRST_FAILURES, _MOST_FIRST_RUNS = 3, 600
_MOST_RUNS = 20_000
_ENGINES_KEPT = 3


class Bisection:
    """Commits are numbered from 0, which is said to be good, to `last`, which flakes.

    Each is a guess at the first flaky one. All flaky commits are taken to share one unknown rate.
    """

    def __init__(self, last: int) -> None:
        self.last = last
        self.passes, self.failures = Counter[int](), Counter[int]()
        self.skipped: set[int] = set()

    def add(self, commit: int, *, passed: bool) -> None:
        (self.passes if passed else self.failures)[commit] += 1

    def skip(self, commit: int) -> None:
        self.skipped.add(commit)
        del self.passes[commit], self.failures[commit]

    def best(self) -> tuple[range, float]:
        """The likeliest commits that no run can tell apart, and the chance that it is one."""
        return max(self._guesses(), key=lambda guess: guess[1])

    @property
    def is_done(self) -> bool:
        return self.best()[1] >= CONFIDENCE

    def next_commit(self) -> int:
        """A run there tells the guesses up to it from the later ones."""
        splits, so_far = [], 0.0
        for commits, chance in self._guesses()[:-1]:
            so_far += chance
            splits.append((abs(so_far - 0.5), commits[-1]))
        return min(splits)[1]

    def runs_a_visit(self) -> int:
        """So many that a flaky commit would most often fail in them."""
        first = self.best()[0][0]
        failures, passes = (
            sum(n for commit, n in counts.items() if commit >= first)
            for counts in (self.failures, self.passes)
        )
        return math.ceil(1.5 * (failures + passes + 2) / (failures + 1))

    def _guesses(self) -> list[tuple[range, float]]:
        logs, failures, passes, start = [], self.failures.total(), self.passes.total(), 0
        for commit in range(self.last + 1):
            if commit in self.skipped:
                continue
            flaky = math.lgamma(failures + 1) + math.lgamma(passes + 1)
            flaky -= math.lgamma(failures + passes + 2)
            strays = (self.failures.total() - failures) * math.log(_STRAY)
            commits = range(start, commit + 1)
            logs.append((commits, flaky + strays + math.log(len(commits))))
            failures, passes = failures - self.failures[commit], passes - self.passes[commit]
            start = commit + 1
        most = max(log for _, log in logs)
        total = sum(math.exp(log - most) for _, log in logs)
        return [(commits, math.exp(log - most) / total) for commits, log in logs]


@dataclass
class Search:
    """`commits` start with the good one. The last has no id if it is the uncommitted work."""

    commits: Sequence[Commit]
    bisection: Bisection
    runs: int = 0
    # Why each commit was skipped.
    skipped: dict[int, str] = field(default_factory=dict)


class Bisector:
    def __init__(self, context: Context, trigger: Trigger, search: Search) -> None:
        self._context, self._trigger, self._search = context, trigger, search
        self._engines: dict[int, Engine] = {}
        self._has_passed = {search.bisection.last}

    def run(self) -> None:
        search, bisection = self._search, self._search.bisection
        self._visit(bisection.last, _MOST_FIRST_RUNS, _FIRST_FAILURES)
        while bisection.failures and not bisection.is_done and search.runs < _MOST_RUNS:
            number = bisection.next_commit()
            self._context.progress.activity(f"Trying {search.commits[number].id[:10]}")
            if why := self._try(number):
                bisection.skip(number)
                search.skipped[number] = why

    def _try(self, number: int) -> str | None:
        """Returns why the commit cannot be used, if so."""
        try:
            why = self._visit(number, self._search.bisection.runs_a_visit(), 1)
        except GreenproofError as error:
            # As when --setup fails on it.
            if error.reason is not Reason.EXECUTION_FAILURE:
                raise
            return error.cause
        is_red = self._search.bisection.failures[number] and number not in self._has_passed
        return why or (
            "The test always fails there." if is_red and self._is_broken(number) else None
        )

    def _visit(self, number: int, most: int, enough: int) -> str | None:
        context, search, test = self._context, self._search, self._trigger.test
        failures, why = 0, None

        def wants_more(started: int) -> bool:
            return started < most and failures < enough and not why

        engine = self._engine(number)
        for run in self._trigger.runs(context.bench, engine, context.mode, wants_more):
            search.runs += 1
            why = why or _why_unusable(run, test)
            failures += goes_wrong(run, test)
            search.bisection.add(number, passed=not goes_wrong(run, test))
            if not goes_wrong(run, test):
                self._has_passed.add(number)
        return why

    def _is_broken(self, number: int) -> bool:
        context, control = self._context, replace(self._trigger, bad=self._trigger.good)

        def wants_more(started: int) -> bool:
            return started < STEADY_FAILURES // 2 and number not in self._has_passed

        for run in control.runs(context.bench, self._engine(number), context.mode, wants_more):
            self._search.runs += 1
            if run.tests.get(control.test) in (Outcome.PASSED, Outcome.RETRIED):
                self._has_passed.add(number)
        return number not in self._has_passed

    def _engine(self, number: int) -> Engine:
        bench = self._context.bench
        if number == self._search.bisection.last:
            return bench.engine
        if number not in self._engines:
            if len(self._engines) == _ENGINES_KEPT:
                (oldest := self._engines.pop(next(iter(self._engines)))).close()
                remove(oldest.scratch)
            tree = base_at(bench.snapshot, self._search.commits[number].id, "").tree
            self._engines[number] = bench.engine_for(tree, bench.runner)
        return self._engines[number]


def _why_unusable(run: Observation, test: str) -> str | None:
    """A commit that runs well without the test has no such flake."""
    if run.tests.get(test) is Outcome.SKIPPED:
        return "The test is skipped there."
    if test in run.tests:
        return None
    if red := [name for name, outcome in run.tests.items() if outcome.is_red]:
        return f"The test did not run there: {red[0]} failed."
    blocked = obstacle(run)
    return blocked.cause if blocked and not lacks_tests(run) else None
