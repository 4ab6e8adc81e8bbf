"""A lane whose workspace and processes are on another machine."""

import io
import os
import tarfile
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

from greenproof.engine.context import Context
from greenproof.engine.lane import Lane, Spawned
from greenproof.engine.output import Output
from greenproof.engine.sharing import SharingWatch
from greenproof.engine.trial import Mode, Trial
from greenproof.guest.plan import INPUT_FILE, PLAN_FILE
from greenproof.rules.check import Fixtures, Part
from greenproof.rules.halts import GreenproofError, Reason
from greenproof.rules.observation import Observation
from greenproof.runners.link import Lost, Step
from greenproof.runners.site import Site
from greenproof.workspaces.base import Launch, Workspace, copy_path
from greenproof.workspaces.files import remove
from greenproof.workspaces.template import Template

T = TypeVar("T")
_ATTEMPTS = 3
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
        done = workspace.ask(step, timeout)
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
