"""What the watchdog runs once greenproof is gone: it ends and removes what was left."""

import sys
from contextlib import suppress

from greenproof.engine.reaper import end_marked
from greenproof.engine.workspaces.files import remove
from greenproof.engine.workspaces.watchdog import Kind, read_watched


def main() -> None:
    watched = read_watched(sys.stdin)
    end_marked(watched[Kind.MARK] + watched[Kind.FOLDER], set(map(int, watched[Kind.GROUP])))
    # More than once, since a git of ours may still be writing there.
    for folder in watched[Kind.FOLDER] * 3:
        with suppress(OSError):
            remove(folder)


if __name__ == "__main__":
    main()
