"""Conditions under which a flaky test is likely to fail, on any commit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from greenproof.engine.scheduler import Engine
from greenproof.engine.trial import Mode, Trial
from greenproof.flakes.causes.describing import describe
from greenproof.flakes.causes.experiments import Cause
from greenproof.measure.workbench import Workbench
from greenproof.model.conditions import Conditions, Variation, draw_seed, perturbations
from greenproof.model.findings import Dimension
from greenproof.model.observation import Observation, Outcome


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """Seeds are never kept: an edit that only shifts the random numbers would pass for a cure."""

    test: str
    bad: Conditions
    # Without the cause, so that a test which is simply broken can be told from one that flakes.
    good: Conditions
    dimension: Dimension = Dimension.UNKNOWN

    def __str__(self) -> str:
        order, varied = self.bad.order, replace(self.bad, order=None)
        where = "with the whole check" if order is None else "alone"
        where = f"after {order[-2]}" if order and order[1:] else where
        return f"{where}, {describe(varied)}" if perturbations(varied) else where

    def runs(
        self, bench: Workbench, engine: Engine, mode: Mode, wants_more: Callable[[int], bool]
    ) -> Iterator[Observation]:
        """In new processes. All are confined, so that an old tree and the present one are alike."""

        def trials() -> Iterator[Trial]:
            started = 0
            while wants_more(started):
                started += 1
                yield Trial(conditions=self._drawn(bench), confined=True)

        if self.bad.copies:
            mode = bench.reference_mode
        elif self.bad.load or self.bad.xdist:
            mode = replace(mode, jobs=1)
        for _, run in engine.run(trials(), mode):
            is_passed = run.tests.get(self.test) is Outcome.PASSED
            if run.denied and not is_passed and (self.test in run.tests or not run.green):
                raise bench.denials.error(f"{self.test} on an old tree", run)
            yield run

    def _drawn(self, bench: Workbench) -> Conditions:
        def redrawn(variation: Variation) -> Variation:
            is_seed = variation.dimension is Dimension.THREAD_SCHEDULE and variation.value.isdigit()
            return replace(variation, value=str(draw_seed(bench.chance))) if is_seed else variation

        hash_seed = draw_seed(bench.chance) if self.dimension is Dimension.HASH_SEED else None
        return replace(
            self.bad,
            seed=draw_seed(bench.chance),
            hash_seed=hash_seed,
            varied=tuple(map(redrawn, self.bad.varied)),
        )


def trigger_of(cause: Cause, test: str, alone: tuple[str, ...] | None) -> Trigger:
    found = cause.conditions
    # Lines move from commit to commit, so every site is varied.
    varied = tuple(
        replace(v, value=v.value.partition("@")[0]) if v.in_guest else v
        for v in found.varied
        if v.dimension is not Dimension.ENTROPY
    )
    good = found.order
    if cause.dimension is Dimension.TEST_ORDER:
        good = (*cause.culprits, test) if cause.needs_culprits else alone
    return Trigger(
        test=test,
        bad=replace(found, varied=varied),
        good=Conditions(seed=0, order=good),
        dimension=cause.dimension,
    )
