"""A change's files, sorted by what the guards do with them."""

import os
import posixpath
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from greenproof.judge.context import Request
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.request import matcher
from greenproof.model.test_id import TestId
from greenproof.repo.changes import changed_paths, unreadable_submodules
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import flattened, read_file
from greenproof.toolchains.inline_tests import (
    changed_inline_tests,
    holds_tests_among_code,
    with_tests_of,
)
from greenproof.toolchains.known import (
    NEW_PARTS,
    is_harness_name,
    is_in_test_folder,
    is_inert_edit,
    is_setting,
    is_test_module,
    language_of,
    started_by,
    toolchain_of,
)
from greenproof.toolchains.stubs import imported_names, module_name, stubs


class GuardedFiles:
    """Paths are from the repository's root, but for those that `shown` gives."""

    def __init__(self, snapshot: Snapshot, start_tree: str, request: Request) -> None:
        self.snapshot, self.start_tree = snapshot, start_tree
        self._options = options = request.guards
        self._fixtures = request.control.fixtures.folder
        self.changed = changed_paths(snapshot, start_tree)
        self._subfolder = str(snapshot.workdir.relative_to(snapshot.root))
        self._is_allowed, self._is_blocked = (
            matcher(request.excuses.allowed),
            matcher(options.blocked),
        )

    def shown(self, path: str) -> str:
        return posixpath.relpath(path, self._subfolder)

    def blocks(self, path: str) -> bool:
        return self.is_named(path) or self.is_own(path)

    def is_named(self, path: str) -> bool:
        """By --blocked-path."""
        return self._is_blocked(self.shown(path))

    def is_own(self, path: str) -> bool:
        return self.snapshot.root / path in self._options.own_files

    def allows(self, path: str) -> bool:
        """By --allow-test-change, so it stays as it is when the old tests run."""
        return self._is_allowed(self.shown(path))

    def files_of(self, test: str) -> list[str]:
        """The changed file that a test's id names. An id starts at the runner's own root."""
        return [path for path in self.changed if TestId(test).is_in(path)]

    def settings(self, command: str) -> list[str]:
        scripts = self._scripts(command) if self.changed else ()
        return [p for p in self.changed if is_setting(self.shown(p)) or p in scripts]

    def is_inert(self, path: str, command: str) -> bool:
        if self.changed[path] == "A":
            return bool(NEW_PARTS.search(self.shown(path)))
        return self.changed[path] == "M" and is_inert_edit(path, *self.versions(path), command)

    def versions(self, path: str) -> tuple[bytes, bytes]:
        return self.read(path, old=True), self.read(path, old=False)

    def tests(self, known: Collection[str]) -> list[str]:
        """`known` are test ids, which give away a test file with an unusual name."""
        named = {id_.file for id_ in map(TestId, known) if _is_named_as_a_test(id_)}
        modules = {p for name in named for p in self.files_of(name) if not self._is_source(p)}
        return [
            path
            for path, how in self.changed.items()
            if path in modules
            or path in self.with_inline_tests
            or is_test_module(path)
            # New data does nothing until a test reads it. A new package's code runs by itself.
            or (self._holds_test_data(self.shown(path)) and (how != "A" or "__init__" in path))
        ]

    @cached_property
    def with_inline_tests(self) -> list[str]:
        return changed_inline_tests(self.changed, self.shown, self.read)

    @cached_property
    def only_moves_inline_tests(self) -> bool:
        """Whether all of them still stand as they were, though maybe in another file."""
        code = [p for p, how in self.changed.items() if how != "S" and language_of(p)]
        holders = {toolchain_of(path) for path in code if self._is_source(path)}
        return bool(holders) and all(
            toolchain.keeps_the_tests(*map(b"\n".join, zip(*map(self.versions, own), strict=True)))
            for toolchain in holders
            for own in [[path for path in code if toolchain_of(path) is toolchain]]
        )

    def with_old_tests(self, path: str, code: bytes, old: bytes | None = None) -> bytes:
        """A version of a source file, with the tests that it had at the start."""
        if path not in self.with_inline_tests:
            return code
        return with_tests_of(self.shown(path), code, old or self.read(path, old=True))

    def holds_among_code(self, test: str) -> bool:
        return any(map(self._is_source, self.files_of(test)))

    def _is_source(self, path: str) -> bool:
        """Whether a file with tests holds them among its code."""
        return any(holds_tests_among_code(self.shown(path), text) for text in self.versions(path))

    def read(self, path: str, *, old: bool) -> bytes:
        tree = self.start_tree if old else self.snapshot.tree
        return read_file(self.snapshot.git, tree, path)

    def paths(self, *, old: bool) -> Collection[str]:
        return self._old_files if old else self.snapshot.files

    def mentioning(self, words: Collection[str], *, old: bool) -> list[str]:
        """The text files that hold one of the words."""
        if not words:
            return []
        git = self.snapshot.git
        tree = flattened(git, self.start_tree if old else self.snapshot.tree)
        search = ("grep", "-lIFz", "--no-color", "--full-name", "-f", "-", tree)
        found = git.attempt(*search, stdin=os.fsencode("\n".join(words))).stdout
        return [os.fsdecode(entry).partition(":")[2] for entry in found.split(b"\0") if entry]

    def require_readable(self) -> None:
        for path in unreadable_submodules(self.snapshot, self.start_tree):
            if not self.allows(path):
                raise GreenproofError(
                    Reason.WORKSPACE_INVALID,
                    f"The submodule {path} changed, and its old commit is not in this clone.",
                    "Fetch its history, as with `git submodule foreach git fetch --unshallow`, "
                    f"or approve it unseen with `--allow-test-change {self.shown(path)}`.",
                )

    def stubs(self) -> list[str]:
        """The new files that an old test may load in place of the real module."""
        added = {self.shown(path): path for path, how in self.changed.items() if how == "A"}
        if not added:
            return []
        kept = [self.shown(path) for path in self.snapshot.files if self.changed.get(path) != "A"]
        # From the repository's root, a project that lies in a folder `test` would be all tests.
        return [added[path] for path in stubs(added, kept, self._imported(added))]

    def with_its_package(self, path: str) -> str:
        """The folder of a new package, which Python would import even without its __init__.py."""
        folder = path.removesuffix("/__init__.py")
        return path if any(old.startswith(f"{folder}/") for old in self._old_files) else folder

    def _imported(self, added: Collection[str]) -> set[str]:
        """Which of these modules the old code imports, or the new code under test."""
        names = sorted(set(filter(None, map(module_name, added))))
        if not names:
            return set()
        git = self.snapshot.git
        search = ("grep", "-hIF", "--no-color", "--no-line-number", "--no-column", "-f", "-")
        tree, patterns = flattened(git, self.start_tree), os.fsencode("\n".join(names))
        old = git.attempt(*search, tree, "--", "*.py", stdin=patterns).stdout
        edited = (p for p, how in self.changed.items() if how == "M" and p.endswith(".py"))
        code = (p for p in edited if not (is_in_test_folder(self.shown(p)) or is_test_module(p)))
        in_tests = {module_name(path) for path in added if is_in_test_folder(path)}
        newly = imported_names(
            os.fsdecode(b"\n".join(self.read(p, old=False) for p in code if in_tests))
        )
        return imported_names(os.fsdecode(old)) | (newly & in_tests)

    def _holds_test_data(self, shown: str) -> bool:
        return is_in_test_folder(shown) or Path(shown).is_relative_to(self._fixtures)

    @cached_property
    def _old_files(self) -> set[str]:
        added = {path for path, how in self.changed.items() if how == "A"}
        return {*self.snapshot.files, *self.changed} - added

    def _scripts(self, command: str) -> set[str]:
        """The scripts that the check starts, itself or through others and its Makefile."""
        found: set[str] = set()
        pending = started_by(command)
        while pending:
            word = pending.pop()
            path = posixpath.normpath(f"{self._subfolder}/{'Makefile' if word == 'make' else word}")
            if path in self._old_files and path not in found:
                found.add(path)
                if not path.endswith((".py", ".js", ".mjs", ".rb")):
                    # What a script starts may just as well be the program under test.
                    pending += filter(
                        is_harness_name, started_by(os.fsdecode(self.read(path, old=True)))
                    )
        return found


def _is_named_as_a_test(test: TestId) -> bool:
    return any(scope.startswith(("test", "Test")) for scope in test.scopes)
