"""Putting a tally's disagreements into words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from greenproof.model.errors import Reason
from greenproof.model.findings import Dimension, Finding, Red
from greenproof.model.observation import Outcome, describe_exit, verb
from greenproof.model.tally import Tally, Variant
from greenproof.model.text import listing, plural

_LEAST_TO_JOIN = 3


def unexplained_flakes(tally: Tally) -> list[Finding]:
    """A finding for each flaky test, or one for the whole check if no test accounts for it."""
    if not tally.flakes:
        return []
    return [_of_test(tally, test) for test in tally.flaky_tests()] or [_of_check(tally)]


def joined_by_error(flakes: list[Finding], tally: Tally) -> list[Finding]:
    """Tests that raised one error in the same runs have one fault, in what sets them up."""
    groups: dict[object, list[Finding]] = {}
    for flake in flakes:
        outcomes = tuple(tally.outcome(variant, flake.test or "") for variant, _ in tally.seen())
        groups.setdefault(outcomes if Outcome.ERROR in outcomes else flake.id, []).append(flake)
    joined = []
    for group in groups.values():
        # The text is not kept for every test of a run.
        errors = {flake.failure.strip().partition("\n")[0] for flake in group if flake.failure}
        if len(group) < _LEAST_TO_JOIN or len(errors) != 1:
            joined += group
            continue
        runs = f"{tally.times_wrong(group[0].test)} of {plural(len(tally), 'run')}"
        joined.append(
            replace(
                next(flake for flake in group if flake.failure),
                test=None,
                culprits=tuple(str(flake.test) for flake in group),
                detail=f"In {runs}, {len(group)} tests raised the same error: {min(errors)[:300]}",
                cure="Mend the set-up that they share, or the service that it needs.",
            )
        )
    return joined


def _of_test(tally: Tally, test: str) -> Finding:
    counts: Counter[Outcome | None] = Counter()
    for variant, runs in tally.seen():
        counts[tally.outcome(variant, test)] += runs
    ordered = sorted(counts, key=lambda outcome: outcome in (Outcome.PASSED, None))
    parts = [f"{verb(outcome)} in {counts[outcome]:,}" for outcome in ordered]
    failures = (variant.failures.get(test) for variant, _ in tally.seen())
    cure = "Find what it leaves to chance (time, threads, unseeded randomness) and fix that."
    if Outcome.RETRIED in counts:
        cure = "A retry hides this failure and does not fix it: make the first attempt pass."
    return Finding(
        test=test,
        dimension=Dimension.UNKNOWN,
        detail=f"In {plural(len(tally), 'run')} it {listing(parts, most=9)}.",
        cure=cure,
        failure=next(filter(None, failures), ""),
    )


def _of_check(tally: Tally) -> Finding:
    variants = [variant for variant, _ in tally.seen()]
    usual = variants[0]
    odd = next((variant for variant in variants if variant.exit_code != 0), variants[-1])
    exits: Counter[str] = Counter()
    for variant, runs in tally.seen():
        exits[describe_exit(variant.exit_code)] += runs
    cure = "Compare the logs of a passing and a failing run, and fix what differs."
    if len(exits) > 1:
        what = "ended differently: " + listing([f"{how} in {n:,}" for how, n in exits.items()], 6)
    elif streams := _differing_streams(usual, variants[-1]):
        what = f"ended alike, but {tally.flakes:,} printed something else on {listing(streams)}"
        cure = "Make the output repeatable, or take it out of `fingerprint` in the config."
    else:
        tests = sorted({test for variant in variants for test in variant.changes})
        what = f"did not all run the same tests: {listing(tests)}"
        cure = "Make the set of tests, and their ids, the same in every run."
    failure = next(iter(odd.failures.values()), odd.output_tail)
    detail = f"{plural(len(tally), 'run')} {what}."
    return Finding(
        test=None, dimension=Dimension.UNKNOWN, detail=detail, cure=cure, failure=failure
    )


def _differing_streams(one: Variant, other: Variant) -> list[str]:
    return [
        stream.removesuffix("_normalized")
        for stream, digest in one.output_digests.items()
        if other.output_digests.get(stream) != digest
    ]


def caveats(tally: Tally) -> list[str]:
    """What to know about a check whose runs all agree."""
    usual = tally.usual
    if usual is None or tally.flakes:
        return []
    if set(tally.outcomes(usual).values()) == {Outcome.SKIPPED}:
        return ["Every test is skipped, so the green says nothing about the code."]
    return []


def red_tests(tally: Tally) -> list[Red]:
    """A finding for each test that went wrong in some run; without a test to blame, the check."""
    subjects: dict[str | None, str] = dict.fromkeys(tally.flaky_tests(), "")
    for variant, _ in tally.seen():
        wrong = [test for test, how in tally.outcomes(variant).items() if how.is_wrong]
        subjects |= {test: variant.failures.get(test, "") for test in wrong}
        if variant.exit_code != 0 and not wrong:
            subjects[None] = variant.output_tail
    if tally.flakes and not subjects:
        subjects[None] = ""
    return [red(test, failure, _passes(tally, test)) for test, failure in subjects.items()]


def red(test: str | None, failure: str, history: Iterable[bool] = ()) -> Red:
    return Red(
        test=test,
        detail="No revert control was run for it, since the merge is already blocked.",
        failure=failure,
        history=tuple(history),
        halts_as=Reason.CHECK_FAILED,
    )


def _passes(tally: Tally, test: str | None) -> Iterator[bool]:
    """A run that stopped before a test says nothing of it."""
    for run in tally.runs:
        variant = tally.variants[run.fingerprint]
        if not test or variant.exit_code == 0 or tally.outcome(variant, test):
            yield not tally.went_wrong(run, test)
