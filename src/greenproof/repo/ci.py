"""What a CI system says of its job's change, and what earlier steps left in its checkout."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from greenproof.model.errors import GreenproofError, Reason
from greenproof.repo.git import Git
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import (
    differences,
    file_differences,
    flattened,
    graft,
    read_file,
    with_contents,
)
from greenproof.toolchains.known import is_in_test_folder, is_setting, is_test_module
from greenproof.toolchains.stubs import is_code_to_load

# The branch that a pull request is to be merged into, as each CI system names it.
_TARGET_VARIABLES = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "CHANGE_TARGET",
)


@dataclass(frozen=True)
class Merge:
    """A pull request, or an entry in a merge queue."""

    into: str
    # A commit that the checkout must hold, where by default it does not.
    head: str = ""


@dataclass(frozen=True, kw_only=True)
class Push:
    # Empty for a new branch.
    before: str
    after: str
    # Empty for a tag.
    branch: str
    default_branch: str


def ci_event() -> Merge | Push | None:
    variable = os.environ.get
    name = variable("GITHUB_EVENT_NAME")
    if name == "merge_group":
        return Merge(github_text("merge_group", "base_sha", required=True))
    if name in ("pull_request_target", "pull_request_review", "pull_request_review_comment"):
        # A review sets no variable.
        target = variable("GITHUB_BASE_REF") or github_text(
            "pull_request", "base", "ref", required=True
        )
        head = github_text("pull_request", "head", "sha", required=name == "pull_request_target")
        return Merge(f"origin/{target}", head)
    if target := next(filter(None, map(variable, _TARGET_VARIABLES)), ""):
        return Merge(f"origin/{target}")
    if name == "push":
        ref = github_text("ref")
        return Push(
            before=_unless_zero(github_text("before", required=True)),
            after=github_text("after") or "HEAD",
            branch=ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else "",
            default_branch=github_text("repository", "default_branch"),
        )
    # GitLab also gives zeros to a pipeline that no push has started.
    before = variable("CI_COMMIT_BEFORE_SHA", "")
    if _unless_zero(before) or (before and variable("CI_PIPELINE_SOURCE") == "push"):
        return Push(
            before=_unless_zero(before),
            after=variable("CI_COMMIT_SHA") or "HEAD",
            branch=variable("CI_COMMIT_BRANCH", ""),
            default_branch=variable("CI_DEFAULT_BRANCH", ""),
        )
    return None


def _unless_zero(commit: str) -> str:
    return commit if commit.strip("0") else ""


def github_event(*keys: str) -> object:
    try:
        value = json.loads(Path(os.environ.get("GITHUB_EVENT_PATH", "")).read_bytes())
    except (OSError, ValueError):
        value = None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def github_text(*keys: str, required: bool = False) -> str:
    value, path = github_event(*keys), os.environ.get("GITHUB_EVENT_PATH")
    if required and not (value and isinstance(value, str)):
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"GITHUB_EVENT_PATH ({path or 'unset'}) names no event with `{'.'.join(keys)}`.",
            "Let this process read that file, or unset GITHUB_EVENT_NAME and give --base REV.",
        )
    return value if isinstance(value, str) else ""


def with_ci_leftovers(snapshot: Snapshot, start: str, head: str) -> tuple[str, list[str]]:
    """The tree `start` with what is uncommitted since the tree `head`, and the paths of that.

    Tests and their settings are left in the change, since a leftover there could buy a green.
    """
    git, subfolder = snapshot.git, snapshot.workdir.relative_to(snapshot.root)
    leftovers = [
        path
        for path, how in file_differences(git, head, snapshot.tree).items()
        if not _steers_tests(os.path.relpath(path, subfolder), added=how == "A")
    ]
    if not leftovers:
        return start, []
    changed = file_differences(git, start, head)
    apart = {path for path in leftovers if path not in changed}
    merged = {path: _merged(snapshot, path, start, head) for path in leftovers if path in changed}
    # Only one inside a submodule needs its files spelt out, which gives the patch another id.
    trees = [start, snapshot.tree]
    if not set(leftovers) <= differences(git, head, snapshot.tree).keys():
        trees = [flattened(git, tree) for tree in trees]
    tree = graft(git, trees[0], trees[1], apart)
    return with_contents(git, tree, {p: text for p, text in merged.items() if text}), leftovers


def _steers_tests(path: str, *, added: bool) -> bool:
    is_test_data = is_in_test_folder(path) and (not added or is_code_to_load(path))
    return is_setting(path) or is_test_module(path) or is_test_data


def _merged(snapshot: Snapshot, path: str, start: str, head: str) -> bytes:
    """The old file with the job's edit, if the change then still reads the same."""
    git = snapshot.git
    # Not every snapshot keeps its files' contents.
    git.attempt("hash-object", "-w", "--", path)
    old, committed, now = (read_file(git, tree, path) for tree in (start, head, snapshot.tree))
    if now and not old:
        # All of a new file is part of the change, whatever was done to it.
        return b""
    with_leftovers = _apply(git, committed, now, onto=old)
    if with_leftovers is None or _apply(git, old, committed, onto=with_leftovers) != now:
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"An earlier step of this job has overwritten part of the change, in {path}.",
            f"Run greenproof before that step, or after `git checkout HEAD -- {path}`.",
        )
    return with_leftovers


def _apply(git: Git, before: bytes, after: bytes, *, onto: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="gp-merge-") as folder:
        files = [Path(folder, name) for name in ("onto", "before", "after")]
        for file, text in zip(files, (onto, before, after), strict=True):
            file.write_bytes(text)
        done = git.attempt("merge-file", "--stdout", *map(str, files))
    return None if done.returncode else done.stdout
