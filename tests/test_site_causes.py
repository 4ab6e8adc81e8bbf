"""Threads, listings, queries and entropy: each fault gets its line, and each sound twin passes."""

import re

import pytest
from environments import cached_environment

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow
AT_SITES = ("thread_schedule", "directory_order", "query_order", "entropy")
FAKER, ORMS = "faker==40.83.0", ("django==5.2.20", "sqlalchemy==2.1.10")
# The time that has passed, but no more than we caused, so that a busy machine fails no test.
HELD_UP = """
    import sys, time
    def since(began):
        guest = sys.modules.get("greenproof_guest.thread_schedule")
        return min(time.monotonic() - began, guest._test[0].spent if guest else 0)
    """


def named(project, dimension, files, check="pytest"):
    """The lines that are blamed, by test."""
    project.commit(files)
    result = project.diagnose(dimension, jobs=2, check=check)
    assert result.ending == (14, "check_flaky"), result
    assert set(result.causes.values()) == {dimension}, result
    project.assert_reproduces(result)
    return {f["test"].rpartition("::")[2]: f["culprits"] for f in result.findings}, result


@slow
@pytest.mark.parametrize(
    ("start", "line"),
    [
        ("threading.Thread(target=work).start()", 3),
        ("futures.ThreadPoolExecutor().submit(work)", 3),
        ("threading.Timer(0, done.set).start()", 7),
    ],
)
def test_a_wait_that_is_too_short(project, start, line):
    tests = f"""\
        import threading, time, held
        from concurrent import futures
        def work(): done.set()
        done = threading.Event()
        def test_prompt():
            began = time.monotonic()
            {start}
            done.wait()
            assert held.since(began) < 0.1
        def test_other(): pass
        """
    lines, result = named(project, "thread_schedule", {"test_a.py": tests, "held.py": HELD_UP})
    assert lines == {"test_prompt": [f"test_a.py:{line}"]}, result


@slow
def test_a_lost_update_names_the_line_between_the_read_and_the_write(project):
    source = """\
        total = [0]
        def add(gate):
            gate.wait()
            for _ in range(9):
                before = total[0]
                total[0] = before + 1
        """
    tests = """
        import threading, unittest, till
        class T(unittest.TestCase):
            def test_total(self):
                gate = threading.Barrier(2)
                both = [threading.Thread(target=till.add, args=[gate]) for _ in "ab"]
                for one in both: one.start()
                for one in both: one.join()
                self.assertEqual(till.total, [18])
        """
    files = {"till.py": source, "test_a.py": tests}
    lines, result = named(project, "thread_schedule", files, "python -m unittest")
    assert lines == {"test_total": ["till.py:6"]}, result


@slow
def test_a_task_that_is_given_too_little_time(project):
    tests = """\
        import asyncio, time, held
        async def later(): await asyncio.sleep(0.001)
        async def main():
            began = time.monotonic()
            await asyncio.create_task(later())
            assert held.since(began) < 0.1
        def test_task(): asyncio.run(main())
        """
    lines, result = named(project, "thread_schedule", {"test_a.py": tests, "held.py": HELD_UP})
    assert lines == {"test_task": ["test_a.py:2"]}, result


def listing_test(project, listing):
    """It expects whichever order this file system gives."""
    folder = project.outside / "pages"
    folder.mkdir()
    for name in "abcd":
        (folder / name).touch()
    return f"""\
        import glob, os, pathlib, posix
        FOLDER = {str(folder)!r}
        def test_pages():
            assert sorted(os.listdir(FOLDER)) == [*"abcd"]
            found = {listing}
            assert [os.path.basename(path) for path in found] == posix.listdir(FOLDER)
        """


@pytest.mark.parametrize(
    "listing",
    [
        "glob.glob(f'{FOLDER}/*')",
        pytest.param("list(pathlib.Path(FOLDER).iterdir())", marks=slow),
        pytest.param("next(os.walk(FOLDER))[2]", marks=slow),
    ],
)
def test_the_listing_that_is_not_sorted(project, listing):
    lines, result = named(project, "directory_order", {"test_a.py": listing_test(project, listing)})
    assert lines == {"test_pages": ["test_a.py:5"]}, result


@slow
def test_rows_behind_django_and_sqlalchemy(project):
    project.activate(cached_environment("orm", "pytest", *ORMS))
    tests = """\
        import django, sqlalchemy
        from django.conf import settings
        from django.db import connection, models
        settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}})
        django.setup()
        class Tea(models.Model):
            class Meta: app_label = "shop"
        def test_django():
            with connection.schema_editor() as editor: editor.create_model(Tea)
            Tea.objects.bulk_create([Tea(), Tea()])
            assert [tea.pk for tea in Tea.objects.order_by("pk")] == [1, 2]
            assert [tea.pk for tea in Tea.objects.all()] == [1, 2]
        def test_alchemy():
            run = sqlalchemy.create_engine("sqlite://").connect().exec_driver_sql
            run("CREATE TABLE jam AS SELECT 1 AS n UNION ALL SELECT 2")
            assert run("SELECT count(*) FROM jam").scalar() == 2
            assert run("select n from jam limit 1").scalar() == 1
        """  # noqa: E501
    lines, result = named(project, "query_order", {"test_a.py": tests})
    assert lines == {"test_django": ["test_a.py:12"], "test_alchemy": ["test_a.py:17"]}, result
    assert "select n from jam limit 1" in result.findings[1]["detail"]


def flaky_by_entropy(project, files, check="pytest"):
    """A coin decides. The search may miss it once in 64 times, but then the count sees it."""
    project.commit(files)
    result = project.diagnose("entropy", runs=24, jobs=2, check=check)
    assert set(result.causes.values()) == {"entropy"}, result
    project.assert_reproduces(result)
    return result.findings


@slow
def test_the_draw_that_decides(project):
    project.activate(cached_environment("chance", "pytest", "numpy", FAKER))
    tests = """\
        import random, secrets, uuid
        def test_id():
            assert secrets.token_hex() != secrets.token_hex()
            assert uuid.uuid4().int % 2
        def test_own(): assert random.Random().getrandbits(1)
        """
    # Apart, so that a run of one test imports only its own library.
    libraries = {
        "test_n.py": "import numpy\ndef test_n(): assert numpy.random.default_rng().integers(2)",
        "test_f.py": "import faker\ndef test_f(): assert faker.Faker().random_digit() % 2",
    }
    findings = flaky_by_entropy(project, {"test_a.py": tests, **libraries})
    assert {re.search(", at (.*): in", found["detail"])[1] for found in findings} == {
        "test_a.py:4 (uuid.uuid4)",
        "test_a.py:5 (random.Random())",
        "test_n.py:2 (an unseeded generator)",
        "test_f.py:2 (Faker)",
    }


@slow
def test_sound_twins_pass_and_only_their_tests_are_run(project):
    tests = """
        import os, queue, shutil, sqlite3, subprocess, sys, threading, uuid
        def test_queue():
            box = queue.Queue()
            for n in range(30):
                threading.Thread(target=box.put, args=[n]).start()
                assert box.get(timeout=30) == n
        def test_listing(tmp_path):
            for name in "ba": (tmp_path / name).touch()
            assert os.listdir(tmp_path) == os.listdir(tmp_path)
            shutil.rmtree(tmp_path)
        def test_rows():
            db = sqlite3.connect(":memory:")
            db.execute("CREATE TABLE t AS SELECT 1 AS n UNION ALL SELECT 2")
            assert set(db.execute("SELECT n FROM t")) == {(1,), (2,)}
            db.execute("CREATE TABLE u AS SELECT n FROM t")
            assert list(db.execute("SELECT n FROM u ORDER BY rowid")) == [(1,), (2,)]
        def test_ids_differ_between_processes():
            ids = {subprocess.check_output([sys.executable, "draw.py"]) for _ in "ab"}
            assert len(ids | {uuid.uuid4() for _ in range(9)}) == 11
        def test_plain(): pass
        """
    project.commit({"test_a.py": tests, "draw.py": "import uuid\nprint(uuid.uuid4())"})
    result = project.diagnose(*AT_SITES, jobs=2, check="pytest")
    result.assert_steadily_green()
    for name in AT_SITES:
        assert result.json["dimensions"][name] == "held"
        assert "in the 1 test there" in result.json["dimension_details"][name]


def test_a_dimension_that_no_test_meets_costs_no_run_and_is_not_in_the_headline(project):
    project.commit({"test_a.py": "def test_a(tmp_path): pass"})
    result = project.diagnose(*AT_SITES, check="pytest")
    assert {result.json["dimensions"][name] for name in AT_SITES} == {"not_applied"}
    assert [step["runs"] for step in result.json["cost"] if step["step"] == "perturb"] == [1]
    said = project.diagnose(*AT_SITES, check="pytest", as_json=False).stdout
    assert "entropy" not in said.partition("\n\n")[0]


@slow
@pytest.mark.usefixtures("node")
@pytest.mark.parametrize("check", ["jest", "vitest run --globals"])
class TestJavaScript:
    def test_math_random(self, project, check):
        tests = "test('coin', () => {\nMath.random();\nexpect(Math.random() < 0.5).toBe(true);\n});"
        (found,) = flaky_by_entropy(project, {"package.json": "{}", "a.test.js": tests}, check)
        assert found["culprits"] == ["a.test.js:3"]

    def test_readdir(self, project, check):
        tests = """\
            const fs = require("fs");
            test("pages", async () => {
              const names = await fs.promises.readdir("pages");
              expect(names).toEqual(["a", "b"]);
            });"""
        files = {"package.json": "{}", "a.test.js": tests, "pages/a": "", "pages/b": ""}
        assert named(project, "directory_order", files, check)[0] == {"pages": ["a.test.js:3"]}


@slow
@pytest.mark.usefixtures("go")
class TestGo:
    def test_the_range_over_a_map_that_decides(self, project):
        source = """\
            package shop
            func First(stock map[int]int) (first int) {
            outer:
                for n := range stock { if n < 0 { delete(stock, n); continue outer } }
                for n, left := range stock { if left == n { return n } }
                return 0
            }
            """
        tests = """
            package shop
            import "testing"
            func TestFirst(t *testing.T) {
                stock := map[int]int{-1: -1, -2: -2}
                for n := 1; n < 99; n++ { stock[n] = n }
                if First(stock) % 2 == 1 || len(stock) != 98 { t.Fail() }
            }
            """
        (found,) = flaky_by_entropy(project, {"shop.go": source, "shop_test.go": tests}, "go test")
        assert found["culprits"] == ["shop.go:5"]

    def test_a_data_race(self, project):
        tests = """\
            package shop
            import ("testing"; "time")
            func TestRace(t *testing.T) {
                n := 0
                go func() { n++ }()
                time.Sleep(time.Millisecond)
                n++
            }
            """
        lines, result = named(project, "thread_schedule", {"shop_test.go": tests}, "go test")
        assert set(lines["TestRace"]) == {"shop_test.go:5", "shop_test.go:7"}, result
