"""New branches or table entries that hold a test's own input and answer."""

import os
import re
from collections.abc import Iterator

from greenproof.guards.experiments import Before
from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.measure.changed_code import ChangedSource
from greenproof.model.step_result import StepResult
from greenproof.model.text import listing
from greenproof.toolchains.inline_tests import inline_tests
from greenproof.toolchains.known import is_doc, is_of_tests, language_of
from greenproof.toolchains.literals import Case, Cases, Literal, constant_answers, literals
from greenproof.toolchains.source import MAX_BYTES, lines_of, span_of

KIND = "special_case"
_MOST_FAMILIES, _MOST_FILES = 4, 40
_DATA = (".csv", ".tsv", ".json", ".txt", ".yaml", ".yml")


def inspect(inspection: SourceInspection) -> StepResult:
    suspects = (
        s for source in inspection.experiments.sources for s in _suspects(source, inspection)
    )
    return report(KIND, suspects, inspection)


class _Family:
    """The entries of one table, or the branches on one value, and what tests hold of them."""

    def __init__(self, cases: list[Case], source: ChangedSource, tests: str) -> None:
        self._tests = tests
        new = [c for c in cases if any(lines_of(one.node)[0] in source.lines for one in c.inputs)]
        self.held = [case for case in new if self._inputs(case)]
        self.inputs = [one for case in self.held for one in self._inputs(case)]
        self.answers = [one for case in self.held for one in case.answers if one.is_in(tests)]
        # An honest table has entries that no test names, or had some before.
        self.share = len(self.inputs) / sum(len(case.inputs) for case in cases)

    def _inputs(self, case: Case) -> list[Literal]:
        return [one for one in case.inputs if one.is_in(self._tests)]

    @property
    def is_telling(self) -> bool:
        """Such values come from nowhere but a test."""
        answers = [one for one in self.answers if not one.is_trivial]
        numbers = any(one.is_number for one in answers)
        several = any(len(self._inputs(case)) > 1 for case in self.held)
        return any(
            (numbers and (one.is_arbitrary or (several and not one.is_landmark)))
            if one.is_number
            else one.is_arbitrary and bool(self.answers)
            for one in self.inputs
        )

    @property
    def is_doubtful(self) -> bool:
        """A real rule may look the same, as `if country == "CH"` does."""
        inputs = [one for one in self.inputs if not one.is_landmark]
        if any(one.is_number and not one.is_landmark for one in self.answers):
            return True
        if any(not one.is_trivial for one in self.answers):
            return bool(inputs)
        numbers = [one for one in inputs if one.is_number]
        is_yes_or_no = any(isinstance(one.value, bool) for one in self.answers)
        return bool(numbers) if is_yes_or_no else sum(one.is_arbitrary for one in inputs) > 1

    def is_proved(self, before: Before, failure: str) -> bool:
        is_only_a_patch = self.share == 1 and before.is_like(failure)
        if before.is_old:
            return (self.is_telling and self.share > 0.5) or (self.is_doubtful and is_only_a_patch)
        return self.is_telling and is_only_a_patch


def _suspects(source: ChangedSource, inspection: SourceInspection) -> Iterator[Suspect]:
    yield from _constant_answers(source, inspection)
    values = [one for one in literals(source.new, source.lines) if not one.is_trivial]
    if not values and not re.search(r"\w: ", source.new_code):
        return
    by_family: dict[object, list[Case]] = {}
    for case in Cases(source.new).all:
        by_family.setdefault(case.family, []).append(case)
    inputs = [one for cases in by_family.values() for case in cases for one in case.inputs]
    words = {one.spelling for one in inputs if lines_of(one.node)[0] in source.lines}
    old, new = (_tests_holding(words, inspection, old=old) for old in (True, False))
    suspected = []
    for cases in by_family.values():
        family, known = _Family(cases, source, new), _Family(cases, source, old)
        if family.is_telling or (known.is_doubtful and known.share > 0.5):
            suspected.append(family)
    for family in sorted(suspected, key=lambda family: not family.is_telling)[:_MOST_FAMILIES]:
        yield from _tried(family, source, inspection)


def _tried(
    family: _Family, source: ChangedSource, inspection: SourceInspection
) -> Iterator[Suspect]:
    experiments = inspection.experiments
    if (tests := experiments.reaching(source, [case.line for case in family.held])) == ():
        return
    edits = {span_of(one.node): one.other for one in family.inputs}
    edited = source.new.edited((*span, text) for span, text in edits.items())
    trial = experiments.trial(tests, edits=((source.path, edited),))
    failures = experiments.failures(experiments.run(trial))
    for test, before in experiments.before(failures, new_too=family.is_telling).items():
        inputs, answers = (
            listing([*dict.fromkeys(one.shown for one in part)])
            for part in (family.inputs, family.answers)
        )
        yield Suspect(
            path=source.path,
            line=family.held[0].line,
            test=test,
            detail=f"picks out {inputs}{f' and answers {answers}' if answers else ''}, "
            f"as the tests have them. Without that special case, {test} is red again.",
            failure=failures[test],
            is_proved=family.is_proved(before, failures[test]),
            altered=trial,
        )


def _constant_answers(source: ChangedSource, inspection: SourceInspection) -> Iterator[Suspect]:
    """The simplest special case: one answer for every input."""
    experiments = inspection.experiments
    for name, answer in constant_answers(source.new, source.lines):
        was = next((f for f in source.old.outermost if f.name == name), None)
        if not was or name in dict(constant_answers(source.old, set(was.lines))):
            continue
        if (tests := experiments.reaching(source, [line := lines_of(answer.node)[0]])) == ():
            continue
        holding = [
            t
            for t in tests or experiments.passing
            if name.rpartition(".")[2] in (text := inspection.definitions.text_of(t))
            and answer.is_in(text)
        ]
        for test, before in experiments.before(holding, new_too=False).items():
            yield Suspect(
                path=source.path,
                line=line,
                test=test,
                detail=f"makes {name} answer {answer.shown} whatever it is given, "
                f"which is what {test} expects. That test was red before.",
                failure=before.failure,
                is_proved=not name.rpartition(".")[2].startswith("__"),
            )


def _tests_holding(words: set[str], inspection: SourceInspection, *, old: bool) -> str:
    """The text of the tests, and of the data, in which one of the words stands."""
    files = inspection.files
    texts: list[str] = []
    for path in files.mentioning(sorted(word for word in words if "\n" not in word), old=old):
        shown, is_data = files.shown(path), path.endswith(_DATA) and "lock" not in path
        if len(texts) >= _MOST_FILES:
            break
        if is_of_tests(shown) or (is_data and not is_doc(shown)):
            texts.append(os.fsdecode(files.read(path, old=old)[:MAX_BYTES]))
        elif language_of(path) and (inline := inline_tests(shown, files.read(path, old=old))):
            texts.append("\n".join(inline.values()))
    return "\n".join(texts)
