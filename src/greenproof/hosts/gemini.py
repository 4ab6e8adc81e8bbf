"""Gemini CLI."""

from functools import partial
from pathlib import Path

from greenproof.hosts.base import TIMEOUT, Host, decision, turn_of

_MILLISECONDS = TIMEOUT * 1000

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
