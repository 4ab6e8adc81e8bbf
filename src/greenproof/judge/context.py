"""What a step is given: the runs of a tree, its change, and what they are held to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from greenproof.engine.trial import Probes
from greenproof.judge.excuses.rule import Excuses
from greenproof.judge.policy import PatchFlake, PolicySource, ProjectPolicy, Strictness
from greenproof.measure.affected import Affected, affected_tests
from greenproof.measure.base_run import BaseRun
from greenproof.measure.calibration import Calibration
from greenproof.measure.change import Change
from greenproof.measure.context import RunContext
from greenproof.measure.workbench import Workbench
from greenproof.model.findings import Gate
from greenproof.model.request import RunRequest
from greenproof.repo.bases import Base
from greenproof.repo.snapshot import Snapshot

FindBase = Callable[[Snapshot, str | None], Base | None]


@dataclass(frozen=True, kw_only=True)
class Request(RunRequest):
    gates: frozenset[Gate] = frozenset({Gate.IDEMPOTENCY, Gate.DETERMINISM})
    # A gate that could not be measured fails.
    strict: bool = False
    allowed_services: tuple[str, ...] = ()
    adequacy: Strictness = ProjectPolicy.adequacy
    # Globs, from the workdir, of files that adequacy leaves alone.
    exempt: tuple[str, ...] = ()
    mutants: bool = True
    mutate_command: str | None = None
    min_mutation_score: float | None = None
    patch_flake: PatchFlake = ProjectPolicy.patch_flake
    policy: PolicySource = field(default_factory=PolicySource)
    excuses: Excuses = field(default_factory=Excuses)
    # What to know about the policy, the baseline and the approvals.
    warnings: tuple[str, ...] = ()

    @property
    def waived(self) -> frozenset[str]:
        return self.excuses.waived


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
