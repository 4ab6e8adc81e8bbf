from hypothesis import given
from hypothesis import strategies as st

from greenproof.measure.experiment import shrink

ITEMS = list(range(40))
members = st.sets(st.sampled_from(ITEMS), max_size=4)


@given(members)
def test_exactly_the_culprits_are_found_by_bisection(culprits):
    tried = []

    def fails(items):
        tried.append(items)
        return culprits <= set(items)

    assert shrink(ITEMS, fails) == sorted(culprits)
    assert len(tried) <= 7 * len(culprits) + 1


@given(st.lists(members, min_size=1, max_size=3))
def test_of_several_causes_one_is_found_with_nothing_to_spare(causes):
    def fails(items):
        return any(cause <= set(items) for cause in causes)

    found = shrink(ITEMS, fails)
    assert fails(found)
    assert not any(fails(set(found) - {item}) for item in found)


@given(st.lists(st.sampled_from(["pollutes", "cleans", "idles"])))
def test_a_cleaner_does_not_mislead_it(roles):
    def fails(items):
        return [role for role in items if role != "idles"][-1:] == ["pollutes"]

    assert shrink([*roles, "pollutes", "idles"], fails) == ["pollutes"]
