"""What all runners on other machines have in common, and how they are named."""

import re
import shutil
import threading
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from greenproof.engine.lane import Lane
from greenproof.engine.lane_context import Context
from greenproof.engine.remote.lane import RemoteLane, Site
from greenproof.engine.remote.link import Link, Lost
from greenproof.engine.runner import Runner
from greenproof.engine.trial import Mode
from greenproof.engine.workspaces.template import Template
from greenproof.model.errors import GreenproofError, Reason

_HOST = r"(?P<host>\w[\w.-]*|\[[0-9a-fA-F:]+\])"
SSH_ADDRESS = re.compile(rf"ssh://((?P<user>\w[\w.@-]*)@)?{_HOST}(:(?P<port>\d{{1,5}}))?")
_OTHERS = re.compile(rf"(podman|docker)://\w[\w./:@-]*|dask://{_HOST}:\d{{1,5}}")
_REMOTE = "ssh://[USER@]HOST[:PORT], podman://IMAGE, docker://IMAGE or dask://HOST:PORT"


class RemoteRunner(Runner, ABC):
    is_remote = True

    def __init__(self, name: str, *, apart: bool) -> None:
        """`apart`: as a second runner, each run gets a home and caches of its own."""
        self.name, self._apart = name, apart
        self.losses = 0

    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        return RemoteLane(context, template, folder, partial(self._borrow, context, template))

    @abstractmethod
    def _borrow(
        self, context: Context, template: Template, lane: str, worker: str | None
    ) -> AbstractContextManager[Site]: ...

    def _unreachable(self, lost: Lost, fix: str) -> GreenproofError:
        cause = f"No worker could be started on {self.name}."
        return GreenproofError(Reason.EXECUTION_FAILURE, cause, fix, output=str(lost))


class Fleet(RemoteRunner):
    """Machines that each keep a worker, and so a tree, for as long as the command runs."""

    _FIX: str

    def __init__(self, name: str, *, apart: bool) -> None:
        super().__init__(name, apart=apart)
        # By an engine's folder and a machine.
        self._sites: dict[tuple[Path, str], Site] = {}
        self._locks: dict[tuple[Path, str], threading.Lock] = defaultdict(threading.Lock)
        self._retired: set[str] = set()
        self._busy: Counter[str] = Counter()
        self._choosing = threading.Lock()

    @abstractmethod
    def _slots(self) -> list[str]:
        """Each machine's name, once for each run that it can make at a time."""

    @abstractmethod
    def _connect(self, machine: str) -> Link: ...

    def cpus(self) -> int:
        return len(self._usable())

    def retire(self, worker: str) -> None:
        self._retired.add(worker)

    def close(self) -> None:
        for site in self._sites.values():
            site.link.close()

    def _usable(self) -> list[str]:
        if not (slots := [name for name in self._slots() if name not in self._retired]):
            raise self._unreachable(Lost("It has no worker left."), self._FIX)
        return slots

    @contextmanager
    def _borrow(
        self, context: Context, template: Template, lane: str, worker: str | None
    ) -> Iterator[Site]:
        slots = self._usable()
        with self._choosing:
            # A lane has its workspace on its usual machine, and leaves it only for an idle one.
            usual, free = slots[int(lane) % len(slots)], Counter(slots) - self._busy
            machine = worker or (usual if usual in free else next(iter(free), usual))
            self._busy[machine] += 1
        key, site = (context.scratch, machine), None
        try:
            with self._locks[key]:
                site = self._sites.get(key) or self._install(key, context, template)
            yield site
        except Lost as lost:
            if not (self._sites or self.losses):
                raise self._unreachable(lost, self._FIX) from None
            self.losses += 1
            with self._locks[key]:
                if site and self._sites.get(key) is site:
                    self._sites.pop(key).link.close()
            raise
        finally:
            with self._choosing:
                self._busy[machine] -= 1

    def _install(self, key: tuple[Path, str], context: Context, template: Template) -> Site:
        site = Site(key[1], self._connect(key[1]), context.cancel)
        try:
            site.install(context, template, apart=self._apart)
        except BaseException:
            site.link.close()
            raise
        self._sites[key] = site
        return site


def parse_runner(value: str, near: tuple[str, ...] = ("local",)) -> str:
    scheme, separator, rest = value.strip().partition("://")
    name = scheme.lower() + separator + rest.removesuffix("/")
    if not (name in near or SSH_ADDRESS.fullmatch(name) or _OTHERS.fullmatch(name)):
        raise ValueError(f"{value!r} is no runner. Write {', '.join(near)}, {_REMOTE}")
    return name


def parse_runner_b(value: str) -> str:
    return parse_runner(value, ("sandbox", "copy"))


def require_program(name: str) -> str:
    if not shutil.which(name):
        raise GreenproofError(
            Reason.EXECUTION_FAILURE, f"{name} was not found.", "Install it, and put it on PATH."
        )
    return name
