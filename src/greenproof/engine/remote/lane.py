"""One tree on another machine, and a lane whose workspace and processes are there."""

import io
import os
import re
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from greenproof.engine.lane import Lane, Spawned
from greenproof.engine.lane_context import FIRST_TIMEOUT, Context
from greenproof.engine.process import Cancelled, Output
from greenproof.engine.remote.link import Link, Lost, Step
from greenproof.engine.time_limit import MOST_BUILDING
from greenproof.engine.trial import Mode, Trial
from greenproof.engine.watching import SharingWatch
from greenproof.engine.workspaces.base import Launch, Workspace, copy_path
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.template import Template
from greenproof.guest.plan import INPUT_FILE, PLAN_FILE
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, describe_exit
from greenproof.model.request import Fixtures, Part
from greenproof.toolchains.known import BUILDERS

MAX_HISTORY_BYTES = 256 << 20
_CHUNK = 4 << 20
# Beyond a step's own time-out, for its journey.
_PATIENCE = 120.0
T = TypeVar("T")
_ATTEMPTS = 3


class Site:
    def __init__(self, name: str, link: Link, cancel: threading.Event) -> None:
        self.name, self.link, self._cancel = name, link, cancel

    def ask(self, lane: str, steps: Sequence[Step], seconds: float = FIRST_TIMEOUT) -> Any:
        """The result of the last step."""
        reply = self.link.send(lane, steps)
        deadline = time.monotonic() + seconds * self.link.queue_length + _PATIENCE
        while True:
            try:
                answer = reply.result(0.1)
                break
            except TimeoutError:
                if self._cancel.is_set():
                    self.link.send(lane, [("cancel",)])
                    raise Cancelled from None
                if time.monotonic() > deadline:
                    raise Lost("It stopped answering.") from None
        if "error" in answer:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"The worker on {self.name} failed: {answer['error']}.",
                "Check the free space and permissions of its temp folder.",
            )
        return answer["results"][-1]

    def install(self, context: Context, template: Template, *, apart: bool) -> None:
        """The snapshot travels with its history, and without its ignored files."""
        with tempfile.TemporaryFile(dir=context.scratch) as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                for path in sorted(template.files):
                    archive.add(
                        template.folder / path, f"snapshot/{path}", recursive=False, filter=_plain
                    )
                histories = _add_histories(archive, template)
                archive.dereference = True
                archive.add(context.scratch / "guest", "guest", filter=_without_bytecode)
            packed.seek(0)
            while chunk := packed.read(_CHUNK):
                self.ask("", [("upload", chunk)])
        places = map(str, (context.scratch, template.root, template.subfolder))
        self.ask("", [("unpack", *places, apart, histories)])
        if command := context.check.setup:
            done = self.ask("setup", [("run", command, {}, FIRST_TIMEOUT, {}, [], [])])
            if done["exit_code"] != 0:
                raise GreenproofError(
                    Reason.EXECUTION_FAILURE,
                    f"The --setup command `{command}` failed on {self.name} "
                    f"({describe_exit(done['exit_code'])}).",
                    "Run it by hand there, and correct it.",
                    output=(done["stdout"] + done["stderr"])[-4000:].decode(errors="replace"),
                )
            self.ask("setup", [("adopt",)])


def _add_histories(archive: tarfile.TarFile, template: Template) -> dict[str, str]:
    """Returns where each stand-in's objects went."""
    places = {}
    for number, (path, objects) in enumerate(template.git_objects.items()):
        if sum(file.lstat().st_size for file in objects.rglob("*")) > MAX_HISTORY_BYTES:
            continue
        git_dir, places[path] = Path(path).parent, f"objects/{number}"
        archive.add(objects.resolve(), places[path], filter=_plain)
        archive.add(template.folder / git_dir, f"snapshot/{git_dir}", filter=_without_config)
        # The other sections may hold a token, as a CI checkout's do.
        sections = re.split(rb"(?m)^(?=\s*\[)", (template.folder / git_dir / "config").read_bytes())
        config = b"".join(
            s for s in sections if s.lstrip().startswith((b"[core]", b"[extensions]"))
        )
        member = tarfile.TarInfo(f"snapshot/{git_dir}/config")
        member.size = len(config)
        archive.addfile(member, io.BytesIO(config))
    return places


def _without_config(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith(".git/config") else _plain(member)


def _plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def _without_bytecode(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if Path(member.name).name == "__pycache__" else _plain(member)


# Given a lane's name, and the worker that a trial asks for.
Borrow = Callable[[str, str | None], AbstractContextManager[Site]]


class RemoteWorkspace(Workspace):
    """Its steps wait, and travel with the next that needs an answer.

    The local folders hold only what a run sends back.
    """

    def __init__(self, template: Template, folder: Path) -> None:
        self.template, self._lane = template, folder.name
        self.temp, self.files = folder / "t", copy_path(folder, template.root)
        self.workdir.mkdir(parents=True)
        self.site: Site | None = None
        self.remote_root = self.files
        self._steps: list[Step] = []

    @property
    def seen_root(self) -> Path:
        return self.files

    @property
    def true_root(self) -> Path:
        return self.remote_root

    def visit(self, site: Site) -> None:
        self.site, self._steps = site, []

    def ask(self, step: Step, seconds: float = 0) -> Any:
        assert self.site
        steps, self._steps = [*self._steps, step], []
        return self.site.ask(self._lane, steps, seconds)

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        return Launch([command], self.workdir, dict(env))

    def leftovers(self) -> list[str]:
        return list(self.ask(("workspace", "leftovers")))

    def differs(self, path: str) -> bool:
        return bool(self.ask(("workspace", "differs", path)))

    def fixture_digest(self, folder: str, excluded: Collection[str], modes: bool) -> str:
        return str(self.ask(("workspace", "fixture_digest", folder, list(excluded), modes), 600))

    def reset(self, keep: Collection[str] = ()) -> None:
        self._steps.append(("workspace", "reset", list(keep)))

    def prepare(self, confined: bool, keeps_writes: bool, remembers: bool) -> None:
        """It is the worker that confines."""
        self._steps.append(("workspace", "prepare", confined, keeps_writes, remembers))

    def edit(self, path: str, content: bytes) -> None:
        self._steps.append(("workspace", "edit", path, content))

    def lay_over(self, folder: Path, paths: Collection[str]) -> None:
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(folder, ".")
        self._steps.append(("lay_over", packed.getvalue(), list(paths)))

    def mark_edited(self, path: str) -> None:
        self._steps.append(("workspace", "mark_edited", path))

    def close(self) -> None:
        """The worker removes its own."""


class RemoteLane(Lane):
    workspace: RemoteWorkspace

    def __init__(self, context: Context, template: Template, folder: Path, borrow: Borrow) -> None:
        super().__init__(context, RemoteWorkspace(template, folder), folder)
        self._borrow = borrow

    def run(self, trial: Trial, mode: Mode) -> Observation:
        assert not (mode.fork or trial.trace)
        return self._on_a_site(lambda: super(RemoteLane, self).run(trial, mode), trial.worker)

    def fixture_digest(self, fixtures: Fixtures) -> str:
        return self._on_a_site(lambda: super(RemoteLane, self).fixture_digest(fixtures), None)

    def _on_a_site(self, work: Callable[[], T], worker: str | None) -> T:
        """Work that is lost is done again from its start, so it counts once or not at all."""
        for _ in range(_ATTEMPTS):
            try:
                with self._borrow(self._folder.name, worker) as site:
                    self.workspace.visit(site)
                    return work()
            except Lost as error:
                lost = error
        raise GreenproofError(
            Reason.EXECUTION_FAILURE,
            f"A run lost its worker {_ATTEMPTS} times, and was not counted.",
            "Fix the connection, or see whether the check kills it. The runs so far are kept.",
            output=str(lost),
        )

    def _spawn(
        self, launch: Launch, output: Output, timeout: float, watch: SharingWatch | None = None
    ) -> Spawned:
        folder, workspace = self._folder, self.workspace
        files = (folder / name for name in (PLAN_FILE, INPUT_FILE))
        given = {path.name: path.read_bytes() for path in files if path.exists()}
        reports, disposable = self._context.check.reports, list(self._context.disposable)
        step = ("run", launch.argv[0], launch.env, timeout, given, reports, disposable)
        done = workspace.ask((*step, BUILDERS.pattern), timeout + MOST_BUILDING)
        launch.denied.extend(done["denied"])
        if done["cut"] and self._context.check.compares_output:
            raise GreenproofError(
                Reason.EXECUTION_FAILURE,
                "The check prints over 4 MiB, which is too much to compare on another machine.",
                "Make it quieter, or take its output out of `fingerprint`.",
            )
        workspace.remote_root = Path(done["root"])
        output.write(Part.STDOUT, done["stdout"])
        output.write(Part.STDERR, done["stderr"])
        for name, data in done["files"].items():
            path = Path(os.path.normpath(folder / name))
            # The remote side is not trusted with our file system.
            if path.is_relative_to(folder):
                path.parent.mkdir(parents=True, exist_ok=True)
                remove(path)
                path.write_bytes(data)
        assert workspace.site
        return Spawned(done["exit_code"], worker=workspace.site.name, seconds=done["seconds"])
