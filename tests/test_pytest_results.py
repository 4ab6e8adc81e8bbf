"""Per-test results from a real pytest, in an environment that knows nothing of greenproof."""

import pytest
from support import PASSING_TEST, on_both_releases, require_program

pytestmark = pytest.mark.usefixtures("preloaded")

FLAKY_BEHIND_A_RED = """
    import counter

    def test_broken():
        assert False

    def test_flaky():
        assert counter.tick() % 2, "an even tick"
    """
RETRIED = """
    attempts = []

    def test_retried():
        attempts.append(1)
        assert len(attempts) > 1, "the first attempt"
    """


def assert_only_flake(result, test):
    assert result.ending == (14, "check_flaky"), result
    assert [finding["test"] for finding in result.findings] == [test]


@pytest.fixture
def masked_flake(project):
    """Every run exits 1, so only per-test results can show the flake."""
    project.write_counter()
    project.write({"test_a.py": FLAKY_BEHIND_A_RED})


@pytest.mark.slow
def test_doctor_passes_a_clean_suite_and_changes_nothing(project, isolation):
    project.commit({"test_a.py": PASSING_TEST})
    before = project.state()
    result = project.doctor("--runs", 2, "--isolation", isolation, "--", "pytest", "-q")
    result.assert_steadily_green()
    assert (result.json["results_from"], result.json["isolation"]) == ("pytest", isolation)
    assert (result.gates["idempotency"], result.gates["determinism"]) == ("pass", "pass")
    assert project.state() == before
    assert project.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.usefixtures("masked_flake")
@pytest.mark.parametrize(
    "check",
    [
        "pytest",
        "python -W error -m pytest -W error",
        "PYTHONPATH=. pytest",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest",
        "pytest || true",
    ],
)
def test_a_flake_behind_a_steady_failure(project, check):
    result = project.count(2, check=check)
    assert_only_flake(result, "test_a.py::test_flaky")
    assert result.probe["distinct_exit_codes"] == 1
    assert "an even tick" in result.findings[0]["failure"]


@pytest.mark.slow
@pytest.mark.usefixtures("masked_flake")
@pytest.mark.parametrize(
    "makefile",
    [
        "test:\n\tPYTHONPATH=. pytest\n",
        "export PYTHONPATH := .\ntest:\n\tpython -m pytest\n",
        "test:\n\tPYTHONPATH=. '{environment}/bin/python' -m pytest\n",
    ],
    ids=["in the recipe", "exported", "with the path of python"],
)
def test_a_makefile_that_overrides_pythonpath(project, plain_environment, makefile):
    require_program("make")
    project.write({"Makefile": makefile.format(environment=plain_environment)})
    result = project.count(2, check="make test")
    # A Python named by its path is out of our reach, and then the report must say so.
    if "{environment}" in makefile and result.json["results_from"] == "exit_code":
        assert "per-test results were out of reach" in result.warnings, result
    else:
        assert_only_flake(result, "test_a.py::test_flaky")


@pytest.mark.slow
@pytest.mark.usefixtures("masked_flake")
@on_both_releases
def test_each_python_and_pytest(project, python):
    assert_only_flake(project.count(2, check="pytest"), "test_a.py::test_flaky")


@pytest.mark.slow
@pytest.mark.usefixtures("masked_flake")
def test_a_flake_under_xdist(project, plugins_environment):
    project.activate(plugins_environment)
    assert_only_flake(project.count(2, check="pytest -n 2"), "test_a.py::test_flaky")


@pytest.mark.parametrize("check", ["pytest --reruns 1", "pytest --reruns 1 -n 1"])
def test_a_pass_bought_by_a_retry(project, plugins_environment, check):
    project.activate(plugins_environment)
    project.write({"test_a.py": RETRIED})
    result = project.count(1, check=check)
    assert_only_flake(result, "test_a.py::test_retried")
    assert result.probe["passes"] == 1
    assert "the first attempt" in result.findings[0]["failure"]


def test_a_pass_bought_by_a_second_session(project):
    test = "import os\ndef test_it():\n    assert 'AGAIN' in os.environ\n"
    project.write({"test_a.py": test})
    assert_only_flake(project.count(1, check="pytest || AGAIN=1 pytest --lf"), "test_a.py::test_it")


@pytest.mark.slow
def test_a_shuffled_order_is_no_disagreement(project, plugins_environment):
    project.activate(plugins_environment)
    tests = "".join(f"def test_{n}():\n    assert {n} != 3\n" for n in range(8))
    project.write({"test_a.py": tests})
    # With -x, the order also decides which tests are reached.
    result = project.count(3, check="pytest -x")
    assert result.ending == (1, "check_failed"), result
    assert [red["test"] for red in result.json["red"]] == ["test_a.py::test_3"]


def test_ways_for_a_test_to_differ(project):
    project.write_counter()
    source = """
        import unittest, pytest, counter
        ODD = counter.tick() % 2

        def test_subtest(subtests):
            with subtests.test(): assert ODD
        def test_skip(): ODD or pytest.skip()
        def test_xfail(): ODD or pytest.xfail()
        def test_teardown(request): request.addfinalizer(lambda: 1 / ODD)
        def test_steady(): pass
        class Case(unittest.TestCase):
            def test_it(self):
                with self.subTest(): self.assertTrue(ODD)
        """
    expected = {
        "test_a.py::test_subtest": "failed in 1",
        "test_a.py::test_skip": "was skipped in 1",
        "test_a.py::test_xfail": "xfailed in 1",
        "test_a.py::test_teardown": "raised an error in 1",
        "test_a.py::Case::test_it": "failed in 1",
    }
    project.write({"test_a.py": source})
    result = project.count(2, check="pytest")
    assert result.ending == (14, "check_flaky"), result
    assert sorted(finding["test"] for finding in result.findings) == sorted(expected)
    for finding in result.findings:
        assert expected[finding["test"]] in finding["detail"]


def test_a_test_that_sometimes_exits_silently(project):
    project.write_counter()
    source = "import os, counter\ndef test_it(): counter.tick() % 2 or os._exit(0)"
    project.write({"test_a.py": source})
    result = project.count(2, check="pytest")
    assert_only_flake(result, "test_a.py::test_it")
    assert "hung or crashed in 1" in result.findings[0]["detail"]


def test_a_flaky_subtest_behind_a_steadily_failing_one(project):
    project.write_counter()
    source = """
        import counter

        def test_it(subtests):
            with subtests.test("broken"):
                assert False
            with subtests.test("flaky"):
                assert counter.tick() % 2
        """
    project.write({"test_a.py": source})
    result = project.count(2, check="pytest")
    assert result.ending == (14, "check_flaky"), result


@pytest.mark.slow
def test_a_pytest_that_a_test_starts_is_left_alone(project):
    project.write_counter()
    outer = """
        import subprocess, sys, pytest

        def test_in_a_child():
            done = subprocess.run([sys.executable, "-m", "pytest", "inner.py"])
            assert done.returncode in (0, 1)

        def test_in_this_process():
            assert pytest.main(["inner.py"]) in (0, 1)
        """
    inner = "import counter\ndef test_inner():\n    assert counter.tick() > 2\n"
    project.write({"test_a.py": outer, "inner.py": inner})
    result = project.count(2, check="pytest")
    result.assert_steadily_green()
    assert result.warnings == ""


def test_a_suite_with_rough_habits_is_no_false_alarm(project):
    source = """
        import builtins, json, os, socket, time, uuid, pytest

        @pytest.mark.parametrize("value", [uuid.uuid4().hex, __file__])
        def test_new_ids_in_each_run(value):
            assert value

        def test_replaces_the_basics(monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)
            monkeypatch.setattr(os, "environ", {})
            monkeypatch.setattr(time, "time", lambda: 0)
            for module, name in [(builtins, "open"), (json, "dumps"), (socket, "socket")]:
                monkeypatch.setattr(module, name, None)
        """
    project.write({"test_a.py": source})
    project.count(2, check="pytest -W error").assert_steadily_green()


@pytest.mark.parametrize("broken", ["test_a.py", "conftest.py"])
def test_an_import_error_is_an_honest_red(project, broken):
    project.write({"test_a.py": PASSING_TEST, broken: "import not_written_yet"})
    result = project.count(1, check="pytest")
    assert result.ending == (1, "check_failed"), result
    assert [red["test"] for red in result.json["red"]] == [broken]


def test_a_suite_that_skips_everything_is_pointed_out(project):
    project.write({"test_a.py": "import pytest\ndef test_it():\n    pytest.skip()\n"})
    assert "Every test is skipped" in project.count(1, check="pytest").warnings


@pytest.mark.slow
@pytest.mark.parametrize(("conftest", "distinct"), [("", 2), ("import random; random.seed(1)", 1)])
def test_random_differs_between_runs_unless_the_project_seeds_it(project, conftest, distinct):
    draws = project.outside / "draws"
    source = f"""
        import random

        def test_it():
            with open("{draws}", "a") as file:
                print(random.random(), file=file)
        """
    project.write({"test_a.py": source, "conftest.py": conftest})
    project.count(2, check="pytest").assert_steadily_green()
    assert len(set(draws.read_text().split())) == distinct


@pytest.mark.slow
def test_the_projects_own_sitecustomize_still_runs(project):
    project.write({"lib/sitecustomize.py": "import sys; sys.customised = True"})
    check = "python -c 'import sys; sys.customised'"
    project.count(1, check=check, env={"PYTHONPATH": "lib"}).assert_steadily_green()
