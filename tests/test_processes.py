"""Whatever the check starts, and however we are stopped, nothing is left behind."""

import signal

import pytest
from support import finish, wait_until


def test_a_background_child_that_holds_the_pipe_is_ended(project, isolation):
    result = project.probe("--runs", 3, "--isolation", isolation, check="sleep 1000 & echo done")
    result.assert_steadily_green()
    assert "left 1 process running" in result.warnings
    project.assert_nothing_left()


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


def test_the_workspace_of_a_killed_call_is_swept_by_the_next(project):
    killed = project.count(1, check="kill -KILL $PPID")
    assert killed.exit_code == -signal.SIGKILL
    assert list(project.temp.iterdir())
    project.count(1, check="true").assert_steadily_green()
    project.assert_nothing_left()
