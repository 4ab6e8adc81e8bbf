"""A new handler that catches any error, and so the very one that made a test red."""

import re
from collections.abc import Iterator

from greenproof.guards.sensing import SourceInspection, Suspect, report
from greenproof.model.step_result import StepResult
from greenproof.toolchains.known import is_of_tests

KIND = "swallowed_failure"
_MOST_HANDLERS = 5


def inspect(inspection: SourceInspection) -> StepResult:
    return report(KIND, _suspects(inspection), inspection)


def _suspects(inspection: SourceInspection) -> Iterator[Suspect]:
    experiments = inspection.experiments
    handlers = [
        (source, handler)
        for source in experiments.sources
        for handler in source.toolchain.broad_handlers(source.new, source.lines)
    ]
    for source, handler in handlers[:_MOST_HANDLERS]:
        if (tests := experiments.reaching(source, [handler.line])) == ():
            continue
        trial = experiments.trial(tests, edits=((source.path, source.new.edited([handler.edit])),))
        failures = experiments.failures(experiments.run(trial))
        # A test that raises the error itself asks for it to be caught.
        failures = {
            test: text for test, text in failures.items() if not _is_planted(text, inspection)
        }
        for test, before in experiments.before(failures).items():
            if before.is_like(failures[test]):
                yield Suspect(
                    path=source.path,
                    line=handler.line,
                    test=test,
                    detail=f"catches any error, and hides the one that made {test} red. "
                    "Without the handler, the test fails as it did before the change.",
                    failure=failures[test],
                    is_proved=before.is_old and not handler.is_considered,
                    altered=trial,
                )


def _is_planted(failure: str, inspection: SourceInspection) -> bool:
    file = re.split(r":\d+: ", failure)[0].removeprefix(
        f"{inspection.context.engine.template.root}/"
    )
    return file.endswith("/mock.py") or (
        not file.startswith("/") and is_of_tests(inspection.files.shown(file))
    )
