"""What the hook remembers between stops, so that it can never hold an agent for ever."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from greenproof.model.errors import GreenproofError, Reason
from greenproof.repo.stored import BadJson, Format, NewerFormat, locked, state_folder
from greenproof.repo.trees import STATE_FOLDER

_NAME = "hook.json"
_BRANCHES_KEPT, _CONVERSATIONS_KEPT = 20, 100
MOST_RETURNS = 5


@dataclass(frozen=True, kw_only=True)
class Returns:
    """The tree that an agent was last sent back for, and how often in a row."""

    blocked_tree: str | None = None
    returns: int = 0


@dataclass(kw_only=True)
class Stops:
    """In both tables, the latest comes last."""

    # For each branch, the last commit that was let through.
    accepted: dict[str, Annotated[str, Field(pattern="^[0-9a-f]+$")]] = field(default_factory=dict)
    # Whether the last stop left commits that were not let through.
    pending: bool = False
    conversations: dict[str, Returns] = field(default_factory=dict)

    def accept(self, branch: str, commit: str) -> None:
        self.accepted.pop(branch, None)
        self.accepted = dict([*self.accepted.items(), (branch, commit)][-_BRANCHES_KEPT:])

    def count(self, session: str, returns: Returns) -> None:
        self.conversations.pop(session, None)
        if returns != Returns():
            latest = [*self.conversations.items(), (session, returns)]
            self.conversations = dict(latest[-_CONVERSATIONS_KEPT:])


def _from_format_1(keys: dict[str, Any]) -> object:
    """It holds one conversation, at its top level."""
    return keys | {"conversations": {str(keys.get("session")): keys}}


_FORMAT = Format(Stops, 2, "format", {1: _from_format_1})


def read_stops(workdir: Path) -> Stops:
    """A damaged file counts as none, since an error would let every stop through."""
    try:
        return _FORMAT.read(path := workdir / STATE_FOLDER / _NAME)
    except NewerFormat as error:
        fix = "Upgrade greenproof, or delete that file."
        raise GreenproofError(Reason.WORKSPACE_INVALID, f"{path} {error}.", fix) from None
    except BadJson:
        return Stops()


@contextmanager
def editing_stops(workdir: Path) -> Iterator[Stops]:
    """Under a lock, since several agents may stop at once."""
    with locked(state_folder(workdir) / "hook.lock"):
        stops = read_stops(workdir)
        before = asdict(stops)
        yield stops
        if asdict(stops) != before:
            _FORMAT.write(workdir / STATE_FOLDER / _NAME, stops)


@dataclass(frozen=True)
class Answer:
    # For the agent, which must then go on.
    block: str = ""
    # For the person.
    message: str = ""
    # What is wrong, in a sentence or two, for the person if the agent is let go.
    summary: str = ""
    # What was judged, and whether all of its change is older than the agent's work.
    tree: str | None = field(default=None, compare=False)
    was_there_before: bool = False


def or_let_go(answer: Answer, workdir: Path, session: str) -> Answer:
    """Only the tree and the count decide, so no variable that differs between calls can."""
    with editing_stops(workdir) as stops:
        so_far, why = stops.conversations.get(session, Returns()), None
        if answer.was_there_before or (answer.tree and answer.tree == so_far.blocked_tree):
            why = "The agent stopped without fixing this, and has changed nothing."
        elif so_far.returns >= MOST_RETURNS:
            why = f"The agent stopped without fixing this, sent back {so_far.returns} times."
        # A subagent shares the conversation, and whoever made that change has yet to be told.
        tree = so_far.blocked_tree if answer.was_there_before else answer.tree
        returns = Returns(blocked_tree=tree, returns=0 if why else so_far.returns + 1)
        stops.count(session, returns if answer.block else Returns())
    if not (answer.block and why):
        return answer
    summary = answer.summary or answer.block.partition("\n")[0]
    return Answer(message=f"{why} {summary} {answer.message}".strip())
