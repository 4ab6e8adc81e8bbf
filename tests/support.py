"""A throwaway project, and the greenproof command run on it as a user would run it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import psutil
import pytest
from preloading import Preloaded

from greenproof.toolchains.base import Site
from greenproof.toolchains.junit import JUnit

PASSING_TEST = "def test_ok():\n    assert True\n"
# It turns a hang into a failure. The longest call takes three minutes on a crowded machine.
PATIENCE = 900
# For a toolchain's few core tests. See the `release` fixture.
on_both_releases = pytest.mark.parametrize(
    "release", [pytest.param("oldest", marks=pytest.mark.slow), "current"]
)


def require(available, reason):
    """Skip on a user's machine. In CI, a skip would hide that nothing was tested."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(name):
    require(shutil.which(name), f"{name} is not installed")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


@dataclass(repr=False)
class Result:
    exit_code: int
    stdout: str
    stderr: str

    def __repr__(self):
        return f"exit {self.exit_code}\n{self.stdout}\n{self.stderr}"

    @cached_property
    def json(self):
        return json.loads(self.stdout)

    @property
    def ending(self):
        return self.exit_code, self.json["halt_reason"]

    @property
    def probe(self):
        return self.json["probe"]

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def gates(self):
        return {gate["name"]: gate["status"] for gate in self.json["doctor"]["checks"]}

    @property
    def uncovered(self):
        return [(entry["path"], entry["line"]) for entry in self.json["adequacy"]["uncovered"]]

    @property
    def errors(self):
        return "\n".join(self.json["errors"])

    @property
    def warnings(self):
        return "\n".join(self.json["warnings"])

    @property
    def causes(self):
        """Each finding's dimension, by the last part of its test's id."""
        found = {(f["test"] or "").rpartition("::")[2]: f["dimension"] for f in self.findings}
        assert len(found) == len(self.findings), self
        return found

    def assert_steadily_green(self):
        assert self.ending == (0, None), self
        assert self.probe["passes"] == self.probe["runs"] > 0, self
        assert self.findings == [], self


class Project:
    """A folder to check, with a home and a temp folder that no other test uses.

    Runs may be reused while the tree is unchanged, so measure each tree only once.
    """

    def __init__(self, base, environment, name="project"):
        self.root = base / name
        # For what must outlive a workspace, such as counters.
        self.outside = base / "outside"
        self.temp = base / "tmp"
        for folder in (self.root, self.outside, self.temp, base / "home"):
            folder.mkdir(parents=True, exist_ok=True)
        self.program = [sys.executable, "-m", "greenproof"]
        # Servers to fork greenproof from. The `preloaded` fixture sets them.
        self.servers = None
        # Nothing else is inherited: the developer's variables must not decide a test.
        self.env = {
            "HOME": str(base / "home"),
            "TMPDIR": str(self.temp),
            "LANG": "C.UTF-8",
            "GREENPROOF_DEBUG": "1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(base),
            "GIT_AUTHOR_NAME": "Test",
            "GIT_AUTHOR_EMAIL": "test@example.invalid",
            "GIT_COMMITTER_NAME": "Test",
            "GIT_COMMITTER_EMAIL": "test@example.invalid",
        }
        # Stored runs last until midnight, which must not come in the middle of a test.
        if time.gmtime().tm_hour == 23:
            self.env["TZ"] = "XYZ12"
        self.activate(environment)

    def activate(self, environment):
        self.env["PATH"] = f"{environment}/bin:{os.environ['PATH']}"

    def put_on_path(self, folder):
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def write(self, files):
        """Write `{path: text}`, dedented. A text that starts with `#!` is made executable."""
        for name, text in files.items():
            path, text = self.root / name, textwrap.dedent(text).lstrip("\n")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if text.startswith("#!"):
                path.chmod(0o755)

    def commit(self, files=None):
        """Write `files`, commit everything, and return the commit's id."""
        self.write(files or {})
        if not (self.root / ".git").exists():
            self.git("init", "-q", "--initial-branch=main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")

    def git(self, *args):
        done = self.execute(["git", *args])
        assert done.exit_code == 0, done
        return done.stdout.strip()

    def shell(self, command):
        return self.execute(["/bin/sh", "-c", command])

    def probe(self, *flags, **options):
        return self.measure("probe-check", *flags, **options)

    def doctor(self, *flags, **options):
        return self.measure("doctor", *flags, **options)

    def count(self, runs, *flags, **options):
        """Counted runs alone, one at a time: the cheapest way to see how runs are compared."""
        only = ("--only", "determinism", "--isolation", "copy", "--jobs", 1)
        return self.doctor(*only, "--runs", runs, *flags, **options)

    def perturb(self, *dimensions, flags=(), runs=3, **options):
        """Few counted runs, and the given dimensions; with none given, all of them."""
        picked = [word for name in dimensions for word in ("--dimension", name)]
        return self.probe("--runs", runs, *picked, *flags, adversarial=True, **options)

    def diagnose(self, *dimensions, runs=1, jobs=1, **options):
        """`perturb` without the sandbox or other gates. For the determinism gate's dimensions."""
        picked = [word for name in dimensions for word in ("--dimension", name)]
        only = ("--only", "determinism", "--isolation", "copy", "--jobs", jobs)
        return self.doctor(*only, "--runs", runs, *picked, adversarial=True, **options)

    def assert_reproduces(self, result):
        assert result.findings, result
        for command in {finding["reproduce"] for finding in result.findings}:
            assert command, result
            shown = self.shell(command)
            assert shown.exit_code == 1, (command, shown)

    def measure(self, command, *flags, check=None, adversarial=False, as_json=True, **options):
        own = ["--check", check] if check else []
        own += [] if adversarial else ["--no-adversarial"]
        own += ["--json"] if as_json else []
        return self.greenproof(command, *own, *flags, **options)

    def greenproof(self, *args, env=None, cwd=None, **options):
        argv, env, cwd = [*self.program, *args], self.env | (env or {}), cwd or self.root
        if self.servers and not options and Preloaded.can_run(self.program, env):
            return Result(*next(self.servers).run(argv, env=env, cwd=cwd, timeout=PATIENCE))
        return self.execute(argv, env=env, cwd=cwd, **options)

    def execute(self, argv, **options):
        with self.started(argv, **options) as process:
            return finish(process)

    def at_a_terminal(self, argv, typed=""):
        ours, theirs = os.openpty()
        os.write(ours, f"{typed}\n".encode())
        with open(ours, "rb"), open(theirs, "rb") as terminal:
            return self.execute(argv, stdin=terminal)

    @contextmanager
    def started(
        self, argv, *, env=None, cwd=None, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ):
        with subprocess.Popen(
            list(map(str, argv)),
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def fails_every(self, nth):
        """A shell command that fails on each `nth` call: a flake without luck. Use one job."""
        calls = shlex.quote(str(self.outside / "calls"))
        return f"echo >>{calls}; test $(($(wc -l <{calls}) % {nth})) -ne 0"

    def write_counter(self):
        """Give the project a module whose `counter.tick()` returns 1, 2, 3... across runs."""
        source = f"""
            def tick():
                with open({str(self.outside / "ticks")!r}, "ab") as file:
                    file.write(b".")
                    return file.tell()
            """
        self.write({"counter.py": source})

    def state(self):
        """Every file of the user's, .git included, for showing that none was changed."""
        return {
            str(path.relative_to(self.root)): (path.lstat().st_mode, path.read_bytes())
            for path in self.root.rglob("*")
            if path.is_file() and ".greenproof" not in path.parts
        }

    def survivors(self):
        """The command lines of living processes that descend from this project's commands."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get("HOME") == self.env["HOME"]:
                    found.append(process.cmdline())
        return found

    def assert_nothing_left(self):
        assert self.survivors() == []
        assert list(self.temp.iterdir()) == []


def finish(process):
    stdout, stderr = process.communicate(timeout=PATIENCE)
    return Result(process.returncode, stdout or "", stderr)


def read_junit(path):
    """As the report of a red run."""
    return JUnit(path.name).results(Site(path.parent, path.parent, path.parent), 1)
