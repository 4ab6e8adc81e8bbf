"""Results from JUnit XML files that the check writes."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse as careful_iterparse

from greenproof.guest.reports import find_reports
from greenproof.model.conditions import Conditions
from greenproof.model.errors import UsageError
from greenproof.model.observation import Obstacle, Outcome, Results
from greenproof.toolchains.base import MAX_FAILURE_TEXT, NO_TESTS, Site, Traits, add_result

MAX_REPORT_BYTES = 128 << 20
MAX_DEPTH = 100
_UNNAMED = "(unnamed)"
_PLAIN_KEYS = frozenset(("name", "classname", "time", "file", "line"))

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
# CTest, googletest and others say it in a word: the value of `status` or `result`, an attribute
# that is "true", or an element's name.
_NOT_RUN = (
    "notrun notexecuted disabled suppressed skip skipped ignore ignored pending todo "
    "untested undefined excluded inconclusive incomplete blocked aborted canceled cancelled"
)
_WORDS = {
    **dict.fromkeys(
        ("error", "errored", "broken", "crashed", "timeout", "timedout"), Outcome.ERROR
    ),
    **dict.fromkeys(("fail", "failed", "failure"), Outcome.FAILED),
    **dict.fromkeys(_NOT_RUN.split(), Outcome.SKIPPED),
}


class Case(NamedTuple):
    outcome: Outcome
    failure: str = ""
    seconds: float = 0.0


class NamedReport(NamedTuple):
    tests: dict[str, Outcome]
    seconds: float
    # Its first time stamp, as it is spelled.
    started: str


# By name, which several cases may share.
Cases = dict[str, list[Case]]


class BadReport(Exception):
    pass


class JUnit:
    """`pattern` is a file, a folder of XML files or a glob, relative to the workdir."""

    traits: ClassVar = {"junit": Traits(ids_name_files=False)}

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._earlier: dict[Path, tuple[int, ...]] = {}

    def before_run(self, site: Site) -> None:
        self._earlier = self._find(site)

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        """A report says nothing of how its runner is steered."""
        # Or jest-junit leaves out a file that fails to load.
        return {"JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true"}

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
        cases: Cases = {}
        for path in written:
            try:
                read_cases(path, cases)
            except BadReport as error:
                cases.clear()
                results.obstacle = Obstacle(
                    f"The report {path.name} {error}.",
                    "Point --junit at JUnit XML, or leave it out to compare exit codes alone.",
                )
                break
        for name, namesakes in cases.items():
            record(name, namesakes, results, green=exit_code == 0)
        if not results.tests and not results.obstacle and exit_code == 0:
            results.obstacle = NO_TESTS
        return results

    def _find(self, site: Site) -> dict[Path, tuple[int, ...]]:
        return find_reports(site.workdir, self._pattern)


def read_named_report(path: Path) -> NamedReport:
    """One that the user names."""
    cases, results = Cases(), Results(source="junit")
    try:
        started = read_cases(path, cases)
    except (BadReport, OSError) as error:
        said = f"cannot be read ({error.strerror})" if isinstance(error, OSError) else error
        raise UsageError(f"The report {path} {said}.", "Name only JUnit XML files.") from None
    for name, namesakes in cases.items():
        record(name, namesakes, results, green=True)
    seconds = sum(case.seconds for namesakes in cases.values() for case in namesakes)
    return NamedReport(results.tests, seconds, started)


def read_cases(path: Path, cases: Cases) -> str:
    """Returns its time stamp. Its totals are ignored: they are often wrong."""
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise BadReport(f"is larger than {MAX_REPORT_BYTES >> 20} MiB")
    parents: list[Element] = []
    started = ""
    try:
        # Entities are declared before the first element. The rest goes to the faster parser.
        with path.open("rb") as file:
            next(careful_iterparse(file, events=("start",)))
        for event, element in iterparse(path, events=("start", "end")):
            if event == "start":
                started = started or element.get("timestamp", "")
                _check_nesting(element, parents)
                parents.append(element)
                continue
            parents.pop()
            if _tag(element) == "testcase":
                _add_case(_name(element, parents[-1]), element, cases)
                element.clear()
            elif _tag(element) == "testsuite" and {"error", "failure"} & set(map(_tag, element)):
                # A suite's own set-up or teardown failed.
                _add_case(element.get("name") or _UNNAMED, element, cases)
    except DefusedXmlException:
        raise BadReport("declares XML entities, which are refused") from None
    except (ParseError, ValueError, LookupError) as error:
        raise BadReport(f"is not well-formed XML ({error})") from None
    return started


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _check_nesting(element: Element, parents: list[Element]) -> None:
    if not parents and _tag(element) not in ("testsuites", "testsuite"):
        raise BadReport(f"is not JUnit XML: it starts with <{element.tag}>, not <testsuites>")
    if len(parents) >= MAX_DEPTH:
        raise BadReport(f"is nested deeper than {MAX_DEPTH} levels")


def _add_case(name: str, element: Element, cases: Cases) -> None:
    children = {_tag(child): child for child in element}
    tag = next((tag for tag in _ELEMENTS if tag in children), None)
    case = Case(_ELEMENTS[tag] if tag else Outcome.PASSED)
    if tag and tag != "skipped":
        said = children[tag].get("message") or "".join(children[tag].itertext())
        case = Case(case.outcome, said.strip()[:MAX_FAILURE_TEXT])
    elif not tag:
        case = Case(_outcome_in_words(element))
    with suppress(ValueError):
        if 0 < (seconds := _number(element.get("time", ""))) < math.inf:
            case = Case(case.outcome, case.failure, seconds)
    cases.setdefault(name, []).append(case)


def _number(text: str) -> float:
    """In the writer's locale: the last of the marks in 1,25 or 1,234.5 or 1.234,5 is the point."""
    whole, point, fraction = text.replace(",", ".").rpartition(".")
    return float(re.sub(r"[.\s']", "", whole) + point + fraction)


def _outcome_in_words(case: Element) -> Outcome:
    if not len(case) and _PLAIN_KEYS.issuperset(case.attrib):
        return Outcome.PASSED
    said = [case.get("status", ""), case.get("result", ""), *map(_tag, case)]
    said += [name for name, value in case.items() if value.lower() == "true"]
    words = {"".join(filter(str.isalpha, word.lower())) for word in said}
    return next((outcome for word, outcome in _WORDS.items() if word in words), Outcome.PASSED)


def _name(case: Element, suite: Element) -> str:
    owner = case.get("classname") or suite.get("name")
    if owner == "test":
        # `node --test` gives every case that class.
        owner = suite.get("name") or owner
    return "::".join(filter(None, (owner, case.get("name")))) or _UNNAMED


def record(name: str, namesakes: list[Case], results: Results, *, green: bool) -> None:
    failed = next((case for case in namesakes if case.outcome.is_red), None)
    if green and failed and namesakes[-1].outcome is Outcome.PASSED:
        # Gradle and gotestsum write each attempt as a case of its own.
        namesakes = [Case(Outcome.RETRIED, failed.failure)]
    # Sorted, since nothing tells namesakes apart but the order in which they happened to finish.
    for case in sorted(namesakes):
        add_result(results, name, case.outcome, case.failure)
