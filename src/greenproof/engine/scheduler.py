"""The engine's one interface: trials in, observations out."""

import itertools
import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

from greenproof.engine.contention import busy_cpus, run_together
from greenproof.engine.lane import HelperRefused, Lane
from greenproof.engine.lane_context import FIRST_TIMEOUT, Context
from greenproof.engine.process import Cancelled
from greenproof.engine.reaper import project_mark
from greenproof.engine.remote.wire import OWN_VALUE
from greenproof.engine.runner import Runner, usable_cpus
from greenproof.engine.trial import Mode, Shim, Trial
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.engine.workspaces.copy import MAX_PRIVATE_BYTES, is_small_enough
from greenproof.engine.workspaces.landlock import has_landlock
from greenproof.engine.workspaces.template import Template, holds_dependencies
from greenproof.guest.plan import OWNER_VARIABLE, PROJECT_VARIABLE, RUN_VARIABLE, TEST_VARIABLE
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation
from greenproof.model.request import MAX_JOBS, Check, Fixtures
from greenproof.repo.git import ambient_environment
from greenproof.toolchains.guest_kit import GuestKit
from greenproof.toolchains.known import OPTIONS

T = TypeVar("T")
Result = tuple[Trial, Observation]


class OutOfTime(Exception):
    """The deadline passed. The runs under way were ended, and gave no observation."""


class Engine:
    def __init__(
        self,
        check: Check,
        template: Template,
        scratch: Path,
        runner: Runner,
        seconds_left: Callable[[], float],
        *,
        confined: bool = False,
        disposable: tuple[str, ...] = (),
        count_run: Callable[[], None] = lambda: None,
    ) -> None:
        env = ambient_environment() | {PROJECT_VARIABLE: project_mark(template.root)}
        for inherited in (RUN_VARIABLE, OWNER_VARIABLE, TEST_VARIABLE):
            env.pop(inherited, None)
        if runner.is_remote:
            extended = ("PATH", "PYTHONPATH", "NODE_OPTIONS", "GOFLAGS", *OPTIONS)
            env = dict.fromkeys(extended, OWN_VALUE)
        self._context = Context(
            check=check,
            env=env,
            is_remote=runner.is_remote,
            scratch=scratch,
            confined=confined,
            disposable=disposable,
            kit=GuestKit(scratch / "guest", is_remote=runner.is_remote),
            timeout=check.timeout or FIRST_TIMEOUT,
        )
        self.template, self.runner, self.scratch = template, runner, scratch
        (scratch / "caches").mkdir()
        # Raises when there are none.
        self._time_left = seconds_left
        self._count_run = count_run
        self._seconds_a_run = math.inf
        self._pool = ThreadPoolExecutor(4 * MAX_JOBS)
        self._lock = threading.Lock()
        self._lanes: list[Lane] = []
        self._idle: dict[object, list[Lane]] = {}
        # Until a run of the check has shown that it does without writing to what it borrows.
        self._may_need_copies = True
        self._require_protection()
        self._lane_numbers = itertools.count()

    def close(self) -> None:
        self._context.cancel.set()
        self._pool.shutdown(cancel_futures=True)
        while self._lanes:
            self._lanes.pop().close()

    def expect(self, seconds: float) -> None:
        """Derive the time-out from how long a run takes, unless the user has set one."""
        self._seconds_a_run = seconds
        self._context.timeout = self._context.check.timeout or max(60, 10 * seconds)

    def use_shim(self, shim: Shim) -> None:
        """Choose what shifts the clock of trials that ask for it."""
        self._context.shim = shim

    def set_up(self, command: str, mode: Mode) -> None:
        """Run `command` in a workspace, and make every later one from the result."""

        def attempt() -> Template:
            return self._next(self._pool.submit(self._new_lane(mode).set_up, command).result)

        # Without an overlay, an installer must find its environment writable, or it picks another.
        self._context.copied = frozenset(
            path
            for path, real in self.template.borrowed.items()
            if (path in self.template.outside or holds_dependencies(real)) and is_small_enough(real)
        )
        try:
            self.template = attempt()
        except HelperRefused:
            self._context.copied = self._copyable()
            self.template = attempt()
        self._context.copied = frozenset()

    def follow(self, template: Template, paths: list[str]) -> None:
        """Go on with a template that was changed in place, at these paths."""
        self.template, self._may_need_copies = template, True
        for lane in self._lanes:
            lane.follow(template, paths)

    def fixture_digest(self, fixtures: Fixtures, mode: Mode) -> str:
        with self._borrow_lane(mode) as lane:
            return lane.fixture_digest(fixtures)

    def start(self, trial: Trial, mode: Mode) -> Callable[[], Observation]:
        """Begin a run beside what the caller does next, and give a function that waits for it."""
        self._count_run()
        future = self._pool.submit(self._attempt, trial, mode)

        def wait() -> Observation:
            try:
                return self._next(future.result)[1]
            except Cancelled:
                # Other runs were ended early, and this one with them.
                return self.run_one(trial, mode)

        return wait

    def run_one(self, trial: Trial, mode: Mode) -> Observation:
        ((_, observation),) = self.run([trial], mode)
        return observation

    def run(self, trials: Iterable[Trial], mode: Mode) -> Generator[Result, None, None]:
        """Each trial with its observation, as they finish.

        A trial is drawn only when a lane is free and every earlier observation has been handed
        over, so a caller stops by letting `trials` end. Runs under way then finish: to drop
        them would be to drop the slow outcomes, hangs first.
        """
        finished: SimpleQueue[Future[Result]] = SimpleQueue()
        waiting = iter(trials)
        running, most = 0, self.runner.in_flight(mode.jobs, self._seconds_a_run)
        try:
            while True:
                self._time_left()
                for trial in itertools.islice(waiting, most - running):
                    self._pool.submit(self._attempt, trial, mode).add_done_callback(finished.put)
                    running += 1
                    self._count_run()
                if not running:
                    return
                future = self._next(finished.get)
                running -= 1
                yield future.result()
        except (Exception, GeneratorExit):
            self._context.cancel.set()
            for _ in range(running):
                finished.get()
            self._context.cancel.clear()
            raise

    def _next(self, get: Callable[..., T]) -> T:
        while True:
            try:
                # Short waits, since a signal that another thread receives does not end one.
                return get(timeout=min(0.25, self._time_left()))
            except (Empty, TimeoutError):
                continue

    def _attempt(self, trial: Trial, mode: Mode) -> Result:
        """Without an overlay, what a run borrows is read-only until the check minds that."""
        copied, run = self._context.copied, self._make(trial, mode)
        if self._may_need_copies and not (trial.is_mutant or mode.fork):
            if run.refused_write and (wanted := self._copyable() - copied):
                # The project's own first: a Python installation outside it is slow to copy.
                self._context.copied = copied | (wanted.difference(self.template.outside) or wanted)
                return self._attempt(trial, mode)
            self._may_need_copies = bool(trial.command or trial.conditions.order or trial.leave_out)
        return trial, run

    def _copyable(self) -> frozenset[Path]:
        borrowed = self.template.borrowed.items()
        return frozenset(path for path, real in borrowed if is_small_enough(real))

    def _require_protection(self) -> None:
        if self.runner.is_remote or has_landlock() or not sandbox_problem():
            return
        if large := sorted(self.template.borrowed.keys() - self._copyable()):
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"{large[0]} is over {MAX_PRIVATE_BYTES >> 30} GiB, too large to copy, and "
                "without bubblewrap or Landlock nothing else keeps a run from writing to it.",
                "Move it out of the project, or run this on Linux.",
            )

    def _make(self, trial: Trial, mode: Mode) -> Observation:
        with ExitStack() as stack:
            lane = stack.enter_context(self._borrow_lane(mode))
            if trial.conditions.load:
                stack.enter_context(busy_cpus(usable_cpus()))
            if not trial.conditions.copies:
                return lane.run(trial, mode)
            lanes = (lane, stack.enter_context(self._borrow_lane(mode)))
            common = self._context.scratch / str(next(self._lane_numbers))
            return run_together(trial, lanes, common)

    @contextmanager
    def _borrow_lane(self, mode: Mode) -> Iterator[Lane]:
        with self._lock:
            idle = self._idle.setdefault((mode.place, bool(mode.fork), self._context.copied), [])
            lane = idle.pop() if idle else None
        lane = lane or self._new_lane(mode)
        try:
            yield lane
        finally:
            idle.append(lane)

    def _new_lane(self, mode: Mode) -> Lane:
        folder = self._context.scratch / str(next(self._lane_numbers))
        lane = self.runner.new_lane(self._context, self.template, folder, mode)
        self._lanes.append(lane)
        return lane
