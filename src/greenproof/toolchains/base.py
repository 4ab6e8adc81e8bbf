"""What we need to know of a language, and of its test runners."""

import re
import time
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from ast_grep_py import SgNode

from greenproof.model.conditions import Conditions
from greenproof.model.findings import Dimension
from greenproof.model.observation import Obstacle, Outcome, Results
from greenproof.model.secrets import masked
from greenproof.model.test_id import TestId
from greenproof.toolchains.source import Language, Source

MAX_FAILURE_TEXT = 1500
MAX_RESULT_BYTES = 128 << 20
# A selection travels in a variable, which Linux limits. Beyond this, all tests run.
MAX_SELECTION = 60_000
NO_TESTS = Obstacle(
    "The check ran no tests.", "Point it at the tests, or run from the project's folder."
)
_ABOUT_THE_PACKAGE = frozenset(
    "version description readme license license-files authors author maintainers contributors "  # noqa: SIM905
    "keywords classifiers urls homepage repository bugs funding".split()
)
# `guest/node.cjs` takes this for any text when it chooses tests.
NOW = "<now>"
_DAY = 86400
_COUNTS = re.compile(r"(?<![\d.])(\d{10})(\d{3}){0,3}(\.\d+)?(?!\d)")
_CLOCK = r"[T _]\d\d:\d\d(:\d\d)?([.,]\d+)?(_[-+]\d{4}_\w+=\+[\d.]+)?"


@dataclass(frozen=True)
class Site:
    """Where a run leaves things, as seen from outside it."""

    workdir: Path
    run_folder: Path
    # The workdir as the check itself sees it.
    seen_workdir: Path
    # Whether the coming run is confined or sandboxed, and so must share no state with another.
    is_apart: Callable[[], bool] = lambda: False


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What is known of one source of results, such as `jest`."""

    title: str = ""
    # A line by which its output shows that it ran, and what to do if it then gave no results.
    summary: str = ""
    to_reach: str = ""
    # Other sources whose results may be its own.
    also_heard_as: tuple[str, ...] = ()
    # It runs a chosen set of tests, though not in a chosen order, and shuffles by a seed.
    shuffles: bool = False
    # After it has chosen, so that one seed gives each set of tests another order.
    shuffles_last: bool = False
    one_process: bool = False
    # A check that takes no longer is simply run again whole, since a part would save little.
    quick_seconds: float = 1.0
    # Its tests run side by side, on as many threads as `thread_schedule` asks for.
    shares_threads: bool = False
    # It runs tests in any order that it is given, and can be forked once it has started.
    takes_an_order: bool = False
    # The dimensions that the guest can vary inside its tests.
    varies: tuple[Dimension, ...] = ()
    # It can count chosen tests as passed when they fail.
    forgives: bool = False
    ids_name_files: bool = True
    # The cure for `Results.never_ran`.
    to_run_them: str = ""
    # It measures coverage itself, given a package that matches this glob, if there is one.
    covers: bool = False
    covers_with: str = ""
    to_get_coverage: str = "it needs --coverage-file"


class Framework(Protocol):
    traits: ClassVar[dict[str, Traits]]

    def before_run(self, site: Site) -> None:
        """Make sure that nothing from an earlier run is read as this one's."""

    def variables(self, site: Site, conditions: Conditions, *, cover: bool) -> dict[str, str]:
        """What makes its runner choose tests, shuffle them or measure coverage."""

    def results(self, site: Site, exit_code: int | None) -> Results | None:
        """What the run reported; None if this framework took no part in it."""


def add_result(results: Results, test: str, outcome: Outcome, failure: str) -> None:
    """A name that is taken gets a number."""
    owner, separator, name = without_now(test).partition("::")
    test = owner + separator + masked(name) if name else masked(owner + separator)
    name, number = test, results.namesakes.get(test, 1)
    while name in results.tests:
        number += 1
        name = f"{test} ({number})"
    results.tests[name] = outcome
    if number > 1:
        results.namesakes[test] = number
    if failure:
        results.failures[name] = failure[:MAX_FAILURE_TEXT]


class Guess(NamedTuple):
    command: str
    because: str
    junit: str | None = None


class Installer(NamedTuple):
    """GitHub's action `setup-TOOL`. The file decides the version, if the project has it."""

    tool: str
    release: str
    version: str
    version_file: str = ""
    inputs: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Folder:
    """A project's, for guessing its test command."""

    path: Path

    def has(self, *patterns: str) -> bool:
        return any(any(self.path.glob(pattern)) for pattern in patterns)

    def says(self, name: str, pattern: str) -> bool:
        file = self.path / name
        return file.is_file() and bool(re.search(pattern.encode(), file.read_bytes(), re.M))


@dataclass(frozen=True)
class Removal:
    """An edit of one line, by which a guard finds out what that line is for."""

    line: int
    edit: tuple[int, int, str]
    # Of a handler: it hands the error on, or answers with what its caller gave for that case.
    is_considered: bool = False


class Declared(NamedTuple):
    # As `TestId.name` has it.
    name: str
    line: int
    # The same wherever it stands in the file.
    code: str


class Slot(NamedTuple):
    """A place in a source file that holds tests, or could."""

    # The same in every version of the file. If its last part is empty, this is the end of a block.
    key: tuple[str, ...]
    span: tuple[int, int]
    # What of its text is tests.
    tests: str = ""
    # It documents the code beside it, and stays with that.
    is_doc: bool = False
    # What must follow text that is put here.
    separator: str = ""


class Expectation(NamedTuple):
    """The two sides of an assertion that they are equal, or that one holds the other."""

    actual: SgNode
    expected: SgNode
    is_equality: bool = True


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a language writes values and assertions."""

    null: str
    true: str
    false: str
    # Each takes `call`, and `value` or `error`.
    returns: str
    raises: str


class Toolchain:
    """One language. Each default stands for knowing nothing, so a new one gives what it has."""

    # How to parse and mutate its files, by their suffix.
    languages: ClassVar[Mapping[str, Language]] = {}
    framework: ClassVar[type[Framework] | None] = None
    # That leaves the user's own reports as they are, and so steers under --junit too.
    keeps_reports = False
    # Regular expressions for paths: tests, their helpers, what sets up a runner, files that are
    # no part of what the project does, and those that pin its packages.
    test_modules = test_helpers = settings = build_files = lockfiles = ""
    # Settings that, when new, only declare a new part of the project.
    new_parts = ""
    # Code that a tool writes.
    generated = ""
    # Settings that act even where git ignores them.
    hooks = ""
    # For the names of programs that are safe to ask for their version.
    programs = ""
    # For the command lines of its compilers, whose time no limit counts. See `time_limit.waits`.
    builders = ""
    # Programs that get a stand-in on PATH: `guest/NAME.sh`, or else Python's.
    shims: tuple[str, ...] = ()
    # Words to add to these variables for every command. `{run}` is the lane's folder.
    options: ClassVar[Mapping[str, str]] = {}
    # Folders that its tools make anew, each with a file that stands beside one.
    outputs: tuple[tuple[str, str], ...] = ()
    # Globs of the files that name its dependencies.
    manifests: tuple[str, ...] = ()
    # A test's id names a package, which is a folder, and not its file.
    tests_by_folder = False
    # Its tests can be watched at work by the guest's sensors.
    has_sensors = False
    # Where they cannot: for each way to see a test runner, the kind of node, its whole text, and
    # what takes its place. SAME stands for that text.
    runner_traces: tuple[tuple[str, str, str], ...] = ()
    # What lets a file with such an edit through a type checker.
    unchecked = b""
    # Only for a language in which the guest can record and replay calls.
    spelling: Spelling | None = None

    def guess_checks(self, project: Folder) -> Iterable[Guess]:
        """The likeliest first."""
        return ()

    def ci_set_up(self, project: Folder, check: str) -> Iterable[Installer | str]:
        """What a fresh machine needs, and shell commands, before `check` can run offline."""
        return ()

    def build_folders(self, files: Collection[str]) -> dict[str, str]:
        """Those that may stay from run to run, since its tools see from a file's time what is
        stale. With each, a regular expression for the names in it that only they write to."""
        return {}

    def builds_kept_inside(self, workdir: Path, root: Path) -> dict[str, str]:
        """Variables that keep a run's build away from the user's."""
        return {}

    def statement_starts(self, new: Source, old: Source) -> dict[int, int] | None:
        """For each line of a statement that must run, the statement's first."""
        return None

    def is_for_elsewhere(self, function: SgNode) -> bool:
        """Whether it is defined only on some platforms, or versions of the language."""
        return False

    def is_a_tool(self, path: str, source: Source, project: Collection[str]) -> bool:
        """Whether it is a script that stands beside the product. `project` are all files."""
        return False

    def broad_handlers(self, source: Source, lines: Container[int]) -> Iterable[Removal]:
        """Code on those lines that catches any error at all."""
        return ()

    def lines_of_test(self, test: TestId, source: Source) -> range | None:
        own = ".".join(test.scopes)
        return next((f.lines for f in source.outermost if f.name == own), None)

    def may_hold_tests(self, code: bytes) -> bool:
        """A quick look, before a source file is parsed for `slots_for_tests`."""
        return False

    def slots_for_tests(self, source: Source) -> Iterable[Slot]:
        return ()

    def declared_tests(self, code: bytes) -> list[Declared]:
        """The tests of a file that are meant to run in any case, in order."""
        return []

    def watched(self, path: str, source: Source, names: Container[str], near: str) -> bytes | None:
        """The file, edited so that those functions' calls are recorded, if that takes an edit."""
        return None

    def repeating(self, source: Source, times: int) -> bytes | None:
        """A file of tests, edited so that each runs so many times in one process."""
        return None

    def expectations(self, source: Source) -> Iterable[Expectation]:
        """Those of a file of tests that must hold, in order."""
        return ()

    def is_fooled(
        self, actual: str, expected: str, stated: list[object], *, is_far: bool
    ) -> str | None:
        """Code that says whether the first also equals a value unlike the second.

        `stated` are the values that the second spells out.
        """
        return None

    def declaration(self, test: TestId) -> str | None:
        """Text that its file must hold, for an id that names none."""
        return None

    def files_of_package(self, test: TestId, workdir: Path) -> list[Path]:
        return []

    def without_other_tests(self, source: bytes, function: str) -> bytes:
        return source

    def keeps_the_tests(self, old: bytes, new: bytes) -> bool:
        """Whether a test file differs only in layout, unused imports and new tests."""
        return False

    def only_adds_fixtures(self, path: str, old: bytes, new: bytes) -> bool | None:
        """None: it is no file of fixtures."""
        return None

    def what_steers_tests(self, name: str, text: str, command: str | None) -> object:
        """As JSON. None: it is no settings file of which we can leave anything out."""
        return None

    def uses_the_source(self, test_code: str, modules: set[str]) -> bool:
        return bool(re.search(r"""["'](\.\.?|[@~])/""", test_code))

    def judges_by(self, helper: str, test_code: str, modules: set[str]) -> bool:
        """Whether a test file takes nothing from that module but verdicts and constants."""
        return False


def trimmed(table: dict[str, Any], names: frozenset[str] = _ABOUT_THE_PACKAGE) -> dict[str, Any]:
    """A manifest's table, without the keys that only describe the package."""
    return {name: value for name, value in table.items() if name not in names}


def without_now(test: str) -> str:
    """A fixed date, as a test of a parser has, stays."""
    if not any(map(str.isdigit, test)):
        return test
    now = time.time()
    test = _COUNTS.sub(lambda found: NOW if abs(int(found[1]) - now) < _DAY else found[0], test)
    return _these_days(int(now // _DAY)).sub(NOW, test)


@lru_cache(2)
def _these_days(day: int) -> re.Pattern[str]:
    days = (datetime.fromtimestamp(day * _DAY, UTC) + timedelta(days=n) for n in (-1, 0, 1))
    spelled = "|".join(f"{one:%Y-%m-%d}|{one:%b %d %Y}" for one in days)
    return re.compile(f"({spelled}){_CLOCK}")
