"""The .greenproof folder."""

from pathlib import Path

from greenproof.git.trees import STATE_FOLDER

# The file ignores itself too, so `git status` stays as it was until there is a record.
_GITIGNORE = "*\n!/records/\n!/records/**\n"


def state_folder(workdir: Path) -> Path:
    folder = workdir / STATE_FOLDER
    folder.mkdir(exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists() or not ignore.stat().st_size:
        ignore.write_text(_GITIGNORE)
    return folder
