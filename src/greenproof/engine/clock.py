"""The libraries that can shift a check's wall clock."""

import glob
from collections.abc import Mapping
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path

_FAKETIME_PLACES = (
    "/usr/lib/*/faketime/libfaketimeMT.so.1",
    "/usr/lib*/faketime/libfaketimeMT.so.1",
    "/usr/local/lib/faketime/libfaketimeMT.so.1",
)


class Shim(StrEnum):
    # Reaches every Python process, and nothing else.
    TIME_MACHINE = "time-machine"
    # Reaches every dynamically linked program, but some builds break timed waits.
    FAKETIME = "libfaketime"


def find_faketime() -> str | None:
    return next((path for place in _FAKETIME_PLACES for path in sorted(glob.glob(place))), None)


def faketime_variables(offset: float, env: Mapping[str, str]) -> dict[str, str]:
    return {
        "LD_PRELOAD": ":".join(filter(None, (find_faketime(), env.get("LD_PRELOAD")))),
        "FAKETIME": f"{round(offset):+d}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }


def lend_time_machine(folder: Path) -> None:
    """Link ours into `folder`, from where a Python of the same version can import it."""
    folder.mkdir()
    for name in ("time_machine", "_time_machine"):
        spec = find_spec(name)
        if spec and spec.origin:
            path = (
                Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            )
            (folder / path.name).symlink_to(path)
