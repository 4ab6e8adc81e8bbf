"""What a loop writes down: the receipt, for us, and the feedback, for the agent."""

from collections.abc import Callable

from greenproof.agents.loop.iteration import Iteration
from greenproof.agents.loop.plan import Goal
from greenproof.agents.loop.preflight import measured_keys, pin_keys
from greenproof.agents.loop.progress import Step
from greenproof.agents.loop.receipt import Entry, KeptTrees, Receipt, add_entry
from greenproof.judge.disagreements import red
from greenproof.judge.excuses.rule import Excused
from greenproof.measure.workbench import Workbench
from greenproof.model.feedback import feedback
from greenproof.model.observation import describe_exit
from greenproof.model.serialising import to_json


class Journal:
    def __init__(self, bench: Workbench, receipt: Receipt, show: Callable[[Entry], None]) -> None:
        self._bench, self._receipt, self._show = bench, receipt, show
        self._trees = KeptTrees(bench.request.workdir)

    def write(self, event: str, **fields: object) -> None:
        if "tree" in fields:
            self._trees.keep(self._bench.snapshot.git, str(fields["tree"]))
        self._show(add_entry(self._receipt, event, **fields))

    def iteration(
        self, goal: Goal, number: int, found: Iteration, step: Step, stability: float | None
    ) -> None:
        report = found.confirmation
        self.write(
            "iteration",
            iteration=number,
            task=goal.id,
            tree=found.standing.tree,
            commit=self._bench.snapshot.commit,
            check=goal.command,
            pins=pin_keys(found.run.conditions),
            check_exit=found.run.exit_code,
            green=found.run.clean,
            passing=len(found.standing.passing),
            failing=sorted(found.standing.failing),
            progressed=step.progressed,
            regressed=step.regressed,
            stability=stability,
            violations=list(map(to_json, found.violations)),
            approvals=[to_json(Excused.of(each)) for each in found.approved],
            confirmation=report and measured_keys(report) | {"adequacy": to_json(report.adequacy)},
            success=found.success,
        )


def feedback_for(goal: Goal, found: Iteration, regressed: list[str]) -> str:
    run, report = found.run, found.confirmation
    state = "passes" if run.clean else f"fails ({describe_exit(run.exit_code)})"
    if run.clean and run.tests and not found.standing.passing:
        state = "exits 0, but no test passes"
    elif run.clean and (found.failures or report) and not found.success:
        state += ", but that is not enough"
    reds = [red(test, failure) for test, failure in found.failures.items()]
    return feedback(
        f"The check `{goal.command}` {state}.",
        [*found.violations, *reds, *(report.errors if report else ())],
        task=f"Your task, {goal.id}: {goal.prompt}" if goal.id else "",
        regressed=regressed,
        output="" if run.clean or any(found.failures.values()) else run.output_tail,
        adequacy=report.adequacy if report else None,
    )
