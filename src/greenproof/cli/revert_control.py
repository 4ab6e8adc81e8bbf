"""`greenproof revert-control` and `greenproof classify`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from greenproof.cli.ending import Ending, stopped_by
from greenproof.cli.flags import argument, option, whole_number
from greenproof.cli.inputs import read_bytes, read_json
from greenproof.cli.options import (
    Base,
    CheckFlags,
    Json,
    ProbeFlags,
    TimeBudget,
    Workdir,
    build_request,
    find_workdir,
    within_workdir,
)
from greenproof.cli.outputs import OutputFlags, with_outputs
from greenproof.render.matrix import print_record, record_keys, record_sheet
from greenproof.render.progress import ProgressDisplay
from greenproof.rules.bundle import REASONS
from greenproof.rules.check import Fixtures
from greenproof.rules.conditions import SEEDS
from greenproof.rules.halts import Interrupted
from greenproof.rules.report import Report
from greenproof.runners.names import parse_runner_b
from greenproof.settings.values import parse_expiry
from greenproof.workflows.revert import control
from greenproof.workflows.revert.case import Case
from greenproof.workflows.revert.elsewhere import classify_bundle
from greenproof.workflows.revert.options import DEFAULT_EXPIRY, ControlOptions

MAX_FIXED_K = 10_000
Expires = Annotated[
    float | None, option("--expires", "How long a freeze lasts: 14d.", "DURATION", parse_expiry)
]


@dataclass(frozen=True, kw_only=True)
class ControlFlags:
    k: Annotated[
        int | None,
        option("--k", "Runs in a cell. Default: by a pilot.", "N", whole_number(MAX_FIXED_K)),
    ] = None
    runner_b: Annotated[
        str | None, option("--runner-b", "The second runner: sandbox.", "RUNNER", parse_runner_b)
    ] = None
    keep: Annotated[
        list[str] | None, option("--keep", "Leave this change in the revert tree.", "PATH")
    ] = None
    fixtures: Annotated[str | None, option("--fixtures", "The folder to digest.", "DIR")] = None
    fixture_exclude: Annotated[
        list[str] | None, option("--fixture-exclude", "Leave out of the digest.", "GLOB")
    ] = None
    fixture_modes: Annotated[bool, option("--fixture-modes", "Digest mode bits too.")] = False
    expires: Expires = None

    def options(self, workdir: Path) -> ControlOptions:
        return ControlOptions(
            k=self.k,
            runner_b=self.runner_b or ControlOptions.runner_b,
            keep=tuple(self.keep or ()),
            fixtures=Fixtures(
                folder=within_workdir(self.fixtures, workdir) or Fixtures.folder,
                excluded=tuple(self.fixture_exclude or ()),
                modes=self.fixture_modes,
            ),
            expires=self.expires or DEFAULT_EXPIRY,
        )


@with_outputs
def revert_control(
    context: typer.Context,
    check: CheckFlags,
    flags: ControlFlags,
    outputs: OutputFlags,
    test: Annotated[str | None, option("--test", "Default: the first to fail.", "ID")] = None,
    seed: Annotated[
        int | None, option("--seed", "Replayed in every run.", "N", whole_number(SEEDS[-1], 0))
    ] = None,
    first_input: Annotated[
        Path | None, option("--input", "The first failing input, to replay.", "FILE")
    ] = None,
    base: Base = None,
    time_budget: TimeBudget = None,
) -> Ending:
    """Measure whether the patch or the harness owns a flake."""
    request = replace(build_request(check, ProbeFlags(time_budget=time_budget)), base=base)
    given = read_bytes(first_input, "--input") if first_input else None
    options = replace(flags.options(request.workdir), seed=seed, input=given)
    report, case = Report(request=request), Case(request.workdir)
    try:
        with ProgressDisplay(request.target.confidence) as progress:
            control.revert_control(case, report, progress, context.obj, options=options, test=test)
    except (Exception, Interrupted) as error:
        keys = record_keys(case.record, case.path) if case.record else {}
        ending = replace(stopped_by(error), keys=keys, warnings=report.warnings)
    else:
        ending = decided(case, report.warnings)
    return ending


def classify(
    bundle: Annotated[str, argument("BUNDLE", "A JSON file, or - for stdin.")],
    workdir: Workdir = None,
    expires: Expires = None,
    json: Json = False,
) -> Ending:
    """Decide on runs that were made elsewhere."""
    keys = read_json(bundle, "The bundle")
    return decided(classify_bundle(keys, find_workdir(workdir), expires or DEFAULT_EXPIRY), [])


def decided(case: Case, warnings: list[str]) -> Ending:
    record = case.record
    assert record
    warnings = [*warnings, *record.caveats()]
    return Ending(
        reason=None if record.freeze else REASONS[record.decision],
        keys=record_keys(record, case.path),
        warnings=warnings,
        show=lambda: print_record(record, case.path, warnings),
        sheet=lambda: record_sheet(record, case.workdir),
    )
