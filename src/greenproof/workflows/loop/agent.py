"""Calling the agent, and seeing that it leaves greenproof's own folder alone."""

import os
import re
import threading
import time
from contextlib import closing
from pathlib import Path

from greenproof.engine.output import Output
from greenproof.engine.process import Process
from greenproof.engine.reaper import Reaper, end_marked
from greenproof.git.command import ambient_environment
from greenproof.git.trees import STATE_FOLDER
from greenproof.guest.plan import RUN_VARIABLE
from greenproof.store.files import write_atomically
from greenproof.workspaces.base import Launch

# What a `greenproof doctor` that the agent runs would write. Nothing that a loop rests on is there.
_SCRATCH = re.compile(r"evidence\.sqlite.*|logs/.*|runner-a\.lock")


class Agent:
    def __init__(self, command: str, workdir: Path, folder: Path) -> None:
        """`folder` is the run's own."""
        self._command, self._workdir, self._folder = command, workdir, folder
        self.feedback = folder / "feedback.md"
        self.output = ""
        # The paths under the state folder that the last call changed.
        self.tampered: list[str] = []

    def end_earlier_calls(self) -> None:
        """A killed loop leaves its agent running."""
        end_marked(str(self._folder))

    def tell(self, text: str) -> None:
        write_atomically(self.feedback, text.encode(errors="backslashreplace"))

    def log(self, iteration: int) -> Path:
        return self._folder / f"agent-{iteration}.log"

    def call(self, iteration: int, variables: dict[str, str], timeout: float) -> int | None:
        """Returns its exit code, or None after a time-out."""
        env = variables | {
            "GREENPROOF_ITERATION": str(iteration),
            "GREENPROOF_FEEDBACK": str(self.feedback),
            "PWD": str(self._workdir),
            RUN_VARIABLE: str(self._folder),
        }
        launch = Launch(
            ["/bin/sh", "-c", self._command], self._workdir, ambient_environment() | env
        )
        before = self._state(self.log(iteration))
        try:
            return self._follow(launch, self.log(iteration), timeout)
        finally:
            after = self._state(self.log(iteration))
            self.tampered = sorted({path for path, _ in before ^ after})

    def _follow(self, launch: Launch, log: Path, timeout: float) -> int | None:
        reaper, finished = Reaper(str(self._folder)), False
        with closing(Output(log, (), ())) as output, closing(Process(launch)) as process:
            try:
                finished = process.follow(output, time.monotonic() + timeout, threading.Event())
            finally:
                reaper.end(process.pid, finished=finished)
            process.drain(output)
        self.output = output.excerpt
        return process.exit_code if finished else None

    def _state(self, log: Path) -> set[tuple[str, tuple[int, ...]]]:
        top, found = self._workdir / STATE_FOLDER, set()
        for parent, _, names in os.walk(top):
            for path in (Path(parent, name) for name in names):
                if path != log and not _SCRATCH.fullmatch(str(path.relative_to(top))):
                    info = path.lstat()
                    stamp: tuple[int, ...] = (info.st_ino, info.st_size, info.st_ctime_ns)
                    found.add((str(path.relative_to(self._workdir)), stamp))
        return found
