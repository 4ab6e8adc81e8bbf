"""Opening the evidence database, and saying what is wrong when it cannot be used."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from greenproof.model.errors import GreenproofError, Reason

FILE_NAME = "evidence.sqlite"
SCHEMA_VERSION = 1
_BUSY_SECONDS = 30

_SCHEMA = (
    # What was measured: one check on one tree in one environment.
    """CREATE TABLE subjects (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, stamp TEXT NOT NULL,
        installed BLOB NOT NULL, tree TEXT NOT NULL, command BLOB NOT NULL,
        created REAL NOT NULL, used REAL NOT NULL, UNIQUE (key, stamp))""",
    # The first run of each fingerprint, in full.
    """CREATE TABLE variants (
        subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
        fingerprint TEXT NOT NULL, observation BLOB NOT NULL,
        PRIMARY KEY (subject, fingerprint))""",
    """CREATE TABLE runs (
        subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE, fingerprint TEXT NOT NULL,
        seed INTEGER NOT NULL, hash_seed INTEGER, plain INTEGER NOT NULL, start INTEGER)""",
    "CREATE INDEX runs_by_subject ON runs (subject)",
    # What a finished step concluded.
    """CREATE TABLE notes (
        subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,
        name TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (subject, name))""",
)


class Damaged(Exception):
    pass


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the database's errors into a cause and a fix."""
    try:
        yield
    except (sqlite3.Error, Damaged) as error:
        name = getattr(error, "sqlite_errorname", "")
        state, fix = "is damaged", "Run `greenproof evidence clear`, and measure again."
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            state, fix = "cannot be written", "Free some disk space, and check its permissions."
        elif name.startswith("SQLITE_BUSY"):
            state, fix = "is locked", "Wait for the process that holds it, and try again."
        elif name == "SQLITE_CONSTRAINT_FOREIGNKEY":
            state, fix = "was cleared meanwhile", "Measure again."
        raise GreenproofError(
            Reason.WORKSPACE_INVALID, f"The evidence in {path} {state} ({error}).", fix
        ) from None


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level="IMMEDIATE")
    try:
        _use_write_ahead_log(database)
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("PRAGMA foreign_keys = ON")
        _check_schema(database, path)
        (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise Damaged(verdict.splitlines()[-1])
    except BaseException:
        database.close()
        raise
    return database


def _use_write_ahead_log(database: sqlite3.Connection) -> None:
    # SQLite does not wait for this one lock, which two first users can want at once.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _check_schema(database: sqlite3.Connection, path: Path) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            for statement in (*_SCHEMA, f"PRAGMA user_version = {SCHEMA_VERSION}"):
                database.execute(statement)
        elif version != SCHEMA_VERSION:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"The evidence in {path} has format {version}; this greenproof reads "
                f"format {SCHEMA_VERSION}.",
                "Upgrade greenproof, or run `greenproof evidence clear`.",
            )
