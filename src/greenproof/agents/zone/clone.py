"""The clone that an isolated agent works in, and the patch that comes back from it."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from greenproof.engine.workspaces.building import copy_in, find_ignored
from greenproof.engine.workspaces.template import holds_dependencies
from greenproof.model.errors import GreenproofError, Reason
from greenproof.repo.git import NO_SETTINGS, Git
from greenproof.repo.private_git_dir import BORROWED_OBJECTS, detach
from greenproof.repo.snapshot import EXCLUDES, Snapshot
from greenproof.repo.trees import differences, is_state


class Clone:
    """Nothing that the agent can write configures a git that we run."""

    def __init__(self, snapshot: Snapshot, folder: Path) -> None:
        self.root, self.files = snapshot.root, folder / "files"
        (self.files / snapshot.workdir.relative_to(snapshot.root)).mkdir(parents=True)
        copy_in(snapshot.root, list(snapshot.files), self.files)
        # Installed packages are linked. Other ignored files, such as .env, stay outside.
        self.linked = {
            p: real for p, real in find_ignored(snapshot, ())[1].items() if holds_dependencies(real)
        }
        for path in self.linked:
            (self.files / path).mkdir(parents=True)
        if snapshot.commit:
            self._make_repository(snapshot, snapshot.commit)

        self._settings = NO_SETTINGS | {"GIT_DIR": str(folder / "git")}
        self._git = self._git_for(self.files)
        self._git.text("init", "-q", "--template=")
        (folder / "git/info").mkdir()
        (folder / "git/info/attributes").write_text(
            "* -text -filter -ident -working-tree-encoding\n"
        )
        self._tracked = list(snapshot.files)
        self._before = self._after = self._tree_of(self._tracked)

    def patch(self) -> bytes:
        new = self._git.paths("ls-files", "--others", *EXCLUDES)
        # A path that ends in a slash is a repository that the agent made.
        paths = [p for p in (*self._tracked, *new) if not (p.endswith("/") or is_state(p))]
        self._after = self._tree_of(paths)
        return self._git.output("diff-tree", "-p", "--binary", self._before, self._after)

    def gained(self, secrets: Sequence[bytes]) -> bool:
        """Whether the patch adds one of these to a file, or names a file after one."""
        for path in differences(self._git, self._before, self._after) if secrets else ():
            shown = (
                self._git.attempt("cat-file", "blob", f"{t}:{path}")
                for t in (self._before, self._after)
            )
            old, new = (
                b"" if blob.returncode else os.fsencode(path) + blob.stdout for blob in shown
            )
            if any(new.count(secret) > old.count(secret) for secret in secrets):
                return True
        return False

    def apply(self, patch: Path, *options: str) -> None:
        """All of it or none. Git refuses a path that leaves the tree, or goes through a link."""
        done = self._git_for(self.root).attempt(
            "apply", "--whitespace=nowarn", *options, str(patch)
        )
        if done.returncode:
            raise GreenproofError(
                Reason.WORKSPACE_INVALID,
                f"The agent's changes no longer apply to {self.root}.",
                f"Leave the working tree alone while the agent works. They are kept in {patch}.",
                output=os.fsdecode(done.stderr),
            )

    def _git_for(self, work_tree: Path) -> Git:
        return Git(work_tree, self._settings | {"GIT_WORK_TREE": str(work_tree)})

    def _tree_of(self, paths: list[str]) -> str:
        def is_file(path: Path) -> bool:
            in_place = path.parent.resolve() == path.parent
            return in_place and (path.is_symlink() or path.is_file())

        self._git.text("read-tree", "--empty")
        self._git.feed(
            "update-index", "--add", "--stdin", paths=[p for p in paths if is_file(self.files / p)]
        )
        return self._git.text("write-tree")

    def _make_repository(self, snapshot: Snapshot, commit: str) -> None:
        common = snapshot.repositories[0].common_dir
        algorithm = snapshot.git.text("rev-parse", "--show-object-format")
        git = Git(self.files, NO_SETTINGS)
        git.text("init", "-q", "--template=", f"--object-format={algorithm}")
        git.text("config", "user.name", "agent")
        git.text("config", "user.email", "agent@example.invalid")
        (self.files / BORROWED_OBJECTS).mkdir()
        (self.files / ".git/objects/info/alternates").write_text("../borrowed-objects\n")
        self.linked[BORROWED_OBJECTS] = common / "objects"
        if (common / "shallow").exists():
            shutil.copy(common / "shallow", self.files / ".git")
        detach(snapshot.git, self.files, commit)
