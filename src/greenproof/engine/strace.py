"""Running a check under strace, and reading what it did."""

import codecs
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from greenproof.guest.plan import TEST_MARKER
from greenproof.rules.accesses import Access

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
