"""The runs made so far, kept so that a later call can add to them. See docs/running.md."""

import json
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from greenproof.measure.evidence.database import FILE_NAME, Damaged, connect, explained
from greenproof.model.conditions import Conditions
from greenproof.model.observation import Observation, Outcome, Results
from greenproof.model.secrets import masked
from greenproof.model.tally import Run, Tally
from greenproof.repo.stored import state_folder
from greenproof.repo.trees import STATE_FOLDER

KEPT_SECONDS = 7 * 86400
MAX_CLEAN_SUBJECTS = 30
MAX_LOGS = 20
_LOGS = "logs"
# The subjects whose runs disagree, whether or not a call has got as far as a verdict on that.
_DISAGREEING = "SELECT subject FROM runs GROUP BY 1 HAVING min(fingerprint) < max(fingerprint)"


@dataclass(frozen=True, kw_only=True)
class Summary:
    tree: str
    command: str
    expires: float
    tally: Tally
    faulty: bool


class Evidence:
    def __init__(self, workdir: Path) -> None:
        self._folder = state_folder(workdir)
        self._path = self._folder / FILE_NAME
        with explained(self._path):
            self._database = connect(self._path)
        self._prune()

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with explained(self._path), self._database:
            yield self._database

    def find(self, key: str, stamp_of: Callable[[Sequence[str]], str]) -> "Subject | None":
        """The subject with this key whose installed files are still as they were."""
        with self.transaction() as sql:
            rows = sql.execute("SELECT id, stamp, installed FROM subjects WHERE key = ?", (key,))
            for number, stamp, installed in rows.fetchall():
                if stamp_of(unpack(installed)) == stamp:
                    sql.execute("UPDATE subjects SET used = ? WHERE id = ?", (time.time(), number))
                    return self._subject(number)
        return None

    def create(
        self, key: str, stamp: str, *, installed: Sequence[str], tree: str, command: str
    ) -> "Subject":
        """Or join it, if another process was first."""
        now = time.time()
        with self.transaction() as sql:
            sql.execute(
                "INSERT OR IGNORE INTO subjects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (key, stamp, pack(installed), tree, pack(masked(command)), now, now),
            )
            found = sql.execute("SELECT id FROM subjects WHERE key = ? AND stamp = ?", (key, stamp))
            return self._subject(found.fetchone()[0])

    def note_of_any(self, name: str, stamp_of: Callable[[Sequence[str]], str]) -> Any:
        """Of a subject whose installed files are as they were. None if one has shown a fault."""
        with self.transaction() as sql:
            rows = sql.execute(
                """SELECT body, stamp, installed,
                    id IN (SELECT subject FROM notes WHERE name = 'faulty')
                FROM notes JOIN subjects ON id = subject WHERE name = ?""",
                (masked(name),),
            ).fetchall()
        if any(is_faulty for *_, is_faulty in rows):
            return None
        fit = (body for body, stamp, installed, _ in rows if stamp_of(unpack(installed)) == stamp)
        return next(map(unpack, fit), None)

    def summaries(self) -> Iterator[Summary]:
        with self.transaction() as sql:
            rows = sql.execute("SELECT id, tree, command, created FROM subjects ORDER BY used DESC")
            for number, tree, command, created in rows.fetchall():
                subject = self._subject(number)
                yield Summary(
                    tree=tree,
                    command=unpack(command),
                    expires=created + KEPT_SECONDS,
                    tally=subject.tally(),
                    faulty="faulty" in subject.notes(),
                )

    def _subject(self, number: int) -> "Subject":
        return Subject(self, number, self._folder / _LOGS / str(number))

    def _prune(self) -> None:
        """A subject goes whole: to drop its old runs alone could drop a flake and keep the rest."""
        now = time.time()
        with self.transaction() as sql:
            sql.execute(
                "DELETE FROM subjects WHERE created NOT BETWEEN ? AND ?",
                (now - KEPT_SECONDS, now + KEPT_SECONDS),
            )
            sql.execute(
                f"""DELETE FROM subjects WHERE id IN (
                    SELECT id FROM subjects
                    WHERE id NOT IN (SELECT subject FROM notes WHERE name = 'faulty')
                    AND id NOT IN ({_DISAGREEING})
                    ORDER BY used DESC LIMIT -1 OFFSET ?)""",
                (MAX_CLEAN_SUBJECTS,),
            )
            kept = {str(number) for (number,) in sql.execute("SELECT id FROM subjects")}
            for logs in self._folder.glob(f"{_LOGS}/*"):
                if logs.name not in kept:
                    shutil.rmtree(logs, ignore_errors=True)


class Subject:
    """The evidence about one check, on one tree, in one environment."""

    def __init__(self, evidence: Evidence, number: int, logs: Path) -> None:
        self._transaction = evidence.transaction
        self._number, self._logs = number, logs

    def add(self, run: Run, example: Observation | None) -> str | None:
        """Store a run, and an example if it is the first of its kind. Returns the example's log."""
        with self._transaction() as sql:
            if example:
                sql.execute(
                    "INSERT OR IGNORE INTO variants VALUES (?, ?, ?)",
                    (self._number, run.fingerprint, pack_observation(example)),
                )
            seeds = (run.conditions.seed, run.conditions.hash_seed)
            sql.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)",
                (self._number, run.fingerprint, *seeds, run.plain, run.start),
            )
        if not (example and example.log):
            return None
        self._logs.mkdir(parents=True, exist_ok=True)
        if len(list(self._logs.iterdir())) < MAX_LOGS:
            shutil.copyfile(example.log, self._logs / f"{run.fingerprint[:12]}.log")
        return self._log(run.fingerprint)

    def example(self, fingerprint: str) -> Observation:
        with self._transaction() as sql:
            row = sql.execute(
                "SELECT observation FROM variants WHERE subject = ? AND fingerprint = ?",
                (self._number, fingerprint),
            ).fetchone()
            if row is None:
                raise Damaged("a run has no record of its results")
            return unpack_observation(row[0])

    def tally(self) -> Tally:
        tally = Tally()
        with self._transaction() as sql:
            rows = sql.execute(
                "SELECT fingerprint, seed, hash_seed, plain, start FROM runs "
                "WHERE subject = ? ORDER BY rowid",
                (self._number,),
            ).fetchall()
        runs = [
            Run(fingerprint, Conditions(seed=seed, hash_seed=hash_seed), bool(plain), start)
            for fingerprint, seed, hash_seed, plain, start in rows
        ]
        self.load(tally, runs)
        return tally

    def load(self, tally: Tally, runs: list[Run]) -> None:
        for fingerprint in dict.fromkeys(run.fingerprint for run in runs):
            if fingerprint not in tally.variants:
                variant = tally.learn(self.example(fingerprint), fingerprint)
                variant.stored, variant.log = True, self._log(fingerprint)
        tally.extend(runs)

    def strike(self, which: str) -> None:
        """Forget runs: "forks", "not_plain" or "all". Not once a fault is on record."""
        condition = {
            "forks": "start IS NOT NULL",
            "not_plain": "NOT plain",
            "all": f"subject NOT IN ({_DISAGREEING})",
        }[which]
        with self._transaction() as sql:
            sql.execute(
                f"""DELETE FROM runs WHERE subject = :id AND {condition} AND NOT EXISTS (
                    SELECT 1 FROM notes WHERE subject = :id AND name = 'flaked')""",
                {"id": self._number},
            )

    def notes(self) -> dict[str, Any]:
        with self._transaction() as sql:
            rows = sql.execute("SELECT name, body FROM notes WHERE subject = ?", (self._number,))
            return {name: unpack(body) for name, body in rows}

    def note(self, name: str, body: object) -> None:
        with self._transaction() as sql:
            sql.execute(
                "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)",
                (self._number, masked(name), pack(masked(body))),
            )

    def forget_note(self, name: str) -> None:
        with self._transaction() as sql:
            sql.execute("DELETE FROM notes WHERE subject = ? AND name = ?", (self._number, name))

    def _log(self, fingerprint: str) -> str | None:
        path = self._logs / f"{fingerprint[:12]}.log"
        return str(path) if path.exists() else None


def has_evidence(workdir: Path) -> bool:
    return (workdir / STATE_FOLDER / FILE_NAME).exists()


def clear_evidence(workdir: Path) -> None:
    """Remove the files, so that this also works on a store that cannot be opened."""
    folder = workdir / STATE_FOLDER
    for path in sorted(folder.glob(f"{FILE_NAME}*"), reverse=True):
        path.unlink(missing_ok=True)
    shutil.rmtree(folder / _LOGS, ignore_errors=True)


def pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value).encode(), 1)


def unpack(blob: bytes) -> Any:
    try:
        return json.loads(zlib.decompress(blob))
    except (zlib.error, TypeError, ValueError) as error:
        raise Damaged(str(error)) from None


def pack_observation(run: Observation) -> bytes:
    return pack(
        {
            "seed": run.conditions.seed,
            "hash_seed": run.conditions.hash_seed,
            "exit_code": run.exit_code,
            "seconds": run.seconds,
            "source": run.results.source,
            "tests": run.results.tests,
            "failures": run.results.failures,
            "cut_short": run.results.cut_short,
            "is_filtered": run.results.is_filtered,
            "never_ran": run.results.never_ran,
            "output_digests": run.output_digests,
            "output_tail": run.output_tail,
        }
    )


def unpack_observation(blob: bytes) -> Observation:
    stored = unpack(blob)
    return Observation(
        conditions=Conditions(seed=stored["seed"], hash_seed=stored["hash_seed"]),
        exit_code=stored["exit_code"],
        seconds=stored["seconds"],
        results=Results(
            source=stored["source"],
            tests={test: Outcome(outcome) for test, outcome in stored["tests"].items()},
            failures=stored["failures"],
            cut_short=stored["cut_short"],
            is_filtered=stored.get("is_filtered", False),
            never_ran=stored.get("never_ran", []),
        ),
        output_digests=stored["output_digests"],
        output_tail=stored["output_tail"],
    )
