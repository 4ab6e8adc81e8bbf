"""Finding what a check shares with copies of itself: ports, services and files."""

import ipaddress
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil

from greenproof.rules.observation import Shared

_FIRST_EPHEMERAL_PORT = 32768
_HARMLESS_FOLDERS = ("/dev/", "/proc/")
_CACHES = ("/__pycache__/", "/.cache/", "/Library/Caches/")


class SharingWatch:
    """Python processes report their own accesses. The sockets of any other are sampled."""

    def __init__(self, guest_log: Path, private: Sequence[Path]) -> None:
        self._guest_log = guest_log
        self._private = tuple(f"{folder}/" for folder in private)
        self._accesses: set[tuple[str, str, str]] = set()
        self._next_sample = 0.0
        guest_log.unlink(missing_ok=True)

    def due(self) -> bool:
        return time.monotonic() >= self._next_sample

    def sample(self, processes: Iterable[psutil.Process]) -> None:
        start = time.monotonic()
        for process in processes:
            with suppress(psutil.Error):
                for link in process.net_connections("tcp"):
                    if link.raddr:
                        self._accesses.add(("connect", link.raddr.ip, str(link.raddr.port)))
                    elif link.laddr and link.laddr.port < _FIRST_EPHEMERAL_PORT:
                        self._accesses.add(("bind", link.laddr.ip, str(link.laddr.port)))
        # At most a tenth of a CPU, however many sockets this machine has.
        self._next_sample = start + (time.monotonic() - start) * 10

    def shared(self) -> tuple[Shared, ...]:
        """Call once the run's processes are gone: whatever still listens is not the check's."""
        listening = _listening_ports()
        accesses = sorted(access for access in self._all_accesses if access[0] != "import")
        found = (self._judge(*access, listening) for access in accesses)
        return tuple(dict.fromkeys(filter(None, found)))

    def installed(self) -> tuple[str, ...]:
        paths = {path for kind, path, _ in self._all_accesses if kind == "import"}
        return tuple(sorted(path for path in paths if not f"{path}/".startswith(self._private)))

    @cached_property
    def _all_accesses(self) -> set[tuple[str, str, str]]:
        log = self._guest_log.read_bytes() if self._guest_log.exists() else b""
        fields = os.fsdecode(log).split("\0")
        return self._accesses.union(zip(fields[0::3], fields[1::3], fields[2::3], strict=False))

    def _judge(self, kind: str, place: str, port: str, listening: set[int] | None) -> Shared | None:
        if not port:
            if not self._is_outside(place) or (kind == "connect" and not os.path.exists(place)):
                return None
            return Shared(Shared.Kind.SERVICE if kind == "connect" else Shared.Kind.FILE, place)
        if kind == "bind":
            return Shared(Shared.Kind.PORT, port) if port != "0" else None
        number = int(port)
        answers = number < _FIRST_EPHEMERAL_PORT if listening is None else number in listening
        if answers or not _is_local(place):
            return Shared(Shared.Kind.SERVICE, f"{place}:{port}")
        return None

    def _is_outside(self, path: str) -> bool:
        if not path.startswith("/") or path.startswith(_HARMLESS_FOLDERS):
            return False
        real = os.path.realpath(path) + "/"
        return not real.startswith(self._private) and not any(name in real for name in _CACHES)


def _listening_ports() -> set[int] | None:
    """None where only root may ask, as on macOS."""
    try:
        links = psutil.net_connections("tcp")
    except psutil.AccessDenied:
        return None
    return {link.laddr.port for link in links if link.laddr and link.status == psutil.CONN_LISTEN}


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host in ("", "localhost")
    return address.is_loopback or address.is_unspecified
