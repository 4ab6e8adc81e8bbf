"""The baseline, mostly on the scripted engine."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest
from shops import loop

import greenproof
from greenproof.agents.hook.stop import Turn
from greenproof.api.agents import may_stop
from greenproof.judge.disagreements import red
from greenproof.judge.excuses.baseline import NAME, Known
from greenproof.judge.excuses.rule import Excuses
from greenproof.model.findings import Dimension, Finding, violation

OLD, FLAKY = "tests/old::test", "tests/flaky::test"
EVERY_OTHER = "call % 2 == 0"


@pytest.fixture(autouse=True)
def _shop(project):
    project.commit({"tests/sum": "not has('bug')", "tests/old": "has('fix')"})


def doctor(scripted, **options):
    return scripted.api.doctor(
        **{"only": "determinism", "runs": 6, "no_adversarial": True} | options
    )


def adopt(project, scripted, files=None):
    project.commit(files)
    assert doctor(scripted, write_baseline=True).ok
    project.commit()


def recorded(project):
    return [entry["test"] for entry in json.loads((project.root / NAME).read_text())["known"]]


def named(verdict, key):
    return [entry["test"] for entry in verdict.to_json()["baseline"][key]]


def test_known_faults_pass_and_are_never_certified_and_a_new_one_fails(project, scripted):
    project.commit({"tests/flaky": EVERY_OTHER})
    assert doctor(scripted).reason == "check_flaky"
    assert doctor(scripted, write_baseline=True).ok
    assert recorded(project) == [FLAKY, OLD]
    verdict = doctor(scripted)
    assert (verdict.ok, verdict.view.headline.label) == (True, "Known faults")
    assert named(verdict, "known") == [OLD, FLAKY]
    assert not verdict.to_json()["probe"]["certified"]
    project.commit({"tests/new": EVERY_OTHER})
    verdict = doctor(scripted)
    assert verdict.reason == "check_flaky"
    assert {f.test: f.known for f in verdict.findings} == {
        FLAKY: True,
        OLD: True,
        "tests/new::test": False,
    }


def test_a_known_red_is_not_certified_and_a_new_red_leads_the_headline(project, scripted):
    adopt(project, scripted)
    assert not doctor(scripted, max_flake_rate=0.5).to_json()["probe"]["certified"]
    project.write({"bug": ""})
    assert doctor(scripted).view.headline.label == "Steadily red"


def test_a_change_cannot_put_its_own_fault_in(project, scripted):
    adopt(project, scripted)
    project.write({"tests/flaky": EVERY_OTHER})
    doctor(scripted, write_baseline=True)
    verdict = doctor(scripted)
    assert (verdict.reason, "once it is approved" in verdict.warnings[0]) == ("check_flaky", True)
    grown = scripted.gate().findings[0]
    assert (grown.culprits, bool(grown.approval_id)) == ((NAME,), True)


def test_only_what_was_measured_is_mended_and_the_file_then_shrinks(project, scripted):
    adopt(project, scripted, {"tests/flaky": EVERY_OTHER})
    project.write({"tests/flaky": "True"})
    assert named(doctor(scripted, runs=2), "mended") == []
    doctor(scripted, runs=2, write_baseline=True)
    assert recorded(project) == [FLAKY, OLD]
    assert named(doctor(scripted, runs=12), "mended") == [FLAKY]
    project.write({"fix": ""})
    assert named(scripted.gate(runs=9), "mended") == [OLD]
    doctor(scripted, runs=12, write_baseline=True)
    assert recorded(project) == []
    assert scripted.gate().ok


@pytest.mark.parametrize(("check", "mended"), [("scripted", [OLD]), ("a part", [])])
def test_a_test_is_gone_only_if_the_same_check_lacks_it(project, scripted, check, mended):
    adopt(project, scripted)
    (project.root / "tests/old").unlink()
    assert named(doctor(scripted, check=check), "mended") == mended


def test_an_entry_does_not_excuse_a_test_that_was_mended_and_is_broken_again(project, scripted):
    adopt(project, scripted)
    project.commit({"fix": ""})
    (project.root / "fix").unlink()
    assert scripted.gate().reason == "check_failed"


def test_the_gate_passes_over_a_known_red_and_over_nothing_else(project, scripted):
    project.write({"notes": ""})
    assert scripted.gate().reason == "check_failed"
    adopt(project, scripted)
    project.write({"notes": "more"})
    verdict = scripted.gate()
    (old,) = verdict.to_json()["red"]
    assert (verdict.ok, old["test"], old["known"], old["frozen"]) == (True, OLD, True, False)
    assert "1 red test known" in verdict.view.headline.sentence
    project.write({"bug": ""})
    assert scripted.gate().reason == "check_failed"
    project.write({"tests/old": "None", "tests/sum": "None"})
    assert {f.test for f in scripted.gate().findings} == {OLD, "tests/sum::test"}


def test_the_hook_names_what_is_known_and_what_is_mended(project, scripted):
    def stop():
        options = {"check": "scripted", "isolation": "copy", "jobs": 1, "runs": 2}
        return may_stop(
            Turn(project=project.root, cwd=project.root, session="", sent_back=False), None, options
        )

    adopt(project, scripted)
    project.write({"notes": ""})
    assert (stop().block, stop().message) == (
        "",
        f"Known in the baseline: {OLD} (red).",
    )
    project.write({"fix": ""})
    assert stop().message.startswith(f"Mended: {OLD}")
    project.write({"bug": ""})
    assert "tests/sum::test" in stop().block


def test_a_cancelled_doctor_writes_nothing(project, scripted):
    cancel = Event()
    cancel.set()
    assert doctor(scripted, write_baseline=True, cancel=cancel).reason == "interrupted"
    assert not (project.root / NAME).exists()


@pytest.mark.parametrize("text", ["<<<<<<< HEAD", "[]", '{"format_version": 1, "known": [1]}'])
def test_a_damaged_file_excuses_nothing_and_can_be_replaced(project, scripted, text):
    project.commit({"tests/flaky": EVERY_OTHER, NAME: text})
    verdict = doctor(scripted)
    assert (verdict.reason, "excuses nothing" in verdict.warnings[0]) == ("check_flaky", True)
    assert doctor(scripted, write_baseline=True).ok


def test_a_newer_file_is_not_overwritten(project, scripted):
    project.commit({NAME: '{"format_version": 2}'})
    with pytest.raises(greenproof.GreenproofError, match="Upgrade"):
        doctor(scripted, write_baseline=True)


def test_the_first_format_is_still_read(project, scripted):
    shutil.copy(Path(__file__).with_name("samples") / "baseline-format-1.json", project.root / NAME)
    project.commit({"tests/flaky": EVERY_OTHER})
    assert named(doctor(scripted), "known") == [OLD, FLAKY]


def fault(dimension, *culprits):
    return Finding(dimension=dimension, test=OLD, culprits=culprits, detail="")


@pytest.mark.parametrize(
    ("old", "new", "excused"),
    [
        (fault(Dimension.NETWORK, "a:1", "b:1"), fault(Dimension.NETWORK, "a:1"), True),
        (fault(Dimension.NETWORK, "a:1"), fault(Dimension.NETWORK, "a:1", "b:1"), False),
        (fault(Dimension.HASH_SEED), fault(Dimension.UNKNOWN), True),
        (fault(Dimension.HASH_SEED), fault(Dimension.TEST_ORDER), False),
        (fault(Dimension.CLOCK), fault(Dimension.UNKNOWN), False),
        (fault(Dimension.COVERAGE), fault(Dimension.COVERAGE), False),
        (violation("", test=OLD), violation("", test=OLD), False),
        (red(OLD, ""), red(OLD, ""), False),
        (red(OLD, ""), replace(red(OLD, ""), red_on_base=True), True),
        (red(OLD, ""), replace(red(OLD, "", [True, False]), red_on_base=True), False),
    ],
)
def test_what_an_entry_excuses(old, new, excused):
    entry = Known(
        id=old.id, dimension=old.dimension, test=OLD, detail="", check="", addresses=old.culprits
    )
    assert Excuses(baseline=(entry,)).apply(new).known is excused


@pytest.mark.slow
@pytest.mark.usefixtures("preloaded")
def test_a_known_fault_lets_a_loop_start(project):
    check = ("--check", "test ! -e left && touch left && test -e done")
    project.commit({"done": ""})
    only = ("--only", "idempotency", "--no-adversarial", "--runs", 1, "--isolation", "copy")
    assert loop(project, "true", *check, doctor=only).ending == (14, "check_has_side_effects")
    assert project.greenproof("doctor", "--write-baseline", *only, *check).exit_code == 0
    project.commit()
    result = loop(project, "true", *check, doctor=only)
    assert (result.exit_code, "Known faults" in result.warnings) == (0, True), result
