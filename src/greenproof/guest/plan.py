"""The host's instructions for this run, and the names that both sides use."""

import marshal
import os
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

RUN_VARIABLE = "GREENPROOF_RUN"
# Set by the check's own test runner, so that one started by a test knows that it is not it.
OWNER_VARIABLE = "GREENPROOF_OWNER"
TEST_VARIABLE = "GREENPROOF_TEST"
# Says which project a process belongs to, should it outlive us.
PROJECT_VARIABLE = "GREENPROOF_PROJECT"
# Opening this, followed by its id, marks the start of a test.
TEST_MARKER = "/dev/null/greenproof-test/"

COVERAGE_FILE = "coverage"
PROBES_FILE = "probes"
# In place of a line's number there: the file was read, run with probes, or run without them.
READ, IMPORTED, UNCOUNTED = 0, 2**24 - 1, 2**24 - 2
# And whose code read it.
READERS = {"test": 2**24 - 3, "source": 2**24 - 4}
PLAN_FILE = "plan"
EVENTS_FILE = "events"
ACCESS_FILE = "accesses"
INPUT_FILE = "input"
# A byte for each seed that the run has given out.
SEEDS_FILE = "seeds"
# Likewise for each process that has drawn replayed entropy.
DRAWERS_FILE = "drawers"
# What sensors and dimensions saw: a JSON array a line.
NOTES_FILE = "notes"
# A runner that was asked to shuffle, and could, leaves this.
SHUFFLED_FILE = "shuffled"
# Of the calls that a function makes of itself, so many are noted.
MOST_INNER_CALLS = 200
# marshal is built in, and this version of it is the same in every Python.
MARSHAL_VERSION = 2

current: "dict[str, Any]" = {}
# Each secret as pytest spells it in an id, and what stands for it. Read before a test can unset it.
secrets: "list[tuple[str, str]]" = []
# Each is told the id of a test as it starts, and "" as it ends.
test_listeners: "list[Callable[[str], None]]" = []
# The fixtures that are being set up now, and that several tests share.
shared_fixtures: "list[object]" = []


def load(folder: str) -> None:
    with open(os.path.join(folder, PLAN_FILE), "rb") as file:
        plan = marshal.load(file)
    for name, length, start, size, label in () if current else plan.get("secrets", ()):
        if len(os.environ.get(name, "")) == length:
            value = os.environ[name][start : start + size]
            secrets.extend([(value, label), (value.encode("unicode_escape").decode(), label)])
    secrets.sort(key=lambda pair: -len(pair[0]))
    current.clear()
    current.update(plan, folder=folder)


def mark_test(test: str) -> None:
    for listener in test_listeners:
        listener(test)


def path_of(name: str) -> str:
    return os.path.join(current["folder"], name)


def take_turn(name: str) -> int:
    """How many have done so before in this run."""
    with FileIO(path_of(name), "a") as file:
        file.write(b".")
        return file.tell() - 1


def append(path: str, record: bytes, file_type: "type[FileIO]" = FileIO) -> None:
    """One write, so that processes do not mix their records.

    Tests close descriptors and replace `open` and `os`, so nothing is held open, and the file
    type is bound before any test runs.
    """
    with file_type(path, "a") as file:
        file.write(record)
