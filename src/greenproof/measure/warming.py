"""Finding the deepest point at which this check's pytest can be forked."""

import sys
from dataclasses import replace

from greenproof.engine.forks import ForkRefused
from greenproof.engine.trial import Fork, ForkPoint, Trial
from greenproof.measure.context import RunContext
from greenproof.model.conditions import AS_COLLECTED
from greenproof.model.observation import Observation
from greenproof.toolchains.pytest import direct_words
from greenproof.toolchains.results import traits_of

_TRIES = 3


class Warming:
    """Hands out fork points from the deepest down, and keeps the reason for each step."""

    def __init__(
        self,
        context: RunContext,
        model: Observation | None,
        *,
        preload: tuple[str, ...] | None = None,
        among: tuple[str, ...] = AS_COLLECTED,
    ) -> None:
        """A fork must repeat `model`, or give what some counted fresh run gave.

        Without one, the caller makes its own controls.
        With `preload`, no fork has any of the project's code loaded.
        """
        self._context, self._model, self._among = context, model, among
        self._modules = preload or ()
        self._before_the_project = preload is not None
        self._points = list(ForkPoint)[self._before_the_project :]
        self._fork: Fork | None = None
        self.reasons: list[str] = []
        # Runs that differed from the fresh ones at a fork point that we then kept.
        self.odd_runs: list[Observation] = []
        if reason := why_never_forked(context):
            self.give_up(reason)

    def fork(self) -> Fork | None:
        """The deepest point left at which a fork agrees with fresh runs."""
        while self._points and not self._fork:
            point = self._points[0]
            if point is ForkPoint.IMPORTS and not self._modules:
                self._points.pop(0)
                continue
            try:
                nothing = () if self._before_the_project else None
                preload = self._modules if point is ForkPoint.IMPORTS else nothing
                self._try(Fork(point, preload, self._among))
            except ForkRefused as refusal:
                self.step_down(refusal)
        return self._fork

    def step_down(self, refusal: ForkRefused) -> None:
        if refusal.final:
            return self.give_up(str(refusal))
        self._modules = self._modules or refusal.modules
        self.reasons.append(f"Not forking {self._points.pop(0).where}: {refusal}.")
        self._fork = None
        return None

    def give_up(self, reason: str) -> None:
        self.reasons.append(f"Every run is a fresh process: {reason}.")
        self._points.clear()
        self._fork = None

    def _try(self, fork: Fork) -> None:
        context = self._context
        if not self._model:
            self._fork = fork
            return
        context.progress.activity(f"Trying a fork {fork.point.where}")
        fresh = {run.fingerprint for run in context.tally.runs if run.start is None}
        fresh.add(self._model.fingerprint)
        trial = Trial(conditions=self._model.conditions)
        odd: list[Observation] = []
        for _ in range(_TRIES):
            run = context.engine.run_one(trial, replace(context.mode, fork=fork))
            if run.fingerprint in fresh:
                self._fork, self.odd_runs = fork, odd
                return
            odd.append(run)
            if run.exit_code is None:
                break
        raise ForkRefused("forks from there give another result than fresh runs")


def why_never_forked(context: RunContext) -> str | None:
    check = context.request.check
    if context.request.is_remote:
        return "runs are forked only on this machine"
    if sys.platform != "linux":
        return "forking a started Python is safe only on Linux"
    if not direct_words(check.command) or not traits_of(context.first.results).takes_an_order:
        return "the check is not a direct call of pytest"
    if check.compares_output:
        return "output is compared, and a fork prints only its own part"
    return None
