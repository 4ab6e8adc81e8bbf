"""A lane whose runs are forks of one started pytest. `guest/server.py` has the other end."""

import json
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from greenproof.engine.lane import Lane, Spawned
from greenproof.engine.process import Output, Process, shell_exit_code
from greenproof.engine.reaper import Reaper
from greenproof.engine.trial import Fork, ForkPoint, Mode, Trial
from greenproof.engine.watching import SharingWatch
from greenproof.engine.workspaces.base import Launch
from greenproof.engine.workspaces.template import Template
from greenproof.engine.workspaces.watchdog import WATCHDOG, Kind
from greenproof.guest.plan import EVENTS_FILE
from greenproof.model.observation import Observation


class ForkRefused(Exception):
    """This fork point does not suit the check. `final`: no other would either."""

    def __init__(self, reason: str, modules: Sequence[str] = (), final: bool = False) -> None:
        super().__init__(reason)
        self.modules = tuple(modules)
        self.final = final


class ForkServer:
    def __init__(self, mark: str, launch: Callable[[int], Launch], cancel: threading.Event) -> None:
        """`launch` is given the descriptor on which the guest will find us."""
        self._mark, self._cancel = mark, cancel
        self._socket, theirs = socket.socketpair()
        self._received = b""
        self._reaper = self._fork_reaper = Reaper(mark)
        with theirs:
            self._process = Process(launch(theirs.fileno()), pass_fds=[theirs.fileno()])

    def wait_until_ready(self, output: Output, timeout: float) -> list[str]:
        """Returns the modules that a shallower fork point could preload."""
        message = self._receive(output, time.monotonic() + timeout)
        if message is None:
            raise ForkRefused("pytest hung before it was ready to fork")
        if message[0] == "refused":
            raise ForkRefused(*message[1:])
        # Made now, so that it takes the server's own processes for bystanders.
        self._fork_reaper = Reaper(self._mark)
        return list(message[1])

    def run(self, output: Output, timeout: float) -> tuple[int | None, int]:
        """One fork. Returns its exit code, or None after a time-out, and the number of strays."""
        deadline = time.monotonic() + timeout
        with suppress(BrokenPipeError):
            self._socket.send(b"!")
        started = self._receive(output, deadline)
        if started is None:
            raise ForkRefused("the fork server stopped answering")
        exited = None
        with WATCHDOG.watching(Kind.GROUP, started[1]):
            try:
                exited = self._receive(output, deadline)
            finally:
                strays = self._process.end(
                    self._fork_reaper, output, finished=exited is not None, group=started[1]
                )
        return (shell_exit_code(exited[1]), strays) if exited else (None, 0)

    def close(self) -> None:
        self._socket.close()
        self._reaper.terminate(self._process.pid)
        self._process.close()

    def _receive(self, output: Output, deadline: float) -> list[Any] | None:
        while b"\n" not in self._received:
            if not self._process.follow(
                output, deadline, self._cancel, until=self._socket.fileno()
            ):
                return None
            chunk = b""
            with suppress(BlockingIOError, ConnectionResetError):
                chunk = self._socket.recv(1 << 16, socket.MSG_DONTWAIT)
            if not chunk:
                raise ForkRefused("pytest ended before it could fork")
            self._received += chunk
        line, _, self._received = self._received.partition(b"\n")
        return list(json.loads(line))


class ForkLane(Lane):
    _forks = True
    _server: ForkServer | None = None
    # All that is settled when the server starts. A trial that differs in it needs a new server.
    _settled: object = None
    # What the server reported before it forked, such as errors in collection.
    _early_events = b""
    _early_denials = 0

    def run(self, trial: Trial, mode: Mode) -> Observation:
        assert mode.fork and not trial.reuse and not trial.watch
        # The server collects the tests, and each fork picks its own.
        collects = mode.fork.point is ForkPoint.COLLECTION and trial.conditions.order is not None
        order = mode.fork.among if collects else None
        # Likewise, the server has a guest's hooks in place, and each fork tells them what to do.
        varied = (replace(v, value="@") if v.in_guest else v for v in trial.conditions.varied)
        conditions = replace(trial.conditions, order=order, varied=tuple(varied))
        started = Trial(conditions=conditions, confined=trial.is_confined)
        settled = (mode.fork, trial.start, replace(started.conditions, seed=0), started.confined)
        try:
            if settled != self._settled:
                self._start(started, mode.fork)
                self._settled = settled
            observation = super().run(trial, mode)
        except BaseException:
            self._stop()
            raise
        # The next fork would meet what this one wrote to an overlay.
        if observation.exit_code is None or self.workspace.layers():
            self._stop()
        return observation

    def follow(self, template: Template, paths: list[str]) -> None:
        self._stop()
        super().follow(template, paths)

    def close(self) -> None:
        self._stop()
        super().close()

    def _execute(self, trial: Trial, output: Output, watch: SharingWatch | None) -> Spawned:
        assert self._server and self._launch
        del self._launch.denied[self._early_denials :]
        self._steering.write_plan(trial)
        (self._folder / EVENTS_FILE).write_bytes(self._early_events)
        return Spawned(*self._server.run(output, trial.timeout or self._context.timeout))

    def _start(self, trial: Trial, fork: Fork) -> None:
        self._stop()
        self._prepare(trial, keeps_writes=trial.is_confined)
        self._reader.before_run()

        def launch(control: int) -> Launch:
            self._launch = self._steering.launch(trial, fork, control)
            return self._launch

        self._server = ForkServer(str(self._folder), launch, self._context.cancel)
        with closing(self._new_output()) as output:
            modules = self._server.wait_until_ready(output, self._context.timeout)
        output.log.unlink()
        self._early_events = (self._folder / EVENTS_FILE).read_bytes()
        self._early_denials = len(self._launch.denied) if self._launch else 0
        written = [path for path in self.workspace.leftovers() if ".pytest_cache" not in path]
        written += map(str, self.workspace.layers())
        if written:
            raise ForkRefused(f"{written[0]} was written, which forks would share", modules)

    def _stop(self) -> None:
        if self._server:
            self._server.close()
        self._server = self._settled = None
