"""The verdict on a project whose tests use a service. The server here stands for a database."""

import json
import socketserver
import sys
import threading

import pytest
from confining import limit
from support import require_program

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow

SHOP = "def total(a, b):\n    return a + b\n"
UNIT = "from shop import total\ndef test_total():\n    assert total(1, 2) == 3\n"
COUNT = "from db import ask\ndef test_count():\n    assert ask('count') == 5\n"
PURGE = """
    from db import ask
    def purge(dry_run):
        count = ask("count")
        if dry_run:
            return count
        {}
        return count
    """
DRY_RUN = "from purge import purge\ndef test_dry_run():\n    assert purge(True) == 5\n"


class Database(socketserver.TCPServer):
    rows = 5

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.name = f"localhost:{self.port}"
        self.line = f'disposable_services: ["{self.name}"]'

    def finish_request(self, link, _):
        self.rows *= not link.recv(99).startswith(b"drop")
        link.sendall(b"%d" % self.rows)


@pytest.fixture
def database(project):
    with Database() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        client = f"""
            import socket
            ADDRESS = ("127.0.0.1", {server.port})
            def ask(query):
                with socket.create_connection(ADDRESS) as link:
                    link.sendall(query.encode())
                    return int(link.recv(9))
            """
        project.commit({"db.py": client, "shop.py": SHOP, "test_shop.py": UNIT})
        project.commit({"test_db.py": COUNT, ".gitignore": "__pycache__"})
        yield server
        server.shutdown()


@pytest.fixture(params=["overlay", pytest.param("landlock", marks=slow)])
def means(project, request):
    limit(project, request, request.param)


def gate(project, *flags):
    return project.greenproof(
        "gate", "--json", "--runs", 1, "--k", 2, *flags, "--check", "pytest -q"
    )


def test_a_mutant_of_a_dry_run_guard_keeps_the_rows(project, database, means):
    project.write({"purge.py": PURGE.format("ask('drop')"), "test_purge.py": DRY_RUN})
    result = gate(project)
    assert (result.exit_code, database.rows, result.json["adequacy"]["killed"]) == (0, 5, 0), result
    assert result.json["adequacy_status"]["status"] == "skipped"
    assert "Not measured: " in result.warnings and database.line in result.warnings


@slow
def test_a_disposable_service_is_reached_once_the_base_says_so(project, database, means):
    policy = {"greenproof.yml": f"policy:\n  {database.line}\n"}
    project.commit(policy)
    project.write({"purge.py": PURGE.format("return 0"), "test_purge.py": DRY_RUN})
    result = gate(project)
    assert (result.exit_code, result.json["adequacy_status"]["status"]) == (0, "pass"), result
    assert "Not measured" not in result.warnings


@slow
def test_a_change_cannot_call_a_service_disposable(project, database):
    project.write({"purge.py": PURGE.format("ask('drop')"), "test_purge.py": DRY_RUN})
    project.write({"greenproof.yml": f"policy:\n  {database.line}\n"})
    assert database.line in gate(project).warnings
    assert database.rows == 5


@slow
@pytest.mark.parametrize(
    ("program", "harm"),
    [
        ("bash", "run(['bash', '-c', 'echo drop >/dev/tcp/127.0.0.1/PORT'])"),
        ("node", "run(['node', '-e', 'net.connect(PORT, `127.0.0.1`).end(`drop`).resume()'])"),
        ("env", "run(['env', '-i', sys.executable, '-c', 'import db; db.ask(\"drop\")'])"),
    ],
)
def test_a_mutant_that_alone_reaches_for_it_is_no_kill(project, database, means, program, harm):
    require_program(program)
    source = f"""
        import sys
        from subprocess import check_call as run
        def purge(dry_run):
            if dry_run:
                return
            {harm.replace("PORT", str(database.port))}
        """
    test = "from purge import purge\ndef test_dry_run():\n    assert purge(True) is not False\n"
    project.write({"purge.py": source, "test_purge.py": test})
    result = gate(project)
    assert (database.rows, result.json["adequacy"]["killed"]) == (5, 0), result
    assert database.line in result.warnings


def test_an_old_test_that_needs_it_is_not_measured_and_not_blamed(project, database, means):
    project.commit({"test_db.py": f"{COUNT}    ask('drop')\n"})
    project.write({"test_db.py": COUNT})
    result = gate(project, "--no-mutants")
    assert (result.ending, database.rows) == ((30, "isolation_unsatisfiable"), 5), result
    assert database.line in result.json["violations"][0]["detail"]


@slow
def test_a_weakened_test_that_does_not_need_it_is_still_caught(project, database):
    project.write({"shop.py": SHOP.replace("+", "*"), "test_shop.py": UNIT.replace("3", "2")})
    result = gate(project)
    assert result.exit_code == 13, result
    assert [found["test"] for found in result.json["violations"]] == ["test_shop.py::test_total"]


@slow
def test_a_test_that_skips_without_it_cannot_be_weakened_unseen(project, database):
    skips = "import db, pytest\ndef test_count():\n    try: n = db.ask('count')\n"
    skips += "    except OSError: pytest.skip()\n    assert n == {}\n"
    project.commit({"test_db.py": skips.format(6)})
    project.write({"test_db.py": skips.format(5)})
    assert gate(project).exit_code == 30


@slow
def test_code_whose_tests_do_not_need_it_is_measured(project, database, means):
    project.write({"shop.py": SHOP.replace("a + b", "b + a")})
    result = gate(project)
    assert (result.exit_code, result.json["adequacy_status"]["status"]) == (0, "pass"), result


@slow
def test_a_new_test_beside_one_that_needs_it_is_not_blocked(project, database):
    project.write({"test_db.py": f"{COUNT}def test_more():\n    assert ask('count')\n"})
    result = project.greenproof("gate", "--runs", 1, "--check", "pytest -q")
    assert result.exit_code == 0 and "not measured: the old tests" in result.stdout, result


@slow
@pytest.mark.parametrize(
    "server",
    [
        "socketserver.TCPServer(('127.0.0.1', 0), Handler)",
        "socketserver.UnixStreamServer(os.path.relpath(tmp_path / 's', tmp_path), Handler)",
    ],
)
def test_a_server_that_the_test_starts_kills_mutants(project, means, server):
    test = f"""
        import os, socket, socketserver, threading
        from shop import total
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                self.request.sendall(str(total(1, 2)).encode())
        def test_total(tmp_path, monkeypatch):
            monkeypatch.chdir(tmp_path)
            with {server} as server, socket.socket(server.address_family) as link:
                link.connect(server.server_address)
                server.handle_request()
                assert link.recv(9) == b"3"
        """
    project.commit({"shop.py": SHOP, "test_shop.py": test})
    project.write({"shop.py": SHOP.replace("a + b", "b + a")})
    result = gate(project)
    assert (result.exit_code, result.json["adequacy_status"]["status"]) == (0, "pass"), result
    assert "Not measured" not in result.warnings


@slow
def test_a_denied_test_is_not_red_at_the_base_and_another_still_is(project, database):
    project.commit({"test_old.py": "def test_old():\n    assert False\n"})
    project.write({"db.py": (project.root / "db.py").read_text().replace("int(", "-int(")})
    result = gate(project)
    was_red = {red["test"]: red["red_on_base"] for red in result.json["red"]}
    assert was_red == {"test_db.py::test_count": False, "test_old.py::test_old": True}, result
    assert result.exit_code == 1 and database.line in result.warnings


@slow
def test_the_hook_tells_the_person_and_lets_the_agent_stop(project, database):
    project.write({"purge.py": PURGE.format("ask('drop')"), "test_purge.py": DRY_RUN})
    event = json.dumps({"cwd": str(project.root)})
    hook = f"echo '{event}' | {sys.executable} -m greenproof hook claude-stop --check pytest"
    answer = json.loads(project.shell(hook).stdout)
    assert "decision" not in answer and database.line in answer["systemMessage"]


@slow
def test_a_shifted_clock_keeps_the_rows_and_still_finds_a_date_fault(project, database, faketime):
    expire = "import db, time\ndef test_expire():\n    time.time() < {} or db.ask('drop')\n"
    weekday = "import datetime\ndef test_day():\n    assert datetime.date.today().year == {}\n"
    now = int(project.shell("date +%s").stdout)
    year = project.shell("date +%Y").stdout
    project.commit({"test_e.py": expire.format(now + 86400), "test_d.py": weekday.format(year)})
    result = project.perturb("clock", check="pytest -q", runs=1)
    dated = [found["test"] for found in result.findings if found["dimension"] == "clock"]
    assert (dated, database.rows) == (["test_d.py::test_day"], 5), result
    assert "unknown" not in result.causes.values() and database.line in result.warnings


@slow
@pytest.mark.parametrize(
    "command",
    [
        ("backtest", "--last", 1, "--runs", 1, "--k", 2),
        ("revert-control", "--k", 2, "--runner-b", "copy", "--test", "test_db.py::test_count"),
    ],
)
def test_a_command_that_runs_old_trees_prints_the_line(project, database, command):
    project.commit({"test_db.py": f"{COUNT}    ask('drop')\n"})
    project.commit({"test_db.py": COUNT})
    result = project.greenproof(*command, "--json", "--check", "pytest -q")
    assert json.dumps(database.line)[1:-1] in result.stdout and database.rows == 5, result


@slow
def test_where_nothing_confines_no_such_code_runs(project, request):
    limit(project, request, "nothing")
    ran = project.outside / "ran"
    spy = f"{UNIT}    open({str(ran)!r}, 'w')\n"
    project.commit({"shop.py": SHOP, "test_shop.py": spy})
    project.write({"shop.py": SHOP.replace("a + b", "b + a"), "test_shop.py": UNIT})
    result = gate(project)
    assert result.exit_code == 30 and not ran.exists(), result
    assert "cannot be confined on this machine" in result.warnings
    assert result.json["adequacy_status"]["status"] == "skipped"
