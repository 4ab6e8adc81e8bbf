"""Machines with fewer means of confining a run than this one."""

import shutil
import sys

from support import require

from greenproof.engine.workspaces.landlock import has_landlock

WITHOUT_LANDLOCK = (
    "from greenproof.engine.workspaces import landlock\n"
    "landlock._version = lambda: 0\n"
    "from greenproof.__main__ import main\n"
    "raise SystemExit(main())"
)


def limit(project, request, means):
    """Take from the machine all but `means`. Returns the flags that go with that."""
    if means in ("overlay", "read_only"):
        request.getfixturevalue("sandbox")
    if means in ("landlock", "copy"):
        require(has_landlock(), "this kernel has no Landlock")
    if means in ("read_only", "landlock", "nothing"):
        old = f'case "$*" in *--overlay*) exit 1;; esac; exec {shutil.which("bwrap")} "$@"'
        (project.outside / "bwrap").write_text(
            f"#!/bin/sh\n{old if means == 'read_only' else 'exit 1'}\n"
        )
        (project.outside / "bwrap").chmod(0o755)
        project.env["PATH"] = f"{project.outside}:{project.env['PATH']}"
    if means == "nothing":
        project.program = [sys.executable, "-c", WITHOUT_LANDLOCK]
    return ("--isolation", "copy") if means == "copy" else ()
