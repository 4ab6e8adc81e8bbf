"""The history of test runs: one SQLite file, with a row for each run. See docs/flaky-tests.md."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.observation import Outcome
from greenproof.model.test_id import words_of

FILE_NAME = "history.sqlite"
FORMAT_VERSION = 1
# "gphi", so that no other database is taken for a history.
_APPLICATION = 0x67706869
_HEADER_BYTES = 100
_SCHEMA = (
    # The names of a run's tests, sorted, as compressed JSON. Most runs share theirs.
    "CREATE TABLE suites (id INTEGER PRIMARY KEY, digest TEXT UNIQUE, tests BLOB NOT NULL)",
    # `exceptions`: the outcome of each test that did not pass, likewise.
    """CREATE TABLE runs (
        digest TEXT PRIMARY KEY, commit_id TEXT NOT NULL, time REAL NOT NULL, seconds REAL NOT NULL,
        suite INTEGER NOT NULL REFERENCES suites, exceptions BLOB NOT NULL)""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


@dataclass(frozen=True)
class PastRun:
    commit: str
    # Since the epoch, and how long its tests took in all.
    time: float
    seconds: float
    # Which list of tests it ran, and those of them that did not pass.
    suite: int
    exceptions: Mapping[str, str]


@contextmanager
def open_history(path: Path | None, *, writes: bool) -> Iterator["History"]:
    """All is written, or nothing. Without a path, it is empty and in memory."""
    place = f"{path.resolve().as_uri()}?mode={'rwc' if writes else 'ro'}" if path else ":memory:"
    # SQLite would take a file of one byte for an empty one, and write over it.
    if path and path.is_file() and 0 < path.stat().st_size < _HEADER_BYTES:
        raise _no_history(path)
    try:
        with closing(sqlite3.connect(place, timeout=60, uri=True)) as database, database:
            database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            _check_format(database, path, may_create=writes)
            yield History(database)
    except (sqlite3.Error, zlib.error) as error:
        raise GreenproofError(
            Reason.WORKSPACE_INVALID,
            f"The history {path} cannot be used ({error}).",
            "Name another with --store. If it is damaged, delete it and add the reports again.",
        ) from None


def _check_format(database: sqlite3.Connection, path: Path | None, *, may_create: bool) -> None:
    application, version, tables = (
        database.execute(f"SELECT {what}").fetchone()[0]
        for what in (
            "* FROM pragma_application_id",
            "* FROM pragma_user_version",
            "count(*) FROM sqlite_master",
        )
    )
    if may_create and not (application or tables):
        for statement in _SCHEMA:
            database.execute(statement)
    elif application != _APPLICATION:
        raise _no_history(path)
    elif version > FORMAT_VERSION:
        cause = f"{path} has format {version}; this greenproof reads format {FORMAT_VERSION}."
        raise GreenproofError(Reason.WORKSPACE_INVALID, cause, "Upgrade greenproof.")


def _no_history(path: Path | None) -> UsageError:
    return UsageError(f"{path} is no history.", "Name a file that `history add` has made.")


class History:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._key = cache(lambda test: " ".join(words_of(test)))

    def has(self, digest: str) -> bool:
        return bool(
            self._database.execute("SELECT 1 FROM runs WHERE digest = ?", [digest]).fetchone()
        )

    def add(
        self, digest: str, commit: str, time: float, seconds: float, tests: Mapping[str, Outcome]
    ) -> None:
        names = json.dumps(sorted(tests)).encode()
        exceptions = {test: how for test, how in tests.items() if how is not Outcome.PASSED}
        packed = zlib.compress(json.dumps(exceptions).encode())
        self._insert(digest, commit, time, seconds, self._suite(names), packed)

    def merge(self, other: "History") -> int:
        """Returns how many of its runs were new."""
        suites = {
            number: self._suite(zlib.decompress(tests))
            for number, tests in other._database.execute("SELECT id, tests FROM suites")
        }
        rows = other._database.execute("SELECT * FROM runs")
        return sum(self._insert(*row[:4], suites[row[4]], row[5]) for row in rows)

    def runs(self) -> list[PastRun]:
        columns = "commit_id, time, seconds, suite, exceptions"
        rows = self._database.execute(f"SELECT {columns} FROM runs ORDER BY time, rowid")
        return [
            PastRun(commit, time, seconds, suite, self._exceptions(packed))
            for commit, time, seconds, suite, packed in rows
        ]

    def suites(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Spellings of one id have one key."""
        for number, tests in self._database.execute("SELECT id, tests FROM suites"):
            yield number, {self._key(test): test for test in json.loads(zlib.decompress(tests))}

    def _exceptions(self, packed: bytes) -> dict[str, str]:
        found = json.loads(zlib.decompress(packed))
        return {self._key(test): Outcome(how) for test, how in found.items()}

    def _suite(self, names: bytes) -> int:
        digest, run = sha256(names).hexdigest(), self._database.execute
        if known := run("SELECT id FROM suites WHERE digest = ?", [digest]).fetchone():
            return int(known[0])
        return (
            run("INSERT INTO suites VALUES (NULL, ?, ?)", (digest, zlib.compress(names))).lastrowid
            or 0
        )

    def _insert(self, *row: object) -> int:
        return self._database.execute(
            "INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row
        ).rowcount
