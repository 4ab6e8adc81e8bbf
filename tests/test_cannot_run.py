"""A check that gives no verdict is an execution failure, never a steady red."""

import pytest
from environments import layered_environment
from support import PASSING_TEST, require_program

pytestmark = pytest.mark.usefixtures("preloaded")


def assert_cannot_run(result, words):
    assert result.ending == (40, "execution_failure"), result
    assert result.json["status"] == "error"
    assert words in result.errors
    assert not result.probe["certified"]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("pytset -q", "not found"),
        ("python -m pytset", "not found"),
        ("python missing.py", "not found"),
        ("./plain.txt", "not executable"),
        ("echo 'unclosed", "refused"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("python -m unittest", "no tests"),
        ("pytest", "no tests"),
        ("pytest || true", "no tests"),
        ("pytest --no-such-flag", "refused"),
        ("pytest missing.py", "refused"),
    ],
)
def test_a_check_that_cannot_run(project, check, words):
    project.write({"plain.txt": "text"})
    assert_cannot_run(project.count(1, check=check), words)


def test_a_mistyped_module_for_a_python_whose_path_has_spaces(project, plain_environment):
    project.activate(layered_environment(project.outside / "my venv", plain_environment))
    assert_cannot_run(project.count(1, check="python -m pytset"), "not found")


def test_a_mistyped_command_in_either_workspace(project, isolation):
    assert_cannot_run(project.probe("--isolation", isolation, "--", "pytset"), "not found")
    project.assert_nothing_left()


@pytest.mark.parametrize("check", ["pytest -k nothing", "pytest --collect-only"])
def test_tests_that_are_there_but_not_run(project, check):
    project.write({"test_a.py": PASSING_TEST})
    assert_cannot_run(project.count(1, check=check), "no tests")


@pytest.mark.parametrize(("target", "words"), [("test", "not found"), ("tset", "refused")])
def test_mistakes_behind_make(project, target, words):
    require_program("make")
    project.write({"Makefile": "test:\n\tpytset\n"})
    assert_cannot_run(project.count(1, check=f"make {target}"), words)


def test_a_check_that_always_hangs(project, isolation):
    result = project.probe("--timeout", "0.1s", "--isolation", isolation, check="sleep 100")
    assert_cannot_run(result, "--timeout")
    project.assert_nothing_left()


def test_a_hang_that_ignores_sigterm_is_killed(project):
    result = project.count(1, "--timeout", "0.3s", check="trap '' TERM; sleep 100")
    assert_cannot_run(result, "timed out")
    project.assert_nothing_left()


def test_a_failing_setup_shows_its_output(project):
    result = project.probe("--setup", "echo no compiler; exit 3", check="true")
    assert_cannot_run(result, "--setup")
    assert "no compiler" in result.json["error_output"]
