import signal
from pathlib import Path

import pytest
from shops import BRIEF, loop, script
from support import finish, wait_until

from greenproof.agents.loop.receipt import read_receipt

pytestmark = pytest.mark.usefixtures("preloaded")

AGENT = script("touch half", "touch done")
CHECK = ("--check", "test -e done")


@pytest.fixture
def receipt(project):
    project.commit({"a": ""})
    result = loop(project, AGENT, "--run-id", "one", *CHECK)
    assert result.exit_code == 0, result
    return Path(result.json["receipt"])


@pytest.mark.slow
def test_it_resumes_from_any_entry_even_one_cut_short(project, receipt):
    lines = receipt.read_bytes().splitlines(keepends=True)
    events = [entry["event"] for entry in read_receipt(receipt).entries]
    assert events == ["start", "preflight", *["agent", "iteration"] * 2, "halt"]
    for count in range(1, len(lines)):
        kept = b"".join(lines[:count]) + lines[count][:20]
        receipt.write_bytes(kept)
        if events[:count].count("agent") < 2:
            (project.root / "done").unlink()
        result = project.greenproof("run", "--resume", "--json")
        assert (result.exit_code, result.json["iteration"]) == (0, 2), (count, result)
        assert receipt.read_bytes().startswith(kept)
        assert len(read_receipt(receipt).all("agent")) == 2


@pytest.mark.slow
def test_a_second_loop_is_refused_and_a_killed_ones_agent_is_ended(project):
    project.commit({"a": ""})
    agent = f"mkdir {project.outside}/called && sleep 1000; touch done"
    with project.started([*project.program, "run", "--exec", agent, *BRIEF, *CHECK]) as first:
        wait_until((project.outside / "called").exists)
        second = loop(project, "true", *CHECK)
        first.send_signal(signal.SIGKILL)
        finish(first)
    assert second.ending == (30, "workspace_invalid")
    assert "Another loop is running" in second.errors
    assert project.greenproof("report").stdout.startswith("Unfinished")
    assert project.greenproof("run", "--resume").exit_code == 0
    project.assert_nothing_left()


def test_it_is_never_overwritten(project, receipt):
    before = receipt.read_bytes()
    assert loop(project, "true", "--run-id", "one", *CHECK).ending == (2, "usage_error")
    assert receipt.read_bytes() == before


def test_line_endings_do_not_matter_and_edits_do(project, receipt):
    text = receipt.read_text()
    receipt.write_bytes(text.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert project.greenproof("replay", receipt, "--iteration", 1, "--json").json["verified"]
    receipt.write_text(text.replace('"check_exit": 1', '"check_exit": 0'))
    assert project.greenproof("replay", "one", "--json").ending == (13, "objective_unverified")
    receipt.write_text(text.replace('"format_version": 1', '"format_version": 2'))
    assert "format 2" in project.greenproof("report", "--json").errors


def test_a_verdict_that_rested_on_something_outside_the_tree_is_not_verified(project):
    project.commit({"a": ""})
    mark = project.outside / "mark"
    assert loop(project, f"touch {mark}", "--check", f"test -e {mark}").exit_code == 0
    mark.unlink()
    result = project.greenproof("replay", "--json")
    assert (result.ending, result.json["verified"]) == ((13, "objective_unverified"), False)
