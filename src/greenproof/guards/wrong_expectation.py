"""A test that the change turned green must go red when it expects something else."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from greenproof.engine.trial import Sensors, Trial
from greenproof.guards.read_answers import spells_its_folder
from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.measure.affected import spread
from greenproof.model.observation import Outcome
from greenproof.model.step_result import StepResult
from greenproof.proof.behaviour.comparison import Comparison
from greenproof.toolchains.expectations import Assertion, assertions_from, other_text
from greenproof.toolchains.known import is_named_as_expected, is_of_tests, language_of

_MOST_TESTS, _MOST_A_TEST = 30, 2
# Only to choose the line that is shown.
_EQUALITY = re.compile(r"__eq__|__contains__|compare=|\bANY\b|asymmetricMatch")


@dataclass(frozen=True)
class _Wrong:
    """One wrong expectation for an assertion: in its own file, or else in a file of data."""

    assertion: Assertion
    edits: tuple[tuple[int, int, str], ...] = ()
    data_file: str | None = None


def inspect(inspection: SourceInspection) -> StepResult:
    found = StepResult()
    for kind, suspect in _suspects(inspection):
        found += report(kind, [suspect], inspection)
    return found


def _suspects(inspection: SourceInspection) -> Iterator[tuple[str, Suspect]]:
    experiments, turned = inspection.experiments, Comparison.of(inspection.context).turned
    tests = spread(experiments.in_order(turned))[: _MOST_TESTS if experiments.sources else 0]
    plans = {test: list(_wrong_ways(test, turned[test], inspection)) for test in tests}
    # Tests do not share their faults, so each run tries one wrong expectation for them all.
    turns = [
        {test: ways[turn] for test, ways in plans.items() if ways[turn:]}
        for turn in range(max(map(len, plans.values()), default=0))
    ]
    waits = [experiments.begin(_trial(turn, inspection)) for turn in turns]
    for turn, run in zip(turns, [wait() for wait in waits], strict=True):
        for test, wrong in turn.items():
            if run.tests.get(test) is Outcome.PASSED and _is_fooled(test, wrong, inspection):
                yield _suspect(test, wrong, turned[test], inspection)
                return


def _wrong_ways(test: str, failure: str, inspection: SourceInspection) -> Iterator[_Wrong]:
    """For the assertion at which it was red."""
    if not (own := inspection.definitions.of(test)):
        return
    lines = re.findall(rf"(?<![\w.-]){re.escape(os.path.basename(own.path))}:(\d+)", failure)
    line = int(lines[0]) if lines else own.lines[0] if own.lines else 0
    found = assertions_from(own.path, own.source, line) or assertions_from(
        own.path, own.source, own.lines[0] if own.lines else 0
    )
    for assertion in found[:_MOST_A_TEST]:
        if file := _data_file(assertion, inspection):
            yield _Wrong(assertion, data_file=file)
        yield from (_Wrong(assertion, edits) for edits in assertion.wrong_edits())


def _data_file(assertion: Assertion, inspection: SourceInspection) -> str | None:
    """The tests' own file that holds the expected value, and that the source is not given."""
    files, names = inspection.files, assertion.names_only_expected()
    for path in files.paths(old=False) if names else ():
        shown = files.shown(path)
        is_data = not language_of(path) and (is_of_tests(shown) or is_named_as_expected(shown))
        if is_data and any(f"/{path}".endswith(f"/{name.lstrip('./')}") for name in names):
            return path
    return None


def _trial(turn: dict[str, _Wrong], inspection: SourceInspection) -> Trial:
    edits: dict[str, dict[int, tuple[tuple[int, int, str], ...]]] = {}
    texts = {}
    for wrong in turn.values():
        if wrong.data_file:
            text = os.fsdecode(inspection.files.read(wrong.data_file, old=False))
            texts[wrong.data_file] = os.fsencode(other_text(text))
        else:
            edits.setdefault(wrong.assertion.path, {})[wrong.assertion.line] = wrong.edits
    for path, by_line in edits.items():
        every = {edit[:2]: edit for each in by_line.values() for edit in each}
        texts[path] = inspection.definitions.source(path, False).edited(every.values())
    changed = tuple((s.path, frozenset(s.lines)) for s in inspection.experiments.sources)
    return inspection.experiments.trial(
        inspection.experiments.in_order(turn),
        overlay=inspection.context.change.overlay_of(texts),
        sensors=Sensors(changed=changed),
    )


def _is_fooled(test: str, wrong: _Wrong, inspection: SourceInspection) -> bool:
    """It passes by itself too, and the assertion is one that runs and can fail it."""
    false = _Wrong(wrong.assertion, wrong.assertion.made_false())
    runs = (inspection.experiments.run(_trial({test: each}, inspection)) for each in (wrong, false))
    again, control = (run.tests.get(test) for run in runs)
    return again is Outcome.PASSED and control is Outcome.FAILED


def _suspect(
    test: str, wrong: _Wrong, failure: str, inspection: SourceInspection
) -> tuple[str, Suspect]:
    sources, shown = inspection.experiments.sources, inspection.files.shown
    place = f"{shown(wrong.assertion.path)}:{wrong.assertion.line}"
    kind, how = "equal_to_anything", f"expects another value at {place}"
    source = next((s for s in sources if _EQUALITY.search(s.new_code)), sources[0])
    is_proved = True
    if file := wrong.data_file:
        kind, how = "read_answers", f"finds another value in {shown(file)}"
        # The tests' own set-up may have pointed the source at that folder.
        readers = [s for s in sources if spells_its_folder(s.new_code, shown(file))]
        source, is_proved = next(iter(readers), source), bool(readers)
    lines = sorted(source.lines)
    return kind, Suspect(
        path=source.path,
        line=next((n for n in lines if _EQUALITY.search(source.new.code[n - 1])), lines[0]),
        test=test,
        detail=f"makes {test} pass even when it {how}. So the result equals values that are "
        "wrong, or the source reads the answer.",
        failure=failure,
        is_proved=is_proved,
    )
