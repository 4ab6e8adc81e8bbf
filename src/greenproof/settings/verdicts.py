"""A verdict as JSON, as programs in any language write it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from greenproof.rules.halts import UsageError
from greenproof.rules.staleness import JudgeVerdict


def parse_verdict(keys: Mapping[str, Any]) -> JudgeVerdict:
    """`keys` is a verdict, or the output of `verdict judge --json`, which holds one."""
    keys = keys["verdict"] if isinstance(keys.get("verdict"), dict) else keys
    # Go writes CommitSHA for a field without a tag.
    fields = {name.lower().replace("_", ""): value for name, value in keys.items()}

    def text(name: str) -> str | None:
        value = fields.get(name.replace("_", ""))
        if value is not None and not isinstance(value, str):
            raise ValueError(f"its {name} is not a string")
        return (value or "").strip() or None

    try:
        session = fields.get("workersession")
        return JudgeVerdict(
            commit_sha=text("commit_sha"),
            evaluated_at=_instant(text("evaluated_at")),
            status=text("status") or "",
            worker_session=None if session is None else str(session),
            tree=text("tree"),
        )
    except ValueError as error:
        raise UsageError(
            f"The verdict cannot be used: {error}.",
            'Write it like {"commit_sha": "3f2a9c1", "evaluated_at": "2026-05-01T12:00:00Z", '
            '"status": "fail"}.',
        ) from None


def verdict_keys(verdict: JudgeVerdict) -> dict[str, str | None]:
    when = verdict.evaluated_at
    return {
        "commit_sha": verdict.commit_sha,
        "evaluated_at": when.isoformat().replace("+00:00", "Z") if when else None,
        "status": "pass" if verdict.passed else "fail",
        "worker_session": verdict.worker_session,
        **({"tree": verdict.tree} if verdict.tree else {}),
    }


def _instant(text: str | None) -> datetime | None:
    # Go's zero time, in UTC or west of it.
    if not text or text.startswith(("0001-01-01", "0000-12-31")):
        return None
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"its evaluated_at, {text[:60]!r}, is no RFC 3339 time") from None
