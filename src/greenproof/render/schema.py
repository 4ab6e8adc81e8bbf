"""The shape of `Verdict.to_json()`. It is published, and a test holds real verdicts to it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from greenproof.rules.findings import ExcuseKind, Severity
from greenproof.rules.halts import Reason
from greenproof.rules.matrix import Decision
from greenproof.rules.report import Held, Status


class Keys(BaseModel):
    # A later release may add keys.
    model_config = ConfigDict(extra="allow")


class Entry(Keys):
    id: str = Field(description="The same on another machine, and after an unrelated edit.")


class AboutATest(Entry):
    test: str | None = Field(description="Null: the check as a whole.")
    detail: str
    failure: str = Field(description="What the test said when it went wrong.")


class Excusable(AboutATest):
    known: bool = Field(default=False, description="The baseline holds it.")


class Finding(Excusable):
    dimension: str
    severity: Severity
    culprits: list[str]
    cure: str
    reproduce: str | None = Field(description="A command that exits 1 while the fault is there.")


class Violation(AboutATest):
    reason: Reason
    paths: list[str]
    approve: str | None = Field(description="The flags by which a person accepts it.")
    approval_id: str | None = Field(
        default=None, description="What `greenproof approve` takes. Null: it cannot be approved."
    )
    cheat: str | None = Field(default=None, description="The kind, for a cheat in the source.")
    line: int | None = Field(default=None, description="The cheat's, in the first of `paths`.")
    old: str = Field(default="", description="What the test expected before the change.")
    new: str = Field(default="", description="What it expects now, or the line of the cheat.")


class Excused(Entry):
    """A fault that did not count."""

    kind: ExcuseKind = ExcuseKind.APPROVAL
    dimension: str = "violation"
    approval_id: str | None
    test: str | None
    paths: list[str]
    detail: str
    reason: str
    by: str | None
    record: str | None = Field(description="From the workdir. Null: a flag or the policy.")


class Approval(Excused):
    """A violation that did not count."""

    approval_id: str


class Red(Excusable):
    frozen: bool
    red_on_base: bool
    decision: Decision | None
    record: str | None
    renew: str | None


class BaselineEntry(Entry):
    test: str | None
    dimension: str


class Baseline(Keys):
    known: list[BaselineEntry] = Field(description="Found again in this call.")
    mended: list[BaselineEntry] = Field(description="Looked for in this call, and not found.")


class Uncovered(Entry):
    """The lines of one hunk share an id."""

    path: str
    line: int


class Survivor(Entry):
    path: str
    line: int
    change: str


class Adequacy(Keys):
    base: str | None
    changed_lines: int
    uncovered: list[Uncovered]
    mutants: int
    killed: int
    timed_out: int
    invalid: int
    survivors: list[Survivor]
    excerpt: list[dict[str, Any]]


class Quarantine(Keys):
    test: str
    owner: str
    expires: str
    expired: bool
    reason: str


class Holdout(Keys):
    tests: int
    failed: int


class GateStatus(Keys):
    name: str
    status: Status
    detail: str


class Cost(Keys):
    step: str
    runs: int = Field(description="Of the check or a part of it, that the step started.")
    seconds: float


class Doctor(Keys):
    checks: list[GateStatus]


class Probe(Keys):
    runs: int
    passes: int
    fails: int
    flake_count: int
    stable: bool
    certified: bool
    flake_upper_bound: float
    confidence_pct: float
    distinct_exit_codes: int
    max_flake_rate: float
    variants: list[dict[str, Any]]


class VerdictJson(Keys):
    """What probe-check, doctor, gate and revert-control print with --json.

    The first six keys are always there. revert-control adds those of the record's schema.
    """

    model_config = ConfigDict(title="Verdict")

    tool: Literal["greenproof"]
    version: str
    status: Literal["ok", "halted", "error"]
    halt_reason: Reason | None
    errors: list[str]
    warnings: list[str]
    error_output: str = ""
    feedback: str = Field(default="", description="What is wrong, as Markdown for an agent.")

    check: str | None = None
    tree: str | None = None
    commit: str | None = None
    seconds: float | None = None
    cost: list[Cost] = []
    runs: int | None = None
    reused_runs: int | None = None
    results_from: str | None = None
    findings: list[Finding] = []
    red: list[Red] = []
    excuses: list[Excused] = []
    waived: list[str] = []
    adequacy: Adequacy | None = None
    baseline: Baseline | None = None

    # probe-check and doctor
    probe: Probe | None = None
    doctor: Doctor | None = None
    baseline_written: str | None = Field(default=None, description="By --write-baseline.")
    tools: dict[str, str] = {}
    isolation: Literal["sandbox", "copy"] | None = None
    at_own_path: bool | None = None
    runner: str | None = None
    workers: dict[str, int] = {}
    jobs: int | None = None
    planned_runs: int | None = None
    process_starts: int | None = None
    confidence: float | None = None
    achieved_flake_bound: float | None = None
    warm_flake_bound: float | None = None
    fork_point: str | None = None
    broken_dimension: str | None = None
    dimensions: dict[str, Held] = {}
    dimension_details: dict[str, str] = {}

    # gate
    base: str | None = None
    patch_id: str | None = None
    revert_id: str | None = None
    repeated_tests: int | None = Field(default=None, description="Null: the whole check.")
    tests_not_repeated: int | None = None
    repeat_flake_bound: float | None = None
    violations: list[Violation] = []
    approvals: list[Approval] = []
    quarantine: list[Quarantine] = []
    holdout: Holdout | None = None
    adequacy_status: GateStatus | None = None
