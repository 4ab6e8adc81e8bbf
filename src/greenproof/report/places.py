"""Where in the project a finding is, for tools that show it beside the code."""

import os
import re
from contextlib import suppress
from pathlib import Path

from greenproof.judge.excuses.approvals import approve_command
from greenproof.model.findings import Dimension, Finding, Violation
from greenproof.model.test_id import TestId
from greenproof.model.verdict import ReportView
from greenproof.toolchains.known import TOOLCHAINS

_MAX_SOURCE_BYTES = 2 << 20


def path_of(finding: Finding) -> str | None:
    """From the workdir, where it is about a file and not a test."""
    is_about_files = finding.dimension is Dimension.VIOLATION and not finding.test
    return finding.culprits[0] if is_about_files and finding.culprits else None


def cure_of(finding: Finding) -> str:
    if isinstance(finding, Violation) and finding.approval_id:
        return f"To approve this change, a person runs: {approve_command([finding.approval_id])}"
    if isinstance(finding, Violation) and finding.approve:
        return f"To approve this change, a person adds: {finding.approve}"
    return finding.cure


def place_of(finding: Finding, workdir: Path) -> tuple[str, int] | None:
    """The file from the workdir, and the line that failed or else that names the test."""
    if not finding.test:
        line = finding.line if isinstance(finding, Violation) else None
        return (path, line or 1) if (path := path_of(finding)) else None
    test, files = TestId(finding.test), list[Path]()
    name = test.scopes[-1].rpartition(" > ")[2]
    for toolchain in TOOLCHAINS:
        if of_package := toolchain.files_of_package(test, workdir):
            files, name = of_package, toolchain.declaration(test) or name
    for file in files or [workdir / test.file]:
        text = _text(file)
        if text and (name in text or not files):
            said = re.search(rf"(?<![\w.-]){re.escape(file.name)}:(\d+)", finding.failure)
            named = text[: max(0, text.find(name))].count("\n") + 1
            return os.path.relpath(file, workdir), int(said[1]) if said else named
    return None


def _text(path: Path) -> str:
    # A test's id need not be a path at all.
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < _MAX_SOURCE_BYTES:
            return path.read_text(errors="replace")
    return ""


def next_steps(view: ReportView) -> list[str]:
    return [f"{view.next_step} {view.next_command or ''}".strip()] if view.next_step else []
