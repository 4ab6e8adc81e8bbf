"""Where a change starts. Each command has its own default, and all pass over records."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.repo.ci import Merge, Push, ci_event, with_ci_leftovers
from greenproof.repo.history import fork_from_trunk, is_ancestor, is_shallow, merge_base, trunks
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import resolve, without_state


@dataclass(frozen=True)
class Base:
    # As a snapshot would name it.
    tree: str
    name: str
    commit: str
    # The uncommitted files of a CI checkout, which `tree` has as well.
    ci_leftovers: tuple[str, ...] = ()


class NoRevert(Exception):
    """The change cannot be taken out in a way that would mean anything. Says the way out."""


def base_at(snapshot: Snapshot, commit: str, name: str) -> Base:
    tree = resolve(snapshot.git, commit, "tree")
    assert tree
    return Base(without_state(snapshot.git, tree), name, commit)


def doctor_base(snapshot: Snapshot, asked: str | None) -> Base | None:
    """`asked`; else a CI job's change; else the uncommitted work; else the whole branch."""
    if asked:
        if not (found := resolve(snapshot.git, asked, "tree")):
            raise _no_such_commit(snapshot, asked)
        return base_at(snapshot, found, f"tree {found[:10]}" if found == asked else asked)
    base = None
    # The doctor can do without a change, as in a shallow clone.
    with suppress(GreenproofError):
        base = _of_event(snapshot, event) if (event := ci_event()) else None
    return (
        _beside_ci_leftovers(snapshot, base)
        if base
        else _uncommitted(snapshot) or _branch(snapshot)
    )


def control_base(snapshot: Snapshot, asked: str | None) -> Base:
    """`asked`; else HEAD, if there is uncommitted work; else the tip commit's parent."""
    return named_base(snapshot, asked) if asked else _uncommitted(snapshot) or _parent(snapshot)


def gate_base(snapshot: Snapshot, asked: str | None) -> Base:
    """`asked`; else what the CI job is for; else the whole branch; else the latest work."""
    event = ci_event()
    if isinstance(event, Merge) and event.head and not _holds(snapshot, event.head):
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            "The pull request is not checked out. On pull_request_target, its base is.",
            "Run the gate on `pull_request`, where a change's code gets none of your secrets.",
        )
    in_ci = bool(snapshot.commit and (event or os.environ.get("CI", "") not in ("", "0", "false")))
    base = named_base(snapshot, asked) if asked else event and _of_event(snapshot, event)
    base = base or _branch(snapshot) or _latest_work(snapshot, in_ci=in_ci, event=event)
    # Where nothing is committed since the base, only the uncommitted work can be meant.
    is_committed = base.commit != snapshot.commit or (event and not asked)
    return _beside_ci_leftovers(snapshot, base) if in_ci and is_committed else base


def _of_event(snapshot: Snapshot, event: Merge | Push) -> Base | None:
    if isinstance(event, Merge):
        return named_base(snapshot, event.into, in_ci=True)
    if not _holds(snapshot, event.after):
        # The job has checked out something else than what was pushed.
        return None
    git, trunk = snapshot.git, event.default_branch and f"origin/{event.default_branch}"
    if not trunk:
        if branch := _branch(snapshot):
            return branch
    elif event.branch != event.default_branch and (
        resolve(git, trunk, "commit") or (event.branch and not event.before)
    ):
        # The whole branch, or a harmless push would clear the one before it.
        branch = named_base(snapshot, trunk, in_ci=True)
        if branch.commit != snapshot.commit:
            return branch
    if event.before:
        return _before_push(snapshot, event.before)
    if event.branch and event.branch == event.default_branch and not is_shallow(git):
        root = git.text("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
        return None if root == snapshot.commit else base_at(snapshot, root, "the first commit")
    return None


def _before_push(snapshot: Snapshot, before: str) -> Base:
    if not (resolve(snapshot.git, before, "commit") or is_shallow(snapshot.git)):
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"This clone lacks {before[:10]}, which a forced push has replaced.",
            f"Run `git fetch origin {before}`, or name the start with --base REV.",
        )
    base = named_base(snapshot, before, in_ci=True)
    return replace(base, name=f"{base.commit[:10]}, before the push")


def _holds(snapshot: Snapshot, revision: str) -> bool:
    commit = resolve(snapshot.git, revision, "commit")
    if commit and is_ancestor(snapshot.git, commit, "HEAD"):
        return True
    # A shallow clone of a merge has its parents' ids, and no more of them.
    header = snapshot.git.attempt("cat-file", "commit", "HEAD").stdout.partition(b"\n\n")[0]
    return os.fsencode(f"parent {revision}") in header.splitlines()


def _latest_work(snapshot: Snapshot, *, in_ci: bool, event: Merge | Push | None) -> Base:
    git = snapshot.git
    if is_shallow(git) and (names := trunks(git)):
        named_base(snapshot, names[0])
    if in_ci and (event or is_shallow(git) or git.text("rev-parse", "HEAD^@")):
        # What is uncommitted there was left by the job, and is not the change.
        return _parent(replace(snapshot, tree=base_at(snapshot, "HEAD", "HEAD").tree))
    return control_base(snapshot, None)


def _beside_ci_leftovers(snapshot: Snapshot, base: Base) -> Base:
    head = base_at(snapshot, "HEAD", "HEAD")
    if head.tree == snapshot.tree:
        return base
    tree, leftovers = with_ci_leftovers(snapshot, base.tree, head.tree)
    return replace(base, tree=tree, ci_leftovers=tuple(leftovers))


def _uncommitted(snapshot: Snapshot) -> Base | None:
    head = snapshot.commit and base_at(snapshot, snapshot.commit, "HEAD")
    return head if head and head.tree != snapshot.tree else None


def _branch(snapshot: Snapshot) -> Base | None:
    fork = fork_from_trunk(snapshot.git) if snapshot.commit else None
    return base_at(snapshot, fork.commit, f"the merge base with {fork.trunk}") if fork else None


def _parent(snapshot: Snapshot) -> Base:
    if not snapshot.commit:
        raise NoRevert("There is no commit to go back to. Commit the code without the patch first.")
    commit = snapshot.commit
    while True:
        parents = snapshot.git.text("rev-parse", f"{commit}^@").split()
        if not parents and is_shallow(snapshot.git):
            raise NoRevert("This shallow clone lacks the parent. Run `git fetch --deepen=50`.")
        if len(parents) != 1:
            kind = "a merge" if parents else "the root"
            raise NoRevert(f"{commit[:10]} is {kind} commit. Name the start with --base REV.")
        base = base_at(snapshot, parents[0], f"the parent of {commit[:10]}")
        if base.tree != snapshot.tree:
            return base
        commit = parents[0]


def named_base(snapshot: Snapshot, revision: str, *, in_ci: bool = False) -> Base:
    commit = snapshot.commit and resolve(snapshot.git, revision, "commit")
    fork = commit and merge_base(snapshot.git, "HEAD", commit)
    if fork:
        name = revision if fork == commit else f"the merge base with {revision}"
        return base_at(snapshot, fork, name)
    shallow = is_shallow(snapshot.git)
    if shallow or in_ci:
        fetch = f"git fetch {'--unshallow ' * shallow}origin '+refs/heads/*:refs/remotes/origin/*'"
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"This {'shallow ' * shallow}clone lacks the merge base with {revision}.",
            f"Run `{fetch}`, or set `fetch-depth: 0` on actions/checkout.",
        )
    if commit:
        raise UsageError(f"HEAD has no history in common with {revision}.", "Name another --base.")
    raise _no_such_commit(snapshot, revision)


def _no_such_commit(snapshot: Snapshot, revision: str) -> UsageError:
    return UsageError(
        f"--base {revision} names no commit in {snapshot.root}.",
        "Check its spelling; in a shallow clone, fetch it first.",
    )
