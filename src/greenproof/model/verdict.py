"""How a command ended: the one thing that the API returns and that renderers know."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from greenproof import __version__
from greenproof.model import errors
from greenproof.model.decision import Record
from greenproof.model.errors import GreenproofError, Interrupted, Reason
from greenproof.model.feedback import feedback
from greenproof.model.findings import Finding
from greenproof.model.proof import Proof
from greenproof.model.request import Target
from greenproof.model.secrets import masked
from greenproof.model.serialising import to_json
from greenproof.model.step_result import Adequacy
from greenproof.model.tally import Tally

_ERRORS = (
    Reason.USAGE_ERROR,
    Reason.WORKSPACE_INVALID,
    Reason.ISOLATION_UNSATISFIABLE,
    Reason.EXECUTION_FAILURE,
    Reason.INTERNAL_ERROR,
)


class Headline(NamedTuple):
    label: str
    # green, yellow, red, or none.
    tone: str
    sentence: str

    def __str__(self) -> str:
        return f"{self.label}: {self.sentence}"


@dataclass(frozen=True)
class Row:
    name: str
    status: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class ReportView:
    """What a report shows beside the findings, in a terminal, a page, GitHub or JUnit."""

    command: str
    workdir: Path
    headline: Headline
    # Whether CI should show it as failed, though the command exits 0.
    failed: bool = False
    notes: Sequence[str] = ()
    gates: Sequence[Row] = ()
    dimensions: Sequence[Row] = ()
    # The counted runs, and what they aimed at.
    tally: Tally | None = None
    target: Target = field(default_factory=Target)
    records: Sequence[Record] = ()
    adequacy: Adequacy | None = None
    proof: Proof = field(default_factory=Proof)
    timeline: Sequence[dict[str, Any]] = ()
    next_step: str | None = None
    next_command: str | None = None
    # Where it all comes from: as a table, and as a terminal's last lines.
    facts: Mapping[str, object] = field(default_factory=dict)
    footer: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """What --json prints. These six keys are always there, and the others by command."""

    tool: Literal["greenproof"]
    version: str
    status: Literal["ok", "halted", "error"]
    halt_reason: Reason | None
    errors: list[str]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`ok`, `exit_code`, `reason`, `findings`, `warnings`, `feedback` and `to_json` are public."""

    reason: Reason | None = None
    findings: Sequence[Finding] = ()
    warnings: Sequence[str] = ()
    # The command's own JSON keys: a dataclass, or for a small answer a dict.
    result: object = field(default_factory=dict, repr=False)
    view: ReportView | None = field(default=None, repr=False)
    error: GreenproofError | None = field(default=None, repr=False)
    # In place of the reason's: a signal's, or --converged-exit.
    own_exit_code: int | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        return errors.exit_code(self.reason) == 0

    @property
    def exit_code(self) -> int:
        return self.own_exit_code or errors.exit_code(self.reason)

    def feedback(self) -> str:
        """What is wrong, as Markdown for an agent to act on. Empty when nothing is."""
        if self.error:
            return feedback(str(self.error), output=self.error.output)
        if self.ok or not self.view:
            return ""
        errors = [finding for finding in self.findings if finding.is_error]
        return feedback(str(self.view.headline), errors, adequacy=self.view.adequacy)

    def to_json(self) -> dict[str, Any]:
        """The object that --json prints."""
        error, is_failure = self.error, self.error and self.reason in _ERRORS
        envelope = Envelope(
            tool="greenproof",
            version=__version__,
            status="ok" if self.ok else "error" if is_failure else "halted",
            halt_reason=self.reason,
            errors=[str(error)] if error else [],
            warnings=list(self.warnings),
        )
        keys: dict[str, Any] = to_json(envelope) | to_json(self.result)
        if self.view:
            keys["feedback"] = self.feedback()
        if error and error.output:
            keys["error_output"] = error.output
        return masked(keys)

    def stopped_by(self, stop: BaseException) -> "Verdict":
        """What was measured until then, with the reason why there is no more."""
        if isinstance(stop, Interrupted):
            return replace(self, reason=Reason.INTERRUPTED, own_exit_code=stop.exit_code)
        error = errors.as_error(stop)
        return replace(self, reason=error.reason, error=error, own_exit_code=None)


def verdict_of(work: Callable[[], object], present: Callable[[bool], Verdict]) -> Verdict:
    """`present` is told whether the work was stopped. An error carries what was measured."""
    try:
        work()
    except (Exception, Interrupted) as stop:
        verdict = present(True).stopped_by(stop)
    else:
        return present(False)
    if verdict.error:
        verdict.error.verdict = verdict
        raise verdict.error
    return verdict
