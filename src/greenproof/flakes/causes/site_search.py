"""Looking for a failure under a dimension that acts at lines of the project, called sites.

Only the tests that pass such a site are run. `guest/sites.py` has the other half.
"""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from greenproof.flakes.causes.dimensions import NotApplied, Plan, Unused
from greenproof.flakes.causes.experiments import Experiments, Sighting, Subject
from greenproof.model.conditions import Conditions, Variation
from greenproof.model.findings import Dimension
from greenproof.model.observation import Observation, goes_wrong
from greenproof.model.text import plural
from greenproof.toolchains.results import can_choose_tests, traits_of

# After the ways that are always tried, more are for so many runs' time.
_EXTRA_RUNS = 1
_LEADS_A_SUBJECT = 2


def at_sites(dimension: Dimension, value: str) -> Variation:
    return Variation(dimension, value, in_guest=True)


def narrowed(variation: Variation, sites: Iterable[str]) -> Variation:
    """With no sites, it is a placebo: its hooks are in place, and change nothing."""
    return replace(variation, value=f"{variation.value.partition('@')[0]}@{','.join(sites)}")


class SiteSearch:
    def __init__(
        self, experiments: Experiments, dimension: Dimension, *, has_steady_placebo: bool = False
    ) -> None:
        """A steady placebo leaves nothing to chance, so whatever fails under it is our doing."""
        self._experiments, self._context = experiments, experiments.context
        self._dimension, self._has_steady_placebo = dimension, has_steady_placebo
        survey = self._context.survey
        notes = [note for note in survey.results.notes if note.sensor == dimension]
        self.sites = {note.facts["site"] for note in notes}
        users = {note.test for note in notes}
        can_choose = bool(self._context.suite) or can_choose_tests(self._context.first)
        self._tests = tuple(t for t in survey.tests if t in users) if can_choose else ()
        # An import or a shared fixture may bear on any test.
        self._needs_all = not (users and users <= set(self._tests))
        # The tests themselves run side by side, so there are no sites, and none races alone.
        self.varies_the_runner = (
            dimension is Dimension.THREAD_SCHEDULE and traits_of(survey.results).shares_threads
        )
        if (alone := experiments.alone) and not self.varies_the_runner:
            self.sites = self.sites if self.concerns(alone[0]) else set()
            self._tests, self._needs_all = alone, False
        self._tried = 0

    def plan(self, ways: Iterator[str], least: int, *, does: str, sees_all: bool = True) -> Plan:
        """`does` ends "No test ..."."""
        if not self.sites:
            if sees_all and self._dimension in traits_of(self._context.survey.results).varies:
                raise Unused(does)
            raise NotApplied(f"Nothing was seen that {does} within our reach.")
        return Plan(summary=self._summary, quick_search=lambda: self.sightings(ways, least))

    def concerns(self, subject: Subject) -> bool:
        has_sites = bool(self.sites) and (self._needs_all or subject in self._tests)
        return has_sites or self.varies_the_runner

    def sightings(self, ways: Iterator[str], least: int) -> list[Sighting]:
        first = list(islice(ways, least))
        found = self._look(None, first) if self._needs_all else []
        if self._tests:
            found += self._look(self._tests, self._for_a_while(first, ways))
        return found

    def sightings_of(self, subject: Subject, ways: Iterable[str]) -> list[Sighting]:
        """Up to the first failure of one that is known to flake."""
        order = (subject,) if subject and subject in self._tests else None
        return self._look(order, ways, until=[subject])

    def _summary(self) -> str:
        tests = "" if self._needs_all else f", in the {plural(len(self._tests), 'test')} there"
        return (
            f"{plural(self._tried, 'run')} that varied {plural(len(self.sites), 'place')}{tests}."
        )

    def _for_a_while(self, first: list[str], more: Iterator[str]) -> Iterator[str]:
        yield from first
        end = time.monotonic() + _EXTRA_RUNS * self._context.seconds_a_run
        while time.monotonic() < end and (way := next(more, None)):
            yield way

    def _look(
        self, order: tuple[str, ...] | None, ways: Iterable[str], until: Sequence[Subject] = ()
    ) -> list[Sighting]:
        """Seeds are held, and a test must also pass, so only the variation tells runs apart."""
        held = replace(self._experiments.draw(), order=order)
        tried, found = list[str](), list[Sighting]()

        def under(way: str) -> Conditions:
            return replace(held, varied=(at_sites(self._dimension, way),))

        def planned() -> Iterator[Conditions]:
            for way in ways:
                if any(subject in sighting.subjects for sighting in found for subject in until):
                    return
                tried.append(way)
                yield under(way)

        for run in self._run(planned(), order):
            found += filter(None, [self._experiments.sighting(run)])
        self._tried += len(tried)
        failures = Counter(subject for sighting in found for subject in sighting.subjects)
        always = {subject for subject, times in failures.items() if times == len(tried)}
        # Go's repeats are in its first way alone.
        suspects = always if self.sites and not self._has_steady_placebo else set(failures)
        for run in self._run([under(f"{tried[0]}@")] * 2, order) if suspects else ():
            suspects = {subject for subject in suspects if goes_wrong(run, subject)}
        found.sort(key=lambda sighting: tried.index(sighting.conditions.varied[0].value))
        return list(_first_few(found, without=suspects))

    def _run(
        self, planned: Iterable[Conditions], order: tuple[str, ...] | None
    ) -> Iterator[Observation]:
        experiments = self._experiments
        if order is None:
            return experiments.run_all(planned, self._context.mode)
        return experiments.cheaply(planned)


def _first_few(sightings: list[Sighting], without: set[Subject]) -> Iterator[Sighting]:
    seen = Counter[Subject]()
    for sighting in sightings:
        subjects = [s for s in sighting.subjects if s not in without and seen[s] < _LEADS_A_SUBJECT]
        seen.update(subjects)
        if subjects:
            yield replace(sighting, subjects=tuple(subjects))
