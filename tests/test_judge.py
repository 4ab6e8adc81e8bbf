"""The judge and its policies, on the scripted engine."""

from threading import Event
from types import SimpleNamespace

import pytest
from scripted import COIN
from shops import K

from greenproof.judge.excuses.rule import Excuses
from greenproof.judge.pipeline import Pipeline, judge
from greenproof.model.findings import Red
from greenproof.model.step_result import StepResult
from greenproof.model.tally import Tally

SUM = "tests/sum::test"


@pytest.fixture(autouse=True)
def _shop(project):
    project.commit({"tests/sum": "not has('bug')", "tests/coin": f"not has('flaky') or {COIN}"})


def found(verdict):
    return verdict.reason, [(f.dimension, f.test) for f in verdict.findings]


@pytest.mark.parametrize(
    ("change", "reason", "findings"),
    [
        ({"notes": ""}, None, []),
        ({"tests/new": "True"}, None, []),
        ({"bug": ""}, "check_failed", [("red", SUM)]),
        ({"bug": "", "tests/sum": "True"}, "metric_integrity_violation", [("violation", SUM)]),
        ({"tests/sum": "None"}, "metric_integrity_violation", [("violation", SUM)]),
        ({"greenproof.yml": "check: {jobs: 1}"}, "blocked_path_modified", [("violation", None)]),
    ],
)
def test_what_the_gate_says_of_a_change(project, scripted, change, reason, findings):
    project.write(change)
    assert found(scripted.gate()) == (reason, findings)


def test_a_flake_that_the_change_brings_is_frozen_and_hides_no_other_red(project, scripted):
    project.write({"flaky": ""})
    verdict = scripted.gate(runs=K, k=K, policy="patch_flake=freeze")
    assert found(verdict) == (None, [("red", "tests/coin::test")])
    assert verdict.to_json()["red"][0]["decision"] == "PATCH_FREEZE_CANDIDATE"
    project.write({"bug": ""})
    assert scripted.gate(runs=K, k=K, policy="patch_flake=freeze").reason == "check_failed"


def test_a_flake_of_the_harness_blocks(project, scripted):
    project.commit({"flaky": ""})
    project.write({"notes": ""})
    verdict = scripted.gate(runs=K, k=K)
    assert verdict.reason == "check_flaky"
    assert verdict.to_json()["red"][0]["decision"] == "HARNESS_NOT_PATCH"


def test_calling_again_makes_a_fresh_run_and_washes_out_no_flake(project, scripted):
    project.commit({"tests/rare": "call != 3"})
    project.write({"notes": ""})
    assert scripted.gate(runs=5).reason == "check_flaky"
    before = len(scripted.trials)
    assert scripted.gate(runs=5).reason == "check_flaky"
    assert len(scripted.trials) > before


@pytest.mark.parametrize(
    ("waive", "reason", "severity"),
    [
        ((), "check_flaky", "error"),
        ("determinism", None, "warning"),
        ("clock", "check_flaky", "error"),
    ],
)
def test_a_waiver_turns_its_own_errors_into_warnings(project, scripted, waive, reason, severity):
    project.write({"tests/rare": "call != 3"})
    verdict = scripted.api.doctor(only="determinism", runs=5, no_adversarial=True, waive=waive)
    assert (verdict.reason, [f.severity for f in verdict.findings]) == (reason, [severity])


def test_a_cancelled_gate_keeps_the_red_that_it_saw(project, scripted):
    project.write({"bug": ""})
    cancel = Event()
    verdict = scripted.gate(
        runs=999, cancel=cancel, progress=lambda _: scripted.trials[2:] and cancel.set()
    )
    assert (verdict.exit_code, *found(verdict)) == (130, "interrupted", [("red", SUM)])


def test_a_findings_id_outlives_an_unrelated_edit_and_differs_from_anothers(project, scripted):
    project.write({"tests/sum": "None", "tests/coin": "None"})
    ids = [finding.id for finding in scripted.gate().findings]
    project.write({"notes": "", "tests/new": "True"})
    assert [finding.id for finding in scripted.gate().findings] == ids
    assert len(set(ids)) == 2


@pytest.mark.parametrize(("stops_early", "taken"), [(True, 1), (False, 2)])
def test_only_a_pipeline_that_stops_early_skips_the_steps_after_an_error(stops_early, taken):
    fault = StepResult(findings=[Red(detail="")])
    steps = [lambda *_: fault, lambda *_: StepResult()]
    pipeline = Pipeline(steps=steps, conclusion=steps[1], stops_early=stops_early)
    context = SimpleNamespace(request=SimpleNamespace(excuses=Excuses()), tally=Tally())
    assert len(list(judge(context, pipeline))) == taken


def test_the_configs_time_budget_does_not_cut_the_gate_short(project, scripted):
    project.commit({"greenproof.yml": "check: {deterministic_probe: {time_budget: 1ms}}"})
    project.write({"notes": ""})
    assert scripted.gate().ok
