"""From something that went wrong to a finding."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from greenproof.flakes.causes.by_factor import ShimAtFault, chance_cause, factor_cause
from greenproof.flakes.causes.by_order import with_culprits
from greenproof.flakes.causes.by_site import site_cause
from greenproof.flakes.causes.describing import Reproducer, describe, findings_for
from greenproof.flakes.causes.dimensions import code_for
from greenproof.flakes.causes.experiments import Cause, Experiments, Sighting, Subject
from greenproof.flakes.causes.site_search import SiteSearch
from greenproof.model.conditions import Conditions, perturbations
from greenproof.model.findings import AT_SITES, VARIED, Dimension, Finding, Severity
from greenproof.model.step_result import StepResult
from greenproof.model.tally import Run

# A test that flakes by itself turns up in many perturbed runs. It is looked into so often.
_ATTEMPTS = 2
# After so many subjects of one run in a row have no cause, the rest are taken to have none.
_MISSES_A_SIGHTING = 4
# So many, and a flake of the rate that was counted stays away once in 400 times.
_SIGHTINGS_EXPECTED = 6


class Diagnosis:
    def __init__(self, experiments: Experiments, known: Sequence[Finding]) -> None:
        self._experiments, self._known = experiments, known
        self._named: list[Finding] = []
        self.causes: list[Cause] = []
        self._shim_trouble = StepResult()
        self._reproducer = Reproducer(experiments)
        self._attempts: Counter[tuple[Subject, bool]] = Counter()
        self._searching = False
        self._waiting: list[Sighting] = []
        self._unexplained: dict[Subject, Sighting] = {}

    def explain(self, sighting: Sighting) -> None:
        """Find the first cause. The rest waits for `finish`, so that no fault starves another."""
        twice = sighting.conditions.twice
        pending = [subject for subject in sighting.subjects if self._is_open(subject, twice)]
        if not twice:
            self._unexplained = dict.fromkeys(pending, sighting) | self._unexplained
        # The subjects of a run of repeats are all tried at once.
        for tried, lead in enumerate(pending[: 1 if twice else _MISSES_A_SIGHTING]):
            # A miss at a site says nothing about the other dimensions.
            self._attempts[lead, twice] += not _is_at_sites(sighting.conditions)
            self._experiments.context.progress.activity(f"Finding why {lead or 'the check'} failed")
            self._searching = not twice
            cause = self._find_cause(sighting, pending[tried:])
            self._searching = False
            if cause:
                self._name(cause, sighting)
                rest = tuple(s for s in pending[tried:] if self._is_open(s, twice))
                if rest and not twice:
                    self._waiting.append(replace(sighting, subjects=rest))
                return

    def finish(self) -> None:
        while self._waiting:
            self.explain(self._waiting[0])
            self._waiting.pop(0)

    @property
    def is_unfinished(self) -> bool:
        return self._searching or bool(self._waiting)

    def explain_counted_flakes(self) -> None:
        """Start from the seeds, and the order, of a counted run in which each went wrong."""
        tally, context = self._experiments.context.tally, self._experiments.context
        focus = self._experiments.focus
        subjects: list[Subject] = [focus] if focus else [*tally.flaky_tests()] or [None]
        # Attempts in perturbed runs do not use up this one, which has the best evidence.
        self._attempts.clear()
        for subject in subjects[:_MISSES_A_SIGHTING]:
            self._explain_at_sites(subject)
        examples: dict[str, Run] = {}
        for run in tally.runs:
            examples.setdefault(run.fingerprint, run)
        for run in examples.values():
            wrong = tuple(s for s in subjects if tally.went_wrong(run, s))
            subjects = [subject for subject in subjects if subject not in wrong]
            if not any(self._is_open(subject, twice=False) for subject in wrong):
                continue
            variant = tally.variants[run.fingerprint]
            failures = {s: variant.failures.get(s, "") if s else variant.output_tail for s in wrong}
            suite = (
                Dimension.TEST_ORDER in context.request.dimensions
                and self._experiments.context.suite
            )
            if suite:
                ran = context.cache.subject.example(run.fingerprint).tests
                order = tuple(test for test in ran if test in suite.test_set)
                if order != suite.tests[: len(order)]:
                    self.explain(Sighting(replace(run.conditions, order=order), wrong, failures))
                    self.finish()
            self.explain(Sighting(run.conditions, wrong, failures))
            self.finish()
            self._explain_under_known_hash_seeds([s for s in wrong if not self._is_named(s, False)])

    def _explain_at_sites(self, subject: Subject) -> None:
        """No counted run can be replayed there, so the failure must be found again."""
        experiments, context = self._experiments, self._experiments.context
        wrong = context.tally.times_wrong(subject)
        tries = math.ceil(_SIGHTINGS_EXPECTED * len(context.tally) / wrong) if wrong else 0
        for dimension in filter(context.request.dimensions.__contains__, AT_SITES):
            ways = getattr(code_for(dimension), "ways", None)
            if ways and not self._is_named(subject, twice=False):
                search = SiteSearch(experiments, dimension)
                planned = islice(ways(experiments), tries if search.concerns(subject) else 0)
                for sighting in search.sightings_of(subject, planned):
                    self.explain(sighting)

    def _explain_under_known_hash_seeds(self, subjects: list[Subject]) -> None:
        """A counted run has none that could be replayed, so the failure must be found again."""
        experiments = self._experiments
        if not subjects or Dimension.HASH_SEED not in experiments.context.request.dimensions:
            return
        rate = max(map(experiments.context.tally.times_wrong, subjects)) / len(
            experiments.context.tally
        )
        found: list[Sighting] = []

        def tries() -> Iterator[Conditions]:
            for _ in range(math.ceil(_SIGHTINGS_EXPECTED / rate)):
                if not found:
                    yield experiments.draw()

        for sighting in filter(
            None, map(experiments.sighting, experiments.run_all(tries(), experiments.context.mode))
        ):
            if wrong := tuple(subject for subject in sighting.subjects if subject in subjects):
                found.append(replace(sighting, subjects=wrong))
        for sighting in found[:1]:
            self._attempts.clear()
            self.explain(sighting)
            self.finish()

    def result(self) -> StepResult:
        """An unconfirmed failure under our perturbation may be ours, so it only warns."""
        tally = self._experiments.context.tally
        counted = {*tally.flaky_tests(), *([None] if tally.flakes else [])}
        unconfirmed = [
            Finding(
                test=subject,
                dimension=Dimension.UNKNOWN,
                severity=Severity.WARNING,
                detail=f"It failed {_circumstances(sighting.conditions)}, but no cause was "
                "confirmed, and it has not failed in a counted run.",
                cure="More runs, with --max-flake-rate, tell whether it is a rare flake.",
                failure=sighting.failures[subject],
            )
            for subject, sighting in self._unexplained.items()
            if subject not in counted and not self._is_named(subject, twice=False)
        ]
        return self._shim_trouble + StepResult(findings=[*self._named, *unconfirmed])

    def _find_cause(self, sighting: Sighting, subjects: list[Subject]) -> Cause | None:
        bad = sighting.conditions
        if _is_at_sites(bad):
            return site_cause(self._experiments, bad, subjects)
        try:
            cause = factor_cause(self._experiments, bad, subjects) if perturbations(bad) else None
        except ShimAtFault:
            warning = (
                f"{subjects[0] or 'The check'} fails under any clock shift, perhaps by reading a "
                "clock that was not shifted, so it was not tested at other dates."
            )
            whole = {} if subjects[0] else {Dimension.CLOCK: "The check fails under any shift."}
            self._shim_trouble += StepResult(warnings=[warning], not_applied=whole)
            self._attempts[subjects[0], False] = _ATTEMPTS
            self._unexplained.pop(subjects[0])
            return None
        return cause or (None if bad.twice else chance_cause(self._experiments, bad, subjects))

    def _name(self, cause: Cause, sighting: Sighting) -> None:
        if cause.conditions.shuffle and cause.dimension is Dimension.TEST_ORDER:
            cause = with_culprits(self._experiments, cause)
        self.causes += [cause] * (cause.dimension is not Dimension.RERUN_IN_PROCESS)
        start = len(self._named)
        # Named at once, in case the time runs out while we look for the commands.
        self._named += findings_for(cause, sighting.failures)
        first = self._named[start]
        self._experiments.context.progress.note(
            f"Found {cause.dimension} in {first.test or 'the check'}. {first.detail}"
        )
        for index, command in enumerate(self._reproducer.commands(cause), start):
            self._named[index] = replace(self._named[index], reproduce=command)

    def _is_open(self, subject: Subject, twice: bool) -> bool:
        return self._attempts[subject, twice] < _ATTEMPTS and not self._is_named(subject, twice)

    def _is_named(self, subject: Subject, twice: bool) -> bool:
        return any(
            finding.test == subject
            and finding.dimension in VARIED
            and (finding.dimension is Dimension.RERUN_IN_PROCESS) == twice
            for finding in (*self._known, *self._named)
        )


def _circumstances(bad: Conditions) -> str:
    """A search at sites chooses its tests, and does not reorder them."""
    return describe(bad, with_order=not _is_at_sites(bad))


def _is_at_sites(bad: Conditions) -> bool:
    return any(variation.dimension in AT_SITES for variation in bad.varied)
