"""Results from JUnit XML files that the check writes."""

import glob
import os
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from greenproof.frameworks.base import Site
from greenproof.rules.observation import Obstacle, Outcome, Results
from greenproof.rules.obstacles import NO_TESTS

MAX_REPORT_BYTES = 128 << 20
MAX_DEPTH = 100
_MAX_FAILURE_TEXT = 1500

# In order of precedence. The flaky and rerun elements are Surefire's and nextest's retries.
_ELEMENTS = {
    "error": Outcome.ERROR,
    "failure": Outcome.FAILED,
    "skipped": Outcome.SKIPPED,
    "flakyfailure": Outcome.RETRIED,
    "flakyerror": Outcome.RETRIED,
    "rerunfailure": Outcome.RETRIED,
    "rerunerror": Outcome.RETRIED,
}


class BadReport(Exception):
    pass


class JUnit:
    """`pattern` is a file, a folder of XML files or a glob, relative to the workdir."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._earlier: dict[Path, tuple[int, ...]] = {}

    def before_run(self, site: Site) -> None:
        self._earlier = self._find(site)

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        results = Results(source="junit")
        written = [
            path for path, stamp in self._find(site).items() if stamp != self._earlier.get(path)
        ]
        if not written and exit_code != 0:
            # A compile error leaves no report, and is an honest red.
            return None
        if not written:
            results.obstacle = Obstacle(
                f"The check passed, but wrote no report at {self._pattern}.",
                "Give --junit the path that the check writes, relative to the workdir.",
            )
        for path in written:
            try:
                read_report(path, results)
            except BadReport as error:
                results.tests.clear()
                results.obstacle = Obstacle(
                    f"The report {path.name} {error}.",
                    "Point --junit at JUnit XML, or leave it out to compare exit codes alone.",
                )
                break
        if not results.tests and not results.obstacle and exit_code == 0:
            results.obstacle = NO_TESTS
        return results

    def _find(self, site: Site) -> dict[Path, tuple[int, ...]]:
        named = site.workdir / self._pattern
        if named.is_dir():
            paths = list(named.rglob("*.xml"))
        elif named.exists():
            paths = [named]
        else:
            found = glob.glob(self._pattern, root_dir=site.workdir, recursive=True)
            paths = [site.workdir / name for name in found]
        stats = {path: os.stat(path) for path in sorted(paths) if path.is_file()}
        return {path: (s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats.items()}


def read_report(path: Path, results: Results) -> None:
    """Add the report's test cases to `results`. Its totals are ignored: they are often wrong."""
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise BadReport(f"is larger than {MAX_REPORT_BYTES >> 20} MiB")
    parents: list[Element] = []
    repeats: dict[str, int] = {}
    try:
        for event, element in iterparse(path, events=("start", "end")):
            if event == "start":
                _check_nesting(element, parents)
                parents.append(element)
                continue
            parents.pop()
            if _tag(element) == "testcase":
                _add_case(element, parents[-1], results, repeats)
                element.clear()
    except DefusedXmlException:
        raise BadReport("declares XML entities, which are refused") from None
    except (ParseError, ValueError, LookupError) as error:
        raise BadReport(f"is not well-formed XML ({error})") from None


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _check_nesting(element: Element, parents: list[Element]) -> None:
    if not parents and _tag(element) not in ("testsuites", "testsuite"):
        raise BadReport(f"is not JUnit XML: it starts with <{element.tag}>, not <testsuites>")
    if len(parents) >= MAX_DEPTH:
        raise BadReport(f"is nested deeper than {MAX_DEPTH} levels")


def _add_case(case: Element, suite: Element, results: Results, repeats: dict[str, int]) -> None:
    owner = case.get("classname") or suite.get("name")
    name = test = "::".join(filter(None, (owner, case.get("name")))) or "(unnamed)"
    while test in results.tests:
        repeats[name] = repeats.get(name, 1) + 1
        test = f"{name} ({repeats[name]})"
    children = {_tag(child): child for child in case}
    tag = next((tag for tag in _ELEMENTS if tag in children), None)
    results.tests[test] = _ELEMENTS[tag] if tag else Outcome.PASSED
    if tag and tag != "skipped":
        said = children[tag].get("message") or "".join(children[tag].itertext())
        results.failures[test] = said.strip()[:_MAX_FAILURE_TEXT]
