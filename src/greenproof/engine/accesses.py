"""From all that a run touched, what it shares with the world outside its workspace."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from greenproof.model.observation import Shared

FIRST_EPHEMERAL_PORT = 32768
_DNS_PORT = 53
NAME_SERVER = "a name server"

# Toolchains keep these for speed, and no verdict rests on them.
CACHES = re.compile(
    r"/(__pycache__|\.cache|Library/Caches|\.cargo|\.rustup|\.npm|\.pnpm-store|\.yarn|\.m2"
    r"|\.gradle|\.pyenv|go/pkg|\.config/go|hsperfdata_\w+|node-compile-cache)(/|$)"
)
_SYSTEM = re.compile(r"/(dev/(?!shm/)|dev/shm/sem\.|proc/|(var/)?run/(nscd|systemd|dbus)/)")


class Access(NamedTuple):
    """`kind` is one of these, with a path or a host as its `place`:

    write; claim (made a new path that only it could); bind; named (learnt the port that it was
    given); connect; lookup (of a host name); run (a program); import (a file or folder).
    """

    kind: str
    place: str
    port: int | None = None
    test: str | None = None


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    # Folders, each with its closing slash.
    private: tuple[str, ...]
    system_temp: tuple[str, ...]
    own_names: frozenset[str]
    # The ports that listen now that the run is over. None where only root may ask.
    listening: frozenset[int] | None


def outside_uses(accesses: Iterable[Access], around: Surroundings, *, traced: bool) -> list[Shared]:
    """`traced`: the accesses are complete and in order, so we know which ports it was given."""
    accesses = list(accesses)
    found: dict[tuple[Shared.Kind, str], Shared] = {}
    for use in (*_sockets(accesses, around, traced), *_files(accesses, around)):
        if (use.kind, use.name) not in found or not found[use.kind, use.name].test:
            found[use.kind, use.name] = use
    return list(found.values())


def _sockets(accesses: list[Access], around: Surroundings, traced: bool) -> Iterator[Shared]:
    bound = {access.port or access.place for access in accesses if access.kind == "bind"}
    # Python tells us the names themselves, and so whether they were only this machine's.
    names_known = any(
        kind == "lookup" and place not in ("", "localhost") and not _is_address(place)
        for kind, place, _, _ in accesses
    )
    given: set[int | None] = set()
    asked_for_any = False
    for kind, place, port, test in accesses:
        if kind == "named":
            given.add(port)
        elif kind == "lookup" and not _is_address(place) and not _is_local(place, around):
            yield Shared(Shared.Kind.SERVICE, place, test)
        elif kind == "bind" and port is not None:
            asked_for_any |= port == 0
            chosen = port in given if traced else asked_for_any and port >= FIRST_EPHEMERAL_PORT
            if port and not chosen:
                yield Shared(Shared.Kind.PORT, str(port), test)
        elif kind == "connect" and port is None:
            if place not in bound and _is_outside(place, around):
                yield Shared(Shared.Kind.SERVICE, place, test)
        elif kind == "connect" and port == _DNS_PORT:
            if not names_known:
                yield Shared(Shared.Kind.SERVICE, NAME_SERVER, test)
        elif kind == "connect" and port:
            address = f"[{place}]:{port}" if ":" in place else f"{place}:{port}"
            if not _is_local(place, around):
                yield Shared(Shared.Kind.SERVICE, address, test)
            elif port not in bound and (verdict := _local_port(port, around)):
                yield Shared(verdict, address, test)


def _local_port(port: int, around: Surroundings) -> Shared.Kind | None:
    if around.listening is not None and port in around.listening:
        return Shared.Kind.SERVICE
    if port >= FIRST_EPHEMERAL_PORT:
        # Gone with the run, so it was the run's own.
        return None
    return Shared.Kind.SERVICE if around.listening is None else Shared.Kind.CLOSED_PORT


def _files(accesses: list[Access], around: Surroundings) -> Iterator[Shared]:
    # A program that ignores TMPDIR still keeps to itself if it claims a new name.
    claimed = tuple(
        f"{access.place}/"
        for access in accesses
        if access.kind == "claim" and access.place.startswith(around.system_temp)
    )
    for kind, place, port, test in accesses:
        writes = kind in ("write", "claim") or (kind == "bind" and port is None)
        if not writes or not _is_outside(place, around):
            continue
        if not f"{place}/".startswith(claimed):
            yield Shared(Shared.Kind.FILE, place, test)
        elif kind == "claim":
            yield Shared(Shared.Kind.CLAIMED, place, test)


def _is_outside(path: str, around: Surroundings) -> bool:
    if not path.startswith("/") or f"{path}/".startswith(around.private):
        return False
    return not _SYSTEM.match(path) and not CACHES.search(path)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _is_local(host: str, around: Surroundings) -> bool:
    host = host.removeprefix("::ffff:")
    if _is_address(host):
        return ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    return host in around.own_names or host.endswith(".localhost")


def is_allowed(service: str, allowed: Iterable[str]) -> bool:
    """Whether an --allow-service value (a host, a port, both, or a socket's path) admits it."""

    def plain(address: str) -> str:
        return re.sub(r"^(127\.0\.0\.1|\[::1\]|\[::ffff:127\.0\.0\.1\])", "localhost", address)

    host, _, port = plain(service).rpartition(":")
    return any(
        plain(service) in (name, name.rpartition(":")[0]) or name in (host, port, f":{port}")
        for name in (plain(value.lower() if "/" not in value else value) for value in allowed)
    )
