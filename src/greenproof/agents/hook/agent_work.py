"""Which commits are an agent's own, and have yet to be let through by the Stop hook."""

from pathlib import Path

from greenproof.agents.hook.state import editing_stops, read_stops
from greenproof.repo.bases import Base, base_at
from greenproof.repo.git import Git
from greenproof.repo.history import (
    current_branch,
    fork_from_trunk,
    head_at,
    is_ancestor,
    start_of_own_work,
)
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import file_differences


class AgentWork:
    def __init__(self, workdir: Path, began: float | None = None) -> None:
        """`began` is when the agent's context did, as a Unix time."""
        self._workdir, self._git, self._began = workdir, Git(workdir), began
        self._stops, self._branch = read_stops(workdir), current_branch(self._git)

    def start(self, head: str) -> tuple[str, str]:
        """The commit that the work starts from, and what to call it."""
        git, stops = self._git, self._stops
        fork = fork_from_trunk(git)
        tip = fork.commit if fork else head
        # What was committed between sessions is a person's, and cannot clear a blocked commit.
        since = 0 if stops.pending else self._began or 0
        found = head_at(git, since) if since else None
        accepted = [*stops.accepted.values(), *filter(None, [found])]
        latest = None if fork else stops.accepted.get(self._branch, found)
        commit = start_of_own_work(git, tip, accepted, latest, since)
        if commit != tip:
            return commit, f"{commit[:10]}, the last commit that was let through"
        return commit, f"the merge base with {fork.trunk}" if fork else "HEAD"

    def began_at(self) -> str | None:
        """HEAD when the agent set to work, or else as it was last let through."""
        commit = head_at(self._git, self._began) if self._began else None
        commit = commit or self._stops.accepted.get(self._branch)
        return commit if commit and is_ancestor(self._git, commit, "HEAD") else None

    def base(self, snapshot: Snapshot) -> Base:
        """Also notes that what follows it is pending, in case no verdict comes."""
        if not snapshot.commit:
            return Base(snapshot.tree, "the working tree", snapshot.tree)
        base = base_at(snapshot, *self.start(snapshot.commit))
        known = self._stops.accepted.get(self._branch, "")
        is_later = known and all(
            is_ancestor(self._git, *pair) for pair in ((base.commit, known), (known, "HEAD"))
        )
        latest = known if is_later else base.commit
        self._note(latest, pending=latest != snapshot.commit)
        return base

    def let_through(self, snapshot: Snapshot, base: Base) -> None:
        """The working tree has passed. So has HEAD, unless uncommitted work covers its files."""
        if snapshot.commit in (None, base.commit):
            return
        head = base_at(snapshot, str(snapshot.commit), "HEAD")
        committed = file_differences(snapshot.git, base.tree, head.tree)
        if committed.keys().isdisjoint(file_differences(snapshot.git, head.tree, snapshot.tree)):
            self._note(head.commit, pending=False)

    def accept_head(self) -> None:
        if head := self._git.head():
            self._note(head, pending=False)

    def _note(self, commit: str, *, pending: bool) -> None:
        with editing_stops(self._workdir) as self._stops:
            self._stops.accept(self._branch, commit)
            self._stops.pending = pending
