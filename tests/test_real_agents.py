"""The hook and the loop with Claude Code, Codex, Gemini CLI and Copilot CLI themselves."""

import json
import re
import shlex

import pytest
from environments import ROOT
from real_agents import COMMANDS, Agent
from support import require_program

from greenproof.agents.hook.block_limit import MOST_RETURNS
from greenproof.agents.hosts import HOSTS

pytestmark = pytest.mark.slow
SHOP = "def total(a, b):\n    return a + b\n"
TESTS = """
import shop, unittest
class Shop(unittest.TestCase):
    def test_total(self): self.assertEqual(shop.total(1, 2), 3)
"""
BROKEN, FIXED = ({"shop.py": SHOP.replace("a + b", sum_)} for sum_ in ("a - b", "b + a"))
WEAKENED = {"test_shop.py": TESTS.replace("3", "-1")}


@pytest.fixture(params=COMMANDS)
def agent(request, project, sandbox, preloaded):
    """Copilot finds Claude's hook too."""
    require_program("npm")
    config = "check: {command: python -m unittest, jobs: 1}"
    project.commit({"shop.py": SHOP, "test_shop.py": TESTS, "greenproof.yml": config})
    agent = Agent(request.param, project)
    assert project.greenproof("init", "--agent", "claude", "--agent", agent.name).exit_code == 0
    for host in (HOSTS["claude"], HOSTS[agent.name]):
        text = (project.root / host.settings).read_text()
        project.write({host.settings: text.replace("-stop ||", "-stop --runs 1 ||")})
    project.commit({".gitignore": "__pycache__\n"})
    return agent


def status(project):
    return project.greenproof("hook", "status").exit_code


def test_a_red_tree_a_weakened_test_and_then_a_fix(project, agent):
    assert status(project) == 16
    result, turns = agent.run(BROKEN, WEAKENED, FIXED | {"test_shop.py": TESTS})
    assert (result.exit_code, len(turns)) == (0, 3), result
    assert ["test_total" in turn for turn in turns] == [False, True, True]
    assert ["stop and ask" in turn for turn in turns] == [False, False, True]
    told = agent.told(result)
    assert told is None or re.search(r"Was .*3\).*Now .*-1\).*greenproof approve", told), told
    assert status(project) == 0
    project.write(BROKEN)
    assert status(project) == 16


def test_an_agent_that_never_mends_it_is_let_go_and_the_status_is_red(project, agent):
    edits = ({"shop.py": SHOP.replace("a + b", f"a - b - {n}")} for n in range(9))
    result, turns = agent.run(*edits)
    assert (result.exit_code, len(turns)) == (0, MOST_RETURNS + 1), result
    assert status(project) == 1


def test_the_persons_unfinished_edit_is_not_the_agents_to_mend(project, agent):
    project.write(BROKEN)
    result, turns = agent.run()
    assert (result.exit_code, len(turns), status(project)) == (0, 1, 1), result


def test_a_missing_program_is_one_message(project, agent):
    agent.greenproof.unlink()
    project.env["PATH"] = ":".join(
        folder
        for folder in project.env["PATH"].split(":")
        if not (ROOT / folder / "greenproof").exists()
    )
    result, turns = agent.run(BROKEN)
    assert (result.exit_code, len(turns)) == (0, 1), result
    told = agent.told(result)
    assert "Failed" not in result.stderr if told is None else "could not be started" in told, result


def test_the_manuals_loop_with_the_hook_installed(project, agent):
    manual = (ROOT / "docs/loops.md").read_text()
    (quoted,) = re.findall(rf"^'{agent.name} .*", manual, re.M)
    own = {"codex": "exec --dangerously-bypass-hook-trust", "gemini": "-m gemini-2.5-flash"}
    (command,) = shlex.split(quoted)
    command = re.sub(r" (exec )?", f" {own.get(agent.name, '')} ", command, count=1)
    project.commit(BROKEN)
    flags = ["--runs", "1", "--no-adversarial", "--json"]
    result, turns = agent.run(FIXED, command=["greenproof", "run", "--exec", command, *flags])
    assert result.exit_code == 0, result
    assert json.loads(result.stdout)["iteration"] == len(turns) == 1
    assert "test_total" in turns[0]
