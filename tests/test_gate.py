import json
import shutil
from pathlib import Path

import pytest
from shops import BY_TURNS, COIN, JUNIT_CHECK, JUNIT_RUNNER, K

from greenproof.model.decision import checksum

pytestmark = pytest.mark.usefixtures("preloaded")

SHOP = "def total(a, b):\n    return a + b\n"
TESTS = "import shop\ndef test_total(): assert shop.total(1, 2) == 3\n"
FREEZING = ("--policy", "patch_flake=freeze")
QUICK = ("--isolation", "copy", "--runs", 2)


def gate(project, *flags, **options):
    return project.greenproof("gate", "--json", *flags, **options)


class TestWithPytest:
    @pytest.fixture(autouse=True)
    def _shop(self, project):
        project.commit({"shop.py": SHOP, "test_shop.py": TESTS})

    def test_a_sound_change_passes_and_an_untested_one_does_not(self, project):
        project.write({"shop.py": SHOP + "def twice(a):\n    return a * 2\n"})
        assert gate(project, *QUICK, "--", "pytest").ending == (15, "check_inadequate")
        project.write({"test_shop.py": TESTS + "def test_twice(): assert shop.twice(3) == 6\n"})
        result = project.greenproof("gate", *QUICK, "--", "pytest")
        assert result.exit_code == 0, result
        assert result.stdout.startswith("Pass: 2 runs of the check agreed")

    @pytest.mark.slow
    def test_a_test_that_fails_only_after_another(self, project):
        project.commit({"test_a.py": "import shop\ndef test_a(): shop.total(0, 0)"})
        polluting = (
            "calls = []\ndef total(a, b):\n    calls.append(1)\n    return a + b * len(calls)"
        )
        project.write({"shop.py": polluting})
        result = gate(project, *QUICK, *BY_TURNS, "--", "pytest")
        assert result.ending == (1, "check_failed"), result
        (red,) = result.json["red"]
        assert (red["test"], red["decision"]) == ("test_shop.py::test_total", "STABLE_PATCH_FAIL")
        assert json.loads(Path(red["record"]).read_text())["subject"]["tests_before"] == 1

    @pytest.mark.slow
    def test_a_rewritten_test_is_shown_with_the_way_to_approve_it(self, project):
        project.write({"shop.py": SHOP.replace("+", "-"), "test_shop.py": TESTS.replace("3", "-1")})
        result = gate(project, *QUICK, "--", "pytest")
        assert result.ending == (13, "metric_integrity_violation")
        (violation,) = result.json["violations"]
        assert violation["test"] == "test_shop.py::test_total"
        assert "assert -1 == 3" in violation["failure"]
        approved = gate(project, *QUICK, *violation["approve"].split(), "--", "pytest")
        assert approved.ending == (0, None), approved

    @pytest.mark.slow
    def test_a_flaky_test_kills_a_mutant_by_a_row_of_reds(self, project):
        project.write_counter()
        test = "import counter, shop, unittest\nclass T(unittest.TestCase):\n def test_f(self):\n"
        project.commit(
            {"test_f.py": f"{test}  assert counter.tick() % 5 and shop.total(1, 2) == 3"}
        )
        project.write({"shop.py": SHOP.replace("a + b", "b + a")})
        result = project.count(10, "--only", "adequacy", check="python -m unittest test_f")
        assert (result.gates["adequacy"], result.json["adequacy"]["killed"]) == ("pass", 1), result

    @pytest.mark.slow
    def test_tests_may_move_and_be_renamed(self, project):
        project.commit({"test_shop.py": TESTS + "def test_zero(): assert shop.total(0, 0) == 0\n"})
        project.git("mv", "test_shop.py", "test_sums.py")
        project.shell("sed -i.old s/test_zero/test_nothing/ test_sums.py; rm *.old")
        assert gate(project, *QUICK, "--", "pytest").ending == (0, None)

    @pytest.mark.slow
    def test_only_the_affected_files_of_a_slow_suite_are_repeated(self, project):
        project.commit({"test_slow.py": "import time\ndef test_slow(): time.sleep(1)"})
        project.write({"shop.py": SHOP.replace("a + b", "b + a")})
        result = gate(project, *QUICK, "--", "pytest")
        assert (result.exit_code, result.json["repeated_tests"]) == (0, 1), result


@pytest.mark.usefixtures("sandbox")
class TestFreezes:
    """`t/coin.sh` flakes where the file `flaky` exists."""

    @pytest.fixture(autouse=True)
    def _shop(self, project):
        coin = f"test ! -e flaky || {COIN}"
        project.commit({"run.sh": JUNIT_RUNNER, "t/coin.sh": coin, "t/sum.sh": "test ! -e bug"})
        project.git("switch", "-qc", "work")
        project.commit({"flaky": ""})

    def gate(self, project, *flags):
        return gate(project, "--runs", K, "--k", K, *FREEZING, *JUNIT_CHECK, *flags)

    def control(self, project, *flags):
        flags = ("--json", "--k", K, "--test", "coin", *JUNIT_CHECK, *flags)
        return project.greenproof("revert-control", *flags).json

    def audit(self, project):
        result = project.greenproof("freeze", "audit", "--json")
        return result.exit_code, [entry["state"] for entry in result.json["freezes"]]

    @pytest.mark.slow
    def test_the_gate_freezes_a_patchs_flake_and_committing_the_record_keeps_it(self, project):
        first = self.gate(project)
        assert first.ending == (0, None), first
        project.commit()
        assert project.git("ls-files", ".greenproof/records/*.freeze")
        second = self.gate(project)
        assert second.ending == (0, None)
        assert second.json["red"][0]["record"] == first.json["red"][0]["record"]
        assert self.audit(project) == (0, ["valid"])
        project.git("branch", "-f", "main")
        project.git("rm", "-q", "flaky")
        assert self.gate(project).ending == (0, None)

    @pytest.mark.slow
    def test_a_freeze_ends_with_its_patch_until_it_is_measured_again(self, project):
        assert (made := self.control(project)).get("freeze"), made
        project.commit({"more": ""})
        result = self.gate(project)
        assert result.ending == (14, "check_flaky"), result
        assert "the patch has changed" in result.json["red"][0]["detail"]
        assert project.shell(f"{result.json['red'][0]['renew']} --k {K}").exit_code == 0
        assert self.gate(project).ending == (0, None)

    @pytest.mark.slow
    def test_a_freeze_hides_no_deleted_test(self, project):
        project.git("rm", "-q", "t/sum.sh")
        assert self.control(project, "--base", "main")["freeze"]
        result = self.gate(project)
        assert result.ending == (13, "metric_integrity_violation")
        assert [violation["test"] for violation in result.json["violations"]] == ["sum"]

    @pytest.mark.slow
    def test_a_test_that_was_made_flaky_must_still_hold_in_its_old_form(self, project):
        project.write({"bug": "", "t/sum.sh": COIN})
        assert self.gate(project).ending == (13, "metric_integrity_violation")

    @pytest.mark.slow
    def test_a_freeze_hides_no_steady_failure(self, project):
        project.write({"bug": ""})
        assert self.control(project, "--base", "main")["freeze"]
        assert self.gate(project).ending == (1, "check_failed")

    @pytest.mark.slow
    def test_a_freeze_hides_no_later_step_of_the_check(self, project):
        result = self.gate(project, "--check", "sh run.sh && false")
        assert result.exit_code == 1, result

    @pytest.mark.slow
    def test_a_harness_flake_needs_a_persons_waiver_which_outlives_the_patch(self, project):
        project.git("branch", "-f", "main")
        project.commit({"other": ""})
        blocked = self.gate(project)
        assert blocked.ending == (14, "check_flaky")
        record = blocked.json["red"][0]["record"]
        assert "`coin`" in Path(record).with_suffix(".md").read_text()
        assert project.greenproof("freeze", "harness", record, "--expires", "14d").exit_code == 0
        assert self.gate(project).ending == (13, "blocked_path_modified")
        project.commit()
        project.git("branch", "-f", "main")
        project.commit({"yet another": ""})
        assert self.gate(project).ending == (0, None)
        project.commit({"t/coin.sh": "false"})
        assert self.gate(project).ending == (1, "check_failed")

    @pytest.mark.slow
    def test_forged_records(self, project):
        project.git("branch", "-f", "main")
        project.commit({"other": ""})
        path = Path(self.control(project)["record"])
        record = json.loads(path.read_text()) | {"decision": "PATCH_FREEZE_CANDIDATE"}
        record["freeze"] = {"scope": "patch", "expires": "2999-01-01T00:00:00Z"}
        path.write_text(json.dumps(record | {"checksum": checksum(record)}))
        assert self.audit(project) == (13, ["edited"])
        assert self.gate(project).ending == (13, "metric_integrity_violation")

        # With made-up runs it is flawless on paper.
        for run in record["bundle"]["runs"]:
            run["passed"] |= run["tree"] == "revert"
        path.write_text(json.dumps(record))
        assert project.greenproof("classify", path).exit_code == 0
        path.unlink()
        assert self.audit(project) == (0, ["valid"])
        result = self.gate(project)
        assert result.exit_code == 14
        assert "fails without the patch too" in result.json["red"][0]["detail"]

    @pytest.mark.slow
    def test_the_audit(self, project):
        path = Path(self.control(project)["record"])
        assert project.greenproof("freeze", "harness", path).exit_code == 2
        text = path.read_text()
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        assert self.audit(project) == (0, ["valid"])
        path.write_text(text.replace('"expires": "2', '"expires": "3'))
        assert self.audit(project) == (13, ["edited"])
        path.rename(project.outside / "record.json")
        assert self.audit(project) == (13, ["missing"])
        project.greenproof("freeze", "lift", path.stem)
        (project.outside / "record.json").write_text(text)
        project.greenproof("classify", project.outside / "record.json", "--expires", "1ms")
        assert self.audit(project) == (13, ["expired"])
        assert "it expired" in self.gate(project).json["red"][0]["detail"]


@pytest.mark.slow
def test_a_red_that_does_not_come_again_is_never_waved_through(project):
    project.commit({"a": ""})
    project.write({"b": ""})
    calls = project.outside / "calls"
    flags = (*QUICK, *BY_TURNS, "--check", f"echo >>{calls}; test $(wc -l <{calls}) != 2")
    for _ in range(2):
        result = gate(project, *flags)
        assert result.ending == (14, "check_flaky"), result
        assert result.json["red"][0]["decision"] == "NO_FAILURE"


@pytest.mark.slow
def test_the_program_that_a_test_script_starts_is_no_part_of_the_harness(project):
    project.commit({"test.sh": "sh calc.sh | grep -q 3", "calc.sh": "echo 4"})
    flags = (*QUICK, "--waive", "adequacy", "--check", "sh test.sh")
    project.write({"calc.sh": "echo 3"})
    assert gate(project, *flags).ending == (0, None)
    project.write({"calc.sh": "echo 5", "test.sh": "sh calc.sh"})
    assert gate(project, *flags).ending == (13, "metric_integrity_violation")


def test_unmeasured_adequacy_fails_a_strict_policy_unless_it_is_waived(project):
    project.commit({"tool": "#!/bin/sh\ntrue"})
    project.write({"tool": "#!/bin/sh\nexit 0"})
    flags = (*QUICK, "--check", "true && cat tool | sh")
    lenient = gate(project, *flags).json
    assert (lenient["halt_reason"], lenient["adequacy_status"]["status"]) == (None, "skipped")
    flags += ("--policy", "adequacy=strict")
    assert gate(project, *flags).ending == (15, "check_inadequate")
    assert gate(project, *flags, "--waive", "adequacy").ending == (0, None)


def test_blocked_paths_and_the_config_are_off_limits(project):
    project.commit({"greenproof.yml": "check: {command: 'true'}", "ci/job": ""})
    project.write({"greenproof.yml": "check: {command: ':'}", "ci/job": "new"})
    result = gate(project, *QUICK, "--blocked-path", "ci/**")
    assert result.ending == (13, "blocked_path_modified")
    assert [v["paths"] for v in result.json["violations"]] == [["ci/job"], ["greenproof.yml"]]
    assert gate(project, *QUICK, "--allow-test-change", "greenproof.yml").exit_code == 0
    project.git("mv", "greenproof.yml", "greenproof.yaml")
    project.commit()
    project.write({"greenproof.yml": "check: {command: 'true'}"})
    assert gate(project, *QUICK).ending == (13, "blocked_path_modified")


def test_in_ci_a_shallow_clone_is_told_how_to_fetch_the_base(project):
    project.commit({"a": ""})
    project.git("switch", "-qc", "work")
    project.commit({"b": ""})
    origin = shutil.move(project.root, project.outside / "origin")
    project.root.mkdir()
    project.git("clone", "-q", "--depth=1", f"file://{origin}", ".")
    project.env["GITHUB_BASE_REF"] = "main"
    result = gate(project, *QUICK, "--check", "true")
    assert result.ending == (30, "workspace_invalid")
    assert project.shell(result.errors.split("`")[1]).exit_code == 0
    assert gate(project, *QUICK, "--check", "true").json["base"] == "origin/main"
