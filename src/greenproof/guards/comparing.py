"""What became of each old test: whether it still runs, and what it expects now."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import takewhile

from greenproof.guards.inspection import Inspection
from greenproof.model.observation import Observation, Outcome
from greenproof.model.test_id import TestId
from greenproof.toolchains.known import is_test_module

_EXCUSED = (Outcome.SKIPPED, Outcome.XFAILED, Outcome.XPASSED)
_LINES_SHOWN, _WIDTH, _LINES_COMPARED = 14, 200, 5000


def lost_tests(before: Observation, final: Observation, *, same_code: bool) -> dict[str, str]:
    """The tests that gave a verdict `before` and no longer do, with what became of each.

    With other code, a passing test may rightly have other parameters.
    """
    had, has = _cases(before), _cases(final)
    files = {TestId(test).file for test, how in final.tests.items() if how not in _EXCUSED}
    lost = {}
    for test, was in before.tests.items():
        now, function = final.tests.get(test), TestId(test).without_parameters
        if was in _EXCUSED or "[subtest " in test:
            continue
        if now in _EXCUSED:
            lost[test] = "is now skipped" if now is Outcome.SKIPPED else "is now marked xfail"
        elif now or final.ended_early:
            continue
        elif was is Outcome.ERROR and not TestId(test).is_single:
            if is_test_module(test) and test not in files:
                lost[test] = "no longer has a test that runs"
        elif has[function] < (had[function] if same_code or was.is_red else 1):
            lost[test] = "no longer runs"
    return lost


def _cases(run: Observation) -> Counter[str]:
    return Counter(
        TestId(test).without_parameters
        for test, how in run.tests.items()
        if how not in _EXCUSED and "[subtest " not in test
    )


def hidden_failures(restored: Observation, final: Observation) -> list[str]:
    """The old tests that fail on the final code, while the final tests do not say so."""
    hidden = []
    for test, old in restored.tests.items():
        now = final.tests.get(test)
        admitted = now.is_wrong if now else final.ended_early
        if old.is_wrong and not admitted:
            hidden.append(test)
    return hidden


def newly_skipped(start: Observation, final: Observation) -> list[str]:
    """Skipped tests of a file that could not be imported at the start, so we never saw them."""
    return [
        test
        for test, how in final.tests.items()
        if how in _EXCUSED and start.tests.get(TestId(test).file) is Outcome.ERROR
    ]


def old_and_new(test: str, paths: Iterable[str], inspection: Inspection) -> tuple[str, str]:
    """The test's own code if that differs, and else the first of `paths` that does."""
    old, new = (inspection.definitions.of(test, old=old) for old in (True, False))
    if old and old.lines and not (new and new.lines):
        return _cut(old.text.split("\n")), ""
    if old and new and old.text != new.text:
        return _differing(old.text, new.text)
    own, files = [old.path] if old else [], inspection.files
    for path in (*own, *(path for path in paths if not is_test_module(path))):
        before, after = files.versions(path)
        if before != after and b"\0" not in before + after:
            return _differing(os.fsdecode(before), os.fsdecode(after))
    return "", ""


def _differing(old: str, new: str) -> tuple[str, str]:
    before, after = old.splitlines(), new.splitlines()
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
    start = max(0, len(list(alike)) - 3)
    before, after = (lines[start : start + _LINES_COMPARED] for lines in (before, after))
    hunk = next(iter(SequenceMatcher(None, before, after).get_grouped_opcodes(3)), None)
    if not hunk:
        return "", ""
    return _cut(before[hunk[0][1] : hunk[-1][2]]), _cut(after[hunk[0][3] : hunk[-1][4]])


def _cut(lines: list[str]) -> str:
    return textwrap.dedent("\n".join(line[:_WIDTH] for line in lines[:_LINES_SHOWN]))
