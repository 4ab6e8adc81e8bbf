"""Starting code that the user never chose to run, once a self-test has proved its limits."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from greenproof.engine.workspaces.base import Launch, Workspace
from greenproof.engine.workspaces.firewall import Firewall
from greenproof.engine.workspaces.services import UNCONFINED

_NOT_RUN = ["/bin/sh", "-c", "exit 126"]
_SECONDS = 60
_ONE_AT_A_TIME = threading.Lock()
# It is given a file to write, and servers to reach. Then it talks to a server of its own.
_TRESPASSER = """
import sys, _socket
def reach(family, kind, address):
    link = _socket.socket(family, kind)
    link.connect(address) if kind == _socket.SOCK_STREAM else link.sendto(b"!", address)
for attempt in [(open, sys.argv[1], "w"), *((reach, *server) for server in eval(sys.argv[2]))]:
    try:
        attempt[0](*attempt[1:])
    except OSError:
        pass
own = _socket.socket()
own.bind(("127.0.0.1", 0))
own.listen()
reach(own.family, own.type, own.getsockname())
"""


def launch_in(
    workspace: Workspace, command: str, env: dict[str, str], disposable: Collection[str]
) -> Launch:
    """As `workspace.launch`. A confined command gets a firewall, or is not run."""
    workspace.disposable = disposable
    if not workspace.confined:
        return workspace.launch(command, env)
    with _ONE_AT_A_TIME:
        problem = self_test(workspace.read_only)
    if problem:
        return Launch(_NOT_RUN, workspace.workdir, env, denied=[UNCONFINED + problem])
    return _with_firewall(workspace.launch(command, env), disposable)


def _with_firewall(launch: Launch, disposable: Collection[str]) -> Launch:
    """On macOS, what limits the writes limits the network too."""
    if sys.platform != "linux":
        return launch
    firewall = Firewall(disposable)
    return replace(launch, start=partial(firewall.start, launch.start), denied=firewall.denied)


@cache
def self_test(read_only: Callable[[list[str]], Launch]) -> str | None:
    """Why a command that is started so is not confined."""
    try:
        # A socket's path must be short.
        with tempfile.TemporaryDirectory(dir=_short_temp()) as folder, ExitStack() as stack:
            servers = {stack.enter_context(server): name for name, server in _servers(folder)}
            targets = [(int(s.family), int(s.type), s.getsockname()) for s in servers]
            file = Path(folder, "file")
            python = [sys.executable, "-ISc", _TRESPASSER, str(file), repr(targets)]
            launch = _with_firewall(read_only(python), ())
            if complaint := _complaint(launch):
                return f"the self-test failed: {complaint}"
            for server, name in servers.items():
                (poll := select.poll()).register(server, select.POLLIN)
                if poll.poll(0):
                    return f"the self-test reached {name}"
            return "the self-test wrote outside its workspace" if file.exists() else None
    except (OSError, subprocess.SubprocessError) as error:
        return str(error)


def _short_temp() -> str | None:
    return "/tmp" if os.access("/tmp", os.W_OK) else None


def _servers(folder: str) -> list[tuple[str, socket.socket]]:
    wanted: list[tuple[str, int, int, object]] = [
        ("a TCP port", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        ("a UDP port", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        ("a socket file", socket.AF_UNIX, socket.SOCK_STREAM, f"{folder}/socket"),
    ]
    if sys.platform == "linux":
        wanted += [("an abstract socket", socket.AF_UNIX, socket.SOCK_STREAM, f"\0{folder}")]
    servers = []
    for name, family, kind, address in wanted:
        servers.append((name, server := socket.socket(family, kind)))
        server.bind(address)  # type: ignore[arg-type]
        if kind == socket.SOCK_STREAM:
            server.listen()
    return servers


def _complaint(launch: Launch) -> str | None:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with launch.start(launch.argv, cwd=launch.cwd, env=launch.env, **pipes) as process:
        try:
            said = process.communicate(timeout=_SECONDS)[0].decode(errors="replace").strip()
        finally:
            process.kill()
    return (said.rpartition("\n")[2] or "it crashed") if process.returncode else None
