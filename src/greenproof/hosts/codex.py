"""Codex. It refuses an answer with any key that it does not know."""

from pathlib import Path

from greenproof.hosts.base import TIMEOUT, Host, turn_of
from greenproof.judge.letting_go import Answer

# It refuses an answer with any key that it does not know.
_CODEX = Host(
    name="codex",
    settings=Path(".codex/hooks.json"),
    events=("Stop",),
    entry=lambda command: {"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT}]},
    read=lambda event: Answer() if event.get("permission_mode") == "plan" else turn_of(event),
    after_installing="Codex runs it once you have reviewed it under /hooks.",
)
