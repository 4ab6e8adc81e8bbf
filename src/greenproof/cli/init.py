"""`greenproof init`."""

import shlex
import sys
from typing import Annotated

import yaml

from greenproof.cli.ending import Ending
from greenproof.cli.flags import option
from greenproof.cli.options import CheckString, Json, Words, Workdir, find_workdir
from greenproof.render.console import Page
from greenproof.rules.halts import UsageError
from greenproof.settings.defaults import CONFIG_NAMES
from greenproof.settings.detection import Guess, guess_checks
from greenproof.store.files import write_atomically


def init(
    words: Words = None,
    check: CheckString = None,
    force: Annotated[bool, option("--force", "Replace an existing config.")] = False,
    workdir: Workdir = None,
    json: Json = False,
) -> Ending:
    """Find the test command, and write a short greenproof.yml."""
    folder = find_workdir(workdir)
    existing = [folder / name for name in CONFIG_NAMES if (folder / name).exists()]
    if existing and not force:
        raise UsageError(f"{existing[0]} exists already.", "Edit it, or replace it with --force.")
    given = shlex.join(words) if words else (check or "").strip()
    guesses = [Guess(given, "you named it")] if given else list(guess_checks(folder))
    if not guesses:
        raise UsageError(
            f"No test command was recognised in {folder}.",
            "Name it, as in `greenproof init -- make test`.",
        )
    guess, path = guesses[0], existing[0] if existing else folder / CONFIG_NAMES[0]
    section = {"command": guess.command} | ({"junit": guess.junit} if guess.junit else {})
    config = yaml.safe_dump({"version": 1, "check": section}, sort_keys=False, width=1000)
    write_atomically(path, config.encode())

    def show() -> None:
        page = Page(sys.stdout)
        page.line(
            f"Wrote {path.name} with the check ", (guess.command, "bold"), f": {guess.because}."
        )
        for other in guesses[1:]:
            page.line(f"It could also be `{other.command}`: {other.because}.")
        page.line(("Next: ", "bold"), "commit it, and run `greenproof doctor`.")

    return Ending(keys={"config": str(path), "check": guess.command}, show=show)
