"""What the Stop hook remembers between stops: .greenproof/hook.json."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from greenproof.model.errors import GreenproofError, Reason
from greenproof.repo.stored import BadJson, Format, NewerFormat, locked, state_folder
from greenproof.repo.trees import STATE_FOLDER

_NAME = "hook.json"
_BRANCHES_KEPT, _CONVERSATIONS_KEPT = 20, 100
Entry = TypeVar("Entry")


@dataclass(frozen=True, kw_only=True)
class Returns:
    """The tree that an agent was last sent back for, and how often in a row."""

    blocked_tree: str | None = None
    returns: int = 0


@dataclass(frozen=True, kw_only=True)
class Judged:
    tree: str
    at: str
    passed: bool
    said: str = ""


@dataclass(kw_only=True)
class Stops:
    """In each table, the latest comes last."""

    # For each branch, the last commit that was let through.
    accepted: dict[str, Annotated[str, Field(pattern="^[0-9a-f]+$")]] = field(default_factory=dict)
    # Whether the last stop left commits that were not let through.
    pending: bool = False
    conversations: dict[str, Returns] = field(default_factory=dict)
    # For each conversation, what its agent has been sent back for once, and will not be again.
    advised: dict[str, list[str]] = field(default_factory=dict)
    latest: Judged | None = None

    def accept(self, branch: str, commit: str) -> None:
        _put_last(self.accepted, branch, commit, _BRANCHES_KEPT)

    def advise(self, session: str, subjects: list[str]) -> None:
        _put_last(self.advised, session, subjects or None, _CONVERSATIONS_KEPT)

    def count(self, session: str, returns: Returns) -> None:
        counted = None if returns == Returns() else returns
        _put_last(self.conversations, session, counted, _CONVERSATIONS_KEPT)


def _put_last(table: dict[str, Entry], key: str, entry: Entry | None, most: int) -> None:
    """None only takes the key out. Beyond `most`, the oldest go."""
    table.pop(key, None)
    if entry is not None:
        table[key] = entry
        for oldest in list(table)[:-most]:
            del table[oldest]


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
