"""The value of a secret variable is in nothing that we print or store."""

import base64
import json
import sqlite3
import zlib
from contextlib import closing, suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenproof.engine.process import Output
from greenproof.model.request import Part
from greenproof.model.secrets import Secrets
from greenproof.repo.stored import state_folder

KEY = "sk-4f9aQ27bLm03xZ81vTe6Wd5c07e"
LABEL = "<secret:API_TOKEN>"
PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n-----END KEY-----"


@pytest.mark.parametrize(
    ("name", "value", "text", "expected"),
    [
        ("API_TOKEN", KEY, f"a{KEY}b {KEY}{KEY}", f"a{LABEL}b {LABEL}{LABEL}"),
        ("API_TOKEN", f"{KEY}\n", f"is {KEY}.", f"is {LABEL}."),
        ("API_TOKEN", KEY, "'Bearer sk-4f...c07e'", "'Bearer ***...***'"),
        ("API_TOKEN", KEY, f"- {KEY[5:14]}", "- ***"),
        ("API_TOKEN", "hunter2", "pw=hunter2", f"pw={LABEL}"),
        ("API_TOKEN", "swordfish", "'swordfish' in swordfish.py", f"'{LABEL}' in swordfish.py"),
        ("API_TOKEN", 'pä"s\\9', json.dumps('pä"s\\9'), '"***"'),
        ("API_TOKEN", KEY, base64.b64encode(f"me:{KEY}".encode()).decode(), "bWU6***"),
        ("PRIVATE_KEY", PEM, "> MIIEvQIBADANBgkqhkiG9w0B <", "> *** <"),
        ("STRIPE_KEY", KEY, KEY, "<secret:STRIPE_KEY>"),
        ("DB", "pg://me:p%40ss9word@db/shop", "p@ss9word at db/shop", "*** at db/shop"),
        ("DB", "redis://:a7@Bc/d9@db", "redis://:a7@Bc/d9@db", "redis://:<secret:DB>@db"),
        ("DB", "Server=db;Password=x81vTe6W;", "x81vTe6W", "<secret:DB>"),
    ],
)
def test_a_secret_is_masked_however_it_is_spelled(name, value, text, expected):
    assert Secrets({name: value}).mask(text) == expected


@pytest.mark.parametrize(
    "env",
    [
        {"TOKEN": "1", "API_KEY": "true", "SECRET": "", "MAX_TOKENS": "100000"},
        {"POSTGRES_PASSWORD": "postgres", "DB": "pg://shopfront:shopfront@db/x"},
        {"DB_PASSWORD": "shopfront", "PWD": "/home/me/shopfront"},
        {"SORT_KEY": "created_at", "TOKEN_FILE": "/run/token.txt", "AWS_CREDENTIALS": "/usr/bin"},
        {"SECRET_KEY": "insecure-password-for-testing", "URL": "http://localhost:8000/"},
    ],
)
def test_ordinary_output_is_left_alone(env):
    text = (
        "1 passed: true 100000 postgres shopfront created_at /run/token.txt /usr/bin "
        "insecure password for testing http://localhost:8000/"
    )
    assert Secrets(env).mask(text) == text


@given(cuts=st.lists(st.integers(0, 80), max_size=6))
def test_it_makes_no_difference_where_a_pipe_cuts(tmp_path, cuts):
    data, ends = f"a {KEY}\n\xff{KEY}".encode("latin-1"), [0, *sorted(cuts), 99]
    with closing(Output(tmp_path / "log", (), (), Secrets({"API_TOKEN": KEY}))) as output:
        for start, end in pairwise(ends):
            output.write(Part.STDOUT, data[start:end])
    assert output.log.read_bytes() == data.replace(KEY.encode(), LABEL.encode())


def test_git_ignores_the_logs_that_version_0_1_left_among_the_records(project):
    project.commit()
    old = {
        ".gitignore": "*\n!/records/\n!/records/**\n",
        "records/1.json": "",
        "records/logs/1/a": "",
    }
    project.write({f".greenproof/{name}": text for name, text in old.items()})
    state_folder(project.root)
    assert project.git("status", "--porcelain", "-uall") == "?? .greenproof/records/1.json"


def everything(project, *results):
    """What was printed and stored, with the databases unpacked."""
    found = [f"{result.stdout}{result.stderr}".encode() for result in results]
    for path in (*project.root.rglob("*"), *project.outside.iterdir()):
        found += [path.read_bytes()] if path.is_file() else []
        if path.suffix == ".sqlite":
            with closing(sqlite3.connect(path)) as database:
                for (table,) in database.execute("SELECT tbl_name FROM sqlite_master").fetchall():
                    for cell in sum(database.execute(f"SELECT * FROM {table}"), ()):
                        with suppress(TypeError, zlib.error):
                            found.append(zlib.decompress(cell))
    return b"\n".join(found).decode(errors="replace")


def assert_kept(project, *results):
    text = everything(project, *results)
    assert LABEL in text
    assert [piece for at in range(len(KEY) - 7) if (piece := KEY[at : at + 8]) in text] == []


@pytest.fixture
def broken(project):
    test = """
        import os, pytest, api
        @pytest.mark.parametrize("token", [os.environ.get("API_TOKEN", "none")])
        def test_header(token):
            print(token)
            assert api.header(token) == "Bearer " + token
        """
    project.commit({"api.py": "def header(t):\n    return 'Bearer ' + t\n", "test_api.py": test})
    project.write({"api.py": "def header(t):\n    return 'Token ' + t\n"})
    project.env["API_TOKEN"] = KEY
    return project


@pytest.mark.slow
def test_the_gate_and_its_reports(broken):
    out, check = broken.outside, ("--check", f"SPELLED={KEY} pytest")
    reports = ("--html", out / "a.html", "--junit-out", out / "a.xml", "--format", "github")
    flags = ("--runs", 2, "--k", 2, "--runner-b", "copy", *reports, *check)
    gate = broken.greenproof("gate", "--json", *flags, env={"GITHUB_STEP_SUMMARY": f"{out}/a.md"})
    (red,) = gate.json["red"]
    assert (red["test"], red["decision"]) == (
        f"test_api.py::test_header[{LABEL}]",
        "STABLE_PATCH_FAIL",
    )
    again = broken.greenproof("rerun", "--test", red["test"], "--check", gate.json["check"])
    assert again.exit_code == 1, again
    assert_kept(broken, gate, again, broken.greenproof("history", "show"))
    assert ".log" not in broken.git("status", "--porcelain", "-uall")


@pytest.mark.slow
def test_the_hook(broken):
    event = json.dumps({"cwd": str(broken.root)})
    hook = f"{broken.program[0]} -m greenproof hook claude-stop --check pytest"
    result = broken.shell(f"echo '{event}' | {hook}")
    assert result.json["decision"] == "block", result
    assert_kept(broken, result)


@pytest.mark.slow
def test_a_loop_that_is_resumed_and_replayed(project):
    project.commit({"README": ""})
    project.env["API_TOKEN"] = KEY
    agent = f'echo {KEY}; cp "$GREENPROOF_FEEDBACK" {project.outside}; '
    agent += "test -e one && touch two; touch one"
    check = f'echo {KEY}; test {KEY} = "$API_TOKEN" && test -e two'
    flags = ("--no-adversarial", "--only", "determinism", "--isolation", "copy", "--runs", 2)
    first = project.greenproof("run", "--once", "--exec", agent, "--check", check, *flags)
    second = project.greenproof("run", "--resume", "--json")
    replay = project.greenproof("replay")
    assert (first.exit_code, second.exit_code, replay.exit_code) == (12, 0, 0), (first, second)
    assert_kept(project, first, second, replay)
