"""Probes count the statements that coverage.py would call run, and change nothing else."""

import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.guest import probes
from greenproof.toolchains.python import PYTHON
from greenproof.toolchains.python_source import statement_starts
from greenproof.toolchains.source import Source

PROGRAM = '''\
"""The module."""
from __future__ import annotations
import enum, functools
class Colour(enum.Enum):
    """A class."""
    RED = 1
@functools.lru_cache(
    2
)
def sort(n):
    """A function."""
    if n == 0: return "none"
    elif (n
          == 1):
        for _ in ():
            n += 1
        else:
            return "one"
    try:
        n = 6 // (n - 2)
    except ZeroDivisionError:
        return "two"
    finally:
        n = -n
    match n:
        case -6:
            return "three"
    return [
        n,
    ]
'''


def run(code, inputs):
    counts = Counter()
    names = {"__greenproof_probes__": counts}
    exec(code, names)
    found = [names["sort"](n) for n in inputs], names["__doc__"], names["sort"].__doc__
    return (*found, [colour.name for colour in names["Colour"]]), counts


def traced(inputs):
    lines, before = set(), sys.gettrace()

    def trace(frame, event, _):
        if frame.f_code.co_filename == "shop.py":
            lines.add(frame.f_lineno)
            return trace
        return None

    sys.settrace(trace)
    try:
        return run(compile(PROGRAM, "shop.py", "exec"), inputs)[0], lines
    finally:
        sys.settrace(before)


SOURCE = Source(PROGRAM.encode(), PYTHON)
STARTS = statement_starts(SOURCE, SOURCE)


@given(st.lists(st.integers(0, 4), max_size=3), st.sets(st.sampled_from(sorted(STARTS.values()))))
def test_they_agree_with_a_tracer(inputs, wanted):
    expected, lines = traced(inputs)
    found, counts = run(probes._compile(PROGRAM.encode(), "shop.py", 0, frozenset(wanted)), inputs)
    assert found == expected
    ran = wanted & {STARTS.get(line) for line in lines}
    # A tracer calls a `case` run once its pattern is tried, and a probe once it has matched.
    assert counts.keys() == ran - ({26} if 3 not in inputs else set())


@pytest.mark.parametrize("text", [PROGRAM.replace("\n", "\r\n"), "\ufeff" + PROGRAM])
def test_line_ends_and_a_bom_move_no_probe(text):
    assert run(probes._compile(text.encode(), "shop.py", 0, frozenset({22})), [2])[1] == {22: 1}
