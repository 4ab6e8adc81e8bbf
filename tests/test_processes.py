"""Whatever the check starts, and however we are stopped, nothing is left behind."""

import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from support import finish, wait_until

from greenproof.engine.remote import processes
from greenproof.engine.time_limit import waits
from greenproof.engine.workspaces.base import Launch
from greenproof.guest.plan import EVENTS_FILE, RUN_VARIABLE
from greenproof.toolchains.known import BUILDERS


@pytest.mark.slow
def test_a_background_child_that_holds_the_pipe_is_ended(project, isolation):
    result = project.probe("--runs", 3, "--isolation", isolation, check="sleep 1000 & echo done")
    result.assert_steadily_green()
    assert "left 1 process running" in result.warnings
    project.assert_nothing_left()


@pytest.mark.slow
def test_a_daemon_that_left_the_process_group_is_ended(project, isolation):
    daemon = "import subprocess; subprocess.Popen(['sleep', '1000'], start_new_session=True)"
    result = project.probe("--runs", 2, "--isolation", isolation, check=f'python -c "{daemon}"')
    result.assert_steadily_green()
    project.assert_nothing_left()


def test_a_check_that_reads_stdin_or_closes_stdout_does_not_hang(project):
    project.count(2, check="cat; exec >&- 2>&-; sleep 0.1").assert_steadily_green()


def interrupt(project, number, *flags):
    """Let 20 runs pass, and send the signal while a later one hangs."""
    calls, hanging = project.outside / "calls", project.outside / "hanging"
    check = f"echo >>{calls}; test $(wc -l <{calls}) -le 20 || {{ touch {hanging}; sleep 1000; }}"
    argv = [*project.program, "probe-check", "--no-adversarial", "--runs", 1000, *flags]
    with project.started([*argv, "--check", check]) as process:
        wait_until(lambda: hanging.exists() or process.poll() is not None)
        process.send_signal(number)
        return finish(process)


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupt_gives_the_result_so_far(project, isolation, number, exit_code):
    result = interrupt(project, number, "--json", "--isolation", isolation)
    assert result.ending == (exit_code, "interrupted"), result
    assert 0 < result.json["runs"] <= 20
    assert result.probe["flake_count"] == 0 and not result.probe["certified"]
    project.assert_nothing_left()


def test_a_signal_that_lands_in_a_finalizer_is_not_lost(project):
    script = """if 1:
        import signal, time, weakref
        from greenproof.cli.interrupts import Interrupts
        with Interrupts() as interrupts, interrupts.allowed():
            weakref.finalize(set(), signal.raise_signal, signal.SIGINT)
            time.sleep(100)
        """
    assert "Interrupted" in project.execute([sys.executable, "-c", script]).stderr.splitlines()[-1]


def test_an_interrupt_is_reported_to_a_person(project):
    result = interrupt(project, signal.SIGINT)
    assert result.stdout.startswith("Interrupted: "), result
    assert "Traceback" not in result.stderr


def test_an_interrupt_during_setup(project):
    begun = project.outside / "begun"
    flags = ("--json", "--setup", f"touch {begun}; sleep 1000", "--check", "true")
    with project.started([*project.program, "doctor", *flags]) as process:
        wait_until(lambda: begun.exists() or process.poll() is not None)
        process.terminate()
        result = finish(process)
    assert result.ending == (143, "interrupted"), result
    assert "pass" not in result.gates.values()
    project.assert_nothing_left()


def wait_until_nothing_is_left(project):
    wait_until(lambda: not project.survivors() and not list(project.temp.iterdir()))


@pytest.mark.parametrize("role", ["--check", "--setup", "--exec"])
def test_a_kill_of_our_whole_group_leaves_nothing(project, role):
    begun = project.outside / "begun"
    daemon = "import subprocess; subprocess.Popen(['sleep', '1000'], start_new_session=True)"
    # The daemon is known only by its variables, and the last sleep only by its group.
    hang = f"python -c \"{daemon}\"; exec env -i HOME=$HOME sh -c ': >{begun}; exec sleep 1000'"
    flags = {"--exec": "true", "--check": "test -e done", "--runs": 1, role: hang}
    leader = "import os, sys; os.setsid(); os.execv(sys.argv[1], sys.argv[1:])"
    argv = [sys.executable, "-c", leader, *project.program, "run", "--no-adversarial"]
    project.commit({"a": ""})
    with project.started([*argv, *(word for pair in flags.items() for word in pair)]) as process:
        wait_until(lambda: begun.exists() or process.poll() is not None)
        os.killpg(process.pid, signal.SIGKILL)
        assert finish(process).exit_code == -signal.SIGKILL
    wait_until_nothing_is_left(project)


def test_a_workspace_that_no_watchdog_removed_is_swept_by_the_next_call(project):
    (project.temp / "gp-left").mkdir()
    (project.temp / "gp-left/greenproof.lock").touch()
    project.count(1, check="true").assert_steadily_green()
    project.assert_nothing_left()


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_during_the_imports_is_answered(project, number, exit_code):
    script = f"""
import os, sys
def on_event(event, details):
    if event == "import" and details[0] == "typer":
        os.kill(os.getpid(), {number})
sys.addaudithook(on_event)
from greenproof.__main__ import main
sys.exit(main())
"""
    project.program = [sys.executable, "-c", script]
    result = project.probe(check="sleep 1000")
    assert result.ending == (exit_code, "interrupted"), result
    assert "Traceback" not in result.stderr
    wait_until_nothing_is_left(project)


def test_importing_the_package_loads_nothing_else(project):
    script = "import sys; old = set(sys.modules); import greenproof; print(set(sys.modules) - old)"
    assert project.execute([sys.executable, "-c", script]).stdout == "{'greenproof'}\n"


def with_patience(*statements):
    """Have greenproof wait for a teardown for longer than any busy machine needs."""
    lines = [
        "from greenproof.__main__ import main",
        "from greenproof.cli import interrupts; from greenproof.engine import reaper",
        "assert interrupts._CLEAN_UP_SECONDS and reaper.SECONDS_AFTER_SIGINT",
        "interrupts._CLEAN_UP_SECONDS = 1000",
        "reaper.SECONDS_AFTER_SIGINT = (1000, 1000)",
        *statements,
        "raise SystemExit(main())",
    ]
    return [sys.executable, "-c", "\n".join(lines)]


def gate_with_teardown(project, teardown):
    """The words of a gate whose check holds a database and hangs, and that database."""
    database = project.outside / "database"
    project.commit({"a": ""})
    check = f"""
        import pathlib, time
        database = pathlib.Path({str(database)!r})
        try:
            database.touch()
            while True:
                time.sleep(0.01)
        finally:
            {teardown}
        """
    project.write({"check.py": check})
    return ["gate", "--check", "python check.py"], database


def test_a_terminated_gate_lets_the_check_tear_down_and_prints_its_result(project, isolation):
    words, database = gate_with_teardown(project, "print('x' * 10**6); database.unlink()")
    with project.started([*with_patience(), *words, "--isolation", isolation]) as process:
        wait_until(lambda: database.exists() or process.poll() is not None)
        process.terminate()
        result = finish(process)
    assert (result.exit_code, result.stdout.split(":")[0]) == (143, "Interrupted"), result
    assert not database.exists()
    project.assert_nothing_left()


def test_a_second_signal_ends_the_wait_for_a_teardown(project):
    words, database = gate_with_teardown(project, "time.sleep(1000)")
    with project.started([*with_patience(), *words, "--json"]) as process:
        wait_until(lambda: database.exists() or process.poll() is not None)
        wait_until(lambda: process.terminate() or process.poll() is not None)
        assert finish(process).json["halt_reason"] == "interrupted"
    wait_until_nothing_is_left(project)


def test_a_signal_during_a_long_clean_up_keeps_the_result(project):
    project.program = with_patience(
        "import os, time",
        "from greenproof.engine.workspaces import scratch",
        "assert scratch.remove",
        "scratch.remove = lambda _: (os.kill(os.getpid(), 15), time.sleep(1000))",
    )
    project.count(1, check="true").assert_steadily_green()
    wait_until_nothing_is_left(project)


def test_a_child_heeds_sigint_though_the_caller_ignores_it(project):
    script = """
import pathlib, signal, sys, threading
from greenproof.engine.remote.processes import Processes
from greenproof.engine.workspaces.base import Launch
signal.signal(signal.SIGINT, signal.SIG_IGN)
launch = Launch(["/bin/sh", "-c", "kill -INT $$"], pathlib.Path(), {})
threading.Thread(target=lambda: print(Processes().run("", launch, 1000, "^cc1")[0])).start()
"""
    assert project.execute([sys.executable, "-c", script]).stdout == "130\n"


def test_what_a_stopped_run_reports_is_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "SECONDS_AFTER_SIGINT", (1000,))
    events, worker = tmp_path / EVENTS_FILE, processes.Processes()
    check = (
        f"trap 'echo passed >>{EVENTS_FILE}; echo torn down; exit' INT; "
        f"echo started >{EVENTS_FILE}; : >begun; while :; do sleep 0.01; done"
    )
    launch = Launch(["/bin/sh", "-c", check], tmp_path, os.environ | {RUN_VARIABLE: str(tmp_path)})
    with ThreadPoolExecutor() as pool:
        run = pool.submit(worker.run, "lane", launch, 1000, "^cc1")
        wait_until((tmp_path / "begun").exists)
        worker.end("lane")
    assert run.result()[:2] == (None, b"torn down\n")
    assert events.read_text() == "started\n"


@pytest.mark.parametrize(("name", "is_timed"), [("cc1", False), ("shop.test", True)])
def test_a_time_limit_stands_still_while_a_compiler_runs(name, is_timed):
    argv, looks = [f"/usr/lib/{name}", "600"], 0
    with subprocess.Popen(argv, executable="/bin/sleep", start_new_session=True) as process:
        wait_until(lambda: psutil.Process(process.pid).cmdline() == argv)
        for seconds in itertools.islice(waits(0.01, process.pid, BUILDERS.pattern), 5):
            time.sleep(seconds)
            looks += 1
        process.kill()
    assert looks == (1 if is_timed else 5)
