"""The store itself: its commands, its limits, and what happens when it cannot be used."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from greenproof.measure.evidence.database import FILE_NAME, SCHEMA_VERSION
from greenproof.measure.evidence.store import KEPT_SECONDS, MAX_CLEAN_SUBJECTS, MAX_LOGS, Evidence

pytestmark = pytest.mark.usefixtures("preloaded")

UNUSABLE = (30, "workspace_invalid")


@pytest.fixture(autouse=True)
def committed(project):
    project.commit({"a": "1"})


def database(project):
    return project.root / ".greenproof" / FILE_NAME


def edit(project, script):
    with closing(sqlite3.connect(database(project))) as connection:
        connection.executescript(script)


def stored(project):
    shown = project.greenproof("evidence", "show", "--json")
    assert shown.ending == (0, None), shown
    return shown.json["evidence"]


def logs(project):
    return list(project.root.glob(".greenproof/logs/*/*"))


def test_show_and_clear_with_nothing_stored(project):
    for command in ("show", "clear"):
        assert project.greenproof("evidence", command).stdout == "There is no evidence here.\n"
    assert not (project.root / ".greenproof").exists()


@pytest.mark.slow
def test_show_lists_the_latest_first_and_clear_leaves_the_records(project):
    project.count(4, check="true")
    flaky = project.count(6, check=project.fails_every(3))
    entries = stored(project)
    assert [(e["runs"], e["flake_count"], e["faulty"]) for e in entries] == [
        (6, 2, True),
        (4, 0, False),
    ]
    assert (entries[1]["check"], entries[1]["tree"]) == ("true", flaky.json["tree"])
    assert "6 runs, 2 flakes; kept until" in project.greenproof("evidence", "show").stdout
    assert project.git("status", "--porcelain") == ""

    project.write({".greenproof/records/one.json": "{}"})
    cleared = project.greenproof("evidence", "clear", "--workdir", project.root, cwd=project.temp)
    assert cleared.stdout == "The evidence is cleared.\n"
    assert (stored(project), logs(project)) == ([], [])
    assert (project.root / ".greenproof/records/one.json").exists()


def test_one_log_is_kept_of_each_kind_of_run(project):
    check = f"if {{ {project.fails_every(4)}; }}; then echo fine; else echo broken; exit 1; fi"
    for _ in ("measured", "recalled"):
        variants = project.count(12, check=check).probe["variants"]
        assert [Path(variant["log"]).read_text() for variant in variants] == ["fine\n", "broken\n"]
    assert len(logs(project)) == 2


def test_the_logs_of_a_check_with_many_kinds_of_run_are_capped(project):
    calls = project.outside / "calls"
    project.count(MAX_LOGS + 10, check=f"echo >>{calls}; exit $(($(wc -l <{calls}) - 1))")
    assert len(logs(project)) == MAX_LOGS


@pytest.mark.parametrize(
    ("age", "reused"), [(KEPT_SECONDS - 3600, 3), (KEPT_SECONDS + 1, 0), (-2 * KEPT_SECONDS, 0)]
)
def test_evidence_expires(project, age, reused):
    project.count(3, check="true")
    edit(project, f"UPDATE subjects SET created = created - ({age})")
    assert project.count(3, check="true").json["reused_runs"] == reused
    assert len(logs(project)) == 1


@pytest.mark.slow
@pytest.mark.parametrize("settled", [True, False])
def test_pruning_drops_the_oldest_clean_evidence_and_never_a_flake(project, settled):
    flaky = project.fails_every(2)
    project.count(4, check=flaky)
    if not settled:
        # As a kill leaves it between a disagreeing run and the verdict on it.
        edit(project, "DELETE FROM notes WHERE name IN ('flaked', 'faulty')")
    project.count(2, check="true")
    newer = [f"check {number}" for number in range(MAX_CLEAN_SUBJECTS)]
    with closing(Evidence(project.root)) as evidence:
        for command in newer:
            evidence.create(command, "", installed=[], tree="0" * 40, command=command)
    assert {entry["check"] for entry in stored(project)} == {flaky, *newer}
    assert len(logs(project)) == 2


def overwrite(project, start, end):
    content = bytearray(database(project).read_bytes())
    content[start:end] = b"\xa5" * len(content[start:end])
    database(project).write_bytes(content)


DAMAGE = {
    "header": lambda project: overwrite(project, 0, 100),
    "pages": lambda project: overwrite(project, 8192, None),
    "cut short": lambda p: database(p).write_bytes(database(p).read_bytes()[:10000]),
    "results": lambda project: edit(project, "UPDATE variants SET observation = x'7801ff'"),
    "lost results": lambda project: edit(project, "DELETE FROM variants"),
    "lost table": lambda project: edit(project, "DROP TABLE runs"),
    "wrong type": lambda project: edit(project, "UPDATE notes SET body = 'text'"),
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_an_error_that_clear_mends(project, damage):
    project.count(3, check="true")
    DAMAGE[damage](project)
    result = project.count(3, check="true")
    assert (result.ending, result.probe["certified"]) == (UNUSABLE, False), result
    assert "is damaged" in result.errors
    assert "greenproof evidence clear" in result.errors
    assert project.greenproof("evidence", "clear").exit_code == 0
    project.count(3, check="true").assert_steadily_green()


def test_a_newer_format_is_refused_with_both_numbers_and_left_alone(project):
    project.count(3, check="true")
    edit(project, f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = database(project).read_bytes()
    result = project.count(3, check="true")
    assert result.ending == UNUSABLE
    assert f"format {SCHEMA_VERSION + 1}" in result.errors
    assert f"format {SCHEMA_VERSION}" in result.errors
    assert project.greenproof("evidence", "show", "--json").ending == UNUSABLE
    assert database(project).read_bytes() == before


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("kilobytes", [8, 400], ids=["at the start", "midway"])
def test_a_full_disk_gives_no_certificate(project, kilobytes):
    state = database(project).parent
    state.mkdir()
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", kilobytes * 1024, "--tmpfs", state]
    project.program = [*small_disk, *project.program]
    result = project.count(1000, check="true")
    assert (result.ending, result.probe["certified"]) == (UNUSABLE, False), result
    assert "disk space" in result.errors
    assert (result.json["runs"] > 0) == (kilobytes == 400)


def test_a_store_of_format_1_opens_whole(project):
    """Every later release must read it. Add a sample for a new format; never change this one."""
    database(project).parent.mkdir()
    edit(project, (Path(__file__).parent / "samples/evidence-format-1.sql").read_text())
    edit(project, "UPDATE subjects SET created = strftime('%s', 'now')")
    keys = ("check", "runs", "process_starts", "flake_count", "flaky_tests", "faulty")
    assert [tuple(entry[key] for key in keys) for entry in stored(project)] == [
        ("pytest -q", 6, 6, 2, ["test_a.py::test_flaky"], True),
        ('test -z "$TZ"', 3, 3, 0, [], True),
        ("pytest -q -k steady", 8, 4, 0, [], False),
    ]
