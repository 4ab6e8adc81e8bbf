"""Narrowing a failure under a dimension that acts at sites down to the sites that matter."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from greenproof.flakes.causes.by_company import company
from greenproof.flakes.causes.dimensions import code_for
from greenproof.flakes.causes.experiments import Cause, Experiments, Subject, tries_for
from greenproof.flakes.causes.site_search import narrowed
from greenproof.measure.experiment import shrink
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.observation import Note, Observation, goes_wrong
from greenproof.model.test_id import TestId
from greenproof.toolchains.results import can_choose_tests

Runner = Callable[[Iterable[Conditions]], Iterator[Observation]]
_PILOT = 4
# Their names travel in a variable, for Node and Go.
_MOST_SITES = 1000


def site_cause(
    experiments: Experiments, bad: Conditions, subjects: Sequence[Subject]
) -> Cause | None:
    def fresh(planned: Iterable[Conditions]) -> Iterator[Observation]:
        return experiments.run_all(planned, experiments.context.mode)

    lead, context = subjects[0], experiments.context
    can_choose = (
        lead and TestId(lead).is_single and (context.suite or can_choose_tests(context.first))
    )
    orders = dict.fromkeys([(lead,), bad.order] if lead and can_choose else [bad.order])
    # A fork has imported every file already, and may differ in other ways.
    forks = bad.order is not None and experiments.can_fork
    for run in (experiments.cheaply, fresh) if forks else (fresh,):
        for order in orders:
            narrowing = _Narrowing(experiments, run, replace(bad, order=order), lead)
            if narrowing.rate:
                if cause := narrowing.cause(subjects):
                    return cause
                break
    return None


class _Narrowing:
    def __init__(
        self, experiments: Experiments, run: Runner, bad: Conditions, lead: Subject
    ) -> None:
        self._experiments, self._run, self._bad, self._lead = experiments, run, bad, lead
        (self._variation,) = bad.varied
        self._failed = self._failures(self._variation, _PILOT)
        self.rate = len(self._failed) / _PILOT

    def cause(self, subjects: Sequence[Subject]) -> Cause | None:
        experiments, variation = self._experiments, self._variation
        module = code_for(variation.dimension)
        with_control = getattr(module, "with_control", None)
        if with_control and not (variation := with_control(variation, experiments, self._passes)):
            return None
        notes = {
            note.facts["site"]: note
            for run in self._failed
            for note in run.results.notes
            if note.sensor == variation.dimension
        }
        needed = self._needed(variation, list(notes)) if len(notes) <= _MOST_SITES else []
        least = narrowed(variation, needed) if needed else variation
        treated = replace(self._bad, varied=(least,))
        if treated.order == (self._lead,) and subjects[1:]:
            treated = self._with_fellow_victims(treated, subjects)
        if rivals := self._rivals():
            treated = replace(treated, order=(*rivals, str(self._lead)))

        def arms() -> tuple[Conditions, Conditions]:
            with_it = experiments.redrawn(treated)
            return with_it, replace(with_it, varied=(narrowed(least, ()),))

        if not (victims := experiments.confirm(arms, subjects, self.rate)):
            return None
        places = [_place(notes[site]) for site in needed]
        if not places and (places_in := getattr(module, "places_in", None)):
            places = places_in(self._failed)
        return Cause(
            dimension=variation.dimension,
            victims=victims,
            conditions=treated,
            places=tuple(places),
            culprits=tuple(rivals),
        )

    def _rivals(self) -> list[str]:
        """The fewest tests beside which the lead fails, where a runner's threads share them out."""
        if not (self._lead and self._variation.value.startswith("threads_")):
            return []
        return company(self._experiments, self._bad, self._lead, self.rate)

    def _needed(self, variation: Variation, sites: list[str]) -> list[str]:
        def breaks(chosen: list[str]) -> bool:
            if not chosen:
                return False
            # A race may also go wrong once by itself.
            tries = max(2, tries_for(self.rate))
            failures = self._failures(narrowed(variation, chosen), tries)
            return len(failures) >= (tries if self.rate == 1 else 1)

        return shrink(sites, breaks)

    def _with_fellow_victims(self, alone: Conditions, subjects: Sequence[Subject]) -> Conditions:
        together = replace(alone, order=tuple(filter(None, subjects)))
        (run,) = self._run([together])
        failed = tuple(test for test in together.order or () if goes_wrong(run, test))
        return replace(alone, order=failed) if self._lead in failed else alone

    def _passes(self, variation: Variation) -> bool:
        return not self._failures(variation, 1)

    def _failures(self, variation: Variation, runs: int) -> list[Observation]:
        source = replace(self._bad, varied=(variation,))
        planned = (self._experiments.redrawn(source) for _ in range(runs))
        return [run for run in self._run(planned) if goes_wrong(run, self._lead)]


def _place(note: Note) -> str:
    return f"{note.path}:{note.line} ({note.facts['what']})"
