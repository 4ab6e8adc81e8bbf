"""What was released keeps working: things may be added, and never lost.

These tests know only the command line and `greenproof.__all__`. Never edit released.json to make
one pass.
"""

import json
import shutil
from pathlib import Path

import pytest
from contract.scenarios import SAMPLES, SCENARIOS
from contract.surface import RELEASED, commands, documented_exit_codes, python_names, shape
from environments import ROOT

pytestmark = pytest.mark.usefixtures("preloaded")
released = json.loads(RELEASED.read_text())
REMOVED = ("--bind-claude-home", "--exec-network", "--claude")


@pytest.mark.slow
def test_each_command_and_flag_is_still_there(project):
    now = commands(project)
    for command, flags in released["commands"].items():
        kept = {flag: value for flag, value in flags.items() if flag not in REMOVED}
        assert kept.items() <= now[command].items(), command


def test_the_changelog_names_each_flag_that_was_removed():
    assert [flag for flag in REMOVED if flag not in (ROOT / "CHANGELOG.md").read_text()] == []


def test_each_halt_reason_has_its_exit_code_in_the_manual():
    assert released["exit_codes"].items() <= documented_exit_codes(ROOT).items()


@pytest.mark.slow
@pytest.mark.parametrize("scenario", released["answers"])
def test_each_answer_keeps_its_ending_and_its_keys(project, scenario):
    results = dict(SCENARIOS[scenario](project))
    for name, then in released["answers"][scenario].items():
        result = results[name]
        ending = [result.exit_code, result.json.get("status"), result.json.get("halt_reason")]
        assert ending == then["ending"], (name, result)
        assert set(then["keys"]) - shape(result.json) == set(), (name, result)


def test_each_call_of_a_python_name_still_fits():
    now = python_names()
    for name, then in released["python"].items():
        assert name in now
        if not isinstance(then, list):
            assert now[name] == then, name
            continue
        by_position = [parameter for parameter in then if parameter[1] != "KEYWORD_ONLY"]
        assert now[name][: len(by_position)] == by_position, name
        assert all(parameter in now[name] for parameter in then), name
        added = [parameter for parameter in now[name] if parameter not in then]
        assert all(default or kind.startswith("VAR") for _, kind, default in added), name


def test_the_stored_receipt_resumes_with_its_own_flags(project):
    project.commit({"a": ""})
    shutil.copytree(SAMPLES / "state", project.root / ".greenproof")
    result = project.greenproof("run", "--resume", "--json")
    assert result.ending == (0, "success_condition_met"), result
    assert (project.root / "done").exists()


@pytest.mark.slow
def test_each_flag_that_a_receipt_stores_is_understood_when_it_resumes(project):
    project.commit({"a": ""})
    receipt = project.root / ".greenproof/runs/flags/receipt.jsonl"
    receipt.parent.mkdir(parents=True)
    shutil.copy(RELEASED.with_name("receipt.jsonl"), receipt)
    result = project.greenproof("run", "--resume", "--json")
    assert result.ending == (7, "success_condition_met"), result
    start, *later = map(json.loads, Path(result.json["receipt"]).read_text().splitlines())
    (resume,) = (entry for entry in later if entry["event"] == "resume")
    del start["flags"]["exec_network"]
    assert start["flags"].items() <= resume["flags"].items()
