"""Which pull requests a job's change consists of."""

import os
import re
from dataclasses import dataclass

from greenproof.github.replies import PullRequest
from greenproof.github.rest import CannotTell, Repository, parsed
from greenproof.repo.ci import Push, ci_event, github_event, github_text
from greenproof.repo.git import Git

# A branch of the merge queue names its pull request, and the commit that it was put on.
_ENTRY = re.compile(r"/gh-readonly-queue/.+/pr-(\d+)-([0-9a-f]+)$")
# Each costs a request, of which a repository's jobs have 1,000 an hour.
_MOST_COMMITS = 250


@dataclass(frozen=True)
class Pulls:
    found: list[PullRequest]
    # The change is these, as merged by a queue or into a branch, and no other commit.
    are_all_that_landed: bool = False


def pull_of_event() -> PullRequest:
    """With the head that the job was started for, which need not be the newest."""
    return parsed(PullRequest, github_event("pull_request"), "the event")


def pulls_of_job(github: Repository, git: Git) -> Pulls:
    if github_event("pull_request"):
        return Pulls([pull_of_event()])
    if os.environ.get("GITHUB_EVENT_NAME") == "merge_group":
        base, head, ref = (
            github_text("merge_group", key) for key in ("base_sha", "head_sha", "head_ref")
        )
        return _between(github, git, base, head, _queue(git) | {head: ref})
    if isinstance(push := ci_event(), Push) and push.before:
        return _between(github, git, push.before, push.after, {})
    return Pulls([])


def _queue(git: Git) -> dict[str, str]:
    """The branch at each commit."""
    layout = "--format=%(objectname) %(refname)"
    lines = git.text("for-each-ref", layout, "refs/remotes/origin/gh-readonly-queue").splitlines()
    return dict(line.split(" ") for line in lines)


def _between(github: Repository, git: Git, base: str, head: str, queue: dict[str, str]) -> Pulls:
    commits = git.text("rev-list", "--first-parent", "--end-of-options", f"{base}..{head}").split()
    found, left, is_all = {}, list(commits), git.head() == head
    while left and (entry := _ENTRY.search(queue.get(left[0], ""))):
        found[int(entry[1])] = github.get(PullRequest, f"pulls/{entry[1]}")
        is_all &= entry[2] in (base, *left[1:])
        left = left[left.index(entry[2]) :] if entry[2] in left[1:] else []
    if len(left) > _MOST_COMMITS:
        raise CannotTell(f"over {_MOST_COMMITS} commits came at once", "Merge fewer at a time.")
    for commit in left:
        # For a commit off the default branch, GitHub also gives open pull requests that hold it.
        holding = github.all(PullRequest, f"commits/{commit}/pulls")
        merged = [pull for pull in holding if pull.merged_at and pull.merge_commit_sha in commits]
        found |= {pull.number: pull for pull in merged}
        is_all &= bool(merged) and not _was_edited_while_merging(git, commit)
    return Pulls(list(found.values()), is_all)


def _was_edited_while_merging(git: Git, commit: str) -> bool:
    """GitHub calls a pull request merged even if somebody did that by hand, and changed it."""
    if len(git.text("rev-parse", f"{commit}^@").split()) < 2:
        return False
    # Before git 2.36 this fails, and we cannot tell.
    shown = git.attempt("show", "--remerge-diff", "--format=", "--name-only", commit, "--")
    return bool(shown.returncode or shown.stdout.strip())
