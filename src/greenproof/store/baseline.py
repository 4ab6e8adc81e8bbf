"""greenproof-baseline.json, which teams commit."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from greenproof.rules.baseline import NAME, Known
from greenproof.rules.findings import Dimension
from greenproof.store.files import BadJson, committed_file, read_entries, write_atomically

FORMAT_VERSION = 1


def working_baseline(workdir: Path) -> bytes:
    return committed_file(workdir / NAME)


def parse_baseline(data: bytes) -> tuple[Known, ...]:
    entries = read_entries(data, "known", FORMAT_VERSION)
    return tuple(_known(number, entry) for number, entry in enumerate(entries, 1))


def write_baseline(workdir: Path, entries: Iterable[Known]) -> Path:
    known = [{k: v for k, v in asdict(entry).items() if v or k == "test"} for entry in entries]
    text = json.dumps({"format_version": FORMAT_VERSION, "known": known}, indent=1)
    write_atomically(workdir / NAME, f"{text}\n".encode())
    return workdir / NAME


def _known(number: int, keys: Any) -> Known:
    try:
        failures, runs = int(keys.get("failures", 0)), int(keys.get("runs", 0))
        if not 0 <= failures <= runs < 10**9:
            raise ValueError
        return Known(
            id=str(keys["id"]),
            dimension=Dimension(keys["dimension"]),
            test=None if keys["test"] is None else str(keys["test"]),
            detail=str(keys.get("detail", "")),
            check=str(keys.get("check", "")),
            addresses=tuple(map(str, keys.get("addresses", ()))),
            runs_to_mend=int(keys.get("runs_to_mend", 0)),
            failures=failures,
            runs=runs,
        )
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise BadJson(f"has a bad entry, number {number} of `known`") from None
