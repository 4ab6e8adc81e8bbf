"""Jest, Vitest, `go test` and unittest, each found from the command."""

import json

import pytest
from support import on_both_releases, read_junit

from greenproof.measure.evidence.store import Evidence

pytestmark = pytest.mark.usefixtures("preloaded")

JAVASCRIPT_TESTS = """
    let dirty = false;
    describe("shop", () => {
      test("clean (a+b)", () => { expect(dirty).toBe(false); });
      test("soils", () => { dirty = true; });
      test("red", () => { expect(1).toBe(2); });
      test.skip("later", () => {});
    });
    """
GO_TESTS = """
    package shop
    import "testing"
    var dirty bool
    func TestClean(t *testing.T) { if dirty { t.Fatal("soiled") } }
    func TestIdle(t *testing.T) { t.Run("part", func(t *testing.T) { t.Skip() }) }
    func TestSoils(t *testing.T) { dirty = true }
    """
UNITTEST_TESTS = """
    import unittest
    dirty = []
    class Shop(unittest.TestCase):
        def test_clean(self): self.assertFalse(dirty)
        def test_idle(self): pass
        def test_soils(self): dirty.append(1)
    """


def rerun(project, *flags):
    return project.greenproof("rerun", "--json", *flags)


def outcomes(project, check):
    """Each test's outcome in one run, as the stored evidence has it."""
    result = project.count(1, check=check)

    evidence = Evidence(project.root)
    tally = next(evidence.summaries()).tally
    evidence.close()
    return result.json["results_from"], dict(tally.first_outcomes)


@pytest.mark.slow
@pytest.mark.usefixtures("node")
@pytest.mark.parametrize(
    ("runner", "retried", "shuffle"),
    [
        ("jest", "jest.retryTimes(1); test('retry', () => { expect(n++).toBe(1); });", 2),
        ("vitest --globals", "test('retry', {retry: 1}, () => { expect(n++).toBe(1); });", 3),
    ],
)
@on_both_releases
def test_javascript_results_selection_and_shuffling(project, runner, retried, shuffle):
    package = json.dumps({"scripts": {"test": runner}})
    files = {"a.test.js": JAVASCRIPT_TESTS, "b.test.js": "require('./gone');"}
    project.commit(files | {"c.test.js": f"let n = 0; {retried}", "package.json": package})
    assert outcomes(project, "npm test") == (
        runner.split()[0],
        {
            "a.test.js::shop > clean (a+b)": "passed",
            "a.test.js::shop > soils": "passed",
            "a.test.js::shop > red": "failed",
            "a.test.js::shop > later": "skipped",
            "b.test.js": "error",
            "c.test.js::retry": "retried",
        },
    )
    victim, polluter = (
        ("--test", f"a.test.js::shop > {name}") for name in ("clean (a+b)", "soils")
    )
    shuffled = ("--shuffle", shuffle, "--check", runner)
    alone = rerun(project, *victim, *shuffled)
    assert (alone.exit_code, alone.json["check_exit"]) == (0, 0), alone
    assert rerun(project, *victim, *polluter, *shuffled).exit_code == 1


@pytest.mark.slow
@pytest.mark.usefixtures("node")
@pytest.mark.parametrize("runner", ["jest", "vitest --globals"])
@on_both_releases
def test_javascript_coverage_needs_no_report_of_the_users(project, runner):
    code = "".join(f"exports.{f} = function () {{\n  return;\n}};\n" for f in ("used", "unused"))
    test = "test('a', () => { require('./shop.js').used(); });"
    if runner != "jest":
        code = code.replace("exports.", "export const ")
        test = "import { used } from './shop.js'; test('a', () => { used(); });"
    project.commit({"package.json": "{}", "a.test.js": test})
    project.write({"shop.js": code})
    result = project.doctor("--only", "adequacy", "--isolation", "copy", check=runner)
    assert result.uncovered == [("shop.js", 5)], result


@pytest.mark.slow
@pytest.mark.usefixtures("node")
def test_coverage_of_two_packages_with_an_added_pragma(project):
    test = "test('a', () => { require('./shop.js'); });"
    for package in "ab":
        project.write({f"{package}/package.json": "{}", f"{package}/a.test.js": test})
    project.commit()
    project.write({"a/shop.js": "/* istanbul ignore next */\nexports.f = () => {\n  return;\n};"})
    project.write({"b/shop.js": "let a;\na = null;\nexports.a = a;"})
    check = "cd a && jest && cd ../b && jest"
    result = project.doctor("--only", "adequacy", "--isolation", "copy", check=check)
    assert result.uncovered == [("a/shop.js", 3)], result


@pytest.mark.usefixtures("go")
@on_both_releases
def test_go_results_with_a_panic_and_a_package_that_does_not_build(project):
    panics = 'package p\nimport "testing"\nfunc TestP(t *testing.T) { panic("no") }'
    project.commit(
        {"a_test.go": GO_TESTS, "p/p_test.go": panics, "bad/b_test.go": "package b\nvar x = y"}
    )
    assert outcomes(project, "go test ./...") == (
        "go",
        {
            "example.com/shop::TestClean": "passed",
            "example.com/shop::TestIdle": "passed",
            "example.com/shop::TestIdle/part": "skipped",
            "example.com/shop::TestSoils": "passed",
            "example.com/shop/p::TestP": "failed",
            "example.com/shop/bad": "error",
        },
    )


@pytest.mark.slow
@pytest.mark.usefixtures("go", "sandbox")
def test_gos_cache_of_passes_hides_no_flake_and_its_coverage_is_read(project):
    test = """
        package shop
        import ("os/exec"; "testing")
        func TestTurns(t *testing.T) {
            if Used() != 1 || exec.Command("sh", "turns.sh").Run() != nil { t.Fail() }
        }
        """
    project.commit({"a_test.go": test, "turns.sh": project.fails_every(4)})
    project.write(
        {"shop.go": "package shop\nfunc Used() int {\nreturn 1\n}\nfunc Not() int {\nreturn 2\n}"}
    )
    result = project.count(4, "--isolation", "sandbox", check="go test ./...")
    assert result.causes == {"TestTurns": "unknown"}, result
    project.write({"turns.sh": "true"})
    adequacy = project.doctor(
        "--only", "adequacy", "--isolation", "copy", check="go test ./..."
    ).json["adequacy"]
    assert ([entry["line"] for entry in adequacy["uncovered"]], adequacy["killed"]) == ([5, 6], 2)


def test_unittest_results(project):
    tests = """
        import os, unittest
        class Shop(unittest.TestCase):
            def test_ok(self):
                os.chdir("/")
                unittest.TextTestRunner().run(Broken("test_never"))
            def test_sub(self):
                for n in (1, 2):
                    with self.subTest(n): self.assertEqual(n, 2)
            @unittest.skip("later")
            def test_later(self): pass
            @unittest.expectedFailure
            def test_known(self): self.fail()
        class Broken(unittest.TestCase):
            def setUp(self): raise OSError
            def test_never(self): pass
        """
    project.commit({"test_a.py": tests, "test_b.py": "import gone"})
    assert outcomes(project, "python -m unittest") == (
        "unittest",
        {
            "test_a.py::Shop::test_ok": "passed",
            "test_a.py::Shop::test_sub": "failed",
            "test_a.py::Shop::test_later": "skipped",
            "test_a.py::Shop::test_known": "xfailed",
            "test_a.py::Broken::test_never": "error",
            "test_b.py": "error",
        },
    )


@pytest.mark.slow
def test_a_shuffle_finds_a_polluter_and_names_it(project):
    # It fails after any of sixty others, so eight shuffles cannot all miss that.
    soiling = "".join(f"    def test_soils_{n}(self): dirty.append(1)\n" for n in range(60))
    project.write({"test_a.py": UNITTEST_TESTS})
    project.commit({"test_a.py": (project.root / "test_a.py").read_text() + soiling})
    result = project.diagnose("test_order", check="python -m unittest")
    assert result.causes == {"test_clean": "test_order"}, result
    (culprit,) = result.findings[0]["culprits"]
    assert culprit.startswith("test_a.py::Shop::test_soils")
    project.assert_reproduces(result)


@pytest.mark.usefixtures("node")
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "node --test --test-reporter=junit n.js >junit.xml",
            {"shop::good": "passed", "shop::bad": "failed", "other::good": "skipped"},
        ),
        (
            "jest --reporters=jest-junit --testMatch '**/j.js'",
            {
                "shop good::shop good": "passed",
                "shop bad::shop bad": "failed",
                "other good::other good": "skipped",
            },
        ),
    ],
)
def test_the_junit_that_node_and_jest_junit_write(project, command, expected):
    tests = """
        describe("shop", () => { it("good", () => {}); it("bad", () => { throw Error(); }); });
        describe("other", () => { it.skip("good", () => {}); });
        """
    head = 'const { describe, it } = require("node:test");'
    project.write({"j.js": tests, "n.js": head + tests, "package.json": "{}"})
    project.shell(command)
    assert read_junit(project.root / "junit.xml").tests == expected
