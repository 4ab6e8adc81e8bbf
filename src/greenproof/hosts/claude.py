"""Claude Code."""

from dataclasses import replace
from pathlib import Path

from greenproof.hosts.base import TIMEOUT, Event, Host, turn_of
from greenproof.judge.letting_go import Answer
from greenproof.judge.stop import Turn
from greenproof.settings.transcript import session_start


def _read_claude(event: Event) -> Turn | Answer:
    if event.get("permission_mode") == "plan":
        return Answer()
    if _has_work_under_way(event):
        return Answer(message="Nothing was checked yet: background tasks are still running.")
    began, subagent_began = (
        session_start(Path(str(event.get(key))))
        for key in ("transcript_path", "agent_transcript_path")
    )
    turn = turn_of(event, "CLAUDE_PROJECT_DIR")
    session = f"{turn.session} {event.get('agent_id') or ''}"
    return replace(turn, session=session, began=began, at_work_since=subagent_began or began)


def _has_work_under_way(event: Event) -> bool:
    tasks = event.get("background_tasks")
    return isinstance(tasks, list) and any(
        isinstance(task, dict)
        and task.get("status", "running") in ("running", "pending")
        # A subagent that stops is still listed itself.
        and task.get("id", "") != event.get("agent_id")
        for task in tasks
    )


_CLAUDE = Host(
    name="claude",
    settings=Path(".claude/settings.json"),
    events=("Stop", "SubagentStop"),
    entry=lambda command: {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT}]},
    read=_read_claude,
)
