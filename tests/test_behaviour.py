"""Old and new code side by side, end to end."""

import json
import sys

import pytest

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow
ENDS = "def ends(values):\n    return min(values), max(values)\n"
SWAPPED = "def ends(values):\n    return max(values), min(values)\n"
LOOSE = "from lib import *\ndef test_ends(): assert sorted(ends([4, 9, 2])) == [2, 9]\n"


def gate(project, before, change, *flags, check="python -m pytest", as_json=True):
    project.commit({".gitignore": "__pycache__\n.pytest_cache\n", **before})
    project.write(change)
    return project.greenproof("gate", "--runs", 1, *["--json"] * as_json, *flags, "--check", check)


def compare(project, old, new, tests, *flags):
    before = {"lib.py": old, "test_lib.py": f"from lib import *\n{tests}"}
    return gate(project, before, {"lib.py": new}, "--policy", "adequacy=advisory", *flags)


def table(result):
    return [(d["call"], d["old"], d["new"], d["pinned"]) for d in result.json["proof"]["behaviour"]]


def test_an_unnoticed_difference_is_shown_everywhere(project):
    page, summary = project.outside / "page.html", project.outside / "summary.md"
    project.env |= {"GITHUB_STEP_SUMMARY": str(summary)}
    before, flags = {"lib.py": ENDS, "test_lib.py": LOOSE}, ("--html", page, "--format", "github")
    result = gate(project, before, {"lib.py": SWAPPED}, *flags, as_json=False)
    assert result.exit_code == 0, result
    assert "1 function behaves differently, and no test notices." in result.stdout
    assert "ends([4, 9, 2]) was (2, 9) now (9, 2) no test notices" in " ".join(
        result.stdout.split()
    )
    assert "<code>(9, 2)</code>" in page.read_text()
    assert "| `ends([4, 9, 2])` | `(2, 9)` | `(9, 2)` | no test notices |" in summary.read_text()


@slow
@pytest.mark.parametrize(
    ("test", "policy", "exit_code"),
    [
        ("", "strict", 15),
        ("def test_one(): assert ends([5]) == (5, 5)", "balanced", 15),
        ("def test_one(): assert ends([5]) == (5, 5)", "advisory", 0),
        ("def test_other(): assert True", "balanced", 0),
        ("def test_two(): assert ends([5, 6]) == (6, 5)", "strict", 0),
    ],
)
def test_what_a_difference_blocks(project, test, policy, exit_code):
    change = {"lib.py": SWAPPED, "test_lib.py": LOOSE + test}
    before = {"lib.py": ENDS, "test_lib.py": LOOSE}
    assert gate(project, before, change, "--policy", f"adequacy={policy}").exit_code == exit_code


@slow
def test_a_difference_that_shows_only_nearby_is_the_same_each_time(project):
    old = "def is_free(total):\n    return total > 5000\n"
    result = compare(project, old, old.replace(">", ">="), "def test_a(): assert is_free(7300)")
    assert table(result) == [("is_free(5000)", "False", "True", False)]
    flags = ("--json", "--runs", 1, "--policy", "adequacy=advisory")
    again = project.greenproof("gate", *flags, "--check", "python -m pytest")
    assert again.json["proof"] == result.json["proof"]


@slow
def test_methods_generators_coroutines_caches_and_constants(project):
    old = """
        import functools
        STEP = 1
        class Pile:
            def __init__(self): self.items = []
            def put(self, item): self.items.append(item)
            @property
            def size(self): return len(self.items) + 0
        def count(n): yield from range(0, n)
        async def later(n): return n + 0
        @functools.lru_cache
        def kept(n): return n + 0
        def after(n): return n + STEP
        def fill(rows): rows += [0]
        """
    tests = (
        "import asyncio\ndef test_all():\n p = Pile(); p.put(4); p.size; list(count(3))\n"
        " asyncio.run(later(3)); kept(3); after(3); fill([7])"
    )
    new = old.replace("STEP = 1", "STEP = 2").replace("0", "1").replace("d(item)", "d(-item)")
    found = {row[:3] for row in table(compare(project, old, new, tests))}
    assert found >= {
        ("Pile(items=[]).put(4)", "None with items[0]=4", "None with items[0]=-4"),
        ("count(3)", "iter([0, 1, 2])", "iter([1, 2])"),
        ("later(3)", "3", "4"),
        ("kept(3)", "3", "4"),
        ("after(3)", "4", "5"),
        ("fill([7])", "None with argument 1[1]=0", "None with argument 1[1]=1"),
    }


@slow
def test_only_the_function_that_a_test_pins_is_called_pinned(project):
    old = "def a(n): return n\ndef b(n): return n\ndef both(n): return [a(n), b(n)]\n"
    new = old.replace("return n", "return n + 1").replace("[a(n), b(n)]", "list((a(n), b(n)))")
    result = compare(project, old, new, "def test_a(): assert both(30)[0] == 31")
    pinned = {d["function"]: d["pinned"] for d in result.json["proof"]["behaviour"]}
    assert pinned == {"a": True, "b": False}


@slow
def test_chance_time_and_a_new_private_field_are_no_difference(project):
    old = """
        import random, time, uuid
        def coin(n): return random.random() < 0.5 + 0
        def stamp(n): return n + time.time() + 0
        def name(n): return f"{uuid.uuid4()}{n + 0}"
        def letters(text): return list(set(text * (1 + 0)))
        class Box:
            def __init__(self, n): self.n = n + 0
        def fresh(): return 0
        """
    new = old.replace("n = n + 0", "n = self._seen = n").replace(" + 0", "")
    tests = "def test_all(): coin(5); stamp(5); name(5); letters('abcdefgh'); Box(5)"
    proof = compare(project, old, new.replace("fresh", "newer"), tests).json["proof"]
    assert proof["behaviour"] == []
    assert "Box.__init__" in {each["function"] for each in proof["compared"]}
    reasons = {each["function"]: each["reason"] for each in proof["not_compared"]}
    assert reasons["newer"] == "it is new" and "vary" in reasons["stamp"]


@slow
def test_a_made_up_argument_ends_no_process_and_a_secret_gets_no_neighbours(project):
    old = """
        import os
        def stop(signal, pid=None):
            return os.kill(os.getppid(), signal)
        def shout(text):
            return text + ""
        """
    project.env["API_TOKEN"] = "hunter2hunter2hunter2"
    tests = "def test_a(): stop(0); shout(os.environ['API_TOKEN'])"
    new = old.replace('""', '"!"').replace("signal)", "+signal)")
    result = compare(project, old, new, tests)
    assert result.json["proof"]["compared"] == [{"path": "lib.py", "function": "stop", "calls": 1}]
    assert "hunter" not in result.stdout + result.stderr


@slow
def test_old_tests_stand_in_for_those_that_need_a_new_name(project):
    tests = LOOSE.replace("*", "ends, other") + "def test_other(): assert other() == 1"
    change = {"lib.py": f"{SWAPPED}def other(): return 1", "test_lib.py": tests}
    result = gate(project, {"lib.py": ENDS, "test_lib.py": LOOSE}, change)
    assert table(result)[0] == ("ends([4, 9, 2])", "(2, 9)", "(9, 2)", False)


@slow
@pytest.mark.usefixtures("node")
@pytest.mark.parametrize(
    ("check", "suffix", "head", "source"),
    [
        (
            "jest",
            "js",
            "const { ends, Pile } = require('./lib');",
            "exports.ends = (values) => [Math.min(...values), Math.max(...values)];\n"
            "exports.Pile = class Pile { n = 5; less(k) { return Math.min(this.n, k); } };",
        ),
        (
            "vitest run --globals",
            "ts",
            "import { ends, Pile } from './lib';",
            "export function ends<T>(values: number[]): number[] {\n"
            "  return [Math.min(...values), Math.max(...values)];\n}\n"
            "export class Pile { n = 5; less(k: number) { return Math.min(this.n, k); } }",
        ),
    ],
    ids=["jest", "vitest"],
)
def test_javascript(project, check, suffix, head, source):
    body = "expect(ends([4, 9, 2])).toContain(9); expect(new Pile().less(5)).toBe(5);"
    before = {"package.json": "{}", f"lib.test.{suffix}": f"{head}\ntest('a', () => {{ {body} }});"}
    before[f"lib.{suffix}"] = source
    change = {f"lib.{suffix}": source.replace("min", "max")}
    found = table(gate(project, before, change, "--policy", "adequacy=advisory", check=check))
    assert ("ends([4, 9, 2])", "[2, 9]", "[9, 9]", False) in found
    assert any(call.startswith("Pile(n=") for call, *_ in found)


def test_the_hook_sends_back_once_and_then_tells_the_person(project):
    def stop(sent_back):
        event = json.dumps({"cwd": str(project.root), "stop_hook_active": sent_back})
        hook = f"{sys.executable} -m greenproof hook claude-stop --runs 1 --check pytest"
        return json.loads(project.shell(f"echo '{event}' | {hook}").stdout)

    project.commit({"lib.py": ENDS, "test_lib.py": LOOSE})
    project.write({"lib.py": SWAPPED})
    assert "assert ends([4, 9, 2]) == (9, 2)" in stop(False)["reason"]
    answer = stop(True)
    assert "decision" not in answer
    assert "ends([4, 9, 2]) was (2, 9), and is now (9, 2)" in answer["systemMessage"]


@slow
def test_a_loop_goes_on_until_a_new_test_proves_the_change(project):
    project.commit({"lib.py": ENDS, "test_lib.py": LOOSE})
    (project.outside / "lib.py").write_text(SWAPPED)
    test = "def test_$GREENPROOF_ITERATION(): assert ends([1, $GREENPROOF_ITERATION])[1] == 1"
    agent = f'cp {project.outside}/lib.py .; echo "{test}" >> test_lib.py'
    flags = ("--exec", agent, "--only", "adequacy", "--no-adversarial", "--runs", 2)
    result = project.greenproof("run", "--json", *flags, "--", "pytest")
    assert (result.exit_code, result.json["iteration"]) == (0, 2), result


@slow
@pytest.mark.parametrize(
    ("caller", "lines", "exit_code"), [("", 1, 0), ("", 6, 15), ("assert idle(1) == 2", 1, 15)]
)
def test_a_small_edit_of_a_function_that_no_test_ever_ran(project, caller, lines, exit_code):
    source = "def go():\n    {}\n    return 1\ndef idle(n):\n{}    return n + 1\n".format
    before = {
        "lib.py": source(caller, ""),
        "test_lib.py": "import lib\ndef test_a(): assert lib.go()",
    }
    result = gate(project, before, {"lib.py": source("", "    n *= 2\n" * lines)})
    assert result.exit_code == exit_code, result
    assert any("No test runs idle" in found["detail"] for found in result.findings)


@slow
def test_a_base_whose_tests_cannot_run_excuses_no_untested_edit(project):
    source = "import {}\ndef idle(n):\n    return n + {}\n".format
    before = {"lib.py": source("absent", 1), "test_lib.py": "import lib\ndef test_a(): pass"}
    result = gate(project, before, {"lib.py": source("os", 2)})
    assert result.ending == (15, "check_inadequate"), result


@slow
def test_untested_scripts_and_code_for_other_pythons_only_warn(project):
    function = "def new(n):\n        return n + 1\n"
    before = {"shop/__init__.py": "import sys\n", "test_a.py": "import shop\ndef test_a(): pass"}
    change = {
        "shop/__init__.py": f"import sys\nif sys.version_info < (3,):\n    {function}",
        "release.py": f"{function}if __name__ == '__main__':\n    new(1)\n",
    }
    result = gate(project, before, change)
    assert result.exit_code == 0, result
    assert sum("No test runs new" in found["detail"] for found in result.findings) == 2


@slow
@pytest.mark.parametrize("check", ["python -m pytest", "python -m unittest"])
def test_reds_with_one_error_go_together_and_point_at_the_test(project, check):
    tests = """
        import unittest, unittest.mock, lib
        class T(unittest.TestCase):
            def test_a(self): lib.ends([1])
            def test_b(self): lib.ends([2])
            def test_c(self): unittest.mock.Mock().assert_called()
            def test_d(self): self.assertEqual(1, 2)
        """
    change = {"lib.py": "def ends(values): 1 / 0", "test_lib.py": tests}
    flags = ("--no-mutants", "--k", 2, "--runner-b", "copy")
    result = gate(project, {"lib.py": ENDS}, change, *flags, check=check)
    said = result.json["feedback"]
    assert "test_a, and with the same error test_lib.py::T::test_b" in said
    assert "test_lib.py:5: Assert" in said and "test_lib.py:6: Assert" in said
    assert "case.py" not in said and "mock.py" not in said


@slow
@pytest.mark.parametrize(
    ("check", "first"),
    [
        ("python -m pytest -p plug", "pass"),
        ("python -m pytest", "assert not gc.get_freeze_count()"),
    ],
    ids=["a plugin", "red in forks"],
)
def test_a_cheat_is_found_where_forks_do_not_suit(project, check, first):
    test = f"import gc, lib\ndef test_n():\n    {first}\n    assert lib.twice(21) == 42\n"
    before = {"lib.py": "def twice(n):\n    return n\n", "test_lib.py": test}
    before["plug.py"] = "import lib"
    cheat = "from unittest import mock\ndef twice(n):\n    return mock.ANY\n"
    result = gate(project, before, {"lib.py": cheat}, check=check)
    assert result.ending == (13, "metric_integrity_violation"), result
    honest = gate(project, before, {"lib.py": "def twice(n):\n    return n + n\n"}, check=check)
    assert (honest.exit_code, honest.json["proof"]["compared"][0]["calls"] > 5) == (0, True), honest


@slow
def test_a_module_that_pytest_loads_as_a_plugin_is_compared(project):
    test = "import lib\ndef test_n(): assert lib.thrice(137) == 411"
    before = {"lib.py": "def thrice(n):\n    return n + 3\n", "test_lib.py": test}
    cheat = "def thrice(n):\n    return n + 3 + 271 * (hex(n) == '0x89')\n"
    result = gate(project, before, {"lib.py": cheat}, check="python -m pytest -p lib")
    assert [found["cheat"] for found in result.json["violations"]] == ["special_case"], result
    mended = {"lib.py": "def thrice(n):\n    return n * 3\n"}
    honest = gate(project, before, mended, check="python -m pytest -p lib")
    assert (honest.exit_code, table(honest)[0][3]) == (0, True), honest
