"""Flags: what they plan, and what a wrong one is told."""

import pytest

from greenproof import __version__

pytestmark = pytest.mark.usefixtures("preloaded")


@pytest.mark.parametrize(
    ("flags", "runs"),
    [
        ("", 300),
        ("--max-flake-rate 1.7e-4 --confidence 99%", 27_087),
        ("--loop-checks 60 --loop-risk 1%", 17_912),
        ("--runs 1,000", 1000),
    ],
)
def test_a_plan_runs_nothing(project, flags, runs):
    result = project.probe("--plan", *flags.split(), check=f"touch {project.outside}/ran")
    assert (result.exit_code, result.json["planned_runs"]) == (0, runs)
    assert list(project.outside.iterdir()) == list(project.root.iterdir()) == []


@pytest.mark.parametrize(
    ("args", "cause", "fix"),
    [
        ("probe-check", "No check", "after `--`"),
        ("probe-chek", "probe-chek", "--help"),
        ("probe-check pytest -q", "-q", "after `--`"),
        ("probe-check --check a -- b", "twice", "Quote"),
        ("probe-check --runs 0 -- true", "--runs", "from 1"),
        ("probe-check --max-flake-rate 5 -- true", "--max-flake-rate", "1%"),
        ("probe-check --max-flake-rate 1e-11 -- true", "limit", "larger rate"),
        ("probe-check --timeout soon -- true", "--timeout", "90s"),
        ("probe-check --loop-checks 60 -- true", "--loop-risk", "for example"),
        ("probe-check --workdir nowhere -- true", "nowhere", "--workdir"),
        ("probe-check --config none.yml -- true", "none.yml", "Check the path"),
        ("doctor --only determinsm -- true", "determinsm", "Did you mean determinism"),
    ],
)
def test_a_mistake_gets_its_cause_and_its_fix(project, args, cause, fix):
    command, *rest = args.split()
    result = project.greenproof(command, "--json", *rest)
    assert result.ending == (2, "usage_error"), result
    assert result.json["status"] == "error"
    assert cause in result.errors and fix in result.errors
    assert "Traceback" not in result.stderr


def test_words_after_the_dashes_belong_to_the_check(project):
    check = ("test", "--json; a b", "=", "--json; a b")
    result = project.probe("--runs", 2, "--", *check)
    result.assert_steadily_green()


def test_version(project):
    assert project.greenproof("--version").stdout == f"greenproof {__version__}\n"


def test_no_arguments_show_the_commands(project):
    result = project.greenproof()
    assert "doctor" in result.stdout and "probe-check" in result.stdout
