"""How much time is left, and how much each kind of work may take. Times are monotonic."""

import math
import signal
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

from greenproof.engine.scheduler import OutOfTime
from greenproof.model.errors import Interrupted


class Budget:
    def __init__(self, seconds: float | None, cancel: Event) -> None:
        self._cancel = cancel
        # When a loop's time is up. No restart lifts this.
        self.limit = math.inf
        self.runs = 0
        self.restart(seconds)

    def count_run(self) -> None:
        self.runs += 1

    def restart(self, seconds: float | None) -> None:
        """`seconds` is --time-budget."""
        self._started = time.monotonic()
        self.deadline = self._started + seconds if seconds else None
        self._portion_ends = math.inf
        self._spent: dict[str, float] = defaultdict(float)

    @property
    def counting_seconds(self) -> float:
        """The time so far, without the portions, which do not come out of the count's minute."""
        return time.monotonic() - self._started - sum(self._spent.values())

    def seconds_left(self) -> float:
        """Raises when there are none, or when the caller has cancelled."""
        if self._cancel.is_set():
            raise Interrupted(signal.SIGINT)
        left = min(self.deadline or math.inf, self._portion_ends, self.limit) - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left

    @contextmanager
    def portion(self, name: str, seconds: float, *, share: float = 1) -> Iterator[None]:
        """Work of one name gets `seconds` in all. Under --time-budget, a share of what is left."""
        start = time.monotonic()
        allowed = share * (self.deadline - start) if self.deadline else seconds - self._spent[name]
        self._portion_ends = start + allowed
        try:
            yield
        finally:
            self._portion_ends = math.inf
            self._spent[name] += time.monotonic() - start


@dataclass(frozen=True)
class Allowance:
    seconds_a_run: float
    # An agent is waiting.
    hurried: bool

    @property
    def repeats(self) -> float:
        """For repeating tests that were there before."""
        return max((0.1 if self.hurried else 0.3) * self.seconds_a_run, self._floor / 8)

    @property
    def new_tests(self) -> float:
        """For repeats, where tests are new or edited."""
        return max(self.repeats, self._floor)

    @property
    def forks(self) -> float:
        """For forked repeats, which mostly have done enough much sooner."""
        return max(self.repeats, 8)

    @property
    def likeliest_tests(self) -> float:
        """For the tests that a mutant meets first."""
        return max(0.04 * self.seconds_a_run, 0.2)

    @property
    def experiment(self) -> float:
        """For the tests in which the guards' sensors watch the change."""
        return max(0.03 * self.seconds_a_run, 0.3)

    @property
    def comparison(self) -> float:
        """For the tests whose calls are made on the old and the new code."""
        return max(0.05 * self.seconds_a_run, 0.3)

    @property
    def old_code(self) -> float:
        """For finding the tests that fail without the change."""
        return max(self.comparison, min(3.0, self._floor))

    @property
    def further_mutants(self) -> float:
        """For the mutants of functions that have a kill already. They can only add warnings."""
        return 0 if self.hurried else max(0.15 * self.seconds_a_run, 1)

    @property
    def _floor(self) -> float:
        """A share of a few seconds would buy nothing, and nobody minds a few more."""
        return min(6.0, (10 if self.hurried else 20) / self.seconds_a_run)
