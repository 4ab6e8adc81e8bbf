"""What the last whole run said of each test: .greenproof/recent.json.

It decides which tests are tried first, so a file that cannot be read only costs time.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from greenproof.repo.stored import BadJson, Format, state_folder
from greenproof.repo.trees import STATE_FOLDER

_NAME = "recent.json"


@dataclass(kw_only=True)
class Recent:
    command: str
    # Of the whole run, and of each test that passed in it.
    seconds: float = 0.0
    tests: dict[str, float] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)
    # For "path::function", some of the tests that ran it.
    reach: dict[str, list[str]] = field(default_factory=dict)
    # A tree, and tests that were red in a whole run of it.
    base: str = ""
    red_on_base: list[str] = field(default_factory=list)


_FORMAT = Format(Recent, version_key="format")


def read_recent(workdir: Path, command: str) -> Recent:
    with suppress(BadJson):
        if (recent := _FORMAT.read(workdir / STATE_FOLDER / _NAME)).command == command:
            return recent
    return Recent(command=command)


def write_recent(workdir: Path, recent: Recent) -> None:
    _FORMAT.write(state_folder(workdir) / _NAME, recent)
