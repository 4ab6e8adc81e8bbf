"""One snapshot at a time, and the engines that run it."""

import itertools
import os
import random
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path

from greenproof.engine.remote.opening import open_runner
from greenproof.engine.runner import Runner
from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import IN_PLACE, Mode, Shim, Trial
from greenproof.engine.workspaces.bubblewrap import sandbox_problem
from greenproof.engine.workspaces.building import (
    build_template,
    find_ignored,
    refresh,
    with_packages_of,
)
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.scratch import scratch_folder
from greenproof.engine.workspaces.services import why_denied
from greenproof.engine.workspaces.template import Template
from greenproof.measure.budget import Budget
from greenproof.model.conditions import Conditions, draw_seed
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation
from greenproof.model.progress import Progress
from greenproof.model.request import Check, Isolation, RunRequest
from greenproof.model.text import listing, plural
from greenproof.repo.git import reading_from
from greenproof.repo.private_git_dir import detach
from greenproof.repo.snapshot import Snapshot, add_alternate, find_root, is_untouched, take_snapshot

_SNAPSHOT_ATTEMPTS = 3


@contextmanager
def open_workbench(
    request: RunRequest,
    progress: Progress,
    *,
    keep_blobs: bool = True,
    today: Snapshot | None = None,
) -> Iterator["Workbench"]:
    """Without `keep_blobs` a snapshot is quicker, but only its own tree can be run.

    With `today`, the workdir is an old commit's checkout. Its trees are run at today's path, among
    today's ignored files, and all are confined.
    """
    with scratch_folder() as scratch, ExitStack() as stack, progress.interruptible():
        yield Workbench(request, progress, scratch, stack, keep_blobs=keep_blobs, today=today)


class Workbench:
    def __init__(
        self,
        request: RunRequest,
        progress: Progress,
        scratch: Path,
        stack: ExitStack,
        *,
        keep_blobs: bool,
        today: Snapshot | None = None,
    ) -> None:
        self.request, self.progress, self.scratch, self.stack = request, progress, scratch, stack
        self.budget = Budget(request.time_budget, progress.cancel)
        self.denials = Denials(lambda: self.request.disposable_services)
        self.chance, self.keeps_blobs = random.Random(), keep_blobs
        self._root, self._today = find_root(request.workdir), today
        if scratch.is_relative_to(root := today.root if today else self._root):
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"The temp folder lies inside {root}, which is to be copied into it.",
                "Run from the project's own folder, or set TMPDIR to a folder outside it.",
            )
        self.snapshot = self.look(keep_blobs=keep_blobs)
        # Stored runs of this tree are in use, so no later snapshot may take its place.
        self.holds_tree = False
        # What `engine` runs, in place of the snapshot.
        self.tree_to_run: str | None = self.snapshot.tree if today else None
        self._numbers = itertools.count()
        self._engines: list[Engine] = []
        self._runners: list[Runner] = []
        self._expected: float | None = None
        self._shim: Shim | None = None
        self._set_up_failed = False

    @cached_property
    def reference_mode(self) -> Mode:
        """The way of running with the least of ours in it. --setup is run so."""
        in_place = self.request.isolation is not Isolation.COPY and not sandbox_problem()
        return IN_PLACE if in_place else Mode()

    def draw(self) -> Conditions:
        """The user's own conditions."""
        return Conditions(seed=draw_seed(self.chance))

    def draw_pinned(self) -> Conditions:
        """With all chance that we can replay. No such run is counted."""
        hash_seed = (
            None if os.environ.get("PYTHONHASHSEED", "").isdigit() else draw_seed(self.chance)
        )
        return Conditions(seed=draw_seed(self.chance), hash_seed=hash_seed)

    def fresh_trial(self) -> Trial:
        return Trial(conditions=self.draw())

    def advance(self, request: RunRequest) -> None:
        """Go on with the working tree as it now is."""
        old, check = self.snapshot, request.check
        self.snapshot, self.holds_tree = self.look(keep_blobs=True), False
        if self.has_run:
            engine, refreshed = self.engine, None
            # Another machine is sent each tree whole.
            if check == self.request.check and not (check.setup or request.is_remote):
                with suppress(FileNotFoundError):
                    refreshed = refresh(engine.template, old, self.snapshot, reports=check.reports)
            if refreshed:
                engine.follow(*refreshed)
            elif not (check.setup and self._is_as_set_up(old, check)):
                self.drop_engine()
        self.request = request
        self.denials.unmeasured.clear()
        self.budget.restart(request.time_budget)

    def tree_now(self) -> str:
        return (self.snapshot if is_untouched(self.snapshot) else self.look()).tree

    def look(self, *, keep_blobs: bool = False) -> Snapshot:
        """The working tree as it is now."""
        places = (self._root, self.request.workdir, self.scratch)
        take = partial(
            take_snapshot, *places, objects=self.scratch / "objects", keep_blobs=keep_blobs
        )
        # A file that goes while git reads the tree fails it.
        for _ in range(_SNAPSHOT_ATTEMPTS - 1):
            with suppress(GreenproofError, FileNotFoundError):
                return take()
        return take()

    def borrow_objects(self, folder: Path) -> None:
        add_alternate(self.scratch / "objects", folder)

    @cached_property
    def runner(self) -> Runner:
        return self.open_runner(self.request.runner)

    def open_runner(self, name: str, *, apart: bool = False) -> Runner:
        self._runners.append(self.stack.enter_context(closing(open_runner(name, apart=apart))))
        return self._runners[-1]

    @property
    def warnings(self) -> list[str]:
        return [
            f"{plural(runner.losses, 'run')} on {runner.name} lost a worker, and did not count."
            for runner in self._runners
            if runner.losses
        ] + [
            "--setup fails without the change, so the old tree ran without it."
        ] * self._set_up_failed

    @cached_property
    def engine(self) -> Engine:
        if self.tree_to_run:
            return self.engine_for(self.tree_to_run, self.runner, confined=False)
        folder = self.scratch / str(next(self._numbers))
        return self._start_engine(self._template(folder / "snapshot"), folder, self.runner, False)

    @property
    def has_run(self) -> bool:
        """An answer from stored evidence starts no engine, and copies no file."""
        return "engine" in vars(self)

    def drop_engine(self) -> None:
        self.engine.close()
        remove(self.engine.scratch)
        del self.engine

    def engine_for(
        self,
        tree: str,
        runner: Runner,
        *,
        link_dependencies: bool = True,
        confined: bool = True,
        may_lack_setup: bool = False,
    ) -> Engine:
        """Another engine, on a checkout of `tree`. A change may be what mends --setup."""
        folder = self.scratch / str(next(self._numbers))
        template = build_template(
            self._surroundings(),
            folder / "snapshot",
            check=self.request.check,
            build_store=self.scratch / "builds",
            tree=tree,
            link_dependencies=link_dependencies,
        )
        if self._today and self.snapshot.commit:
            detach(self.snapshot.git, template.folder, self.snapshot.commit)
        try:
            return self._start_engine(template, folder, runner, confined or bool(self._today))
        except GreenproofError as error:
            if not (may_lack_setup and error.reason is Reason.EXECUTION_FAILURE):
                raise
        self._set_up_failed = True
        return self._engines[-1]

    def expect(self, seconds: float) -> None:
        """How long a run takes, from which every engine derives its time-out."""
        self._expected = seconds
        for engine in self._engines:
            engine.expect(seconds)

    def use_shim(self, shim: Shim) -> None:
        self._shim = shim
        self.engine.use_shim(shim)

    def _surroundings(self) -> Snapshot:
        """What gives a checked-out tree its path and its ignored files."""
        if not self._today:
            return self.snapshot
        stores = (repository.common_dir for repository in self._today.repositories)
        return replace(self._today, git=reading_from(self.snapshot.git, stores, self.scratch))

    def _start_engine(
        self, template: Template, folder: Path, runner: Runner, confined: bool
    ) -> Engine:
        check = self.request.check
        if self.request.lender:
            template = with_packages_of(self.request.lender, template)
        builds = self.scratch / f"built-{sha256(runner.name.encode()).hexdigest()[:8]}"
        (builds / "python").mkdir(parents=True, exist_ok=True)
        engine = Engine(
            check,
            replace(template, hidden=self.request.guards.hidden, build_caches=builds),
            folder,
            runner,
            self.budget.seconds_left,
            confined=confined,
            disposable=self.request.disposable_services,
            count_run=self.budget.count_run,
        )
        self._engines.append(self.stack.enter_context(closing(engine)))
        if self._shim:
            engine.use_shim(self._shim)
        if self._expected is not None:
            engine.expect(self._expected)
        if check.setup and not runner.is_remote:
            self.progress.activity("Setting up")
            engine.set_up(check.setup, self.reference_mode)
        return engine

    def _is_as_set_up(self, old: Snapshot, check: Check) -> bool:
        same = (old.tree, self.request.check) == (self.snapshot.tree, check)
        return (
            same and find_ignored(self.snapshot, check.reports)[0] == self.engine.template.ignored
        )

    def _template(self, folder: Path) -> Template:
        """Copy the files, and make sure that they are those of the tree we name."""
        self.progress.activity("Taking a snapshot")
        for _ in range(1 if self.holds_tree else _SNAPSHOT_ATTEMPTS):
            template = None
            with suppress(FileNotFoundError):
                template = build_template(
                    self.snapshot,
                    folder,
                    check=self.request.check,
                    build_store=self.scratch / "builds",
                )
            copied, self.snapshot = self.snapshot.tree, self.look(keep_blobs=self.keeps_blobs)
            if template and self.snapshot.tree == copied:
                return template
            remove(folder)
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            "The working tree changed while it was copied.",
            "Stop what writes to it, or list those files in .gitignore.",
        )


class Denials:
    def __init__(self, disposable: Callable[[], Collection[str]]) -> None:
        self._disposable, self._services = disposable, set[str]()
        self.unmeasured: dict[str, None] = {}

    def note(self, what: str, run: Observation) -> None:
        """For the verdict, which goes on without `what`."""
        self.unmeasured[what] = None
        self._services |= run.denied

    def error(self, what: str, run: Observation) -> GreenproofError:
        """For a command that cannot go on without it."""
        reason = Reason.ISOLATION_UNSATISFIABLE
        return GreenproofError(reason, f"Not measured: {what}.", self.why(run))

    def why(self, run: Observation) -> str:
        return why_denied(run.denied, self._disposable())

    def __str__(self) -> str:
        what, why = list(self.unmeasured), why_denied(self._services, self._disposable())
        return f"Not measured: {listing(what, len(what))}. {why}" if what else ""
