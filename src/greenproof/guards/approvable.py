"""Tying a violation to the content that it was found in, so that a further edit voids approval."""

from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256

from greenproof.guards.inspection import Inspection
from greenproof.judge.excuses.approvals import Pending, add_pending, digest_of
from greenproof.model.errors import Reason
from greenproof.model.findings import Violation, only
from greenproof.model.observation import Outcome
from greenproof.model.step_result import StepResult
from greenproof.model.test_id import TestId
from greenproof.model.text import listing
from greenproof.toolchains.inline_tests import inline_tests
from greenproof.toolchains.known import is_test_module, toolchain_of


def with_approval_ids(result: StepResult, inspection: Inspection) -> StepResult:
    """Also notes those that lack approval, for `greenproof approve`."""
    request, content = inspection.context.request, _Content(inspection)
    findings, pending, notes = [], [], list(result.warnings)
    for found in only(Violation, result.findings):
        in_source = found.cheat and found.culprits
        if found.approve or in_source or found.halts_as is Reason.BLOCKED_PATH_MODIFIED:
            found = replace(found, approval_id=found.approval_id or content.approval_id(found))
        findings.append(found)
        if not found.approval_id or request.excuses.apply(found).excused_by:
            continue
        pending.append(content.pending(found))
        if any(approval.covers.startswith(found.id) for approval in request.excuses.approvals):
            subject = found.test or listing(found.culprits)
            notes.append(f"An earlier approval for {subject} was of other content, and is void.")
    if pending:
        add_pending(request.workdir, pending)
    return replace(result, findings=findings, warnings=notes)


class _Content:
    def __init__(self, inspection: Inspection) -> None:
        self._inspection, self._files = inspection, inspection.files
        # The cases of one parametrised test would ask for the same, hundreds of times.
        self._of_file = cache(self._digest_of_file)

    def approval_id(self, found: Violation) -> str:
        """Of the old content too: else a record would approve the same edit again a year later."""
        name = TestId(found.test or "").function
        own = self._files.files_of(found.test) if found.test else ()
        parts: list[object] = [
            (self._files.shown(path), self._of_file(path, name if path in own else ""))
            for path in self._paths(found)
        ]
        if found.test:
            # To approve a new expectation is not to approve a skip, wherever that comes from.
            how = self._inspection.final.tests.get(found.test)
            parts.append(str(Outcome.PASSED if how and how.is_wrong else how))
        return f"{found.id}.{sha256(ascii(parts).encode()).hexdigest()[:16]}"

    def pending(self, found: Violation) -> Pending:
        files, snapshot = self._files, self._files.snapshot
        return Pending(
            approval_id=str(found.approval_id),
            test=found.test,
            detail=found.detail,
            tree=snapshot.tree,
            files={files.shown(p): digest_of(snapshot.root / p) for p in self._paths(found)},
        )

    def _paths(self, found: Violation) -> list[str]:
        files = self._files
        if not found.test:
            return [path for path in sorted(files.changed) if files.shown(path) in found.culprits]
        own = files.files_of(found.test)
        return sorted({*own, *self._support} if own else self._harness)

    @cached_property
    def _support(self) -> list[str]:
        """The harness, but for the files that hold tests."""
        named = {TestId(test).file for test in self._inspection.final.tests}
        modules = {path for name in named for path in self._files.files_of(name)}
        return [p for p in self._harness if not (p in modules or is_test_module(p))]

    @cached_property
    def _harness(self) -> list[str]:
        """The changed files that can alter what a test demands."""
        files, start = self._files, self._inspection.context.change.base_run
        tests = [*files.tests(start.run.tests), *self._inspection.only_for_tests]
        return [*tests, *files.settings(start.command), *files.stubs()]

    def _digest_of_file(self, path: str, test: str) -> str:
        files = self._files
        versions = [files.read(path, old=old).replace(b"\r\n", b"\n") for old in (True, False)]
        if test and path in files.with_inline_tests:
            versions = [ascii(inline_tests(files.shown(path), text)).encode() for text in versions]
        elif test:
            versions = [toolchain_of(path).without_other_tests(text, test) for text in versions]
        return sha256(ascii((files.changed[path], versions)).encode()).hexdigest()
