"""Per-test results from the JUnit XML that a check writes."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PASSING_TEST

from greenproof.toolchains.base import Site
from greenproof.toolchains.junit import JUnit, read_named_report

pytestmark = pytest.mark.usefixtures("preloaded")

SAMPLE = (Path(__file__).parent / "samples/junit.xml").read_text(encoding="utf-8")
OUTCOMES = {
    "Basket::adds café": "passed",
    "Basket::removes": "failed",
    "Till::opens": "error",
    "Till::prints": "skipped",
    "shop::pays": "retried",
}
PASS, FAIL = '<testcase name="a"/>', '<testcase name="a"><failure message="why"/></testcase>'


def suite(*cases):
    return f"<testsuite>{''.join(cases)}</testsuite>"


def read(folder, content, exit_code=1):
    junit, site = JUnit("report.xml"), Site(folder, folder, folder)
    (folder / "report.xml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return junit.results(site, exit_code)


@pytest.mark.parametrize("pattern", ["out/report.xml", "out", "**/*.xml"])
def test_a_flake_behind_a_steady_exit_code(project, pattern):
    project.write({"pass.txt": suite(PASS), "fail.txt": suite(FAIL)})
    pick = f"{project.fails_every(2)} && kind=pass || kind=fail"
    check = f"{pick}; mkdir out; cp $kind.txt out/report.xml; exit 1"
    result = project.count(4, "--junit", pattern, check=check)
    assert result.ending == (14, "check_flaky"), result
    assert [(finding["test"], finding["failure"]) for finding in result.findings] == [("a", "why")]


def test_a_report_is_read_from_either_workspace(project, isolation):
    project.commit({"pass.txt": suite(PASS), ".gitignore": "*.xml"})
    project.write({"report.xml": suite(FAIL)})
    flags = ("--runs", 3, "--isolation", isolation, "--junit", project.root / "report.xml")
    result = project.probe(*flags, check="cp pass.txt report.xml")
    result.assert_steadily_green()
    assert (result.json["results_from"], result.warnings) == ("junit", "")


def test_pytests_own_report(project):
    project.write({"test_a.py": PASSING_TEST})
    check = "true && pytest --junitxml report.xml"
    result = project.count(1, "--junit", "report.xml", check=check)
    result.assert_steadily_green()
    assert result.json["results_from"] == "junit"


@pytest.mark.parametrize(
    ("check", "words"), [("true", "wrote no report"), ("echo '<a' >report.xml", "well-formed")]
)
def test_a_stale_or_broken_report_gives_no_verdict(project, check, words):
    project.write({"report.xml": suite(PASS)})
    result = project.count(1, "--junit", "report.xml", check=check)
    assert result.ending == (40, "execution_failure"), result
    assert words in result.errors and "--junit" in result.errors


def test_a_red_without_a_report_is_an_honest_red(project):
    result = project.count(2, "--junit", "report.xml", check="exit 2")
    assert result.ending == (1, "check_failed"), result
    assert "wrote no report" in result.warnings


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode(),
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("UTF-8", "UTF-16").encode("utf-16"),
        SAMPLE.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        SAMPLE.replace("<testsuites", '<testsuites xmlns="urn:junit"').encode(),
    ],
    ids=["plain", "windows", "utf-16", "latin-1", "namespace"],
)
def test_cases_are_read_and_totals_ignored(tmp_path, content):
    results = read(tmp_path, content)
    assert results.tests == OUTCOMES
    assert results.failures["Basket::removes"] == "expected 1 < 0"
    assert results.failures["Till::opens"] == "no drawer"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "well-formed"),
        (SAMPLE[:300], "well-formed"),
        ("<coverage/>", "not JUnit XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "entities"),
        ("<testsuite>" * 200, "nested"),
        ('<testsuite tests="5"/>', "no tests"),
    ],
    ids=["empty", "cut off", "other XML", "entities", "deep", "no cases"],
)
def test_an_unusable_report_is_an_obstacle(tmp_path, content, words):
    results = read(tmp_path, content, exit_code=0)
    assert words in results.obstacle.cause
    assert results.tests == {}


def test_a_failure_and_a_pass_of_one_test_in_a_green_run_are_a_retry(tmp_path):
    results = read(tmp_path, suite(FAIL, PASS), exit_code=0)
    assert (results.tests, results.failures) == ({"a": "retried"}, {"a": "why"})


def test_namesakes_agree_in_whichever_order_they_finish(tmp_path):
    one, other = read(tmp_path, suite(FAIL, PASS)), read(tmp_path, suite(PASS, FAIL))
    assert (one.tests, one.failures) == (other.tests, other.failures)
    assert sorted(one.tests.values()) == ["failed", "passed"]


def test_an_error_of_the_suite_itself_is_kept(tmp_path):
    content = f'<testsuite name="db">{PASS}<error message="teardown"/></testsuite>'
    assert read(tmp_path, content).tests == {"db::a": "passed", "db": "error"}


def test_a_case_that_googletest_did_not_run_has_not_passed(tmp_path):
    assert read(tmp_path, suite('<testcase name="a" status="notrun"/>')).tests == {"a": "skipped"}


@given(st.lists(st.tuples(st.sampled_from(["a", "a (2)", "<é&>", ""]), st.booleans())))
def test_no_case_is_lost_whatever_its_name(tmp_path, cases):
    root = Element("testsuite")
    for name, failed in cases:
        SubElement(SubElement(root, "testcase", name=name), "failure" if failed else "system-out")
    outcomes = read(tmp_path, tostring(root)).tests.values()
    assert sorted(outcome == "failed" for outcome in outcomes) == sorted(f for _, f in cases)


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("1.25", 1.25), ("1,25", 1.25), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("2", 2), ("", 0)],
)
def test_a_time_is_read_in_any_locale(tmp_path, time, seconds):
    (tmp_path / "report.xml").write_text(suite(f'<testcase name="a" time="{time}"/>'))
    assert read_named_report(tmp_path / "report.xml").seconds == seconds
