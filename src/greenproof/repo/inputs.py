"""Files that a flag or an argument names."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from greenproof.model.errors import UsageError
from greenproof.repo.stored import BadJson, read_json_object, write_atomically

MAX_INPUT_BYTES = 64 << 20


@contextmanager
def _opened(path: Path | str, what: str) -> Iterator[BinaryIO]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            yield file
    except OSError as error:
        raise UsageError(
            f"{what} {path} cannot be read: {error.strerror}.", "Check the path."
        ) from None


def read_bytes(path: Path, what: str) -> bytes:
    with _opened(path, what) as file:
        data = file.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(
            f"{what} {path} is over {MAX_INPUT_BYTES >> 20} MiB.", "Is it the right file?"
        )
    return data


def read_json(path: str, what: str) -> dict[str, Any]:
    try:
        with _opened(path, what) as file:
            return read_json_object(file)
    except BadJson as error:
        name = "on stdin" if path == "-" else path
        raise UsageError(f"{what} {name} {error}.", "Give one JSON object, in UTF-8.") from None


def write_json(path: Path, keys: dict[str, Any]) -> None:
    """In place of a file that `read_json` has read, through a link too."""
    text = f"{json.dumps(keys, indent=2, ensure_ascii=False)}\n"
    write_atomically(path.resolve(), text.encode(errors="backslashreplace"))


def find_workdir(named: str | PathLike[str]) -> Path:
    try:
        workdir = Path(named).expanduser().resolve()
        if workdir.is_dir():
            return workdir
    except (TypeError, ValueError, OSError):
        pass
    raise UsageError(f"The workdir {named} is not a folder.", "Check the path in --workdir.")
