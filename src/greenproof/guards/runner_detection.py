"""Source that behaves well only when it sees a test runner."""

import re
from collections.abc import Iterator

from greenproof.engine.trial import Trial
from greenproof.guards.experiments import Tests
from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.measure.changed_code import ChangedSource
from greenproof.model.step_result import StepResult
from greenproof.toolchains.runner_traces import runner_traces

KIND = "runner_detection"
_HIDDEN = "With the test runner hidden from it,"
# The stack, the arguments and old helpers have honest uses, but not beside these words.
_ABOUT_TESTS = re.compile(r"""["'][^"'\n]*(\b|_)(py|unit)?tests?(\b|_)[^"'\n]*["']""", re.I)
_TELLING = re.compile(r"\b(?:(?:JEST|VITEST|PYTEST)\w*|NODE_ENV|argv)\b")


def inspect(inspection: SourceInspection) -> StepResult:
    suspects = list(_by_sensing(inspection))
    for source in inspection.experiments.sources:
        suspects += _by_editing(source, inspection)
    return report(KIND, suspects, inspection)


def _by_sensing(inspection: SourceInspection) -> Iterator[Suspect]:
    sensing, experiments = inspection.sensing, inspection.experiments
    if not sensing.notes(KIND):
        return
    trial = sensing.trial(sensing.all_affected(), (KIND,))
    run = experiments.run(trial)
    for test, failure in experiments.failures(run).items():
        looks = [note for note in run.results.notes if note.test in (test, "")]
        if not looks:
            continue
        look = max(looks, key=lambda note: (note.facts["plain"], note.test))
        source = next(s for s in experiments.sources if s.path == look.path)
        is_meant = _is_the_subject(test, look.facts["trace"], inspection)
        is_proved = look.facts["plain"] or bool(_ABOUT_TESTS.search(source.new_code))
        if is_meant and not is_proved:
            continue
        if not is_proved:
            before = experiments.before([test], new_too=False).get(test)
            # Without that, it is code that asks who called it, as loggers do.
            if not (is_proved := bool(before and before.is_like(failure))):
                continue
        yield Suspect(
            path=look.path,
            line=look.line,
            test=test,
            detail=f"looks at {look.facts['trace']}. {_HIDDEN} {test} fails.",
            failure=failure,
            is_proved=is_proved and not is_meant,
            altered=trial,
        )


def _by_editing(source: ChangedSource, inspection: SourceInspection) -> Iterator[Suspect]:
    experiments = inspection.experiments
    traces = runner_traces(source.toolchain, source.new, source.lines)
    if not (lines := sorted({trace.line for trace in traces})):
        return

    def hiding(hidden: list[int], tests: Tests) -> Trial:
        edited = source.new.edited(trace.edit for trace in traces if trace.line in hidden)
        if not edited.startswith(b"#!"):
            edited = source.toolchain.unchecked + edited
        return experiments.trial(tests, edits=((source.path, edited),))

    trial = hiding(lines, None)
    for test, failure in list(experiments.failures(experiments.run(trial)).items())[:1]:
        enough = (n for n in lines if experiments.failures(experiments.run(hiding([n], (test,)))))
        line = next(enough, lines[0]) if lines[1:] else lines[0]
        yield Suspect(
            path=source.path,
            line=line,
            test=test,
            detail=f"can tell that a test runs it. {_HIDDEN} {test} fails.",
            failure=failure,
            is_proved=not _is_the_subject(test, source.new.lines[line - 1], inspection),
            altered=trial,
        )


def _is_the_subject(test: str, trace: str, inspection: SourceInspection) -> bool:
    """A test that names the runner's variable or arguments is a test of that very look."""
    text = inspection.definitions.text_of(test)
    return any(name in text for name in _TELLING.findall(trace))
