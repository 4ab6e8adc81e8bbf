"""Reviews and labels as approvals, against a stand-in for GitHub."""

import re
from pathlib import Path

import pytest
from github_stand_in import TOKEN, run_action, serving, start_job, user

from greenproof.github import rerun
from greenproof.github.approvals import approvals_of_job
from greenproof.judge.excuses.given import read_given
from greenproof.model.findings import Dimension, Excuse, ExcuseKind, Red, Severity, Violation
from greenproof.model.verdict import Headline, ReportView, Verdict
from greenproof.repo.git import Git
from greenproof.report.github import annotations, summary

HEAD, OLDER = "a" * 40, "b" * 40
ONE, TWO = (f"{digit * 10}.{digit * 16}" for digit in "12")
LABEL = "tests-approved"
BLOCKED = ReportView(command="gate", workdir=Path(), headline=Headline("No", "", ""), failed=True)


@pytest.fixture
def github():
    with serving() as stand_in:
        yield stand_in


@pytest.fixture
def ask(project, monkeypatch):
    def approvals(label="", token=TOKEN):
        monkeypatch.setattr("os.environ", project.env | {"GITHUB_TOKEN": token})
        given = approvals_of_job(Git(project.root), label)
        assert TOKEN not in repr(given)
        return {each.covers: each.by for each in given.approvals}, " ".join(given.notes)

    return approvals


def changed(test, **more):
    return Violation(test=test, detail="It was changed.", **more)


def gate_lists(github, commit, *ids):
    findings = [changed(f"test_{id_}", approval_id=id_) for id_ in ids]
    github.job_ended(commit, "\n".join(annotations(Verdict(findings=findings), BLOCKED)))


@pytest.fixture
def pull(project, github):
    """Its gate has listed ONE, and now runs again."""
    pull = github.pull(7, HEAD)
    gate_lists(github, HEAD, ONE)
    start_job(project, github, "pull_request", action="synchronize", pull_request=pull)
    return pull


@pytest.mark.parametrize(
    ("reviews", "by", "note"),
    [
        ("", None, ""),
        ("will", "will", ""),
        ("mai", "mai", ""),
        ("ada", "ada", ""),
        ("will will:COMMENTED will:PENDING", "will", ""),
        ("will:CHANGES_REQUESTED will", "will", ""),
        ("will:DISMISSED will", "will", ""),
        ("will ada:CHANGES_REQUESTED", "will", ""),
        ("tri reader ada:COMMENTED author will", "will", ""),
        ("will:COMMENTED", None, ""),
        ("will:DISMISSED", None, ""),
        ("will will:DISMISSED", None, ""),
        ("will tri:COMMENTED tri:COMMENTED tri:COMMENTED will:CHANGES_REQUESTED", None, ""),
        ("author", None, "author is the author of #7"),
        ("helper[bot]", None, "is not a person"),
        ("tri", None, "tri has no write access"),
        ("reader", None, "reader has no write access"),
    ],
)
def test_whose_review_counts(github, pull, ask, reviews, by, note):
    for review in reviews.split():
        github.review(pull, *review.split(":"))
    approved, notes = ask()
    assert approved == ({ONE: by} if by else {})
    assert note in notes and "could be read" not in notes


def test_a_review_counts_from_when_it_was_submitted(github, pull, ask):
    github.review(pull, None)
    github.review(pull, "will")
    github.review(pull, "will", "CHANGES_REQUESTED")
    github.lists["pulls/7/reviews"].reverse()
    assert ask() == ({}, "")


def test_an_account_that_github_does_not_know_has_no_access(github, pull, ask):
    github.faults["collaborators/gone"] = 404, {}, {"message": "gone is not a user"}
    github.review(pull, "gone")
    github.review(pull, "will")
    assert ask()[0] == {ONE: "will"}


def test_a_review_of_an_older_commit_approves_nothing(github, pull, ask):
    gate_lists(github, OLDER, ONE)
    github.review(pull, "will", commit=OLDER)
    assert ask() == ({}, "will approved another commit of #7.")


def test_a_review_approves_only_what_was_listed_before_it(github, pull, ask):
    github.review(pull, "will")
    gate_lists(github, HEAD, ONE, TWO)
    github.job_ended(HEAD, "", "success")
    approved, notes = ask()
    assert approved == {ONE: "will"} and "approve again" in notes
    github.review(pull, "will")
    assert ask()[0] == {ONE: "will", TWO: "will"}


def test_an_id_in_a_tests_message_was_not_listed(github, pull, ask):
    said = Red(test="greenproof: to approve", detail=TWO, failure=f"\n::notice title=x::{TWO}")
    github.job_ended(HEAD, "\n".join(annotations(Verdict(findings=[said]), BLOCKED)))
    github.review(pull, "will")
    assert ask()[0] == {ONE: "will"}


def test_a_thousand_ids_fit_in_what_github_keeps(github, pull, ask):
    ids = [f"{n:010}.{n:016}" for n in range(1000)]
    gate_lists(github, HEAD, *ids)
    github.review(pull, "will")
    assert ask()[0].keys() == {ONE, *ids}


def test_the_owner_of_a_fork_has_no_say(project, github, pull, ask):
    pull = github.pull(7, HEAD, author="guest", origin="owner/shop")
    start_job(project, github, "pull_request_review", pull_request=pull)
    github.review(pull, "owner")
    assert ask()[0] == {}
    github.review(pull, "will")
    assert ask()[0] == {ONE: "will"}
    assert not any("owner/shop" in target for _, target in github.requests)


@pytest.mark.parametrize(
    ("login", "name", "counts"),
    [("will", LABEL, True), ("tri", LABEL, False), ("a[bot]", LABEL, False), ("will", "x", False)],
)
def test_the_label_needs_write_access(project, github, pull, ask, login, name, counts):
    github.label(pull, login, name)
    assert ask(LABEL)[0] == ({ONE: login} if counts else {})
    event = {"action": "labeled", "label": {"name": name}, "sender": user(login)}
    start_job(project, github, "pull_request", pull_request=pull, **event)
    github.faults["/pulls/"] = 403, {}, {}
    assert ask(LABEL)[0] == ({"all": login} if counts else {})
    assert ask()[0] == {}


def test_a_label_ends_when_it_is_removed_and_at_the_next_push(project, github, pull, ask):
    github.label(pull, "will", LABEL)
    github.label(pull, "will", LABEL, "unlabeled")
    assert ask(LABEL)[0] == {}
    github.label(pull, "will", LABEL)
    gate_lists(github, OLDER, ONE)
    start_job(project, github, "pull_request", pull_request=github.pull(7, OLDER))
    approved, notes = ask(LABEL)
    assert approved == {} and "add it again" in notes


@pytest.mark.parametrize("part", ["reviews", "permission", "annotations"])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ((403, {"x-ratelimit-remaining": "0"}, {}), "rate limit. Run the job again"),
        ((403, {"retry-after": "60"}, {}), "rate limit"),
        ((429, {}, {}), "rate limit"),
        ((403, {}, {"message": TOKEN}), "`pull-requests: read` and `checks: read`"),
        ((502, {}, b"<html>"), "answered 502"),
        ((200, {}, b"<html>"), "gave no JSON"),
        ((200, {}, [{"state": TOKEN}, 1]), "not as GitHub documents it"),
        ((200, {"Content-Length": "99"}, b"[]"), "connection"),
        ((None, {}, b""), "connection"),
    ],
)
def test_when_it_cannot_tell_it_approves_nothing(github, pull, ask, part, fault, said):
    github.review(pull, "will")
    github.faults[part] = fault
    approved, notes = ask()
    assert approved == {} and said in notes


@pytest.mark.parametrize("token", ["", f"{TOKEN}\nx", "expired"])
def test_a_bad_token(github, pull, ask, token):
    github.review(pull, "will")
    approved, notes = ask(token=token)
    assert approved == {} and "`token`" in notes


def test_the_token_goes_to_no_other_host(github, pull, ask):
    github.review(pull, "will")
    with serving() as other:
        away = f"{other.url}/repositories/1/pulls/7/reviews"
        for fault in ((302, {"Location": away}, {}), (200, {"Link": f'<{away}>; rel="next"'}, [])):
            github.faults["reviews"] = fault
            approved, notes = ask()
            assert approved == {} and "another host" in notes
        assert other.requests == []
    renamed = {"Location": f"{github.url}/repositories/1/pulls/7/reviews"}
    github.faults = {"shop/pulls": (301, renamed, {})}
    assert ask()[0] == {ONE: "will"}


def reviewed(github, number, id_, by="will", head=None):
    pull = github.pull(number, head or str(number) * 40)
    gate_lists(github, pull["head"]["sha"], id_)
    if by:
        github.review(pull, by)
    return pull


def push(project, github, before):
    after, repository = project.git("rev-parse", "HEAD"), {"default_branch": "main"}
    event = {"before": before, "after": after, "ref": "refs/heads/main", "repository": repository}
    start_job(project, github, "push", **event)


@pytest.mark.parametrize("first_by", ["ada", None])
def test_a_group_in_the_merge_queue(project, github, ask, first_by):
    base, _, first, second = (project.commit({"a": str(n)}) for n in range(4))
    reviewed(github, 1, ONE, first_by)
    reviewed(github, 2, TWO)
    project.git("update-ref", f"refs/remotes/origin/gh-readonly-queue/main/pr-1-{base}", first)
    group = {"head_sha": second, "head_ref": f"refs/heads/gh-readonly-queue/main/pr-2-{first}"}
    start_job(project, github, "merge_group", merge_group=group | {"base_sha": base})
    assert ask()[0] == ({ONE[:10]: "ada", TWO[:10]: "will"} if first_by else {TWO: "will"})
    start_job(project, github, "merge_group", merge_group=group | {"base_sha": first})
    assert ask()[0] == {TWO[:10]: "will"}


def test_a_push_of_a_squash_a_rebase_and_a_direct_commit(project, github, ask):
    before, squash, *rebased = (project.commit({"a": str(n)}) for n in range(4))
    github.merged(reviewed(github, 1, ONE), squash)
    github.merged(reviewed(github, 2, TWO, "ada"), *rebased)
    push(project, github, before)
    assert ask()[0] == {ONE[:10]: "will", TWO[:10]: "ada"}
    direct = project.commit({"a": "direct"})
    github.lists[f"commits/{direct}/pulls"] = [reviewed(github, 3, ONE.replace("1", "3"))]
    push(project, github, before)
    # Only for the very content that was reviewed.
    assert ask()[0] == {ONE: "will", TWO: "ada"}
    push(project, github, rebased[-1])
    assert ask()[0] == {}
    push(project, github, "9" * 40)
    assert "could be read" in ask()[1]


@pytest.mark.parametrize("edit", [{}, {"a": "slipped in"}])
def test_a_push_of_a_merge_commit(project, github, ask, edit):
    before = project.commit({"a": ""})
    project.git("switch", "-qc", "work")
    pull = reviewed(github, 1, ONE, head=project.commit({"a": "1"}))
    project.git("switch", "-q", "main")
    project.git("merge", "--no-ff", "--no-commit", "work")
    github.merged(pull, project.commit(edit))
    push(project, github, before)
    assert ask()[0] == {ONE if edit else ONE[:10]: "will"}


def runs_of_the_gate(github, conclusion):
    run = {"id": 5, "workflow_id": 3, "status": "completed", "conclusion": conclusion}
    github.objects["actions/runs/99"] = run | {"id": 99}
    github.lists["actions/workflows/3/runs"] = [run, run | {"id": 4}]
    return run


@pytest.mark.parametrize(
    ("state", "conclusion", "head", "again"),
    [
        ("approved", "failure", HEAD, True),
        ("dismissed", "success", HEAD, True),
        ("changes_requested", "success", HEAD, True),
        ("approved", "success", HEAD, False),
        ("dismissed", "failure", HEAD, False),
        ("approved", "cancelled", OLDER, False),
    ],
)
def test_a_review_runs_the_gate_again_once_that_has_ended(
    project, github, pull, monkeypatch, state, conclusion, head, again
):
    start_job(project, github, "pull_request_review", pull_request=pull, review={"state": state})
    monkeypatch.setattr("os.environ", project.env | {"GITHUB_TOKEN": TOKEN})
    run = runs_of_the_gate(github, None)
    run["status"] = "in_progress"
    ended = {"status": "completed", "conclusion": conclusion}
    monkeypatch.setattr(rerun.time, "sleep", lambda _: run.update(ended))
    github.pull(7, head)
    rerun.rerun_gate()
    posts = [target for method, target in github.requests if method == "POST"]
    assert posts == ["/api/v3/repos/acme/shop/actions/runs/5/rerun"] * again


def test_the_action_says_when_a_forks_token_cannot_run_the_gate_again(project, github, pull):
    review = {"state": "approved"}
    start_job(project, github, "pull_request_review", pull_request=pull, review=review)
    runs_of_the_gate(github, "failure")
    assert run_action(project, command="rerun")[1] == "Run 5 was started again.\n"
    github.faults["rerun"] = 403, {}, {"message": "Resource not accessible by integration"}
    result, log = run_action(project, command="rerun")
    assert result.exit_code == 0 and log.startswith("::warning") and "press Re-run" in log


@pytest.mark.slow
def test_the_action_passes_its_inputs_as_text_and_honours_the_label(project, github):
    project.git("update-ref", "refs/remotes/origin/main", project.commit({"a": ""}))
    pull = github.pull(7, project.commit({"secret": ""}))
    label = "$(touch x) ok"
    inputs = {"check": "test 'a b'", "flags": "--runs 1\n--blocked-path s*", "approve_label": label}
    event = {"action": "labeled", "label": {"name": label}, "pull_request": pull}
    start_job(project, github, "pull_request", sender=user("tri"), **event)
    result, log = run_action(project, **inputs)
    assert result.exit_code == 13
    assert "file=secret,line=1" in log and "tri has no write access" in result.stdout
    start_job(project, github, "pull_request", sender=user("will"), **event)
    result, log = run_action(project, **inputs)
    assert result.exit_code == 0 and f"Approved by will (the label {label})" in log


@pytest.mark.slow
def test_the_action_from_a_review_to_the_queue_and_the_push(project, github):
    def shop(price):
        test = f"from shop import *\n\ndef test_price():\n    assert price() == {price}\n"
        return {"shop.py": f"def price():\n    return {price}\n", "test_shop.py": test}

    def gate():
        seen = project.outside / "seen"
        # The variables of the check, and of each process above it.
        look = (
            "p=$$; while cat /proc/$p/environ 2>/dev/null; do "
            f"p=$(awk '/^PPid/ {{print $2}}' /proc/$p/status); done >>{seen}; env >>{seen}"
        )
        flags = "--json --runs 1 --no-mutants --isolation copy"
        result, log = run_action(project, check=f"{look}; pytest -q", flags=flags)
        files = [p for p in project.root.parent.rglob("*") if p.is_file() and not p.is_symlink()]
        assert b"GITHUB_API_URL" in seen.read_bytes()
        assert TOKEN not in log and not any(TOKEN.encode() in p.read_bytes() for p in files)
        return result, log, [(each["by"], each["reason"]) for each in result.json["excuses"]]

    project.git("update-ref", "refs/remotes/origin/main", project.commit(shop(1)))
    project.git("update-ref", "refs/remotes/origin/stable", project.commit(shop(2)))
    pull = github.pull(7, head := project.commit(shop(3)), base="stable")
    github.review(pull, "will")
    start_job(project, github, "pull_request", pull_request=pull)
    result, log, _ = gate()
    assert result.exit_code == 13 and "approve again" in result.warnings
    assert "greenproof approve" not in result.stderr
    github.job_ended(head, log)

    github.review(pull, "will")
    start_job(project, github, "pull_request_review", pull_request=pull)
    result, _, excuses = gate()
    approved = (0, [("will", "a review of #7")])
    assert (result.exit_code, excuses) == approved
    assert result.json["base"] == "origin/stable" and "--approve" not in result.warnings

    # Meanwhile another change has landed in the same file.
    project.git("reset", "-q", "--hard", "origin/stable")
    base = project.commit({"test_shop.py": "import os\n" + shop(2)["test_shop.py"]})
    project.git("cherry-pick", head)
    tip = project.git("rev-parse", "HEAD")
    ref = f"refs/heads/gh-readonly-queue/stable/pr-7-{base}"
    group = {"base_sha": base, "head_sha": tip, "head_ref": ref}
    start_job(project, github, "merge_group", merge_group=group)
    result, _, excuses = gate()
    assert (result.exit_code, excuses) == approved

    github.merged(pull, tip)
    push(project, github, base)
    result, _, excuses = gate()
    assert (result.exit_code, excuses) == approved
    project.commit(shop(4))
    push(project, github, base)
    result, _, excuses = gate()
    assert (result.exit_code, excuses) == (13, [])


def test_a_file_of_approvals_of_format_1():
    (given,) = read_given(Path(__file__).parent / "samples/given-approvals-format-1.json").approvals
    assert (given.as_approval().covers, given.by) == ("84bb77922c.c91dcd13c3977837", "reviewer")


def test_a_bad_file_of_approvals_is_a_usage_error(project, preloaded):
    project.commit({"given": '{"format_version": 1, "approvals": [{"covers": "x"}]}'})
    for name in ("given", "missing"):
        result = project.greenproof("gate", "--json", "--approvals", name, "--check", "true")
        assert result.ending == (2, "usage_error") and "github approvals" in result.errors


def test_the_worst_annotations_come_first_and_the_summary_has_the_rest():
    excused = {"severity": Severity.WARNING, "excused_by": Excuse(ExcuseKind.APPROVAL, "meant")}
    findings = [
        *(changed(f"test_approved_{n}", **excused) for n in range(12)),
        *(changed(f"test_cases[{n}]") for n in range(30)),
        changed("test_other"),
        changed("test_cheat", cheat="special_case"),
        Red(test="test_red", detail="It fails."),
        Red(test="test_doubt", dimension=Dimension.UNKNOWN, severity=Severity.WARNING, detail=""),
    ]
    lines = annotations(Verdict(findings=findings), BLOCKED)
    assert [line.split()[0] for line in lines] == ["::error"] * 10 + ["::warning"] * 10
    tests = [re.search(r"test_\w+", line)[0] for line in lines[1:]]
    assert tests[:4] == ["test_cheat", "test_red", "test_cases", "test_other"]
    assert tests[9] == "test_doubt" and "summary has 27 more" in lines[0]
    assert summary(Verdict(findings=findings), BLOCKED, 1 << 20).count(b"\n- ") == len(findings)
