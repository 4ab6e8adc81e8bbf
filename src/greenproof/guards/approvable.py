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
from greenproof.toolchains.known import is_test_module, toolchain_of, what_steers_tests

# No path has this name.
_OUTCOME = "/outcome"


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
        if earlier := [a for a in request.excuses.approvals if a.covers.startswith(found.id)]:
            why = min((_lapse(dict(a.parts), pending[-1].parts) for a in earlier), key=len)
            subject = found.test or listing(found.culprits)
            notes.append(f"An earlier approval for {subject} is void: {why}.")
    if pending:
        add_pending(request.workdir, pending)
    return replace(result, findings=findings, warnings=notes)


def _lapse(then: dict[str, str], now: dict[str, str]) -> str:
    reasons = []
    for name in sorted({*then, *now}) if then else ():
        was, part = then.get(name, ""), now.get(name, "")
        if was == part:
            continue
        if name == _OUTCOME:
            reasons.append(f"the test is now {'gone' if part == 'None' else part}")
        elif not (was and part):
            reasons.append(f"{name} is {'now' if part else 'no longer'} part of the change")
        elif was.partition(".")[2] == part.partition(".")[2]:
            reasons.append(f"the base has another {name} than it had then")
        else:
            reasons.append(f"{name} was edited after it")
    return listing(reasons) or "it was of other content"


class _Content:
    def __init__(self, inspection: Inspection) -> None:
        self._inspection, self._files = inspection, inspection.files
        # The cases of one parametrised test would ask for the same, hundreds of times.
        self._of_file = cache(self._digest_of_file)

    def approval_id(self, found: Violation) -> str:
        """Of the old content too: else a record would approve the same edit again a year later."""
        contents, outcome = self._contents(found), self._outcome(found)
        parts = [*((path, whole) for path, (whole, _) in contents.items()), *outcome.values()]
        return f"{found.id}.{_digest(parts)[:16]}"

    def _contents(self, found: Violation) -> dict[str, tuple[str, str]]:
        name = TestId(found.test or "").function
        own = self._files.files_of(found.test) if found.test else ()
        return {
            self._files.shown(path): self._of_file(path, name if path in own else "", bool(name))
            for path in self._paths(found)
        }

    def _outcome(self, found: Violation) -> dict[str, str]:
        """To approve a new expectation is not to approve a skip, wherever that comes from."""
        how = self._inspection.final.tests.get(found.test or "")
        return (
            {_OUTCOME: str(Outcome.PASSED if how and how.is_wrong else how)} if found.test else {}
        )

    def pending(self, found: Violation) -> Pending:
        files, snapshot = self._files, self._files.snapshot
        return Pending(
            approval_id=str(found.approval_id),
            test=found.test,
            detail=found.detail,
            tree=snapshot.tree,
            files={files.shown(p): digest_of(snapshot.root / p) for p in self._paths(found)},
            parts={path: each for path, (_, each) in self._contents(found).items()}
            | self._outcome(found),
            old=found.old,
            new=found.new,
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
        settings = (
            path
            for path in files.settings(start.command)
            if len(set(self._versions(path, True))) > 1 or files.changed[path] != "M"
        )
        return [*tests, *settings, *files.stubs()]

    def _versions(self, path: str, is_for_a_test: bool) -> list[bytes]:
        """The old and the new, without what of a settings file has no bearing on the finding."""
        files = self._files
        texts = (text.replace(b"\r\n", b"\n") for text in files.versions(path))
        if files.blocks(path) or files.changed[path] != "M":
            return list(texts)
        command = None if is_for_a_test else self._inspection.context.request.check.command
        return [what_steers_tests(path, text, command) for text in texts]

    def _digest_of_file(self, path: str, test: str, is_for_a_test: bool) -> tuple[str, str]:
        """Of both versions together, and of each."""
        files, versions = self._files, self._versions(path, is_for_a_test)
        if test and path in files.with_inline_tests:
            versions = [ascii(inline_tests(files.shown(path), text)).encode() for text in versions]
        elif test:
            versions = [toolchain_of(path).without_other_tests(text, test) for text in versions]
        return _digest((files.changed[path], versions)), ".".join(_digest(v)[:8] for v in versions)


def _digest(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()
