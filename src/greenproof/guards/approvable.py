"""Tying a violation to the content that it was found in, so that a further edit voids approval."""

import ast
import warnings
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256

from greenproof.guards.inspection import Inspection
from greenproof.rules.findings import Finding
from greenproof.rules.halts import Reason
from greenproof.rules.harness import is_test_module
from greenproof.rules.observation import Outcome, without_parameters
from greenproof.rules.step_result import StepResult
from greenproof.rules.wording import listing
from greenproof.store.approvals import Pending, add_pending, digest_of


def with_approval_ids(result: StepResult, inspection: Inspection) -> StepResult:
    """Also notes those that lack approval, for `greenproof approve`."""
    request, content = inspection.context.request, _Content(inspection)
    findings, pending, notes = [], [], list(result.warnings)
    for found in result.findings:
        in_source = found.cheat and found.culprits
        if found.approve or in_source or found.halts_as is Reason.BLOCKED_PATH_MODIFIED:
            found = replace(found, approval_id=found.approval_id or content.approval_id(found))
        findings.append(found)
        if not found.approval_id or request.excuses.apply(found).is_approved:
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

    def approval_id(self, found: Finding) -> str:
        """Of the old content too: else a record would approve the same edit again a year later."""
        name = without_parameters(found.test or "").rpartition("::")[2]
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

    def pending(self, found: Finding) -> Pending:
        files, snapshot = self._files, self._files.snapshot
        return Pending(
            approval_id=str(found.approval_id),
            test=found.test,
            detail=found.detail,
            tree=snapshot.tree,
            files={files.shown(p): digest_of(snapshot.root / p) for p in self._paths(found)},
        )

    def _paths(self, found: Finding) -> list[str]:
        files = self._files
        if not found.test:
            return [path for path in sorted(files.changed) if files.shown(path) in found.culprits]
        own = files.files_of(found.test)
        return sorted({*own, *self._support} if own else self._harness)

    @cached_property
    def _support(self) -> list[str]:
        """The harness, but for the files that hold tests."""
        named = {test.partition("::")[0] for test in self._inspection.final.tests}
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
        if test and path.endswith(".py"):
            versions = [without_other_tests(text, test) for text in versions]
        return sha256(ascii((files.changed[path], versions)).encode()).hexdigest()


def without_other_tests(source: bytes, test: str) -> bytes:
    """Its lines, but for empty ones. Not its syntax tree, which differs between Pythons."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return source
    dropped = set[int]()
    for node in (n for top in body for n in (top.body if isinstance(top, ast.ClassDef) else [top])):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        is_fixture = any("fixture" in ast.unparse(d) for d in node.decorator_list)
        is_called = source.count(node.name.encode() + b"(") > 1
        if node.name.startswith("test") and node.name != test and not (is_fixture or is_called):
            first = min(part.lineno for part in (node, *node.decorator_list))
            dropped.update(range(first, (node.end_lineno or first) + 1))
    lines = enumerate(source.splitlines(), 1)
    return b"\n".join(line for number, line in lines if number not in dropped and line.strip())
