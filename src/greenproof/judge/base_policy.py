"""What a change is held to. It is read from the change's base, so that no change loosens it."""

import os
from dataclasses import replace
from pathlib import Path

from greenproof.judge.context import Context, FindBase, Request
from greenproof.judge.excuses.loading import load_excuses
from greenproof.judge.policy import CONFIG_NAMES, OnlyPolicy, ProjectPolicy, with_settings
from greenproof.measure.workbench import Workbench
from greenproof.model.errors import UsageError
from greenproof.repo.bases import Base
from greenproof.repo.snapshot import Snapshot
from greenproof.repo.trees import read_through_links
from greenproof.repo.yaml_files import parse_yaml


def open_context(bench: Workbench, asked: Request, find_base: FindBase) -> Context:
    """Its request is `asked`, under the rules of the base."""
    base = find_base(bench.snapshot, asked.base)
    bench.request = under_rules(asked, bench.snapshot, base)
    return Context(bench, bench.request, lambda *_: base)


def under_rules(asked: Request, snapshot: Snapshot, base: Base | None) -> Request:
    """Without a base there is no change, and the working tree's rules hold."""
    source, warnings = asked.policy, list[str]()
    written = _policy_in(base.tree, snapshot, asked, warnings) if base else source.working
    policy = with_settings(written, source.settings)
    if policy != with_settings(source.working, source.settings) and not warnings:
        warnings.append("The policy is read from the base, so this change's own does not hold yet.")
    excuses, on_excuses = load_excuses(asked, snapshot, base, policy)
    return replace(
        asked,
        excuses=excuses,
        adequacy=policy.adequacy,
        exempt=policy.exempt,
        patch_flake=policy.patch_flake,
        allowed_services=(*policy.allowed_services, *asked.allowed_services),
        disposable_services=policy.disposable_services,
        # The flags come last, so that no `!` of the policy takes one back.
        guards=replace(asked.guards, blocked=(*policy.blocked_paths, *asked.guards.blocked)),
        warnings=(*asked.warnings, *warnings, *on_excuses),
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

    try:
        return parse_yaml(config, f"The base's {path.name}", OnlyPolicy).policy.as_policy()
    except UsageError as error:
        warnings.append(f"{error.cause} So its policy was not applied.")
        return ProjectPolicy()
