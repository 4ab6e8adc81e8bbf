"""What all coding agents' hooks have in common."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from greenproof.judge.agent_work import AgentWork
from greenproof.judge.letting_go import Answer
from greenproof.judge.policy import CONFIG_NAMES
from greenproof.judge.stop import Turn
from greenproof.rules.halts import UsageError
from greenproof.rules.wording import safe
from greenproof.settings.inputs import read_json, write_json

# What `init` tells each host. A host lets the agent stop in silence when a hook takes longer.
TIMEOUT = 600
DEADLINE = 540.0
Event = Mapping[str, Any]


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
