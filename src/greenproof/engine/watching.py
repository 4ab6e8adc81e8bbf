"""Watching what a run uses outside its workspace."""

import codecs
import os
import re
import shutil
import socket
import struct
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import psutil

from greenproof.engine.accesses import FIRST_EPHEMERAL_PORT, Access, Surroundings, outside_uses
from greenproof.engine.workspaces.mirror import OPENED, FolderWatch
from greenproof.guest.plan import ACCESS_FILE, TEST_MARKER
from greenproof.model.observation import Shared

_CACHE_VARIABLES = ("CARGO_HOME", "CARGO_TARGET_DIR", "GOCACHE", "GOPATH", "XDG_CACHE_HOME")
_CALLS = (
    "bind,connect,getsockname,sendto,execve,?open,openat,?creat,?mkdir,mkdirat,"
    "?rename,?renameat,renameat2,?unlink,unlinkat,?symlink,symlinkat"
)
# -yy names each descriptor's file or protocol. A status filter keeps each call on one line.
_OPTIONS = ("-f", "-qq", "-yy", "--seccomp-bpf", "-e", "signal=none", "-e", "status=!detached")

_LINE = re.compile(r"(\d+) +(\w+)\((.*)\) += (.*)")
_STRING = r'"((?:[^"\\]|\\.)*)"'
_PATH = re.compile(rf"(?:<([^<>]*)>, )?{_STRING}")
_INET = re.compile(r'sin6?_port=htons\((\d+)\).*?"([0-9a-f.:]+)"')
_UNIX = re.compile(rf"sun_path={_STRING}")
_OPENED = re.compile(r"\d+<([^<>]*)")
# From the kernel's netlink.h, sock_diag.h and unix_diag.h.
_SOCK_DIAG, _BY_FAMILY, _DUMP, _ALL_STATES, _NAME_AND_PEER = 4, 20, 0x301, 0xFFFFFFFF, 0x5
_NAME, _PEER, _HEADER, _MESSAGE = 0, 2, 16, 16


class SharingWatch:
    """Python processes report their own accesses. Those of any other are traced or sampled."""

    def __init__(
        self,
        folder: Path,
        private: Sequence[Path],
        git_folders: Iterable[Path],
        *,
        traced: bool,
        is_remote: bool,
    ) -> None:
        self._is_remote = is_remote
        self._guest_log = folder / ACCESS_FILE
        self.trace_log = folder / "trace" if traced else None
        caches = filter(None, map(os.environ.get, _CACHE_VARIABLES))
        self._private = tuple(f"{path}/" for path in (*private, *map(os.path.realpath, caches)))
        self._sampled: dict[Access, None] = {}
        self._next_sample = 0.0
        self._guest_log.unlink(missing_ok=True)
        self._git = FolderWatch(OPENED)
        for path in () if is_remote else git_folders:
            self._git.add(str(path), "")

    def saw_git_read(self) -> bool:
        return self._git.touched() != set()

    def close(self) -> None:
        self._git.close()

    def due(self) -> bool:
        return not self.trace_log and time.monotonic() >= self._next_sample

    def sample(self, processes: Iterable[psutil.Process]) -> None:
        start = time.monotonic()
        processes = [p for p in processes if not psutil.LINUX or _socket_inodes(p.pid)]
        for path in unix_peers(process.pid for process in processes):
            self._sampled[Access("connect", path, None)] = None
        for process in processes:
            with suppress(psutil.Error):
                for link in process.net_connections("tcp"):
                    if link.raddr:
                        self._sampled[Access("connect", link.raddr.ip, link.raddr.port)] = None
                    elif link.laddr and link.laddr.port < FIRST_EPHEMERAL_PORT:
                        self._sampled[Access("bind", link.laddr.ip, link.laddr.port)] = None
        # At most a tenth of a CPU, however many sockets this machine has.
        self._next_sample = start + (time.monotonic() - start) * 10

    def shared(self) -> tuple[Shared, ...]:
        """Call once the run's processes are gone: whatever still listens is not the check's."""
        around = Surroundings(
            private=self._private,
            system_temp=tuple(f"{os.path.realpath(f)}/" for f in ("/tmp", "/var/tmp", "/dev/shm")),
            own_names=frozenset({"", "localhost", socket.gethostname()}),
            listening=None if self._is_remote else _listening_ports(),
        )
        return tuple(outside_uses(self._accesses, around, traced=bool(self.trace_log)))

    def outside(self, kind: str) -> tuple[str, ...]:
        """The programs that it ran, or the files that it imported, from outside the workspace."""
        paths = {access.place for access in self._accesses if access.kind == kind}
        return tuple(sorted(path for path in paths if not f"{path}/".startswith(self._private[:2])))

    @cached_property
    def _accesses(self) -> list[Access]:
        reported = list(self._reported())
        if not self.trace_log:
            # A socket that is gone was the check's own.
            return [*reported, *(a for a in self._sampled if a.port or os.path.exists(a.place))]
        with self.trace_log.open(encoding="latin-1") as lines:
            traced = dict.fromkeys(read_trace(lines))
        self.trace_log.unlink()
        return [*traced, *(access for access in reported if access.kind in ("lookup", "import"))]

    def _reported(self) -> Iterator[Access]:
        log = self._guest_log.read_bytes() if self._guest_log.exists() else b""
        fields = iter(os.fsdecode(log).split("\0"))
        for kind, place, port, test in zip(fields, fields, fields, fields, strict=False):
            # A hook sees the attempt, and cannot tell whether the socket was there.
            if kind != "connect" or port or os.path.exists(place):
                yield Access(kind, place, int(port) if port.isdigit() else None, test or None)


def _listening_ports() -> frozenset[int] | None:
    try:
        links = psutil.net_connections("tcp")
    except psutil.AccessDenied:
        return None
    return frozenset(c.laddr.port for c in links if c.laddr and c.status == psutil.CONN_LISTEN)


def under_strace(argv: list[str], log: Path) -> list[str]:
    return [
        shutil.which("strace") or "strace",
        *_OPTIONS,
        "-e",
        f"trace={_CALLS}",
        "-o",
        str(log),
        *argv,
    ]


@cache
def strace_problem() -> str | None:
    """Why we cannot trace here, found by tracing a known write."""
    if not shutil.which("strace"):
        return "strace is not installed"
    argv = under_strace(["/bin/sh", "-c", ": >/dev/null"], Path("/dev/stdout"))
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if Access("write", "/dev/null") in read_trace(done.stdout.splitlines()):
        return None
    return "strace fails its self-test here"


def read_trace(lines: Iterable[str]) -> Iterator[Access]:
    """A process belongs to the test that it last marked, or else to the last that any did."""
    tests: dict[str | None, str | None] = {None: None}
    for found in filter(None, map(_LINE.match, lines)):
        pid, call, arguments, result = found.groups()
        if f'"{TEST_MARKER}' in arguments:
            marker = _unescape(_PATH.findall(arguments)[0][1])
            tests[pid] = tests[None] = marker.removeprefix(TEST_MARKER) or None
            continue
        read = _socket_call if call in ("bind", "connect", "getsockname", "sendto") else _file_call
        for access in read(call, arguments, result):
            yield access._replace(test=tests.get(pid, tests[None]))


def _socket_call(call: str, arguments: str, result: str) -> Iterator[Access]:
    kind = {"getsockname": "named", "sendto": "connect"}.get(call, call)
    address = arguments.rpartition("{sa_family=")[2] if "{sa_family=" in arguments else ""
    if inet := _INET.search(address):
        port, host = int(inet[1]), inet[2]
        # The C library "connects" datagram sockets just to sort addresses, and sends nothing.
        sorting = call == "connect" and "<UDP" in arguments and host in ("127.0.0.1", "::1")
        if not sorting or port == 53:
            yield Access(kind, host, port)
    elif (unix := _UNIX.search(address)) and kind != "named" and not result.startswith("-1 "):
        yield Access(kind, _unescape(unix[1]))


def _file_call(call: str, arguments: str, result: str) -> Iterator[Access]:
    if result.startswith("-1 "):
        return
    if call in ("open", "openat", "creat"):
        flags, opened = arguments.rpartition('"')[2], _OPENED.match(result)
        writes = call == "creat" or "O_WRONLY" in flags or "O_RDWR" in flags
        if opened and writes and "O_TMPFILE" not in flags:
            yield Access("claim" if "O_EXCL" in flags else "write", _unescape(opened[1]))
        return
    paths = [os.path.join(_unescape(at), _unescape(name)) for at, name in _PATH.findall(arguments)]
    if call == "execve":
        yield from (Access("run", path) for path in paths[:1])
        return
    kind = "claim" if call.startswith("mkdir") and arguments.endswith("0700") else "write"
    # The first path of a symlink is only its text.
    for path in paths[call.startswith("symlink") :]:
        yield Access(kind, os.path.normpath(path))


def _unescape(text: str) -> str:
    return os.fsdecode(codecs.decode(text, "unicode_escape").encode("latin-1"))


def _socket_inodes(pid: int) -> set[int]:
    links = set()
    with suppress(OSError):
        for name in os.listdir(folder := f"/proc/{pid}/fd"):
            with suppress(OSError):
                links.add(os.readlink(f"{folder}/{name}"))
    return {int(link[8:-1]) for link in links if link.startswith("socket:[")}


def unix_peers(pids: Iterable[int]) -> set[str]:
    """Empty where the kernel does not tell."""
    inodes = {inode for pid in pids for inode in _socket_inodes(pid)}
    with suppress(OSError):
        found = dict(_sockets()) if inodes else {}
        peers = (int.from_bytes(found[n].get(_PEER, b""), "little") for n in inodes & found.keys())
        names = (found.get(peer, {}).get(_NAME, b"") for peer in peers if peer not in inodes)
        return {os.fsdecode(name.rstrip(b"\0")) for name in names if name.startswith(b"/")}
    return set()


def _sockets() -> Iterator[tuple[int, dict[int, bytes]]]:
    """The inode and the attributes of each stream socket."""
    body = struct.pack("=BBHIIIII", socket.AF_UNIX, 0, 0, _ALL_STATES, 0, _NAME_AND_PEER, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as link:
        link.send(struct.pack("=IHHII", _HEADER + len(body), _BY_FAMILY, _DUMP, 0, 0) + body)
        while True:
            for kind, message in _records(link.recv(1 << 16), "=IH", _HEADER):
                if kind != _BY_FAMILY:
                    return
                _, socket_type, inode = struct.unpack_from("=BBxxI", message)
                if socket_type == socket.SOCK_STREAM:
                    yield inode, dict(_records(message[_MESSAGE:], "=HH", 4))


def _records(data: bytes, layout: str, header: int) -> Iterator[tuple[int, bytes]]:
    """Each starts with its length and its kind, and is padded to four bytes."""
    start = 0
    while start < len(data):
        length, kind = struct.unpack_from(layout, data, start)
        yield kind, data[start + header : start + length]
        start += (length + 3) & ~3
