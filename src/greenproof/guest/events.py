"""What a test runner in this process tells the host."""

import json
from contextlib import suppress

from . import plan


class Events:
    """The events file: a JSON array a line, the kind first."""

    def __init__(self, name: str = plan.EVENTS_FILE) -> None:
        self._path = plan.path_of(name)
        self._encode = json.JSONEncoder().encode

    def emit(self, *fields: object) -> None:
        plan.append(self._path, (self._encode(fields) + "\n").encode())

    def portable(self, value: object) -> str:
        """`value` as text that is the same from every workspace."""
        text = str(value)
        for path, name in plan.current["aliases"]:
            text = text.replace(path, name)
        # Only a test's parameters can hold a secret, and its file must keep its name.
        head, bracket, rest = text.partition("[")
        for secret, label in plan.secrets:
            rest = rest.replace(secret, label)
        return head + bracket + rest


def note(sensor: str, test: str, path: str, line: int, /, **facts: object) -> None:
    # Tests replace `os`, `json` and much else, and an error here would surface in them.
    with suppress(Exception):
        Events(plan.NOTES_FILE).emit(sensor, test, path, line, facts)
