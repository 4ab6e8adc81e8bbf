"""What a verdict on a change costs, in plain runs."""

import json
import statistics
import subprocess
import time
from collections import defaultdict
from itertools import islice
from typing import NamedTuple

import psutil
from measure import GREENPROOF
from projects import PYTEST, call, environment, repository

from greenproof.toolchains.known import is_code

CHECK = "pytest -q"


class Spent(NamedTuple):
    cpu: float
    wall: float
    exit_code: int
    output: str


def busy_seconds():
    """Of the whole machine, since a process that is killed is counted for no parent."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def spend(command, folder, env, stdin=""):
    cpu, wall = busy_seconds(), time.monotonic()
    done = subprocess.run(
        command, shell=True, cwd=folder, env=env, input=stdin, capture_output=True, text=True
    )
    return Spent(busy_seconds() - cpu, time.monotonic() - wall, done.returncode, done.stdout)


def gate(folder, env, check):
    return spend(f"'{GREENPROOF}' gate --base HEAD -- {check}", folder, env)


def hook(folder, env, check):
    command = f"'{GREENPROOF}' hook claude-stop --base HEAD --check '{check}'"
    return spend(command, folder, env, json.dumps({"cwd": str(folder)}))


def git(folder, *words):
    return subprocess.check_output(["git", *words], cwd=folder, text=True).split()


def code_commits(folder):
    """The newest first, each with a source file that it edits."""
    for commit in git(folder, "rev-list", "--first-parent", "--min-parents=1", "HEAD"):
        edited = git(folder, "diff", "--name-only", "--diff-filter=M", f"{commit}~", commit)
        if source := next(filter(is_code, edited), None):
            yield commit, source


def real_commits(scratch, checkouts, count):
    """Each commit as an uncommitted edit. The plain run is the one that would follow that edit."""
    ratios = defaultdict(list)
    for checkout in checkouts:
        call("git", "clone", "-q", checkout, folder := scratch / checkout.name)
        env = environment(PYTEST) | {"PYTHONPATH": f"{folder}/src:{folder}"}
        check = "cargo test" if (folder / "Cargo.toml").exists() else CHECK
        if check == CHECK:
            # For its metadata. The code comes from the clone.
            env["PYTHONPATH"] += f":{(packages := scratch / f'{checkout.name}-packages')}"
            spend(f"pip install --target '{packages}' '{folder}'", scratch, env)
        for commit, source in list(islice(code_commits(folder), count)):
            git(folder, "reset", "-q", "--hard", f"{commit}~")
            spend(check, folder, env)
            git(folder, "read-tree", "-u", "--reset", commit)
            if (plain := spend(check, folder, env)).exit_code:
                continue
            costs = dict(verdicts_on(folder, env, check, source))
            for row, cost in costs.items():
                ratios[row].append(cost.cpu / plain.cpu)
            each = ", ".join(f"{cost.cpu / plain.cpu:.1f}" for cost in costs.values())
            yield f"  {checkout.name} {commit[:8]}, {plain.cpu:.1f} s", each
    for row, each in ratios.items():
        yield row, f"{statistics.median(each):.1f} (the median of {len(each)})"


def verdicts_on(folder, env, check, source):
    row = "gate, real commits" if check == CHECK else "gate, a real Rust crate"
    yield row, (gated := gate(folder, env, check))
    if check == CHECK and gated.exit_code == 0:
        spend(f"'{GREENPROOF}' evidence clear", folder, env)
        yield "hook, a green edit", hook(folder, env, check)
        (folder / source).write_text(f"# One more comment.\n{(folder / source).read_text()}")
        yield "hook, after one more comment", hook(folder, env, check)


def shop(functions, tests_each):
    files = defaultdict(str)
    for n in range(functions):
        module = f"part{n // 10}"
        files[f"{module}.py"] += f"def price{n}(a, b):\n    return a * {n + 2} + b\n"
        files[f"test_{module}.py"] += "".join(
            f"def test_{n}_{a}():\n    import {module}\n"
            f"    assert {module}.price{n}({a}, 3) == {a * (n + 2) + 3}\n"
            for a in range(tests_each)
        )
    return files


def refactored(folder, files, functions):
    """The gate's cost and the plain run's, after the operands of some functions are swapped."""
    repository(folder, files | {".gitignore": "__pycache__\n"})
    spend(CHECK, folder, env := environment(PYTEST))
    for n in range(functions):
        path = folder / f"part{n // 10}.py"
        path.write_text(path.read_text().replace(f"a * {n + 2} + b", f"b + a * {n + 2}"))
    plain, gated = spend(CHECK, folder, env), gate(folder, env, CHECK)
    assert plain.exit_code == gated.exit_code == 0, gated.output
    return gated, plain


def made_up(scratch):
    gated, plain = refactored(scratch / "large", shop(100, 50), 100)
    yield "gate, 100 changed functions, 5,000 tests", f"{gated.cpu / plain.cpu:.1f}"
    slow = "import time\n" + "".join(f"def test_{n}(): time.sleep(0.3)\n" for n in range(100))
    gated, plain = refactored(scratch / "slow", shop(10, 5) | {"test_slow.py": slow}, 1)
    yield "gate, one function, a 30 s suite (wall time)", f"{gated.wall / plain.wall:.2f}"


def verdicts(scratch, checkouts, commits):
    """`checkouts`: clones of projects that need only pytest, or only cargo."""
    yield from real_commits(scratch, checkouts, commits)
    yield from made_up(scratch)
