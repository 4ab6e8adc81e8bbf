"""What a test expected, and what it expects now, for showing side by side."""

import os
import textwrap
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import takewhile

from greenproof.guards.inspection import Inspection
from greenproof.rules.harness import is_test_module

_LINES_SHOWN, _WIDTH, _LINES_COMPARED = 14, 200, 5000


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
