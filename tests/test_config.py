"""Reading greenproof.yml, and the values in it and in flags."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.api.config import Config
from greenproof.model.errors import UsageError
from greenproof.model.values import parse_confidence, parse_count, parse_duration, parse_rate
from greenproof.repo.yaml_files import load_yaml

SAMPLE = Path(__file__).parent / "samples/greenproof.yml"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "greenproof.yml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_yaml(path, Config)

    return load


@pytest.mark.parametrize(
    ("flags", "runs"), [([], 17_648), (["--max-flake-rate", "5%"], 60), (["--runs", 7], 7)]
)
def test_a_full_config_is_found_and_flags_beat_it(project, flags, runs):
    shutil.copy(SAMPLE, project.root)
    assert project.probe("--plan", *flags).json["planned_runs"] == runs


def test_a_bad_config_is_a_usage_error(project):
    project.write({"greenproof.yml": "check: {comand: pytest}"})
    result = project.probe()
    assert result.ending == (2, "usage_error"), result
    assert "greenproof.yml" in result.errors and "Did you mean command?" in result.errors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load, encoding):
    assert load(SAMPLE.read_text().replace("\n", "\r\n").encode(encoding)) == load_yaml(
        SAMPLE, Config
    )


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n", "check:\n"])
def test_an_empty_config_means_the_defaults(load, text):
    assert load(text).check.command is None


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("command: true", "command", "true"),
        ("command: '! grep -r TODO'", "command", "! grep -r TODO"),
        ("timeout: 5m", "timeout", 300),
        ("timeout: 060", "timeout", 60),
        ("timeout: 1_000", "timeout", 1000),
        ("jobs: 010", "jobs", 10),
        ("isolation: Copy", "isolation", "copy"),
    ],
)
def test_a_value_means_what_it_looks_like(load, line, key, value):
    assert getattr(load(f"check:\n  {line}\n").check, key) == value


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("max_flake_rate: 0.01", "check.deterministic_probe.max_flake_rate"),
        ("check:\n  command: a\n  command: b", "line 3: the key command is given twice"),
        ("check:\n\tcommand: a", "line 2"),
        ("check: pytest", "indented"),
        ("check: {command: ' '}", "empty"),
        ("check:\n  command: ! grep -r TODO", "line 2: .* in quotes"),
        ("check:\n  jobs: !!int many", "line 2"),
        ("check: {jobs: 0x_}", "check.jobs"),
        ("check: {timeout: 1:30}", "not a duration"),
        ("check: {deterministic_probe: {max_flake_rate: 5}}", "not a rate"),
        ("check: {deterministic_probe: {derived_runs: 100}}", "derived_runs"),
        ("check: {deterministic_probe: {fingerprint: [stdout]}}", "stdout_normalized"),
        ("a: &a [1]\nb: *a", "aliases"),
        pytest.param("[" * 5000, "nesting", id="deep"),
        pytest.param("#" * 300_000, "larger", id="large"),
        (b"check: {command: caf\xe9}", "UTF-8"),
    ],
)
def test_a_mistake_is_named(load, content, words):
    with pytest.raises(UsageError, match=words):
        load(content)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_duration, "90", 90),
        (parse_duration, "1.5 S", 1.5),
        (parse_duration, "14d", 14 * 86400),
        (parse_rate, "0.01", 0.01),
        (parse_rate, "0.017%", 0.00017),
        (parse_rate, "1.7E-4", 0.00017),
        (parse_confidence, "99%", 0.99),
    ],
)
def test_values_as_people_write_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize("text", ["", "0", "-1", "nan", "inf", "0,01", "1e999", "5 parsecs"])
@pytest.mark.parametrize("parse", [parse_duration, parse_rate, parse_confidence])
def test_what_is_no_value_is_refused_with_an_example(parse, text):
    with pytest.raises(ValueError, match="Write it like"):
        parse(text)


@given(st.text("0123456789.e-+% ,_smh", max_size=8))
def test_whatever_is_accepted_is_in_range(text):
    with suppress(ValueError):
        assert 0 < parse_rate(text) < 1
    with suppress(ValueError):
        assert 0 < parse_duration(text) < float("inf")
    with suppress(ValueError):
        assert 1 <= parse_count(text, 512) <= 512


@given(st.integers(1, 10**7), st.sampled_from(["", ",", "_"]))
def test_a_count_may_group_its_digits(count, separator):
    assert parse_count(format(count, separator), 10**7) == count
