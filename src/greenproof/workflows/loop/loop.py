"""Agent, verdict, receipt, and again, until a green that is real or a reason to stop."""

import time
from collections.abc import Callable
from dataclasses import replace

from greenproof.git.trees import differences
from greenproof.rules.halts import Failure, Reason
from greenproof.rules.history import History, Step
from greenproof.rules.observation import describe_exit
from greenproof.rules.receipt import Entry, Receipt
from greenproof.rules.request import Request
from greenproof.rules.wording import duration, listing, plural
from greenproof.store import receipts
from greenproof.workflows.affected import repeat
from greenproof.workflows.freshness import act_on_snapshot
from greenproof.workflows.guards.guard import Promise
from greenproof.workflows.loop import preflight
from greenproof.workflows.loop.agent import Agent
from greenproof.workflows.loop.isolated import IsolatedAgent
from greenproof.workflows.loop.journal import Journal, feedback
from greenproof.workflows.loop.judge import Judge, Judgement
from greenproof.workflows.loop.options import Goal, Halt, LoopOptions
from greenproof.workflows.rerun_command import control_command
from greenproof.workflows.revert.options import ControlOptions
from greenproof.workflows.session import Session

_JUDGEMENTS_OF_A_MOVING_TREE = 3
# A flake can look like a loop that is stuck.
_REPEATS_BEFORE_GIVING_UP = 3


class Loop:
    def __init__(
        self,
        session: Session,
        receipt: Receipt,
        options: LoopOptions,
        show: Callable[[Entry], None],
    ) -> None:
        self._session, self._receipt, self._options = session, receipt, options
        self._request = session.request
        self._journal = Journal(session, receipt, show)
        self.agent = Agent(options.agent, self._request.workdir, receipt.path.parent)
        if options.zone:
            self.agent = IsolatedAgent(options.agent, session, receipt.path.parent, options.zone)
        self._finished: dict[str, Promise] = {}

    def run(self) -> str:
        """Says what was achieved, or raises."""
        for goal in self._options.goals:
            request = replace(
                self._request, check=replace(self._request.check, command=goal.command)
            )
            self._reach(goal, request)
        last = self._receipt.last("iteration")
        return f"Green on tree {last['tree'][:10]} after {plural(last['iteration'], 'iteration')}."

    def _entries(self, event: str, goal: Goal) -> list[Entry]:
        return [entry for entry in self._receipt.all(event) if entry["task"] == goal.id]

    def _reach(self, goal: Goal, request: Request) -> None:
        session, guards = self._session, self._options.guards
        known = [
            e for e in self._entries("preflight", goal) if e["check"]["command"] == goal.command
        ]
        if known:
            footing = preflight.recall(session, request, known[-1])
        else:
            footing = preflight.examine(session, request, guards)
            self._journal.write("preflight", task=goal.id, **footing.facts)
        past = self._entries("iteration", goal)
        # A later task's iteration has tested this one's green again. The last task's must be.
        if past and past[-1]["success"] and goal is not self._options.goals[-1]:
            self._finished[str(goal.id)] = preflight.promise_at(
                session, past[-1]["tree"], footing, guards
            )
            return

        judge = Judge(session, replace(request, time_budget=None), self._options, footing)
        trees = dict.fromkeys((self._receipt.all("preflight")[0]["tree"], footing.facts["tree"]))
        judge.promises = [preflight.promise_at(session, tree, footing, guards) for tree in trees]
        judge.finished = self._finished
        found = judge.read(footing.latest)
        history = self._history(judge, found, past)
        if not past:
            self.agent.tell(feedback(goal, found, []))
        self._iterate(goal, judge, history, resumed=bool(known))
        self._finished[str(goal.id)] = replace(
            judge.promises[-1], tree=session.snapshot.tree, run=footing.latest
        )

    def _history(self, judge: Judge, now: Judgement, past: list[Entry]) -> History:
        start = judge.read(judge.promises[-1].run) if judge.promises[-1].run is not now.run else now
        held = {*start.standing.passing, *(f"task {name}" for name in self._finished)}
        history = History(replace(start.standing, passing=held))
        for entry in past:
            step = Step(progressed=entry["progressed"], regressed=entry["regressed"])
            history.recall(entry["tree"], set(entry["failing"]), step)
        if past and past[-1]["tree"] == now.standing.tree:
            history.know(now.standing)
        return history

    def _iterate(self, goal: Goal, judge: Judge, history: History, *, resumed: bool) -> None:
        last, called = self._receipt.last("iteration"), self._receipt.last("agent")
        number = last.get("iteration", 0) + 1
        # A kill may have come between an agent's work, or a green, and what follows it.
        skip_agent = resumed and called.get("iteration") == number and called["exit_code"] == 0
        if resumed and last.get("success") and last["task"] == goal.id:
            number, skip_agent = number - 1, True
        found = None
        while number <= self._options.max_iterations:
            if not skip_agent:
                self._call_agent(goal, number)
            found = self._fresh_judgement(judge)
            step = history.add(found.standing)
            stuck = None if found.confirmation else history.stuck(self._options.patience)
            if stuck and not found.halt and self._session.has_run:
                for run in repeat(self._session, None, _REPEATS_BEFORE_GIVING_UP):
                    judge.sample(run)
            halt = found.halt or self._flake(judge) or (stuck and Halt(*stuck))
            found.success = found.success and not halt
            self._journal.iteration(goal, number, found, step, judge.monitor.stability)
            self.agent.tell(feedback(goal, found, step.regressed))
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
        session, agent, start = self._session, self.agent, time.monotonic()
        session.progress.activity(f"Iteration {number}: the agent is at work")
        limit = min(self._options.agent_timeout, session.seconds_left())
        variables = (
            {"GREENPROOF_TASK": goal.id, "GREENPROOF_PROMPT": goal.prompt} if goal.id else {}
        )
        try:
            exit_code = agent.call(number, variables, limit)
        finally:
            if agent.tampered:
                receipts.restore(self._receipt)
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
        session.seconds_left()
        if exit_code != 0:
            how = describe_exit(exit_code) if exit_code else f"timed out after {duration(limit)}"
            fix = (
                "Run it by hand in the workdir."
                if exit_code
                else "Allow more with --agent-timeout."
            )
            raise Failure(
                Reason.EXECUTION_FAILURE, f"The agent failed ({how}).", fix, output=agent.output
            )

    def _fresh_judgement(self, judge: Judge) -> Judgement:
        for _ in range(_JUDGEMENTS_OF_A_MOVING_TREE):
            found = judge.judge()
            # Parts of the doctor end quietly when the time is up.
            self._session.seconds_left()
            if not act_on_snapshot(self._session, passed=found.success).stale:
                return found
            self._journal.write("stale", tree=found.standing.tree, check_exit=found.run.exit_code)
        snapshot, now = self._session.snapshot, self._session.tree_now()
        moving = listing(list(differences(snapshot.git, snapshot.tree, now))) or "The working tree"
        raise Halt(Reason.VERDICT_STALE, f"{moving} changed during each try to judge it.")

    def _flake(self, judge: Judge) -> Halt | None:
        settings, monitor = self._options.monitor, judge.monitor
        for test in monitor.unsteady(settings.halt_below) if settings.enabled else ():
            disagreements, samples = monitor.counts(test)
            request, name, bound = self._session.request, test or "The check", monitor.bound(test)
            if task := self._finished.get(name.removeprefix("task ")):
                request, test = (
                    replace(request, check=replace(request.check, command=task.command)),
                    None,
                )
            return Halt(
                Reason.CHECK_NOT_DETERMINISTIC,
                f"{name} disagreed with itself in {disagreements} of "
                f"{plural(samples, 'repeat')}: stability {bound:.3f}.",
                control_command(
                    request, test, self._receipt.entries[0]["commit"], ControlOptions()
                ),
            )
        return None
