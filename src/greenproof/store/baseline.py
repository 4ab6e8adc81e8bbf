"""greenproof-baseline.json, which teams commit."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from greenproof.rules.baseline import NAME, Known
from greenproof.store.files import Format


@dataclass(frozen=True)
class _File:
    known: tuple[Known, ...]


_FORMAT = Format(_File)


def parse_baseline(data: bytes) -> tuple[Known, ...]:
    return _FORMAT.parse(data).known if data.strip() else ()


def write_baseline(workdir: Path, entries: Iterable[Known]) -> Path:
    _FORMAT.write(workdir / NAME, _File(tuple(entries)), exclude_defaults=True)
    return workdir / NAME
