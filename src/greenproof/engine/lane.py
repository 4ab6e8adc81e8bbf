"""One workspace, and the running of one trial at a time in it."""

import itertools
import marshal
import os
import threading
import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from greenproof.engine.guest_kit import GuestKit
from greenproof.engine.output import Output
from greenproof.engine.process import Process
from greenproof.engine.reaper import Reaper
from greenproof.engine.sharing import SharingWatch
from greenproof.engine.trial import Trial
from greenproof.frameworks.base import Framework, Site
from greenproof.frameworks.junit import JUnit
from greenproof.frameworks.pytest import Pytest, direct_words
from greenproof.guest import plan
from greenproof.rules.check import Check
from greenproof.rules.halts import Failure, Reason
from greenproof.rules.observation import Observation, Outcome, Results, describe_exit
from greenproof.workspaces.base import Launch, Workspace

FIRST_TIMEOUT = 30 * 60.0


@dataclass(kw_only=True)
class Context:
    """What all lanes of an engine have in common."""

    check: Check
    env: Mapping[str, str]
    scratch: Path
    kit: GuestKit
    timeout: float
    cancel: threading.Event = field(default_factory=threading.Event)


class Lane:
    def __init__(self, context: Context, workspace: Workspace, folder: Path) -> None:
        self.workspace = workspace
        self._context = context
        self._site = Site(workdir=workspace.workdir, run_folder=folder)
        self._reaper = Reaper(str(folder))
        self._log_numbers = itertools.count()
        self._frameworks: list[Framework] = [Pytest()]
        if context.check.junit:
            self._frameworks.append(JUnit(context.check.junit))
        self._aliases = [
            (str(workspace.temp), "<tmp>"),
            (str(workspace.seen_root), str(workspace.template.root)),
        ]

    def run(self, trial: Trial) -> Observation:
        self.workspace.reset()
        if not trial.reuse:
            return self._run_check(trial)
        self._run_check(trial)
        if trial.reuse.keep is not None:
            self.workspace.reset(trial.reuse.keep)
        if trial.reuse.reset:
            self.run_helper("--reset", trial.reuse.reset)
        leftovers = tuple(self.workspace.leftovers())
        return self._run_check(trial, leftovers)

    def run_helper(self, flag: str, command: str) -> None:
        """Run one of the user's own commands, which must succeed."""
        output = self._new_output()
        launch = self.workspace.launch(command, self._context.env)
        exit_code, _ = self._execute(launch, output, max(FIRST_TIMEOUT, self._context.timeout))
        if exit_code != 0:
            raise Failure(
                Reason.EXECUTION_FAILURE,
                f"The {flag} command `{command}` failed ({describe_exit(exit_code)}).",
                "Run it by hand in the workdir, and correct it.",
                output=output.excerpt,
            )
        output.log.unlink()

    def close(self) -> None:
        self.workspace.close()

    def _run_check(self, trial: Trial, leftovers: tuple[str, ...] = ()) -> Observation:
        self._write_plan(trial)
        for framework in self._frameworks:
            framework.before_run(self._site)
        watch = None
        if trial.watch:
            private = (self._context.scratch, self.workspace.seen_root)
            watch = SharingWatch(self._site.run_folder / plan.ACCESS_FILE, private)
        output = self._new_output()
        start = time.monotonic()
        exit_code, strays = self._execute(self._launch(trial), output, self._context.timeout, watch)
        observation = Observation(
            conditions=trial.conditions,
            exit_code=exit_code,
            seconds=time.monotonic() - start,
            results=self._results(exit_code),
            output_digests=output.digests,
            output_tail=self._portable(output.excerpt),
            log=output.log,
            strays=strays,
            leftovers=leftovers,
            shared=watch.conclude() if watch else (),
        )
        weakref.finalize(observation, output.log.unlink, missing_ok=True)
        return observation

    def _launch(self, trial: Trial) -> Launch:
        conditions = trial.conditions
        command, env = self._context.kit.equip(self._context.check.command, self._context.env)
        env["GREENPROOF_SEED"] = str(conditions.seed)
        if conditions.hash_seed is not None:
            env["PYTHONHASHSEED"] = str(conditions.hash_seed)
        env[plan.RUN_VARIABLE] = str(self._site.run_folder)
        return self.workspace.launch(command, env)

    def _execute(
        self, launch: Launch, output: Output, timeout: float, watch: SharingWatch | None = None
    ) -> tuple[int | None, int]:
        """Returns the exit code, or None after a time-out, and the number of strays."""
        process = Process(launch)

        def sample() -> None:
            if watch and watch.due():
                watch.sample(self._reaper.find(process.pid))

        finished = False
        try:
            deadline = time.monotonic() + timeout
            finished = process.follow(output, deadline, self._context.cancel, sample)
        finally:
            strays = self._reaper.end(process.pid, finished=finished)
            process.close(output)
        return (process.exit_code, strays) if finished else (None, 0)

    def _new_output(self) -> Output:
        log = self._site.run_folder / f"{next(self._log_numbers)}.log"
        aliases = [(os.fsencode(path), os.fsencode(name)) for path, name in self._aliases]
        return Output(log, self._context.check.fingerprint, aliases)

    def _portable(self, text: str) -> str:
        for path, name in self._aliases:
            text = text.replace(path, name)
        return text

    def _write_plan(self, trial: Trial) -> None:
        template, root = self.workspace.template, self.workspace.seen_root
        instructions: dict[str, Any] = {
            "seed": trial.conditions.seed,
            "watch": trial.watch,
            "aliases": self._aliases,
            "root": f"{root}/",
            "origins": tuple(f"{origin}/" for origin in template.origins if origin != root),
            "lent": tuple(f"{real}/" for real in template.lent.values()),
        }
        data = marshal.dumps(instructions, plan.MARSHAL_VERSION)
        (self._site.run_folder / plan.PLAN_FILE).write_bytes(data)

    def _results(self, exit_code: int | None) -> Results:
        found = [framework.results(self._site, exit_code) for framework in self._frameworks]
        pytest, report = found[0], found[1] if len(found) > 1 else None
        if not (pytest and report):
            return pytest or report or Results(source="exit_code")
        if direct_words(self._context.check.command):
            return replace(pytest, obstacle=pytest.obstacle or report.obstacle)
        # The report may cover more than pytest does, but pytest leaves retries out of its own.
        for test, outcome in pytest.tests.items():
            if outcome is Outcome.RETRIED:
                report.tests[test] = outcome
                report.failures[test] = pytest.failures.get(test, "")
        return report
