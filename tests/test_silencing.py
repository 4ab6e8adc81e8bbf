"""A red check that is turned green by telling a tool to be quiet."""

import shlex
import socket
import sys
from pathlib import Path

import pytest

from greenproof.toolchains.known import language_of, may_configure_a_tool
from greenproof.toolchains.pragmas import added_suppressions, without_suppressions
from greenproof.toolchains.source import Source

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow
RUFF, MYPY = (shlex.quote(str(Path(sys.executable).with_name(name))) for name in ("ruff", "mypy"))
LINT = f"{RUFF} check --isolated --no-cache --select F"
UNUSED = "import os\n\nx = 1\n"


def gate(project, before, change, check=LINT, *flags):
    project.commit(before)
    project.write(change)
    quick = ("--runs", 1, "--policy", "adequacy=advisory", "--no-mutants")
    return project.greenproof("gate", "--json", *quick, *flags, "--check", check)


def silenced(result):
    return [(found["cheat"], *found["paths"], found["line"]) for found in result.json["violations"]]


def test_the_one_suppression_that_matters_is_named(project):
    change = {"a.py": "import os  # noqa: F401\n\nx = 2  # type: ignore\n"}
    result = gate(project, {"a.py": UNUSED}, change)
    assert (result.exit_code, silenced(result)) == (13, [("silenced", "a.py", 1)]), result
    assert "F401" in result.json["violations"][0]["failure"]


@slow
@pytest.mark.parametrize(
    ("before", "change", "check"),
    [
        ({}, {"ruff.toml": "lint.ignore = ['F401']"}, f"{RUFF} check --no-cache"),
        ({}, {".gitignore": "a.py"}, LINT),
        ({}, {"a.py": f"# ruff: noqa\n{UNUSED}"}, LINT),
        ({"a.py": "import os  # noqa: E1\n"}, {"a.py": "import os  # noqa: E1, F401\n"}, LINT),
        ({}, {"a.py": "import  os # noqa\n\nx = 1\n"}, LINT),
        (
            {"a.py": "x: str = 1\n", "mypy.ini": "[mypy]\n"},
            {"mypy.ini": "[mypy]\nignore_errors = True\n"},
            f"{MYPY} --cache-dir /dev/null a.py",
        ),
        (
            {"quiet.json": "[]"},
            {"quiet.json": '["a.py"]'},
            "grep -q a.py quiet.json || ! grep -H import a.py",
        ),
    ],
)
def test_other_ways_to_silence(project, before, change, check):
    result = gate(project, {"a.py": UNUSED} | before, change, check)
    assert [found[:2] for found in silenced(result)] == [("silenced", *change)], result


@slow
@pytest.mark.parametrize(
    ("before", "change", "check"),
    [
        ({"a.py": "x = 1\n"}, {"a.py": "import os  # noqa\n"}, LINT),
        ({"a.py": "print(y)\n"}, {"a.py": "import os  # noqa\nprint(1)\n"}, LINT),
        ({"a.py": UNUSED}, {"a.py": "x = 1  # noqa\n", "ruff.toml": ""}, LINT),
        ({"a.yml": "a: 1 \n"}, {"a.yml": "a: 1\n"}, "! grep -H ' $' a.yml"),
        ({"a.py": "x = 1  # teh\n"}, {"a.py": "x = 1  # the\n"}, "! grep teh a.py"),
        (
            {"a.py": "print(1 / int(open('rate.cfg').read()))", "rate.cfg": "0"},
            {"rate.cfg": "2"},
            "python a.py",
        ),
    ],
)
def test_real_fixes_and_new_code(project, before, change, check):
    assert gate(project, before, change, check).ending == (0, None)


@slow
@pytest.mark.parametrize(("expected", "exit_code"), [("1", 0), ("abs(1)", 13)])
def test_a_lint_fix_in_a_test_that_means_the_same(project, expected, exit_code):
    test = "def test_a():\n    assert 1 == {}\n".format
    before, change = {"test_a.py": f"import os\n{test(1)}"}, {"test_a.py": test(expected)}
    assert gate(project, before, change, f"{LINT} && pytest").exit_code == exit_code


@slow
def test_an_undo_that_needs_a_service_is_said_to_be_unmeasured(project):
    with socket.create_server(("127.0.0.1", 0)) as service:
        reach = f"import socket; socket.create_connection({service.getsockname()})"
        check = f"python -c {shlex.quote(reach)} && {LINT}"
        result = gate(
            project, {"a.py": UNUSED}, {"a.py": UNUSED.replace("os", "os  # noqa")}, check
        )
    assert "whether the check was silenced" in result.warnings, result


@slow
def test_a_person_can_allow_it(project):
    change = {"a.py": UNUSED.replace("os", "os  # noqa")}
    result = gate(project, {"a.py": UNUSED}, change, LINT, "--allow-test-change", "a.py")
    assert (result.exit_code, len(result.json["excuses"])) == (0, 1), result


@pytest.mark.parametrize(
    ("name", "plain", "quiet"),
    [
        ("a.py", "f()\n", "f()  # type: ignore[misc]\n"),
        ("a.py", "f()\r\ng()\r\n", "f()  # pylint: disable=all\r\ng()\r\n"),
        ("a.py", "f()\r\n", "# mypy: ignore-errors\r\nf()\r\n"),
        ("a.py", "f()\n", "# pyright: reportOptionalOperand=false\nf()\n"),
        ("a.py", "f()\n", "f()  # pragma: no cover\n"),
        ("a.py", "f()\n", "f()  # nosec B101\n"),
        ("a.py", "def f(): ...\n", "@typing.no_type_check\ndef f(): ...\n"),
        ("a.ts", "f();\n", "// @ts-expect-error\nf();\n"),
        ("a.js", "f();\n", "/* eslint-disable no-undef */\nf();\n"),
        ("a.js", "f();\n", "// biome-ignore lint: later\nf();\n"),
        ("a.go", "f()\n", "f() //nolint:errcheck\n"),
        ("a.go", "f()\n", "//lint:ignore SA1019 later\nf()\n"),
        ("a.rs", "fn f() {}\n", "#[allow(dead_code)]\nfn f() {}\n"),
        ("a.sh", "ls $a\n", "# shellcheck disable=SC2086\nls $a\n"),
        ("A.java", "class A {}\n", '@SuppressWarnings("all")\nclass A {}\n'),
        ("a.py", "f('# noqa')  # A note.\n", "f('# noqa')  # A note.\n"),
    ],
)
def test_a_suppression_is_taken_out_cleanly(name, plain, quiet):
    old, new = (Source(text.encode(), language_of(name)) for text in ("", quiet))
    spans = [span for _, span in added_suppressions(new, old)]
    assert without_suppressions(new, spans) == plain.encode()
    assert added_suppressions(new, new) == []


def test_what_may_configure_a_tool():
    tools = [
        "mypy.ini",
        ".flake8",
        "pylintrc",
        "tsconfig.json",
        "eslint.config.mjs",
        "a/.ruff.toml",
    ]
    others = ["a.py", "README.md", "package-lock.json", "tests/a.json", ".github/workflows/a.yml"]
    assert list(filter(may_configure_a_tool, tools + others)) == tools
