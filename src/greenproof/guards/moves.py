"""Telling a test that was moved, merged or follows a renamed name from one that was weakened."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import PurePosixPath

from greenproof.engine.trial import Trial
from greenproof.guards.experiments import Experiments
from greenproof.guards.files import GuardedFiles
from greenproof.guards.inspection import Inspection
from greenproof.guards.test_texts import Definition
from greenproof.model.observation import Observation, Outcome
from greenproof.model.test_id import TestId
from greenproof.toolchains.known import is_code, is_test_module, language_of, toolchain_of
from greenproof.toolchains.literals import literals
from greenproof.toolchains.mutants import Mutant, mutants
from greenproof.toolchains.names import defined_names, renamed
from greenproof.toolchains.results import can_choose_tests
from greenproof.toolchains.source import MAX_BYTES, Source

_MUTANTS_A_FUNCTION, _MOST_MUTANTS, _MOST_FILES = 6, 18, 8
# What a name is followed by, in the head of a test.
_HEAD = re.compile(r"""\bdef \w+|\b(func|void) \w+|(?<=\()\s*(["'`]).*?\2""")


class Moves:
    """An old test may go if it still passes, and the new tests notice all that it did."""

    def __init__(
        self,
        inspection: Inspection,
        restored: Observation,
        old_trial: Callable[[tuple[str, ...]], Trial],
        new_names: Mapping[str, str],
    ) -> None:
        self._new_names = new_names
        self._inspection, self._restored, self._old_trial = inspection, restored, old_trial
        self._definitions = inspection.definitions
        known = set(restored.tests)
        passing = [test for test, how in inspection.final.tests.items() if how is Outcome.PASSED]
        self._new = [test for test in passing if test not in known]
        self._passing = passing

    def among(self, lost: Collection[str]) -> set[str]:
        final = self._inspection.final
        passed = [t for t in lost if self._restored.tests.get(t) is Outcome.PASSED]
        known = {TestId(test).without_parameters for test in self._restored.tests}
        names = {
            TestId(test).function
            for test in self._new
            if TestId(test).without_parameters not in known
        }
        moved = {test for test in passed if TestId(test).function in names}
        if self._inspection.files.only_moves_inline_tests:
            # They went along with their code, so their old form has no place to run in.
            there = {
                TestId(t).function for t in self._passing if t not in self._inspection.start.tests
            }
            is_inline = self._inspection.files.holds_among_code
            moved |= {t for t in lost if TestId(t).function in there and is_inline(t)}
        rest = [test for test in passed if test not in moved and test not in final.tests]
        if rest:
            bodies = {_body(self._definitions.of(test)) for test in self._new} - {None}
            moved |= {t for t in rest if _body(self._definitions.of(t, old=True)) in bodies}
        if rest := [test for test in rest if test not in moved]:
            moved |= self._replaced(rest)
        return moved

    def _replaced(self, tests: list[str]) -> set[str]:
        """Those of which the new and the edited tests miss no mutant."""
        edited = (test for test in self._passing if self._is_edited(test))
        heirs = tuple(dict.fromkeys((*self._new, *edited)))
        if not heirs or not can_choose_tests(self._inspection.final):
            return set()
        context, experiments = self._inspection.context, Experiments(self._inspection)
        noticed, missed = set[str](), set[str]()
        for path, mutant in self._mutants(tests) if context.request.mutants else ():
            source = self._definitions.source(path, False)
            edits = ((path, source.edited([(mutant.start, mutant.end, mutant.after)])),)
            trial = experiments.trial(heirs, edits=edits, stops_at_failure=True)
            run = experiments.run(trial)
            if run.denied and not experiments.passes(heirs):
                experiments.note_denial(run)
                break
            if any(how.is_red and TestId(test).is_single for test, how in run.tests.items()):
                noticed.add(mutant.owner.rpartition(".")[2])
            elif run.green or not run.ended_early:
                edits = ((path, self._inspection.files.with_old_tests(path, edits[0][1])),)
                old = replace(self._old_trial(tuple(tests)), edits=edits, timeout=trial.timeout)
                run = experiments.run(old)
                missed |= {t for t, how in run.tests.items() if how.is_red and not run.denied}
        said = "\n".join({d.source.text for d in map(self._definitions.of, heirs) if d})
        if noticed and not experiments.passes(heirs):
            noticed.clear()
        return {
            test
            for test in tests
            if test not in missed
            and (found := self._definitions.of(test, old=True))
            and (noticed & self._called(found.text) or _keeps_its_values(found, said))
        }

    def _called(self, old_code: str) -> set[str]:
        return {self._new_names.get(name, name) for name in re.findall(r"(\w+)\s*\(", old_code)}

    def _is_edited(self, test: str) -> bool:
        files = self._inspection.files
        if not (files.files_of(test) or any(map(_is_of_a_package, files.changed))):
            return False
        old, new = (self._definitions.of(test, old=old) for old in (True, False))
        return bool(old and new and old.text != new.text)

    def _mutants(self, tests: list[str]) -> list[tuple[str, Mutant]]:
        """Of the functions that the tests name, spread over each."""
        files, definitions = self._inspection.files, self._definitions
        texts = {d.text for test in tests if (d := definitions.of(test, old=True))}
        called = self._called("\n".join(texts))
        holders = files.mentioning(sorted(called), old=False)
        by_file = [
            [(path, function) for function in source.outermost if _last(function.name) in called]
            for path in holders
            if is_code(files.shown(path)) and language_of(path)
            for source in [definitions.source(path, False)]
        ]
        groups = []
        for path, function in (
            pair for pairs in [*filter(None, by_file)][:_MOST_FILES] for pair in pairs
        ):
            found = mutants(definitions.source(path, False), function.body)
            most = min(len(found), _MUTANTS_A_FUNCTION)
            groups.append([(path, found[i * len(found) // most]) for i in range(most)])
        return [pair for turn in zip_longest(*groups) for pair in turn if pair][:_MOST_MUTANTS]


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _body(found: Definition | None) -> str | None:
    """Without its name."""
    return " ".join(_HEAD.sub("", found.text, count=1).split()) if found and found.lines else None


def _keeps_its_values(found: Definition, new_code: str) -> bool:
    """For a test of which no mutant tells us anything."""
    values = literals(found.source, (found.lines or range(0))[1:])
    return bool(values) and all(value.is_in(new_code) for value in values)


def _is_of_a_package(path: str) -> bool:
    """Whether it is a test file that no id names."""
    return toolchain_of(path).tests_by_folder and is_test_module(path)


@dataclass
class Renames:
    # The new name for each old one.
    names: dict[str, str] = field(default_factory=dict)
    # The old files in which a name has to follow the source, with the new names.
    texts: dict[str, bytes] = field(default_factory=dict)


def renames_in(paths: Iterable[str], files: GuardedFiles) -> Renames:
    edited = [path for path in paths if files.changed[path] == "M" and language_of(path)]
    edited = [path for path in edited if _loses_a_line(*files.versions(path))]
    if not edited:
        return Renames()
    before, after = (_names_in_source(files, old=old) for old in (True, False))
    gone, fresh, found = before - after, after - before, Renames()
    for path in edited if gone and fresh else ():
        versions = files.versions(path)
        if max(map(len, versions)) <= MAX_BYTES:
            old, new = (Source(data, language_of(path)) for data in versions)
            text, pairs = renamed(old, new, gone, fresh)
            found.names |= pairs
            found.texts |= {path: text} if pairs else {}
    return found


def _loses_a_line(old: bytes, new: bytes) -> bool:
    return bool(Counter(old.splitlines()) - Counter(new.splitlines()))


def _names_in_source(files: GuardedFiles, *, old: bool) -> set[str]:
    """What the changed source defines, with the names of its modules and their folders."""
    names = set[str]()
    for path, how in files.changed.items():
        if how != ("A" if old else "D") and is_code(files.shown(path)) and language_of(path):
            data = files.read(path, old=old)
            names |= {*PurePosixPath(os.path.splitext(path)[0]).parts}
            names |= (
                defined_names(Source(data, language_of(path))) if len(data) <= MAX_BYTES else {*()}
            )
    return names
