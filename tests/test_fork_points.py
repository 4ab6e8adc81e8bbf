"""Where a pytest is forked, why not deeper, and what each fork starts with."""

import pytest
from support import PASSING_TEST, on_both_releases

pytestmark = pytest.mark.usefixtures("preloaded", "few_process_starts")

# A test module's first lines, and the reason that they must bring.
HAZARDS = {
    "thread": (
        "threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "a thread is running",
    ),
    "child": ("CHILD = subprocess.Popen(['cat'], stdin=subprocess.PIPE)", "a child process"),
    "open file": ("FILE = open(__file__)", "is open"),
    "drawn": ("DRAWN = random.random()", "random numbers were drawn"),
    "generator": ("RNG = random.Random()", "test_a.RNG is a random generator"),
    "in a class": ("class Dice: rng = random.Random()", "test_a.Dice.rng is a random generator"),
    "in an object": (
        "class Dice: pass\nDICE = Dice()\nDICE.rng = random.Random()",
        "test_a.DICE.rng is a random generator",
    ),
    "written": ("open('made', 'w').close()", "made was written"),
}


@pytest.mark.slow
@pytest.mark.parametrize("hazard", HAZARDS)
def test_a_hazard_at_import_moves_the_fork_before_it(project, hazard):
    code, reason = HAZARDS[hazard]
    project.commit({"test_a.py": f"import random, subprocess, threading\n{code}\n{PASSING_TEST}"})
    result = project.count(5, "--warm", check="pytest")
    result.assert_steadily_green()
    assert result.json["fork_point"] == "imports", result
    assert "Not forking after collection" in result.warnings
    assert reason in result.warnings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "reason"),
    [("pytest -n1", "xdist"), ("sh -c pytest", "not a direct call of pytest")],
)
def test_a_check_that_cannot_be_forked_gets_fresh_runs(project, plugins_environment, check, reason):
    if "-n1" in check:
        project.activate(plugins_environment)
    project.commit({"test_a.py": PASSING_TEST})
    result = project.count(4, "--warm", check=check)
    result.assert_steadily_green()
    assert (result.json["fork_point"], result.json["process_starts"]) == (None, 4)
    assert "Every run is a fresh process" in result.warnings
    assert reason in result.warnings


@pytest.mark.slow
def test_each_fork_has_a_clean_workspace(project, isolation):
    project.commit(
        {
            "tracked": "as committed",
            "test_a.py": """
                import os, pathlib, tempfile
                def test_leaves_a_mess():
                    os.mkdir("folder")
                    os.mkdir(os.path.join(tempfile.gettempdir(), "folder"))
                    assert pathlib.Path("tracked").read_text() == "as committed"
                    pathlib.Path("tracked").write_text("changed")
                """,
        }
    )
    before = project.state()
    flags = ("--only", "determinism", "--warm", "--runs", 10, "--isolation", isolation)
    result = project.doctor(*flags, check="pytest")
    result.assert_steadily_green()
    assert result.json["fork_point"] == "collection", result
    assert project.state() == before
    project.assert_nothing_left()


@pytest.mark.slow
def test_each_fork_has_new_random_state(project, numpy_environment):
    draws = project.outside / "draws"
    project.activate(numpy_environment)
    project.commit(
        {
            "test_a.py": f"""
                import numpy.random, os, random
                def test_draw():
                    seed = os.environ["GREENPROOF_SEED"]
                    with open({str(draws)!r}, "a") as file:
                        print(seed, random.random(), numpy.random.random(), file=file)
                """
        }
    )
    result = project.count(8, "--warm", check="pytest")
    assert result.json["fork_point"] == "collection", result
    columns = zip(*map(str.split, draws.read_text().splitlines()), strict=True)
    assert [len(set(column)) for column in columns] == [8, 8, 8]


@pytest.mark.slow
def test_pytest_randomly_shuffles_each_fork_anew(project, plugins_environment):
    log = project.outside / "order"
    project.activate(plugins_environment)
    # The plugin sorts by a CRC of the seed and the id, which gives ids of one length few orders.
    # With these, two of eight seeds share an order less than once in ten million times.
    project.commit(
        {
            "test_a.py": f"""
                import pytest
                @pytest.mark.parametrize("word", [chr(97 + n) * (n + 1) for n in range(24)])
                def test_note(word):
                    with open({str(log)!r}, "a") as file:
                        file.write(word[0])
                """
        }
    )
    result = project.count(8, "--warm", check="pytest")
    result.assert_steadily_green()
    assert result.json["process_starts"] == 4
    letters = log.read_text()
    assert len({letters[start : start + 24] for start in range(0, len(letters), 24)}) == 8


@pytest.mark.slow
@on_both_releases
def test_each_python_and_pytest_is_forked(project, python):
    project.commit({"test_a.py": PASSING_TEST})
    result = project.count(6, "--warm", check="python -m pytest")
    result.assert_steadily_green()
    assert (result.json["fork_point"], result.json["process_starts"]) == ("collection", 4), result
