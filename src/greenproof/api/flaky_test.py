"""`why`, `bisect` and `prove-fix`. See docs/flaky-test.md."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from greenproof.api.requests import build_request, progress_of
from greenproof.api.stopping import verdict_of
from greenproof.engine.scheduler import OutOfTime
from greenproof.flakes import proof as proving
from greenproof.flakes.bisect import Bisector, Search
from greenproof.flakes.evasions import evasion
from greenproof.flakes.hunt import Hunt
from greenproof.flakes.trigger import Trigger
from greenproof.frameworks.junit import read_named_report
from greenproof.git.bases import Base, NoRevert, control_base
from greenproof.git.past import check_out_apart, commits_since
from greenproof.guards.files import GuardedFiles
from greenproof.judge.context import Context
from greenproof.judge.judge import Judgement
from greenproof.judge.request import Request
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.workbench import Workbench, open_workbench
from greenproof.rules.bisection import Bisection
from greenproof.rules.halts import GreenproofError, Reason, UsageError
from greenproof.rules.observation import Outcome
from greenproof.rules.report import Report
from greenproof.rules.target import Target
from greenproof.rules.test_ids import candidates, resolve
from greenproof.rules.verdict import Verdict
from greenproof.rules.wording import listing
from greenproof.settings.options import Options
from greenproof.verdicts.flaky_test import bisect_verdict, proof_verdict, why_verdict

# Counted runs of the whole check, where the hunt only prepares another measurement.
_RUNS_OF_A_PRELUDE = 10


def why(workdir: Path, spelled: str | None, options: Options) -> Verdict:
    spelled, earlier, warnings = _from_report(spelled, options.get("from_"))
    request = replace(build_request(workdir, options), warnings=warnings)
    hunt: Hunt | None = None
    judgement: Judgement | None = None

    def work() -> None:
        nonlocal hunt, judgement
        with open_workbench(request, progress_of(options), keep_blobs=False) as bench:
            hunt = Hunt(context := Context(bench, request), spelled, earlier)
            judgement = Judgement(context, hunt.pipeline())
            judgement.run()

    def so_far(stopped: bool) -> Verdict:
        report = judgement.report() if judgement else Report(request=request)
        return why_verdict(hunt.test if hunt else spelled, report, stopped)

    return verdict_of(work, so_far)


def bisect(workdir: Path, spelled: str, options: Options) -> Verdict:
    if not options.get("good"):
        raise UsageError("No good commit was named.", "Add --good REV, from before the flake.")
    request, test = _request(workdir, options), spelled
    search: Search | None = None
    trigger: Trigger | None = None
    report = Report(request=request)

    def work() -> None:
        nonlocal search, trigger, report, test
        with open_workbench(request, progress_of(options)) as bench, suppress(OutOfTime):
            commits = commits_since(bench.snapshot, options["good"])
            search = Search(commits, Bisection(len(commits) - 1))
            hunt = Hunt(context := Context(bench, request), spelled)
            report, test = Judgement(context, hunt.pipeline()).run(), hunt.test
            if not report.reds:
                Bisector(context, trigger := hunt.trigger(), search).run()

    return verdict_of(work, lambda _: bisect_verdict(test, report, search, trigger))


def prove_fix(workdir: Path, spelled: str, options: Options) -> Verdict:
    request, proof = _request(workdir, options), proving.Proof(spelled)
    base: Base | None = None
    report = Report(request=request)

    def work() -> None:
        nonlocal base, report
        with open_workbench(request, progress_of(options)) as bench, suppress(OutOfTime):
            base, context = _base(bench), Context(bench, request)
            report = replace(report, tree=bench.snapshot.tree, commit=bench.snapshot.commit)
            if not _is_evaded(proof, context, base):
                _prove(proof, context, base)

    return verdict_of(work, lambda _: proof_verdict(proof, report, base))


def _is_evaded(proof: proving.Proof, context: Context, base: Base) -> bool:
    first, bench = context.first, context.bench
    known = context.suite.tests if first.ended_early and context.suite else first.tests
    if not candidates(proof.test, known):
        engine = bench.engine_for(base.tree, bench.runner)
        proof.test = resolve(proof.test, engine.run_one(bench.fresh_trial(), context.mode).tests)
    else:
        proof.test = resolve(proof.test, known)
    outcome = first.tests.get(proof.test)
    if outcome is not Outcome.PASSED and (outcome or proof.test not in known):
        proving.note_outcome(proof, outcome, first.results.failures.get(proof.test, ""))
    files = GuardedFiles(bench.snapshot, base.tree, context.request)
    proof.evasion = proof.evasion or evasion(proof.test, files)
    return bool(proof.evasion)


def _prove(proof: proving.Proof, context: Context, base: Base) -> None:
    bench, today = context.bench, context.snapshot
    check_out_apart(today, base.commit, folder := bench.scratch / "base")
    moved = replace(context.request, workdir=folder / today.workdir.relative_to(today.root))
    with open_workbench(moved, bench.progress, today=today) as past:
        past.budget = bench.budget
        hunt = Hunt(then := Context(past, moved), proof.test)
        try:
            proof.is_broken_at_base = bool(Judgement(then, hunt.pipeline()).run().reds)
        except UsageError as error:
            raise UsageError(f"At {base.name}: {error.cause}", "Name another --base.") from None
        proof.trigger = hunt.trigger()
    if proof.trigger.bad.clock:
        choose_shim(bench, context.mode, context.suite.python if context.suite else None)
    proving.measure_base(context, bench.engine_for(base.tree, bench.runner), proof)
    if proof.needed:
        proving.measure_fix(context, proof)


def _request(workdir: Path, options: Options) -> Request:
    # Stored runs would hide how the test does today, and their count is not what is asked for.
    request = build_request(workdir, options)
    return replace(request, target=Target(runs=_RUNS_OF_A_PRELUDE), decides=True)


def _base(bench: Workbench) -> Base:
    try:
        return control_base(bench.snapshot, bench.request.base)
    except NoRevert as refusal:
        cause = "There is no fix to prove."
        raise GreenproofError(Reason.WORKSPACE_INVALID, cause, str(refusal)) from None


def _from_report(spelled: str | None, path: Path | None) -> tuple[str, list[str], tuple[str, ...]]:
    """The test, those that ran before it, and warnings."""
    if not path:
        if not spelled:
            raise UsageError("No test was named.", "Give its id, or --from REPORT.")
        return spelled, [], ()
    tests = read_named_report(path).tests
    failed = [test for test, outcome in tests.items() if outcome.is_wrong]
    if not (spelled or failed):
        raise UsageError(f"No test failed in {path}.", "Name the test, or another report.")
    test = resolve(spelled, tests, str(path)) if spelled else failed[0]
    others = f"Only the report's first failure was examined, and not {listing(failed[1:])}."
    warnings = (others,) if failed[1:] and not spelled else ()
    return spelled or test, [*tests][: [*tests].index(test)], warnings
