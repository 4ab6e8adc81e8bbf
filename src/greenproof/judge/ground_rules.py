"""What a change is held to. It is read from the change's base, so that no change loosens it."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from greenproof.git.snapshot import Snapshot
from greenproof.git.trees import differences, read_file, read_through_links
from greenproof.measure.context import Context, FindBase
from greenproof.measure.workbench import Workbench
from greenproof.rules import baseline, quarantine
from greenproof.rules.halts import UsageError
from greenproof.rules.request import ProjectPolicy, Request
from greenproof.settings.defaults import CONFIG_NAMES
from greenproof.settings.policy import with_settings
from greenproof.store.baseline import parse_baseline, working_baseline
from greenproof.store.files import BadJson, committed_file
from greenproof.store.quarantine import parse_quarantine

_Entry = TypeVar("_Entry")


def open_context(bench: Workbench, asked: Request, find_base: FindBase) -> Context:
    """Its request is `asked`, under the rules of the base."""
    base = find_base(bench.snapshot, asked.base)
    bench.request = under_rules(asked, bench.snapshot, base.tree if base else None)
    return Context(bench, bench.request, lambda *_: base)


def under_rules(asked: Request, snapshot: Snapshot, tree: str | None) -> Request:
    """Without a `tree` there is no change, and the working tree's rules hold."""
    source, warnings = asked.policy, list[str]()
    written = _policy_in(tree, snapshot, asked, warnings) if tree else source.working
    policy = with_settings(written, source.settings)
    if policy != with_settings(source.working, source.settings) and not warnings:
        warnings.append("The policy is read from the base, so this change's own does not hold yet.")
    known = _known_in(tree, snapshot, asked, warnings)
    quarantined = _quarantine_in(tree, snapshot, asked.workdir, warnings)
    return replace(
        asked,
        quarantine=quarantined,
        baseline=replace(asked.baseline, entries=known),
        adequacy=policy.adequacy,
        exempt=policy.exempt,
        patch_flake=policy.patch_flake,
        waived=asked.waived.union(policy.waive),
        allowed_services=(*policy.allowed_services, *asked.allowed_services),
        disposable_services=policy.disposable_services,
        # The flags come last, so that no `!` of the policy takes one back.
        guards=replace(asked.guards, blocked=(*policy.blocked_paths, *asked.guards.blocked)),
        warnings=(*asked.warnings, *warnings),
    )


def _policy_in(tree: str, snapshot: Snapshot, asked: Request, warnings: list[str]) -> ProjectPolicy:
    named = asked.policy.config
    for path in [named] if named else [asked.workdir / name for name in CONFIG_NAMES]:
        inside = os.path.relpath(path, snapshot.root)
        is_outside = not path.is_relative_to(snapshot.root)
        found = None if is_outside else read_through_links(snapshot.git, tree, inside)
        if isinstance(found, bytes):
            return _parsed(found, path, warnings)
        # No change can touch a file that is outside the repository, or that git ignores.
        if found or (named and inside not in snapshot.files):
            return asked.policy.working
    return ProjectPolicy()


def _parsed(config: bytes, path: Path, warnings: list[str]) -> ProjectPolicy:
    """An error here would also stop the change that repairs the file."""
    # Slow to import, and needless without a config.
    from greenproof.settings.config import parse_yaml
    from greenproof.settings.schema import OnlyPolicy

    try:
        return parse_yaml(config, f"The base's {path.name}", OnlyPolicy).policy.as_policy()
    except UsageError as error:
        warnings.append(f"{error.cause} So its policy was not applied.")
        return ProjectPolicy()


def _known_in(
    tree: str | None, snapshot: Snapshot, asked: Request, warnings: list[str]
) -> tuple[baseline.Known, ...]:
    """A change may take entries out of the baseline at once, but not put any in."""
    parsed = _or_warn(parse_baseline, warnings, " `doctor --write-baseline` writes a new one.")
    working = parsed(working_baseline(asked.workdir), baseline.NAME)
    if not (tree and working) or asked.baseline.is_being_written:
        return working
    path, *configs = (
        os.path.relpath(asked.workdir / name, snapshot.root)
        for name in (baseline.NAME, *CONFIG_NAMES)
    )
    # A change of nothing but our own files has brought no fault that it could hide.
    if path in snapshot.files and {*differences(snapshot.git, tree, snapshot.tree)} <= {
        path,
        *configs,
    }:
        return working
    old = parsed(read_file(snapshot.git, tree, path), f"The base's {baseline.NAME}")
    if not all(entry.is_within(old) for entry in working):
        warnings.append("The baseline is read from the base, so its new entries do not hold yet.")
    ids = {entry.id for entry in working}
    return tuple(entry for entry in old if entry.id in ids)


def _quarantine_in(
    tree: str | None, snapshot: Snapshot, workdir: Path, warnings: list[str]
) -> tuple[quarantine.Quarantine, ...]:
    """A change may lift one at once, but only the base can excuse a flake of its making."""
    parsed = _or_warn(parse_quarantine, warnings)
    working = parsed(committed_file(workdir / quarantine.NAME), quarantine.NAME)
    path = os.path.relpath(workdir / quarantine.NAME, snapshot.root)
    # A change of nothing but this file has brought no flake.
    if not (tree and working) or [*differences(snapshot.git, tree, snapshot.tree)] == [path]:
        return working
    old = parsed(read_file(snapshot.git, tree, path), f"The base's {quarantine.NAME}")
    if not set(working) <= set(old):
        warnings.append("The quarantine is read from the base, so its new entries do not hold yet.")
    tests = {entry.test for entry in working}
    return tuple(entry for entry in old if entry.test in tests)


def _or_warn(
    parse: Callable[[bytes], tuple[_Entry, ...]], warnings: list[str], advice: str = ""
) -> Callable[[bytes, str], tuple[_Entry, ...]]:
    """`parse`, for a file of excuses that has no entries if it cannot be read."""

    def parsed(data: bytes, name: str) -> tuple[_Entry, ...]:
        try:
            return parse(data)
        except BadJson as error:
            warnings.append(f"{name} excuses nothing: it {error}.{advice}")
            return ()

    return parsed
