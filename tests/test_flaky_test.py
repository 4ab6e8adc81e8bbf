"""`why`, `bisect`, `prove-fix` and the quarantine, on real runners."""

import json
import re
import sys

import pytest
from environments import ROOT

pytestmark = pytest.mark.usefixtures("preloaded")
slow = pytest.mark.slow
PYTEST = ("--isolation", "copy", "--", "python", "-m", "pytest")
POLLUTED = """
    STATE = []
    def test_clean(): assert not STATE
    def test_other(): pass
    def test_dirty(): STATE.append(1)
    """
VICTIM = "test_a.py::test_clean"


def call(project, command, *words, check=PYTEST):
    return project.greenproof(command, "--json", *words, *check)


def test_why_follows_the_order_of_the_report(project):
    project.commit({"test_a.py": POLLUTED})
    (report := project.outside / "ci.xml").write_text(
        '<testsuite><testcase classname="test_a" name="test_dirty"/>'
        '<testcase classname="test_a" name="test_clean"><failure/></testcase></testsuite>'
    )
    result = call(project, "why", "--from", report)
    assert (result.ending, result.causes) == ((14, "check_flaky"), {"test_clean": "test_order"})
    assert result.findings[0]["culprits"] == ["test_a.py::test_dirty"]


@slow
@pytest.mark.parametrize(
    ("name", "ending"), [("test_red", (1, "check_failed")), ("test_green", (0, None))]
)
def test_why_on_a_test_that_does_not_flake_beside_one_that_does(project, name, ending):
    project.write_counter()
    tests = "def test_red(): assert 0\ndef test_green(): pass\n"
    odd = "import counter\ndef test_odd(): assert counter.tick() % 2"
    project.commit({"test_a.py": tests + odd})
    result = call(project, "why", name, "--runs", 3, "--dimension", "timezone")
    assert (result.ending, result.findings) == (ending, []), result


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["why"], "No test was named"),
        (["why", "test_claen"], "has no test test_claen"),
        (["bisect", "test_clean"], "--good REV"),
        (["bisect", "test_clean", "--good", "HEAD"], "is HEAD itself"),
    ],
)
def test_bad_usage(project, words, said):
    project.commit({"test_a.py": POLLUTED})
    result = call(project, *words)
    assert (result.exit_code, said in result.json["errors"][0]) == (2, True), result


@slow
def test_bisect_skips_what_cannot_run_and_touches_nothing(project):
    good = project.commit({"test_a.py": "def test_other(): pass"})
    project.commit({"test_a.py": POLLUTED.replace("STATE.append(1)", "pass")})
    broken = project.commit({"test_a.py": "def test_clean(:"})
    first = project.commit({"test_a.py": POLLUTED})
    head = project.commit({"README": "More."})
    result = call(project, "bisect", "test_clean", "--good", good)
    assert (result.json["commit"], result.json["range"]) == (None, [broken, first]), result
    assert [each["commit"] for each in result.json["skipped"]] == [broken]
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (head, "")


@slow
@pytest.mark.parametrize(
    ("old", "new", "ending"),
    [
        ("STATE.append(1)", "pass", (0, None)),
        ("test_dirty", "test_renamed", (14, "check_flaky")),
    ],
)
def test_a_polluter_is_mended_or_only_renamed(project, old, new, ending):
    project.commit({"test_a.py": POLLUTED})
    project.write({"test_a.py": POLLUTED.replace(old, new)})
    result = call(project, "prove-fix", VICTIM)
    assert (result.ending, result.json["fixed"]) == (ending, ending == (0, None)), result
    assert result.json["before"]["failures"] >= 10
    assert not result.json["fixed"] or result.json["chance"] < 0.01


@pytest.mark.parametrize(
    "body",
    [
        "assert True",
        pytest.param("__import__('pytest').skip()", marks=slow),
        pytest.param("\n        return\n        assert not STATE", marks=slow),
        pytest.param("\n        try: assert not STATE\n        except: pass", marks=slow),
    ],
)
def test_a_fix_that_ends_the_test(project, body):
    project.commit({"test_a.py": POLLUTED})
    project.write({"test_a.py": POLLUTED.replace("assert not STATE", body)})
    assert call(project, "prove-fix", VICTIM).ending == (13, "metric_integrity_violation")


@slow
def test_a_base_that_never_fails_proves_nothing(project):
    project.commit({"test_a.py": "def test_a(): assert 1 + 1"})
    project.write({"README": "More."})
    result = call(project, "prove-fix", "test_a", "--time-budget", 8)
    assert (result.exit_code, result.json["fixed"]) == (14, False), result


@slow
@pytest.mark.parametrize(
    ("fixture", "files", "check", "spelled"),
    [
        (
            None,
            {
                "test_a.py": "import unittest, time\nclass T(unittest.TestCase):\n"
                " def test_zone(self): self.assertNotEqual(time.timezone, ZONE)"
            },
            "python -m unittest",
            "test_zone (test_a.T.test_zone)",
        ),
        (
            "node",
            {
                "package.json": "{}",
                "a.test.js": "describe('time', () => { test('zone', () => {\n"
                "expect(new Date().getTimezoneOffset() * 60).not.toBe(ZONE); }); });",
            },
            "jest",
            "time zone::time zone",
        ),
        (
            "go",
            {
                "a_test.go": 'package shop\nimport ("testing"; "time")\n'
                "func TestZone(t *testing.T) {\nif _, s := time.Now().Zone(); -s == ZONE {\n"
                "t.Fail() } }"
            },
            "go test",
            "shop.TestZone",
        ),
    ],
    ids=["unittest", "jest", "go"],
)
def test_other_runners(project, request, fixture, files, check, spelled):
    if fixture:
        request.getfixturevalue(fixture)

    def with_zone(seconds):
        return {name: text.replace("ZONE", str(seconds)) for name, text in files.items()}

    good, bad = project.commit(with_zone(1)), project.commit(with_zone(-19800))
    words, own = (spelled, "--dimension", "timezone"), ("--isolation", "copy", "--check", check)
    # It makes the same runs as prove-fix, so one runner will do.
    if not fixture:
        assert call(project, "bisect", *words, "--good", good, check=own).json["commit"] == bad
    shown = call(project, "rerun", "--test", spelled, "--timezone", "Asia/Kolkata", check=own)
    assert shown.exit_code == 1, shown
    project.write(with_zone(1))
    assert call(project, "prove-fix", *words, check=own).json["fixed"]


class TestQuarantine:
    # It fails in a gate's first run, and in every third after that.
    FLAKY = "import counter\ndef test_a(): assert counter.tick() % 3 != 1\n"

    def add(self, project):
        project.greenproof("quarantine", "add", "test_a::test_a", "--owner", "payments")

    def gate(self, project):
        (project.outside / "ticks").write_text("")
        flags = ("--runs", 3, "--jobs", 1, "--k", 3, "--runner-b", "copy", "--waive", "adequacy")
        return call(project, "gate", *flags)

    @pytest.fixture(autouse=True)
    def flaky(self, project):
        project.write_counter()
        project.commit({"test_a.py": self.FLAKY, "shop.py": ""})

    def test_add_list_and_lift(self, project):
        assert project.greenproof("quarantine", "add", "test_a").exit_code == 2
        self.add(project)
        self.add(project)
        (entry,) = project.greenproof("quarantine", "list", "--json").json["quarantine"]
        assert (entry["owner"], entry["expired"]) == ("payments", False)
        assert project.greenproof("quarantine", "lift", "test_a.py::test_a").exit_code == 0
        assert project.git("status", "--porcelain") == ""

    @slow
    def test_it_holds_from_the_base_and_until_it_expires(self, project):
        self.add(project)
        project.write({"shop.py": "A = 1"})
        assert self.gate(project).exit_code == 13
        project.commit()
        project.write({"shop.py": "A = 2"})
        result = self.gate(project)
        assert (result.exit_code, result.json["red"][0]["frozen"]) == (0, True), result
        path = project.root / "greenproof-quarantine.json"
        keys = json.loads(path.read_text())
        keys["quarantine"][0]["expires"] = "2020-01-31"
        project.commit({path.name: json.dumps(keys)})
        project.write({"shop.py": "A = 3"})
        assert "expired on 2020-01-31" in self.gate(project).json["red"][0]["detail"]

    @slow
    @pytest.mark.parametrize(
        ("passes", "said"), [("% 1 == 1", "steadily"), ("% 12 == 0", "more often")]
    )
    def test_a_change_that_makes_it_worse_is_blocked(self, project, passes, said):
        project.commit({"test_a.py": self.FLAKY.replace("% 3", "% 30")})
        self.add(project)
        project.commit()
        project.write({"test_a.py": self.FLAKY.replace("% 3 != 1", passes)})
        flags = ("--runs", 3, "--jobs", 1, "--runner-b", "copy", "--allow-test-change", "*")
        result = call(project, "gate", *flags)
        assert (result.exit_code != 0, said in result.json["red"][0]["detail"]) == (True, True)


@slow
def test_the_walk_through_goes_as_it_says(project):
    project.env["PATH"] += f":{sys.prefix}/bin"
    raffle = "import random\ndef ticket(): return random.randint({})\n"
    project.commit(
        {
            ".gitignore": "__pycache__\n*.xml\n*.html\n",
            # The sandbox and pytest's plugins would only make this slower.
            "greenproof.yml": "check: {command: pytest -q, isolation: copy}",
            "raffle.py": raffle.format("1, 2"),
            "test_raffle.py": "import raffle\ndef test_ticket(): assert raffle.ticket() > 0\n",
        }
    )
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.git("tag", "v1")
    project.commit({"raffle.py": raffle.format("0, 1")})
    page = (ROOT / "docs/flaky-tests.md").read_text()
    find, prove, history, _ = re.findall(r"```sh\n(.*?)```", page, re.S)
    script = f"""
        while pytest -q --junitxml=red.xml; do :; done
        until pytest -q --junitxml=green.xml; do :; done
        {history}{find}
        sed -i.old 's/0, 1/1, 2/' raffle.py && rm raffle.py.old
        {prove}"""
    result = project.execute(["/bin/sh", "-c", script])
    assert result.exit_code == 0, result
    assert "1 of 1 test flaked" in result.stdout, result
    # A bisection is wrong up to once in a hundred times, so its answer is not checked here.
    labels = re.findall(r"^(Flaky|Found|Fixed):", result.stdout, re.M)
    assert labels == ["Flaky", "Found", "Fixed"], result
