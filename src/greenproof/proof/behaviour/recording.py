"""Running tests on both versions while the guest writes down their calls, and pairing those."""

import json
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from typing import NamedTuple

from greenproof.engine.trial import Sensors, Trial
from greenproof.judge.context import Context
from greenproof.measure.started_runner import StartedRunner
from greenproof.model.conditions import SEEDS, Conditions
from greenproof.model.observation import Observation, Outcome
from greenproof.model.secrets import masked, own_secrets
from greenproof.model.test_id import TestId
from greenproof.proof.behaviour.nearby import Neighbour
from greenproof.proof.behaviour.targets import Target
from greenproof.proof.behaviour.values import Unlike, Value, first_difference
from greenproof.toolchains.source import Source

_SENSOR = "calls"
# How much of their arguments and results a run describes, in all and for one test.
_PARTS_A_RUN, _PARTS_A_TEST = 150_000, (300, 50_000)
# None: the whole check.
Tests = tuple[str, ...] | None


class Call(NamedTuple):
    target: Target
    # Empty: it was made at import, or the runner does not say by which test.
    test: str
    key: str
    # None: the test's own. 0: the same in a fork. From 1: a neighbour of it.
    near: int | None = None


@dataclass(frozen=True, kw_only=True)
class Seen:
    given: Value
    # Or what its exception says.
    result: Value = None
    raised: str | None = None
    endless: bool = False
    # The arguments as it left them.
    after: Value = None
    by_chance: bool = False
    # Of a neighbour: the start of the key of each call that it made of the same function.
    inner: Sequence[str] = ()

    @property
    def ending(self) -> tuple[str | None, bool]:
        return self.raised, self.endless

    def answers_like(self, other: "Seen") -> bool:
        return self.ending == other.ending and bool(self.raised or self.says_the_same(other))

    def says_the_same(self, other: "Seen") -> bool:
        return not first_difference(self.result, other.result)

    def effect_unlike(self, other: "Seen") -> Unlike | None:
        """What a call leaves half done when it fails is nobody's concern."""
        if any(self.ending):
            return None
        return first_difference(self.after or self.given, other.after or other.given)

    def is_like(self, other: "Seen") -> bool:
        return self.answers_like(other) and not self.effect_unlike(other)


@dataclass(frozen=True)
class Pair:
    old: Seen
    new: Seen
    # Both versions did the same again in a later run.
    is_confirmed: bool

    @property
    def has_ended(self) -> bool:
        return not (self.old.endless or self.new.endless)

    @cached_property
    def differs(self) -> bool:
        return not self.old.is_like(self.new)

    @cached_property
    def differs_at_all(self) -> bool:
        """An error's wording is no behaviour to report, but a test may ask for it."""
        return self.differs or not self.old.says_the_same(self.new)


class Recording:
    def __init__(self, context: Context, targets: Sequence[Target], tests: Tests) -> None:
        self._context, self._tests = context, tests
        self._targets = {(target.source.path, target.name): target for target in targets}
        self._chance = Random(context.snapshot.tree)
        self._latest = self._draw()
        share = _PARTS_A_RUN // max(1, len(tests or context.first.tests) * len(targets))
        self._parts_a_test = sorted((share, *_PARTS_A_TEST))[1]
        self.old: dict[Call, list[Seen]] = defaultdict(list)
        self.new: dict[Call, list[Seen]] = defaultdict(list)
        # The files whose new tests cannot be loaded on the old code.
        self._unloadable: set[str] = set()

    def record_all(self) -> tuple[Observation, Observation]:
        """The old code's run, and the new code's."""
        old, new = self._run_both(self._tests, {}, list(self._targets.values()))
        change, red = self._context.change, (t for t, how in old.tests.items() if how.is_red)
        broken = [test for test in map(TestId, red) if not test.is_single]
        edited = (path for path in change.of_tests if change.files[path] == "M")
        self._unloadable = {path for path in edited if any(test.is_in(path) for test in broken)}
        if self._unloadable and self.new:
            # As they were, they make most of the same calls.
            tests = tuple(t for t in new.tests if any(map(TestId(t).is_in, self._unloadable)))
            trial = self._trial(tests or None, {}, list(self._targets.values()), True)
            self._take(change.base_engine.run_one(trial, self._context.mode), self.old)
        return old, new

    def record_near(self, near: Mapping[Call, Sequence[Neighbour]]) -> None:
        chosen = self.chosen({call.test for call in near})
        self._latest = self._draw()
        self._run_both(chosen, near, list(dict.fromkeys(call.target for call in near)))

    def record_undone(
        self, target: Target, near: Mapping[Call, Sequence[Neighbour]], among: Container[str]
    ) -> tuple[Observation, dict[Call, list[Seen]]]:
        """The new code, with the old version of that one function."""
        trial = self._trial(self.chosen(among), near, [target], False, target.undone())
        run, seen = StartedRunner.of(self._context).run(trial), defaultdict[Call, list[Seen]](list)
        self._take(run, seen)
        return run, seen

    def chosen(self, among: Container[str]) -> Tests:
        """A call at import is made for every test."""
        return self._tests and tuple(t for t in self._tests if t in among or "" in among)

    def pair(self, call: Call) -> Pair | None:
        """None: one version was not given the same, or did not always do the same."""
        old, new = self.old.get(call), self.new.get(call)
        if not (old and new and _is_steady(old) and _is_steady(new)):
            return None
        if first_difference(old[0].given, new[0].given):
            return None
        return Pair(old[0], new[0], is_confirmed=bool(old[1:] and new[1:]))

    def _draw(self) -> Conditions:
        """The tree fixes them, so that it gets the same verdict each time."""
        return Conditions(seed=self._chance.choice(SEEDS), hash_seed=self._chance.choice(SEEDS))

    def _run_both(
        self, tests: Tests, near: Mapping[Call, Sequence[Neighbour]], targets: Sequence[Target]
    ) -> tuple[Observation, Observation]:
        context = self._context
        context.progress.activity("Comparing the old code with the new")
        on_old, on_new = (self._trial(tests, near, targets, old) for old in (True, False))
        wait = context.begin(context.change.base_engine, on_old)
        # The first hash seed is used only once, so it is not worth a server.
        new = StartedRunner.of(context).run(on_new) if near else context.run(on_new)
        old = wait()
        self._take(old, self.old)
        # A test that no longer passes was upset by our watching, or lacks a service.
        self._take(new, self.new, {t for t, how in new.tests.items() if how is not Outcome.PASSED})
        return old, new

    def _trial(
        self,
        tests: Tests,
        near: Mapping[Call, Sequence[Neighbour]],
        targets: Sequence[Target],
        old: bool,
        text: bytes | None = None,
    ) -> Trial:
        context, change = self._context, self._context.change
        edits = {
            " ".join((call.test, call.target.source.path, call.target.name, call.key)): [
                (),
                *(each.edits for each in neighbours),
            ]
            for call, neighbours in near.items()
        }
        names: dict[str, list[str]] = defaultdict(list)
        for target in targets:
            names[target.source.path].append(target.name)
        files = {}
        for path, source in {target.source.path: target.source for target in targets}.items():
            version = source.old if old else source.new
            version = Source(text, version.language) if text else version
            watched = source.toolchain.watched(path, version, names[path], json.dumps(edits))
            if version.text and (content := watched or text):
                files[path] = content
        slowest = max(context.first.results.seconds.values(), default=context.seconds_a_run)
        asked = {
            "functions": names,
            "near": edits,
            "parts_a_test": self._parts_a_test,
            # The old code may well be one that never ends.
            "patience": 1 + 10 * slowest if old or text else None,
        }
        kept = tuple(path for path in change.new_tests.paths if path not in self._unloadable)
        return Trial(
            conditions=replace(self._latest, order=tests),
            sensors=Sensors(names=(_SENSOR,), calls=json.dumps(asked)),
            overlay=replace(change.new_tests, paths=kept) if old else None,
            edits=tuple(files.items()),
            timeout=max(20, 10 * context.seconds_a_run) + 5 * len(near),
        )

    def _take(
        self, run: Observation, seen: dict[Call, list[Seen]], upset: Container[str] = ()
    ) -> None:
        has_secrets = bool(own_secrets().found)
        for note in run.results.notes:
            facts = dict(note.facts)
            target = self._targets.get((note.path, facts.pop("function", "")))
            # An input near a secret is as good as the secret, and would not be masked.
            if target and note.test not in upset and not (has_secrets and masked(facts) != facts):
                call = Call(target, note.test, facts.pop("key"), facts.pop("near"))
                seen[call].append(Seen(**facts))


def _is_steady(runs: list[Seen]) -> bool:
    first = runs[0]
    return not first.by_chance and all(
        each.is_like(first) and not first_difference(each.given, first.given) for each in runs[1:]
    )
