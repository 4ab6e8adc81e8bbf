"""The names of services: the disposable ones, and those that a run was denied."""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

# In place of a denied service: the run was never made, or what it reached for is not known.
UNCONFINED, UNKNOWN = "unconfined: ", "HOST:PORT"
DNS_PORT = 53


class Address(NamedTuple):
    """None stands for any."""

    host: str | None
    port: int | None


def addresses(services: Collection[str]) -> list[Address]:
    """Of those that are a host, a port or both. The others are sockets: `/path` or `@name`."""
    found = []
    for service in services:
        if match := re.fullmatch(r"(?:(\[.*\]|[^:/@]*):)?(\d+)", service):
            found.append(Address((match[1] or "").strip("[]") or None, int(match[2])))
        elif not service.startswith(("/", "@")):
            found.append(Address(service.strip("[]"), None))
    return found


def why_denied(denied: Collection[str], disposable: Collection[str] = ()) -> str:
    """Sentences to follow one that says what was not measured."""
    if problems := [name for name in denied if name.startswith(UNCONFINED)]:
        return (
            "Code that you did not choose to run cannot be confined on this machine "
            f"({problems[0].removeprefix(UNCONFINED)}), so it was not run."
        )
    names = sorted({name for name in denied if not name.endswith(f":{DNS_PORT}")}) or [UNKNOWN]
    needed = "a service that it did not start" if names == [UNKNOWN] else ", ".join(names)
    line = json.dumps([*disposable, *names], ensure_ascii=False)
    return (
        f"That needs {needed}, which code that you did not choose to run may not reach. If the "
        f"data there may be destroyed, commit `disposable_services: {line}` under `policy` in "
        "greenproof.yml."
    )
