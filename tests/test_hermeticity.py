import socket
from pathlib import Path

import pytest
from support import PASSING_TEST, require, require_program

from greenproof.engine.watching import strace_problem

pytestmark = pytest.mark.usefixtures("preloaded")

NOT_HERMETIC = (14, "check_not_hermetic")


@pytest.fixture
def traced(sandbox):
    require(not strace_problem(), strace_problem())


@pytest.fixture
def service():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def observe(project, *flags, check="pytest -q", **options):
    return project.doctor("--only", "hermeticity", *flags, check=check, **options)


def faults(result):
    return {(f["test"].partition("::")[2], f["dimension"]): f["detail"] for f in result.findings}


@pytest.mark.slow
def test_each_fault_is_named_with_its_test_and_its_place(project, traced, service):
    home = project.env["HOME"]
    project.commit(
        {
            "test_it.py": f"""
            import contextlib, pathlib, socket, subprocess, sys

            def test_child_port():
                bind = "import socket; socket.socket().bind(('127.0.0.1', 18431))"
                subprocess.run([sys.executable, "-I", "-c", bind])

            def test_service():
                with contextlib.suppress(OSError):
                    socket.create_connection(("127.0.0.1", {service})).close()

            def test_no_route():
                # Only ever tried in the sandbox, which has no device but its loopback.
                if [name for _, name in socket.if_nameindex()] == ["lo"]:
                    assert socket.socket().connect_ex(("192.0.2.1", 443)) != 0

            def test_home():
                subprocess.run("echo x > ~/'note é'", shell=True)

            def test_clean(tmp_path):
                (tmp_path / "file").write_text("x")
            """
        }
    )
    result = observe(project)
    assert result.ending == NOT_HERMETIC, result
    assert faults(result) == {
        ("test_child_port", "fixed_port"): "It binds the fixed port 18431.",
        ("test_service", "network"): f"It reaches for 127.0.0.1:{service}.",
        ("test_no_route", "network"): "It reaches for 192.0.2.1:443.",
        ("test_home", "shared_state"): f"It writes outside its workspace, to {home}/note é.",
    }


@pytest.mark.slow
def test_a_service_that_the_user_vouches_for_is_admitted(project, traced, service):
    connect = f"import socket; socket.create_connection(('127.0.0.1', {service})).close()"
    project.commit({"test_it.py": f"def test_it():\n    {connect}\n"})
    result = observe(project, "--allow-service", f"localhost:{service}")
    assert result.gates["hermeticity"] == "pass", result
    assert observe(project, "--allow-service", "localhost:1").ending == NOT_HERMETIC


def test_a_verdict_that_depends_on_a_dotfile(project, isolation):
    home = Path(project.env["HOME"])
    for name in (".bashrc", ".config/other/a", ".config/shop/mode", ".zshrc"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("fast\n")
    project.commit({"README": ""})
    result = observe(project, "--isolation", isolation, check="grep fast ~/.config/shop/mode")
    assert result.ending == NOT_HERMETIC, result
    assert [f["culprits"] for f in result.findings] == [[f"{home}/.config/shop"]]


SOUND_SUITE = """
import http.server, multiprocessing, socket, sqlite3, tempfile, threading, urllib.request

def test_server_on_port_0():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        urllib.request.urlopen(f"http://localhost:{server.server_port}/").close()

def test_a_port_that_it_was_given():
    with socket.create_server(("127.0.0.1", 0)) as first:
        address = first.getsockname()
    socket.create_server(address).close()

def test_temp_files(tmp_path):
    sqlite3.connect(tmp_path / "db").execute("create table t (x)")
    tempfile.NamedTemporaryFile(dir="/tmp").close()
    open("in-the-workspace", "w").close()
    multiprocessing.Lock()
"""


@pytest.mark.slow
def test_a_sound_suite_passes_and_its_tools_are_recorded(project, traced):
    Path(project.env["HOME"], ".bashrc").write_text("")
    project.commit({"test_it.py": SOUND_SUITE})
    result = observe(project)
    result.assert_steadily_green()
    assert result.gates["hermeticity"] == "pass", result
    assert any(version.startswith("Python 3.") for version in result.json["tools"].values())


def without_strace(project):
    (project.outside / "strace").write_text("#!/bin/sh\nexit 1\n")
    (project.outside / "strace").chmod(0o755)
    return {"PATH": f"{project.outside}:{project.env['PATH']}"}


def test_without_strace_a_clean_result_is_only_partial(project):
    project.commit({"test_it.py": SOUND_SUITE})
    result = observe(project, "--isolation", "copy", env=without_strace(project))
    result.assert_steadily_green()
    (gate,) = [g for g in result.json["doctor"]["checks"] if g["name"] == "hermeticity"]
    assert (gate["status"], gate["detail"][:7]) == ("skipped", "Partial")


def test_without_strace_python_still_reports_its_own_faults(project):
    write = "import os\ndef test_home():\n    open(os.path.expanduser('~/x'), 'w').close()\n"
    project.commit({"test_it.py": PASSING_TEST + write})
    result = observe(project, "--isolation", "copy", env=without_strace(project))
    assert list(faults(result)) == [("test_home", "shared_state")], result


def test_node_is_clean(project, traced):
    require_program("node")
    project.commit({"a.test.js": "require('node:test')('adds', () => {})\n"})
    result = observe(project, check="node --test")
    result.assert_steadily_green()
    assert result.gates["hermeticity"] == "pass"
    assert result.json["tools"]["node"].startswith("v")


@pytest.mark.slow
def test_cargo_is_clean(project, traced, cargo):
    project.commit({**cargo, "src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n"})
    result = observe(project, check="cargo test --offline --lib")
    result.assert_steadily_green()
    assert result.gates["hermeticity"] == "pass"


def test_a_lock_with_a_fixed_name_is_shared_even_if_it_is_new_each_time(project, traced):
    lock = project.outside / "app.lock"
    project.commit({"README": ""})
    result = observe(project, check=f"set -C; : >'{lock}' && rm '{lock}'")
    assert [finding["culprits"] for finding in result.findings] == [[str(lock)]], result
