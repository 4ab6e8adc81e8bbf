"""Running a trigger on the commits that a bisection asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from greenproof.engine.scheduler import Engine
from greenproof.flakes.trigger import Trigger
from greenproof.git.bases import base_at
from greenproof.git.past import Commit
from greenproof.judge.context import Context
from greenproof.rules.bisection import Bisection
from greenproof.rules.bounds import STEADY_FAILURES
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.observation import Observation, Outcome
from greenproof.rules.obstacles import lacks_tests, obstacle
from greenproof.rules.symptoms import goes_wrong
from greenproof.workspaces.files import remove

# At the newest commit, for a first idea of the rate.
_FIRST_FAILURES, _MOST_FIRST_RUNS = 3, 600
_MOST_RUNS = 20_000
_ENGINES_KEPT = 3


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
