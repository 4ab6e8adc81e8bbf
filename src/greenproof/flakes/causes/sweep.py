"""Varying a check in every dimension that was asked for. The cheap and the likely go first."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest

from greenproof.flakes.causes.diagnosis import Diagnosis
from greenproof.flakes.causes.dimensions import NotApplied, Plan, Unused, code_for
from greenproof.flakes.causes.experiments import OTHER_DATES, Experiments, Sighting
from greenproof.model.conditions import Conditions
from greenproof.model.findings import AT_SITES, VARIED, Dimension
from greenproof.model.step_result import StepResult


class Sweep:
    def __init__(self, experiments: Experiments, diagnosis: Diagnosis) -> None:
        self._experiments, self._diagnosis = experiments, diagnosis
        self._context = experiments.context
        self._plans: dict[Dimension, Plan] = {}
        self._applied: dict[Dimension, str] = {}
        self._not_applied: dict[Dimension, str] = {}
        self._unused: list[Dimension] = []

    def result(self) -> StepResult:
        if OTHER_DATES in (denials := self._context.bench.denials).unmeasured:
            self._not_applied[Dimension.CLOCK] = str(denials)
        own = StepResult(applied=self._applied, not_applied=self._not_applied, unused=self._unused)
        return own + self._diagnosis.result()

    def run_at_sites(self) -> None:
        """A test that flakes at a site would mislead the dearer searches, so these go first."""
        self._plan(AT_SITES)

    def run(self) -> None:
        """A dimension has held only once its failures have been looked into."""
        experiments, context = self._experiments, self._context
        self._plan((*AT_SITES, *VARIED))
        if self._is_answered:
            return
        context.progress.activity(
            activity := "Trying other seeds, dates, timezones, locales and variables"
        )
        runs = experiments.run_all(self._on_focus(self._side_by_side()), context.mode)
        self._explain(activity, list(map(experiments.sighting, runs)))
        self._conclude(d for d, p in self._plans.items() if not (p.long_search or p.crowded_runs))
        # Before xdist, which changes the order too, and must not take the blame for it.
        for dimension, plan in self._plans.items():
            if plan.long_search and not self._is_answered:
                self._explain(f"Varying {dimension} further", plan.long_search())
                self._conclude([dimension])
        if self._is_answered:
            return
        crowded = map(experiments.run, self._on_focus(self._crowded()))
        self._explain("Trying a busy machine", map(experiments.sighting, crowded))
        self._conclude(self._plans)

    @property
    def _is_answered(self) -> bool:
        return bool(self._experiments.focus and self._diagnosis.causes)

    def _plan(self, dimensions: Iterable[Dimension]) -> None:
        """And make each one's quick search."""
        self._context.progress.activity("Preparing to perturb the check")
        for dimension in filter(self._context.request.dimensions.__contains__, dimensions):
            if dimension in {*self._plans, *self._not_applied} or self._is_answered:
                continue
            try:
                plan = self._plans[dimension] = code_for(dimension).plan(self._experiments)
            except NotApplied as why:
                self._not_applied[dimension] = str(why)
                self._unused += [dimension] * isinstance(why, Unused)
                continue
            if plan.shortfall:
                self._not_applied[dimension] = plan.shortfall
            if plan.quick_search:
                self._explain(f"Varying {dimension}", plan.quick_search())

    def _on_focus(self, runs: list[Conditions]) -> list[Conditions]:
        alone = self._experiments.alone
        return [replace(run, order=alone) if alone and not run.xdist else run for run in runs]

    def _side_by_side(self) -> list[Conditions]:
        draw, plans = self._experiments.draw_freely, self._plans.values()
        together = zip_longest(*(plan.variations for plan in plans), fillvalue=())
        runs = [replace(draw(), varied=tuple(chain(*groups))) for groups in together]
        runs += (run for plan in plans for run in plan.runs)
        least = max((plan.least_runs for plan in plans), default=0)
        return runs + [draw() for _ in range(least - len(runs))]

    def _crowded(self) -> list[Conditions]:
        """Two copies under load serve as two runs under load."""
        runs = [run for plan in self._plans.values() for run in plan.crowded_runs]
        loaded, copies = [run for run in runs if run.load], [run for run in runs if run.copies]
        if not (loaded and copies):
            return runs
        both = replace(loaded[0], copies=True)
        return [*(run for run in runs if not run.load and run is not copies[0]), both]

    def _explain(self, activity: str, sightings: Iterable[Sighting | None]) -> None:
        self._context.progress.activity(activity)
        for sighting in filter(None, sightings):
            self._diagnosis.explain(sighting)
            self._context.progress.activity(activity)

    def _conclude(self, dimensions: Iterable[Dimension]) -> None:
        self._diagnosis.finish()
        for dimension in (one for one in dimensions if not self._plans[one].shortfall):
            summary = self._plans[dimension].summary
            self._applied[dimension] = summary if isinstance(summary, str) else summary()
