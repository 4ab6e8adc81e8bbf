"""Confining a command on macOS. Its rules are fixed at the start, and it tells of no denial."""

import json
import os
import re
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path

from greenproof.workspaces.services import addresses

_LOCAL = (None, "localhost", "127.0.0.1", "::1")
_BOUND = re.compile(r"^(?:tcp\S*(?=.*LISTEN)|udp\S*) +\d+ +\d+ +\S+\.(\d+) ", re.MULTILINE)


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
