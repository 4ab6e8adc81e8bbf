"""What to answer when a coding agent wants to stop. See docs/claude-code.md."""

from dataclasses import asdict, dataclass
from pathlib import Path

from greenproof.engine.interrupts import Interrupts
from greenproof.git.bases import Base, base_of_unmerged_work
from greenproof.git.command import Git
from greenproof.rules.feedback import Feedback
from greenproof.rules.findings import Gate
from greenproof.rules.gate_report import GateReport
from greenproof.rules.halts import Failure, Reason
from greenproof.rules.obstacles import obstacle
from greenproof.rules.report import Report, Status
from greenproof.rules.wording import listing
from greenproof.settings.defaults import CONFIG_NAMES
from greenproof.workflows.freshness import act_on_snapshot
from greenproof.workflows.gate import GateOptions, judge_change
from greenproof.workflows.memory import Memory
from greenproof.workflows.progress import Progress
from greenproof.workflows.session import Session, open_session

_JUDGEMENTS_OF_A_MOVING_TREE = 2


@dataclass(frozen=True)
class Answer:
    # For the agent, which must then go on.
    block: str = ""
    # For the person.
    message: str = ""


def answer_stop(
    report: Report,
    options: GateOptions,
    progress: Progress,
    interrupts: Interrupts,
    *,
    sent_back: bool,
) -> Answer:
    """`sent_back`: the agent is at work only because a hook blocked it."""
    with open_session(report, progress, interrupts, keep_blobs=True) as session:
        for _ in range(_JUDGEMENTS_OF_A_MOVING_TREE):
            answer = _answer(session, options, sent_back)
            if not session.has_run or not act_on_snapshot(session, passed=not answer.block).stale:
                return answer
            session.advance(Report(request=report.request))
    raise Failure(
        Reason.VERDICT_STALE, "The working tree kept changing.", "Stop what writes to it."
    )


def _answer(session: Session, options: GateOptions, sent_back: bool) -> Answer:
    base, memory = base_of_unmerged_work(session.snapshot, session.request.base), Memory(session)
    request = session.request
    asked = (
        base.tree,
        options.guards,
        sorted(request.waived),
        request.target.runs,
        request.check.coverage_file,
        request.mutate_command,
        request.min_mutation_score,
    )
    name = f"hook {memory.flaked} {asked!a}"
    if memory.reuses and name in memory.notes:
        known = Answer(**memory.notes[name])
        if known.block and sent_back:
            summary = known.block.partition("\n")[0]
            return Answer(message=f"The agent stopped without mending this. {summary}")
        return known
    found = GateReport(report=session.report)
    try:
        judge_change(session, memory, base, found, options)
    except Failure as failure:
        broke_it = failure.reason is Reason.EXECUTION_FAILURE and _runs_at(session, base)
        if sent_back or not (found.breaches or broke_it):
            raise
        headline = (
            f"The check `{request.check.command}` cannot run since your change. {failure.cause}"
        )
        return Answer(
            block=Feedback(headline=headline, output=failure.output, breaches=found.breaches).text()
        )
    answer = _from_gate(found)
    if found.finished:
        memory.note(f"hook {memory.flaked} {asked!a}", asdict(answer))
    return answer


def _runs_at(session: Session, base: Base) -> bool:
    if base.tree == session.snapshot.tree:
        return False
    engine = session.engine_for(base.tree, session.runner)
    return not obstacle(engine.run_one(session.fresh_trial(), session.plainest))


def lost_config(workdir: Path) -> Answer | None:
    """For a config that cannot be used: whether it was another at HEAD."""
    # `git diff` would rewrite the user's index, even without optional locks.
    git = Git(workdir, {"GIT_OPTIONAL_LOCKS": "0"})
    for name in CONFIG_NAMES:
        state = git.attempt("status", "--porcelain", "--no-renames", "--", name).stdout[:2]
        if b"A" not in state and (b"M" in state or b"D" in state):
            return Answer(
                block=f"{name} is off limits. Restore it with `git checkout HEAD -- {name}`."
            )
    return None


def _from_gate(found: GateReport) -> Answer:
    report = found.report
    steady = {red.test: red.failure for red in found.reds if red.steady}
    message = ""
    if flaky := [red.test or "the check" for red in found.reds if not red.steady]:
        message = (
            f"The check cannot be trusted: {listing(flaky)} did not do the same in every run. "
            "`greenproof revert-control` says whose flake that is."
        )
    elif not report.errors and (adequacy := report.gate(Gate.ADEQUACY)).status is Status.FAIL:
        message = f"It is unknown whether the tests look at the change. {adequacy.detail}"
    # A flaky or a red check misleads adequacy.
    faults = [] if found.reds else report.errors
    if not (found.breaches or steady or faults):
        return Answer(message=message)
    problem = "is not enough: it does not test your change"
    if found.breaches or steady:
        problem = (
            "was changed in a way that needs a person's approval" if found.breaches else "fails"
        )
    feedback = Feedback(
        headline=f"The check `{report.request.check.command}` {problem}.",
        failures={test: text for test, text in steady.items() if test},
        output=steady.get(None, ""),
        breaches=found.breaches,
        findings=faults,
        adequacy=report.details.get("adequacy") if faults else None,
    )
    return Answer(block=feedback.text(), message=message if flaky else "")
