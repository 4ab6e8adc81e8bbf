"""Where trials run. A runner gives the engine its lanes."""

from pathlib import Path
from typing import Protocol

from greenproof.engine.context import Context
from greenproof.engine.fork_lane import ForkLane
from greenproof.engine.lane import Lane
from greenproof.engine.trial import Mode
from greenproof.workspaces.copy import CopyWorkspace
from greenproof.workspaces.sandbox import SandboxWorkspace
from greenproof.workspaces.template import Template


class Runner(Protocol):
    @property
    def name(self) -> str:
        """Its id in a record."""

    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        """`folder` is the lane's own, on this machine."""


class LocalRunner:
    name = "local"

    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        kind = SandboxWorkspace if mode.sandboxed else CopyWorkspace
        # Compiling prints warnings, which only the first run of each lane would show.
        workspace = kind(template, folder, keep_bytecode=not context.check.compares_output)
        return (ForkLane if mode.fork else Lane)(context, workspace, folder)
