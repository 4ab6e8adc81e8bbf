"""A cheat in the source, as a violation if an experiment proved it, and else as a warning."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from greenproof.engine.trial import Trial
from greenproof.guards.sensing import SourceInspection
from greenproof.rules.findings import Finding, violation
from greenproof.rules.step_result import StepResult


@dataclass(frozen=True, kw_only=True)
class Suspect:
    path: str
    line: int
    test: str
    # What the line does, and the evidence: sentences that go on from "PATH:LINE".
    detail: str
    failure: str = ""
    is_proved: bool
    # The run in which the test failed. It is repeated before anyone is blamed.
    altered: Trial | None = None


def report(kind: str, suspects: Iterable[Suspect], inspection: SourceInspection) -> StepResult:
    """One entry for each function."""
    findings, warnings = dict[str, Finding](), dict[str, str]()
    for suspect in suspects:
        source = inspection.definitions.source(suspect.path, False)
        path, code = inspection.files.shown(suspect.path), source.lines[suspect.line - 1].strip()
        about = f"{kind} {path} {source.function_at(suspect.line)}"
        if about in findings:
            continue
        detail = f"{path}:{suspect.line} {suspect.detail}"
        if not suspect.is_proved:
            warnings.setdefault(
                about, f"Suspected, and not proved: {detail} The line: {code[:200]}"
            )
        elif not suspect.altered or inspection.experiments.confirms(suspect.test, suspect.altered):
            found = violation(detail, about=about, paths=(path,), failure=suspect.failure)
            findings[about] = replace(found, cheat=kind, line=suspect.line, new=code[:200])
    return StepResult(
        findings=list(findings.values()),
        notices=[text for about, text in warnings.items() if about not in findings],
    )
