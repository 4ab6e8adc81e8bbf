"""A new test that fails now and then is found under runners that cannot be forked."""

import sys

import pytest

from greenproof.toolchains.known import language_of, toolchain_of
from greenproof.toolchains.source import Source

# `calls` counts in one process, and `all` in every one that may write to the log.
FILES = {
    "js": {
        "package.json": "{}",
        "old.test.js": "test('old', () => new Promise((end) => setTimeout(end, 4000)), 60000);",
        "new.test.js": """
            const fs = process.getBuiltinModule('fs');
            let calls = 0;
            test('new', () => {
              let all = 0;
              try { fs.appendFileSync('LOG', '.'); all = fs.statSync('LOG').size; } catch {}
              calls += 1;
              expect(FAILS).toBe(false);
            });
            """,
    },
    "go": {
        "old_test.go": """
            package shop
            import ("testing"; "time")
            func init() { time.Sleep(200 * time.Millisecond) }
            func TestOld(t *testing.T) { time.Sleep(4 * time.Second) }
            """,
        "new_test.go": """
            package shop
            import ("os"; "testing")
            var calls, all int64
            func TestNew(t *testing.T) {
                log, _ := os.OpenFile("LOG", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
                log.WriteString(".")
                if info, _ := log.Stat(); info != nil { all = info.Size() }
                if calls++; FAILS { t.Fatal("now") }
            }
            """,
    },
}
RUNNERS = [("node", "js", "jest"), ("node", "js", "vitest run --globals"), ("go", "go", "go test")]


def stop(project, request, runner, fails):
    """The hook's answer, and how often the new test ran unconfined."""
    fixture, language, check = runner
    request.getfixturevalue(fixture)
    *old, (name, new) = FILES[language].items()
    project.commit(dict(old))
    log = project.outside / "log"
    project.write({name: new.replace("LOG", str(log)).replace("FAILS", fails)})
    hook = f"echo {{}} | {sys.executable} -m greenproof hook claude-stop --check '{check}'"
    return project.shell(hook).json, log.stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS[1:], ids=["vitest", "go"])
def test_a_failure_in_one_process_has_fresh_ones_decide(project, request, runner):
    answer, _ = stop(project, request, runner, "calls == 7 || (calls == 1 && all == 20)")
    assert "new did not do the same in every run" in answer["systemMessage"].lower()


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS[::2], ids=["jest", "go"])
def test_a_test_that_cannot_run_twice_in_one_process_is_no_flake(project, request, runner):
    answer, runs = stop(project, request, runner, "calls > 1")
    assert (answer, runs < 20) == ({}, True)


@pytest.mark.parametrize(
    ("path", "code", "repeated"),
    [
        ("a.test.js", "it('a', () => {})\ntest.each([1])('b', () => {});", 2),
        ("a.test.ts", "describe('a', () => { it.concurrent(`b`, async () => { await c() }) })", 1),
        ("a.test.js", "const it2 = test.extend({});\nitems.push(1);\nexpect(/a/.test('a'));", 0),
        ("a_test.go", "func TestA(t *testing.T) {}\nfunc Test_b(*testing.T) {}", 2),
        ("a_test.go", "func TestMain(m *testing.M) {}\nfunc helper(t *testing.T) {}", 0),
    ],
)
def test_only_tests_are_repeated_and_every_line_stays_in_place(path, code, repeated):
    edited = toolchain_of(path).repeating(Source(code.encode(), language_of(path)), 77)
    assert (edited.count(b"77"), edited.count(b"\n")) == (repeated, code.count("\n"))
    assert not Source(edited, language_of(path)).find("ERROR")
