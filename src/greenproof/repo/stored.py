"""The files that we store: their folder, their formats, and writing them whole."""

import fcntl
import io
import json
import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Generic, TypeVar

from pydantic import Field, ValidationError

from greenproof.model.errors import GreenproofError
from greenproof.model.serialising import adapter, from_json
from greenproof.repo.trees import STATE_FOLDER

MAX_JSON_BYTES = 16 << 20
Stored = TypeVar("Stored")
RunCount = Annotated[int, Field(ge=0, lt=10**9)]
# The file ignores itself too, so `git status` stays as it was until there is a record.
_GITIGNORE = "*\n!/records/\n!/records/**\n"
# Version 0.1 wrote logs there.
_OLD_LOGS = "/records/logs/"


class BadJson(Exception):
    """Its text completes a sentence about the file."""


class NewerFormat(BadJson):
    pass


def write_atomically(path: Path, data: bytes, *, staging: Path | None = None) -> None:
    """A kill may leave the temporary file behind, in `staging` or else beside `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = (staging or path.parent) / f".{secrets.token_hex(8)}.tmp"
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_json_object(file: BinaryIO) -> dict[str, Any]:
    data = file.read(MAX_JSON_BYTES + 1)
    if len(data) > MAX_JSON_BYTES:
        raise BadJson(f"is larger than {MAX_JSON_BYTES >> 20} MiB")
    try:
        value = json.loads(data, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise BadJson(f"is not JSON ({error})") from None
    except RecursionError:
        raise BadJson("is nested too deeply") from None
    if not isinstance(value, dict):
        raise BadJson("does not hold a JSON object")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise BadJson(f"gives the key {name} twice")
        found[name] = value
    return found


@contextmanager
def locked(path: Path, if_busy: GreenproofError | None = None) -> Iterator[None]:
    """Hold a file or folder until we leave or die. Waits, unless there is a failure to raise."""
    descriptor = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if if_busy else 0))
        except BlockingIOError:
            assert if_busy
            raise if_busy from None
        yield
    finally:
        os.close(descriptor)


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_JSON_BYTES + 1)
    except OSError as error:
        raise BadJson(f"cannot be read ({error.strerror})") from None


def committed_file(path: Path) -> bytes:
    """Empty if there is none. A link is not followed, since its target is not guarded."""
    return b"" if path.is_symlink() or not path.is_file() else read_limited(path)


@dataclass(frozen=True)
class Format(Generic[Stored]):
    """A kind of JSON file of ours: a dataclass or a model, beside the number of its format."""

    kind: type[Stored]
    version: int = 1
    version_key: str = "format_version"
    # For each older format, what makes its keys those of this one.
    upgrades: Mapping[object, Callable[[dict[str, Any]], object]] = field(default_factory=dict)

    def keys(self, data: bytes) -> Any:
        keys = read_json_object(io.BytesIO(data))
        found = keys.get(self.version_key)
        if not isinstance(found, int) or found not in (self.version, *self.upgrades):
            if isinstance(found, int) and found > self.version:
                raise NewerFormat(f"has format {found}, which needs a newer greenproof")
            raise BadJson(f"lacks a valid `{self.version_key}`")
        return self.upgrades[found](keys) if found in self.upgrades else keys

    def parse(self, data: bytes) -> Stored:
        try:
            return from_json(self.kind, self.keys(data))
        except ValidationError as invalid:
            error = invalid.errors()[0]
            where = (f"entry {p + 1}" if isinstance(p, int) else f"`{p}`" for p in error["loc"])
            why = error["msg"].removeprefix("Value error, ")
            raise BadJson(f"has a bad value at {', '.join(where)} ({why})") from None

    def read(self, path: Path) -> Stored:
        return self.parse(read_limited(path))

    def write(self, path: Path, value: Stored, staging: Path | None = None, **omit: Any) -> None:
        """`omit` are Pydantic's options for leaving keys out."""
        keys = adapter(self.kind).dump_python(value, mode="json", **omit)
        text = json.dumps({self.version_key: self.version} | keys, indent=1)
        write_atomically(path, f"{text}\n".encode(), staging=staging)


def state_folder(workdir: Path) -> Path:
    folder = workdir / STATE_FOLDER
    folder.mkdir(exist_ok=True)
    ignore = folder / ".gitignore"
    text = ignore.read_text(errors="surrogateescape") if ignore.exists() else ""
    if _OLD_LOGS not in text.split():
        ignore.write_text(
            f"{(text or _GITIGNORE).rstrip()}\n{_OLD_LOGS}\n", errors="surrogateescape"
        )
    return folder
