"""Calling the agent, and seeing that it leaves greenproof's own folder alone."""

import os
import re
import secrets
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from greenproof.agents.zone.clone import Clone
from greenproof.agents.zone.proxy import Proxy
from greenproof.agents.zone.zone import FEEDBACK, Zone
from greenproof.engine.process import Output, Process
from greenproof.engine.reaper import Reaper, end_marked
from greenproof.engine.workspaces.base import Launch
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.watchdog import WATCHDOG, Kind
from greenproof.guest.plan import RUN_VARIABLE
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.secrets import Secrets
from greenproof.repo.git import ambient_environment
from greenproof.repo.stored import write_atomically
from greenproof.repo.trees import STATE_FOLDER

# What a `greenproof doctor` that the agent runs would write. Nothing that a loop rests on is there.
_SCRATCH = re.compile(r"evidence\.sqlite.*|logs/.*|runner-a\.lock|pending\.json")
_BLANK = "[key]"


class Agent:
    def __init__(self, command: str, workdir: Path, folder: Path) -> None:
        """`folder` is the run's own."""
        self._command, self._workdir, self._folder = command, workdir, folder
        # Of this start alone, or a killed loop's watchdog would end the resumed loop's agent.
        self._mark = str(folder / secrets.token_hex(4))
        self.feedback = folder / "feedback.md"
        self.output = ""
        # The paths under the state folder that the last call changed.
        self.tampered: list[str] = []
        # The addresses that its zone refused it, with how often.
        self.refused: list[dict[str, object]] = []

    def end_earlier_calls(self) -> None:
        """A loop that was killed along with its watchdog leaves its agent running."""
        end_marked([str(self._folder)])

    def tell(self, text: str) -> None:
        write_atomically(self.feedback, text.encode(errors="backslashreplace"))

    def log(self, iteration: int) -> Path:
        return self._folder / f"agent-{iteration}.log"

    def call(self, iteration: int, variables: dict[str, str], timeout: float) -> int | None:
        """Returns its exit code, or None after a time-out."""
        own = {
            "GREENPROOF_ITERATION": str(iteration),
            "GREENPROOF_FEEDBACK": str(self.feedback),
            "PWD": str(self._workdir),
            RUN_VARIABLE: self._mark,
        }
        before = self._state(iteration)
        try:
            with WATCHDOG.watching(Kind.MARK, self._mark):
                return self._work(iteration, variables | own, timeout)
        finally:
            self.tampered = sorted({path for path, _ in before ^ self._state(iteration)})

    def _work(self, iteration: int, variables: dict[str, str], timeout: float) -> int | None:
        launch = Launch(
            ["/bin/sh", "-c", self._command], self._workdir, ambient_environment() | variables
        )
        return self._follow(launch, Output(self.log(iteration), (), ()), timeout)

    def _follow(
        self, launch: Launch, output: Output, timeout: float, fds: Sequence[int] = ()
    ) -> int | None:
        reaper, finished = Reaper(self._mark), False
        with closing(output), closing(Process(launch, fds)) as process:
            try:
                finished = process.follow(output, time.monotonic() + timeout, threading.Event())
            finally:
                process.end(reaper, output, finished=finished)
        self.output = output.excerpt
        return process.exit_code if finished else None

    def _state(self, iteration: int) -> set[tuple[str, tuple[int, ...]]]:
        top, found = self._workdir / STATE_FOLDER, set()
        ours = (self.log(iteration), self.log(iteration).with_suffix(".patch"))
        for parent, _, names in os.walk(top):
            for path in (Path(parent, name) for name in names):
                if path not in ours and not _SCRATCH.fullmatch(str(path.relative_to(top))):
                    info = path.lstat()
                    # Git touches a pack that it finds an object in, and checks its content itself.
                    changed = 0 if path.suffix == ".pack" else info.st_ctime_ns
                    stamp: tuple[int, ...] = (info.st_ino, info.st_size, changed)
                    found.add((str(path.relative_to(self._workdir)), stamp))
        return found


class IsolatedAgent(Agent):
    def __init__(self, command: str, bench: Workbench, folder: Path, zone: Zone) -> None:
        super().__init__(command, bench.request.workdir, folder)
        self._bench, self._zone = bench, zone

    def _work(self, iteration: int, variables: dict[str, str], timeout: float) -> int | None:
        zone, folder = self._zone, Path(tempfile.mkdtemp(dir=self._bench.scratch))
        with ExitStack() as stack:
            stack.callback(remove, folder)
            clone, proxy = Clone(self._bench.look(), folder), None
            if zone.egress:
                proxy = Proxy(zone.egress, folder, {RUN_VARIABLE: variables[RUN_VARIABLE]})
                stack.callback(lambda: self._note_refusals(proxy))
                stack.callback(proxy.close)
            end = proxy.zones_end.fileno() if proxy else None
            variables = variables | {"GREENPROOF_FEEDBACK": FEEDBACK}
            launch = zone.launch(self._command, clone, self._workdir, variables, self.feedback, end)
            secrets = Secrets({**os.environ, **zone.keys}, zone.keys.keys() - {"PATH", "HOME"})
            output = Output(self.log(iteration), (), (), secrets)
            exit_code = self._follow(launch, output, timeout, [end] if end else [])
            self._bring_back(clone, self.log(iteration).with_suffix(".patch"))
        return exit_code

    def _bring_back(self, clone: Clone, path: Path) -> None:
        patch = clone.patch()
        if clone.gained(self._zone.secrets):
            raise GreenproofError(
                Reason.CREDENTIAL_SCOPE_INVALID,
                "The agent wrote a key into the project, so its changes were dropped.",
                "Tell it not to, and start a new run.",
            )
        if not patch:
            return
        ignored = self._bench.look().ignored
        write_atomically(path, patch)
        clone.apply(path)
        # The next clone would hold such a file.
        around = tuple(f"{entry}/" for entry in ignored)
        files = (file for file in self._bench.look().files if f"{file}/".startswith(around))
        if exposed := [file for file in files if not os.path.lexists(clone.files / file)]:
            clone.apply(path, "--reverse")
            raise GreenproofError(
                Reason.CREDENTIAL_SCOPE_INVALID,
                f"The agent made git stop ignoring {exposed[0]}, so its changes were dropped.",
                f"They are kept in {path}.",
            )

    def _note_refusals(self, proxy: Proxy) -> None:
        keys = [os.fsdecode(secret).lower() for secret in self._zone.secrets]
        self.refused = [
            {
                "address": _BLANK if any(key in address for key in keys) else address,
                "count": count,
            }
            for address, count in proxy.refused.items()
        ]
