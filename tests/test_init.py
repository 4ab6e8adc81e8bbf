"""`init` runs the check once and says what it saw. However that ends, the config is written."""

import socket

import pytest

pytestmark = pytest.mark.usefixtures("preloaded")

TESTS = """
    import pathlib, pytest
    def test_writes(): pathlib.Path("left").touch()
    def test_red(): assert False
    @pytest.mark.skip
    def test_later(): pass
    """


def lacking(result):
    offers = result.json["first_run"]["features"]
    return {offer["name"]: offer["detail"] for offer in offers if not offer["available"]}


def test_a_red_suite_is_counted_on_a_snapshot(project):
    project.commit({"test_a.py": TESTS})
    result = project.greenproof("init", "--json")
    seen = result.json["first_run"]
    assert (result.exit_code, seen["exit_code"]) == (0, 1), result
    assert (seen["tests"], seen["skipped"], seen["failed"]) == (3, 1, ["test_a.py::test_red"])
    assert set(lacking(result)) <= {"Sandbox"}
    assert "--write-baseline" in result.warnings
    assert not (project.root / "left").exists()

    said = project.greenproof("init", "--force").stdout
    assert "3 under pytest, 1 skipped, 1 failed: test_a.py::test_red" in said


@pytest.mark.parametrize(
    ("file", "way_to_results", "has_mutants"),
    [("a.c", "check.junit", False), ("a.js", "Jest or Vitest", True)],
)
def test_what_is_lacking_comes_with_the_way_to_get_it(project, file, way_to_results, has_mutants):
    project.commit({file: ""})
    ways = lacking(project.greenproof("init", "--json", "--", "true"))
    assert way_to_results in ways["Results for each test"]
    assert ("Mutants" not in ways) == has_mutants
    assert all(ways.values())


@pytest.mark.parametrize(
    ("check", "words"), [("no-such-runner", "was not found"), ("sleep 1000", "longer --timeout")]
)
def test_a_check_that_gives_no_verdict_still_gets_its_config(project, check, words):
    project.commit({"a": ""})
    limit = ("--timeout", "0.2") if "sleep" in check else ()
    result = project.greenproof("init", *limit, "--check", check)
    assert (result.exit_code, "This project gets" in result.stdout) == (0, False), result
    assert words in result.stdout
    assert check in (project.root / "greenproof.yml").read_text()


def test_a_service_is_named_and_not_admitted_unasked(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        project.commit({"a.py": f"import socket\nsocket.create_connection(('127.0.0.1', {port}))"})
        result = project.greenproof("init", "--json", "--", "python", "a.py")
    assert result.json["first_run"]["services"] == [f"127.0.0.1:{port}"], result
    assert f":{port}" not in (project.root / "greenproof.yml").read_text()
