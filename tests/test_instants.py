"""The moments to which the clock is shifted are what their names say, whatever today is."""

from datetime import datetime, timedelta

from hypothesis import example, given
from hypothesis import strategies as st

from greenproof.flakes.causes.edge_dates import DST_ZONE, instants, placebo

nows = st.datetimes(datetime(2020, 1, 1), datetime(2110, 1, 1))
durations = st.floats(0.01, 1800)


@given(nows, durations)
@example(datetime(2030, 12, 31, 23, 59, 59), 1800)
def test_every_instant_lies_ahead(now, seconds):
    assert all(moment.start.replace(tzinfo=None) > now for moment in instants(now, seconds))


@given(nows, durations)
# 2100 is no leap year, so the next 29 February is eight years off.
@example(datetime(2096, 2, 28), 1)
def test_each_instant_is_what_its_name_says(now, seconds):
    start = {moment.name: moment.start for moment in instants(now, seconds)}
    end = {name: moment + timedelta(seconds=seconds) for name, moment in start.items()}
    assert start["a year ahead"].year > now.year
    assert start["a year ahead"].weekday() == now.weekday()
    assert start["across midnight"].date() < end["across midnight"].date()
    assert f"{start['just after midnight on a Saturday']:%w %H:%M}" == "6 00:00"
    assert start["on the 31st of a month"].day == 31
    assert f"{start['on 29 February']:%m-%d}" == "02-29"
    assert f"{start['in the first minutes of a year']:%m-%d %H:%M}" == "01-01 00:00"
    for moments in (start, end):
        assert f"{moments['late on a Sunday']:%w %H}" == "0 23"
        assert f"{moments['in the last minutes of a year']:%m-%d %H}" == "12-31 23"


@given(nows)
def test_the_day_after_the_eve_of_summer_time_is_the_second_sunday_of_march(now):
    (eve,) = (moment.start for moment in instants(now, 1) if moment.zone == DST_ZONE)
    change = eve + timedelta(days=1)
    assert (change.month, change.weekday(), (change.day - 1) // 7) == (3, 6, 1)


@given(nows)
def test_the_placebo_moves_the_clock_within_the_hour(now):
    assert abs(placebo(now) - now) >= timedelta(minutes=5)
    assert placebo(now).replace(minute=0) == now.replace(minute=0)
