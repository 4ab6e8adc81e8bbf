"""Choosing what is perturbed, waiving it, and saying what was not."""

import pytest

from greenproof.api.config import Adversarial
from greenproof.model.findings import VARIED

pytestmark = pytest.mark.usefixtures("preloaded")

NEEDS_NO_ZONE = 'test -z "$TZ" -a -n "$GREENPROOF_SEED"'
ONLY_SEEDS = """
    check:
      deterministic_probe:
        adversarial:
          induce_cpu_load: false
          max_parallelism: false
          perturb_clock: false
          vary_timezone: false
          vary_locale: false
          vary_environment: false
    """


@pytest.fixture(autouse=True)
def committed(project):
    project.commit({"a": "1"})


def varied(result):
    return {name for name, status in result.json["dimensions"].items() if status != "not_applied"}


def test_only_the_dimensions_asked_for_are_varied(project):
    result = project.perturb("locale", "random_seed", check=NEEDS_NO_ZONE)
    result.assert_steadily_green()
    assert varied(result) == {"locale", "random_seed"}


def test_no_adversarial_varies_nothing_and_says_so(project):
    assert varied(project.probe("--runs", 3, check=NEEDS_NO_ZONE)) == set()
    assert "perturbed" in project.probe("--runs", 3, check=NEEDS_NO_ZONE, as_json=False).stdout


def test_the_config_switches_dimensions_off_and_a_flag_beats_it(project):
    project.commit({"greenproof.yml": ONLY_SEEDS})
    result = project.perturb(check=NEEDS_NO_ZONE)
    result.assert_steadily_green()
    assert varied(result) == {"random_seed", "hash_seed"}
    assert project.perturb("timezone", check=NEEDS_NO_ZONE).causes == {"": "timezone"}


@pytest.mark.parametrize("name", ["timezone", "hermeticity"])
def test_a_waiver_turns_the_error_into_a_warning_for_that_call_alone(project, name):
    result = project.perturb("timezone", flags=("--waive", name), check=NEEDS_NO_ZONE)
    assert (result.ending, result.json["waived"]) == ((0, None), [name])
    assert [finding["severity"] for finding in result.findings] == ["warning"]
    assert (result.json["dimensions"]["timezone"], result.probe["certified"]) == ("broke", False)
    other = project.perturb("timezone", flags=("--waive", "locale"), check=NEEDS_NO_ZONE)
    assert other.ending == (14, "check_not_hermetic")


@pytest.mark.parametrize(
    ("dimension", "check", "reason"),
    [
        ("test_order", "true", "pytest"),
        ("hash_seed", "PYTHONHASHSEED=0 true", "pins it"),
        ("random_seed", "true", "only code that reads GREENPROOF_SEED"),
        ("timezone", "false", "Nothing passes"),
    ],
)
def test_a_dimension_that_cannot_be_varied_says_why(project, dimension, check, reason):
    result = project.perturb(dimension, check=check)
    assert result.json["dimensions"][dimension] == "not_applied"
    assert reason in result.json["dimension_details"][dimension]


def test_copies_never_run_against_a_shared_database(project):
    result = project.perturb("parallelism", check="true", env={"DATABASE_URL": "postgres:///x"})
    assert result.json["dimensions"]["parallelism"] == "not_applied"
    assert "DATABASE_URL" in result.json["dimension_details"]["parallelism"]


def test_each_dimension_has_one_switch():
    def off(key):
        return {*VARIED} - {*Adversarial(**{key: False}).dimensions()}

    assert off("perturb_clock") == {"clock"}
    assert sorted(name for key in Adversarial.model_fields for name in off(key)) == sorted(VARIED)
    assert Adversarial(vary_locale=None).dimensions() == VARIED


@pytest.mark.parametrize(
    ("check", "env", "name"),
    [
        ('test "$COLUMNS" != 40', {}, "COLUMNS"),
        ('test -n "$CI"', {"CI": "true"}, "CI"),
        ("test $(umask) != 0077", {}, "umask"),
    ],
)
def test_the_variable_that_a_check_depends_on_is_named(project, check, env, name):
    result = project.perturb("environment", check=check, env=env)
    assert (result.ending, result.causes) == ((14, "check_not_hermetic"), {"": "environment"})
    assert result.findings[0]["culprits"] == [name]
    project.assert_reproduces(result)


def test_a_failure_without_a_confirmed_cause_is_not_called_steady(project):
    once = f'test -z "$TZ" || ! mkdir {project.outside}/once'
    result = project.perturb("timezone", flags=("--isolation", "copy"), check=once, as_json=False)
    assert (result.exit_code, result.stdout.split(":")[0]) == (0, "In doubt"), result


def test_a_dimension_that_is_named_is_varied_whatever_its_gate(project):
    result = project.diagnose("timezone", check=NEEDS_NO_ZONE)
    assert result.ending == (14, "check_not_hermetic"), result
