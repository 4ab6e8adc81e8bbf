"""The second runners on this machine, which have no cache, home or temp folder of the first's."""

import glob
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from greenproof.engine.lane import Lane
from greenproof.engine.lane_context import Context
from greenproof.engine.runner import LocalRunner, Runner
from greenproof.engine.trial import IN_PLACE, Mode
from greenproof.engine.workspaces.base import Launch
from greenproof.engine.workspaces.bubblewrap import borrow, sandbox_problem
from greenproof.engine.workspaces.copy import ApartCopy, without_caches
from greenproof.engine.workspaces.home import toolchain_entries
from greenproof.engine.workspaces.sandbox import (
    InPlaceWorkspace,
    MountedApartCopy,
    credential_paths,
)
from greenproof.engine.workspaces.template import Template
from greenproof.model.errors import GreenproofError, Reason
from greenproof.toolchains.known import PROGRAMS

WAYS_OUT = (
    "Use --runner-b ssh://HOST, podman://IMAGE or docker://IMAGE. --runner-b copy also works, "
    "but shares this machine's services, and the record will show that."
)
_ABSOLUTE_PATH = re.compile(r"""(?<![\w.$}])/[^\s'";|&<>)]+""")


def seal(tools: Iterable[str], toolchains: Iterable[Path], project: Path) -> list[str]:
    """Options that make the machine read-only, and its home, temp and socket folders empty.

    `tools` are programs and import paths that stay in view, wherever they lie.
    """
    places = (Path.home(), tempfile.gettempdir(), "/tmp", "/var/tmp", "/var/cache", "/run")
    hidden = sorted({Path(p).resolve() for p in places if os.path.isdir(p)} - {Path("/")})
    options = ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--unshare-ipc"]
    options += [word for place in hidden for word in ("--tmpfs", str(place))]

    wanted = {*toolchains, *(_installation(Path(p), hidden) for p in tools if os.path.isabs(p))}
    covered = [project, *credential_paths()]
    for path in sorted(wanted):
        is_hidden = path not in hidden and any(place in path.parents for place in hidden)
        if is_hidden and path.exists() and not any(map(path.is_relative_to, covered)):
            covered.append(path)
            options += borrow(path, path, writable=path.parent == Path.home())
    return options


class SealedSandbox(InPlaceWorkspace):
    """It keeps the secret variables: nothing can leave it, and a test may need them."""

    def __init__(
        self, template: Template, folder: Path, *, tools: Iterable[str], copy: Collection[Path]
    ) -> None:
        super().__init__(template, folder, keep_bytecode=False, copy=copy)
        toolchains = (Path.home() / entry for entry in toolchain_entries())
        self._seal = seal(tools, toolchains, template.root)
        # The guest, this lane's files, and what --setup built.
        self._seal += ["--bind", str(folder.parent), str(folder.parent)]
        self._seal += ["--bind-try", str(self.build_caches), str(self.build_caches)]

    def _surroundings(self) -> list[str]:
        return self._seal

    def launch(self, command: str, env: Mapping[str, str]) -> Launch:
        return super().launch(command, without_caches(env, self.build_caches))


def _installation(path: Path, hidden: list[Path]) -> Path:
    """The whole environment or prefix that `path` belongs to."""
    for folder in (path, *path.parents):
        if folder in hidden or folder.name == ".local":
            break
        if (folder / "pyvenv.cfg").exists() or all((folder / n).is_dir() for n in ("bin", "lib")):
            return folder
    return path


class CopyRunner(Runner):
    name = "copy"

    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        kind = ApartCopy if sandbox_problem() else MountedApartCopy
        return Lane(
            context, kind(template, folder, keep_bytecode=False, copy=context.copied), folder
        )


class SandboxRunner(Runner):
    name = "sandbox"

    def __init__(self, tools: Iterable[str]) -> None:
        """`tools`: the files outside the tree that a local run was seen to import or start."""
        self._tools = tuple(tools)

    @staticmethod
    def require() -> None:
        if problem := sandbox_problem():
            raise GreenproofError(
                Reason.ISOLATION_UNSATISFIABLE,
                f"Runner B needs a sandbox, and there is none: {problem}.",
                f"Install bubblewrap and allow user namespaces. {WAYS_OUT}",
            )

    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        if not mode.sandboxed:
            # For --setup, which may need the network.
            return LocalRunner().new_lane(context, template, folder, IN_PLACE)
        named = _ABSOLUTE_PATH.findall(context.check.command)
        programs = [p for p in named if os.path.isfile(p) and _is_program(p)]
        linked = (str(link.resolve()) for link in context.kit.own_packages.iterdir())
        folders = context.env.get("PATH", "").split(":")
        tools = (*self._tools, *folders, *_link_targets(folders), *programs, *linked)
        return Lane(
            context, SealedSandbox(template, folder, tools=tools, copy=context.copied), folder
        )


def _link_targets(folders: list[str]) -> list[str]:
    """Were one of these hidden, another version further down PATH would quietly run instead."""
    names = (path for folder in folders for path in glob.glob(f"{glob.escape(folder)}/*"))
    return [os.path.realpath(path) for path in names if PROGRAMS.fullmatch(os.path.basename(path))]


def _is_program(path: str) -> bool:
    return os.access(path, os.X_OK) or path.endswith((".sh", ".py", ".js", ".mjs"))
