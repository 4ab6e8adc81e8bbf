import itertools
import json
import runpy

import pytest
from environments import ROOT
from hypothesis import given
from hypothesis import strategies as st

from greenproof import Cell, Decision, Run, classify
from greenproof.flakes.revert.property import MAX_K, MAX_PILOT, Pilot
from greenproof.model.decision import Bundle, witness_id

PASS, FAIL, MIXED = Cell
OUTCOMES = {PASS: [True] * 3, FAIL: [False] * 3, MIXED: [True, False, True]}
PLACES = list(itertools.product("ab", ("patch", "revert")))
SIMULATION = runpy.run_path(str(ROOT / "benchmarks/choosing_k.py"))


def runs_of(*cells):
    """In the order a/patch, a/revert, b/patch, b/revert."""
    placed = zip(PLACES, cells, strict=True)
    return [Run(*place, passed) for place, cell in placed for passed in OUTCOMES[cell]]


FREEZING = runs_of(MIXED, PASS, MIXED, PASS)


def bundle(**changes):
    ids = dict.fromkeys(("witness_id", "fixture_digest", "patch_id", "revert_id"), "f00")
    return ids | {"k": 3, "runners": ["a", "b"], "runs": list(map(vars, FREEZING))} | changes


def test_all_81_states():
    agreeing = {
        **dict.fromkeys([(PASS, revert) for revert in Cell], "NO_FAILURE"),
        **dict.fromkeys([(FAIL, revert) for revert in Cell], "STABLE_PATCH_FAIL"),
        (MIXED, MIXED): "HARNESS_NOT_PATCH",
        (MIXED, FAIL): "PARENT_ALREADY_FAILS",
        (MIXED, PASS): "PATCH_FREEZE_CANDIDATE",
    }
    states = list(itertools.product(Cell, repeat=4))
    assert len(states) == 81
    for cells in states:
        expected = agreeing[cells[:2]] if cells[:2] == cells[2:] else "ENVIRONMENT_SKEW"
        assert classify(runs_of(*cells), 3, ["a", "b"]) is Decision[expected], cells


@given(st.permutations(FREEZING))
def test_the_order_of_runs_does_not_matter(runs):
    assert classify(runs, 3, ("b", "a")) is Decision.PATCH_FREEZE_CANDIDATE


@pytest.mark.parametrize(
    ("runs", "k", "runners"),
    [
        (FREEZING[::3], 1, "ab"),
        (FREEZING, 3, "aa"),
        (FREEZING, 3, "a"),
        (FREEZING, 3, "abc"),
        (FREEZING, 4, "ab"),
        (FREEZING[1:], 3, "ab"),
        (FREEZING + FREEZING[:1], 3, "ab"),
        ([*FREEZING, Run("c", "patch", True)], 3, "ab"),
        ([*FREEZING, Run("a", "parent", True)], 3, "ab"),
        ([Run("a", "patch", "false"), *FREEZING[1:]], 3, "ab"),
    ],
)
def test_an_incomplete_matrix(runs, k, runners):
    assert classify(runs, k, list(runners)) is Decision.INCOMPLETE


@pytest.mark.parametrize("digests", [{}, {"a": "1"}, {"a": "1", "b": ""}, {"a": "1", "b": "2"}])
def test_digests_come_after_k_and_before_the_runs(digests):
    assert classify(FREEZING[1:], 3, ["a", "b"], digests) is Decision.ENVIRONMENT_SKEW
    assert classify(FREEZING, 1, ["a", "b"], digests) is Decision.INCOMPLETE


@pytest.mark.parametrize("field", bundle())
def test_a_bundle_needs_every_field(field):
    ruling = Bundle.model_validate(bundle(**{field: None})).ruling()
    assert (ruling.decision, ruling.reason) == (Decision.INCOMPLETE, f"The bundle lacks {field}.")


def test_fixtures_must_be_those_that_were_captured():
    def decide(digest):
        digests = {"a": digest, "b": digest}
        return Bundle.model_validate(bundle(fixture_digests=digests)).ruling().decision

    assert (decide("f00"), decide("ba2")) == ("PATCH_FREEZE_CANDIDATE", "ENVIRONMENT_SKEW")


def test_no_part_of_a_witness_can_pass_for_another():
    witnesses = [("t1", None, None), ("t", 1, None), ("t", None, b"1"), ("t", 0, None)]
    assert len({witness_id(*witness) for witness in witnesses}) == 4


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_a_pilot_ends_within_its_caps(pattern):
    pilot, outcomes = Pilot(), itertools.cycle(pattern)
    while pilot.wants_more():
        pilot.add(next(outcomes))
    assert pilot.runs <= MAX_PILOT
    assert 2 <= pilot.k <= MAX_K


@pytest.mark.parametrize("rate", SIMULATION["RATES"])
def test_the_default_k_decides_rightly(rate):
    patch, harness, false_freeze, _ = SIMULATION["outcomes"](
        rate, SIMULATION["piloted"](rate, 4000)
    )
    assert min(patch, harness) >= 0.95
    assert false_freeze <= 0.001


def test_the_manual_has_the_simulations_table():
    assert SIMULATION["table"]() in (ROOT / "docs/measurements.md").read_text()


@pytest.mark.usefixtures("preloaded")
class TestTheClassifyCommand:
    def classify(self, project, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (project.root / "bundle.json").write_bytes(data)
        return project.greenproof("classify", "bundle.json", "--json")

    def test_a_freeze_is_stored_and_its_record_decides_the_same(self, project):
        result = self.classify(project, json.dumps(bundle()).encode("utf-16"))
        assert result.ending == (0, None), result
        assert result.json["cells"] == {"patch": "MIXED", "revert": "STABLE_PASS"}
        assert "The evidence is weak" in result.warnings
        again = project.greenproof("classify", result.json["record"], "--json")
        assert again.json["decision"] == "PATCH_FREEZE_CANDIDATE"

    def test_a_word_is_not_taken_for_a_boolean(self, project):
        runs = [{"runner_id": "a", "tree": "patch", "passed": "false"}]
        result = self.classify(project, bundle(runs=runs))
        assert result.ending == (30, "bundle_incomplete")
        assert "runs.0.passed" in result.json["reason"]
        assert result.json["freeze"] is None

    @pytest.mark.parametrize("data", [b"[]", b'{"k": 2, "k": 3}', b"[" * 100_000], ids=len)
    def test_what_is_no_bundle(self, project, data):
        result = self.classify(project, data)
        assert result.ending == (2, "usage_error")
        assert "bundle.json" in result.errors
