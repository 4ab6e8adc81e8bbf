"""Getting the guest into whatever Python, Node or Go the check starts, with nothing installed."""

import compileall
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from greenproof import guest
from greenproof.frameworks.pytest import direct_words

_SHIMMED = ("pytest", "py.test", "python", "python3", "go")
_SETS_PYTHONPATH = re.compile(r"(?<![\w$])(?<!\$\{)PYTHONPATH=")


class GuestKit:
    """The guest rides on PYTHONPATH, which commands and Makefiles often overwrite.

    So it is put back after each `PYTHONPATH=` in the command, and by a shim in front of `pytest`
    and `python` on PATH. Where neither reaches, the check is measured by its exit code.
    """

    def __init__(self, folder: Path, *, is_far: bool) -> None:
        self._library, self._shims = folder / "lib", folder / "bin"
        package = self._library / "greenproof_guest"
        source = Path(guest.__file__).parent
        shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
        (package / "sitecustomize.py").rename(self._library / "sitecustomize.py")
        # The check may be forbidden to write bytecode, and would compile this in every run.
        compileall.compile_dir(self._library, quiet=2)
        self.lent_packages = folder / "lent"
        _lend_packages(self.lent_packages)
        self._shims.mkdir()
        for name in _SHIMMED if is_far else filter(shutil.which, _SHIMMED):
            (self._shims / name).write_text(self._shim(name))
            (self._shims / name).chmod(0o755)

    def equip(self, command: str, env: Mapping[str, str]) -> tuple[str, dict[str, str]]:
        env = {**env, "PYTHONPATH": _prepend(self._library, env.get("PYTHONPATH"))}
        preload = f'--require "{self._library}/greenproof_guest/node.cjs"'
        env["NODE_OPTIONS"] = f"{preload} {env.get('NODE_OPTIONS', '')}"
        # For a `go` that our shim does not reach, which would repeat a cached pass.
        env["GOFLAGS"] = f"-count=1 {env.get('GOFLAGS') or _stored_go_flags()}".strip()
        if not direct_words(command):
            env["PATH"] = _prepend(self._shims, env.get("PATH", os.defpath))
        if shlex.quote(str(self._library)) == str(self._library):
            command = _SETS_PYTHONPATH.sub(lambda found: f"{found[0]}{self._library}:", command)
        return command, env

    def _shim(self, name: str) -> str:
        library, shims = shlex.quote(str(self._library)), shlex.quote(str(self._shims))
        go = self._library / "greenproof_guest/go.sh"
        last_lines = go.read_text() if name == "go" else f'exec {name} "$@"\n'
        return f"""#!/bin/sh
export PYTHONPATH={library}${{PYTHONPATH:+:$PYTHONPATH}}
set -f; IFS=:; rest=
for entry in $PATH; do [ "$entry" = {shims} ] || rest=${{rest:+$rest:}}$entry; done
PATH=$rest
{last_lines}"""


def _lend_packages(folder: Path) -> None:
    """Link ours into `folder`, for a project that lacks them. time-machine needs our Python."""
    folder.mkdir()
    for name in ("coverage", "time_machine", "_time_machine"):
        spec = find_spec(name)
        if spec and spec.origin:
            path = (
                Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            )
            (folder / path.name).symlink_to(path)


@cache
def _stored_go_flags() -> str:
    """What `go env -w` has set, which the variable would hide."""
    usual = Path.home() / ("Library/Application Support" if sys.platform == "darwin" else ".config")
    path = Path(
        os.environ.get("GOENV") or Path(os.environ.get("XDG_CONFIG_HOME") or usual, "go/env")
    )
    found = path.is_file() and re.search(r"^GOFLAGS=(.*)", path.read_text(errors="replace"), re.M)
    return found[1] if found else ""


def _prepend(folder: Path, search_path: str | None) -> str:
    return f"{folder}:{search_path}" if search_path else str(folder)
