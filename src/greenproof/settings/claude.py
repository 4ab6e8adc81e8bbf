"""Adding our Stop hook to a project's settings for Claude Code."""

import json
from pathlib import Path
from typing import Any

from greenproof.rules.halts import UsageError

SETTINGS = Path(".claude/settings.json")
COMMAND = "greenproof hook claude-stop"


def with_stop_hook(settings: dict[str, Any]) -> bytes | None:
    """The new file, in which all else is kept. None if the hook is there already."""
    hooks = settings.setdefault("hooks", {})
    groups = hooks.setdefault("Stop", []) if isinstance(hooks, dict) else None
    if not isinstance(groups, list):
        raise UsageError(f"In {SETTINGS}, hooks.Stop is not a list.", "Correct it, and try again.")
    if COMMAND in json.dumps(groups):
        return None
    groups.append({"hooks": [{"type": "command", "command": COMMAND, "timeout": 600}]})
    return f"{json.dumps(settings, indent=2, ensure_ascii=False)}\n".encode(
        errors="backslashreplace"
    )
