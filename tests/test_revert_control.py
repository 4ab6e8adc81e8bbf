import json
import signal
from pathlib import Path

import pytest
from environments import layered_environment, site_packages
from shops import BY_TURNS, COIN, JUNIT_CHECK, JUNIT_RUNNER, K, alternating
from support import finish, wait_until

from greenproof.engine.reaper import project_mark
from greenproof.guest.plan import PROJECT_VARIABLE, RUN_VARIABLE

pytestmark = pytest.mark.usefixtures("sandbox", "preloaded")


def control(project, *flags, check="sh check.sh"):
    return project.greenproof("revert-control", "--json", "--check", check, *flags)


def freezes(project):
    return project.greenproof("freeze", "list", "--json").json["freezes"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "decision", "ending"),
    [
        ("false", "true", "NO_FAILURE", (0, None)),
        ("true", "false", "STABLE_PATCH_FAIL", (1, "check_failed")),
        (COIN, f"{COIN} # patched", "HARNESS_NOT_PATCH", (14, "check_flaky")),
        ("false", COIN, "PARENT_ALREADY_FAILS", (1, "check_failed")),
        ("true", COIN, "PATCH_FREEZE_CANDIDATE", (0, None)),
        ("true", "test -e ~/marker", "ENVIRONMENT_SKEW", (14, "check_not_hermetic")),
    ],
)
@pytest.mark.parametrize("committed", [True, False], ids=["committed", "uncommitted"])
def test_each_decision(project, before, after, decision, ending, committed):
    Path(project.env["HOME"], "marker").touch()
    project.commit({"check.sh": before})
    (project.commit if committed else project.write)({"check.sh": after})
    state, k = project.state(), K if COIN in after else 2
    result = control(project, "--k", k)
    assert (result.json["decision"], result.ending) == (decision, ending), result
    stored = json.loads(Path(result.json["record"]).read_text())
    assert stored == {key: result.json[key] for key in stored}
    assert len(stored["bundle"]["runs"]) == 4 * k
    assert stored["runners"] == ["local", "sandbox"]
    records = Path(result.json["record"]).parent
    assert all((records / name).is_file() for name in stored["attachments"])
    assert len(list(records.glob("*.freeze"))) == (decision == "PATCH_FREEZE_CANDIDATE")
    assert len(list(records.glob("*.md"))) == (decision == "HARNESS_NOT_PATCH")
    assert project.state() == state
    project.assert_nothing_left()


def test_a_pilot_chooses_k_and_fills_no_cell(project):
    project.commit({"check.sh": "true"})
    project.write({"check.sh": "false"})
    record = control(project).json
    assert (record["decision"], record["k"]) == ("STABLE_PATCH_FAIL", 5)
    assert record["subject"]["pilot_runs"] >= 40
    assert len(record["bundle"]["runs"]) == 20


def test_runner_b_starts_clean_and_shares_nothing(project):
    marks = f"~/mark {project.temp}/mark"
    project.commit({"check.sh": f"for f in {marks}; do test ! -e $f || exit 1; touch $f; done"})
    project.write({"other": ""})
    runs = control(project, "--k", 3, "--jobs", 1).json["bundle"]["runs"]
    assert {(run["runner_id"], run["passed"]) for run in runs} == {
        ("local", False),
        ("sandbox", True),
    }


def test_the_first_failing_test_is_judged_alone_and_the_picture_shows_it(project):
    project.commit({"run.sh": JUNIT_RUNNER, "t/a.sh": "true", "t/b.sh": "false"})
    project.write({"t/a.sh": "false"})
    result = project.greenproof("revert-control", "--k", 2, *JUNIT_CHECK)
    lines = [line.split() for line in result.stdout.splitlines()]
    assert result.stdout.startswith("A real failure: "), result
    assert lines[1] == ["a:", "STABLE_PATCH_FAIL"]
    assert ["A", "local", "FF", ".."] in lines
    assert ["B", "sandbox", "FF", ".."] in lines


@pytest.mark.slow
def test_seed_and_input_are_replayed_and_name_the_witness(project):
    project.commit({"check.sh": "true"})
    project.write({"check.sh": 'test "$GREENPROOF_SEED $(cat $GREENPROOF_INPUT)" != "0 bad"'})
    results = []
    for content in ("bad", "good"):
        (project.outside / "input").write_text(content)
        results.append(
            control(project, "--k", 2, "--seed", 0, "--input", project.outside / "input")
        )
    assert [result.json["decision"] for result in results] == ["STABLE_PATCH_FAIL", "NO_FAILURE"]
    assert results[0].json["witness_id"] != results[1].json["witness_id"]


@pytest.mark.slow
def test_hypothesis_first_failing_input_is_replayed_and_not_the_shrunk_one(
    project, hypothesis_environment
):
    log = project.outside / "inputs"
    project.activate(hypothesis_environment)
    test = f"""
        from hypothesis import given, strategies as st
        from shop import LIMIT
        @given(st.integers(0, 2**64))
        def test_small(n):
            with open({str(log)!r}, "a") as file:
                print(n, file=file)
            assert n * LIMIT < 2**70 + 12345678901234567
        """
    project.commit({"test_shop.py": test, "shop.py": "LIMIT = 0"})
    project.write({"shop.py": "LIMIT = 2**30 + 77"})
    result = control(project, *BY_TURNS, check="pytest -q")
    assert result.json["decision"] == "STABLE_PATCH_FAIL", result
    inputs = list(map(int, log.read_text().split()))
    first = next(n for n in inputs if n * (2**30 + 77) >= 2**70 + 12345678901234567)
    # A failing run tries it again for its report, and the old tree cannot write to this file.
    assert inputs[-8:] == [first] * 8
    assert result.json["subject"]["input_sha256"]


@pytest.mark.slow
def test_under_an_editable_install_each_tree_runs_its_own_code(project, plain_environment):
    environment = layered_environment(project.outside / "env", plain_environment)
    (site_packages(environment) / "shop.pth").write_text(f"{project.root}/src\n")
    project.activate(environment)
    test = "import shop\ndef test_ok(): assert shop.OK"
    project.commit({"src/shop.py": "OK = 1", "tests/test_shop.py": test})
    project.write({"src/shop.py": "OK = 0"})
    result = control(project, "--k", 2, check="python -m pytest -q")
    assert result.json["cells"] == {"patch": "STABLE_FAIL", "revert": "STABLE_PASS"}, result


@pytest.mark.slow
def test_a_flaky_pytest_test_runs_without_the_others(project):
    tests = "import shop\ndef test_first(): pass\ndef test_ok(): assert shop.turn()"
    project.commit({"test_shop.py": tests, "shop.py": "def turn(): return True"})
    project.write({"shop.py": alternating(project)})
    result = control(project, *BY_TURNS, "--k", 3, check="pytest -q")
    assert result.json["decision"] == "PATCH_FREEZE_CANDIDATE", result
    assert (result.json["test"], result.json["subject"]["tests_before"]) == (
        "test_shop.py::test_ok",
        0,
    )


class TestNoMeaningfulRevert:
    def refused(self, project, *flags, words):
        result = project.greenproof("revert-control", "--json", "--k", 2, *JUNIT_CHECK, *flags)
        assert result.ending == (30, "bundle_incomplete"), result
        assert words in result.json["reason"]
        assert Path(result.json["record"]).exists()

    @pytest.fixture(autouse=True)
    def _shop(self, project):
        project.commit({"run.sh": JUNIT_RUNNER, "t/a.sh": "true"})

    def test_a_root_or_merge_commit(self, project):
        self.refused(project, words="the root commit")
        project.git("switch", "-qc", "side")
        project.commit({"side": ""})
        project.git("switch", "-q", "main")
        project.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
        self.refused(project, words="--base")

    @pytest.mark.slow
    def test_a_test_that_the_parent_lacks_until_it_is_kept(self, project):
        project.write({"t/new.sh": "test ! -e bug", "bug": ""})
        self.refused(project, words="--keep")
        kept = project.greenproof("revert-control", "--json", "--k", 2, "--keep", "t", *JUNIT_CHECK)
        assert kept.json["cells"] == {"patch": "STABLE_FAIL", "revert": "STABLE_PASS"}

    def test_a_changed_lockfile_until_each_tree_is_set_up(self, project):
        project.commit({"uv.lock": "1", "t/a.sh": "grep -q 1 installed"})
        project.write({"uv.lock": "2"})
        self.refused(project, words="--setup")
        flags = ("--json", "--k", 2, "--setup", "cp uv.lock installed", *JUNIT_CHECK)
        result = project.greenproof("revert-control", *flags)
        assert result.json["cells"] == {"patch": "STABLE_FAIL", "revert": "STABLE_PASS"}

    def test_a_swap_file(self, project):
        project.write({"t/.a.sh.swp": ""})
        self.refused(project, words="t/.a.sh.swp")

    def test_a_matrix_that_the_budget_cuts_off(self, project):
        project.write({"t/a.sh": "sleep 0.1"})
        self.refused(project, "--k", 5000, "--time-budget", 1, words="--time-budget")


@pytest.mark.slow
def test_fixtures_that_setup_makes_differently_are_skew_unless_excluded(project):
    project.commit({"check.sh": "true", "fixtures/a": "1"})
    project.write({"fixtures/a": "2"})
    flags = ("--k", 2, "--setup", "echo $$ >fixtures/made.stamp")
    assert control(project, *flags).json["decision"] == "ENVIRONMENT_SKEW"
    excluded = control(project, *flags, "--fixture-exclude", "*.stamp")
    assert excluded.json["decision"] == "NO_FAILURE"


def test_without_a_sandbox_it_prints_the_ways_out(project):
    project.commit({"check.sh": "true"})
    project.write({"check.sh": "false"})
    (project.outside / "bwrap").write_text("#!/bin/sh\necho no user namespaces >&2; exit 1")
    (project.outside / "bwrap").chmod(0o755)
    project.env["PATH"] = f"{project.outside}:{project.env['PATH']}"
    refused = control(project, "--k", 2)
    assert refused.ending == (30, "isolation_unsatisfiable")
    assert "--runner-b copy" in refused.errors
    assert control(project, "--k", 2, "--runner-b", "copy").json["runners"] == ["local", "copy"]


@pytest.mark.slow
def test_a_kill_leaves_an_incomplete_record(project):
    calls = project.outside / "calls"
    project.commit({"check.sh": "true"})
    project.write({"check.sh": f"echo >>{calls}; [ $(wc -l <{calls}) -lt 8 ] || sleep 1000; false"})
    argv = [*project.program, "revert-control", *BY_TURNS, "--k", 9, "--check", "sh check.sh"]
    with project.started(argv) as process:
        wait_until(lambda: calls.exists() and len(calls.read_text()) >= 8)
        second = control(project, *BY_TURNS)
        process.send_signal(signal.SIGKILL)
        finish(process)
    assert "in use by another" in second.errors
    (path,) = (project.root / ".greenproof/records").glob("*.json")
    record = json.loads(path.read_text())
    assert (record["decision"], record["k"], record["freeze"]) == ("INCOMPLETE", 9, None)
    assert freezes(project) == []
    wait_until(lambda: not project.survivors())


def test_a_process_that_outlived_the_watchdog_too_disqualifies_runner_a(project):
    project.commit({"check.sh": "true"})
    project.write({"check.sh": "false"})
    marks = {PROJECT_VARIABLE: project_mark(project.root), RUN_VARIABLE: str(project.temp / "gone")}
    with project.started(["sleep", 1000], env=marks):
        assert "A process from an earlier run" in control(project, *BY_TURNS).json["reason"]


def test_runner_b_has_the_secret_that_a_test_needs(project):
    project.env["SHOP_API_TOKEN"] = "tok-5f2c9a17e4"
    project.commit({"check.sh": 'test -n "$SHOP_API_TOKEN"'})
    project.write({"check.sh": "false"})
    assert control(project, "--k", 2).json["decision"] == "STABLE_PATCH_FAIL"
