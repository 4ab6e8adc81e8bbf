"""The services that a confined run may reach: their names, and the rules for macOS."""

import json
import os
import re
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

# In place of a denied service: the run was never made, or what it reached for is not known.
UNCONFINED, UNKNOWN = "unconfined: ", "HOST:PORT"
DNS_PORT = 53
_LOCAL = (None, "localhost", "127.0.0.1", "::1")
_BOUND = re.compile(r"^(?:tcp\S*(?=.*LISTEN)|udp\S*) +\d+ +\d+ +\S+\.(\d+) ", re.MULTILINE)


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


def sandbox_exec(writable: Iterable[Path], disposable: Collection[str]) -> list[str]:
    """The words to put before the command."""
    sockets = subprocess.check_output(["/usr/sbin/netstat", "-an"], text=True, errors="replace")
    return ["/usr/bin/sandbox-exec", "-p", profile(writable, disposable, sockets)]


def profile(writable: Iterable[Path], disposable: Collection[str], netstat: str) -> str:
    """A port that is taken before the run starts is not the run's own. The last match wins."""

    def quoted(path: str | Path) -> str:
        return json.dumps(os.path.realpath(path), ensure_ascii=False)

    rules = ["(version 1)", "(allow default)", "(deny file-write* network-outbound)"]
    rules += [f"(allow file-write* network-outbound (subpath {quoted(p)}))" for p in writable]
    rules += ['(allow network-outbound (remote ip "localhost:*"))']
    for port in sorted(set(_BOUND.findall(netstat))):
        rules += [f'(deny network-outbound (remote ip "localhost:{port}"))']
    # A rule cannot name another host.
    for host, port in addresses(disposable):
        if host in _LOCAL:
            rules += [f'(allow network-outbound (remote ip "localhost:{port or "*"}"))']
    paths = (service for service in disposable if service.startswith("/"))
    rules += [f"(allow network-outbound (literal {quoted(path)}))" for path in paths]
    return "\n".join(rules)
