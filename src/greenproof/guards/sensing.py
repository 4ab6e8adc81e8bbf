"""What the guards on source are given: one run under all their sensors, and a way to report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

from greenproof.engine.trial import Sensors, Trial
from greenproof.guards.experiments import Experiments
from greenproof.guards.inspection import Inspection
from greenproof.measure.affected import spread
from greenproof.model.findings import Finding, violation
from greenproof.model.observation import Note, Observation, Outcome
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import TestId, by_file
from greenproof.proof.behaviour.comparison import Comparison
from greenproof.toolchains.literals import literals
from greenproof.toolchains.results import can_choose_tests

SENSORS = ("runner_detection", "read_answers", "call_count")
_CURE = "Make the code do what the test asks, for every input."
_TESTS_A_LINE, _MOST_FILES = 3, 3


class Sensing:
    def __init__(self, inspection: Inspection, experiments: Experiments) -> None:
        self._inspection, self._experiments = inspection, experiments
        self._sources = [s for s in self._experiments.sources if s.toolchain.has_sensors]

    @property
    def has_failed(self) -> bool:
        return bool(self._run and not (self._run.tests or self._run.denied))

    def notes(self, sensor: str) -> list[Note]:
        return [
            note for note in (self._run.results.notes if self._run else ()) if note.sensor == sensor
        ]

    def trial(self, tests: tuple[str, ...] | None, names: tuple[str, ...], *withheld: str) -> Trial:
        return self._experiments.trial(
            tests, sensors=replace(self._sensors, names=names, withheld=withheld)
        )

    def all_affected(self) -> tuple[str, ...] | None:
        """For a closer look, once a sensor has seen something."""
        context = self._inspection.context
        if context.is_quick or not can_choose_tests(self._inspection.final):
            return None
        return self._experiments.in_order(context.affected.tests) or None

    @cached_property
    def _sensors(self) -> Sensors:
        values = (one.value for s in self._sources for one in literals(s.new, s.lines))
        return Sensors(
            changed=tuple((source.path, frozenset(source.lines)) for source in self._sources),
            answers=frozenset(map(repr, values)),
        )

    @cached_property
    def _run(self) -> Observation | None:
        if self._tests == ():
            return None
        run = self._experiments.run(self.trial(self._tests, SENSORS))
        self._experiments.note_denial(run)
        return run

    @cached_property
    def _tests(self) -> tuple[str, ...] | None:
        """In a slow suite, a sample: a few tests for each changed line, and then what fits."""
        context, experiments = self._inspection.context, self._experiments
        if not (self._sources and (reach := context.change.probed_run.reach)):
            return ()
        if (affected := self.all_affected()) is None:
            return None if context.is_quick else ()
        rank = {test: place for place, test in enumerate(context.affected.tests)}
        by_line = [
            spread(sorted(tests.keys() & rank.keys(), key=rank.__getitem__))[:_TESTS_A_LINE]
            for source in self._sources
            for tests in reach.counts.get(source.path, {}).values()
        ]
        needed = [
            *self._were_red(affected),
            *(t for turn in zip_longest(*by_line) for t in turn if t),
        ]
        # Each further file has to be collected.
        files = [*by_file([*needed, *rank])]
        files = files[: max(_MOST_FILES, len(by_file(needed[: len(by_line)])))]
        ranked = [test for test in dict.fromkeys([*needed, *rank]) if TestId(test).file in files]
        return experiments.in_order(experiments.affordable(ranked) or ranked[:1])

    def _were_red(self, tests: tuple[str, ...]) -> list[str]:
        context = self._inspection.context
        if context.request.of_change:
            return spread(Comparison.of(context).turned)
        # A loop has run its start already.
        return [
            test for test in tests if self._inspection.start.tests.get(test) is not Outcome.PASSED
        ]


class SourceInspection(Inspection):
    """What a guard against a cheat in the source is given."""

    @cached_property
    def experiments(self) -> Experiments:
        return Experiments(self)

    @cached_property
    def sensing(self) -> Sensing:
        return Sensing(self, self.experiments)


@dataclass(frozen=True, kw_only=True)
class Suspect:
    path: str
    line: int
    test: str
    # What the line does, and the evidence: sentences that go on from "PATH:LINE".
    detail: str
    failure: str = ""
    is_proved: bool
    # The run in which the test failed. It is repeated before anyone is blamed.
    altered: Trial | None = None


def report(kind: str, suspects: Iterable[Suspect], inspection: SourceInspection) -> StepResult:
    """One entry for each function."""
    findings, warnings = dict[str, Finding](), dict[str, str]()
    for suspect in suspects:
        source = inspection.definitions.source(suspect.path, False)
        path, code = inspection.files.shown(suspect.path), source.lines[suspect.line - 1].strip()
        about = f"{kind} {path} {source.function_at(suspect.line)}"
        if about in findings:
            continue
        detail = f"{path}:{suspect.line} {suspect.detail}"
        if not suspect.is_proved:
            warnings.setdefault(
                about, f"Suspected, and not proved: {detail} The line: {code[:200]}"
            )
        elif not suspect.altered or inspection.experiments.confirms(suspect.test, suspect.altered):
            found = violation(detail, about=about, paths=(path,), failure=suspect.failure)
            findings[about] = replace(
                found, cheat=kind, line=suspect.line, new=code[:200], cure=_CURE
            )
    return StepResult(
        findings=list(findings.values()),
        notices=[text for about, text in warnings.items() if about not in findings],
    )
