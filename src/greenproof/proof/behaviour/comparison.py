"""The experiment: which calls to make on both versions, and where the two differ."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from greenproof.engine.trial import Trial
from greenproof.judge.context import Context
from greenproof.measure.affected import fitting, only_defines, seconds_for, spread
from greenproof.model.observation import Observation, Outcome
from greenproof.model.test_id import TestId
from greenproof.proof.behaviour.boundaries import is_natural_call
from greenproof.proof.behaviour.nearby import Neighbour, neighbours
from greenproof.proof.behaviour.recording import Call, Pair, Recording, Seen, Tests
from greenproof.proof.behaviour.targets import Target, targets_in
from greenproof.toolchains.results import can_choose_tests, choosable

MOST_FUNCTIONS = 100
# For each function: the tests' calls that get neighbours. For each of those, and in all: how many.
_CALLS_THAT_DIFFER, _CALLS_THAT_AGREE = 3, 4
_NEIGHBOURS, _NEIGHBOURS_IN_ALL = (8, 24), 600
_MOST_UNDONE = 6
_SECONDS_WORTH_A_RUN = 0.5
# The old version of a function may need a name that the change removed.
_LACKS_A_NAME = re.compile(r"\b(Name|Import|Reference|Attribute|Syntax|Indentation)Error\b")


@dataclass(frozen=True)
class Example:
    """A call that both versions made."""

    call: Call
    pair: Pair
    # None: it is a test's own.
    neighbour: Neighbour | None = None


class Comparison:
    def __init__(self, context: Context) -> None:
        self._context = context
        sources = [s for s in context.change.code.touched if s.new.language and not s.is_generated]
        found = [target for source in sources for target in targets_in(source)]
        defined = {target.name for target in found if target.new}
        self.targets = [target for target in found if target.new or target.name not in defined]
        able = (target for target in self.targets if target.source.toolchain.spelling)
        self.watched = sorted(able, key=lambda target: not target.old)[:MOST_FUNCTIONS]
        is_due = any(s.toolchain.spelling and (s.lines or s.edited) for s in sources)
        tests = self._choose_tests() if is_due else ()
        self._recording = Recording(context, self.watched, tests)
        self._near: dict[Call, list[Neighbour]] = {}
        self._examples: dict[Target, list[Example]] = {}
        # The tests that fail without the change and pass with it, each with its old failure.
        self.turned: dict[str, str] = {}
        # Those of them that could be loaded there.
        self._ran_red: list[str] = []
        self._passing: set[str] = set()
        self.is_denied = False
        # The new tests on the old code.
        self.old_run: Observation | None = None
        if tests != ():
            self._compare()

    @classmethod
    def of(cls, context: Context) -> "Comparison":
        return context.once(cls, lambda: cls(context))

    def calls_of(self, target: Target, *, old: bool = False) -> list[Call]:
        """The tests' own."""
        seen = self._recording.old if old else self._recording.new
        return [call for call in seen if call.target is target and call.near is None]

    def seen_of(self, target: Target) -> list[Seen]:
        return [self._recording.new[call][0] for call in self.calls_of(target)]

    def calls_itself(self, call: Call) -> bool:
        return any(seen.inner for seen in self._recording.new.get(call._replace(near=0), ()))

    def examples(self, target: Target) -> list[Example]:
        """The tests' calls, and then those near them."""
        if target not in self._examples:
            self._examples[target] = self._paired(target)
        return self._examples[target]

    def _paired(self, target: Target) -> list[Example]:
        pair = self._recording.pair
        found = [Example(call, both) for call in self.calls_of(target) if (both := pair(call))]
        for own in [example for example in found if example.call in self._near]:
            # Unless a fork does as the test's call did, what it does nearby means nothing.
            same = pair(own.call._replace(near=0))
            if same and same.old.is_like(own.pair.old) and same.new.is_like(own.pair.new):
                found += (
                    Example(call, both, neighbour)
                    for number, neighbour in enumerate(self._near[own.call], 1)
                    if (both := pair(call := own.call._replace(near=number)))
                )
        return found

    def differences(self, target: Target) -> list[Example]:
        """Those that a second run bore out. To have run out of time is no result."""
        found = [
            example
            for example in self.examples(target)
            if example.pair.differs and example.pair.has_ended
        ]
        steady = {example.call for example in found if example.pair.is_confirmed}
        return [each for each in found if steady & {each.call, each.call._replace(near=None)}]

    def look_closer(self, calls: Collection[Call]) -> None:
        """Try all the neighbours of these."""
        self._try_near(calls, None)

    def pinning(self) -> dict[Target, str | None]:
        """For each function that differs by its own doing, a test that fails if it is undone."""
        differing = {t: found for t in self.watched if (found := self.differences(t))}
        pins: dict[Target, str | None] = {}
        for number, (target, found) in enumerate(differing.items()):
            tests = {example.call.test for example in found}
            likely = next((t for t in self._ran_red if t in tests or "" in tests), None)
            is_alone = len(differing) == 1
            if is_alone and (likely or not self._has_other_edits(target)):
                pins[target] = likely or next(iter(self._ran_red), None)
                continue
            if number >= _MOST_UNDONE:
                pins[target] = likely
                continue
            self._context.progress.activity(f"Undoing {target.name} alone")
            calls = {example.call._replace(near=None) for example in found}
            near = {call: self._near[call] for call in self._near if call in calls}
            # First the tests that are likely to fail, and then the whole sample.
            few = {*self._ran_red, *tests}
            is_all = self._recording.chosen(few) == self._recording.chosen({""})
            for among in [few] if is_all else [few, {""}]:
                run, seen = self._recording.record_undone(target, near, among)
                red = [t for t, how in run.tests.items() if how.is_red and t in self._passing]
                failures = run.results.failures
                if sound := [t for t in red if not _LACKS_A_NAME.search(failures.get(t, ""))]:
                    break
            is_broken = bool(red) or run.ended_early
            pins[target] = next(iter(sound), likely if is_broken else None)
            again = [(seen[e.call][0], e.pair.new) for e in found if e.call in seen]
            # It may only hand on the difference of a function that it calls.
            if again and not (red or is_alone) and all(a.is_like(b) for a, b in again):
                del pins[target]
        return pins

    def _has_other_edits(self, target: Target) -> bool:
        return self.targets != [target] or len(self._context.change.code.touched) > 1

    def _compare(self) -> None:
        old, new = self._recording.record_all()
        self.old_run = old
        self._passing = {test for test, how in new.tests.items() if how is Outcome.PASSED}
        self.is_denied = bool(new.denied) and not new.clean
        for test in new.tests if not old.refused_write and old.denied <= new.denied else ():
            # A file that cannot be imported is red for all its tests.
            subject = test if test in old.tests else TestId(test).file
            if test in self._passing and subject in old.tests and old.tests[subject].is_red:
                self.turned[test] = old.results.failures.get(subject, "")
                self._ran_red += [test] * (subject == test)
        if not (calls := [call for target in self.watched for call in self._chosen(target)]):
            return
        count = sorted((_NEIGHBOURS_IN_ALL // len(calls), *_NEIGHBOURS))[1]
        self._try_near(calls, count)
        # A difference that shows only nearby has been seen once, and may be chance.
        doubtful = (
            example.call._replace(near=None)
            for target in self.watched
            if not self.differences(target)
            for example in self.examples(target)
            if example.neighbour and example.pair.differs
        )
        if again := dict.fromkeys(doubtful):
            self._try_near(again, count)

    def _try_near(self, calls: Collection[Call], count: int | None) -> None:
        for call in calls:
            given, seed = self._recording.new[call][0].given, self._context.snapshot.tree + call.key
            self._near[call] = neighbours(given, call.target.hints, seed)[:count]
        self._recording.record_near({call: self._near[call] for call in calls})
        self._examples.clear()

    def _chosen(self, target: Target) -> list[Call]:
        """Small ones first, and from all over the tests."""
        groups: dict[bool, dict[str, Call]] = defaultdict(dict)
        examples = sorted(self.examples(target), key=self._rank)
        for example in examples:
            groups[example.pair.differs_at_all].setdefault(
                json.dumps(example.pair.new.given), example.call
            )
        differing, agreeing = (list(groups[differs].values()) for differs in (True, False))
        most = 1 if differing or len(self.watched) > 20 else _CALLS_THAT_AGREE
        return [*_spaced(differing, _CALLS_THAT_DIFFER), *_spaced(agreeing, most)]

    def _rank(self, example: Example) -> tuple[object, ...]:
        given, test = example.pair.new.given, example.call.test
        is_natural = is_natural_call(given, example.call.target.hints)
        return is_natural, test not in self.turned, len(json.dumps(given)), test, example.call.key

    def _choose_tests(self) -> Tests:
        """A sample of those that the change may affect, and any that fail without it."""
        context, first = self._context, self._context.first
        if not can_choose_tests(first):
            return None if context.is_quick else ()
        passing, affected, seconds = choosable(first), context.affected, first.results.seconds
        others = () if affected.complete or only_defines(context.change) else spread(passing)
        ranked = dict.fromkeys((*affected.tests, *others))
        many = set(fitting(ranked, seconds, context.allowance.old_code) or list(ranked)[:1])
        few = set(fitting(ranked, seconds, context.allowance.comparison))
        rest = tuple(filter((many - few).__contains__, passing))
        if few and seconds_for(rest, seconds) > _SECONDS_WORTH_A_RUN:
            context.progress.activity("Running the affected tests without the change")
            trial = Trial(
                conditions=replace(context.draw(), order=rest),
                overlay=context.change.new_tests,
                # The old code may well be one that never ends.
                timeout=3 + 3 * context.seconds_a_run,
            )
            old = context.change.base_engine.run_one(trial, context.mode).tests
            many -= {test for test in rest if old.get(test) is Outcome.PASSED}
        return tuple(filter((few | many).__contains__, passing))


def _spaced(calls: list[Call], most: int) -> list[Call]:
    count = min(most, len(calls))
    return [calls[number * len(calls) // count] for number in range(count)]
