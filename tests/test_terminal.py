"""The report for a person, in a pipe and on a terminal."""

import os
import pty
from contextlib import suppress

import pytest
from support import finish


def on_a_terminal(project, *args, env):
    ours, theirs = pty.openpty()
    shown = b""
    with project.started([*project.program, *args], env=env, stdout=theirs) as process:
        os.close(theirs)
        # Linux reports the end of a terminal as an error.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        finish(process)
    return shown.decode()


def test_a_piped_report_is_plain_and_names_what_was_skipped(project):
    result = project.doctor("--runs", 10, check="true", as_json=False)
    headline = result.stdout.splitlines()[0]
    assert "10 runs agreed" in headline and "at most 25.9%" in headline, result
    assert "not measured" in headline and "adequacy" in headline
    assert "60 checks" in result.stdout
    assert result.stdout.isascii() and "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(project, env, coloured):
    args = ("probe-check", "--no-adversarial", "--runs", 2, "--", "true")
    shown = on_a_terminal(project, *args, env={"TERM": "xterm", **env})
    assert "2 runs agreed" in shown
    assert ("\x1b[" in shown) == coloured


def test_escapes_and_markup_in_a_test_are_shown_as_text(project):
    project.write_counter()
    source = r"""
        import counter

        def flaky():
            assert counter.tick() % 2, "\x1b]0;title\x07 [bold]loud[/nothing]"

        globals()["test_\x1b[2J[red]"] = flaky
        """
    project.write({"test_a.py": source})
    result = project.count(2, check="pytest", as_json=False)
    assert result.exit_code == 14, result
    assert result.stdout.startswith("Not trusted: ")
    assert r"test_\x1b[2J[red]" in result.stdout and "[bold]loud[/nothing]" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr and "\x07" not in result.stdout


def test_an_error_goes_to_stderr_with_the_checks_own_words(project):
    result = project.count(1, check="pytset", as_json=False)
    assert (result.exit_code, result.stdout) == (40, "")
    assert "not found" in result.stderr and "pytset" in result.stderr
