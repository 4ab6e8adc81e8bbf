"""The program's entry point."""

import sys

from greenproof import __version__


def main() -> int:
    # Answered before the command line's imports, which take most of the start-up time.
    if sys.argv[1:] == ["--version"]:
        print(f"greenproof {__version__}")
        return 0
    from greenproof.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
