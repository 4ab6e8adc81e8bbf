"""The gates, and the flags that pick, waive and tighten them."""

import pytest

pytestmark = pytest.mark.usefixtures("preloaded")

SIDE_EFFECT = "mkdir lock"


def test_a_gate_that_was_not_asked_for_is_skipped(project):
    result = project.doctor("--only", "determinism", "--runs", 3, check=SIDE_EFFECT)
    assert result.ending == (0, None), result
    assert result.gates == {
        "idempotency": "skipped",
        "hermeticity": "skipped",
        "determinism": "pass",
        "adequacy": "skipped",
        "isolation": "skipped",
    }


def test_idempotency_alone_certifies_nothing(project):
    result = project.doctor("--only", "idempotency", check="true")
    assert result.ending == (0, None), result
    assert (result.gates["idempotency"], result.gates["determinism"]) == ("pass", "skipped")
    assert not result.probe["certified"]


@pytest.mark.parametrize("name", ["idempotency", "side_effect"])
def test_a_waived_fault_is_a_warning(project, name):
    result = project.doctor("--runs", 3, "--waive", name, check=SIDE_EFFECT)
    assert result.ending == (0, None), result
    assert result.gates["idempotency"] == "waived"
    assert [finding["severity"] for finding in result.findings] == ["warning"]
    assert not result.probe["certified"]


def test_a_waiver_covers_only_its_own_gate(project):
    result = project.count(4, "--waive", "idempotency", check=project.fails_every(2))
    assert result.ending == (14, "check_flaky"), result


@pytest.mark.parametrize(
    ("flags", "ending", "status"),
    [
        ([], (0, None), "skipped"),
        (["--strict"], (15, "check_inadequate"), "fail"),
        (["--strict", "--waive", "adequacy"], (0, None), "waived"),
    ],
)
def test_a_gate_that_cannot_be_measured(project, flags, ending, status):
    # Without a repository there is no change whose adequacy could be judged.
    result = project.doctor("--only", "adequacy", *flags, check="true")
    assert (result.ending, result.gates["adequacy"]) == (ending, status), result


def test_the_first_failing_gate_gives_the_reason(project):
    result = project.doctor("--runs", 3, "--max-flake-rate", "1%", check=SIDE_EFFECT)
    assert result.ending == (14, "check_has_side_effects"), result
    assert (result.gates["idempotency"], result.gates["determinism"]) == ("fail", "fail")
