"""When runs agree, and how their disagreements are counted."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.model.conditions import Conditions
from greenproof.model.observation import Observation, Outcome, Results
from greenproof.model.tally import Tally

outcomes = st.sampled_from([Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED])
runs = st.tuples(st.sampled_from([0, 1, None]), st.dictionaries(st.sampled_from("abc"), outcomes))


def observe(exit_code, tests):
    return Observation(
        conditions=Conditions(seed=1, hash_seed=1),
        exit_code=exit_code,
        seconds=1,
        results=Results(source="pytest", tests=tests),
    )


def tally_of(seen):
    tally = Tally()
    for run in seen:
        tally.add(observe(*run), plain=True)
    return tally


@given(st.lists(runs, min_size=1))
def test_flakes_are_the_runs_outside_the_commonest_result(seen):
    alike = Counter((code, frozenset(tests.items())) for code, tests in seen)
    tally = tally_of(seen)
    assert tally.flakes == len(seen) - max(alike.values())
    assert tally.passes == sum(code == 0 for code, _ in seen)


@given(st.lists(runs, min_size=1))
def test_each_tests_history_is_kept(seen):
    tally = tally_of(seen)
    histories = {test: [tests.get(test) for _, tests in seen] for test in "abc"}
    assert {test: tally.history(test) for test in "abc"} == histories
    assert tally.flaky_tests() == [t for t in "abc" if len(set(histories[t]) - {None}) > 1]


def test_a_retry_in_every_run_is_a_flake_in_every_run():
    assert tally_of([(0, {"a": Outcome.RETRIED})] * 3).flakes == 3


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ({"t[0x1]": "passed"}, {"t[0x2]": "passed"}, True),
        ({"t[1]": "passed", "t[2]": "passed"}, {"t[1]": "passed"}, False),
        ({"t[1]": "passed", "t[2]": "failed"}, {"t[1]": "failed", "t[2]": "passed"}, False),
    ],
)
def test_parameters_count_only_where_they_change_a_verdict(one, other, agree):
    seen = [(1, {test: Outcome(word) for test, word in tests.items()}) for tests in (one, other)]
    assert (tally_of(seen).flakes == 0) == agree
