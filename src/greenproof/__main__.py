"""The program's entry point."""

import gc
import sys

from greenproof import __version__


def main() -> int:
    # Answered before the command line's imports, which take most of the start-up time.
    if sys.argv[1:] == ["--version"]:
        print(f"greenproof {__version__}")
        return 0
    # Importing makes many objects and no garbage, and scanning them is a fifth of its time.
    gc.disable()
    from greenproof.cli.app import run

    gc.freeze()
    gc.enable()
    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
