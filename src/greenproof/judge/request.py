"""All that the user asked of a judgement, with flags and config already merged."""

from dataclasses import dataclass, field

from greenproof.judge.policy import PatchFlake, PolicySource, ProjectPolicy, Strictness
from greenproof.rules.excuses import Excuses
from greenproof.rules.findings import Gate
from greenproof.rules.request import RunRequest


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
