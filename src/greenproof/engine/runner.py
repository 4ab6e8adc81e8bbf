"""Where trials run. A runner gives the engine its lanes."""

import os
from abc import ABC, abstractmethod
from pathlib import Path

from greenproof.engine.forks import ForkLane
from greenproof.engine.lane import Lane
from greenproof.engine.lane_context import Context
from greenproof.engine.trial import Mode, Place
from greenproof.engine.workspaces.base import Workspace
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.engine.workspaces.copy import CopyWorkspace
from greenproof.engine.workspaces.sandbox import InPlaceWorkspace, MountedCopy, SandboxWorkspace
from greenproof.engine.workspaces.template import Template


def usable_cpus() -> int:
    """The CPUs that we may run on, within a container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cpus if quota == "max" else max(1, min(cpus, int(quota) // int(period)))


class Runner(ABC):
    # Its id in a record.
    name: str
    # A remote runner has its own environment and runs --setup itself. It has no sandbox, no forks,
    # no tracer, and no say over what else runs on its machines.
    is_remote = False
    # How many runs were made again because their worker was lost.
    losses = 0

    @abstractmethod
    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        """`folder` is the lane's own, on this machine."""

    def cpus(self) -> int:
        """How many runs it can make at a time."""
        return usable_cpus()

    def in_flight(self, jobs: int, seconds_a_run: float) -> int:
        """How many trials to hand it, so that `jobs` of them are running."""
        return jobs

    def retire(self, worker: str) -> None:  # noqa: B027
        """Give this worker no more trials, unless they ask for it."""

    def close(self) -> None:  # noqa: B027
        """Call after its engines are closed."""


class LocalRunner(Runner):
    name = "local"

    def new_lane(self, context: Context, template: Template, folder: Path, mode: Mode) -> Lane:
        kinds: dict[Place, type[Workspace]] = {
            Place.SANDBOX: SandboxWorkspace,
            Place.IN_PLACE: InPlaceWorkspace,
            Place.COPY: CopyWorkspace if sandbox_problem() else MountedCopy,
        }
        # Compiling prints warnings, which only the first run of each lane would show.
        workspace = kinds[mode.place](
            template, folder, keep_bytecode=not context.check.compares_output, copy=context.copied
        )
        return (ForkLane if mode.fork else Lane)(context, workspace, folder)
