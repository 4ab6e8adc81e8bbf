"""What must stay the same around a loop's check: its tools, its reach, and ignored files."""

import os
import re
import shutil
from hashlib import file_digest, sha256
from typing import Any

from greenproof.engine.accesses import is_allowed
from greenproof.engine.trial import Mode
from greenproof.guards.files import GuardedFiles
from greenproof.judge.context import Request
from greenproof.measure.tools import tool_versions
from greenproof.measure.workbench import Workbench
from greenproof.model.findings import Dimension, Gate
from greenproof.model.observation import Observation, Shared
from greenproof.model.text import listing
from greenproof.toolchains.known import HOOKS, started_by

_NEVER_COLLECTED = re.compile(r"(^|/)(build|dist|\.[^/]+|[^/]+\.egg)/")
_NETWORK = (Shared.Kind.SERVICE, Shared.Kind.CLOSED_PORT)


def survey(
    bench: Workbench, mode: Mode, run: Observation, change: GuardedFiles, seen: list[str]
) -> dict[str, Any]:
    """`run` was watched. `seen` names tools that only a tracer could see it start."""
    root, words = bench.snapshot.root, started_by(bench.request.check.command)
    first_words = re.findall(r"[\w./-]+", bench.request.check.command)[:1]
    programs = {word: shutil.which(word) for word in (*first_words, *words) if word[:1] != "."}
    guarded = (
        path
        for path in bench.engine.template.ignored
        if change.blocks(path) or (HOOKS.search(path) and not _NEVER_COLLECTED.search(path))
    )
    return {
        # A program that we do not know is told by its content.
        "tools": {
            f"the file {path}": _digest(path)
            for path in programs.values()
            if path and os.path.isabs(path) and not path.startswith(f"{root}/")
        }
        | tool_versions(bench, mode, run, (*seen, *programs)),
        "services": sorted(use.name for use in run.shared if use.kind in _NETWORK),
        "ignored": {path: _digest(f"{root}/{path}") for path in guarded if not path.endswith("/")},
    }


def changed_ignored_files(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return sorted({path for path, _ in before["ignored"].items() ^ now["ignored"].items()})


def drift(request: Request, before: dict[str, Any], now: dict[str, Any]) -> str | None:
    if Gate.HERMETICITY in request.waived:
        return None
    for tool, version in now["tools"].items():
        if before["tools"].get(tool, version) != version:
            return f"{tool} changed during the loop, from {before['tools'][tool]} to {version}."
    new = [
        service
        for service in now["services"]
        if service not in before["services"] and not is_allowed(service, request.allowed_services)
    ]
    if new and Dimension.NETWORK not in request.waived:
        return f"The check now reaches for {listing(new)}."
    return None


def _digest(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return "unreadable"
    with open(path, "rb") as file:
        return f"sha256:{file_digest(file, sha256).hexdigest()[:12]}"
