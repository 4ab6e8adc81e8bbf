"""A name that changed in the source and in the tests alike changes in the old tests too."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from greenproof.guards.files import GuardedFiles
from greenproof.rules.harness import is_code, language_of
from greenproof.sources.names import defined_names, renamed
from greenproof.sources.source import MAX_BYTES, Source


@dataclass
class Renames:
    # The new name for each old one.
    names: dict[str, str] = field(default_factory=dict)
    # The old files in which a name has to follow the source, with the new names.
    texts: dict[str, bytes] = field(default_factory=dict)


def renames_in(paths: Iterable[str], files: GuardedFiles) -> Renames:
    edited = [path for path in paths if files.changed[path] == "M" and language_of(path)]
    if not edited:
        return Renames()
    before, after = (_names_in_source(files, old=old) for old in (True, False))
    gone, fresh, found = before - after, after - before, Renames()
    for path in edited if gone and fresh else ():
        versions = files.versions(path)
        if max(map(len, versions)) <= MAX_BYTES:
            old, new = (Source(data, language_of(path)) for data in versions)
            text, pairs = renamed(old, new, gone, fresh)
            found.names |= pairs
            found.texts |= {path: text} if pairs else {}
    return found


def _names_in_source(files: GuardedFiles, *, old: bool) -> set[str]:
    """What the changed source defines, with the names of its modules and their folders."""
    names = set[str]()
    for path, how in files.changed.items():
        if how != ("A" if old else "D") and is_code(files.shown(path)) and language_of(path):
            data = files.read(path, old=old)
            names |= {*PurePosixPath(os.path.splitext(path)[0]).parts}
            names |= (
                defined_names(Source(data, language_of(path))) if len(data) <= MAX_BYTES else {*()}
            )
    return names
