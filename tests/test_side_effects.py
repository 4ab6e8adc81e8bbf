"""A run that spoils the next one in the same workspace."""

import pytest

pytestmark = pytest.mark.usefixtures("preloaded")

SPOILER = "test ! -e out/lock; status=$?; touch harmless out/lock out/other; exit $status"


@pytest.fixture(autouse=True)
def _folder(project):
    project.commit({"out/keep": "", "data": "1\n"})


def test_the_leftover_that_matters_is_named(project, isolation):
    before = project.state()
    result = project.probe("--runs", 5, "--isolation", isolation, check=SPOILER)
    assert result.ending == (14, "check_has_side_effects"), result
    (finding,) = result.findings
    assert (finding["dimension"], finding["culprits"]) == ("side_effect", ["out/lock"])
    assert result.probe["flake_count"] == 0 and not result.probe["certified"]
    assert project.state() == before
    assert project.shell(finding["reproduce"]).exit_code == 1


@pytest.mark.parametrize(
    ("check", "culprits"),
    [
        ("grep -q 1 data && echo 2 >data", ["data"]),
        ("rm data", ["data"]),
        ('mkdir "$TMPDIR/lock"', ["$TMPDIR/lock"]),
        ("test -e a && test -e b && exit 1; touch a b c", ["a", "b"]),
        ("test -e made || ! touch made", ["made"]),
    ],
    ids=["edited", "deleted", "temp folder", "two together", "red turns green"],
)
def test_kinds_of_leftover(project, check, culprits):
    result = project.probe("--runs", 3, check=check)
    assert result.ending == (14, "check_has_side_effects"), result
    assert result.findings[0]["culprits"] == culprits


def test_the_reproduce_command_survives_a_comment_in_the_check(project):
    result = project.probe("--runs", 3, check="mkdir lock # one at a time")
    assert project.shell(result.findings[0]["reproduce"]).exit_code == 1


def test_a_harmless_leftover_is_no_fault(project, isolation):
    result = project.probe("--runs", 5, "--isolation", isolation, check="echo 1 >>log")
    result.assert_steadily_green()


def test_a_reset_proves_the_cure(project, isolation):
    flags = ("--runs", 3, "--isolation", isolation, "--reset", "rm out/lock")
    project.probe(*flags, check=SPOILER).assert_steadily_green()


def test_a_reset_that_misses_the_leftover_is_no_cure(project):
    result = project.probe("--runs", 3, "--reset", "rm harmless", check=SPOILER)
    assert result.ending == (14, "check_has_side_effects"), result
    assert "reset does not undo" in result.findings[0]["cure"]


def test_a_failing_reset_is_an_execution_failure(project):
    result = project.probe("--runs", 3, "--reset", "exit 3", check="true")
    assert result.ending == (40, "execution_failure"), result
    assert "--reset" in result.errors


def test_a_flake_is_not_called_a_side_effect(project):
    # One failure in three calls cannot fill one arm of the experiment.
    check = f"touch litter; {project.fails_every(3)}"
    result = project.probe("--runs", 10, "--jobs", 1, "--isolation", "copy", check=check)
    assert result.ending == (14, "check_flaky"), result
    assert [finding["dimension"] for finding in result.findings] == ["unknown"]


def test_a_folder_that_the_check_makes_anew_is_still_restored(project, isolation):
    check = "test ! -e out/result && rm -r out && mkdir out && touch out/result"
    result = project.doctor(
        "--only", "determinism", "--runs", 10, "--isolation", isolation, check=check
    )
    result.assert_steadily_green()


def test_a_leftover_among_the_installed_packages(project, isolation):
    project.write({"node_modules/dependency/index.js": ""})
    result = project.probe("--runs", 3, "--isolation", isolation, check="mkdir node_modules/.cache")
    assert result.ending == (14, "check_has_side_effects"), result
    assert result.findings[0]["culprits"] == ["node_modules/.cache"]
