"""What every guard is given. The parsers are imported late, as they are slow to."""

import shlex
import tempfile
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from greenproof.engine.trial import Overlay
from greenproof.git.trees import check_out
from greenproof.guards.files import GuardedFiles
from greenproof.guards.only_for_tests import only_for_tests
from greenproof.measure.context import Context
from greenproof.rules.observation import Observation
from greenproof.rules.step_result import Repeats

if TYPE_CHECKING:
    from greenproof.guards.experiments import Experiments
    from greenproof.guards.sensing import Sensing
    from greenproof.guards.test_texts import Definitions


class Inspection:
    def __init__(
        self, context: Context, repeats: Repeats | None = None, flaky: Collection[str | None] = ()
    ) -> None:
        self.context, self.flaky, self._repeats = context, flaky, repeats
        # The excused tests, which did not decide the exit code of `final`.
        self.forgiven = repeats.forgiven if repeats else ()
        self.files = GuardedFiles(context.snapshot, context.change.base.tree, context.request)

    @property
    def final(self) -> Observation:
        """A run of the changed tree."""
        return self._repeats.best_run if self._repeats else self.context.first

    @property
    def start(self) -> Observation:
        """A run of the tree that the change starts from."""
        return self.context.change.base_run.run

    @cached_property
    def only_for_tests(self) -> list[str]:
        return only_for_tests(self.context, self.files)

    @cached_property
    def definitions(self) -> "Definitions":
        from greenproof.guards.test_texts import Definitions

        return Definitions(self.files)

    @cached_property
    def experiments(self) -> "Experiments":
        from greenproof.guards.experiments import Experiments

        return Experiments(self)

    @cached_property
    def sensing(self) -> "Sensing":
        from greenproof.guards.sensing import Sensing

        return Sensing(self)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.context.engine.scratch))

    def put_back(self, paths: Collection[str]) -> Overlay:
        """These changed files as they were at the start."""
        files, folder = self.files, self.new_folder()
        existed = [path for path in paths if files.changed.get(path, "A") in "MD"]
        check_out(files.snapshot.git, files.start_tree, folder, existed)
        return Overlay(folder, tuple(paths))


def approval(globs: Iterable[str]) -> str:
    return shlex.join(word for glob in globs for word in ("--allow-test-change", glob))
