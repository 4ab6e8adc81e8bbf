"""Go: packages that run no test, tests that collide, and a second runner with nothing built."""

from pathlib import Path

import pytest
from support import on_both_releases

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("preloaded", "go")]

TEST = "func TestIt(t *testing.T) {}\n"


def package(name, code=TEST, *, main=None):
    code += "" if main is None else f"func TestMain(m *testing.M) {{ {main} }}\n"
    uses = 'import ("flag"; "os"; "testing")\nvar _, _, _ = flag.Set, os.Exit, testing.Init'
    return {f"{name}/{name}_test.go": f"package {name}\n{uses}\n{code}"}


def called_idle(result):
    warnings = (said for said in result.json["warnings"] if "without running any" in said)
    return {said.split()[0].removeprefix("example.com/shop/") for said in warnings}


@on_both_releases
def test_packages_that_run_no_test_are_told_from_those_that_have_none_to_run(project):
    tagged = "//go:build extra\n\n"
    project.commit(
        package("fine", main="os.Exit(m.Run())")
        | package("forgets", main="")
        | package("exits", TEST + "func init() { os.Exit(0) }")
        | package("filters", main='flag.Set("test.run", "^$"); m.Run()')
        | package("brief", main="flag.Parse(); if testing.Short() { return }; m.Run()")
        | package("measures", "func BenchmarkIt(b *testing.B) {}\nfunc Example() {}\n", main="")
        | package("quotes", f"var text = `\n{TEST}`\n")
        | package("tags", "", main="")
        | {"tags/extra_test.go": f'{tagged}package tags\nimport "testing"\n{TEST}'}
        | {"bare/bare.go": "package bare"}
    )
    for flags, idle in {
        "-short": {"forgets", "exits", "filters"},
        "-tags extra -run TestOther": {"forgets", "exits", "tags"},
    }.items():
        check = f"go test {flags} ./... && go test ./fine"
        assert called_idle(project.count(1, check=check)) == idle
    stored = project.count(1, check=check)
    assert (stored.json["reused_runs"], called_idle(stored)) == (1, idle), stored
    alone = project.count(1, check="go test ./forgets")
    assert (alone.exit_code, "forgets passes without" in alone.errors) == (40, True), alone


@pytest.mark.parametrize(
    ("change", "exit_code"),
    [
        (package("fine", main=""), 13),
        (package("new", main=""), 15),
        (package("gated", TEST + TEST.replace("It", "More"), main=""), 0),
    ],
)
def test_the_gate_blocks_a_package_that_the_change_leaves_idle(project, change, exit_code):
    project.commit(package("fine") | package("other") | package("gated", main=""))
    project.write(change)
    result = project.greenproof("gate", "--runs", 1, "--check", "go test ./...")
    assert result.exit_code == exit_code, result


@pytest.mark.usefixtures("sandbox")
def test_runner_b_builds_once_with_the_same_go_and_that_is_no_time_out(project):
    test = """
        package shop
        import ("os"; "runtime"; "testing")
        func TestIt(t *testing.T) { t.Log("with", runtime.Version(), os.Getenv("GOCACHE")); END }
        """
    project.commit({"a_test.go": test.replace("END", "")})
    project.write({"a_test.go": test.replace("END", "t.Fail()")})
    # The standard library takes longer than this to compile on two cores.
    flags = ("--json", "--k", 2, "--timeout", 15, "--check", "go test ./...")
    result = project.greenproof("revert-control", *flags)
    assert result.json["cells"] == {"patch": "STABLE_FAIL", "revert": "STABLE_PASS"}, result
    folder = Path(result.json["record"]).parent
    logs = [(folder / name).read_text() for name in sorted(result.json["attachments"])]
    versions, caches = zip(*(log.partition("with ")[2].split()[:2] for log in logs), strict=True)
    assert len(set(versions)) == 1
    assert caches[0] == caches[1] != caches[2] == caches[3]


@pytest.mark.parametrize(
    ("start", "words"), [("t.Parallel()", "at the same time as"), ("", "after")]
)
def test_why_names_the_test_that_a_steady_red_is_due_to(project, start, words):
    tests = """
        package shop
        import ("flag"; "testing")
        var owner string
        func TestIdle(t *testing.T) {}
        func TestOther(t *testing.T) { owner = "other"; START }
        func TestIt(t *testing.T) {
            START
            // Stands for a collision that is left to no chance.
            meets := "START" == "" || flag.Lookup("test.parallel").Value.String() != "1"
            if owner != "" && meets { t.Fail() }
        }
        """
    project.commit({"a_test.go": tests.replace("START", start)})
    flags = ("--json", "--isolation", "copy", "--check", "go test -parallel 2")
    (found,) = project.greenproof("why", "TestIt", *flags).findings
    assert found["culprits"] == ["example.com/shop::TestOther"]
    assert f"{words} example.com/shop::TestOther" in found["detail"]
