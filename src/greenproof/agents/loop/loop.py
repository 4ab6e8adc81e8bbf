"""Agent, verdict, receipt, and again, until a green that is real or a reason to stop."""

import time
from collections.abc import Callable
from dataclasses import replace

from greenproof.agents.loop import preflight
from greenproof.agents.loop.agent import Agent, IsolatedAgent
from greenproof.agents.loop.iteration import Iteration, Iterations
from greenproof.agents.loop.journal import Journal, feedback_for
from greenproof.agents.loop.plan import Goal, Halt, LoopPlan
from greenproof.agents.loop.progress import History, Step
from greenproof.agents.loop.receipt import Entry, Receipt, restore
from greenproof.agents.stale.rule import act_on_snapshot
from greenproof.judge.context import Request
from greenproof.judge.excuses.approvals import discard_approvals
from greenproof.measure.base_run import BaseRun
from greenproof.measure.commands import control_command
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import GreenproofError, Reason
from greenproof.model.observation import describe_exit
from greenproof.model.secrets import masked
from greenproof.model.text import duration, listing, plural
from greenproof.repo.trees import differences

_JUDGEMENTS_OF_A_MOVING_TREE = 3
# A flake can look like a loop that is stuck.
_REPEATS_BEFORE_GIVING_UP = 3


class Loop:
    def __init__(
        self,
        bench: Workbench,
        request: Request,
        receipt: Receipt,
        plan: LoopPlan,
        show: Callable[[Entry], None],
        keep: preflight.Keep,
    ) -> None:
        self._bench, self._receipt, self._plan = bench, receipt, plan
        self._request, self._keep = request, keep
        self._journal = Journal(bench, receipt, show)
        self.agent = Agent(plan.agent, self._request.workdir, receipt.path.parent)
        if plan.zone:
            self.agent = IsolatedAgent(plan.agent, bench, receipt.path.parent, plan.zone)
        self._finished: dict[str, BaseRun] = {}

    def run(self) -> str:
        """Says what was achieved, or raises."""
        for goal in self._plan.goals:
            request = replace(
                self._request, check=replace(self._request.check, command=goal.command)
            )
            self._reach(goal, request)
        last = self._receipt.last("iteration")
        return f"Green on tree {last['tree'][:10]} after {plural(last['iteration'], 'iteration')}."

    def _entries(self, event: str, goal: Goal) -> list[Entry]:
        return [entry for entry in self._receipt.all(event) if entry["task"] == goal.id]

    def _reach(self, goal: Goal, request: Request) -> None:
        bench = self._bench
        known = [
            e
            for e in self._entries("preflight", goal)
            if e["check"]["command"] == masked(goal.command)
        ]
        if known:
            start = preflight.recall(bench, request, known[-1])
        else:
            start = preflight.examine(bench, request, self._keep)
            self._journal.write("preflight", task=goal.id, **start.facts)
        past = self._entries("iteration", goal)
        # A later task's iteration has tested this one's green again. The last task's must be.
        if past and past[-1]["success"] and goal is not self._plan.goals[-1]:
            self._finished[str(goal.id)] = preflight.base_run_at(bench, past[-1]["tree"], start)
            return

        judge = Iterations(bench, replace(request, time_budget=None), self._plan, start, self._keep)
        trees = dict.fromkeys((self._receipt.all("preflight")[0]["tree"], start.facts["tree"]))
        judge.base_runs = [preflight.base_run_at(bench, tree, start) for tree in trees]
        judge.finished = self._finished
        found = judge.read(start.latest)
        history = self._history(judge, found, past)
        if not past:
            self.agent.tell(feedback_for(goal, found, []))
        self._iterate(goal, judge, history, resumed=bool(known))
        self._finished[str(goal.id)] = replace(
            judge.base_runs[-1], tree=bench.snapshot.tree, run=start.latest
        )

    def _history(self, judge: Iterations, now: Iteration, past: list[Entry]) -> History:
        start = (
            judge.read(judge.base_runs[-1].run) if judge.base_runs[-1].run is not now.run else now
        )
        held = {*start.standing.passing, *(f"task {name}" for name in self._finished)}
        history = History(replace(start.standing, passing=held))
        for entry in past:
            step = Step(progressed=entry["progressed"], regressed=entry["regressed"])
            history.recall(entry["tree"], set(entry["failing"]), step)
        if past and past[-1]["tree"] == now.standing.tree:
            history.know(now.standing)
        return history

    def _iterate(self, goal: Goal, judge: Iterations, history: History, *, resumed: bool) -> None:
        last, called = self._receipt.last("iteration"), self._receipt.last("agent")
        number = last.get("iteration", 0) + 1
        # A kill may have come between an agent's work, or a green, and what follows it.
        skip_agent = resumed and called.get("iteration") == number and called["exit_code"] == 0
        if resumed and last.get("success") and last["task"] == goal.id:
            number, skip_agent = number - 1, True
        found = None
        while number <= self._plan.max_iterations:
            if not skip_agent:
                self._call_agent(goal, number)
            found = self._fresh_judgement(judge)
            step = history.add(found.standing)
            stuck = None if found.confirmation else history.stuck(self._plan.patience)
            if stuck and not found.halt and self._bench.has_run:
                judge.repeat_whole(_REPEATS_BEFORE_GIVING_UP)
            halt = found.halt or self._flake(judge) or (stuck and Halt(*stuck))
            found.success = found.success and not halt
            self._journal.iteration(goal, number, found, step, judge.monitor.stability)
            self.agent.tell(feedback_for(goal, found, step.regressed))
            if halt:
                raise halt
            if found.success:
                return
            number, skip_agent = number + 1, False
        if (
            found
            and found.confirmation
            and found.confirmation.halt_reason is Reason.CHECK_INADEQUATE
        ):
            raise Halt(Reason.CHECK_INADEQUATE, preflight.first_fault(found.confirmation))
        raise Halt(
            Reason.MAX_ITERATIONS_REACHED, f"Not done after {plural(number - 1, 'iteration')}."
        )

    def _call_agent(self, goal: Goal, number: int) -> None:
        bench, agent, start = self._bench, self.agent, time.monotonic()
        bench.progress.activity(f"Iteration {number}: the agent is at work")
        limit = min(self._plan.agent_timeout, bench.budget.seconds_left())
        variables = (
            {"GREENPROOF_TASK": goal.id, "GREENPROOF_PROMPT": goal.prompt} if goal.id else {}
        )
        try:
            exit_code = agent.call(number, variables, limit)
        finally:
            if agent.tampered:
                restore(self._receipt)
                # Or a later gate would honour them.
                discard_approvals(self._request.workdir, agent.tampered)
        seconds = round(time.monotonic() - start, 3)
        self._journal.write(
            "agent",
            iteration=number,
            task=goal.id,
            exit_code=exit_code,
            seconds=seconds,
            log=agent.log(number).name,
            refused=agent.refused,
        )
        if agent.tampered:
            raise Halt(
                Reason.BLOCKED_PATH_MODIFIED, f"The agent changed {listing(agent.tampered)}."
            )
        bench.budget.seconds_left()
        if exit_code != 0:
            how = describe_exit(exit_code) if exit_code else f"timed out after {duration(limit)}"
            fix = (
                "Run it by hand in the workdir."
                if exit_code
                else "Allow more with --agent-timeout."
            )
            raise GreenproofError(
                Reason.EXECUTION_FAILURE, f"The agent failed ({how}).", fix, output=agent.output
            )

    def _fresh_judgement(self, judge: Iterations) -> Iteration:
        for _ in range(_JUDGEMENTS_OF_A_MOVING_TREE):
            found = judge.judge()
            # Parts of the doctor end quietly when the time is up.
            self._bench.budget.seconds_left()
            if not act_on_snapshot(self._bench, passed=found.success).stale:
                return found
            self._journal.write("stale", tree=found.standing.tree, check_exit=found.run.exit_code)
        snapshot, now = self._bench.snapshot, self._bench.tree_now()
        moving = listing(list(differences(snapshot.git, snapshot.tree, now))) or "The working tree"
        raise Halt(Reason.VERDICT_STALE, f"{moving} changed during each try to judge it.")

    def _flake(self, judge: Iterations) -> Halt | None:
        settings, monitor = self._plan.monitor, judge.monitor
        for test in monitor.unsteady(settings.halt_below) if settings.enabled else ():
            disagreements, samples = monitor.counts(test)
            request, name, bound = self._bench.request, test or "The check", monitor.bound(test)
            if task := self._finished.get(name.removeprefix("task ")):
                request, test = (
                    replace(request, check=replace(request.check, command=task.command)),
                    None,
                )
            return Halt(
                Reason.CHECK_NOT_DETERMINISTIC,
                f"{name} disagreed with itself in {disagreements} of "
                f"{plural(samples, 'repeat')}: stability {bound:.3f}.",
                control_command(request, test, self._receipt.entries[0]["commit"]),
            )
        return None
