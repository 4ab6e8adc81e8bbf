"""Per-test results behind launchers and from old Pythons, and a run that is otherwise plain."""

import json
import os
import shutil
import subprocess

import pytest
from environments import cached_environment
from support import PASSING_TEST, on_both_releases

from greenproof.model.conditions import Conditions
from greenproof.model.observation import Observation, Results
from greenproof.toolchains.guest_kit import GuestKit
from greenproof.toolchains.results import lost_results, obstacle

pytestmark = pytest.mark.usefixtures("preloaded")

UNITTEST = """
    import unittest
    class Shop(unittest.TestCase):
        def test_it(self): pass
        @unittest.skip("later")
        def test_later(self): pass
    """


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    return GuestKit(tmp_path_factory.mktemp("kit"), is_remote=False)


def observed(output, source="exit_code"):
    return Observation(
        conditions=Conditions(seed=1, hash_seed=None),
        exit_code=0,
        seconds=1,
        results=Results(source=source),
        output_tail=output,
    )


@pytest.mark.slow
@on_both_releases
def test_unittest_on_each_python(project, python):
    project.write({"test_a.py": UNITTEST})
    result = project.count(1, check="python -m unittest")
    assert result.json["results_from"] == "unittest", result


@pytest.mark.slow
@on_both_releases
def test_versions_are_compared_on_each_python(project, python):
    test = "import unittest, a\nclass T(unittest.TestCase):\n def test_f(self): assert a.f(3)"
    project.commit({"a.py": "def f(n): return n", "test_a.py": test})
    project.write({"a.py": "def f(n): return 2 * n"})
    check = "python -m unittest"
    result = project.greenproof("gate", "--json", "--runs", 1, "--check", check)
    assert result.json["proof"]["behaviour"][0]["new"] == "6", result


def test_a_skip_that_was_never_started_is_no_pass(project):
    # As Python 3.12.1 reports it.
    test = """
        import unittest
        class Shop(unittest.TestCase):
            def test_it(self): pass
            def run(self, result):
                result.addSkip(self, "later")
                result.stopTest(self)
        """
    project.write({"test_a.py": test})
    assert "Every test is skipped" in project.count(1, check="python -m unittest; true").warnings


@pytest.mark.parametrize("check", ["tox", "nox", 'env -i PATH="$PATH" pytest'])
def test_pytest_behind_a_launcher_that_chooses_its_variables(project, plain_environment, check):
    project.activate(cached_environment("launchers", "tox==4.71.1", "nox==2026.10.20", "pytest"))
    command = f"{plain_environment}/bin/pytest"
    tox = f"[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = {command}\n"
    nox = f"""
        import nox
        @nox.session(python=False)
        def tests(session): session.run("{command}", env={{"PYTHONPATH": "."}})
        """
    project.write({"test_a.py": PASSING_TEST, "tox.ini": tox, "noxfile.py": nox})
    project.env["VIRTUALENV_NO_SEED"] = "1"
    result = project.count(1, check=check)
    assert (result.ending, result.json["results_from"]) == ((0, None), "pytest"), result


@pytest.mark.slow
def test_turborepo_neither_replays_nor_stores_nor_hides_the_runner(project, node):
    project.env |= {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1"}
    package = {"name": "a", "packageManager": "npm@10.0.0", "scripts": {"test": "pytest"}}
    settings = {"package.json": json.dumps(package), "turbo.json": '{"tasks": {"test": {}}}'}
    project.write_counter()
    project.write({".npmrc": "update-notifier=false", ".gitignore": "__pycache__\n.turbo"})
    project.commit(settings | {"test_a.py": "import counter\ndef test_it(): counter.tick()"})
    cache = project.outside / "cache"
    result = project.count(2, check=f"turbo run test --cache local:rw --cache-dir {cache}")
    assert (result.ending, result.json["results_from"]) == ((0, None), "pytest"), result
    assert (project.outside / "ticks").read_text() == ".."
    assert list(cache.glob("*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reporters", "fails"),
    [
        ("['dot', './strict.mjs']", 1),
        ("[['./strict.mjs', { code: 0 }]]", 0),
        ("[{ onTestRunEnd() { process.exitCode = 1; } }]", 1),
        (None, 0),
    ],
)
def test_a_reporter_in_vitests_config_still_decides_the_run(project, node, reporters, fails):
    strict = """
        export default class {
          constructor({ code = 1 }) { this.code = code; }
          onTestRunEnd() { process.exitCode = this.code; }
        }"""
    project.write({"a.test.js": "test('a', () => {});", "strict.mjs": strict})
    if reporters:
        project.write(
            {"vitest.config.mjs": f"export default {{ test: {{ reporters: {reporters} }} }};"}
        )
    result = project.count(1, check="vitest run --globals")
    assert (result.probe["fails"], result.json["results_from"]) == (fails, "vitest"), result


@pytest.mark.slow
def test_two_sessions_draw_different_numbers(project):
    draws = project.outside / "draws"
    test = f"import random\ndef test_it(): print(random.random(), file=open('{draws}', 'a'))"
    project.write({"test_a.py": test})
    project.count(1, check="pytest && pytest").assert_steadily_green()
    assert len(set(draws.read_text().split())) == 2


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH= {show}",
        'PYTHONPATH="" {show}',
        "PYTHONPATH=$UNSET {show}",
        "A=1 PYTHONPATH=$PWD/src {show}",
        "env PYTHONPATH=src {show}",
        "echo 'PYTHONPATH=src' PYTHONPATH=src",
        "env -i A=1 {env}",
        'echo "${{GOFLAGS:--race}}"',
    ],
)
def test_a_command_sees_what_it_would_without_the_guest(kit, tmp_path, command):
    show = "python3 -c 'import sys; print(sys.path)'"
    command, env = command.format(show=show, env=shutil.which("env")), {"PATH": os.environ["PATH"]}
    plain, equipped = (
        subprocess.check_output(text, shell=True, env=variables, cwd=tmp_path)
        for text, variables in ((command, env), kit.equip(command, env))
    )
    assert equipped == plain


@pytest.mark.parametrize(
    ("output", "runner"),
    [
        (" Tasks:    1 successful, 1 total\nCached:    \x1b[1m1 cached\x1b[0m, 1 total", "Turbo"),
        ("Nx read the output from the cache instead of running the command for 1 out", "Nx"),
        ("> Task :app:test UP-TO-DATE", "Gradle"),
        ("//shop:test     (cached) PASSED in 0.1s", "Bazel"),
        ("ok  \texample.com/shop\t(cached)", "Go"),
        ("Cached:    0 cached, 1 total", None),
        ("> Task :compileTestJava UP-TO-DATE\n> Task :testClasses UP-TO-DATE\n> Task :test", None),
    ],
)
def test_a_replayed_pass_is_an_obstacle(output, runner):
    found = obstacle(observed(output))
    assert found.cause.startswith(runner) if runner else found is None


@pytest.mark.parametrize(
    ("output", "runner", "source"),
    [
        ("=== 1 failed, 2 passed, 1 warning in 0.12s ===", "pytest", "pytest"),
        ("..\n2 passed in 0.12s", "pytest", "junit"),
        ("Ran 1 test in 0.001s\n\nOK", "unittest", "python"),
        ("shop:test: Test Suites: 1 passed, 1 total", "Jest", "pytest+jest"),
        (" Test Files  1 passed (1)", "Vitest", "vitest"),
        ("ok  \texample.com/shop\t0.002s", "go test", "go"),
    ],
)
def test_a_runner_that_gave_no_results_is_named(output, runner, source):
    assert lost_results(observed(output)).startswith(f"{runner} ran")
    assert lost_results(observed(output, source)) is None
