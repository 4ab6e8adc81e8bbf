"""What a loop writes down: the receipt, for us, and the feedback, for the agent."""

from collections.abc import Callable
from dataclasses import asdict

from greenproof.rules.feedback import Feedback
from greenproof.rules.history import Step
from greenproof.rules.observation import describe_exit
from greenproof.rules.receipt import Entry, Receipt
from greenproof.store import receipts
from greenproof.store.trees import KeptTrees
from greenproof.workflows.loop.judge import Judgement
from greenproof.workflows.loop.options import Goal
from greenproof.workflows.loop.pins import pin_keys
from greenproof.workflows.loop.preflight import measured_keys
from greenproof.workflows.session import Session


class Journal:
    def __init__(self, session: Session, receipt: Receipt, show: Callable[[Entry], None]) -> None:
        self._session, self._receipt, self._show = session, receipt, show
        self._trees = KeptTrees(session.request.workdir)

    def write(self, event: str, **fields: object) -> None:
        if "tree" in fields:
            self._trees.keep(self._session.snapshot.git, str(fields["tree"]))
        self._show(receipts.append(self._receipt, event, **fields))

    def iteration(
        self, goal: Goal, number: int, found: Judgement, step: Step, stability: float | None
    ) -> None:
        report = found.confirmation
        self.write(
            "iteration",
            iteration=number,
            task=goal.id,
            tree=found.standing.tree,
            commit=self._session.snapshot.commit,
            check=goal.command,
            pins=pin_keys(found.run.conditions),
            check_exit=found.run.exit_code,
            green=found.run.clean,
            passing=len(found.standing.passing),
            failing=sorted(found.standing.failing),
            **asdict(step),
            stability=stability,
            violations=list(map(asdict, found.breaches)),
            confirmation=report
            and measured_keys(report) | {"adequacy": report.details.get("adequacy")},
            success=found.success,
        )


def feedback(goal: Goal, found: Judgement, regressed: list[str]) -> str:
    run, report = found.run, found.confirmation
    state = "passes" if run.clean else f"fails ({describe_exit(run.exit_code)})"
    if run.clean and run.tests and not found.standing.passing:
        state = "exits 0, but no test passes"
    elif run.clean and (found.failures or report) and not found.success:
        state += ", but that is not enough"
    return Feedback(
        headline=f"The check `{goal.command}` {state}.",
        task=f"Your task, {goal.id}: {goal.prompt}" if goal.id else "",
        failures=found.failures,
        regressed=regressed,
        output="" if run.clean or any(found.failures.values()) else run.output_tail,
        breaches=found.breaches,
        findings=report.errors if report else (),
        adequacy=report.details.get("adequacy") if report else None,
    ).text()
