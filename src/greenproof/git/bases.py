"""Where a change starts. Each command has its own default, and all pass over records."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from greenproof.git.snapshot import Snapshot
from greenproof.git.trees import resolve, without_state
from greenproof.rules.halts import Failure, Reason, UsageError

_TRUNKS = ("origin/main", "origin/master", "main", "master")
# The branch that a pull request is to be merged into, as each CI system names it.
_TARGET_VARIABLES = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "CHANGE_TARGET",
)


@dataclass(frozen=True)
class Base:
    # As a snapshot would name it.
    tree: str
    name: str
    commit: str


class NoRevert(Exception):
    """The change cannot be taken out in a way that would mean anything. Says the way out."""


def base_at(snapshot: Snapshot, commit: str, name: str) -> Base:
    tree = resolve(snapshot.git, commit, "tree")
    assert tree
    return Base(without_state(snapshot.git, tree), name, commit)


def doctor_base(snapshot: Snapshot, asked: str | None) -> Base | None:
    """`asked`; else HEAD, if there is uncommitted work; else where this branch left the trunk."""
    if asked:
        if not (found := resolve(snapshot.git, asked, "tree")):
            raise _no_such_commit(snapshot, asked)
        return base_at(snapshot, found, f"tree {found[:10]}" if found == asked else asked)
    return _uncommitted(snapshot) or _branch(snapshot)


def control_base(snapshot: Snapshot, asked: str | None) -> Base:
    """`asked`; else HEAD, if there is uncommitted work; else the tip commit's parent."""
    return _merge_base(snapshot, asked) if asked else _uncommitted(snapshot) or _parent(snapshot)


def gate_base(snapshot: Snapshot, asked: str | None) -> Base:
    """`asked`; else the pull request's base; else the whole branch; else the latest work."""
    target = next(filter(None, map(os.environ.get, _TARGET_VARIABLES)), None)
    if target and not asked:
        return _merge_base(snapshot, f"origin/{target}", in_ci=True)
    if asked:
        return _merge_base(snapshot, asked)
    if branch := _branch(snapshot):
        return branch
    trunks = [name for name in _TRUNKS if resolve(snapshot.git, name, "commit")]
    if trunks and _is_shallow(snapshot):
        _merge_base(snapshot, trunks[0])
    if os.environ.get("CI") and snapshot.commit:
        # What is uncommitted there is a job's own litter, and not the change.
        head = base_at(snapshot, snapshot.commit, "HEAD")
        with suppress(NoRevert):
            return _parent(replace(snapshot, tree=head.tree))
    return control_base(snapshot, None)


def base_of_unmerged_work(snapshot: Snapshot, asked: str | None) -> Base:
    """As for the gate, but a clean trunk has no change: its tip is not the agent's doing."""
    if asked:
        return _merge_base(snapshot, asked)
    if not snapshot.commit:
        return Base(snapshot.tree, "the working tree", snapshot.tree)
    return _branch(snapshot) or base_at(snapshot, snapshot.commit, "HEAD")


def _uncommitted(snapshot: Snapshot) -> Base | None:
    head = snapshot.commit and base_at(snapshot, snapshot.commit, "HEAD")
    return head if head and head.tree != snapshot.tree else None


def _branch(snapshot: Snapshot) -> Base | None:
    git = snapshot.git
    default = git.attempt("symbolic-ref", "-q", "--short", "refs/remotes/origin/HEAD").stdout
    trunks = [os.fsdecode(default).strip(), *_TRUNKS]
    if git.attempt("remote", "get-url", "origin").stdout.startswith((b"/", b".", b"file:")):
        # In a clone of a checkout, that is only the branch which happened to be checked out.
        trunks.append(trunks.pop(0))
    for trunk in filter(None, trunks) if snapshot.commit else ():
        if fork := git.attempt("merge-base", "HEAD", trunk).stdout.decode().strip():
            name = f"the merge base with {trunk}"
            return None if fork == snapshot.commit else base_at(snapshot, fork, name)
    return None


def _parent(snapshot: Snapshot) -> Base:
    if not snapshot.commit:
        raise NoRevert("There is no commit to go back to. Commit the code without the patch first.")
    commit = snapshot.commit
    while True:
        parents = snapshot.git.text("rev-parse", f"{commit}^@").split()
        if not parents and _is_shallow(snapshot):
            raise NoRevert("This shallow clone lacks the parent. Run `git fetch --deepen=50`.")
        if len(parents) != 1:
            kind = "a merge" if parents else "the root"
            raise NoRevert(f"{commit[:10]} is {kind} commit. Name the start with --base REV.")
        base = base_at(snapshot, parents[0], f"the parent of {commit[:10]}")
        if base.tree != snapshot.tree:
            return base
        commit = parents[0]


def _merge_base(snapshot: Snapshot, revision: str, *, in_ci: bool = False) -> Base:
    commit = snapshot.commit and resolve(snapshot.git, revision, "commit")
    fork = commit and snapshot.git.attempt("merge-base", "HEAD", commit).stdout.decode().strip()
    if fork:
        name = revision if fork == commit else f"the merge base with {revision}"
        return base_at(snapshot, fork, name)
    shallow = _is_shallow(snapshot)
    if shallow or in_ci:
        fetch = f"git fetch {'--unshallow ' * shallow}origin '+refs/heads/*:refs/remotes/origin/*'"
        raise Failure(
            Reason.WORKSPACE_INVALID,
            f"This {'shallow ' * shallow}clone lacks the merge base with {revision}.",
            f"Run `{fetch}`, or set `fetch-depth: 0` on actions/checkout.",
        )
    if commit:
        raise UsageError(f"HEAD has no history in common with {revision}.", "Name another --base.")
    raise _no_such_commit(snapshot, revision)


def _is_shallow(snapshot: Snapshot) -> bool:
    return snapshot.git.text("rev-parse", "--is-shallow-repository") == "true"


def _no_such_commit(snapshot: Snapshot, revision: str) -> UsageError:
    return UsageError(
        f"--base {revision} names no commit in {snapshot.root}.",
        "Check its spelling; in a shallow clone, fetch it first.",
    )
