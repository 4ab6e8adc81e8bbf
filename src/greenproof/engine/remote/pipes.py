"""The runners at the end of a pipe: a host through ssh, or a new container for each trial."""

import secrets
import shlex
import subprocess
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from greenproof.engine.lane_context import Context
from greenproof.engine.remote.lane import Site
from greenproof.engine.remote.link import START, Link, Lost, PipeLink
from greenproof.engine.remote.runner import SSH_ADDRESS, Fleet, RemoteRunner, require_program
from greenproof.engine.workspaces.template import Template

_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "ForwardAgent=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_FOLDER = "/var/tmp/greenproof-remote"


class SshRunner(Fleet):
    _FIX = (
        "Make sure that a plain `ssh HOST python3 -V` needs no password, and prints 3.10 "
        "or newer. An unknown host key is refused."
    )

    def _slots(self) -> list[str]:
        return [self.name] * self._cpus

    @cached_property
    def _cpus(self) -> int:
        with closing(self._connect(self.name)) as link:
            try:
                return int(link.send("", [("cpus",)]).result()["results"][0])
            except Lost as lost:
                raise self._unreachable(lost, self._FIX) from None

    def _connect(self, machine: str) -> Link:
        address = SSH_ADDRESS.fullmatch(self.name)
        assert address
        argv = [require_program("ssh"), "-T", *(f"-o{option}" for option in _OPTIONS)]
        argv += ["-l", address["user"]] if address["user"] else []
        argv += ["-p", address["port"]] if address["port"] else []
        return PipeLink([*argv, "--", address["host"].strip("[]"), shlex.join(START)])


class ContainerRunner(RemoteRunner):
    """The tree is sent and set up once, in a container that then becomes an image."""

    def __init__(self, name: str) -> None:
        # A new container shares nothing anyway, and may keep the image's own home folder.
        super().__init__(name, apart=False)
        program, _, self._image = name.partition("://")
        self._program = require_program(program)
        self._images: dict[Path, str] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        for image in self._images.values():
            self._call("rmi", "--force", image)

    @contextmanager
    def _borrow(
        self, context: Context, template: Template, lane: str, worker: str | None
    ) -> Iterator[Site]:
        with self._lock:
            if context.scratch not in self._images:
                self._images[context.scratch] = self._prepare(context, template)
        try:
            with self._container(
                self._images[context.scratch], context, "--rm", "--network=none"
            ) as site:
                site.ask("", [("load",)], 0)
                yield site
        except Lost:
            self.losses += 1
            raise

    def _prepare(self, context: Context, template: Template) -> str:
        name = _new_name()
        # Only --setup may need the network.
        network = () if context.check.setup else ("--network=none",)
        try:
            with self._container(self._image, context, f"--name={name}", *network) as site:
                site.install(context, template, apart=False)
                site.ask("", [("save",)])
            if said := self._call("commit", name, f"localhost/{name}"):
                raise Lost(said)
        except Lost as lost:
            fix = (
                f"Make sure that `{self._program} run --rm IMAGE python3 -V` prints 3.10 or newer."
            )
            raise self._unreachable(lost, fix) from None
        finally:
            self._call("rm", "--force", "--volumes", name)
        return f"localhost/{name}"

    @contextmanager
    def _container(self, image: str, context: Context, *options: str) -> Iterator[Site]:
        program, *words = START
        argv = [self._program, "run", "--interactive", "--log-driver=none", *options]
        link = PipeLink([*argv, f"--entrypoint={program}", image, *words], _FOLDER)
        with closing(link):
            yield Site(self.name, link, context.cancel)

    def _call(self, *args: str) -> str | None:
        """What it said, if it failed."""
        done = subprocess.run(
            [self._program, *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
        )
        return (done.stderr.decode(errors="replace") or "It failed.") if done.returncode else None


def _new_name() -> str:
    return f"greenproof-{secrets.token_hex(6)}"
