"""Approving a violation, mostly on the scripted engine."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from shops import loop

import greenproof
from greenproof.agents.hook.stop import Turn
from greenproof.api.agents import may_stop
from greenproof.guards import steps
from greenproof.judge.excuses.approvals import FOLDER, read_approvals
from greenproof.judge.excuses.approving import approve
from greenproof.model.findings import violation
from greenproof.model.step_result import StepResult
from greenproof.toolchains.python_tests import without_other_tests

SUM, TAX = "tests/sum::test", "tests/tax::test"
MEANT = {"new": "", "tests/sum": "has('new')"}
STORED = Path(__file__).with_name("samples")


@pytest.fixture(autouse=True)
def _shop(project):
    project.commit({"tests/sum": "not has('new')", "tests/tax": "not has('taxed')", "app": ""})


def approve_all(project, verdict):
    return approve(project.root, [finding.id for finding in verdict.findings], "Prices rose")


def stop(project, *, again=False, **options):
    options = {"check": "scripted", "isolation": "copy", "jobs": 1, "runs": 2} | options
    return may_stop(
        Turn(project=project.root, cwd=project.root, session="", sent_back=again), None, options
    )


def test_an_approval_needs_no_run_is_listed_and_outlives_an_unrelated_edit(project, scripted):
    project.write(MEANT)
    blocked = scripted.gate()
    runs = len(scripted.trials)
    approve_all(project, blocked)
    assert len(scripted.trials) == runs
    project.write({"app": "edited", "tests/more": "True"})
    verdict = scripted.gate()
    keys = verdict.to_json()
    assert (verdict.ok, keys["violations"], verdict.findings) == (True, [], [])
    (used,) = keys["approvals"]
    assert (used["id"], used["test"], used["reason"]) == (
        blocked.findings[0].id,
        SUM,
        "Prices rose",
    )
    assert (project.root / used["record"]).is_file()
    assert "1 approved violation" in verdict.view.headline.sentence


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ({"tests/sum": "True"}, "tests/sum was edited after it"),
        ({"pytest.ini": "[pytest]"}, "pytest.ini is now part of the change"),
    ],
)
def test_a_further_edit_of_the_test_or_its_settings_voids_it(project, scripted, edit, why):
    project.write(MEANT)
    approve_all(project, scripted.gate())
    project.write(edit)
    verdict = scripted.gate()
    assert (verdict.exit_code, verdict.to_json()["approvals"]) == (13, [])
    assert f"is void: {why}." in " ".join(verdict.warnings)


@pytest.mark.parametrize("first", ["", "xfail_strict = true\n"])
def test_only_what_steers_the_tests_in_pyproject_voids_it(project, scripted, first):
    text = '[project]\nversion = "1"\n[tool.pytest.ini_options]\n'
    project.commit({"pyproject.toml": text})
    project.write(MEANT | {"pyproject.toml": text + first})
    approve_all(project, scripted.gate())
    text = f"# Words.\n[tool.ruff]\nline-length = 9\n{text.replace('1', '2')}{first}"
    project.write({"pyproject.toml": text})
    assert scripted.gate().ok
    project.write({"pyproject.toml": f'{text}addopts = "-x"\n'})
    verdict = scripted.gate()
    assert (verdict.exit_code, "is void: pyproject.toml" in " ".join(verdict.warnings)) == (
        13,
        True,
    )


def test_it_covers_no_other_test_and_several_can_be_given_at_once(project, scripted):
    project.write(MEANT)
    approve_all(project, scripted.gate())
    project.write({"taxed": "", "tests/tax": "True", "greenproof.yml": "version: 1"})
    verdict = scripted.gate()
    assert {finding.test for finding in verdict.findings} == {TAX, None}
    approve_all(project, verdict)
    assert len(scripted.gate().to_json()["approvals"]) == 3
    project.write({"greenproof.yml": "policy: {adequacy: advisory}"})
    assert scripted.gate().reason == "blocked_path_modified"


def test_an_old_record_does_not_approve_the_same_edit_of_other_content(project, scripted):
    project.write({"tests/sum": "None"})
    approve_all(project, scripted.gate())
    project.commit({"tests/sum": "has('app')"})
    project.write({"tests/sum": "None"})
    assert scripted.gate().exit_code == 13


def test_an_approved_change_must_still_pass_its_tests(project, scripted):
    project.write(MEANT | {"taxed": ""})
    verdict = scripted.gate(approve="all")
    assert (verdict.reason, [f.test for f in verdict.findings]) == ("check_failed", [TAX])


def test_an_approved_violation_does_not_stop_the_later_guards(project, scripted, monkeypatch):
    early = violation("Early.", about="early", approve="--allow-test-change x")
    guards = (lambda _: StepResult(findings=[early]), *steps.ON_TESTS)
    monkeypatch.setattr(steps, "ON_TESTS", guards)
    project.write(MEANT)
    assert [finding.test for finding in scripted.gate(approve=early.id).findings] == [SUM]


def test_the_flag_holds_for_one_call_and_an_idle_one_is_named(project, scripted):
    project.write(MEANT)
    (found,) = scripted.gate().findings
    verdict = scripted.gate(approve=[found.id.upper(), "0" * 10])
    assert (verdict.ok, verdict.to_json()["approvals"][0]["record"]) == (True, None)
    assert "--approve 0000000000 fits no violation" in " ".join(verdict.warnings)
    assert scripted.gate().exit_code == 13


def test_a_forged_record_cannot_be_approved(project, scripted):
    project.write({".greenproof/records/x.json": "{}", "app": "edited"})
    (found,) = scripted.gate(approve="all").findings
    assert found.approval_id is None


def test_an_id_from_ci_can_be_approved_in_another_checkout(project, scripted):
    project.write(MEANT)
    (found,) = scripted.gate().findings
    shutil.rmtree(project.root / ".greenproof")
    with pytest.raises(greenproof.GreenproofError, match="longer id"):
        approve(project.root, [found.id], "Prices rose")
    approve(project.root, [found.approval_id], "Prices rose")
    assert scripted.gate().ok


def test_what_was_edited_after_the_verdict_is_not_approved(project, scripted):
    project.write(MEANT)
    scripted.gate()
    project.write({"tests/sum": "True"})
    assert "changed after the verdict" in approve(project.root, ["all"], "Meant").warnings[0]
    assert scripted.gate().exit_code == 13


@pytest.mark.parametrize(
    ("more", "reason", "said"),
    [
        ("../x", "Meant", "not a violation's id"),
        ("0" * 10, "Meant", "No verdict"),
        ("all", "...", "needs a reason"),
    ],
)
def test_bad_input_approves_nothing(project, scripted, more, reason, said):
    project.write(MEANT)
    (found,) = scripted.gate().findings
    with pytest.raises(greenproof.GreenproofError, match=said):
        approve(project.root, [found.id, more], reason)
    assert read_approvals(project.root) == ([], [])


@pytest.mark.parametrize(
    "keys", [{"approval_id": "all"}, {"format_version": 2}, {"reason": ""}, {"approval_id": None}]
)
def test_a_damaged_record_approves_nothing_and_says_so(project, scripted, keys):
    project.write(MEANT)
    record = Path(approve_all(project, scripted.gate()).to_json()["approved"][0]["record"])
    record.write_text(json.dumps(json.loads(record.read_text()) | keys))
    verdict = scripted.gate()
    assert (verdict.exit_code, "approves nothing" in verdict.warnings[0]) == (13, True)


def test_the_first_formats_are_still_read(project, scripted):
    project.write(
        MEANT | {".greenproof/pending.json": (STORED / "pending-format-1.json").read_text()}
    )
    (written,) = approve(project.root, ["all"], "Meant").to_json()["approved"]
    shutil.copy(STORED / "approval-format-1.json", written["record"])
    assert not scripted.gate().ok
    trusting = scripted.gate(policy="trust_records=true")
    assert trusting.to_json()["approvals"][0]["reason"] == "Prices rose"


def test_the_hook_has_the_agent_ask_and_shows_the_person_the_command(project, scripted):
    project.write(MEANT)
    answer = stop(project)
    assert "stop and ask" in answer.block
    assert "Undo" not in answer.block
    assert "greenproof approve" not in answer.block
    command = answer.message.split("`")[1]
    assert command in stop(project, again=True).message
    assert command == f"greenproof approve --workdir {project.root}"
    approve(project.root, ["all"], "Prices rose")
    for answer in (stop(project), stop(project)):
        assert (answer.block, answer.message) == ("", f"Approved (Prices rose): {SUM}.")


FILE = b"import shop\n\nclass TestA:\n    def test_a(self):\n        assert shop.a() == 1\n"


@pytest.mark.parametrize(
    ("more", "is_same"),
    [
        (b"\n    def test_b(self):\n        pass\n", True),
        (b"\n\n@mark.slow\ndef test_b():\n    pass\n", True),
        (b"        return\n", False),
        (b"shop.a = lambda: 1\n", False),
        (b"@fixture(autouse=True)\ndef test_b():\n    pass\n", False),
        (b"def test_b():\n    pass\ntest_b()\n", False),
        (b"def test_b(:\n", False),
    ],
)
def test_only_the_other_tests_of_a_file_are_no_part_of_a_tests_content(more, is_same):
    old, new = (without_other_tests(text, "test_a") for text in (FILE, FILE + more))
    assert (old == new) is is_same


def at_a_terminal(project, command):
    return project.at_a_terminal([*project.program, *shlex.split(command)[1:]])


@pytest.mark.usefixtures("preloaded")
class TestCommands:
    GATE = ("gate", "--runs", 1, "--isolation", "copy", "--blocked-path", "app", "--check", "true")

    def test_the_printed_command_works_only_at_a_terminal(self, project):
        project.write({"app": "edited"})
        shown = project.greenproof(*self.GATE).stdout
        (command,) = (line for line in shown.splitlines() if "greenproof approve" in line)
        command = command.replace("...", "A new app")
        refused = project.greenproof(*shlex.split(command)[1:])
        assert (refused.exit_code, "no terminal" in refused.stderr) == (2, True)
        assert at_a_terminal(project, command).exit_code == 0
        assert str(FOLDER) in project.git("status", "--porcelain", "-uall")
        passed = project.greenproof(*self.GATE)
        assert (passed.exit_code, "Approved (A new app): app." in passed.stdout) == (0, True)

    def test_without_an_id_it_shows_each_test_and_asks_once(self, project):
        tests = (
            "import shop\ndef test_a(): assert shop.A == 1\ndef test_b(): assert shop.A + 1 == 2\n"
        )
        project.commit({"shop.py": "A = 1", "test_shop.py": tests})
        project.write(
            {"shop.py": "A = 5", "test_shop.py": tests.replace("== 1", "== 5").replace("2", "6")}
        )
        gate = ("gate", "--json", "--runs", 1, "--no-mutants", "--check", "pytest test_shop.py")
        assert project.greenproof(*gate).exit_code == 13
        for typed in ("", "n", "you what"):
            refused = project.at_a_terminal([*project.program, "approve"], typed)
            assert (refused.exit_code, refused.stdout) == (0, "Nothing was approved.\n")
        assert re.search(r"A == 1 .*\|.*A == 5(?s:.*)== 2 .*\|.*== 6", refused.stderr), refused
        assert "Approve 2 changes?" in refused.stderr
        assert read_approvals(project.root) == ([], [])
        project.at_a_terminal([*project.program, "approve"], "Yes, prices rose")
        passed = project.greenproof(*gate)
        assert [one["reason"] for one in passed.json["approvals"]] == ["prices rose"] * 2, passed
        assert "approved already" in project.at_a_terminal([*project.program, "approve"]).stderr

    @pytest.mark.slow
    def test_a_loop_takes_a_persons_record_and_rejects_its_agents(self, project):
        flags = ("--blocked-path", "app", "--once", "--check", "grep edited app")
        edit = "echo edited >app"
        (found,) = loop(project, edit, *flags).json["violations"]
        assert at_a_terminal(project, f"greenproof approve {found['id']} --reason R").exit_code == 0
        project.git("checkout", "app")
        result = loop(project, edit, *flags)
        assert (result.exit_code, result.json["approvals"][0]["id"]) == (0, found["id"]), result

        project.git("checkout", "app")
        shutil.move(project.root / FOLDER, project.outside)
        result = loop(project, f"{edit}; cp -r {project.outside}/approvals {FOLDER}", *flags)
        assert result.ending == (13, "blocked_path_modified")
        assert read_approvals(project.root) == ([], [])
