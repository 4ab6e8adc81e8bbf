"""What to answer when a coding agent wants to stop. See docs/agents.md."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from greenproof.agents.hook.agent_work import AgentWork
from greenproof.agents.hook.block_limit import Answer, note_judged, with_advice_once
from greenproof.agents.hook.same_code import code_id, earlier_answer, keep_answer
from greenproof.agents.stale.rule import act_on_snapshot
from greenproof.gate.pipeline import hook_pipeline
from greenproof.gate.verdict import gate_result
from greenproof.judge.base_policy import open_context
from greenproof.judge.context import Context, Request
from greenproof.judge.excuses.approvals import approval_ids, approve_command
from greenproof.judge.excuses.review import notes_on_excuses
from greenproof.judge.pipeline import Judgement
from greenproof.judge.policy import CONFIG_NAMES, Strictness
from greenproof.judge.report import Report, Status
from greenproof.measure.commands import command_for
from greenproof.measure.workbench import open_workbench
from greenproof.model.errors import GreenproofError, Interrupted, Reason
from greenproof.model.feedback import UNPROVED, feedback
from greenproof.model.findings import Dimension, Gate, Red, Violation, stable_id
from greenproof.model.progress import Progress
from greenproof.model.proof import Proof
from greenproof.model.text import listing, safe
from greenproof.repo.bases import Base, named_base
from greenproof.repo.changes import changed_paths
from greenproof.repo.git import Git
from greenproof.repo.snapshot import Snapshot
from greenproof.toolchains.results import obstacle

_JUDGEMENTS_OF_A_MOVING_TREE = 2
# A host shows only so much of a message.
_EDITS_SHOWN = 4
_KEPT = ("block", "message", "summary", "advice", "advised_of", "passed")


@dataclass(frozen=True, kw_only=True)
class Turn:
    """An agent's wish to stop. Times are Unix times, where the host tells them."""

    project: Path
    cwd: Path
    session: str
    # It is at work only because a hook blocked it.
    sent_back: bool
    began: float | None = None
    # Later than `began`, for a subagent.
    at_work_since: float | None = None


def answer_stop(request: Request, progress: Progress, turn: Turn) -> Answer:
    work, answer, sent_back = AgentWork(request.workdir, turn.began), Answer(), turn.sent_back
    judgement: Judgement | None = None
    request = replace(request, work_began_at=None if request.base else work.began_at())

    def find_base(snapshot: Snapshot, asked: str | None) -> Base:
        return named_base(snapshot, asked) if asked else work.base(snapshot)

    try:
        with open_workbench(request, progress) as bench:
            for _ in range(_JUDGEMENTS_OF_A_MOVING_TREE):
                context = open_context(bench, request, find_base)
                judgement = Judgement(context, hook_pipeline())
                answer, is_whole = _recall_or_judge(judgement, sent_back)
                if not (bench.has_run and act_on_snapshot(bench, passed=not answer.block).stale):
                    is_old = bool(answer.block or answer.advice) and _is_older(
                        context, turn.at_work_since
                    )
                    answer = replace(answer, state=_state_judged(context), was_there_before=is_old)
                    note_judged(answer, context.snapshot.tree, request.workdir)
                    answer = with_advice_once(answer, request.workdir, turn.session)
                    if is_whole and not (answer.block or request.base):
                        work.let_through(bench.snapshot, context.change.base)
                    return answer
                bench.advance(request)
    except Interrupted:
        # What was seen by then still counts.
        report = judgement.report() if judgement else Report(request=request)
        if not answer.block and all(isinstance(f, Red) and f.red_on_base for f in report.errors):
            raise
        return replace(answer if answer.block else word_for_agent(report), state=report.tree)
    raise GreenproofError(
        Reason.VERDICT_STALE, "The working tree kept changing.", "Stop what writes to it."
    )


def _state_judged(context: Context) -> str:
    """Records are no part of a tree, but to write one is to have changed something."""
    records = (found.id for found in context.request.excuses.unvouched)
    return " ".join([context.snapshot.tree, *records])


def _is_older(context: Context, time: float | None) -> bool:
    """Whether all of an uncommitted change was there by then. No program can set a ctime."""
    snapshot = context.snapshot
    if not time or context.change.before.commit != snapshot.commit:
        return False
    uncommitted = changed_paths(snapshot, context.change.before.tree)
    paths = (snapshot.root / path for path in uncommitted)
    # The folder of a file that was deleted changed with it.
    present = (next(filter(os.path.lexists, (path, *path.parents))) for path in paths)
    return all(path.lstat().st_ctime < time for path in present)


def _recall_or_judge(judgement: Judgement, sent_back: bool) -> tuple[Answer, bool]:
    """Returns the answer, and whether every step was taken for it."""
    context = judgement.context
    request, cache = context.request, context.cache
    mutants = (request.mutants, request.mutate_command, request.min_mutation_score)
    asked = (
        context.change.base.tree,
        context.change.before.tree,
        request.guards,
        sorted(request.waived),
        request.target.runs,
        request.check.coverage_file,
        mutants,
        request.adequacy,
        request.exempt,
        stable_id(ascii(replace(request.excuses, waived=frozenset()))),
    )
    if note := cache.notes.get(f"hook {cache.flaked} {asked!a}"):
        known = Answer(**note)
        if cache.reuses or (known.block and sent_back):
            return known, not known.block
    try:
        for_this_code = f"passed {asked!a} {code_id(context)}"
        if note := earlier_answer(context, for_this_code):
            cache.note(f"hook {cache.flaked} {asked!a}", note)
            return Answer(**note), True
        report = judgement.run()
    except GreenproofError as error:
        if sent_back:
            raise
        return _after_an_error(error, judgement), False
    answer = replace(word_for_agent(report), passed=report.is_whole and not report.errors)
    if answer.block and not context.has("calibration"):
        # No whole run was made, so there is no evidence to keep this answer with.
        return answer, False
    if report.is_whole or (report.complete and answer.block):
        note = {name: getattr(answer, name) for name in _KEPT}
        cache.note(f"hook {cache.flaked} {asked!a}", note)
        if answer.passed:
            keep_answer(report, context, for_this_code, note)
    return answer, report.is_whole


def _after_an_error(error: GreenproofError, judgement: Judgement) -> Answer:
    report = judgement.report()
    violations = report.violations
    if violations or (
        error.reason is Reason.EXECUTION_FAILURE and _runs_at_the_base(judgement.context)
    ):
        command = report.request.check.command
        headline = f"The check `{command}` cannot run since your change. {error.cause}"
        block = feedback(headline, violations, output=error.output)
        return Answer(block, " ".join(_on_approval(violations, report.request.workdir)))
    if any(red.is_broken_by_the_change for red in report.reds):
        return word_for_agent(report)
    raise error


def _runs_at_the_base(context: Context) -> bool:
    bench, tree = context.bench, context.change.base.tree
    if tree == bench.snapshot.tree:
        return False
    return not obstacle(
        bench.engine_for(tree, bench.runner).run_one(bench.fresh_trial(), bench.reference_mode)
    )


def lost_config(workdir: Path, began: float | None = None) -> Answer | None:
    """For a config that cannot be used: whether it was another before the agent's work."""
    git = Git(workdir)
    if not (head := git.head()):
        return None
    start, _ = AgentWork(workdir, began).start(head)
    for name in CONFIG_NAMES:
        old = git.attempt("rev-parse", "-q", "--verify", f"{start}:./{name}").stdout
        if old and old != git.attempt("hash-object", "--", name).stdout:
            restore = f"git checkout {'HEAD' if start == head else start[:10]} -- {name}"
            return Answer(block=f"{name} is off limits. Restore it with `{restore}`.")
    return None


def _on_approval(violations: list[Violation], workdir: Path) -> list[str]:
    if not (ids := approval_ids(violations)):
        return []
    open_ = [found for found in violations if found.approval_id in ids]
    what = listing([found.test or listing(found.culprits) for found in open_])
    edits = list(dict.fromkeys(filter(None, map(_edit_in, open_))))[:_EDITS_SHOWN]
    command = approve_command((), str(workdir))
    return [
        f"The change to {what} needs your approval.",
        *edits,
        f"To see it and decide, run this in a terminal: `{command}`.",
    ]


def _edit_in(found: Violation) -> str:
    """The first lines that differ, in a sentence."""
    old, new = ([line.strip() for line in text.splitlines()] for text in (found.old, found.new))
    was, now = (
        next((a for a in one if a not in other), "") for one, other in ((old, new), (new, old))
    )
    said = [f'{word} "{text[:120]}"' for word, text in (("Was", was), ("Now", now)) if text]
    return "".join(f"{part}. " for part in said).strip()


def word_for_agent(report: Report) -> Answer:
    """The gate's own errors. The agent gets those that it can mend, and the person the rest."""
    result, request = gate_result(report), report.request
    errors = [red for red in result.red if red.is_error]
    old, reds = ([red for red in errors if red.red_on_base is was] for was in (True, False))
    broken, violations = [red for red in reds if red.is_broken_by_the_change], result.violations
    # A flaky or a red check misleads adequacy.
    faults = [] if reds else [fault for fault in result.findings if fault.is_error]
    is_unmeasured = result.adequacy_status.status == Status.FAIL or (
        request.mutants and Gate.ADEQUACY in report.declined
    )
    messages = [*_on_approval(violations, request.workdir), *notes_on_excuses(report)]
    messages += report.all_notices
    if names := [red.test for red in old if red.test]:
        messages.append(f"Already red before this work: {listing(names)}.")
    messages += (red.detail for red in old if not red.test)
    if flaky := [red.test or "the check" for red in reds if not red.is_steady]:
        messages.append(
            f"The check cannot be trusted: {listing(flaky)} did not do the same in every run. "
            "`greenproof revert-control` says whose flake that is."
        )
    elif not (violations or reds or faults) and is_unmeasured:
        why = result.adequacy_status.detail
        messages.append(f"Whether the tests cover the change could not be measured. {why}")
    if not (violations or broken or faults):
        return Answer(message=" ".join(messages)) if reds else _on_proof(report, messages)
    problem = "fails" if broken else "is not enough: it does not test your change"
    if violations:
        problem = "was changed in a way that needs a person's approval"
    if any(found.cheat for found in violations):
        problem = "passes for the wrong reason"
    summary, names = f"The check `{result.check}` {problem}.", [r.test for r in broken if r.test]
    see_it = f"\nTo see it, run `{safe(command_for(names[0], request))}`." if names else ""
    adequacy = result.adequacy if faults else None
    text = feedback(summary + see_it, [*violations, *broken, *faults], adequacy=adequacy)
    summary += f" Red: {listing(names, 6)}." if names else ""
    return Answer(text, " ".join(messages), summary)


def _on_proof(report: Report, messages: list[str]) -> Answer:
    proof, request = report.proof or Proof(), report.request
    if not (proof.unnoticed or proof.is_idle):
        return Answer(message=" ".join(messages))
    examples = (f"{d}." for d in proof.unnoticed[:1])
    answer = Answer(message=" ".join([*messages, str(proof), *examples]))
    if (
        request.adequacy is Strictness.ADVISORY
        or {Gate.ADEQUACY, Dimension.BEHAVIOUR} & request.waived
    ):
        return answer
    subjects = {f"{d.path} {d.function}" for d in proof.unnoticed} or {"new tests"}
    advice = feedback(f"{proof} {UNPROVED}", unnoticed=proof.unnoticed)
    return replace(answer, advice=advice, advised_of=sorted(map(stable_id, subjects)))
