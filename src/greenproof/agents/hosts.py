"""Each coding agent's hook: where its settings are, how to read its event and how to answer."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from greenproof.agents.hook.agent_work import AgentWork
from greenproof.agents.hook.block_limit import MOST_RETURNS, Answer
from greenproof.agents.hook.stop import Turn
from greenproof.judge.policy import CONFIG_NAMES
from greenproof.model.errors import UsageError
from greenproof.model.text import safe
from greenproof.repo.inputs import read_json, write_json

# What `init` tells each host. A host lets the agent stop in silence when a hook takes longer.
TIMEOUT = 600
DEADLINE = 540.0
Event = Mapping[str, Any]
_LINES_SEARCHED = 50
_MILLISECONDS = TIMEOUT * 1000


def turn_of(event: Event, project_variable: str = "") -> Turn:
    """From the keys that most hosts have taken over from Claude Code."""
    cwd = Path(str(event.get("cwd") or "")).resolve()
    return Turn(
        project=_project(cwd, os.environ.get(project_variable)),
        cwd=cwd,
        session=str(event.get("session_id") or ""),
        sent_back=event.get("stop_hook_active") is True,
    )


def decision(answer: Answer, word: str = "block") -> dict[str, str]:
    keys = {"decision": word, "reason": answer.block} if answer.block else {}
    return keys | ({"systemMessage": for_the_person(answer)} if answer.message else {})


def for_the_person(answer: Answer) -> str:
    return f"greenproof: {safe(answer.message)[:2000]}"


@dataclass(frozen=True, kw_only=True)
class Host:
    name: str
    settings: Path
    events: Sequence[str]
    # What goes into each event's list, for a command.
    entry: Callable[[str], dict[str, Any]]
    # The keys that its settings must have beside `hooks`.
    header: Mapping[str, Any] = field(default_factory=dict)
    # The turn to judge, or the answer if this is no time to.
    read: Callable[[Event], Turn | Answer] = turn_of
    reply: Callable[[Answer], dict[str, str]] = decision
    # Without a key for it in the reply, a message goes to stderr, and so to the host's log.
    shows_messages: bool = True
    after_installing: str = ""

    @property
    def command(self) -> str:
        return f"{self.name}-stop"

    def plan_hook(self, workdir: Path) -> Callable[[], str]:
        """Read the settings. The function then adds our hook, keeps all else, and says so."""
        path, command = workdir / self.settings, f"greenproof hook {self.command}"
        settings = {**self.header, **(read_json(str(path), "The file") if path.exists() else {})}
        hooks = settings.setdefault("hooks", {})
        for event in self.events:
            if not (isinstance(hooks, dict) and isinstance(hooks.setdefault(event, []), list)):
                cause = f"In {self.settings}, hooks.{event} is not a list."
                raise UsageError(cause, "Correct it, and try again.")

        def add() -> str:
            # What is committed now is not the agent's.
            AgentWork(workdir).accept_head()
            missing = [event for event in self.events if command not in json.dumps(hooks[event])]
            for event in missing:
                hooks[event].append(self.entry(command))
            if missing:
                write_json(path, settings)
            said = f"{self.settings} {'now ' * bool(missing)}has the {self.events[0]} hook."
            return f"{said} {self.after_installing}".strip()

        return add


def _project(start: Path, named: str | None) -> Path:
    """The agent may have gone into a subfolder, or into a repository of its own."""
    for folder in (start, *start.parents):
        if any((folder / name).exists() for name in CONFIG_NAMES):
            return folder
        if (folder / ".git").exists():
            start = folder
            break
    return Path(named or start)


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


def session_start(transcript: Path) -> float | None:
    """The Unix time of the first entry that has one."""
    if not transcript.is_file():
        return None
    with suppress(OSError), transcript.open("rb") as lines:
        for line in islice(lines, _LINES_SEARCHED):
            with suppress(ValueError, KeyError, TypeError):
                return datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp()
    return None


# It refuses an answer with any key that it does not know.
_CODEX = Host(
    name="codex",
    settings=Path(".codex/hooks.json"),
    events=("Stop",),
    entry=lambda command: {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT}]},
    read=lambda event: Answer() if event.get("permission_mode") == "plan" else turn_of(event),
    after_installing="Codex runs it once you have reviewed it under /hooks.",
)


_GEMINI = Host(
    name="gemini",
    settings=Path(".gemini/settings.json"),
    events=("AfterAgent",),
    entry=lambda command: {
        "hooks": [
            {"name": "greenproof", "type": "command", "command": command, "timeout": _MILLISECONDS}
        ]
    },
    read=partial(turn_of, project_variable="GEMINI_PROJECT_DIR"),
    reply=partial(decision, word="deny"),
)


_COPILOT = Host(
    name="copilot",
    settings=Path(".github/hooks/greenproof.json"),
    events=("agentStop",),
    entry=lambda command: {"type": "command", "bash": command, "timeoutSec": TIMEOUT},
    header={"version": 1},
    read=lambda event: turn_of({"session_id": event.get("sessionId"), **event}),
    reply=lambda answer: decision(Answer(block=answer.block)),
    shows_messages=False,
)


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


HOSTS = {host.name: host for host in (_CLAUDE, _CODEX, _GEMINI, _COPILOT, _CURSOR)}
