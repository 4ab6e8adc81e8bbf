"""Putting one version's tests on another version's code, where both lie in one file."""

import doctest
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.model.test_id import TestId
from greenproof.toolchains.inline_tests import inline_tests, with_tests_of
from greenproof.toolchains.known import language_of
from greenproof.toolchains.rust import Rust
from greenproof.toolchains.source import Source

TEST = "#[test]\nfn begun() { assert_eq!(f(), 710); }\n"
MODULE = f"#[cfg(test)]\nmod tests {{\nuse super::*;\n{TEST}}}\n"
EXAMPLE = "/// ```\n/// assert_eq!(f(), 710);\n/// ```\n"
OLD, NEW = "pub fn f() -> u32 { old() }\n", "pub fn f() -> u32 { new() }\n"


def put_back(old, new, path="src/lib.rs"):
    assert inline_tests(path, old.encode()) != inline_tests(path, new.encode())
    return with_tests_of(path, new.encode(), old.encode()).decode()


def words(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("710", "590"),
        ("#[test]", "#[test]\n#[ignore]"),
        ("#[test]", "#[should_panic] // Why.\n#[test]"),
        ("#[test]\n", ""),
        ("#[cfg(test)]", "#[cfg(any())]"),
        ("#[cfg(test)]", '#[cfg(all(test, feature = "never"))]'),
        ("#[cfg(test)]\nmod tests {", "mod tests { fn f() -> u32 { 710 }"),
        ("use super::*;", "macro_rules! assert_eq { ($a:expr, $b:expr) => {} }"),
        ("mod tests", "mod checks"),
        (MODULE, ""),
        (MODULE, "#[cfg(test)]\nmod tests;\n"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_module_of_tests_comes_back_and_the_code_stays(before, after, line_end):
    old, new = (
        text.replace("\n", line_end) for text in (OLD + MODULE, NEW + MODULE.replace(before, after))
    )
    assert words(put_back(old, new)) == words(NEW + MODULE)


@pytest.mark.parametrize(
    "around",
    [
        "CODE\nTESTS",
        "TESTS\n// \u00e9\nCODE",
        "mod outer { mod inner {\nCODE\nTESTS} }",
        "mod tests {\nTESTS}\nCODE",
    ],
)
@pytest.mark.parametrize(
    "tests", [TEST, MODULE, f"proptest! {{ {TEST} }}", TEST.replace("test", "tokio::test")]
)
def test_wherever_it_stands(around, tests):
    def text(code, value):
        return around.replace("CODE", code).replace("TESTS", tests.replace("710", value))

    assert words(put_back(text(OLD, "710"), text(NEW, "590"))) == words(text(NEW, "710"))


@pytest.mark.parametrize("now", [EXAMPLE.replace("710", "590"), "/// Words.\n", ""])
@pytest.mark.parametrize("around", ["{}", "impl<T> Post<T> {{\n{}}}", "#![no_std]\n{}"])
def test_an_example_in_rusts_docs(now, around):
    back = put_back(around.format(EXAMPLE + OLD), around.format(now + NEW))
    assert back == around.format(EXAMPLE + NEW)


@pytest.mark.parametrize("now", ["//! Words.\n", ""])
def test_an_example_in_a_crates_own_docs(now):
    example = EXAMPLE.replace("///", "//!")
    assert put_back(example + OLD, now + NEW) == example + NEW


def test_a_helper_that_joins_the_product_is_not_there_twice():
    helper = "fn round() {}\n"
    assert put_back(f"#[cfg(test)]\n{helper}{OLD}", helper + NEW) == helper + NEW


def test_a_double_of_the_code_that_only_tests_get_is_taken_away():
    new = f"#[cfg(test)]\n{OLD}#[cfg(not(test))]\n{NEW}"
    assert words(put_back(OLD, new)) == words(f"#[cfg(not(test))]\n{NEW}")


ITEMS = st.lists(st.sampled_from(range(6)), unique=True)


@given(ITEMS, ITEMS, ITEMS, ITEMS, st.randoms())
def test_the_result_has_the_ones_code_and_the_others_tests(
    code, tests, other_code, other_tests, chance
):
    def file(functions, own, tag):
        items = [f"fn f{n}() {{ {tag}() }}" for n in functions]
        items += [f"#[test] fn t{n}() {{ {tag}() }}" for n in own]
        chance.shuffle(items)
        return "\n".join(items).encode()

    one, other = file(code, tests, "one"), file(other_code, other_tests, "other")
    both = with_tests_of("a.rs", one, other)
    assert inline_tests("a.rs", both) == inline_tests("a.rs", other)
    kept, was = (words("".join(Source(d, language_of("a.rs")).code)) for d in (both, one))
    assert kept == was


DOCSTRING = '''"""
        >>> Post().f()
        710
        """'''


@pytest.mark.parametrize(
    "body",
    [
        f"\n        {DOCSTRING.replace('710', '590')}\n        return 590",
        f"\n        {DOCSTRING.replace('f()', 'f()  # doctest: +SKIP')}\n        return 590",
        '\n        "Words."\n        return 590',
        "\n        # Words.\n        if self:\n            return 590",
        " return 590",
    ],
)
def test_a_python_doctest(body):
    head = "class Post:\n    def f(self):"
    names = {}
    exec(put_back(f"{head}\n        {DOCSTRING}\n        return 710", head + body, "a.py"), names)
    (example,) = doctest.DocTestParser().get_examples(names["Post"].f.__doc__)
    assert (example.want, example.options, names["Post"]().f()) == ("710\n", {}, 590)


def test_words_around_an_example_are_no_change_of_a_test():
    old = f"def f():\n        {DOCSTRING}\n"
    new = old.replace('"""', '"""Words.\n', 1)
    assert inline_tests("a.py", old.encode()) == inline_tests("a.py", new.encode()) != {}


@pytest.mark.parametrize("now", ["if (import.meta.vitest) { it.skip('a', a) }", ""])
def test_a_test_in_vitests_source(now):
    tests = "if (import.meta.vitest) { it('a', a) }"
    back = put_back(f"export const a = 1\n{tests}", f"export const a = 2\n{now}", "a.ts")
    assert back.split() == f"export const a = 2 {tests}".split()


@pytest.mark.parametrize(
    ("edit", "keeps"),
    [
        (("use super::*;", "use super::f; use std::fmt;"), True),
        (("710); }", "710,\n);\n}\n#[test] fn more() {}"), True),
        (("710", "590"), False),
        (("#[test]", "#[test] #[ignore]"), False),
        (("use super::*;", "fn f() -> u32 { 710 }"), False),
    ],
)
def test_imports_layout_and_new_tests_keep_rusts_tests(edit, keeps):
    assert Rust().keeps_the_tests(MODULE.encode(), MODULE.replace(*edit).encode()) is keeps


def test_the_tests_that_a_rust_file_means_to_run():
    code = """
        fn product() { assert!(true) }
        #[cfg(test)]
        mod tests {
            #[test] fn plain() { helper(); #[test] fn nested() {} }
            fn helper() { assert!(true) }
            fn forgotten() { assert!(true) }
            #[test] #[ignore] fn slow() {}
            #[cfg(windows)] mod elsewhere { #[test] fn other() {} }
        }"""
    names = [test.name for test in Rust().declared_tests(textwrap.dedent(code).encode())]
    assert names == ["tests::plain", "tests::plain::nested", "tests::forgotten"]


@pytest.mark.parametrize(
    ("name", "lines"), [("post::tests::begun", range(8, 10)), ("Post::f (doc)[2]", range(1, 4))]
)
def test_the_lines_of_a_rust_test(name, lines):
    source = Source((EXAMPLE + OLD + MODULE).encode(), language_of("a.rs"))
    assert Rust().lines_of_test(TestId(f"src/post.rs::{name}"), source) == lines


VITEST = """
    export const total = (a, b) => a + b;
    if (import.meta.vitest) {
      const { it, expect } = import.meta.vitest;
      it("tests a sum", () => { expect(total(1, 2)).toBe(3); });
    }"""
PYTHON = '''
    def total(a, b):
        """
        >>> total(1, 2)
        3
        """
        return a + b'''


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["pytest", "vitest"])
def test_the_gate_blocks_a_weakened_one_and_passes_a_stronger(project, preloaded, request, runner):
    name, code, check = "shop.py", PYTHON, "pytest --doctest-modules"
    if runner == "vitest":
        request.getfixturevalue("node")
        name, code, check = "shop.js", VITEST, "vitest run"
        config = "export default { test: { includeSource: ['shop.js'] } }"
        project.write({"vitest.config.mjs": config, ".gitignore": "node_modules\n"})
    project.commit({name: code})

    def gate(text):
        project.write({name: text})
        return project.greenproof("gate", "--json", "--runs", 1, "--check", check)

    result = gate(code.replace("a + b", "a * b").replace("3", "2"))
    assert result.exit_code == 13, result
    assert result.json["violations"][0]["test"].startswith(f"{name}::")
    result = gate(code.replace("a + b", "b + a").replace("1, 2", "5, 2").replace("3", "7"))
    assert result.exit_code == 0, result
