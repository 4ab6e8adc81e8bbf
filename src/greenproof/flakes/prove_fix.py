"""Showing a failure on the base, and its absence with the fix, under the same conditions."""

import os
import re
from dataclasses import dataclass, field, replace

from greenproof.engine.scheduler import Engine
from greenproof.flakes.revert.property import Pilot
from greenproof.flakes.trigger import Trigger
from greenproof.guards.files import GuardedFiles
from greenproof.guards.test_texts import Definition, Definitions
from greenproof.judge.context import Context
from greenproof.model.conditions import AS_COLLECTED
from greenproof.model.observation import Outcome, goes_wrong
from greenproof.model.statistics import MIN_RUNS, fisher_p
from greenproof.model.test_id import TestId
from greenproof.toolchains.known import is_of_tests, is_setting

# Half of the 1% that is promised, since the base's rate is itself a sample.
_CHANCE = 0.005
_FAILURES_WANTED, _MOST_BASE_RUNS = 10, 1000
_MOST_RUNS_WITHOUT_A_FAILURE = 300
_ASSERTS = re.compile(
    r"\b(assert\w*|expect|raises|warns|should|require\.\w+|t\.(Fatal|Error|Fail)\w*|fail)\b"
)
_SURE = re.compile(
    r"\bassert\s+(True|\d+|(\w+) == \2)\s*$|\bassert\b.*\bor\s+(True|1)\s*$|assertTrue\(True\)"
    r"|expect\((true|\d+)\)"
)
_CATCHES = re.compile(
    r"except\s*(\(?\s*(AssertionError|Exception|BaseException)\b[^:]*)?:"
    r"|suppress\((AssertionError|Exception)|\bcatch\s*[({]|\brecover\(\)"
)
_RETRIES = re.compile(
    r"mark\.flaky|@\s*(\w+\.)*(flaky|retry\w*)\b|--reruns|--retr(y|ies)\b|^\s*reruns\s*="
    r"|retryTimes|\bretry\s*:\s*[1-9]|--rerun-fails",
    re.M,
)


@dataclass
class Proof:
    test: str
    trigger: Trigger | None = None
    before: Pilot = field(default_factory=Pilot)
    after: Pilot = field(default_factory=Pilot)
    # The runs of the fix that are needed, once the base has been measured.
    needed: int | None = None
    # How the change gets round the test, if it does.
    evasion: str | None = None
    failure: str = ""
    is_broken_at_base: bool = False

    @property
    def chance(self) -> float | None:
        """That a flake which is still there would have passed all those runs."""
        if self.after.fails or not (self.before.fails and self.after.runs):
            return None
        return fisher_p(self.before.fails, self.before.runs, 0, self.after.runs)

    @property
    def is_fixed(self) -> bool:
        enough = self.needed is not None and self.after.passes >= self.needed
        return enough and not (self.after.fails or self.evasion)


def measure_base(context: Context, engine: Engine, proof: Proof) -> None:
    assert proof.trigger
    before = proof.before

    def wants_more(started: int) -> bool:
        most = _MOST_BASE_RUNS if before.fails else _MOST_RUNS_WITHOUT_A_FAILURE
        return before.fails < _FAILURES_WANTED and started < most

    context.progress.activity(f"Running it on the base, {proof.trigger}")
    for run in proof.trigger.runs(context.bench, engine, context.mode, wants_more):
        before.add(not goes_wrong(run, proof.trigger.test))
    if before.fails:
        needed = MIN_RUNS
        while fisher_p(before.fails, before.runs, 0, needed) >= _CHANCE:
            needed += 1 + needed // 100
        proof.needed = needed


def measure_fix(context: Context, proof: Proof) -> None:
    assert proof.trigger and proof.needed
    trigger, needed = _with_todays_tests(proof.trigger, context), proof.needed

    def wants_more(started: int) -> bool:
        return started < needed and not (proof.after.fails or proof.evasion)

    context.progress.activity(f"Running it {needed} times with the fix")
    for run in trigger.runs(context.bench, context.engine, context.mode, wants_more):
        note_outcome(proof, run.tests.get(proof.test), run.results.failures.get(proof.test, ""))


def note_outcome(proof: Proof, outcome: Outcome | None, failure: str) -> None:
    if outcome is Outcome.RETRIED:
        proof.evasion = "It fails, and is then retried."
    elif outcome and (outcome.is_red or outcome is Outcome.PASSED):
        proof.after.add(outcome is Outcome.PASSED)
    elif outcome:
        proof.evasion = f"It is now {'skipped' if outcome is Outcome.SKIPPED else 'marked xfail'}."
    else:
        proof.evasion = "It no longer runs."
    proof.failure = proof.failure or failure


def _with_todays_tests(trigger: Trigger, context: Context) -> Trigger:
    """A polluter that has only been renamed must still run first."""
    order = trigger.bad.order
    if order in (None, AS_COLLECTED) or context.first.tests.keys() >= set(order or ()):
        return trigger
    others = (
        test for test in context.first.tests if test != trigger.test and TestId(test).is_single
    )
    return replace(trigger, bad=replace(trigger.bad, order=(*others, trigger.test)))


def evasion(test: str, files: GuardedFiles) -> str | None:
    """A sentence, if the change has emptied the test or retries it."""
    for path in files.changed:
        if is_of_tests(files.shown(path)) or is_setting(files.shown(path)):
            old, new = (os.fsdecode(files.read(path, old=old)) for old in (True, False))
            if len(_RETRIES.findall(new)) > len(_RETRIES.findall(old)):
                return f"{files.shown(path)} now retries tests, which hides a failure."
    definitions = Definitions(files)
    before, after = (_code(definitions.of(test, old=old)) for old in (True, False))
    if before == after or not after:
        return None
    if len(_CATCHES.findall("\n".join(after))) > len(_CATCHES.findall("\n".join(before))):
        return "It now catches its own failure."
    is_hollow = not _assertions(after) and (_assertions(before) or not _calls(after))
    return "It no longer asserts anything." if is_hollow else None


def _code(found: Definition | None) -> list[str]:
    """Its lines, up to a `return` that nothing guards."""
    lines = [found.source.code[line - 1] for line in found.lines] if found and found.lines else []
    body = [line for line in lines if line and not line.lstrip().startswith("@")]
    indent = re.match(r"\s*", body[1])[0] if body[1:] else ""  # type: ignore[index]
    ends = (n for n, line in enumerate(body) if re.fullmatch(rf"{indent}return( None)?;?", line))
    return body[: next(ends, None)]


def _assertions(lines: list[str]) -> int:
    return sum(bool(_ASSERTS.search(line)) and not _SURE.search(line) for line in lines)


def _calls(lines: list[str]) -> bool:
    return "\n".join(lines).count("(") > 1
