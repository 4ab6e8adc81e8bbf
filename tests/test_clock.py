"""Shifting the clock reaches the check, harms no sound test, and says when it cannot be done."""

import time
from pathlib import Path

import pytest
from support import require_program

from greenproof.engine.trial import find_faketime

pytestmark = pytest.mark.usefixtures("preloaded")

EXPIRY = int(time.time()) + 300 * 86400


@pytest.mark.slow
def test_a_suite_that_sleeps_waits_and_reads_file_times_stays_clean(project):
    project.commit(
        {
            "test_a.py": """
                import asyncio, os, queue, subprocess, sys, threading, time
                import pytest
                def test_sleep():
                    start = time.monotonic()
                    time.sleep(0.01)
                    assert time.monotonic() - start > 0.009
                def test_waits():
                    event = threading.Event()
                    assert not event.wait(0.01)
                    threading.Timer(0.01, event.set).start()
                    assert event.wait(100)
                    with pytest.raises(queue.Empty):
                        queue.Queue().get(timeout=0.01)
                    asyncio.run(asyncio.sleep(0.01))
                def test_new_file(tmp_path):
                    (tmp_path / "new").touch()
                    assert abs((tmp_path / "new").stat().st_mtime - time.time()) < 100
                    assert abs(os.path.getmtime(tmp_path / "new") - time.time()) < 100
                def test_aged_file(tmp_path):
                    (tmp_path / "old").touch()
                    then = int(time.time()) - 3600
                    os.utime(tmp_path / "old", (then, then))
                    assert os.path.getmtime(tmp_path / "old") == then
                def test_child():
                    child = [sys.executable, "-c", "import time; print(time.time())"]
                    assert abs(float(subprocess.check_output(child)) - time.time()) < 100
                """
        }
    )
    result = project.perturb(check="pytest")
    result.assert_steadily_green()
    assert result.json["dimensions"]["clock"] == "held", result
    assert "clock" not in result.warnings


@pytest.mark.slow
def test_a_clock_that_the_shim_cannot_reach_is_not_the_checks_fault(project):
    project.commit(
        {
            "check.py": """
                import sqlite3, time
                (now,) = sqlite3.connect(":memory:").execute("SELECT strftime('%s')").fetchone()
                assert abs(int(now) - time.time()) < 3600
                """
        }
    )
    result = project.perturb("clock", check="python check.py")
    result.assert_steadily_green()
    assert "fails under any clock shift" in result.warnings


@pytest.mark.slow
@pytest.mark.usefixtures("faketime")
@pytest.mark.parametrize(
    ("dimension", "condition"),
    [
        ("clock", f"Date.now() / 1000 > {EXPIRY}"),
        ("timezone", "new Date().getTimezoneOffset() % 60 != 0"),
    ],
    ids=["clock", "timezone"],
)
def test_a_fault_of_a_node_check(project, dimension, condition):
    require_program("node")
    project.commit({"check.js": f"setTimeout(() => process.exit(Number({condition})), 5)"})
    result = project.perturb("clock", "timezone", check="node check.js", env={"TZ": "UTC"})
    assert result.causes == {"": dimension}, result
    project.assert_reproduces(result)


@pytest.mark.parametrize("check", ["python -I check.py", "python -c pass && node check.js"])
def test_a_clock_that_was_not_shifted_is_never_said_to_have_held(project, check):
    require_program("node")
    project.commit(
        {
            "check.py": f"import time\nassert time.time() < {EXPIRY}",
            "check.js": f"process.exit(Number(Date.now() / 1000 > {EXPIRY}))",
        }
    )
    result = project.perturb("clock", check=check)
    assert result.json["dimensions"]["clock"] in ("broke", "not_applied"), result


@pytest.mark.slow
@pytest.mark.usefixtures("sandbox", "faketime")
def test_without_libfaketime_the_report_says_to_install_it(project):
    project.commit({"a": "1"})
    hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", Path(find_faketime()).parent]
    with_library, project.program = project.program, [*hidden, *project.program]
    flags = ("--isolation", "copy")
    result = project.perturb("clock", flags=flags, check="true")
    assert result.json["dimensions"]["clock"] == "not_applied"
    assert "Install libfaketime" in result.json["dimension_details"]["clock"]

    # Following the advice must work, though the first answer is stored.
    project.program = with_library
    assert project.perturb("clock", flags=flags, check="true").json["dimensions"]["clock"] == "held"


def test_the_clock_of_a_go_program_is_out_of_reach(project):
    project.commit({"bin/go": "#!/bin/sh\n"})
    result = project.perturb("clock", check="bin/go test ./...")
    assert result.json["dimensions"]["clock"] == "not_applied"
    assert "Go program" in result.json["dimension_details"]["clock"]
