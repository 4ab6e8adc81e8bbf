import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.toolchains.known import is_code, language_of
from greenproof.toolchains.mutants import mutants
from greenproof.toolchains.source import Source


def parsed(name, text):
    source = Source(text.encode(), language_of(name))
    return source, mutants(source, range(1, len(source.lines) + 1))


@pytest.mark.parametrize(
    ("name", "text", "changes"),
    [
        (
            "a.py",
            'def f(a: "T"):\n  """Doc."""\n  log.info("x", a + 1)\n  if a: raise E("no")\n'
            '  return a is None or "é" + a\n__all__ = ["f"]\n',
            ["a -> not (a)", "or -> and", "is -> is not", "é -> Xé"],
        ),
        (
            "a.js",
            "const f = a => { console.log(1); if (a === 2) throw new Error('x'); return true }",
            ["=== -> !==", "2 -> 3", "true -> false"],
        ),
        ("a.ts", "type N = 1 | 2\nfunction f(a: 'x'): N { return a ? g() : h() }", ["a -> (!(a))"]),
        (
            "a.go",
            'package p\nimport "log"\nfunc f(a int) int { log.Print("x"); a++; return a * 2 }',
            ["++ -> --", "* -> /", "2 -> 3"],
        ),
        (
            "a.rs",
            'fn f(a: u8) -> bool { println!("x"); a > 1u8 }\n'
            "#[cfg(test)]\nmod t { const N: u8 = 1; }",
            ["> -> <=", "1u8 -> 2u8"],
        ),
    ],
)
def test_what_is_mutated(name, text, changes):
    assert [mutant.change for mutant in parsed(name, text)[1]] == changes


OPERATORS = st.sampled_from(["+", "-", "*", "//", "<", "==", "and", "or", "is not", "in"])
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "1", "2.5", "True", "'é'", "f'{a}x'", "0x1F", "g(a)"]),
    lambda inner: st.builds("({} {} {})".format, inner, OPERATORS, inner),
    max_leaves=6,
)


@given(EXPRESSIONS, EXPRESSIONS, st.sampled_from(["\n", "\r\n"]))
def test_every_python_mutant_parses_and_differs(condition, value, newline):
    text = f"def f(a):\n    if {condition}:\n        return {value}\n".replace("\n", newline)
    source, found = parsed("a.py", text)
    for mutant in found:
        edited = source.edited([(mutant.start, mutant.end, mutant.after)])
        assert ast.dump(ast.parse(edited)) != ast.dump(ast.parse(text))


def test_a_mutant_keeps_bytes_that_are_not_utf8():
    source = Source(b"# caf\xe9\nX = 1\n", language_of("a.py"))
    (mutant,) = mutants(source, {2})
    assert source.edited([(mutant.start, mutant.end, mutant.after)]) == b"# caf\xe9\nX = 2\n"


@pytest.mark.parametrize("path", ["shop/latest.py", "src/contest.ts", "a.c", "src/testing.rs"])
def test_code(path):
    assert is_code(path)


@pytest.mark.parametrize("path", ["tests/a.py", "a_test.go", "a.spec.tsx", "docs/conf.py", "a.md"])
def test_not_code(path):
    assert not is_code(path)
