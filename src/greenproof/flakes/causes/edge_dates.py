"""The awkward moments at which a check is started."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from typing import NamedTuple

DST_ZONE = "America/New_York"
_SATURDAY = 5


class Instant(NamedTuple):
    name: str
    # Without a zone, it is in local time.
    start: datetime
    zone: str | None = None


def instants(now: datetime, seconds_a_run: float) -> list[Instant]:
    """All lie ahead, since to a check that meets files from the future, any tool seems broken."""

    def next_day(wanted: Callable[[date], bool], at: time) -> datetime:
        days = (now.date() + timedelta(days=n) for n in range(2, 3000))
        return datetime.combine(next(filter(wanted, days)), at)

    midnight, noon = time(0), time(12)
    whole_run = timedelta(seconds=min(60 + 4 * seconds_a_run, 3000))
    just_after = timedelta(seconds=1)
    new_year = next_day(lambda day: (day.month, day.day) == (1, 1), midnight)
    # Clocks there go forward on the second Sunday of March.
    dst_eve = next_day(
        lambda d: d.month == 3 and d.weekday() == _SATURDAY and 7 <= d.day <= 13, noon
    )
    return [
        Instant("a year ahead", now + timedelta(days=371)),
        Instant(
            "late on a Sunday",
            next_day(lambda day: day.weekday() == 0 and 5 < day.day < 25, midnight) - whole_run,
        ),
        Instant(
            "just after midnight on a Saturday",
            next_day(lambda day: day.weekday() == _SATURDAY, midnight) + just_after,
        ),
        Instant(
            "across midnight",
            next_day(lambda day: day.weekday() == 2, midnight)
            - timedelta(seconds=0.75 * seconds_a_run),
        ),
        Instant(
            "on the 31st of a month",
            next_day(lambda day: day.day == 31 and day.month in (3, 5, 10), time(9)),
        ),
        Instant("in the last minutes of a year", new_year - whole_run),
        Instant("in the first minutes of a year", new_year + just_after),
        Instant("on 29 February", next_day(lambda day: (day.month, day.day) == (2, 29), noon)),
        Instant(
            "on the eve of a change to summer time",
            dst_eve.replace(tzinfo=timezone(timedelta(hours=-5))),
            DST_ZONE,
        ),
    ]


def placebo(now: datetime) -> datetime:
    """A shift that changes nothing on the calendar. What fails there, fails by the shim."""
    return now + timedelta(minutes=10 if now.minute < 40 else -10)
