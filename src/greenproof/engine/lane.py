"""One workspace, and the running of one trial at a time in it, each in a fresh process."""

import itertools
import os
import sys
import time
import weakref
from contextlib import closing, nullcontext
from pathlib import Path
from typing import NamedTuple

from greenproof.engine.coverage import CoverageWatch, read_probes
from greenproof.engine.lane_context import FIRST_TIMEOUT, Context
from greenproof.engine.process import Output, Process
from greenproof.engine.reaper import Reaper
from greenproof.engine.steering import Steering
from greenproof.engine.time_limit import waits
from greenproof.engine.trial import Mode, Trial
from greenproof.engine.watching import SharingWatch
from greenproof.engine.workspaces.base import Launch, Workspace
from greenproof.engine.workspaces.bubblewrap import NAMESPACE_TROUBLE
from greenproof.engine.workspaces.services import UNKNOWN, why_denied
from greenproof.engine.workspaces.template import Template
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import Observation, describe_exit
from greenproof.model.request import Fixtures
from greenproof.model.secrets import own_secrets
from greenproof.toolchains.base import Site
from greenproof.toolchains.known import BUILDERS
from greenproof.toolchains.results import Reader


class Spawned(NamedTuple):
    # None after a time-out.
    exit_code: int | None
    strays: int = 0
    # From a remote worker, whose own clock leaves the journey out.
    worker: str | None = None
    seconds: float | None = None


class HelperRefused(GreenproofError):
    """A command of the user's failed, and says that a write was refused."""


class Lane:
    _forks = False

    def __init__(self, context: Context, workspace: Workspace, folder: Path) -> None:
        self.workspace = workspace
        self._context, self._folder = context, folder
        seen = workspace.seen_root / workspace.template.subfolder
        site = Site(workspace.workdir, folder, seen, lambda: workspace.confined or workspace.boxed)
        self._reader = Reader(context.check, site, forks=self._forks)
        self._secrets = own_secrets()
        self._steering = Steering(context, workspace, folder, self._reader)
        self._reaper = Reaper(str(folder))
        self._log_numbers = itertools.count()
        # What started the latest run.
        self._launch: Launch | None = None

    def run(self, trial: Trial, mode: Mode) -> Observation:
        self._prepare(trial, keeps_writes=bool(trial.reuse or (mode.fork and trial.is_confined)))
        if trial.overlay:
            self.workspace.lay_over(trial.overlay.folder, trial.overlay.paths)
        for path, content in trial.edits:
            self.workspace.edit(path, content)
        if trial.mutate_command:
            self._mutate(trial.mutate_command)
        if not trial.reuse:
            observation = self._observe(trial)
            if observation.tests and not (trial.is_mutant or self.workspace.confined):
                self.workspace.template.builds.set_aside(self.workspace.files)
            return observation
        self._observe(trial)
        if trial.reuse.reset:
            self.run_helper("--reset", trial.reuse.reset)
        if trial.reuse.keep is not None:
            self.workspace.reset(trial.reuse.keep)
        return self._observe(trial, tuple(self.workspace.leftovers()))

    def set_up(self, command: str) -> Template:
        """The template for every later workspace."""
        workspace = self.workspace
        workspace.prepare(self._context.confined, True, False)
        self.run_helper("--setup", command)
        return workspace.template.after_setup(
            workspace.files, workspace.leftovers(), workspace.copies, workspace.layers()
        )

    def run_helper(self, flag: str, command: str) -> None:
        """Run one of the user's own commands, which must succeed."""
        launch = self._steering.bare_launch(command, self._context.env)
        with closing(self._new_output()) as output:
            exit_code = self._spawn(
                launch, output, max(FIRST_TIMEOUT, self._context.timeout)
            ).exit_code
        refused = _tells_of_refusal(launch, output)
        output.log.unlink()
        if exit_code != 0 and launch.denied:
            if flag == "--setup":
                self._context.denied_to_setup = tuple(launch.denied)
            raise GreenproofError(
                Reason.EXECUTION_FAILURE,
                f"The {flag} command `{command}` could not run confined.",
                why_denied(launch.denied, self._context.disposable),
                output=output.excerpt,
            )
        if exit_code != 0:
            raise (HelperRefused if refused else GreenproofError)(
                Reason.EXECUTION_FAILURE,
                f"The {flag} command `{command}` failed ({describe_exit(exit_code)}).",
                "It cannot run under bubblewrap. Add --isolation copy."
                if NAMESPACE_TROUBLE.search(output.excerpt)
                else "Run it by hand in the workdir, and correct it.",
                output=output.excerpt,
            )

    def fixture_digest(self, fixtures: Fixtures) -> str:
        return self.workspace.fixture_digest(fixtures.folder, fixtures.excluded, fixtures.modes)

    def follow(self, template: Template, paths: list[str]) -> None:
        self.workspace.follow(template, paths)

    def close(self) -> None:
        self._steering.close()
        self.workspace.close()

    def _prepare(self, trial: Trial, *, keeps_writes: bool) -> None:
        always = self._context.confined
        self.workspace.prepare(always or trial.is_confined, keeps_writes, always)
        self.workspace.reset()

    def _mutate(self, command: str) -> None:
        self.run_helper("--mutate-cmd", command)
        changed = [path for path in self.workspace.leftovers() if self.workspace.differs(path)]
        if not changed:
            raise GreenproofError(
                Reason.EXECUTION_FAILURE,
                f"The --mutate-cmd command `{command}` changed nothing.",
                "Have it edit a file of the project, by its path from the workdir.",
            )
        for path in changed:
            self.workspace.mark_edited(path)

    def _observe(self, trial: Trial, leftovers: tuple[str, ...] = ()) -> Observation:
        self._reader.before_run()
        watch = covering = None
        if trial.cover:
            report = self._context.check.coverage_file
            covering = CoverageWatch(self.workspace, self._folder, trial.cover, report)
        if trial.watch:
            linked = self.workspace.template.linked.values()
            private = (self._context.scratch.parent, self.workspace.seen_root, *linked)
            gits = (
                (self.workspace.files / path).parent for path in self.workspace.template.git_objects
            )
            watch = SharingWatch(
                self._folder, private, gits, traced=trial.trace, is_remote=self._context.is_remote
            )
        start = time.monotonic()
        with closing(self._new_output()) as output, closing(watch) if watch else nullcontext():
            exit_code, strays, worker, seconds = self._execute(trial, output, watch)
            reads_git = not watch or watch.saw_git_read()
        refused = bool(exit_code or trial.watch) and _tells_of_refusal(self._launch, output)
        denied = {*self._context.denied_to_setup, *(self._launch.denied if self._launch else ())}
        if refused and sys.platform == "darwin":
            # It refuses a service in the same words as a write.
            denied.add(UNKNOWN)
        observation = Observation(
            conditions=trial.conditions,
            exit_code=exit_code,
            seconds=seconds or time.monotonic() - start,
            worker=worker,
            results=self._reader.results(exit_code, trial.conditions.order),
            output_digests=output.digests,
            output_tail=self._steering.portable(output.excerpt),
            log=output.log,
            strays=strays,
            refused_write=refused,
            denied=frozenset(denied),
            leftovers=leftovers,
            shared=watch.shared() if watch else (),
            installed=watch.outside("import") if watch else (),
            programs=watch.outside("run") if watch else (),
            reads_git=reads_git,
            coverage=covering.coverage() if covering else None,
            reach=read_probes(self._folder, trial.probes) if trial.probes else None,
        )
        weakref.finalize(observation, output.log.unlink, missing_ok=True)
        return observation

    def _execute(self, trial: Trial, output: Output, watch: SharingWatch | None) -> Spawned:
        timeout = trial.timeout or self._context.timeout
        self._launch = self._steering.launch(trial, trace_log=watch.trace_log if watch else None)
        return self._spawn(self._launch, output, timeout, watch)

    def _spawn(
        self, launch: Launch, output: Output, timeout: float, watch: SharingWatch | None = None
    ) -> Spawned:
        process, cancel = Process(launch), self._context.cancel

        def sample() -> None:
            if watch and watch.due():
                watch.sample(self._reaper.find(process.pid))

        finished = False
        with closing(process):
            try:
                finished = any(
                    process.follow(output, time.monotonic() + wait, cancel, on_tick=sample)
                    for wait in waits(timeout, process.pid, BUILDERS.pattern)
                )
            finally:
                strays = process.end(self._reaper, output, finished=finished)
        return Spawned(process.exit_code, strays) if finished else Spawned(None)

    def _new_output(self) -> Output:
        log = self._folder / f"{next(self._log_numbers)}.log"
        aliases = [(os.fsencode(path), os.fsencode(name)) for path, name in self._steering.aliases]
        return Output(log, self._context.check.fingerprint, aliases, self._secrets)


def _tells_of_refusal(launch: Launch | None, output: Output) -> bool:
    return bool(launch and launch.refused and launch.refused.search(output.log.read_bytes()))
