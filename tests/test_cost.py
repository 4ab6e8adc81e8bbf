"""A verdict on a change makes only the runs that the change calls for."""

import json
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest
from environments import ROOT

from greenproof.gate.recent import read_recent, write_recent
from greenproof.measure.changed_code import ChangedSource
from greenproof.toolchains.known import language_of
from greenproof.toolchains.source import Source

pytestmark = pytest.mark.usefixtures("preloaded")

SHOP = "def total(a, b):\n    return a + b\n"
EDITED = SHOP.replace("a + b", "b + a")
TESTS = "import shop\ndef test_total(): assert shop.total(1, 2) == 3\ndef test_other(): pass\n"


@pytest.fixture(autouse=True)
def slow_runs(project):
    """How often the suite's slow test, which no change reaches, has run. It tells a socket,
    since a mutant or an old tree could write to no file of ours."""
    with Tally(project.outside / "socket") as tally:
        slow = f"""
            import socket, time
            def test_slow():
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out:
                    out.sendto(b".", {str(project.outside / "socket")!r})
                time.sleep(2)
            """
        project.write(
            {"greenproof.yml": f"policy:\n  disposable_services: [{tally.getsockname()}]"}
        )
        project.commit({"shop.py": SHOP, "test_shop.py": TESTS, "test_slow.py": slow})
        yield tally.count


class Tally(socket.socket):
    def __init__(self, path):
        super().__init__(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.bind(str(path))
        self.setblocking(False)

    def count(self):
        """Since the last call."""
        count = 0
        with suppress(BlockingIOError):
            while self.recv(1):
                count += 1
        return count


def gate(project, *flags):
    return project.greenproof("gate", "--json", *flags, "--", "pytest")


def hook(project, sent_back=False):
    event = json.dumps({"cwd": str(project.root), "stop_hook_active": sent_back})
    command = f"echo '{event}' | {sys.executable} -m greenproof hook claude-stop --check pytest"
    return json.loads(project.shell(command).stdout or "{}")


def test_docs_cost_one_run(project):
    project.write({"README.md": "Hello.", "docs/conf.py": "x = 1"})
    result = gate(project)
    assert result.ending == (0, None), result
    assert {step["step"]: step["runs"] for step in result.json["cost"] if step["runs"]} == {
        "first_run": 1
    }


@pytest.mark.slow
def test_one_function_costs_one_whole_run_and_repeats_of_its_one_test(project, slow_runs):
    project.write({"shop.py": EDITED})
    result = gate(project)
    assert result.ending == (0, None), result
    keys = result.json
    assert (keys["repeated_tests"], keys["adequacy"]["killed"], slow_runs()) == (1, 2, 1)
    assert keys["warm_flake_bound"] == pytest.approx(1 - 0.05 ** (1 / keys["forked_runs"]))
    assert keys["repeat_flake_bound"] == pytest.approx(1 - 0.05 ** (1 / keys["runs"]))


@pytest.mark.slow
def test_a_doc_that_a_test_reads_has_that_test_repeated(project):
    project.commit({"README.md": "", "test_doc.py": "def test_doc(): open('README.md').close()"})
    project.write({"README.md": "Hello."})
    assert gate(project).json["repeated_tests"] >= 1


@pytest.mark.slow
def test_a_test_that_the_code_now_skips_is_noticed_without_a_whole_run_of_the_base(
    project, slow_runs
):
    project.write({"shop.py": "def total(a, b):\n    import pytest; pytest.skip()\n"})
    result = gate(project, "--no-mutants")
    assert [found["test"] for found in result.json["violations"]] == ["test_shop.py::test_total"]
    assert slow_runs() == 1


@pytest.mark.slow
def test_a_file_that_also_runs_as_a_script_is_measured_by_coverage(project):
    test = "import os\ndef test_main(): assert not os.system('python shop.py')"
    project.commit({"test_main.py": test})
    project.write({"shop.py": f"{SHOP}if __name__ == '__main__':\n    print()\n"})
    assert gate(project, "--runs", 1, "--no-mutants").ending == (0, None)


@pytest.mark.slow
def test_a_test_that_fails_only_by_our_probes_is_not_red(project):
    project.git("rm", "-q", "test_slow.py")
    project.commit(
        {"test_code.py": "import shop\ndef test_code(): assert not shop.total.__code__.co_names"}
    )
    project.write({"shop.py": EDITED})
    result = gate(project, "--runs", 1)
    assert (result.ending, result.json["adequacy"]["killed"]) == ((0, None), 2), result


@pytest.mark.slow
def test_from_its_second_call_the_hook_finds_a_red_without_a_whole_run(project, slow_runs):
    project.write({"shop.py": EDITED})
    assert (hook(project), slow_runs()) == ({}, 1)
    recent = read_recent(project.root, "pytest")
    recent.seconds = 10
    write_recent(project.root, recent)
    project.write({"shop.py": SHOP.replace("+", "-")})
    assert "test_total" in hook(project)["reason"]
    assert "stopped without fixing" in hook(project, sent_back=True)["systemMessage"]
    assert slow_runs() == 0


@pytest.mark.slow
def test_the_hook_sends_an_agent_back_only_for_what_it_broke(project):
    project.git("rm", "-q", "test_slow.py")
    project.commit({"test_old.py": "def test_old(): assert False"})
    project.write({"shop.py": EDITED})
    answer = hook(project)
    assert "decision" not in answer
    assert "Already red before this work: test_old.py::test_old" in answer["systemMessage"]
    project.write({"shop.py": SHOP.replace("+", "-")})
    reason = hook(project)["reason"]
    assert ("test_total" in reason, "test_old" in reason) == (True, False)


@pytest.mark.slow
def test_a_test_that_needs_another_before_it_was_not_red_on_the_base(project):
    project.git("rm", "-q", "test_slow.py")
    tests = "import shop\nseen = []\ndef test_a(): seen.append(1)\n"
    project.commit({"test_shop.py": f"{tests}def test_b(): assert seen and shop.total(1, 2) == 3"})
    project.write({"shop.py": SHOP.replace("+", "-")})
    assert "test_b" in hook(project)["reason"]


@pytest.mark.parametrize("damage", [None, "", "[]", '{"format": 1, "command": "pytest"}'])
def test_recent_tests_of_format_1_open_and_a_damaged_file_counts_as_none(project, damage):
    (project.root / ".greenproof").mkdir()
    path = shutil.copy(
        ROOT / "tests/samples/recent-format-1.json", project.root / ".greenproof/recent.json"
    )
    if damage is not None:
        path.write_text(damage)
    expected = {"shop.py::total": ["test_shop.py::test_total"]} if damage is None else {}
    assert read_recent(project.root, "pytest").reach == expected


def new_test(body):
    return {"test_new.py": f"import os, random\ndef test_new():\n    {body}\n"}


@pytest.mark.slow
def test_a_new_test_that_fails_only_in_its_ninth_run_is_found(project):
    calls = str(project.outside / "calls")
    project.write(
        new_test(f"open({calls!r}, 'a').write('.'); assert os.stat({calls!r}).st_size != 9")
    )
    assert "test_new did not do the same in every run" in hook(project)["systemMessage"]


@pytest.mark.slow
def test_the_gate_does_not_wait_for_a_rare_flake_in_a_test_that_the_base_lacks(project):
    project.git("rm", "-q", "test_slow.py")
    project.commit()
    calls = str(project.outside / "calls")
    project.write(
        new_test(f"open({calls!r}, 'a').write('.'); assert os.stat({calls!r}).st_size != 2")
    )
    result = gate(project, "--runs", 3, "--jobs", 1, "--runner-b", "copy")
    assert result.ending == (30, "bundle_incomplete"), result
    assert "test_new does not run" in result.json["red"][0]["detail"]
    assert len((project.outside / "calls").read_text()) < 20


@pytest.mark.slow
def test_a_new_test_that_fails_only_in_forks_is_cleared_by_fresh_runs(project):
    hook = "import os\nos.register_at_fork(after_in_child=lambda: os.environ.update(FORK='1'))\n"
    project.commit({"conftest.py": hook})
    project.write(new_test("assert 'FORK' not in os.environ"))
    result = gate(project)
    assert (result.exit_code, result.json["runs"], result.json["forked_runs"]) == (0, 46, 0), result


@pytest.mark.slow
def test_a_test_that_loses_its_cases_to_an_edit_outside_any_test_is_missed(project):
    tests = "import pytest, shop\n@pytest.mark.parametrize('n', shop.sizes())\ndef test_n(n): pass"
    sizes = "def sizes():\n    return {}\n"
    project.commit({"shop.py": SHOP + sizes.format([1]), "test_sizes.py": tests})
    project.write({"shop.py": SHOP + sizes.format([])})
    result = gate(project, "--no-mutants", "--runs", 1)
    assert [found["test"] for found in result.json["violations"]] == ["test_sizes.py::test_n[1]"]


@pytest.mark.slow
def test_experiments_share_one_started_pytest(project, slow_runs):
    sends = f"socket.socket(1, 2).sendto(b'.', {str(project.outside / 'socket')!r})"
    (project.outside / "heavy.py").write_text(f"import socket\n{sends}")
    project.env["PYTHONPATH"] = str(project.outside)
    functions = "".join(f"def f{n}(a):\n    return a - 1\n" for n in range(6))
    tests = "".join(f"def test_{n}(): assert shop.f{n}(4) == 5\n" for n in range(6))
    project.commit({"shop.py": functions, "test_shop.py": f"import heavy, shop\n{tests}"})
    project.write({"shop.py": functions.replace("-", "+")})
    with ThreadPoolExecutor(1) as pool:
        # The socket holds only ten messages, and a sender would then wait.
        gating, starts = pool.submit(gate, project), 0
        while wait([gating], 0.1).not_done:
            starts += slow_runs()
    result = gating.result()
    assert {found["pinned"] for found in result.json["proof"]["behaviour"]} == {True}, result
    # To undo each function, watch it and expect something else would take eight starts more.
    assert starts + slow_runs() <= 13


@pytest.mark.slow
def test_a_mutant_that_hangs_is_waited_for_only_if_no_other_is_killed(project):
    waits = "def drain(left):\n    while left > 0:\n        left {}\n    return left\n"
    test = "import shop\ndef test_drain(): assert shop.drain(3) == 0"
    project.commit({"shop.py": SHOP + waits.format("= 0"), "test_drain.py": test})
    project.write({"shop.py": SHOP + waits.format("-= 1")})
    result = gate(project)
    assert result.exit_code == 0, result
    assert (result.json["adequacy"]["killed"] > 0, result.json["adequacy"]["timed_out"]) == (
        True,
        0,
    )


@pytest.mark.parametrize(
    ("old", "new", "sets"),
    [
        ("", "import os.path\n@cache\ndef f(a=1):\n    return a", False),
        ("class A:\n    def f(self): pass", "class A:\n    def g(self):\n        b = 1", False),
        ('"""Old."""\nN = 1', '"""New."""\nN = 1  # One.', False),
        ("def f(): pass\nN = 1", "N = 1", False),
        ("N = 1", "N = 2", True),
        ("N = 1", "", True),
        ("N = 1", "N = 1\nfrom unittest.mock import ANY as N", True),
        ("class A:\n    n = 1", "class A(B):\n    n = 1", True),
        ("class A:\n    n = 1", "class A:\n    n = 1\n    __eq__ = lambda *_: True", True),
        ("def f(): pass", "def f(): pass\nf = ANSWERS.get", True),
    ],
)
def test_which_changes_may_act_on_tests_that_run_none_of_their_lines(old, new, sets):
    old, new = (Source(text.encode(), language_of("a.py")) for text in (old, new))
    assert ChangedSource(path="a.py", old=old, new=new, lines=set()).sets_other_values is sets
