"""The little that is known of the languages which we cannot parse, and of make."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from greenproof.toolchains.base import Folder, Guess, Toolchain

# Code in languages that have no table, by what starts a line of comment.
_OTHER_CODE = {
    r"//|/\*|\*(\s|/|$)": "c cc cpp h hpp cs kt scala swift m php dart zig groovy vue svelte",
    r"#": "sh bash zsh rb pl ex exs pyx r jl nim ps1",
    r"--": "sql lua hs elm",
}
_COMMENT_STARTS = {
    f".{suffix}": re.compile(rf"\s*({start})")
    for start, suffixes in _OTHER_CODE.items()
    for suffix in suffixes.split()
}


def comment_start(path: str) -> re.Pattern[str] | None:
    return _COMMENT_STARTS.get(PurePosixPath(path).suffix.lower())


class Others(Toolchain):
    test_modules = r"_(test|spec)\.(rb|exs)$|(^|/)test([-_][^/]*)?\.sh$|\.bats$"
    settings = (
        r"(^|/)((GNUm|[Mm])akefile|[^/]*\.mk|\.?[Jj]ustfile|Taskfile\.ya?ml|\.rspec"
        r"|phpunit\.xml[.\w]*)$"
    )
    lockfiles = r"(^|/)(Gemfile|composer|mix|pubspec)\.lock$"
    programs = "ruby|php|make|cmake|gcc|cc|clang|git|bash"
    builders = r"^(cc1|cc1plus|clang\S*|ld(\.\w+)?|javac) "

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        for target in ("test", "check"):
            if project.says("Makefile", rf"^{target}\s*:"):
                yield Guess(f"make {target}", f"the Makefile has the target {target}")
