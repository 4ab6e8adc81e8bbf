"""Letting a second or a day end between two of a test's readings of the wall clock.

The way is UNIT_N. At a test's first reading, the clock has moved on to the last microseconds of
a UNIT, and that ends after the Nth. Until then it must crawl, so readings with no wait between them
are a microsecond apart. It never goes back. With no site chosen, it moves on and crawls alike, but
to a moment at which nothing ends. `clock.cjs` does the same in Node.
"""

from __future__ import annotations

import os
import resource
import sys
import time
from _thread import RLock, get_ident
from types import FrameType

from . import plan, sites, wall_clock

_DIMENSION = "clock"
# Times are in microseconds.
_SECOND, _BRIEF, _PLACEBO_LEAD = 10**6, 50_000, 250_000
# No test has a tolerance near this, so one that looks at another clock does as under the placebo.
_LEAST_SKIP = 37
_MOST_READINGS = 50
_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)
# In a list, where the libraries that freeze time do not look.
_calendar = [(time.localtime, time.mktime)]


def vary(value: str) -> None:
    clock = _Clock()
    plan.test_listeners.append(clock.begin)
    os.register_at_fork(after_in_child=clock.unlock)
    wall_clock.intercept(clock.read)


class _Clock:
    def __init__(self) -> None:
        self._offset = self._shown = self._end = 0
        self._waits: object = None
        self.unlock()
        self.begin()

    def unlock(self) -> None:
        self._lock = RLock()

    def begin(self, test: str = "") -> None:
        # The project's readings in this test: where each was made, and what it showed.
        self._readings: list[tuple[tuple[str, int], int]] = []
        self._left = _MOST_READINGS

    def read(self, caller: FrameType | None) -> int | None:
        place = _place_of(caller) if self._left > 0 else None
        unit, _, after = sites.way(_DIMENSION).partition("_")
        if not unit:
            self._survey(place)
            return None
        with self._lock:
            real = wall_clock.real()
            now = max(real + self._offset, self._shown + 1)
            if self._left > 0 and (place or self._readings):
                now = self._steered(now, place, unit, int(after))
                self._offset = now - real
            self._shown = now
            return now

    def _survey(self, place: tuple[str, int] | None) -> None:
        if place:
            if before := _MOST_READINGS - self._left:
                sites.visit(_DIMENSION, place, "a reading", str(before), in_haste=True)
            self._left -= 1

    def _steered(self, now: int, place: tuple[str, int] | None, unit: str, after: int) -> int:
        self._left -= 1
        waits = get_ident(), resource.getrusage(_THIS_THREAD).ru_nvcsw
        readings = self._readings
        if not readings:
            self._end = _end_of(unit, now // _SECOND + _LEAST_SKIP)
            is_placebo = plan.current["varied"][_DIMENSION].endswith("@")
            now = self._end - _MOST_READINGS - _PLACEBO_LEAD * is_placebo
        elif waits == self._waits and now - self._shown < _BRIEF:
            now = self._shown + 1
        self._waits = waits
        if place and readings:
            last_place, last = readings[-1]
            is_due = last < self._end and (len(readings) == after or now >= self._end)
            if is_due and _is_chosen(last_place) & _is_chosen(place):
                now = max(now, self._end + 1)
        if place:
            readings.append((place, now))
        return now


def _is_chosen(place: tuple[str, int]) -> bool:
    return sites.visit(_DIMENSION, place, "a reading", in_haste=True).is_chosen


def _place_of(caller: FrameType | None) -> tuple[str, int] | None:
    """Under a test runner, only what a test does itself counts."""
    is_between_tests = not sites.test() and ("_pytest" in sys.modules or "unittest" in sys.modules)
    if is_between_tests or not caller or caller.f_globals.get("__name__") == "logging":
        return None
    return sites.place_of(caller)


def _end_of(unit: str, second: int) -> int:
    if unit == "day":
        localtime, mktime = _calendar[0]
        year, month, day = localtime(second)[:3]
        second = max(second, int(mktime((year, month, day + 1, 0, 0, 0, 0, 0, -1))))
    return second * _SECOND + _SECOND // 2 * (unit == "half")
