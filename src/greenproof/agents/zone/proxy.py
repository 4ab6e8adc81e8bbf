"""The zone's one way out: tinyproxy, with an allow-list."""

import re
import shutil
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from greenproof.model.errors import GreenproofError, Reason

_REFUSED = re.compile(r'Proxying refused on filtered \w+ "(.*)"')
_MOST_REFUSALS = 200


def require_proxy() -> str:
    if not (program := shutil.which("tinyproxy")):
        raise GreenproofError(
            Reason.ISOLATION_UNSATISFIABLE,
            "--egress-allow needs tinyproxy, which was not found.",
            "Install it: on Debian and Ubuntu, the package tinyproxy-bin.",
        )
    return program


class Proxy:
    """The zone has a network of its own. We accept its connections there, and carry them here."""

    def __init__(self, allowed: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        # By host and port alone, since a path or a query may hold a key.
        self.refused: Counter[str] = Counter()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        (folder / "allowed").write_text(
            "".join(f"{line}\n" for a in allowed for line in _patterns(a))
        )
        (folder / "tinyproxy.conf").write_text(
            f"Port {self._port}\nListen 127.0.0.1\nTimeout 3600\nLogLevel Notice\n"
            f'Filter "{folder}/allowed"\nFilterURLs On\nFilterDefaultDeny Yes\n'
        )
        self._process = subprocess.Popen(
            [require_proxy(), "-d", "-c", str(folder / "tinyproxy.conf")],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self._ours, self.zones_end = socket.socketpair()
        self._listener: socket.socket | None = None
        self._wait_until_listening()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.join()
        self.zones_end.close()
        if self._listener:
            with suppress(OSError):
                self._listener.shutdown(socket.SHUT_RDWR)

    def _wait_until_listening(self) -> None:
        """We ask the process and not the port, which another program may have taken."""
        deadline = time.monotonic() + 30
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psutil.Error):
                if any(
                    c.status == psutil.CONN_LISTEN
                    for c in psutil.Process(self._process.pid).net_connections()
                ):
                    return
            time.sleep(0.01)
        self.close()
        raise GreenproofError(
            Reason.ISOLATION_UNSATISFIABLE, "tinyproxy did not start.", "Run this again."
        )

    def _read_log(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if found := _REFUSED.search(line.decode(errors="replace")):
                    address = _address(found[1])
                    known = address in self.refused or len(self.refused) < _MOST_REFUSALS
                    self.refused[address if known else "others"] += 1

    def _accept(self) -> None:
        with self._ours, suppress(OSError, IndexError):
            self._listener = socket.socket(fileno=socket.recv_fds(self._ours, 1, 1)[1][0])
            with self._listener:
                while True:
                    threading.Thread(
                        target=self._carry, args=self._listener.accept()[:1], daemon=True
                    ).start()

    def _carry(self, inside: socket.socket) -> None:
        with (
            inside,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self._port)) as proxy,
        ):
            threading.Thread(target=_copy, args=(inside, proxy), daemon=True).start()
            _copy(proxy, inside)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _patterns(allowed: str) -> list[str]:
    """Basic regular expressions for a tunnel's address, and for a plain request's URL."""
    exact = re.sub(r"([.\[])", r"\\\1", allowed)
    plain = [exact, exact.removesuffix(":80")]
    return [f"^{exact}$", *(f"^http://{name}{end}" for name in plain for end in ("/", "$"))]


def _address(url: str) -> str:
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        return f"{(parts.hostname or '')[:200]}:{parts.port or 80}"
    except ValueError:
        return "an unreadable address"
