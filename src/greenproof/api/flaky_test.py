"""`why`, `bisect`, `prove-fix` and `rerun`, from their options."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from greenproof.api.options import Options
from greenproof.api.requests import build_request, progress_of
from greenproof.engine.scheduler import OutOfTime
from greenproof.flakes import prove_fix as proving
from greenproof.flakes import rerun as rerunning
from greenproof.flakes.bisect import Bisection, Bisector, Search
from greenproof.flakes.causes.dimensions import variation
from greenproof.flakes.hunt import Hunt
from greenproof.flakes.prove_fix import evasion
from greenproof.flakes.rerun import Rerun
from greenproof.flakes.trigger import Trigger
from greenproof.flakes.verdicts import bisect_verdict, proof_verdict, why_verdict
from greenproof.guards.files import GuardedFiles
from greenproof.judge.context import Context, Request
from greenproof.judge.pipeline import Judgement
from greenproof.judge.report import Report
from greenproof.measure.clock_shim import choose_shim
from greenproof.measure.workbench import Workbench, open_workbench
from greenproof.model.conditions import AS_COLLECTED, Conditions, Variation
from greenproof.model.errors import GreenproofError, Reason, UsageError
from greenproof.model.findings import VARIED, Dimension
from greenproof.model.observation import Outcome
from greenproof.model.request import Target
from greenproof.model.test_id import candidates, resolve
from greenproof.model.text import listing
from greenproof.model.verdict import Verdict, verdict_of
from greenproof.repo.bases import Base, NoRevert, control_base
from greenproof.repo.private_git_dir import check_out_apart, commits_since
from greenproof.toolchains.junit import read_named_report

# Counted runs of the whole check, where the hunt only prepares another measurement.
_RUNS_OF_A_PRELUDE = 10
_CONDITIONS = ("shuffle", "twice", "seed", "hash_seed", "clock", "load", "copies", "xdist")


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


def rerun(workdir: Path, options: Options) -> Rerun:
    request = replace(build_request(workdir, options), time_budget=None)
    if request.is_remote and (options.get("load") or options.get("copies")):
        raise UsageError("--load and --copies work only on this machine.", "Leave out --runner.")
    tests = tuple(options.get("test", ()))
    named = [f"{name}={options[name]}" for name in ("timezone", "locale") if options.get(name)]
    given = {name: options[name] for name in _CONDITIONS if name in options}
    given["varied"] = tuple(map(_variation, (*named, *options.get("vary", ()))))
    focus = options.get("focus") or (tests[0] if len(tests) == 1 else None)

    def impose(drawn: Conditions) -> Conditions:
        return replace(drawn, **given)

    with open_workbench(request, progress_of(options), keep_blobs=False) as bench:
        ids = rerunning.own_ids(bench, [*tests, *filter(None, [focus])])
        order = tuple(ids[test] for test in tests)
        given["order"] = order or (AS_COLLECTED if options.get("as_collected") else None)
        return rerunning.rerun(bench, impose, focus and ids[focus], options.get("repeat", 1))


def _variation(text: str) -> Variation:
    name, _, value = text.partition("=")
    if not (found := value and name in VARIED and variation(Dimension(name), value)):
        raise UsageError(
            f"--vary {text} is no value of a dimension that takes one.",
            "Write it like timezone=UTC, or copy it from a finding.",
        )
    return found
