"""A test or a line that did not run is never read as one that passed."""

import pytest
from support import read_junit

from greenproof.toolchains.coverage_reports import read_coverage_report
from greenproof.toolchains.known import language_of
from greenproof.toolchains.mutants import mutants
from greenproof.toolchains.pragmas import without_added_pragmas
from greenproof.toolchains.python import PYTHON
from greenproof.toolchains.python_source import statement_starts
from greenproof.toolchains.source import Source


@pytest.mark.parametrize(
    ("rest", "outcome"),
    [
        ('status="run" result="completed">', "passed"),
        ('status="disabled"><system-out/>', "skipped"),
        ('status="notrun" result="suppressed">', "skipped"),
        ('status="run" result="skipped">', "skipped"),
        ('status="NOT_RUN">', "skipped"),
        ('ignored="true">', "skipped"),
        ('ignored="false">', "passed"),
        ("><pending/>", "skipped"),
        ('status="fail">', "failed"),
    ],
)
def test_a_junit_outcome_that_is_given_in_a_word(tmp_path, rest, outcome):
    (tmp_path / "r.xml").write_text(f'<testsuite><testcase name="a" {rest}</testcase></testsuite>')
    assert read_junit(tmp_path / "r.xml").tests == {"a": outcome}


@pytest.mark.parametrize("end", ["\r", "\r\n", "\n\f", " # \f\x1c\u2028\n"])
def test_lines_are_counted_as_python_counts_them(end):
    text = end.join(["# Prices.", "def price():", "    return 1", ""])
    source = Source(text.encode(), PYTHON)
    assert statement_starts(source, source) == {2: 2, 3: 3}
    assert [source.holds_code(line) for line in (1, 2, 3)] == [False, True, True]
    (mutant,) = mutants(source, {3})
    assert (
        source.edited([(mutant.start, mutant.end, mutant.after)]) == text.replace("1", "2").encode()
    )


@pytest.mark.parametrize("end", ["\r", "\u2028"])
def test_a_javascript_comment_ends_with_its_line(end):
    assert Source(f"// a{end}run();".encode(), language_of("a.js")).code == ["", "run();"]


@pytest.mark.parametrize(
    ("old", "new", "measured"),
    [
        ("a", "/* c8 ignore next */|a", "/*           next */|a"),
        ("a", "a // LCOV_EXCL_LINE", "a //               "),
        ("//v8 ignore|a", "//v8 ignore|b|//v8 ignore|a", "//         |b|//v8 ignore|a"),
        ("a #:nocov:|b|c", "a|b|c #:nocov:", "a|b|c #       "),
        ("a(1) #:nocov:|b", "a(2) #:nocov:|b", None),
        ("//v8 ignore|a|b|c|d", "b|c|d|//v8 ignore|a", None),
    ],
    ids=["above", "beside", "a second", "taken from other code", "edited", "moved with its code"],
)
def test_an_added_pragma_is_blanked_out(old, new, measured):
    old, new = (Source(text.replace("|", "\n").encode(), None) for text in (old, new))
    assert without_added_pragmas(new, old) == (measured and measured.replace("|", "\n").encode())


@pytest.mark.parametrize(
    ("report", "home", "meant"),
    [
        ("SF:src/x.js\nDA:1,1\n", "a/coverage", []),
        ("SF:src/x.js\nDA:1,1\n", "b/coverage", ["b/src/x.js"]),
        ("SF:src/x.js\nDA:1,1\n", "coverage", []),
        (
            '<c><source>/w/b</source><source>/w/a</source><class filename="src/x.js">'
            '<line number="1" hits="1"/></class></c>',
            ".",
            [],
        ),
    ],
)
def test_one_packages_coverage_is_not_anothers(tmp_path, report, home, meant):
    (tmp_path / "report").write_text(report)
    files = {"a/src/x.js", "b/src/x.js"}
    assert [*read_coverage_report(tmp_path / "report", {"b/src/x.js"}, files, ".", home)] == meant
