"""The versions of the tools that a check runs."""

import os
import shlex
import shutil
from collections.abc import Iterable

from greenproof.engine.trial import Mode, Trial
from greenproof.measure.workbench import Workbench
from greenproof.model.observation import Observation
from greenproof.toolchains.known import PROGRAMS


def tool_versions(
    bench: Workbench, mode: Mode, run: Observation, also: Iterable[str] = ()
) -> dict[str, str]:
    """Of the programs that a watched run started, and of those named in `also`."""
    # An unknown program might do anything when asked.
    # The last of a name is the real program, behind any shim.
    named = (*also, *run.installed, *run.programs)
    programs = (shutil.which(path) for path in named if PROGRAMS.fullmatch(os.path.basename(path)))
    tools = {os.path.basename(path): path for path in programs if path}
    versions = {}
    for name, path in sorted(tools.items()):
        command = shlex.join([path, "version" if name == "go" else "--version"])
        asked = Trial(conditions=bench.draw(), command=command, timeout=20)
        said = bench.engine.run_one(asked, mode)
        if said.green and said.output_tail.strip():
            versions[name] = said.output_tail.strip().splitlines()[0]
    suite = run.results.suite
    return versions | ({"pytest": suite.version} if suite else {})
