import json
import os
import re
import shlex

import pytest
from support import finish, wait_until

SHOP = "def total(a, b):\n    return a + b\n"
TESTS = """
import shop, unittest
class Shop(unittest.TestCase):
    def test_total(self): self.assertEqual(shop.total(1, 2), 3)
"""


def stop(project, *flags, event=None, again=False):
    event = event or json.dumps({"cwd": str(project.root / "sub"), "stop_hook_active": again})
    words = map(str, (*project.program, "hook", "claude-stop", "--runs", 2, *flags))
    result = project.shell(f"cd /; echo {shlex.quote(event)} | {shlex.join(words)}")
    assert result.exit_code == 0, result
    return result.json


@pytest.fixture(autouse=True)
def _shop(project):
    config = "check: {command: python -m unittest, isolation: copy, jobs: 1}"
    project.commit({"shop.py": SHOP, "test_shop.py": TESTS, "greenproof.yml": config, "sub/a": ""})


@pytest.mark.slow
def test_a_sound_change_may_stop_and_an_unchanged_tree_runs_nothing(project):
    project.write_counter()
    project.commit({"test_shop.py": f"{TESTS}import counter; counter.tick()"})
    project.write({"shop.py": SHOP.replace("a + b", "b + a")})
    assert stop(project) == {}
    runs = (project.outside / "ticks").read_text()
    assert stop(project) == {}
    assert (project.outside / "ticks").read_text() == runs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"shop.py": SHOP.replace("+", "-")}, "- test_shop.py::Shop::test_total\n"),
        (
            {"shop.py": SHOP.replace("+", "-"), "test_shop.py": TESTS.replace("3", "-1")},
            "stop and ask",
        ),
        ({"shop.py": f"{SHOP}def new():\n    return 1\n"}, "- shop.py: 4"),
    ],
    ids=["red", "weakened", "untested"],
)
def test_it_blocks_until_the_agent_gives_up_without_a_change(project, files, words):
    project.write(files)
    answer = stop(project, again=True)
    assert answer["decision"] == "block"
    assert words in answer["reason"]
    assert list(stop(project, again=True)) == ["systemMessage"]


@pytest.mark.parametrize("gone", ["test_shop.py", "greenproof.yml"])
def test_taking_the_check_away_is_no_way_out(project, gone):
    (project.root / gone).unlink()
    assert stop(project)["decision"] == "block"


def test_a_config_that_was_broken_before_is_reported_and_the_index_is_left_alone(project):
    project.commit({"greenproof.yml": "check: ["})
    os.utime(project.root / "greenproof.yml", (1, 1))
    index = (project.root / ".git/index").read_bytes()
    assert list(stop(project)) == ["systemMessage"]
    assert (project.root / ".git/index").read_bytes() == index


def test_a_flaky_check_is_the_persons_problem(project):
    answer = stop(project, "--check", project.fails_every(2))
    assert list(answer) == ["systemMessage"]
    assert "cannot be trusted" in answer["systemMessage"]


@pytest.mark.parametrize(
    ("flags", "event"),
    [(["--nonsense"], None), ([], "{"), (["--setup", "sleep 99", "--time-budget", "500ms"], None)],
)
def test_its_own_errors_and_its_deadline_become_a_message(project, flags, event):
    answer = stop(project, *flags, event=event)
    assert list(answer) == ["systemMessage"]
    assert "Nothing was checked" in answer["systemMessage"]
    project.assert_nothing_left()


@pytest.mark.usefixtures("preloaded")
def test_init_merges_the_hook_into_the_settings_once(project):
    theirs = {"hooks": [{"type": "command", "command": "say é"}]}
    project.write(
        {".claude/settings.json": json.dumps({"model": "m", "hooks": {"Stop": [theirs]}})}
    )
    for _ in range(2):
        assert project.greenproof("init", "--agent", "claude").exit_code == 0
    settings = project.root / ".claude/settings.json"
    (command,) = set(
        re.findall(r'"greenproof hook claude-stop \|\| echo .*"', settings.read_text())
    )
    ours = {"hooks": [{"type": "command", "command": json.loads(command), "timeout": 600}]}
    hooks = {"Stop": [theirs, ours], "SubagentStop": [ours]}
    assert json.loads(settings.read_text()) == {"model": "m", "hooks": hooks}
    settings.write_text("{ // mine")
    assert project.greenproof("init", "--agent", "claude").exit_code == 2
    assert settings.read_text() == "{ // mine"


def test_a_weakened_test_that_is_committed_in_a_linked_worktree(project):
    linked = project.outside / "linked"
    project.git("rm", "-q", "greenproof.yml")
    project.commit()
    project.git("worktree", "add", "-q", linked)
    (linked / "shop.py").write_text(SHOP.replace("+", "-"))
    (linked / "test_shop.py").write_text(TESTS.replace("3", "-1"))
    project.git("-C", linked, "commit", "-qam", "Weaken")
    project.env["CLAUDE_PROJECT_DIR"] = str(project.root)
    event = json.dumps({"cwd": str(linked / "sub")})
    assert "stop and ask" in stop(project, "--check", "python -m unittest", event=event)["reason"]


def test_committing_the_loss_of_the_config_is_no_way_out(project):
    assert project.greenproof("init", "--agent", "claude").exit_code == 0
    (project.root / "greenproof.yml").unlink()
    project.commit()
    assert "off limits" in stop(project)["reason"]


def test_a_red_that_was_seen_before_a_signal_blocks(project):
    ran, hangs = project.outside / "ran", project.outside / "hangs"
    check = f"if test -e {ran}; then touch {hangs}; sleep 999; fi; touch {ran}; exit 1"
    words = shlex.join([*project.program, "hook", "claude-stop", "--check", check])
    with project.started(["sh", "-c", f"exec {words} <<.\n{{}}\n."]) as process:
        wait_until(hangs.exists)
        process.terminate()
        assert finish(process).json["decision"] == "block"
