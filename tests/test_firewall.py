"""What a confined command can reach. Every server here is the test's own, on this machine."""

import select
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import PATIENCE, require

from greenproof.engine.workspaces import confinement
from greenproof.engine.workspaces.base import Launch
from greenproof.engine.workspaces.copy import CopyWorkspace
from greenproof.engine.workspaces.firewall import Firewall
from greenproof.engine.workspaces.landlock import has_landlock
from greenproof.engine.workspaces.sandbox import InPlaceWorkspace
from greenproof.engine.workspaces.services import profile, why_denied

linux = pytest.mark.skipif(sys.platform != "linux", reason="the firewall is seccomp's")
TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
KINDS = ["tcp", "tcp_any", "udp", "file", "datagram_file", "abstract"]


@pytest.fixture
def folder():
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        yield path


def place(kind, folder):
    """A socket's family, type and address."""
    return {
        "tcp": (int(socket.AF_INET), int(TCP), ("127.0.0.1", 0)),
        "tcp_any": (int(socket.AF_INET), int(TCP), ("0.0.0.0", 0)),
        "udp": (int(socket.AF_INET), int(UDP), ("127.0.0.1", 0)),
        "file": (int(socket.AF_UNIX), int(TCP), f"{folder}/s"),
        "datagram_file": (int(socket.AF_UNIX), int(UDP), f"{folder}/s"),
        "abstract": (int(socket.AF_UNIX), int(TCP), f"\0{folder}"),
    }[kind]


@pytest.fixture
def serve(folder):
    """Gives a server, and its name in a denial."""
    with ExitStack() as stack:

        def start(kind):
            family, type_, address = place(kind, folder)
            (server := stack.enter_context(socket.socket(family, type_))).bind(address)
            if type_ == TCP:
                server.listen()
            is_unix = family == socket.AF_UNIX
            port = None if is_unix else server.getsockname()[1]
            return server, address.replace("\0", "@") if is_unix else f"localhost:{port}"

        yield start


def run(code, disposable=(), cwd=None):
    """Whether it ran without an error, and what it was denied."""
    firewall, argv = Firewall(disposable), [sys.executable, "-ISc", f"from socket import *\n{code}"]
    with firewall.start(subprocess.Popen, argv, cwd=cwd) as process:
        return process.wait(PATIENCE) == 0, firewall.denied


def client(server):
    return f"s = socket({server.family}, {server.type}); to = {server.getsockname()!r}\n"


def was_reached(server):
    return bool(select.select([server], [], [], 0)[0])


@linux
@pytest.mark.parametrize("kind", KINDS)
def test_a_service_is_denied_by_name_until_that_name_is_disposable(serve, kind):
    server, name = serve(kind)
    code = client(server) + "s.connect(to); s.send(b'!')"
    assert run(code, ["localhost:1", "/elsewhere"]) == (False, [name])
    assert not was_reached(server)
    assert run(code, [name]) == (True, [])
    assert was_reached(server)


@linux
@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("udp", "s.sendto(b'!', to)"),
        ("udp", "s.sendmsg([b'!'], [], 0, to)"),
        ("datagram_file", "s.sendto(b'!', to)"),
        ("tcp", "s.sendto(b'!', MSG_FASTOPEN, to)"),
        ("tcp", "s.connect(('0.0.0.0', to[1]))"),
        ("tcp", "socket(AF_INET6).connect(('::ffff:127.0.0.1', to[1]))"),
        ("tcp", "own = create_server(('127.0.0.2', to[1])); s.connect(to)"),
        ("tcp", "own = socket(type=SOCK_DGRAM); own.bind(to); s.connect(to)"),
        ("tcp", "try: socket().bind(to)\nexcept OSError: s.connect(to)"),
        ("file", "try: socket(AF_UNIX).bind(to)\nexcept OSError: s.connect(to)"),
        ("abstract", "try: socket(AF_UNIX).bind(to)\nexcept OSError: s.connect(to)"),
        ("file", "s.connect('s')"),
        ("file", "import os; os.symlink(to, 'link'); s.connect('link')"),
    ],
)
def test_other_ways_to_the_same_service(serve, folder, kind, how):
    server, _ = serve(kind)
    passed, denied = run(client(server) + how, cwd=folder)
    assert (passed, len(denied), was_reached(server)) == (False, 1, False)


@linux
@pytest.mark.parametrize("kind", KINDS)
def test_its_own_server_is_reached_from_another_process(folder, kind):
    family, type_, address = place(kind, folder)
    code = f"""
import os
server = socket({family}, {type_}); server.bind({address!r})
{"server.listen()" * (type_ == TCP)}
if not os.fork():
    s = socket({family}, {type_}); s.connect(server.getsockname()); s.send(b"!"); os._exit(0)
assert os.wait()[1] == 0
assert {"server.accept()[0]" if type_ == TCP else "server"}.recv(1) == b"!"
"""
    assert run(code) == (True, [])


@linux
@pytest.mark.parametrize(
    "code",
    [
        "a, b = socketpair(); send_fds(a, [b'!'], [0]); assert recv_fds(b, 1, 1)[1]",
        "s = socket(); s.bind(('127.0.0.1', 0))\n"
        "assert socket().connect_ex(s.getsockname()) == __import__('errno').ECONNREFUSED",
        "assert socket(AF_UNIX).connect_ex('absent') == __import__('errno').ENOENT",
        "a, b = socket(type=SOCK_DGRAM), socket(type=SOCK_DGRAM); a.bind(('127.0.0.1', 0))\n"
        "b.sendto(b'?', a.getsockname()); a.sendto(b'!', a.recvfrom(1)[1]); b.recv(1)",
        "s = create_server(('', 0)); create_connection(('localhost', s.getsockname()[1]))",
    ],
)
def test_what_reaches_no_service_is_as_it_always_is(folder, code):
    assert run(code, cwd=folder) == (True, [])


@linux
@pytest.mark.parametrize("spelling", ["{}", ":{}", "127.0.0.1:{}", "[::1]:{}", "localhost"])
def test_the_spellings_of_a_disposable_service(serve, spelling):
    server, _ = serve("tcp")
    name = spelling.format(server.getsockname()[1])
    assert run(client(server) + "s.connect(to)", [name]) == (True, [])


@linux
def test_the_self_test_passes_with_landlock_and_with_bubblewrap(sandbox):
    require(has_landlock(), "this kernel has no Landlock")
    assert not confinement.self_test(CopyWorkspace.read_only)
    assert not confinement.self_test(InPlaceWorkspace.read_only)


@linux
def test_the_self_test_notices_a_write_and_a_firewall_that_lets_all_through(monkeypatch):
    def unlimited(argv):
        return Launch(argv, Path("/"), {})

    assert "wrote outside" in confinement.self_test.__wrapped__(unlimited)
    monkeypatch.setattr(Firewall, "_answer", lambda *_: 0)
    assert "reached a TCP port" in confinement.self_test.__wrapped__(unlimited)


def test_the_line_to_add_keeps_what_the_policy_has():
    said = why_denied({"localhost:5432", "127.0.0.53:53"}, ["/run/redis.sock"])
    assert '`disposable_services: ["/run/redis.sock", "localhost:5432"]`' in said


def test_on_macos_a_port_that_is_taken_is_denied_unless_it_is_disposable():
    netstat = (
        "tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN\n"
        "tcp46      0      0  *.6379                 *.*                    LISTEN\n"
        "tcp4       0      0  127.0.0.1.50123        127.0.0.1.5432         ESTABLISHED\n"
        "udp4       0      0  *.8125                 *.*\n"
    )
    rules = profile([], ["localhost:6379", "example.invalid:5432"], netstat).splitlines()
    assert [(rule.split()[0], rule.split(":")[1]) for rule in rules[4:]] == [
        ("(deny", '5432"))'),
        ("(deny", '6379"))'),
        ("(deny", '8125"))'),
        ("(allow", '6379"))'),
    ]
