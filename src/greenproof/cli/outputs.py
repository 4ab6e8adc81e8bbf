"""The flags that also put a result in a page, a JUnit report or GitHub's own places."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.flags import one_of, option
from greenproof.git.snapshot import find_root
from greenproof.render.sheet import Problem, Sheet
from greenproof.rules.halts import Failure, Reason


def _file_to_write(value: str) -> Path:
    """Refused now, and not after the measuring."""
    path = Path(value).expanduser().resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{value!r} is not a file that can be written")
    return path


@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    html: Annotated[Path | None, option("--html", "Also write a page.", "FILE", _file_to_write)] = (
        None
    )
    junit_out: Annotated[
        Path | None, option("--junit-out", "Also write JUnit XML.", "FILE", _file_to_write)
    ] = None
    format: Annotated[
        str | None,
        option("--format", "text, or github for annotations.", "KIND", one_of(("text", "github"))),
    ] = None

    def deliver(self, ending: Ending, command: str) -> Ending:
        asked = self.html or self.junit_out or self.format == "github"
        # --plan has no result.
        if not (asked and (ending.sheet or ending.reason)):
            return ending
        # These take a while to import, and most calls use none.
        from greenproof.render import github, html, junit

        if ending.sheet and not ending.failure and ending.reason is not Reason.INTERRUPTED:
            sheet = ending.sheet()
        else:
            failure = ending.failure
            sheet = Sheet(
                command=command,
                workdir=Path.cwd(),
                headline=("No verdict", "bold yellow", str(failure or "It was interrupted.")),
            )
            if failure and failure.output:
                sheet.problems = [
                    Problem(kind=failure.reason, detail=failure.cause, failure=failure.output)
                ]
        sheet.warnings, sheet.failed = ending.warnings, sheet.failed or ending.exit_code != 0
        try:
            if self.html:
                _write(self.html, html.html_page(sheet))
            if self.junit_out:
                _write(self.junit_out, junit.junit_xml(sheet))
            if self.format == "github":
                # GitHub reads both streams, and stdout may be for --json.
                print(
                    *github.annotations(sheet, find_root(sheet.workdir)), sep="\n", file=sys.stderr
                )
                if name := os.environ.get("GITHUB_STEP_SUMMARY"):
                    with open(name, "ab") as file:
                        file.write(github.summary(sheet, github.MAX_SUMMARY_BYTES - file.tell()))
        except OSError as error:
            return replace(stopped_by(error), keys=ending.keys, warnings=ending.warnings)
        return ending


def with_outputs(command: Callable[..., Ending]) -> Callable[..., Ending]:
    """For a command that takes `outputs`. An error is delivered too, so no old report survives."""

    @wraps(command)
    def delivering(**flags: Any) -> Ending:
        try:
            ending = command(**flags)
        except Failure as failure:
            ending = stopped_by(failure)
        outputs: OutputFlags = flags["outputs"]
        return outputs.deliver(ending, command.__name__.replace("_", "-"))

    return delivering


def _write(path: Path, data: bytes) -> None:
    """In place, since the path may be a device or a pipe."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
