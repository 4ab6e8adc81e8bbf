"""The public API. See docs/python.md."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from greenproof.api.options import (
    CheckOptions,
    DoctorOptions,
    File,
    GateOptions,
    Options,
    ProbeOptions,
    RevertOptions,
    parse_options,
)
from greenproof.api.requests import (
    build_request,
    doctor_request,
    gate_request,
    probe_request,
    progress_of,
)
from greenproof.flakes.doctor.pipeline import doctor_pipeline
from greenproof.flakes.doctor.verdict import (
    plan_verdict,
    probe_verdict,
    to_write_baseline,
    write_and_present,
)
from greenproof.flakes.revert.case import Case
from greenproof.flakes.revert.control import revert_control
from greenproof.flakes.revert.verdict import control_verdict
from greenproof.gate.backtest import backtest
from greenproof.gate.backtest_results import Backtest, JudgedCommit
from greenproof.gate.pipeline import gate_pipeline
from greenproof.gate.verdict import gate_verdict
from greenproof.judge.base_policy import open_context, under_rules
from greenproof.judge.context import Context, Request
from greenproof.judge.excuses.baseline import NAME as BASELINE
from greenproof.judge.pipeline import Judgement, Pipeline
from greenproof.judge.report import Report
from greenproof.measure.workbench import Workbench, open_workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.findings import Dimension
from greenproof.model.verdict import Verdict, verdict_of
from greenproof.repo.bases import Base, NoRevert, doctor_base, gate_base
from greenproof.repo.inputs import find_workdir
from greenproof.repo.snapshot import Snapshot


class Project:
    """A folder, and the check to run in it. Options are named like the command's flags.

    Those given here hold for every call, unless the call gives its own. `progress` is called with
    a line of text now and then. Once `cancel` is set, a call returns an `interrupted` verdict.
    Bad input, and a check that cannot run, raise `GreenproofError`.
    """

    def __init__(self, workdir: File = ".", **options: Unpack[CheckOptions]) -> None:
        self._workdir = find_workdir(workdir)
        self._options = parse_options(CheckOptions, options)

    @property
    def workdir(self) -> Path:
        return self._workdir

    def probe(self, **options: Unpack[ProbeOptions]) -> Verdict:
        """Bound the check's flake rate, and name the tests that flake."""
        given = self._with(ProbeOptions, options)
        return _examine("probe-check", probe_request(self._workdir, given), given)

    def doctor(self, **options: Unpack[DoctorOptions]) -> Verdict:
        """Say whether the check can be trusted, and what to fix if not."""
        given = self._with(DoctorOptions, options)
        return _examine("doctor", doctor_request(self._workdir, given), given)

    def gate(self, **options: Unpack[GateOptions]) -> Verdict:
        """Say whether a change may be merged."""
        given = self._with(GateOptions, options)
        request = gate_request(self._workdir, given)
        opening = partial(open_context, find_base=_gate_base)
        return _judge(request, given, gate_pipeline, opening, gate_verdict)

    def revert_control(self, **options: Unpack[RevertOptions]) -> Verdict:
        """Find out whether the patch causes a flake, or it was there before."""

        given, case = self._with(RevertOptions, options), Case(self._workdir)
        request = build_request(self._workdir, given)

        def work() -> None:
            with open_workbench(request, progress_of(given)) as bench:
                revert_control(bench, case, given.get("test"))
                case.warnings += bench.warnings

        return verdict_of(work, lambda _: control_verdict(case))

    def _with(self, kind: type, options: Mapping[str, Any]) -> Options:
        return self._options | parse_options(kind, options)


def _examine(command: str, request: Request, options: Options) -> Verdict:
    if options.get("plan"):
        return plan_verdict(request.target)
    opening = (
        partial(open_context, find_base=doctor_base) if command == "doctor" else _only_measuring
    )
    present = partial(probe_verdict, command)
    if options.get("write_baseline"):
        request, present = to_write_baseline(request), partial(write_and_present, present)
    return _judge(request, options, doctor_pipeline, opening, present)


def _only_measuring(bench: Workbench, request: Request) -> Context:
    """No policy bears on `probe-check`, and no flake is excused. It does know the known reds."""
    if (request.workdir / BASELINE).exists():
        base = doctor_base(bench.snapshot, request.base)
        known = under_rules(request, bench.snapshot, base).excuses.baseline
        reds = tuple(entry for entry in known if entry.dimension is Dimension.RED)
        request = replace(request, excuses=replace(request.excuses, baseline=reds))
    return Context(bench, request, doctor_base)


def _judge(
    request: Request,
    options: Options,
    pipeline: Callable[[Request], Pipeline],
    opening: Callable[[Workbench, Request], Context],
    present: Callable[[Report, bool], Verdict],
) -> Verdict:
    judgement: Judgement | None = None
    empty = Report(request=request)

    def work() -> None:
        nonlocal judgement, empty
        with open_workbench(request, progress_of(options), keep_blobs=request.decides) as bench:
            empty = replace(empty, tree=bench.snapshot.tree, commit=bench.snapshot.commit)
            context = opening(bench, request)
            judgement = Judgement(context, pipeline(context.request))
            judgement.run()

    def so_far(stopped: bool) -> Verdict:
        return present(judgement.report() if judgement else empty, stopped)

    return verdict_of(work, so_far)


def _gate_base(snapshot: Snapshot, asked: str | None) -> Base:
    try:
        return gate_base(snapshot, asked)
    except NoRevert as refusal:
        cause = "There is no change to judge."
        raise GreenproofError(Reason.WORKSPACE_INVALID, cause, str(refusal)) from None


def backtest_latest(
    workdir: Path, options: Options, tell: Callable[[JudgedCommit], object]
) -> tuple[Verdict, Backtest]:
    # The budget is the backtest's. A gate that had one would plan its runs by it.
    request = replace(gate_request(workdir, options), time_budget=None)
    last, seconds = options.get("last", 20), options.get("time_budget", math.inf)
    return backtest(
        request,
        last,
        seconds,
        progress_of(options),
        tell,
        code_only=options.get("code_only", False),
    )
