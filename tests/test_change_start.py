"""Where the change starts: for a CI job, and for an agent that commits."""

import json
import shutil
import time
from pathlib import Path

import pytest

from greenproof.agents.hook.agent_work import AgentWork
from greenproof.agents.hook.state import Returns, editing_stops, read_stops
from greenproof.model.errors import GreenproofError
from greenproof.repo.bases import NoRevert, gate_base
from greenproof.repo.changes import changed_paths
from greenproof.repo.git import in_worktree_of
from greenproof.repo.snapshot import take_snapshot

ZEROS = "0" * 40
LINES = "".join(f"{n}\n" for n in range(9))


@pytest.fixture(autouse=True)
def first(project, monkeypatch):
    monkeypatch.setattr("os.environ", project.env)
    return project.commit({"code": LINES, "other": "", "test_a.py": ""})


def look(project):
    return take_snapshot(project.root, project.root, project.temp, keep_blobs=True)


def change(project):
    snapshot = look(project)
    return set(changed_paths(snapshot, gate_base(snapshot, None).tree))


def github(project, name, **event):
    (project.outside / "event").write_text(json.dumps(event))
    project.env |= {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": str(project.outside / "event")}


def push(project, before, branch="main"):
    repository = {"default_branch": "main"}
    github(project, "push", before=before, ref=f"refs/heads/{branch}", repository=repository)


def stop(project, *, passes, began=None):
    work, snapshot = AgentWork(project.root, began), look(project)
    base = work.base(snapshot)
    if passes:
        work.let_through(snapshot, base)
    return set(changed_paths(snapshot, base.tree))


@pytest.mark.parametrize("event", ["push", "first push", "merge_group", "gitlab"])
def test_all_commits_of_an_event_are_judged(project, first, event):
    project.commit({"a": ""})
    project.commit({"b": ""})
    if event == "gitlab":
        project.env["CI_COMMIT_BEFORE_SHA"] = first
    elif event == "merge_group":
        github(project, event, merge_group={"base_sha": first})
    else:
        push(project, first if event == "push" else ZEROS)
    assert change(project) == {"a", "b"}


def test_a_pushed_branch_is_judged_whole(project, first):
    project.git("update-ref", "refs/remotes/origin/main", first)
    project.git("switch", "-qc", "work")
    earlier = project.commit({"a": ""})
    project.commit({"b": ""})
    for before in (ZEROS, earlier, "1" * 40):
        push(project, before, "work")
        assert change(project) == {"a", "b"}


def test_a_forced_push(project, first):
    replaced = project.commit({"a": ""})
    project.git("reset", "-q", "--hard", first)
    project.commit({"b": ""})
    push(project, replaced)
    assert change(project) == {"b"}
    push(project, "1" * 40)
    with pytest.raises(GreenproofError, match="git fetch origin 1111"):
        change(project)


def test_litter_does_not_stand_in_for_what_a_shallow_clone_lacks(project, first):
    (project.root / ".git/shallow").write_text(project.commit({"a": ""}) + "\n")
    project.write({"litter": ""})
    project.env["CI"] = "true"
    with pytest.raises(NoRevert, match="shallow"):
        change(project)
    push(project, first)
    with pytest.raises(GreenproofError, match="fetch-depth"):
        change(project)


def test_pull_request_target_must_have_the_pull_request_checked_out(project, first):
    project.git("update-ref", "refs/remotes/origin/main", first)
    head = project.commit({"a": ""})
    request = {"head": {"sha": head}, "base": {"ref": "main"}}
    github(project, "pull_request_target", pull_request=request)
    assert change(project) == {"a"}
    project.git("checkout", "-q", first)
    with pytest.raises(GreenproofError, match="not checked out"):
        change(project)


def test_litter_is_neither_blamed_nor_hides_anything(project, first):
    edited = LINES.replace("1", "one")
    project.commit({"code": edited})
    push(project, first)
    project.write({"made.py": "", "other": "x", "code": f"{edited}stamp\n", "test_a.py": "x"})
    snapshot = look(project)
    base = gate_base(snapshot, None)
    assert set(changed_paths(snapshot, base.tree)) == {"code", "test_a.py"}
    assert snapshot.git.text("show", f"{base.tree}:code") == f"{LINES}stamp"
    project.write({"code": LINES})
    with pytest.raises(GreenproofError, match="overwritten part of the change"):
        change(project)


@pytest.mark.parametrize("trunk", ["main", "stable"])
def test_unpushed_commits_under_any_names(project, first, trunk):
    project.git("branch", "-M", trunk)
    project.git("update-ref", f"refs/remotes/company/{trunk}", first)
    project.commit({"a": ""})
    project.commit({"b": ""})
    assert change(project) == stop(project, passes=False) == {"a", "b"}


def test_a_commit_is_judged_until_it_is_let_through(project):
    assert stop(project, passes=True) == set()
    project.commit({"a": ""})
    assert stop(project, passes=False) == {"a"}
    project.git("switch", "-qc", "away")
    project.commit({"b": ""})
    assert stop(project, passes=False, began=2**33) == {"a", "b"}
    project.git("switch", "-q", "main")
    project.write({"a": "covered up"})
    assert stop(project, passes=True) == {"a"}
    project.git("checkout", "a")
    assert stop(project, passes=True) == {"a"}
    assert stop(project, passes=True) == set()


def test_amended_and_dropped_commits(project, first):
    project.commit({"a": ""})
    stop(project, passes=True)
    project.write({"other": "x"})
    project.git("commit", "-qa", "--amend", "--no-edit")
    assert stop(project, passes=True) == {"other"}
    project.git("reset", "-q", "--hard", first)
    assert stop(project, passes=True) == set()


def test_pulled_commits_are_not_the_agents_but_pushed_ones_are(project):
    stop(project, passes=True)
    theirs = project.outside / "theirs"
    project.git("clone", "-q", ".", theirs)
    (theirs / "other").write_text("x")
    project.git("-C", theirs, "commit", "-qam", "Theirs")
    project.git("remote", "add", "origin", theirs)
    project.git("pull", "-q", "origin", "main")
    project.git("update-ref", "refs/remotes/origin/main", project.commit({"a": ""}))
    assert stop(project, passes=True) == {"a"}


def test_the_first_stop_goes_back_to_the_start_of_the_session(project):
    for name, moment in (("persons", 4_000_000_000), ("agents", 4_000_000_100)):
        project.env["GIT_COMMITTER_DATE"] = f"@{moment} +0000"
        project.commit({name: ""})
    assert stop(project, passes=False, began=4_000_000_050) == {"agents"}


def test_a_commit_is_the_persons_though_the_session_began_in_its_second(project):
    persons = project.commit({"persons": ""})
    log = project.root / ".git/logs/HEAD"
    # A second may have ended between the entry's time and its writing.
    while f" {int(log.stat().st_ctime)} " not in log.read_text().splitlines()[-1]:
        persons = project.commit({"persons": str(time.time())})
    written = log.stat().st_ctime
    assert AgentWork(project.root, written + 1e-6).began_at() == persons
    assert AgentWork(project.root, written - 1e-6).began_at() != persons


def test_a_project_below_the_top_of_a_linked_worktree(project):
    project.commit({"app/a": "", "docs/b": ""})
    linked = project.outside / "linked"
    project.git("worktree", "add", "-q", linked)
    assert in_worktree_of(linked / "docs", project.root / "app") == linked / "app"
    assert in_worktree_of(project.outside, project.root / "app") == project.root / "app"


@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_samples_of_the_hooks_file(project, version):
    stored = Path(__file__).with_name("samples")
    (project.root / ".greenproof").mkdir()
    shutil.copy(stored / f"hook-format-{version}.json", project.root / ".greenproof/hook.json")
    first = json.loads((stored / "hook-format-1.json").read_text())
    returns = Returns(blocked_tree=first["blocked_tree"], returns=first["returns"])
    with editing_stops(project.root) as stops:
        stops.count("another", Returns(returns=1))
    stops = read_stops(project.root)
    assert (stops.accepted, stops.pending) == (first["accepted"], True)
    assert stops.conversations == {first["session"]: returns, "another": Returns(returns=1)}
