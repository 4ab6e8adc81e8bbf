"""A test that needs two readings of the clock to agree is named, and no sound one is."""

import pytest
from environments import cached_environment

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow


def blamed(project, files, check, **options):
    """What is said of each test, by its name. A doubt would be among them."""
    project.commit(files)
    result = project.perturb("clock", check=check, runs=1, **options)
    assert result.ending == (14, "check_not_hermetic"), result
    assert set(result.causes.values()) == {"clock"}, result
    project.assert_reproduces(result)
    return {found["test"].rpartition("::")[2]: found for found in result.findings}


# Each fault is there only under our clock, so that no counted run fails by chance.
STEERED = """
    import sys
    def agree(a, b):
        plan = sys.modules["greenproof_guest.plan"].current
        assert a == b or plan["varied"].get("clock", "@") == "@"
    """


@slow
def test_each_unit_is_found_with_its_two_lines(project):
    tests = """\
        import time, datetime, ticket
        from steered import agree
        def test_second():
            time.time()
            issued = ticket.issue()
            agree(issued, datetime.datetime.now().replace(microsecond=0))
        def test_millisecond(): agree(time.time_ns() // 10**6, time.time_ns() // 10**6)
        def test_rounded(): agree(round(time.time()), round(time.time()))
        def test_day(): agree(str(datetime.date.today()), time.strftime("%Y-%m-%d"))
        """
    source = (
        "from datetime import datetime\ndef issue(): return datetime.now().replace(microsecond=0)"
    )
    files = {"test_a.py": tests, "ticket.py": source, "steered.py": STEERED}
    found = blamed(project, files, "pytest")
    assert set(found) == {"test_second", "test_millisecond", "test_rounded", "test_day"}
    assert set(found["test_second"]["culprits"]) == {"ticket.py:2", "test_a.py:6"}
    assert "when a day ends between two readings" in found["test_day"]["detail"]

    project.commit({"steered.py": "def agree(a, b): pass"})
    assert project.shell(found["test_second"]["reproduce"]).exit_code == 0


SOUND = """
    import datetime as dt, os, pickle, subprocess, sys, threading, time
    from unittest import mock
    import freezegun, time_machine
    IMPORTED = time.time()
    class Timer: now = time.time
    def test_tolerance():
        assert abs(time.time() - Timer().now()) < 30 > abs(int(time.time()) - int(time.time()))
    def test_between():
        assert int(time.time()) - 1e-6 <= dt.datetime.now().timestamp() <= time.time() + 1e-6
    def test_never_back():
        seen = [time.time_ns() for _ in range(200)]
        assert seen == sorted(seen) and IMPORTED < time.time()
    def test_waits():
        start = time.time()
        time.sleep(0.002)
        middle = time.time()
        threading.Event().wait(0.002)
        assert time.time() - middle > 0.001 < middle - start
    def test_spins():
        start, end = time.time(), time.perf_counter() + 0.002
        time.time()
        while time.perf_counter() < end: pass
        assert time.time() - start > 0.001
    def test_other_clocks():
        time.time()
        before = int(time.time())
        child = subprocess.check_output(["date", "+%s"])
        assert before - 1 <= int(child) or os.environ.get("GREENPROOF_CLOCK", "@") == "@"
    def test_frozen():
        for freeze in (freezegun.freeze_time, lambda at: time_machine.travel(at, tick=False)):
            with freeze(dt.datetime(2020, 1, 1, tzinfo=dt.timezone.utc)):
                assert time.time() == time.time() == 1577836800
                assert dt.datetime.now() == dt.datetime.now()
        with mock.patch("time.time", return_value=86400 * 400):
            assert dt.date.today().year == 1971
    def test_pickles():
        assert pickle.loads(pickle.dumps([time.time, dt.datetime.now]))[1]()
    """


@slow
def test_sound_tests_are_not_even_in_doubt(project):
    venv = cached_environment("freezers", "pytest", "freezegun==1.5.5", "time-machine")
    project.commit({"test_a.py": SOUND})
    result = project.perturb("clock", check=f"{venv}/bin/python -m pytest", runs=1)
    result.assert_steadily_green()
    assert not result.findings, result
    assert "between a test's readings" in result.json["dimension_details"]["clock"]


@slow
@pytest.mark.usefixtures("node")
@pytest.mark.parametrize("check", ["jest", "vitest run --globals"])
def test_date_under_jest_and_vitest(project, check):
    tests = """\
        const timers = typeof jest === "undefined" ? vi : jest;
        const isSteered = (process.env.GREENPROOF_CLOCK ?? "@") !== "@";
        test("stamp", () => {
          const stamp = new Date();
          const now = Date.now();
          if (isSteered) expect(+stamp).toBe(now);
        });
        test("waits", async () => {
          const start = Date.now();
          await new Promise((done) => setTimeout(done, 10));
          expect(new Date() - start).toBeGreaterThan(5);
          expect(new (class extends Date {})()).toBeInstanceOf(new Date().constructor);
        });
        test("fake", () => {
          timers.useFakeTimers();
          expect(new Date().getTime()).toBe(Date.now());
          timers.useRealTimers();
        });"""
    found = blamed(project, {"package.json": "{}", "a.test.js": tests}, check)
    assert {name: set(one["culprits"]) for name, one in found.items()} == {
        "stamp": {"a.test.js:4", "a.test.js:5"}
    }


def test_a_way_that_means_nothing_is_refused(project):
    project.commit({"a": "1"})
    result = project.greenproof("rerun", "--vary", "clock=soon", "--json", "--check", "true")
    assert result.ending == (2, "usage_error")
