"""The libraries that can shift a check's wall clock."""

import glob
from collections.abc import Mapping
from enum import StrEnum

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
