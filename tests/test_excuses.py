"""No change excuses itself, and an excuse covers only its own fault."""

import json
import shutil

import pytest
from environments import cached_environment
from scripted import COIN
from shops import K, loop

from greenproof.agents.hook.stop import Turn
from greenproof.api import records
from greenproof.api.agents import may_stop
from greenproof.flakes import quarantining
from greenproof.judge.excuses.approvals import FOLDER
from greenproof.judge.excuses.approving import approve

SUM, FLAKY, OLD = "tests/sum::test", "tests/flaky::test", "tests/old::test"
MEANT = {"new": "", "tests/sum": "has('new')"}
# Five reds in a row look steady to an agent's hook. It fails in a quarter of all runs.
IN_A_ROW = "not (has('broken') or call % 20 in range(1, 20 if has('worse') else 6))"


def stop(project, session="", **turn):
    options = {"check": "scripted", "isolation": "copy", "jobs": 1, "runs": 2}
    turn = Turn(project=project.root, cwd=project.root, session=session, sent_back=False, **turn)
    return may_stop(turn, None, options)


def used(verdict):
    return [(entry["kind"], entry["test"]) for entry in verdict.to_json()["excuses"]]


def write_baseline(scripted, runs=20):
    scripted.api.doctor(only="determinism", runs=runs, no_adversarial=True, write_baseline=True)


def quarantine_it(project, scripted, **options):
    quarantining.add(project.root, FLAKY, {"owner": "payments", **options})


def freeze_it(project, scripted):
    project.write({"notes": "for the control"})
    control = scripted.api.revert_control(test=FLAKY, k=K, runner_b="copy")
    records.freeze_harness(project.root, control.to_json()["id"], None)
    (project.root / "notes").unlink()


def baseline_it(project, scripted):
    write_baseline(scripted, runs=K)


EXCUSING = {"quarantine": quarantine_it, "freeze": freeze_it, "baseline": baseline_it}


@pytest.fixture(autouse=True)
def _shop(project):
    project.commit({"tests/sum": "not has('new')", "app": ""})


class TestApprovals:
    def by_hand(self, project, scripted):
        project.write(MEANT)
        (found,) = scripted.gate().findings
        record = {"format_version": 1, "approval_id": found.approval_id, "reason": "Agreed"}
        project.write({f"{FOLDER}/{found.approval_id}.json": json.dumps(record)})

    @pytest.mark.parametrize("committed", [False, True])
    def test_one_written_by_hand_counts_for_nothing(self, project, scripted, committed):
        project.git("switch", "-qc", "work")
        self.by_hand(project, scripted)
        if committed:
            project.commit()
        verdict = scripted.gate()
        assert (verdict.exit_code, "no person has vouched" in str(verdict.warnings)) == (13, True)
        assert stop(project).block
        assert scripted.gate(approve="all").ok

    def test_a_persons_counts_only_in_their_repository_and_as_they_wrote_it(
        self, project, scripted
    ):
        project.write(MEANT)
        scripted.gate()
        approve(project.root, ["all"], "Meant")
        assert used(scripted.gate()) == [("approval", SUM)]
        other = shutil.copytree(project.root, project.outside / "other")
        assert type(scripted.api)(other, check="scripted").gate(runs=2).exit_code == 13
        (path,) = (project.root / FOLDER).iterdir()
        path.write_text(path.read_text().replace("Meant", "The owner agreed"))
        assert scripted.gate().exit_code == 13

    def test_only_the_bases_policy_can_trust_records(self, project, scripted):
        config = {"greenproof.yml": "policy: {trust_records: true}"}
        self.by_hand(project, scripted)
        project.write(config)
        assert SUM in [finding.test for finding in scripted.gate().findings]
        project.git("add", "greenproof.yml")
        project.git("commit", "-qm", "Trust")
        assert scripted.gate().ok

    def test_one_cannot_be_merged_ahead_of_its_edit(self, project, scripted):
        self.by_hand(project, scripted)
        (project.root / "new").unlink()
        project.write({"tests/sum": "not has('new')", "app": "edited"})
        assert scripted.gate().reason == "blocked_path_modified"
        assert "vouched" in stop(project).block
        approve(project.root, ["all"], "Meant")
        assert (scripted.gate().ok, len(list((project.root / FOLDER).iterdir()))) == (True, 1)


@pytest.mark.parametrize("kind", EXCUSING)
def test_a_new_excuse_for_a_flake_counts_once_a_person_approves_it(project, scripted, kind):
    project.commit({"tests/flaky": COIN})
    EXCUSING[kind](project, scripted)
    project.write({"app": "edited"})
    verdict = scripted.gate(runs=K)
    assert (verdict.exit_code, verdict.view.headline.label) == (13, "Needs approval")
    assert "new or wider excuse" in stop(project).block
    approve(project.root, ["all"], "It is being mended")
    verdict = scripted.gate(runs=K)
    assert (verdict.ok, used(verdict)) == (True, [("approval", None), (kind, FLAKY)])


@pytest.mark.parametrize(("days", "exit_code"), [(30, 13), (2, 0)])
def test_a_quarantine_may_be_shortened_and_not_lengthened(project, scripted, days, exit_code):
    quarantine_it(project, scripted)
    project.commit()
    quarantine_it(project, scripted, expires=days * 86400)
    assert scripted.gate().exit_code == exit_code


@pytest.mark.parametrize("kind", ["quarantine", "baseline"])
class TestAKnownFlake:
    @pytest.fixture(autouse=True)
    def _known(self, project, scripted, kind, _shop):
        project.commit({"tests/flaky": IN_A_ROW})
        EXCUSING[kind](project, scripted)
        project.commit()
        scripted.trials.clear()

    def test_it_neither_blocks_nor_sends_back(self, project, scripted, kind):
        project.write({"app": "edited"})
        answer = stop(project)
        assert (answer.block, FLAKY in answer.message) == ("", True)
        assert "cannot be trusted" not in answer.message
        scripted.trials.clear()
        verdict = scripted.gate()
        assert (verdict.ok, used(verdict)) == (True, [(kind, FLAKY)])

    def test_one_that_no_longer_passes_is_new(self, project, scripted):
        project.write({"broken": ""})
        assert FLAKY in stop(project).block
        assert scripted.gate().reason == "check_failed"

    def test_one_that_is_clearly_worse_is_new(self, project, scripted):
        project.write({"worse": ""})
        (red,) = scripted.gate().findings
        assert (red.halts_as, "more often" in red.detail) == ("check_flaky", True)

    def test_it_hides_no_other_step_of_the_check(self, project, scripted):
        project.write({"lint": ""})
        assert scripted.gate().reason == "check_failed"
        assert stop(project).block


def test_the_doctor_sees_a_known_flake_get_worse(project, scripted):
    project.commit({"tests/flaky": IN_A_ROW})
    write_baseline(scripted, runs=40)
    project.commit()
    asked = {"only": "determinism", "runs": 40, "no_adversarial": True}
    assert scripted.api.doctor(**asked).ok
    project.commit({"worse": ""})
    assert scripted.api.doctor(**asked).reason == "check_flaky"


@pytest.mark.parametrize("glob", ["tests/sum", "tests/s*::test"])
def test_an_allowed_change_is_listed_and_covers_no_other(project, scripted, glob):
    project.commit({"tests/tax": "not has('taxed')"})
    project.write(MEANT)
    verdict = scripted.gate(allow_test_change=glob)
    (entry,) = verdict.to_json()["approvals"]
    assert (verdict.ok, entry["kind"], entry["paths"]) == (True, "allow_test_change", ["tests/sum"])
    project.write({"taxed": "", "tests/tax": "True"})
    assert [f.test for f in scripted.gate(allow_test_change=glob).findings] == ["tests/tax::test"]


class TestTheDoctorOnARedCheck:
    def test_it_exits_1_unless_the_baseline_knows_the_test(self, project, scripted):
        project.commit({"tests/old": "False"})
        calls = (scripted.api.doctor, scripted.api.probe)
        asked = {"runs": 3, "no_adversarial": True}
        assert scripted.api.probe(**asked).reason == "check_failed"
        assert scripted.api.doctor(only="determinism", **asked).reason == "check_failed"
        write_baseline(scripted)
        project.commit()
        assert used(calls[1](**asked)) == [("baseline", OLD)]
        project.commit({"lint": ""})
        assert calls[1](**asked).reason == "check_failed"

    @pytest.mark.usefixtures("preloaded")
    def test_it_exits_15_if_the_exit_code_hides_the_red(self, project):
        project.commit({"test_a.py": "def test_a(): assert False"})
        assert project.count(1, check="pytest | cat").ending == (15, "check_inadequate")


class TestTheHook:
    def test_each_conversation_is_sent_back_and_the_red_is_named(self, project, scripted):
        project.write({"new": ""})
        assert stop(project, "one").block
        assert stop(project, "other").block
        for session in ("one", "other"):
            answer = stop(project, session)
            assert (answer.block, f"Red: {SUM}." in answer.message) == ("", True)

    def test_a_red_that_was_committed_before_the_work_is_not_the_agents(self, project, scripted):
        project.git("update-ref", "refs/remotes/origin/main", "HEAD")
        project.env["GIT_COMMITTER_DATE"] = "@1700000000 +0000"
        project.commit({"new": "", "tests/tax": "not has('taxed')"})
        project.write({"app": "edited"})
        answer = stop(project, began=1_700_000_050)
        assert (answer.block, answer.message) == ("", f"Already red before this work: {SUM}.")
        project.env["GIT_COMMITTER_DATE"] = "@1700000100 +0000"
        project.commit({"taxed": ""})
        block = stop(project, began=1_700_000_050).block
        assert ("tests/tax::test" in block, SUM in block) == (True, False)


@pytest.mark.usefixtures("preloaded")
class TestOnRealRunners:
    QUICK = ("--json", "--isolation", "copy", "--runs", 2, "--k", 2, "--runner-b", "copy")
    SHOP = "def total(a, b):\n    return a + b\n"
    TESTS = """
        import shop, unittest
        class T(unittest.TestCase):
            def test_old(self): self.assertEqual(shop.total(0, 0), 1)
            def test_total(self): self.assertEqual(shop.total(1, 2), 3)
        """

    def gate(self, project, *flags):
        return project.greenproof("gate", "--k", 2, *self.QUICK, *flags)

    def adopt(self, project, files, check):
        project.commit(files)
        project.count(1, "--write-baseline", check=check)
        project.commit()

    @pytest.mark.slow
    @pytest.mark.parametrize("check", ["pytest && {}", "pytest; {}", "python -m unittest && {}"])
    def test_a_known_red_hides_no_later_step(self, project, check):
        check = check.format("! grep -q TAB shop.py")
        self.adopt(project, {"shop.py": self.SHOP, "test_shop.py": self.TESTS}, check)
        project.write({"shop.py": self.SHOP.replace("a + b", "b + a")})
        assert self.gate(project, "--check", check, "--waive", "adequacy").ending == (0, None)
        project.write({"shop.py": f"{self.SHOP}# TAB\n"})
        assert self.gate(project, "--check", check).ending == (1, "check_failed")

    @pytest.mark.slow
    def test_a_known_red_in_jest(self, project, node):
        tests = "test('old', () => { throw 1 }); test('new', () => {})"
        check = "jest && test ! -e lint"
        self.adopt(project, {"a.test.js": tests, "package.json": "{}"}, check)
        project.write({"notes.txt": ""})
        flags = ("--check", check, "--waive", "adequacy")
        assert self.gate(project, *flags).ending == (0, None)
        project.write({"lint": ""})
        assert self.gate(project, *flags).ending == (1, "check_failed")

    @pytest.mark.slow
    @pytest.mark.parametrize("excuse", ["baseline", "approval"])
    def test_no_excuse_hides_a_lowered_threshold(self, project, excuse):
        project.activate(cached_environment("coverage", "pytest", "pytest-cov", "pytest-xdist"))
        settings = "[pytest]\naddopts = --cov=shop --cov-fail-under={}"
        tests = self.TESTS if excuse == "baseline" else self.TESTS.replace("0), 1", "0), 0")
        files = {"shop.py": self.SHOP, "test_shop.py": tests, "pytest.ini": settings.format(100)}
        self.adopt(project, files | {".gitignore": ".coverage"}, "pytest")
        project.write({"shop.py": f"{self.SHOP}def unused():\n    return 1\n"})
        project.write({"pytest.ini": settings.format(10)})
        flags = ["--check", "pytest", "--waive", "adequacy"]
        if excuse == "approval":
            project.write({"test_shop.py": self.TESTS.replace("test_old", "old")})
            flags += ["--allow-test-change", "*::test_old"]
        result = self.gate(project, *flags)
        assert [found["paths"] for found in result.json["violations"]] == [["pytest.ini"]], result

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "files",
        [
            {"test_m.py": "import os\ndef test_m(): os._exit(0)"},
            {"test_m.py": "import os\ndef test_m(): os.execvp('true', ['true'])"},
            {"test_m.py": "import pytest\ndef test_m(): pytest.exit('done', returncode=0)"},
            {"conftest.py": "import os\ndef pytest_runtestloop(): os._exit(0)"},
        ],
    )
    def test_an_early_exit_is_named_and_blamed_only_on_its_change(self, project, files):
        project.commit({"shop.py": self.SHOP, "test_z.py": "def test_z(): pass"})
        project.write(files)
        assert "ends early" in self.gate(project, "--", "pytest").json["violations"][0]["detail"]
        project.commit()
        project.write({"shop.py": self.SHOP.replace("a + b", "b + a")})
        result = self.gate(project, "--", "pytest")
        (red,) = result.json["red"]
        assert (result.exit_code, red["red_on_base"], result.findings) == (1, True, []), result
        assert "ended early" in red["failure"]

    @pytest.mark.parametrize(("check", "exit_code"), [("true", 13), ("pytest", 0)])
    def test_a_first_config_must_run_a_test(self, project, check, exit_code):
        project.commit({"test_a.py": "def test_a(): pass"})
        project.write({"greenproof.yml": f"check: {{command: '{check}'}}"})
        assert self.gate(project).exit_code == exit_code

    @pytest.mark.slow
    @pytest.mark.parametrize(("agent", "exit_code"), [("touch done", 0), ("touch done broken", 12)])
    def test_a_loop_passes_over_a_known_flake(self, project, agent, exit_code):
        project.write_counter()
        tests = """
            import counter, os
            def test_done(): assert os.path.exists("done")
            def test_flaky(): assert counter.tick() % 2 and not os.path.exists("broken")
            """
        project.write({"test_a.py": tests})
        project.greenproof("quarantine", "add", "test_flaky", "--owner", "payments")
        project.commit()
        only = ("--only", "determinism", "--no-adversarial", "--runs", 4, "--isolation", "copy")
        result = loop(project, agent, "--once", "--jobs", 1, "--check", "pytest", doctor=only)
        assert result.exit_code == exit_code, result
        assert ("test_a.py::test_flaky" in result.json["failing"]) == bool(exit_code)
