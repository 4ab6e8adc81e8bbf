"""Which approvals a person gave on this machine. It lies outside every repository.

Each is an empty file, whose name is a digest of the repository and of what the record says.
"""

import os
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from greenproof.git.command import Git
from greenproof.rules.approvals import Approval


class Vouched:
    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        state = os.environ.get("XDG_STATE_HOME", "")
        home = Path(state) if os.path.isabs(state) else Path.home() / ".local/state"
        self._folder = home / "greenproof/vouched-1"

    def add(self, approval: Approval) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._path(approval).touch()

    def __contains__(self, approval: Approval) -> bool:
        return os.path.isfile(self._path(approval))

    def _path(self, approval: Approval) -> Path:
        said = (self._repository, approval.covers, approval.excuse.reason, approval.excuse.by)
        return self._folder / sha256(ascii(said).encode()).hexdigest()

    @cached_property
    def _repository(self) -> str:
        """The same from each of its worktrees."""
        folder = Git(self._workdir).attempt("rev-parse", "--git-common-dir").stdout
        return os.path.realpath(self._workdir / os.fsdecode(folder).removesuffix("\n"))
