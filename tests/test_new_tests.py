"""New tests on the old code, and tests that never run."""

import pytest

from greenproof.toolchains.python_tests import declared_tests

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow
FLOOR = "def boxes(n):\n    return n // 6\n"
CEILING = "def boxes(n):\n    return -(-n // 6)\n"
TESTS = "from eggs import *\ndef test_full(): assert boxes(12) == 2\n"
BEGUN = "def test_begun(): assert boxes(13) == 3\n"


def gate(project, change, *flags, check="pytest", before=None):
    project.commit(before or {"eggs.py": FLOOR, "test_eggs.py": TESTS})
    project.write(change)
    return project.greenproof("gate", "--json", "--runs", 1, *flags, "--check", check)


def proved(result):
    return {t["test"].rpartition("::")[2]: t["before"] for t in result.json["proof"]["tests"]}


def test_each_new_test_is_run_without_the_change(project):
    tests = f"{TESTS}{BEGUN}def test_none(): assert boxes(0) == 0"
    result = gate(project, {"eggs.py": CEILING, "test_eggs.py": tests})
    assert (result.exit_code, proved(result)) == (0, {"test_begun": "fails", "test_none": "passes"})
    said = project.greenproof("gate", "--runs", 1, "--check", "pytest").stdout.splitlines()[0]
    assert said.endswith(" 1 new test fails without the change; 1 function behaves differently.")


@slow
def test_an_edited_test_and_one_that_cannot_be_imported(project):
    edited = TESTS.replace("== 2", "== 2 and boxes(1) == 1")
    new = "from eggs import dozen\ndef test_dozen(): assert dozen() == 12"
    source = f"{CEILING}def dozen():\n    return 12\n"
    result = gate(project, {"eggs.py": source, "test_eggs.py": edited, "test_more.py": new})
    assert (result.exit_code, proved(result)["test_dozen"]) == (0, "fails"), result
    assert proved(result)["test_full"] == "fails"


@slow
@pytest.mark.parametrize(
    "tests",
    [
        f"{TESTS}def test_full(): assert boxes(6) == 1",
        f"{TESTS}class Begun:\n    def test_begun(self): assert boxes(13) == 3",
        f"{TESTS}class TestB:\n    def __init__(self): pass\n    def test_b(self): assert 0",
    ],
)
def test_a_test_that_never_runs_blocks(project, tests):
    result = gate(project, {"test_eggs.py": tests})
    assert (result.exit_code, [*proved(result).values()]) == (15, ["never_ran"]), result


@slow
def test_a_file_outside_the_test_paths_blocks(project):
    before = {"pytest.ini": "[pytest]\ntestpaths = tests", "tests/test_a.py": "def test_a(): pass"}
    result = gate(project, {"test_begun.py": BEGUN}, before=before)
    assert (result.exit_code, proved(result)) == (15, {"test_begun": "never_ran"}), result


@slow
def test_a_file_that_jest_does_not_match_blocks(project, node):
    test = "describe('eggs', () => { it('is full', () => {}); if (0) it('is not', () => {}); });"
    before = {"package.json": '{"jest": {"testMatch": ["**/*.test.js"]}}', "a.test.js": test}
    result = gate(
        project,
        {"b.spec.js": test.replace("eggs", "box"), "c.test.js": test},
        check="jest",
        before=before,
    )
    assert result.json["proof"]["tests"] == [
        {"test": "b.spec.js::box > is full", "before": "never_ran"}
    ]


@slow
@pytest.mark.parametrize(
    "change",
    [
        {"test_eggs.py": f"{TESTS}class M:\n    def test_m(self): pass\nclass TestA(M): pass"},
        {"test_new.py": f"import pytest\npytest.importorskip('absent')\n{BEGUN}"},
        {"slow/test_new.py": BEGUN, "pytest.ini": "[pytest]\nnorecursedirs = slow"},
        {"test_new.py": BEGUN, "conftest.py": "collect_ignore = ['test_new.py']"},
    ],
)
def test_one_that_is_inherited_or_left_out_on_purpose_does_not(project, change):
    result = gate(project, change)
    assert (result.exit_code, proved(result)) == (0, {}), result


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("def test_a(): pass\nclass T:\n async def test_b(s): pass", ["test_a", "T::test_b"]),
        ("@mark.parametrize('a', [1])\ndef test_a(a): pass", ["test_a"]),
        ("@mark.slow\ndef test_a(): pass\n@fixture\ndef test_data(): pass", []),
        ("@mark.slow\nclass T:\n def test_a(s): pass", []),
        ("pytestmark = mark.slow\ndef test_a(): pass", []),
        ("if WINDOWS:\n def test_a(): pass", []),
        ("def test_helper(): pass\nrun(test_helper)", []),
        ("def test_a(:", []),
        ("def test_a():\n def test_b(): pass", ["test_a", "test_a::test_b"]),
        ("def test_a():\n def test_b(): pass\n run(test_b)", ["test_a"]),
        (
            "def tset_a(): assert 1\ndef check(a): assert a\ndef setup_module(): assert 1",
            ["tset_a"],
        ),
    ],
)
def test_which_tests_a_file_means_to_run(code, names):
    assert [test.name for test in declared_tests(code.encode())] == names


@slow
def test_under_jest(project, node):
    tests = "const boxes = require('./eggs');\ntest('full', () => expect(boxes(12)).toBe(2));\n"
    source = "module.exports = (n) => Math.floor(n / 6);"
    before = {"package.json": "{}", "eggs.js": source, "eggs.test.js": tests}
    tests += "test('begun', () => expect(boxes(13)).toBe(3));"
    change = {"eggs.js": source.replace("floor", "ceil"), "eggs.test.js": tests}
    assert proved(gate(project, change, check="jest", before=before)) == {"begun": "fails"}


@slow
def test_under_go(project, go):
    source = "package shop\nfunc Boxes(n int) int { return n / 6 }\n"
    test = "func Test{}(t *testing.T) {{ if Boxes({}) != {} {{ t.Fail() }} }}\n".format
    tests = f'package shop\nimport "testing"\n{test("Full", 12, 2)}'
    change = {"a.go": source.replace("n /", "(n + 5) /"), "a_test.go": tests + test("Begun", 13, 3)}
    result = gate(project, change, check="go test", before={"a.go": source, "a_test.go": tests})
    assert proved(result) == {"TestBegun": "fails"}


@slow
def test_a_function_that_is_run_from_its_text_counts_as_run(project):
    tests = """
        import inspect, eggs
        def test_elsewhere():
            exec(inspect.getsource(eggs.boxes), names := {})
            assert names["boxes"](12) == 2
        """
    before = {"eggs.py": FLOOR, "test_eggs.py": tests}
    result = gate(project, {"eggs.py": f"{CEILING}def idle(n):\n    return n + 1\n"}, before=before)
    assert [found["detail"] for found in result.findings if found["severity"] == "error"] == [
        "No test runs idle (line 3) in eggs.py."
    ]
