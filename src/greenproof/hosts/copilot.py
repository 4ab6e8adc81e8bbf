"""GitHub Copilot's CLI and cloud agent."""

from pathlib import Path

from greenproof.hosts.base import TIMEOUT, Host, decision, turn_of
from greenproof.judge.letting_go import Answer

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
