"""The hook's answer, and the limit by which it can never hold an agent for ever."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from greenproof.agents.hook.state import Judged, Returns, editing_stops
from greenproof.model.secrets import masked

MOST_RETURNS = 5


@dataclass(frozen=True)
class Answer:
    # For the agent, which must then go on.
    block: str = ""
    # For the person.
    message: str = ""
    # What is wrong, in a sentence or two, for the person if the agent is let go.
    summary: str = ""
    # For the agent, unless it has been told of all these subjects before.
    advice: str = ""
    advised_of: Sequence[str] = ()
    # The gate would have passed what was measured, and that was all.
    passed: bool = field(default=False, compare=False)
    # Names what was judged, and says whether all of its change is older than the agent's work.
    state: str | None = field(default=None, compare=False)
    was_there_before: bool = False


def note_judged(answer: Answer, tree: str, workdir: Path) -> None:
    """For `greenproof hook status`."""
    said = answer.summary or answer.block.partition("\n")[0] or answer.message
    at = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    with editing_stops(workdir) as stops:
        stops.latest = Judged(tree=tree, at=at, passed=answer.passed, said=masked(said[:2000]))


def with_advice_once(answer: Answer, workdir: Path, session: str) -> Answer:
    """What does not block the gate is worth one more turn of the agent's, and no second."""
    if answer.block or answer.was_there_before:
        return answer
    with editing_stops(workdir) as stops:
        known = stops.advised.get(session, [])
        news = [subject for subject in answer.advised_of if subject not in known]
        stops.advise(session, [*known, *news] if answer.advised_of else [])
    return replace(answer, block=answer.advice, message="") if news else answer


def or_let_go(answer: Answer, workdir: Path, session: str) -> Answer:
    """Only the tree and the count decide, so no variable that differs between calls can."""
    with editing_stops(workdir) as stops:
        so_far, why = stops.conversations.get(session, Returns()), None
        if answer.was_there_before or (answer.state and answer.state == so_far.blocked_tree):
            why = "The agent stopped without fixing this, and has changed nothing."
        elif so_far.returns >= MOST_RETURNS:
            why = f"The agent stopped without fixing this, sent back {so_far.returns} times."
        # A subagent shares the conversation, and whoever made that change has yet to be told.
        tree = so_far.blocked_tree if answer.was_there_before else answer.state
        returns = Returns(blocked_tree=tree, returns=0 if why else so_far.returns + 1)
        stops.count(session, returns if answer.block else Returns())
    if not (answer.block and why):
        return answer
    summary = answer.summary or answer.block.partition("\n")[0]
    return Answer(message=f"{why} {summary} {answer.message}".strip())
