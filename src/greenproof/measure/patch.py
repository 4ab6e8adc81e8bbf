"""The patch, and the tree without it."""

import os
from dataclasses import dataclass

from greenproof.git.bases import Base
from greenproof.git.patch_id import patch_id
from greenproof.git.trees import differences, file_differences, graft, resolve
from greenproof.measure.workbench import Workbench
from greenproof.rules.halts import UsageError
from greenproof.rules.harness import LOCKFILES


@dataclass(frozen=True, kw_only=True)
class Patch:
    base: Base
    tree: str
    id: str
    revert_id: str
    revert_tree: str
    # What taking the patch out changes, as `git.trees.file_differences` gives it.
    reverted: dict[str, str]

    @property
    def lockfiles(self) -> list[str]:
        return list(filter(LOCKFILES.search, self.reverted))


def capture_patch(bench: Workbench, base: Base, keep: tuple[str, ...]) -> Patch:
    snapshot = bench.snapshot
    changes = differences(snapshot.git, base.tree, snapshot.tree)
    kept: set[str] = set()
    for given in keep:
        named = os.path.relpath(snapshot.workdir / given, snapshot.root)
        found = [path for path in changes if named == "." or f"{path}/".startswith(f"{named}/")]
        if not found:
            raise UsageError(
                f"--keep {given} names nothing that changed since {base.name}.",
                "Give a changed file or its folder, from the workdir.",
            )
        kept.update(found)
    tree = graft(snapshot.git, base.tree, snapshot.tree, kept) if kept else base.tree
    return Patch(
        base=base,
        tree=snapshot.tree,
        id=patch_id(snapshot, base.tree, bench.scratch),
        revert_id=tree if kept else resolve(snapshot.git, base.commit, "tree") or tree,
        revert_tree=tree,
        reverted=dict(file_differences(snapshot.git, tree, snapshot.tree)),
    )
