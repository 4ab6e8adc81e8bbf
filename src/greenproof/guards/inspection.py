"""What every guard is given."""

import shlex
import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from greenproof.guards.files import GuardedFiles
from greenproof.guards.only_for_tests import only_for_tests
from greenproof.guards.test_texts import Definitions
from greenproof.judge.context import Context
from greenproof.model.observation import Observation
from greenproof.model.step_result import StepResult


class Inspection:
    def __init__(self, context: Context, so_far: StepResult) -> None:
        self.context, self._repeats = context, so_far.repeats
        self.flaky = [red.test for red in so_far.reds if not red.is_steady]
        # The excused tests, which did not decide the exit code of `final`.
        self.forgiven = self._repeats.forgiven if self._repeats else ()
        self.begun = dict(so_far.begun)
        self.files = context.once(
            GuardedFiles,
            lambda: GuardedFiles(context.snapshot, context.change.base.tree, context.request),
        )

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
    def definitions(self) -> Definitions:
        return Definitions(self.files)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.context.engine.scratch))


def approval(globs: Iterable[str]) -> str:
    return shlex.join(word for glob in globs for word in ("--allow-test-change", glob))
