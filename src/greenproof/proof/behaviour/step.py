"""What the comparison of old and new code comes to: a table, and the faults in it."""

from dataclasses import replace

from greenproof.judge.context import Context
from greenproof.judge.policy import Strictness
from greenproof.model.findings import Dimension, Finding, Severity
from greenproof.model.proof import Before, Compared, Difference, NotCompared, Proof
from greenproof.model.step_result import StepResult
from greenproof.proof.behaviour.comparison import MOST_FUNCTIONS, Comparison, Example
from greenproof.proof.behaviour.targets import Target
from greenproof.proof.behaviour.values import kind_of
from greenproof.proof.behaviour.wording import smallest


def compare_behaviour(context: Context, so_far: StepResult) -> StepResult:
    change, proof = context.change, so_far.proof or Proof()
    if not change.code.touched:
        return StepResult()
    if reason := _why_not(context, so_far):
        edited = (
            (s.path, f.name) for s in change.code.touched for f in s.new.functions_unlike(s.old)
        )
        rest = [
            NotCompared(path=change.shown(p), function=name, reason=reason) for p, name in edited
        ]
        return StepResult(proof=replace(proof, not_compared=rest))
    comparison = Comparison.of(context)
    pins = comparison.pinning()
    behaviour, compared, others, findings = list[Difference](), [], [], []
    for target in comparison.targets:
        named = {"path": change.shown(target.source.path), "function": target.name}
        examples = [each for each in comparison.examples(target) if each.pair.has_ended]
        if target in pins:
            found = [
                _with_its_test(replace(each, path=named["path"]), pins[target], comparison)
                for each in smallest(comparison.differences(target))
            ]
            behaviour += found
            findings += (
                [] if pins[target] else [_fault(context, proof, comparison, target, found[0])]
            )
        if target in pins or not all(map(_says_nothing, examples)):
            compared.append(Compared(**named, calls=len(examples)))
        elif target.is_edited:
            others.append(NotCompared(**named, reason=_what_stopped(comparison, target)))
    return StepResult(findings=findings, proof=Proof(proof.tests, behaviour, compared, others))


def _why_not(context: Context, so_far: StepResult) -> str | None:
    if not context.request.mutants:
        return "--no-mutants was given"
    if not context.first.tests:
        return "the check gives no per-test results"
    return "the check is red" if any(red.is_error for red in so_far.reds) else None


def _with_its_test(difference: Difference, pin: str | None, comparison: Comparison) -> Difference:
    """The test that makes this very call is the likelier to be about it."""
    is_about_it = pin and difference.test in comparison.turned
    return replace(difference, pinned=bool(pin), test=difference.test if is_about_it else pin)


def _says_nothing(example: Example) -> bool:
    return all(kind_of(seen.result) == "function" for seen in (example.pair.old, example.pair.new))


def _what_stopped(comparison: Comparison, target: Target) -> str:
    if not target.old:
        return "it is new"
    if not target.source.toolchain.spelling:
        return "calls cannot be replayed in its language"
    if target not in comparison.watched:
        return f"only {MOST_FUNCTIONS} functions are compared"
    if examples := comparison.examples(target):
        return "it returns a function" if examples[0].pair.has_ended else "it takes too long"
    new, old = (set(comparison.calls_of(target, old=old)) for old in (False, True))
    if not new:
        return "its tests need a service" if comparison.is_denied else "no test was seen to call it"
    if new & old:
        return "its arguments or results vary from run to run, or between the versions"
    return "the tests call it with other arguments on the old code, or not at all"


def _fault(
    context: Context, proof: Proof, comparison: Comparison, target: Target, first: Difference
) -> Finding:
    callers = {call.test for call in comparison.calls_of(target)}
    new_tests = [test for test in proof.tests if test.test in callers or "" in callers]
    is_unproved = bool(new_tests) and all(test.before is Before.PASSES for test in new_tests)
    blocks = {Strictness.STRICT: True, Strictness.BALANCED: is_unproved}
    how = "The new tests that reach it pass either way" if is_unproved else "No test notices"
    test = f", such as `{first.test_line}`" if first.test_line else ""
    return Finding(
        dimension=Dimension.BEHAVIOUR,
        about=f"{first.path} {first.function}",
        severity=Severity.ERROR if blocks.get(context.request.adequacy) else Severity.WARNING,
        culprits=(f"{first.path}:{first.line}",),
        detail=f"{first.function} in {first.path} behaves differently: {first}. {how}.",
        cure=f"If that is meant, add a test that fails without the change{test}. Else undo it.",
    )
