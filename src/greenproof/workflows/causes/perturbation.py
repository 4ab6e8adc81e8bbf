"""Varying a check in every dimension, within a time of its own."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from greenproof.engine.scheduler import OutOfTime
from greenproof.frameworks.reader import SHUFFLING
from greenproof.rules.findings import Dimension
from greenproof.rules.observation import Outcome
from greenproof.workflows.causes.by_shuffle import shuffle_summary, shuffled_sightings
from greenproof.workflows.causes.diagnosis import Diagnosis
from greenproof.workflows.causes.lab import Lab, Sighting
from greenproof.workflows.causes.order_search import OrderSearch
from greenproof.workflows.causes.surroundings import plan_surroundings
from greenproof.workflows.counting import Count

DEFAULT_SECONDS = 300.0
_NEED_PYTEST = {Dimension.TEST_ORDER, Dimension.RERUN_IN_PROCESS}


class Perturbation:
    """Both steps return whether they were finished."""

    def __init__(self, lab: Lab, count: Count) -> None:
        self._lab, self._count = lab, count
        self._session, self._report = lab.session, lab.session.report
        self._diagnosis = Diagnosis(self._lab, count)
        self._seconds_left = DEFAULT_SECONDS

    def perturb(self) -> bool:
        wanted, tally = self._session.request.dimensions, self._report.tally
        outcomes = (o for variant, _ in tally.seen() for o in tally.outcomes(variant).values())
        if not tally.passes and Outcome.PASSED not in outcomes:
            self._report.not_applied.update(
                dict.fromkeys(wanted, "Nothing passes that could break.")
            )
            return True
        # What is left of a budget for the whole command must also serve the count.
        with self._within_budget(share=0.6 if self._count.wants_more() else 1):
            try:
                self._sweep(wanted)
            except OutOfTime:
                self._report.unheard = self._diagnosis.has_unheard
                raise
            finally:
                self._diagnosis.report_unexplained()
            return True
        return False

    def explain_flakes(self) -> bool:
        with self._within_budget(share=1):
            self._diagnosis.explain_counted_flakes()
            return True
        return False

    def _sweep(self, wanted: frozenset[Dimension]) -> None:
        """The cheap and likely first. A dimension has held only once its failures were heard."""
        lab, report, diagnosis = self._lab, self._report, self._diagnosis
        self._session.progress.activity("Preparing to perturb the check")
        search = None
        if wanted & _NEED_PYTEST and not lab.suite:
            why = "Choosing tests needs a check that runs one session of pytest."
            report.not_applied.update(dict.fromkeys(wanted & _NEED_PYTEST, why))
            if Dimension.TEST_ORDER in wanted and self._session.first.results.source in SHUFFLING:
                del report.not_applied[Dimension.TEST_ORDER]
                self._hear("Shuffling the tests", lambda: shuffled_sightings(lab))
                diagnosis.finish()
                report.applied[Dimension.TEST_ORDER] = shuffle_summary()
        elif Dimension.TEST_ORDER in wanted and lab.suite:
            search = OrderSearch(lab, lab.suite)
            self._hear("Reversing the order", search.first_sightings)

        plan = plan_surroundings(lab, wanted)
        report.not_applied.update(plan.not_applied)
        self._hear(
            "Trying other seeds, dates, timezones and locales",
            lambda: list(map(lab.sighting, lab.run_all(plan.side_by_side, self._session.mode))),
        )
        diagnosis.finish()
        crowded = {Dimension.CPU_LOAD, Dimension.PARALLELISM}
        report.applied.update({d: how for d, how in plan.applied.items() if d not in crowded})

        # Before xdist, which changes the order too, and must not take the blame for it.
        if search:
            self._hear("Trying other orders", search.further_sightings)
            diagnosis.finish()
            report.applied[Dimension.TEST_ORDER] = search.summary()
        self._hear(
            "Trying a busy machine", lambda: map(lab.sighting, map(lab.run, plan.one_by_one))
        )
        diagnosis.finish()
        report.applied.update(plan.applied)

    def _hear(self, activity: str, look: Callable[[], Iterable[Sighting | None]]) -> None:
        self._session.progress.activity(activity)
        for sighting in filter(None, look()):
            self._diagnosis.explain(sighting)
            self._session.progress.activity(activity)

    @contextmanager
    def _within_budget(self, share: float) -> Iterator[None]:
        session, engine, start = self._session, self._session.engine, time.monotonic()
        seconds = share * (session.deadline - start) if session.deadline else self._seconds_left
        engine.deadline = start + seconds
        try:
            yield
        except OutOfTime:
            self._report.warn(
                "The time for finding causes ran out. A longer --time-budget allows more."
            )
        finally:
            engine.deadline = session.deadline
            spent = time.monotonic() - start
            self._seconds_left -= spent
            # The count's default minute is its own.
            session.started += spent
