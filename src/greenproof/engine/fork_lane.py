"""A lane whose runs are forks of one started pytest."""

from contextlib import closing
from dataclasses import replace

from greenproof.engine.fork_server import ForkRefused, ForkServer
from greenproof.engine.lane import Lane, Spawned
from greenproof.engine.output import Output
from greenproof.engine.sharing import SharingWatch
from greenproof.engine.trial import Fork, Mode, Trial
from greenproof.guest.plan import EVENTS_FILE
from greenproof.rules.conditions import AS_COLLECTED
from greenproof.rules.observation import Observation
from greenproof.workspaces.base import Launch
from greenproof.workspaces.template import Template


class ForkLane(Lane):
    _server: ForkServer | None = None
    # All that is settled when the server starts. A trial that differs in it needs a new server.
    _settled: object = None
    # What the server reported before it forked, such as errors in collection.
    _early_events = b""
    _early_denials = 0

    def run(self, trial: Trial, mode: Mode) -> Observation:
        assert mode.fork and not trial.reuse and not trial.watch
        # The server collects every test, and each fork picks its own.
        order = None if trial.conditions.order is None else AS_COLLECTED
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
