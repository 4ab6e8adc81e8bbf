"""What a host's transcript of the conversation tells, where its event does not."""

import json
import re
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

_LINES_SEARCHED = 50
# In a message, its quotes would be escaped.
_MODE = re.compile(rb'"collaboration_mode":\{"mode":"(\w+)"')


def session_start(transcript: object) -> float | None:
    """The Unix time of the first entry that has one."""
    if not (path := Path(str(transcript))).is_file():
        return None
    with suppress(OSError), path.open("rb") as lines:
        for line in islice(lines, _LINES_SEARCHED):
            with suppress(ValueError, KeyError, TypeError):
                return datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp()
    return None


def codex_is_planning(transcript: object) -> bool:
    """Its event has the same `permission_mode` either way."""
    if not (path := Path(str(transcript))).is_file():
        return False
    with suppress(OSError), path.open("rb") as lines:
        return [found[1] for line in lines if (found := _MODE.search(line))][-1:] == [b"plan"]
    return False
