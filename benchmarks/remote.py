"""The section on remote runners. They are on loopback, so no network's delay is in the figures."""

import re
import sys
import threading
from pathlib import Path

from measure import probe
from projects import PYTEST, environment, passing_tests, repository

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from machines import dask_cluster, podman_image, ssh_server


def runners(scratch):
    """What one more trial costs, one at a time; and two at a time, on a test of half a second."""
    env = environment(PYTEST)
    venv = Path(env["PATH"].partition(":")[0]).parent
    folder = repository(scratch / "project", passing_tests(1))

    def each(url, more_env, check, jobs, few, many):
        path = ":".join(filter(None, (more_env.get("PATH"), env["PATH"])))
        flags = ("--runner", url, "--isolation", "copy", "--jobs", jobs, "--runs")
        call_env = env | more_env | {"PATH": path}
        times = [probe(folder, call_env, check, *flags, runs).seconds for runs in (few, many)]
        return (times[1] - times[0]) / (many - few) * 1000, times[0]

    def measure(name, url, more_env, many=510):
        alone, start = each(url, more_env, "true", 1, 10, many)
        yield f"{name}: a trial of `true`", f"{alone:.1f} ms, after {start:.1f} s"

    def against_two_jobs(cluster):
        """By turns, since the machine drifts."""
        for check, many in (("pytest -q", 70), ("pytest -q", 70), ("true", 1010)):
            here, there = (each(url, {}, check, 2, 10, many)[0] for url in ("local", cluster.url))
            yield f"dask: `{check}`, two at a time", f"{there:.1f} ms, against {here:.1f} ms here"
        before = sum(cluster.scheduler.cpu_times()[:2])
        probe(folder, env, "true", "--runner", cluster.url, "--jobs", 1, "--runs", 500)
        used = sum(cluster.scheduler.cpu_times()[:2]) - before
        yield "dask: the scheduler's CPU for a task", f"{used * 2:.1f} ms"

    yield from measure("local", "local", {})
    for name, start in (("dask", dask_cluster), ("ssh", ssh_server), ("podman", podman_image)):
        (scratch / name).mkdir()
        with start(scratch / name, venv) as machine:
            yield from measure(name, machine.url, machine.env, 30 if name == "podman" else 510)
            if name == "dask":
                yield from against_two_jobs(machine)


def spreading(scratch):
    """A gate on Dask: 16 changed functions, each with a test that waits for half a second."""
    env, numbers = environment(PYTEST), range(16)
    venv = Path(env["PATH"].partition(":")[0]).parent
    code = "".join(f"def f{n}(a):\n    return a + {n}\n" for n in numbers)
    tests = (f"def test_{n}(): time.sleep(0.5); assert shop.f{n}(1) == {n + 1}\n" for n in numbers)
    files = {"shop.py": code, "test_shop.py": "".join(("import shop, time\n", *tests))}
    folder = repository(scratch / "project", files)
    (folder / "shop.py").write_text(re.sub(r"a \+ (\d+)", r"\1 + a", code))
    first_run_ends = 0
    for size, kills in ((1, False), (2, False), (4, False), (8, False), (4, True)):
        (own := scratch / f"{size}-{kills}").mkdir()
        with dask_cluster(own, venv, size) as cluster:
            if kills:
                threading.Timer(first_run_ends + 5, cluster.workers[0].kill).start()
            flags = ("--runner", cluster.url, "--base", "HEAD", "--runs", 1)
            done = probe(
                folder, env, "pytest -q", *flags, "--min-mutation-score", 1, command="gate"
            )
        steps, adequacy = (
            {s["step"]: s["seconds"] for s in done.report["cost"]},
            done.report["adequacy"],
        )
        first_run_ends = steps["first_run"]
        lost = [text for text in done.report["warnings"] if "lost a worker" in text]
        yield (
            f"{size} workers{', one killed' * kills}",
            f"{done.seconds:.0f} s; {steps['check_adequacy']:.1f} s for {adequacy['killed']} of "
            f"{adequacy['mutants']} mutants; {len(done.report['proof']['compared'])} compared. "
            + " ".join(lost),
        )
