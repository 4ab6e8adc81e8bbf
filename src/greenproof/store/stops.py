"""What the Stop hook remembers between stops: .greenproof/hook.json."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from greenproof.git.trees import STATE_FOLDER
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.store.files import BadJson, locked, read_json_object, write_atomically
from greenproof.store.state import state_folder

FORMAT = 2
_NAME = "hook.json"
_BRANCHES_KEPT, _CONVERSATIONS_KEPT = 20, 100


@dataclass(frozen=True, kw_only=True)
class Returns:
    """The tree that an agent was last sent back for, and how often in a row."""

    blocked_tree: str | None = None
    returns: int = 0


@dataclass(kw_only=True)
class Stops:
    """In both tables, the latest comes last."""

    # For each branch, the last commit that was let through.
    accepted: dict[str, str] = field(default_factory=dict)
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


def read_stops(workdir: Path) -> Stops:
    """A damaged file counts as none, since an error would let every stop through."""
    path = workdir / STATE_FOLDER / _NAME
    try:
        with path.open("rb") as file:
            body = read_json_object(file)
    except (FileNotFoundError, BadJson):
        return Stops()
    version = body.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"{path} was written by a newer greenproof.",
            "Upgrade greenproof, or delete that file.",
        )
    # Format 1 holds one conversation, at its top level.
    conversations = {str(body.get("session")): body} if version == 1 else body.get("conversations")
    accepted = _table(body.get("accepted")).items()
    return Stops(
        accepted={name: str(id_) for name, id_ in accepted if re.fullmatch(r"[0-9a-f]+", str(id_))},
        pending=body.get("pending") is True,
        conversations={
            name: _returns(_table(keys)) for name, keys in _table(conversations).items()
        },
    )


@contextmanager
def editing_stops(workdir: Path) -> Iterator[Stops]:
    """Under a lock, since several agents may stop at once."""
    with locked(state_folder(workdir) / "hook.lock"):
        stops = read_stops(workdir)
        before = asdict(stops)
        yield stops
        if asdict(stops) != before:
            text = json.dumps({"format": FORMAT, **asdict(stops)}, indent=2)
            write_atomically(workdir / STATE_FOLDER / _NAME, f"{text}\n".encode())


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _returns(keys: dict[str, Any]) -> Returns:
    count = keys["returns"] if isinstance(keys.get("returns"), int) else 0
    return Returns(blocked_tree=keys.get("blocked_tree"), returns=count)
