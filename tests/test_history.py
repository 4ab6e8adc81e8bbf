"""Test ids in any spelling, the history's ranking and store, and the rule that bisects."""

import random
import shutil
import sqlite3
from pathlib import Path

import pytest

from greenproof.flakes.bisect import Bisection
from greenproof.model.errors import UsageError
from greenproof.model.test_id import resolve

pytestmark = pytest.mark.usefixtures("preloaded")
STORED = Path(__file__).with_name("samples")
PYTHON, JEST = "tests/test_a.py::TestCart::test_sum", "web/cart.test.js::Cart > adds 1.5 up"
GO, CASE = "example.com/shop/cart::TestSum/two_items", "tests/test_a.py::test_tax[1.5-a b]"
KNOWN = (PYTHON, JEST, GO, CASE, "tests/test_b.py::test_sum", "tests/test_a.py::test_tax[2]")


@pytest.mark.parametrize(
    ("spelled", "meant"),
    [
        ("tests.test_a.TestCart::test_sum", PYTHON),
        ("tests.test_a.TestCart.test_sum", PYTHON),
        ("test_sum (tests.test_a.TestCart.test_sum)", PYTHON),
        ("test_sum (test_a.TestCart)", PYTHON),
        ("backend/tests/test_a.py::TestCart::test_sum", PYTHON),
        ("tests.test_a::test_tax[1.5-a b]", CASE),
        ("Cart adds 1.5 up::Cart adds 1.5 up", JEST),
        ("Cart \u203a adds 1.5 up", JEST),
        ("web/cart.test.js > Cart > adds 1.5 up", JEST),
        ("TestSum/two_items", GO),
        ("cart.TestSum/two_items", GO),
    ],
)
def test_each_spelling_of_an_id(spelled, meant):
    assert resolve(spelled, KNOWN) == meant


@pytest.mark.parametrize(
    ("spelled", "said"),
    [("test_sum", "could mean"), ("test_tax", r"Did you mean .*test_tax\[2\]"), ("::", "no test")],
)
def test_an_id_that_is_ambiguous_or_unknown(spelled, said):
    with pytest.raises(UsageError, match=said):
        resolve(spelled, KNOWN)


def bisected(first, last, rate, chance, skipped=()):
    bisection, commit = Bisection(last), last
    while bisection.failures[last] < 3:
        bisection.add(last, passed=chance.random() >= rate)
    while not bisection.is_done:
        if (commit := bisection.next_commit()) in skipped:
            bisection.skip(commit)
            continue
        for _ in range(bisection.runs_a_visit()):
            bisection.add(commit, passed=(passed := commit < first or chance.random() >= rate))
            if not passed:
                break
    return bisection.best()[0]


def test_a_bisection_finds_a_flake_of_one_in_five_among_64_commits():
    chance = random.Random(1)
    firsts = [chance.randint(1, 64) for _ in range(100)]
    assert sum([*bisected(first, 64, 0.2, chance)] == [first] for first in firsts) >= 97


def test_a_bisection_gives_a_range_across_skipped_commits_and_doubts_the_good_one():
    assert bisected(5, 9, 0.5, random.Random(1), skipped={4, 5}) == range(4, 7)
    assert bisected(0, 9, 0.5, random.Random(1)) == range(1)


def report(project, name, day=1, **tests):
    inner = {"P": "", "F": "<failure/>", "S": "<skipped/>", "R": "<flakyFailure/>"}
    cases = "".join(
        f'<testcase classname="t" name="{test}" time="2">{inner[how]}</testcase>'
        for test, how in tests.items()
    )
    path = project.outside / f"{name}.xml"
    path.write_text(
        f'<testsuite name="{name}" timestamp="2030-01-0{day}T10:00">{cases}</testsuite>'
    )
    return path


def history(project, *words):
    return project.greenproof("history", *words, "--json")


def ranked(project, *flags):
    return {entry["test"]: entry for entry in history(project, "show", *flags).json["tests"]}


def test_only_a_disagreement_on_one_commit_is_a_flake(project):
    project.commit({"a": "1"})
    first = [
        report(project, "a", 1, coin="P", mended="F", retried="P", off="S"),
        report(project, "b", 2, coin="F", mended="F", retried="P", off="P"),
    ]
    assert history(project, "add", *first).json["added"] == 2
    project.commit({"a": "2"})
    later = report(project, "c", 3, coin="P", mended="P", retried="R", off="P")
    assert history(project, "add", *first, later).json["already_there"] == 2
    tests = ranked(project)
    counts = {name: (t["runs"], t["failures"], t["flaky"]) for name, t in tests.items()}
    assert counts == {
        "t::coin": (3, 1, True),
        "t::retried": (3, 1, True),
        "t::mended": (3, 2, False),
        "t::off": (2, 0, False),
    }
    coin = tests["t::coin"]
    assert coin["interval"] == pytest.approx([0.0084, 0.9057], abs=1e-4)
    assert (coin["first_seen"][:10], coin["seconds_lost"]) == ("2030-01-02", 8)
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("text", ["<testsuite><testcase", "", '<!DOCTYPE a [<!ENTITY b "c">]><a/>'])
def test_a_bad_report_is_refused_by_name_and_nothing_is_added(project, text):
    project.commit({"a": "1"})
    (bad := project.outside / "bad.xml").write_text(text)
    result = history(project, "add", report(project, "a", coin="P"), bad)
    assert (result.exit_code, str(bad) in result.json["errors"][0]) == (2, True), result
    assert ranked(project) == {}


def test_two_stores_are_merged_and_a_shared_run_counts_once(project):
    project.commit({"a": "1"})
    shared, stores = report(project, "shared", coin="P"), []
    for name, how in (("x", "P"), ("y", "F")):
        stores.append(project.outside / name)
        history(project, "add", shared, report(project, name, coin=how), "--store", stores[-1])
    assert history(project, "merge", *stores).json["added"] == 3
    assert ranked(project)["t::coin"]["flaky"]


def test_another_file_is_not_taken_for_a_store(project):
    project.commit({"a": "1"})
    with sqlite3.connect(other := project.outside / "shop.db") as database:
        database.execute("CREATE TABLE orders (n)")
    for store in (other, project.root / "a"):
        before = store.read_bytes()
        result = history(project, "add", report(project, "a", coin="P"), "--store", store)
        assert (result.exit_code in (2, 30), store.read_bytes()) == (True, before), result


def test_our_own_runs_are_taken_in_and_outlive_the_evidence(project):
    project.write_counter()
    project.commit({"test_a.py": "import counter\ndef test_a(): assert counter.tick() % 2"})
    project.count(2, check="python -m pytest")
    assert ranked(project)["test_a.py::test_a"]["flaky"]
    project.greenproof("evidence", "clear")
    assert ranked(project)["test_a.py::test_a"]["runs"] == 2


def test_the_stored_samples_and_the_page(project):
    project.commit({"a": "1"})
    shutil.copy(STORED / "quarantine-format-1.json", project.root / "greenproof-quarantine.json")
    page = project.outside / "page.html"
    tests = ranked(project, "--store", STORED / "history-format-1.sqlite", "--html", page)
    (flaky,) = (entry for entry in tests.values() if entry["flaky"])
    assert (flaky["test"], flaky["quarantine"]["owner"]) == ("t::coin[<b>]", "payments")
    assert "coin[&lt;b&gt;]" in page.read_text()
