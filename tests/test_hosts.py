"""Each agent's hook speaks its host's words, and every hook lets go in the end."""

import json
import shlex
import time
from datetime import UTC, datetime
from unittest.mock import ANY

import pytest
from environments import layered_environment, site_packages

from greenproof.agents.hook.block_limit import MOST_RETURNS, Answer, or_let_go
from greenproof.agents.hosts import HOSTS

slow = pytest.mark.slow
SHOP = "def total(a, b):\n    return a + b\n"
BROKEN = {"shop.py": SHOP.replace("+", "-")}
TESTS = "import shop\ndef test_total(): assert shop.total(1, 2) == 3\n"


@pytest.fixture(autouse=True)
def _shop(project):
    config = "check: {command: python -m pytest, jobs: 1}"
    project.commit({"shop.py": SHOP, "test_shop.py": TESTS, "greenproof.yml": config})


def stop(project, host="claude", **event):
    words = map(str, (*project.program, "hook", f"{host}-stop", "--runs", 1))
    result = project.shell(f"echo {shlex.quote(json.dumps(event))} | {shlex.join(words)}")
    assert result.exit_code == 0, result
    return result


@pytest.mark.parametrize(
    ("host", "blocked", "let_go"),
    [
        ("codex", {"decision": "block"}, ["systemMessage"]),
        pytest.param("cursor", {}, [], marks=slow),
    ],
)
def test_it_blocks_once_and_then_tells_the_person(project, host, blocked, let_go):
    project.write(BROKEN)
    answer = stop(project, host).json
    said = answer.pop("followup_message" if host == "cursor" else "reason")
    assert (answer, "`python -m pytest test_shop.py::test_total`" in said) == (blocked, True)
    # Other variables give other evidence.
    project.env["DATABASE_URL"] = "postgres:///other"
    again = stop(project, host)
    assert (list(again.json), "changed nothing" in again.stdout + again.stderr) == (let_go, True)


@pytest.mark.parametrize(
    ("host", "event"),
    [
        ("claude", {"permission_mode": "plan"}),
        ("claude", {"background_tasks": [{"id": "b", "status": "running"}]}),
        ("cursor", {"status": "aborted"}),
    ],
)
def test_no_time_to_block(project, host, event):
    project.write(BROKEN)
    assert stop(project, host, **event).json.keys() <= {"systemMessage"}


@slow
def test_a_subagent_that_changed_nothing_is_not_blocked_but_the_agent_is(project):
    project.write(BROKEN)
    began = datetime.fromtimestamp(time.time() + 5, UTC).isoformat()
    (transcript := project.outside / "agent.jsonl").write_text(json.dumps({"timestamp": began}))
    own = {"agent_id": "a", "background_tasks": [{"id": "a", "status": "running"}]}
    answer = stop(project, agent_transcript_path=str(transcript), **own).json
    assert "changed nothing" in answer["systemMessage"]
    assert stop(project).json["decision"] == "block"


def test_an_agent_that_keeps_changing_things_is_let_go(tmp_path):
    trees = map(str, range(MOST_RETURNS + 2))
    answers = [or_let_go(Answer("It fails.", state=tree), tmp_path, "one") for tree in trees]
    assert [bool(answer.block) for answer in answers] == [*[True] * MOST_RETURNS, False, True]
    assert f"sent back {MOST_RETURNS} times" in answers[-2].message


@slow
def test_a_worktree_borrows_the_environment_and_still_tests_its_own_code(
    project, plain_environment
):
    environment = layered_environment(project.root / ".venv", plain_environment)
    (site_packages(environment) / "shop.pth").write_text(f"{project.root}/src\n")
    (project.root / "shop.py").unlink()
    config = "check: {command: .venv/bin/python -m pytest, jobs: 1}"
    project.commit({".gitignore": ".venv\n.trees\n", "src/shop.py": SHOP, "greenproof.yml": config})
    project.git("worktree", "add", "-q", "-b", "work", tree := project.root / ".trees/work")
    project.write({".trees/work/src/shop.py": BROKEN["shop.py"]})
    assert "test_total" in stop(project, cwd=str(tree)).json["reason"]
    project.write({".trees/work/src/shop.py": SHOP.replace("a + b", "b + a")})
    assert stop(project, cwd=str(tree)).json == {}


@pytest.mark.usefixtures("preloaded")
def test_init_merges_each_hosts_hook_once(project):
    theirs = {"theme": "dark", "hooks": {"BeforeTool": []}}
    project.write({".gemini/settings.json": json.dumps(theirs)})
    for _ in range(2):
        assert project.greenproof("init", *(f"--agent={name}" for name in HOSTS)).exit_code == 0
    settings = {n: json.loads((project.root / h.settings).read_text()) for n, h in HOSTS.items()}
    assert list(settings["claude"]["hooks"]) == ["Stop", "SubagentStop"]
    assert (settings["gemini"]["theme"], len(settings["gemini"]["hooks"])) == ("dark", 2)
    assert settings["gemini"]["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"] == 600_000
    entry = {"type": "command", "bash": ANY, "timeoutSec": 600}
    assert settings["copilot"] == {"version": 1, "hooks": {"agentStop": [entry]}}
    assert len(settings["cursor"]["hooks"]["stop"]) == len(settings["codex"]["hooks"]["Stop"]) == 1


@pytest.mark.usefixtures("preloaded")
def test_init_completes_an_older_entry_and_keeps_its_flags(project):
    entry = {"command": "greenproof hook cursor-stop --runs 2", "loop_limit": 6}
    project.write(
        {".cursor/hooks.json": json.dumps({"hooks": {"stop": [entry, {"command": "x"}]}})}
    )
    assert "trust it" in project.greenproof("init", "--agent", "cursor").stdout
    ours, theirs = json.loads((project.root / ".cursor/hooks.json").read_text())["hooks"]["stop"]
    assert (ours["command"].startswith(entry["command"]), ours["loop_limit"]) == (True, None)
    assert theirs == {"command": "x"}
    missing = project.execute(["/bin/sh", "-c", ours["command"]], env={"PATH": "/nowhere"})
    assert (missing.exit_code, missing.stdout, "PATH" in missing.stderr) == (0, "", True)


def test_cursor_is_answered_once_though_it_also_runs_claudes_hook(project):
    project.write(BROKEN)
    event = {"cursor_version": "3", "conversation_id": "c", "workspace_roots": [str(project.root)]}
    assert list(stop(project, "claude", **event).json) == ["followup_message"]
    project.write({".cursor/hooks.json": '"greenproof hook cursor-stop"'})
    assert stop(project, "claude", **event).json == {}


@pytest.mark.parametrize(("modes", "is_judged"), [("default plan", False), ("plan default", True)])
def test_codex_is_left_alone_while_it_plans(tmp_path, modes, is_judged):
    lines = [{"payload": {"collaboration_mode": {"mode": mode}}} for mode in modes.split()]
    lines.append({"text": json.dumps(lines[0], separators=(",", ":"))})
    text = "\n".join(json.dumps(line, separators=(",", ":")) for line in lines)
    (transcript := tmp_path / "rollout.jsonl").write_text(text)
    read = HOSTS["codex"].read({"transcript_path": str(transcript), "permission_mode": "default"})
    assert isinstance(read, Answer) is not is_judged
