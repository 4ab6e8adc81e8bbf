"""Counting runs of shell commands, and the verdict that follows."""

from pathlib import Path

import pytest
from scipy.stats import beta

pytestmark = pytest.mark.usefixtures("preloaded")

COPY = ("--isolation", "copy")
ALONE = (*COPY, "--jobs", 1)


def test_a_steady_check_is_certified(project, isolation):
    commit = project.commit({"a": "1"})
    result = project.probe("--max-flake-rate", "5%", "--isolation", isolation, check="test -f a")
    result.assert_steadily_green()
    expected = {
        "tool": "greenproof",
        "status": "ok",
        "errors": [],
        "warnings": [],
        "runs": 60,
        "confidence": 0.95,
        "achieved_flake_bound": pytest.approx(0.048703, abs=1e-6),
        "broken_dimension": None,
        "tree": project.git("rev-parse", "HEAD^{tree}"),
        "commit": commit,
        "isolation": isolation,
    }
    assert {key: result.json[key] for key in expected} == expected
    expected = {
        "fails": 0,
        "flake_count": 0,
        "stable": True,
        "certified": True,
        "flake_upper_bound": result.json["achieved_flake_bound"],
        "confidence_pct": 95,
        "distinct_exit_codes": 1,
        "max_flake_rate": 0.05,
    }
    assert {key: result.probe[key] for key in expected} == expected
    project.assert_nothing_left()


def test_a_flake_of_five_percent_is_found(project, isolation):
    # 300 runs miss it twice in ten million times.
    check = "test $((GREENPROOF_SEED % 20)) -ne 0"
    result = project.probe("--max-flake-rate", "1%", "--isolation", isolation, check=check)
    assert result.ending == (14, "check_flaky"), result
    assert not result.probe["certified"]
    assert [finding["test"] for finding in result.findings] == [None]


def test_a_fixed_number_of_runs_gives_the_exact_bound(project):
    result = project.count(100, check=project.fails_every(20))
    assert result.ending == (14, "check_flaky"), result
    assert (result.probe["runs"], result.probe["flake_count"]) == (100, 5)
    assert result.json["achieved_flake_bound"] == pytest.approx(beta.ppf(0.95, 6, 95))
    assert result.json["broken_dimension"] == "unknown"


def test_counting_stops_once_the_answer_cannot_change(project):
    result = project.probe(*ALONE, "--max-flake-rate", "0.1%", check=project.fails_every(20))
    assert result.ending == (14, "check_flaky"), result
    assert 10 <= result.json["runs"] <= 40


def test_a_failure_of_the_first_run_alone_is_a_flake(project):
    seen = project.outside / "seen"
    result = project.probe(*ALONE, "--runs", 10, check=f"test -e {seen} || ! touch {seen}")
    assert result.ending == (14, "check_flaky"), result
    assert result.probe["flake_count"] == 1


def test_two_kinds_of_red_disagree(project):
    result = project.count(6, check=f"{project.fails_every(3)} && exit 1; exit 3")
    assert result.ending == (14, "check_flaky"), result
    assert (result.probe["passes"], result.probe["distinct_exit_codes"]) == (0, 2)


@pytest.mark.parametrize(
    ("mishap", "words"), [("kill -KILL $$", "SIGKILL"), ("sleep 100", "timed out")]
)
def test_an_occasional_death_or_hang_is_a_flake(project, mishap, words):
    result = project.count(5, "--timeout", "2s", check=f"{project.fails_every(5)} || {mishap}")
    assert result.ending == (14, "check_flaky"), result
    assert words in result.findings[0]["detail"]
    project.assert_nothing_left()


def test_a_steady_red_is_deterministic(project):
    result = project.probe("--runs", 10, check="exit 1")
    assert result.ending == (1, "check_failed"), result
    assert result.probe["fails"] == 10
    assert (result.probe["stable"], len(result.json["red"])) == (True, 1)


def test_too_few_runs_miss_a_target(project):
    result = project.probe("--runs", 10, "--max-flake-rate", "1%", check="true")
    assert result.ending == (14, "bound_not_reached"), result
    assert result.probe["stable"] and not result.probe["certified"]


def test_a_budget_that_ends_the_first_run_proves_nothing(project):
    result = project.probe("--time-budget", "1s", check="sleep 100")
    assert result.ending == (14, "bound_not_reached"), result
    assert (result.json["runs"], result.json["achieved_flake_bound"]) == (0, 1)
    project.assert_nothing_left()


@pytest.mark.parametrize(("env", "distinct"), [({}, range(8, 11)), ({"PYTHONHASHSEED": "7"}, [1])])
def test_the_hash_seed_is_drawn_anew_unless_pinned(project, env, distinct):
    seeds = project.outside / "seeds"
    project.count(
        10, check=f"python -c 'print(hash(\"a\"))' >>{seeds}", env=env
    ).assert_steadily_green()
    assert len(set(seeds.read_text().split())) in distinct


def test_the_log_of_a_failing_run_is_kept_and_capped(project):
    noise = "echo first; head -c 20000000 /dev/zero; echo last; exit 1"
    result = project.count(3, check=f"{project.fails_every(3)} || {{ {noise}; }}")
    (log,) = [Path(each["log"]) for each in result.probe["variants"] if each["exit_code"]]
    text = log.read_bytes()
    assert text.startswith(b"first\n") and text.endswith(b"last\n")
    assert len(text) < 5 << 20


class TestOutputFingerprint:
    CONFIG = "check: {deterministic_probe: {fingerprint: [exit_code, stdout_normalized]}}"

    def test_output_does_not_count_by_default(self, project):
        project.count(5, check="echo $GREENPROOF_SEED").assert_steadily_green()

    def test_a_listed_stream_counts(self, project):
        project.write({"greenproof.yml": self.CONFIG})
        result = project.count(5, check="echo $GREENPROOF_SEED")
        assert result.ending == (14, "check_flaky"), result
        assert "stdout" in result.findings[0]["detail"]

    def test_timings_paths_and_unlisted_streams_do_not(self, project, isolation):
        project.write({"greenproof.yml": self.CONFIG})
        check = 'pwd; mktemp; echo "took 0.$$s at 0x7f0000$$"; echo $$ >&2'
        result = project.probe("--runs", 8, "--isolation", isolation, check=check)
        result.assert_steadily_green()

    def test_the_output_of_a_steady_pytest_agrees(self, project):
        test = "def test_red(tmp_path):\n    assert object() == tmp_path\n"
        project.write({"greenproof.yml": self.CONFIG, "test_a.py": test})
        result = project.count(3, check="pytest")
        assert result.ending == (1, "check_failed"), result
