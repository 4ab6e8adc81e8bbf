"""What a step is given: the runs of a tree, its change, and what they are held to."""

from collections.abc import Callable
from functools import cached_property

from greenproof.engine.trial import Probes
from greenproof.git.bases import Base
from greenproof.git.snapshot import Snapshot
from greenproof.judge.request import Request
from greenproof.measure.affected import Affected, affected_tests
from greenproof.measure.base_run import BaseRun
from greenproof.measure.calibration import Calibration
from greenproof.measure.change import Change
from greenproof.measure.context import RunContext
from greenproof.measure.workbench import Workbench

FindBase = Callable[[Snapshot, str | None], Base | None]


class Context(RunContext):
    request: Request

    def __init__(
        self, bench: Workbench, request: Request, find_base: FindBase = lambda *_: None
    ) -> None:
        super().__init__(bench, request)
        self._find_base = find_base

    @classmethod
    def since(
        cls, start: BaseRun, bench: Workbench, request: Request, known: Calibration
    ) -> "Context":
        """For a loop, which has run both trees already."""
        context = cls(bench, request, lambda *_: Base(start.tree, "the start", start.tree))
        context.calibration, context.change.base_run = known, start
        return context

    def first_probes(self) -> Probes:
        return self.change.probes if self.request.of_change else ()

    @cached_property
    def base(self) -> Base | None:
        return self._find_base(self.snapshot, self.request.base)

    @cached_property
    def change(self) -> Change:
        assert self.base
        return Change(self, self.base)

    @cached_property
    def affected(self) -> Affected:
        return affected_tests(self.change, self.change.probed_run)
