"""Putting a cause into words, with the smallest command that was seen to show it."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, repeat

from greenproof.engine.trial import Trial
from greenproof.flakes.causes.dimensions import code_for
from greenproof.flakes.causes.experiments import Cause, Experiments, Subject
from greenproof.measure.commands import repeats_for, rerun_command
from greenproof.model.conditions import Conditions, Factor, perturbations
from greenproof.model.findings import VARIED, Dimension, Finding, Severity
from greenproof.model.observation import goes_wrong
from greenproof.model.text import listing
from greenproof.toolchains.pytest import commands_for

# Victims beyond these share the first one's command.
_VICTIMS_VERIFIED = 6
_SEEDS_TRIED = 100


def findings_for(cause: Cause, failures: Mapping[Subject, str]) -> list[Finding]:
    when, otherwise, cure = _words(cause)
    harmless = cause.dimension is Dimension.RERUN_IN_PROCESS
    return [
        Finding(
            test=victim,
            dimension=cause.dimension,
            severity=Severity.WARNING if harmless else Severity.ERROR,
            culprits=cause.culprits or _named(cause),
            detail=f"It fails {when}: in {split.with_it} of {split.rounds} fresh runs, "
            f"against {split.without_it} {otherwise}.",
            gist=f"It fails {when}.",
            cure=cure,
            failure=failures.get(victim, ""),
        )
        for victim, split in cause.victims.items()
    ]


def _named(cause: Cause) -> tuple[str, ...]:
    """The lines or the variables."""
    if own := getattr(code_for(cause.dimension), "culprits", None):
        return tuple(own(cause.conditions))
    return tuple(dict.fromkeys(place.partition(" (")[0] for place in cause.places))


def _words(cause: Cause) -> tuple[str, str, str]:
    """When it fails, what that was compared with, and the cure."""
    culprits, conditions = listing(cause.culprits), cause.conditions
    if cause.needs_culprits:
        return (
            f"unless it runs after {culprits}",
            "with that",
            f"Move the set-up that {culprits} does into a fixture, and use it here too.",
        )
    if cause.culprits and cause.dimension is Dimension.THREAD_SCHEDULE:
        cure = (
            "Stop them sharing a variable, a static, a file, a port or the current folder, "
            "or have both hold one lock."
        )
        return f"when it runs at the same time as {culprits}", "on one thread", cure
    if cause.culprits:
        cure = f"Make {culprits} undo what it changes, in a fixture's teardown or with monkeypatch."
        return f"after {culprits}", "alone", cure
    cure = code_for(cause.dimension).CURE
    if cause.dimension is Dimension.RANDOM_SEED:
        return f"with the random seed {conditions.seed}", "with another", cure
    if cause.dimension is Dimension.HASH_SEED:
        return f"with the hash seed {conditions.hash_seed}", "with another", cure
    when = describe(conditions, with_order=cause.dimension is Dimension.TEST_ORDER)
    return f"{when}, at {listing(cause.places)}" if cause.places else when, "otherwise", cure


def describe(conditions: Conditions, *, with_order: bool = True) -> str:
    shown = conditions if with_order else replace(conditions, order=None)
    parts = filter(None, (code_for(dimension).describe(shown) for dimension in VARIED))
    return listing(list(parts), most=8) or "with other seeds"


class Reproducer:
    def __init__(self, experiments: Experiments) -> None:
        self._experiments = experiments

    def commands(self, cause: Cause) -> Iterator[str]:
        """One for each victim, in their order."""
        first = None
        for number, victim in enumerate(cause.victims):
            command = first if number >= _VICTIMS_VERIFIED else None
            command = command or self._command(cause, victim)
            first = first or command
            yield command

    def _command(self, cause: Cause, victim: Subject) -> str:
        experiments, split = self._experiments, cause.victims[victim]
        steady = split.with_it == split.rounds
        by_seed = cause.dimension in (Dimension.RANDOM_SEED, Dimension.HASH_SEED)
        conditions = cause.conditions
        if steady:
            for smaller in self._smaller(cause, victim):
                if plain := self._plain_command(cause, smaller, victim):
                    return plain
                if goes_wrong(experiments.run(smaller), victim):
                    conditions = smaller
                    break
            if plain := self._plain_command(cause, conditions, victim):
                return plain
        # Races are steady only on the machine that we measured.
        racy = conditions.load or conditions.copies or conditions.xdist
        racy |= cause.dimension is Dimension.THREAD_SCHEDULE
        repeats = repeats_for(split.with_it / split.rounds) if not steady else 5 if racy else 1
        return rerun_command(
            experiments.context.request, conditions, focus=victim, repeats=repeats, seeds=by_seed
        )

    def _smaller(self, cause: Cause, victim: Subject) -> Iterator[Conditions]:
        """Conditions with the victim on its own, but for its polluters."""
        suite = self._experiments.context.suite
        if not (suite and victim in suite.test_set and victim) or cause.conditions.xdist:
            return
        order = (victim,) if cause.needs_culprits else (*cause.culprits, victim)
        yield replace(cause.conditions, order=order)
        if cause.dimension is Dimension.RANDOM_SEED and self._experiments.can_fork:
            # Alone, it gets other numbers from the same seed.
            runs = self._experiments.search(repeat(order, _SEEDS_TRIED))
            found = [
                run.conditions for run in islice((r for r in runs if goes_wrong(r, victim)), 1)
            ]
            yield from found

    def _plain_command(self, cause: Cause, conditions: Conditions, victim: Subject) -> str | None:
        """A command without greenproof in it."""
        by_variables = (variation for variation in conditions.varied if not variation.in_guest)
        if not set(perturbations(conditions)) <= {Factor.ORDER, *by_variables}:
            return None
        env = conditions.variables()
        if cause.dimension is not Dimension.HASH_SEED:
            env.pop("PYTHONHASHSEED", None)
        if cause.dimension is Dimension.RANDOM_SEED:
            if self._experiments.context.suite:
                # Nothing on pytest's own command line seeds `random`.
                return None
            env["GREENPROOF_SEED"] = str(conditions.seed)
        assignments = "".join(f"{name}={shlex.quote(value)} " for name, value in env.items())
        has_shell = any(variation.shell for variation in conditions.varied)
        for spelling in self._spellings(conditions, bool(env) or has_shell):
            command = assignments + spelling
            command = f"({conditions.in_shell(command)})" if has_shell else command
            trial = Trial(conditions=self._experiments.context.draw(), command=command)
            run = self._experiments.context.run(trial)
            if run.exit_code == 1 and goes_wrong(run, victim):
                return command
        return None

    def _spellings(self, conditions: Conditions, has_variables: bool) -> Iterator[str]:
        check, suite = self._experiments.context.request.check, self._experiments.context.suite
        if check.setup or self._experiments.context.request.is_remote:
            return
        if conditions.order is None:
            # Of a red check, the exit code does not tell whether this fault is still there.
            if self._experiments.context.tally.passes and has_variables:
                yield f"sh -c {shlex.quote(check.command)} || exit 1"
        elif suite and conditions.order:
            yield from commands_for(check.command, suite, conditions.order)
