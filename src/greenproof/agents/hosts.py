"""Each coding agent's hook: where its settings are, how to read its event and how to answer."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from greenproof.agents.hook.agent_work import AgentWork
from greenproof.agents.hook.block_limit import Answer
from greenproof.agents.hook.stop import Turn
from greenproof.agents.transcripts import codex_is_planning, session_start
from greenproof.judge.policy import CONFIG_NAMES
from greenproof.model.errors import UsageError
from greenproof.model.text import safe
from greenproof.repo.inputs import read_json, write_json

# What `init` tells each host. A host lets the agent stop in silence when a hook takes longer.
TIMEOUT = 600
DEADLINE = 540.0
Event = Mapping[str, Any]
# The lines to print, as JSON.
Reply = list[dict[str, str]]
_NOT_STARTED = (
    "Nothing was checked: the greenproof command could not be started. Install it, put it on "
    "PATH, and start the agent again."
)
_MILLISECONDS = TIMEOUT * 1000


def turn_of(event: Event, project_variable: str = "") -> Turn:
    """From the keys that most hosts have taken over from Claude Code."""
    cwd = Path(str(event.get("cwd") or "")).resolve()
    began = session_start(event.get("transcript_path"))
    return Turn(
        project=project_of(cwd, os.environ.get(project_variable)),
        cwd=cwd,
        session=str(event.get("session_id") or ""),
        sent_back=event.get("stop_hook_active") is True,
        began=began,
        at_work_since=began,
    )


def decision(answer: Answer, word: str = "block") -> Reply:
    keys = {"decision": word, "reason": answer.block} if answer.block else {}
    return [keys | ({"systemMessage": for_the_person(answer)} if answer.message else {})]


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
    reply: Callable[[Answer], Reply] = decision
    # Without a key for it in the reply, a message goes to stderr, and so to the host's log.
    shows_messages: bool = True
    # Until then, the host skips the hook in silence.
    remaining_step: str
    # Whether an event is its own, though it came through Claude Code's settings.
    has_sent: Callable[[Event], bool] = lambda _: False

    @property
    def command(self) -> str:
        return f"{self.name}-stop"

    def is_installed(self, workdir: Path) -> bool:
        path = workdir / self.settings
        return path.is_file() and f"hook {self.command}".encode() in path.read_bytes()

    def plan_hook(self, workdir: Path) -> Callable[[], str]:
        """Read the settings. The function then adds our hook, keeps all else, and says so."""
        path = workdir / self.settings
        settings = {**self.header, **(read_json(str(path), "The file") if path.exists() else {})}
        hooks, before = settings.setdefault("hooks", {}), json.dumps(settings)
        for event in self.events:
            if not (isinstance(hooks, dict) and isinstance(hooks.setdefault(event, []), list)):
                cause = f"In {self.settings}, hooks.{event} is not a list."
                raise UsageError(cause, "Correct it, and try again.")

        def add() -> str:
            # What is committed now is not the agent's.
            AgentWork(workdir).accept_head()
            for event in self.events:
                if f"hook {self.command}" not in json.dumps(hooks[event]):
                    hooks[event].append(self.entry(f"greenproof hook {self.command}"))
                hooks[event] = json.loads(json.dumps(hooks[event]), object_hook=self._completed)
            if is_new := json.dumps(settings) != before:
                write_json(path, settings)
            return f"{self.settings} {'now ' * is_new}has the {self.events[0]} hook."

        return add

    def _completed(self, entry: dict[str, Any]) -> dict[str, Any]:
        """Our entry, with the user's flags, and with what to say if the command cannot start.

        The hook itself always exits 0, and Gemini would take the shell's 127 for a refusal.
        """
        for key in ("command", "bash"):
            if re.fullmatch(
                rf"[^|;&#]*greenproof hook {self.command}[^|;&#]*", str(entry.get(key))
            ):
                said = self.reply(Answer(message=_NOT_STARTED))[0]
                told = json.dumps(said) if said else for_the_person(Answer(message=_NOT_STARTED))
                entry[key] += f" || echo {shlex.quote(told)}{'' if said else ' >&2'}"
                entry |= {"loop_limit": None} if "loop_limit" in entry else {}
        return entry


def caller(named: Host, event: Event) -> Host:
    """Copilot and Cursor also run the hooks in Claude Code's settings."""
    others = (host for host in HOSTS.values() if named is _CLAUDE and host.has_sent(event))
    return next(others, named)


def project_of(start: Path, named: str | None = None) -> Path:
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
    turn = turn_of(event, "CLAUDE_PROJECT_DIR")
    since = session_start(event.get("agent_transcript_path")) or turn.began
    return replace(
        turn, session=f"{turn.session} {event.get('agent_id') or ''}", at_work_since=since
    )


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
    remaining_step="Start `claude` in this folder, not below it, and trust it when asked.",
)


# It refuses an answer with any key that it does not know.
_CODEX = Host(
    name="codex",
    settings=Path(".codex/hooks.json"),
    events=("Stop",),
    entry=lambda command: {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT}]},
    read=lambda event: (
        Answer() if codex_is_planning(event.get("transcript_path")) else turn_of(event)
    ),
    remaining_step="Start `codex`, trust this folder, and review the hook under /hooks.",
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
    remaining_step="Start `gemini` in this folder, not below it, and trust it when asked.",
)


def _read_copilot(event: Event) -> Turn:
    keys = {"session_id": event.get("sessionId"), "transcript_path": event.get("transcriptPath")}
    return turn_of({**keys, **event})


def _reply_to_copilot(answer: Answer) -> Reply:
    """It shows neither stderr nor a key of the answer."""
    shown = [{"type": "progress", "message": for_the_person(answer)}] if answer.message else []
    return [*shown, *decision(Answer(block=answer.block))]


_COPILOT = Host(
    name="copilot",
    settings=Path(".github/hooks/greenproof.json"),
    events=("agentStop",),
    entry=lambda command: {"type": "command", "bash": command, "timeoutSec": TIMEOUT},
    header={"version": 1},
    read=_read_copilot,
    reply=_reply_to_copilot,
    remaining_step="Start `copilot` in this folder, and trust it when asked.",
    # A Claude Code that Copilot has started has the variable too.
    has_sent=lambda event: "COPILOT_CLI" in os.environ and "stop_reason" in event,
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
    # Its own limit counts for a whole conversation. Ours counts returns in a row.
    entry=lambda command: {"command": command, "timeout": TIMEOUT, "loop_limit": None},
    header={"version": 1},
    read=_read_cursor,
    reply=lambda answer: [{"followup_message": answer.block} if answer.block else {}],
    shows_messages=False,
    remaining_step="Open this folder in Cursor, and trust it.",
    has_sent=lambda event: "cursor_version" in event,
)


HOSTS = {host.name: host for host in (_CLAUDE, _CODEX, _GEMINI, _COPILOT, _CURSOR)}
