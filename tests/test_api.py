"""The public Python API, on real runs."""

import json
import os
import re
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from environments import ROOT
from shops import JUNIT_RUNNER
from support import wait_until

from greenproof import GreenproofError, Project

pytestmark = pytest.mark.usefixtures("in_process")

SHOP = "def total(a, b):\n    return a + b\n"
TEST = "import shop, unittest\nclass T(unittest.TestCase):\n def test_a(self): shop.total(1, 2)\n"
UNTESTED = "def total(a, b):\n    return b + a\ndef half(a):\n    return a / 2\n"


SCHEMA = json.loads((ROOT / "docs/schemas/verdict.schema.json").read_text())


def undeclared(value, schema=SCHEMA):
    """The keys that the published schema lacks."""
    schema = next((one for one in schema.get("anyOf", ()) if one.get("type") != "null"), schema)
    schema = SCHEMA["$defs"].get(schema.get("$ref", "").rpartition("/")[2], schema)
    if isinstance(value, list):
        return [key for part in value for key in undeclared(part, schema["items"])]
    if not (isinstance(value, dict) and (keys := schema.get("properties"))):
        return []
    deeper = (key for name in value.keys() & keys for key in undeclared(value[name], keys[name]))
    return [*(value.keys() - keys), *deeper]


def without_times(keys):
    return {name: value for name, value in keys.items() if name not in ("seconds", "cost")}


def test_from_a_thread_it_gives_the_commands_json_and_touches_nothing(project, capfd):
    project.commit({"run.sh": JUNIT_RUNNER, "t/sum.sh": "test ! -e bug"})
    project.write({"bug": "", "t/sum.sh": "true"})

    def state():
        return os.getcwd(), dict(os.environ), list(map(signal.getsignal, signal.valid_signals()))

    before, lines = state(), []
    api = Project(project.root, check="sh run.sh", junit="report.xml", progress=lines.append)
    with ThreadPoolExecutor() as pool:
        verdict = pool.submit(api.gate, runs=2).result()
    assert (state(), capfd.readouterr()) == (before, ("", ""))
    assert (verdict.ok, verdict.exit_code) == (False, 13)
    assert "sum, as it was at the start" in verdict.feedback()
    assert lines
    assert undeclared(verdict.to_json()) == []
    project.greenproof("evidence", "clear")
    flags = ("--json", "--runs", 2, "--junit", "report.xml", "--check", "sh run.sh")
    assert without_times(project.greenproof("gate", *flags).json) == without_times(
        verdict.to_json()
    )


def test_a_doctors_json_keeps_to_the_schema_and_a_red_check_is_a_result(project):
    api = Project(project.root, check=["sh", "-c", "exit 1"])
    verdict = api.doctor(runs=2, no_adversarial=True)
    assert (verdict.ok, verdict.to_json()["probe"]["fails"]) == (False, 2)
    assert undeclared(verdict.to_json()) == []


def test_ids_are_the_same_in_another_folder_and_after_an_edit_above(project):
    def ids(root):
        keys = Project(root, check="python -m unittest", isolation="copy").gate(runs=1).to_json()
        assert undeclared(keys) == []
        entries = (keys["findings"], keys["adequacy"]["uncovered"], keys["adequacy"]["survivors"])
        assert all(entries)
        return [[entry["id"] for entry in part] for part in entries]

    project.commit({"shop.py": SHOP, "test_shop.py": TEST})
    project.write({"shop.py": UNTESTED})
    other = shutil.copytree(project.root, project.outside / "clone")
    (other / "shop.py").write_text(f"# Sums.\n\n{UNTESTED}")
    assert ids(project.root) == ids(other)


def test_cancelling_ends_the_check(project):
    cancel, started = Event(), project.outside / "started"
    api = Project(project.root, check=f"touch {started}; sleep 600", cancel=cancel)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(api.probe)
        wait_until(started.exists)
        cancel.set()
        assert call.result().reason == "interrupted"
    project.assert_nothing_left()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "No check"),
        ({"check": "true", "rnus": 3}, "runs"),
        ({"check": "true", "runs": 0}, "--runs"),
        ({"check": "true", "timeout": "soon"}, "--timeout"),
        ({"check": "true", "progress": 3}, "function"),
        ({"check": "no-such-program", "runs": 1}, "not found"),
    ],
)
def test_bad_input_raises(project, options, words):
    with pytest.raises(GreenproofError, match=words):
        Project(project.root).probe(**options)


def test_importing_the_package_imports_nothing_else(project):
    script = "import sys; a = {*sys.modules}; import greenproof; print({*sys.modules} - a)"
    assert project.execute([sys.executable, "-c", script]).stdout == "{'greenproof'}\n"


@pytest.mark.slow
def test_the_manuals_agent_loop_runs(project):
    example = ROOT / "examples/agent_loop.py"
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    assert example.read_text() in blocks
    test = "import shop\ndef test_total(): assert shop.total(1, 2) == 3\n"
    project.commit({"shop.py": SHOP.replace("+", "-"), "test_shop.py": test})
    agent = "if grep -q test_total; then sed -i 's/a - b/a + b/' shop.py; else echo >>shop.py; fi"
    done = project.execute([sys.executable, example, agent, "Mend the sum."])
    assert (done.exit_code, done.stdout) == (0, "Turn 1: check_failed\nTurn 2: done\n"), done
    done = project.execute([sys.executable, "-c", blocks[0]])
    assert (done.exit_code, done.stdout) == (0, ""), done
