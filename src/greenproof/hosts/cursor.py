"""Cursor."""

from pathlib import Path

from greenproof.hosts.base import TIMEOUT, Event, Host, turn_of
from greenproof.judge.letting_go import MOST_RETURNS, Answer
from greenproof.judge.stop import Turn


def _read_cursor(event: Event) -> Turn | Answer:
    # The person has stopped the agent, or it has failed.
    if event.get("status", "completed") != "completed":
        return Answer()
    roots = event.get("workspace_roots")
    roots = [str(root) for root in roots] if isinstance(roots, list) else []
    # Of several, the hook is started in the one whose settings name it.
    here = next((root for root in roots if Path.cwd().is_relative_to(root)), None)
    keys = {
        "cwd": here or next(iter(roots), None),
        "session_id": event.get("conversation_id"),
        "stop_hook_active": bool(event.get("loop_count")),
    }
    return turn_of(keys, "CURSOR_PROJECT_DIR")


_CURSOR = Host(
    name="cursor",
    settings=Path(".cursor/hooks.json"),
    events=("stop",),
    entry=lambda command: {"command": command, "timeout": TIMEOUT, "loop_limit": MOST_RETURNS + 1},
    header={"version": 1},
    read=_read_cursor,
    reply=lambda answer: {"followup_message": answer.block} if answer.block else {},
    shows_messages=False,
)
