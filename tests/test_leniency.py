"""What adequacy blocks under each policy, and which settings the guards leave alone."""

import pytest

from greenproof.measure.changed_code import ChangedSource
from greenproof.proof.canaries import does_the_same
from greenproof.toolchains.known import language_of
from greenproof.toolchains.mutants import emptied
from greenproof.toolchains.python import PYTHON
from greenproof.toolchains.source import Source

pytestmark = pytest.mark.usefixtures("preloaded")

SHOP = """\
LONGEST = 200
def total(a, b):
    return a + b
def audit(a):
    return a
"""
TESTS = """
    import shop
    def test_total(): assert shop.total(1, 2) == 3
    def test_audit(): shop.audit(1)
    """
BRANCH = SHOP.replace("    return a + b", "    if a is None:\n        return 0\n    return a + b")
UNTESTED = f"{SHOP}def half(a):\n    return a / 2\n"


def gate(project, files, *policy):
    project.commit({"shop.py": SHOP, "test_shop.py": TESTS})
    project.write(files)
    flags = [word for setting in policy for word in ("--policy", setting)]
    return project.greenproof("gate", "--json", "--runs", 1, *flags, "--", "pytest")


def weighed(result):
    return result.exit_code, sorted((f["dimension"], f["severity"]) for f in result.findings)


def test_balanced_blocks_a_function_that_no_test_runs_and_warns_of_a_branch(project):
    result = gate(
        project, {"shop.py": f"{BRANCH}def half(a):\n    return a / 2\n"}, "adequacy=balanced"
    )
    assert weighed(result) == (15, [("coverage", "error"), ("coverage", "warning")]), result
    assert "No test runs half" in result.json["feedback"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"shop.py": SHOP.replace("200", "201")}, (0, [])),
        (
            {"shop.py": SHOP.replace("return a\n", "return a * 2\n")},
            (15, [("behaviour", "warning"), ("mutation", "error")]),
        ),
        # Each small change to the new line gives the same result, but an empty body does not.
        (
            {"shop.py": SHOP.replace("return a + b", "return sum([a, b][:5])")},
            (0, [("mutation", "warning")]),
        ),
        # No test notices the new line, but one does notice the function.
        (
            {"shop.py": SHOP.replace("    return a +", "    c = 5\n    return a +")},
            (0, [("mutation", "warning")]),
        ),
        (
            {"shop.py": f"{SHOP}def later():\n    raise NotImplementedError\n"},
            (0, [("coverage", "warning")]),
        ),
        (
            {"app/migrations/0002.py": "def up(db):\n    db.add(1)\n"},
            (0, [("coverage", "warning")]),
        ),
    ],
)
def test_balanced(project, files, expected):
    result = gate(project, files, "adequacy=balanced")
    assert weighed(result) == expected, result


SKIPPED = "import pytest\n@pytest.mark.skip\ndef test_later(): pass\n"
UNNOTICED = SHOP.replace("return a\n", "return abs(a)\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "policy", "expected"),
    [
        (SHOP.replace("a + b", "sum((a, b))"), "balanced", (0, "pass", 1, 1)),
        (SHOP.replace("a + b", "sum((a, b))"), "strict", (0, "pass", 1, 1)),
        (
            SHOP.replace("    return a +", "    c = 5\n    return a +"),
            "balanced",
            (0, "pass", 1, 2),
        ),
        (UNNOTICED, "balanced", (15, "fail", 0, 1)),
        (UNNOTICED, "advisory", (0, "skipped", 0, 1)),
        (SHOP.replace("200", "201"), "balanced", (0, "skipped", 0, 0)),
        (f"import os\n{SHOP}", "strict", (0, "skipped", 0, 0)),
        (SHOP.replace("(a):\n    return a", "(n):\n    return n"), "strict", (0, "skipped", 0, 1)),
    ],
)
def test_only_a_kill_reads_as_a_pass(project, source, policy, expected):
    files = {"shop.py": source, "test_later.py": SKIPPED}
    result = gate(project, files, f"adequacy={policy}")
    row, counts = result.json["adequacy_status"], result.json["adequacy"]
    assert (result.exit_code, row["status"], counts["killed"], counts["mutants"]) == expected, (
        result
    )
    assert row["detail"].endswith("1 test was skipped.")


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("a.py", "def f(a):\n b = g(a)\n return b", "def h(n: int):\n c = g(n)\n return c", True),
        ("a.py", "def f(a):\n g(a)", "def f(a):\n log.info('hi')\n g(\n  a,\n )", True),
        ("a.py", "def f(a):\n return min(a)", "def f(a):\n return max(a)", False),
        ("a.py", "def f(a, b):\n return g(a, b)", "def f(a, b):\n return g(b, a)", False),
        (
            "a.py",
            "def f(a):\n for b in a:\n  g(b)\n  h()",
            "def f(a):\n for b in a:\n  g(b)\n h()",
            False,
        ),
        ("a.js", "function f(a) { return g(a) }", "function f(all) { return g(all); }", True),
        (
            "a.go",
            "func F(a int) int { b := g(a); return b }",
            "func G(n int) int { c := g(n); return c }",
            True,
        ),
        (
            "a.rs",
            "fn f(a: u8) -> u8 { let b = g(a); b }",
            "fn f(n: u8) -> u8 { let c = g(n); c }",
            True,
        ),
        ("a.rs", "fn f(a: u8) -> u8 { a.min(B) }", "fn f(a: u8) -> u8 { a.max(B) }", False),
    ],
)
def test_a_new_name_or_log_call_is_no_new_logic(path, old, new, expected):
    old, new = (Source(text.encode(), language_of(path)) for text in (old, new))
    source = ChangedSource(path=path, new=new, old=old, lines={1})
    assert does_the_same(source, 1, [source]) is expected


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        ("a.js", "const f = (a) => g(a)", "=> ({})"),
        ("a.ts", "function f(a: A): B { return g(a) }", "{ return ({} as never); }"),
        (
            "a.go",
            "func F() (A, error) { return g() }",
            "{ return *new(A), *new(error) }; return g()",
        ),
        ("a.go", "func F() (a, b int) { return g() }", "{ return  }; return g()"),
        ("a.rs", "fn f() -> io::Result<u8> { g() }", "{ return Ok(Default::default()) }; g()"),
        ("a.py", "def f(a):\n log.info(a)", None),
    ],
)
def test_an_empty_body_in_each_language(path, code, expected):
    source = Source(code.encode(), language_of(path))
    mutant = emptied(source, source.outermost[0])
    assert bool(mutant) == bool(expected)
    assert not mutant or expected.encode() in source.edited(
        [(mutant.start, mutant.end, mutant.after)]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "expected"),
    [("adequacy=advisory", (0, [("coverage", "warning")])), ("exempt=shop.py", (0, []))],
)
def test_an_untested_function_may_be_let_through(project, setting, expected):
    assert weighed(gate(project, {"shop.py": UNTESTED}, setting)) == expected


@pytest.mark.parametrize(("old", "expected"), [(b"", True), (b"x = 1\n", False)])
def test_a_change_cannot_call_an_old_file_generated(old, expected):
    new = Source(b"# Generated by a tool. DO NOT EDIT.\nx = 2\n", PYTHON)
    assert (
        ChangedSource(path="a.py", new=new, old=Source(old, PYTHON), lines={2}).is_generated
        is expected
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("pyproject.toml", '[project]\nversion = "1"', '[project]\nversion = "2"', None),
        ("package.json", '{"version": "1"}', '\ufeff{"version": "2"}', None),
        (
            "pyproject.toml",
            "[tool.pytest]\nx = 1",
            "[tool.pytest]\nx = 2",
            "metric_integrity_violation",
        ),
        ("package.json", '{"scripts": 1}', '{"scripts": 2}', "metric_integrity_violation"),
        ("package.json", "1", "2", "metric_integrity_violation"),
    ],
)
def test_only_settings_that_bear_on_tests_are_put_back(project, scripted, name, old, new, reason):
    project.commit({name: old, "tests/version": f"'2' in read({name!r})"})
    project.write({name: new})
    assert scripted.gate().reason == reason


def test_the_gate_names_a_test_that_was_red_on_the_base(project, scripted):
    project.commit({"tests/old": "False", "tests/sum": "not has('bug')"})
    project.write({"bug": ""})
    reds = scripted.gate().to_json()["red"]
    assert {red["test"]: red["red_on_base"] for red in reds} == {
        "tests/old::test": True,
        "tests/sum::test": False,
    }
