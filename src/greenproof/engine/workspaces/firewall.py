"""Letting a run reach only the sockets that it opened itself, and the disposable services.

It stops accidents. A program that rewrites an address while we read it could get past.
"""

import errno
import os
import re
import socket
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from ipaddress import IPv4Address, IPv6Address, ip_address
from subprocess import Popen
from typing import Any

from greenproof.engine.workspaces.seccomp import Call, supervised
from greenproof.engine.workspaces.services import DNS_PORT, UNKNOWN, addresses

Host = IPv4Address | IPv6Address
_LOCALHOST = (ip_address("127.0.0.1"), ip_address("::1"))
_LISTENING = "0A"
# The C library tries these in passing and does without them, so they explain no failure.
_INCIDENTAL = re.compile(r"/dev/log$|(/var)?/run/(nscd|systemd)/|/var/lib/sss/")


class Firewall:
    """For one started command, and all that it starts."""

    def __init__(self, disposable: Collection[str]) -> None:
        self.denied: list[str] = []
        self._disposable, self._addresses = disposable, addresses(disposable)
        self._own_inodes: set[str] = set()
        self._own_paths: set[str] = set()
        self._resolved: dict[str, set[Host]] = {}

    def start(
        self, start: Callable[..., "Popen[bytes]"], *args: Any, **options: Any
    ) -> "Popen[bytes]":
        return supervised(partial(start, *args, **options), self._answer)

    def _answer(self, call: Call) -> int:
        descriptor = f"/proc/{call.thread}/fd/{call.arguments[0] & 0xFFFFFFFF}"
        opens = call.name in ("bind", "listen")
        try:
            self._own_inodes.add(os.readlink(descriptor).removeprefix("socket:[").rstrip("]"))
            protocol = getattr(os, "getxattr")(descriptor, "system.sockprotoname")  # noqa: B009
            if call.name == "bind" and protocol.startswith(b"UNIX"):
                self._note_paths(call)
            if opens or protocol.startswith(b"NETLINK"):
                return 0
            errors = (self._reach(call.thread, protocol, address) for address in call.addresses())
            return next(filter(None, errors), 0)
        except (FileNotFoundError, ProcessLookupError):
            return errno.EBADF
        except (OSError, ValueError, OverflowError, struct.error):
            # As when the process does not let its memory be read.
            return 0 if opens else self._deny(UNKNOWN)

    def _note_paths(self, call: Call) -> None:
        for name in map(_socket_name, call.addresses()):
            # Where the file is there already, the bind will fail.
            if not (name.startswith("@") or os.path.lexists(_seen_by(call.thread, name))):
                here = os.readlink(f"/proc/{call.thread}/cwd")
                self._own_paths.add(os.path.join(here, name))

    def _reach(self, thread: int, protocol: bytes, address: bytes) -> int:
        (family,) = struct.unpack_from("=H", address)
        if protocol.startswith(b"UNIX") and family == socket.AF_UNIX:
            name = _socket_name(address)
            return (self._reach_name if name.startswith("@") else self._reach_file)(thread, name)
        if family == socket.AF_UNSPEC and not any(address):
            # This undoes a connection.
            return 0
        if family not in (socket.AF_INET, socket.AF_INET6):
            return self._deny(UNKNOWN)
        host = _host(address[4:8] if family == socket.AF_INET else address[8:24])
        host = _LOCALHOST[host.version == 6] if host.is_unspecified else host
        return self._reach_port(thread, protocol, host, int.from_bytes(address[2:4], "big"))

    def _reach_port(self, thread: int, protocol: bytes, host: Host, port: int) -> int:
        is_udp = protocol.rstrip(b"\0") in (b"UDP", b"UDPv6")
        if self._is_disposable(host, port):
            return 0
        if (is_udp or b"TCP" in protocol) and _is_local(host):
            inodes = _listeners(thread, kind := "udp" if is_udp else "tcp", host, port)
            # A sandbox has ports of its own, and would hide that the machine has a service there.
            if not inodes and _network(thread) != _network(os.getpid()):
                inodes = _listeners(os.getpid(), kind, host, port)
            if not inodes and not is_udp:
                # As the kernel would, unless an address translation leads somewhere from here.
                return errno.ECONNREFUSED
            if inodes <= self._own_inodes:
                return 0
        name = f"[{host}]" if host.version == 6 else host
        return self._deny(f"{'localhost' if host in _LOCALHOST else name}:{port}")

    def _reach_name(self, thread: int, name: str) -> int:
        inodes = {row[6] for row in _table(thread, "unix", 7) if row[7:] == [name]}
        if name in self._disposable or inodes & self._own_inodes:
            return 0
        return self._deny(name) if inodes else errno.ECONNREFUSED

    def _reach_file(self, thread: int, path: str) -> int:
        if not os.path.exists(file := _seen_by(thread, path)):
            return errno.ENOENT
        named = (service for service in self._disposable if service.startswith("/"))
        for known in (*self._own_paths, *named):
            with suppress(OSError):
                if os.path.samefile(file, _seen_by(thread, known)):
                    return 0
        if _INCIDENTAL.match(path):
            return errno.ECONNREFUSED
        return self._deny(os.path.normpath(os.path.join(os.readlink(f"/proc/{thread}/cwd"), path)))

    def _is_disposable(self, host: Host, port: int) -> bool:
        for name, wanted in self._addresses:
            if wanted in (None, port) and (name is None or self._is_called(host, name)):
                return True
            # The run has to look that name up.
            if port == DNS_PORT and name and _is_host_name(name) and _is_name_server(host):
                return True
        return False

    def _is_called(self, host: Host, name: str) -> bool:
        known = self._resolved.setdefault(name, set())
        # A name may have other addresses from one minute to the next.
        if host not in known:
            with suppress(OSError, ValueError):
                known |= {ip_address(found[4][0]) for found in socket.getaddrinfo(name, None)}
            known |= {*_LOCALHOST} if known.intersection(_LOCALHOST) else set()
        return host in known

    def _deny(self, service: str) -> int:
        self.denied.append(service)
        # Clients try again after a refused connection, some for minutes.
        return errno.EPERM


def _socket_name(address: bytes) -> str:
    """An abstract name is spelled as /proc spells it."""
    name = address[2:]
    if name[:1] in (b"", b"\0"):
        return os.fsdecode(name.replace(b"\0", b"@")) or "@"
    return os.fsdecode(b"./" * name.startswith(b"@") + name.partition(b"\0")[0])


def _seen_by(thread: int, path: str) -> str:
    """The run may have mounts of its own."""
    if path.startswith("/proc/self/"):
        return path.replace("self", str(thread), 1)
    return f"/proc/{thread}/{'root' if path.startswith('/') else 'cwd'}/{path}"


def _host(packed: bytes) -> Host:
    host = ip_address(packed)
    return getattr(host, "ipv4_mapped", None) or host


def _is_local(host: Host) -> bool:
    if host.is_loopback:
        return True
    family = socket.AF_INET if host.version == 4 else socket.AF_INET6
    # This only looks up the route, and sends nothing.
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(host), 9))
        return ip_address(probe.getsockname()[0]) == host
    return False


def _is_host_name(name: str) -> bool:
    return name != "localhost" and not re.fullmatch(r"[\d.]+|.*:.*", name)


def _is_name_server(host: Host) -> bool:
    with suppress(OSError), open("/etc/resolv.conf", errors="replace") as lines:
        return any(line.split()[:2] == ["nameserver", str(host)] for line in lines)
    return False


def _listeners(thread: int, kind: str, host: Host, port: int) -> set[str]:
    """The inodes of the sockets that would get what is sent there."""
    bound: dict[Host, set[str]] = {}
    for name in (kind, f"{kind}6"):
        for row in _table(thread, name):
            # The listening ones come first.
            if kind == "tcp" and row[3] != _LISTENING:
                break
            words, _, number = row[1].partition(":")
            if int(number, 16) == port:
                packed = (struct.pack("=I", int(word, 16)) for word in re.findall(".{8}", words))
                bound.setdefault(_host(b"".join(packed)), set()).add(row[9])
    closest_first = (host, type(host)(0), IPv6Address(0))
    return next(filter(None, map(bound.get, closest_first)), set())


def _network(thread: int) -> str:
    return os.readlink(f"/proc/{thread}/ns/net")


def _table(thread: int, name: str, splits: int = -1) -> Iterator[list[str]]:
    with suppress(FileNotFoundError), open(f"/proc/{thread}/net/{name}", "rb") as lines:
        next(lines, None)
        for line in lines:
            yield os.fsdecode(line).rstrip("\n").split(maxsplit=splits)
