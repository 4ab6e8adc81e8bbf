"""The .greenproof folder."""

from pathlib import Path

from greenproof.git.trees import STATE_FOLDER

# The file ignores itself too, so `git status` stays as it was until there is a record.
_GITIGNORE = "*\n!/records/\n!/records/**\n"
# Version 0.1 wrote logs there.
_OLD_LOGS = "/records/logs/"


def state_folder(workdir: Path) -> Path:
    folder = workdir / STATE_FOLDER
    folder.mkdir(exist_ok=True)
    ignore = folder / ".gitignore"
    text = ignore.read_text(errors="surrogateescape") if ignore.exists() else ""
    if _OLD_LOGS not in text.split():
        ignore.write_text(
            f"{(text or _GITIGNORE).rstrip()}\n{_OLD_LOGS}\n", errors="surrogateescape"
        )
    return folder
