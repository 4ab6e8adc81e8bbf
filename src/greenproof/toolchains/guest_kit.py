"""Getting the guest into whatever test runner the check starts, with nothing installed."""

import compileall
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from greenproof import guest
from greenproof.toolchains.known import TOOLCHAINS
from greenproof.toolchains.pytest import direct_words

_SHIMMED = ("env", *(name for toolchain in TOOLCHAINS for name in toolchain.shims))
_START_PYTHON = 'export PYTHONPATH="$gp_library${PYTHONPATH:+:$PYTHONPATH}"\nexec %s "$@"\n'
# An assignment, and not the same letters in an argument.
_SETS_PYTHONPATH = re.compile(
    r"""((?:^|[;&|({\n]|-c\s+['"]|\b(?:env|export|then|else|do)\s)"""
    r"\s*(?:(?:-i|time|\w+=\S*)\s+)*?PYTHONPATH=)"
    # Before an empty value, a colon would put the current folder on the path.
    r"""(?:(?P<empty>(?=(?:""|'')?(?:[\s;&|)]|$)))"""
    r"""|(?=['"]?(?:[\w./~:]|\$\{?PWD\b|\$\(pwd\)|`pwd`|\$(?:\w+|\{\w+\}|\([^)]*\))"?[/:])))"""
)
# Each stops writes as well as reads: a mutant's result must never reach a shared cache.
_OFF = {
    "TURBO_CACHE": "local:,remote:",
    # Lerna runs its tasks through Nx.
    "NX_SKIP_NX_CACHE": "true",
    "NX_SKIP_REMOTE_CACHE": "true",
    "NX_DAEMON": "false",
    "MOON_CACHE": "off",
    "WIREIT_CACHE": "none",
}
# Beside TURBO_CACHE, the first makes Turborepo write again, and the others make it refuse to run.
_CONFLICTING = ("TURBO_FORCE", "TURBO_REMOTE_ONLY", "TURBO_REMOTE_CACHE_READ_ONLY")


class GuestKit:
    """The guest rides on PYTHONPATH, which commands and Makefiles often overwrite.

    So it is put back after each `PYTHONPATH=` in the command, and by a shim in front of `pytest`
    and `python` on PATH. Where neither reaches, the check is measured by its exit code.
    """

    def __init__(self, folder: Path, *, is_remote: bool) -> None:
        self._library, self._shims = folder / "lib", folder / "bin"
        package = self._library / "greenproof_guest"
        source = Path(guest.__file__).parent
        shutil.copytree(source, package)
        (package / "sitecustomize.py").rename(self._library / "sitecustomize.py")
        # The check may be forbidden to write bytecode, and would compile this in every run.
        compileall.compile_dir(self._library, quiet=2)
        self.own_packages = folder / "linked"
        _link_own_packages(self.own_packages)
        self._go_settings = folder / "go.env"
        # They may hold a proxy's password, which must not travel.
        if not is_remote:
            self._go_settings.write_text(_go_settings_without_cache())
        self._shims.mkdir()
        for name in _SHIMMED if is_remote else filter(shutil.which, _SHIMMED):
            (self._shims / name).write_text(self._shim(name))
            (self._shims / name).chmod(0o755)

    def equip(self, command: str, env: Mapping[str, str]) -> tuple[str, dict[str, str]]:
        env = without_task_caches(env)
        env["PYTHONPATH"] = _prepend(self._library, env.get("PYTHONPATH"))
        preload = f'--require "{self._library}/greenproof_guest/node.cjs"'
        env["NODE_OPTIONS"] = f"{preload} {env.get('NODE_OPTIONS', '')}"
        # For a `go` that our shim does not reach, which would repeat a cached pass.
        if env.get("GOFLAGS"):
            env["GOFLAGS"] = f"-count=1 {env['GOFLAGS']}"
        else:
            # Setting GOFLAGS would switch off a Makefile's `GOFLAGS ?= -race`.
            env["GOENV"] = str(self._go_settings)
        if not direct_words(command) or "PYTHONPATH=" in command:
            env["PATH"] = _prepend(self._shims, env.get("PATH", os.defpath))
        if shlex.quote(str(self._library)) == str(self._library):
            command = _SETS_PYTHONPATH.sub(self._put_back, command)
        return command, env

    def _put_back(self, found: re.Match[str]) -> str:
        return f"{found[0]}{self._library}{':' if found['empty'] is None else ''}"

    def _shim(self, name: str) -> str:
        library, shims = shlex.quote(str(self._library)), shlex.quote(str(self._shims))
        script = self._library / f"greenproof_guest/{name}.sh"
        last_lines = script.read_text() if script.exists() else _START_PYTHON % name
        return f"""#!/bin/sh
gp_library={library}; gp_whole_path=$PATH
set -f; IFS=:; gp_rest=
for gp_entry in $PATH; do [ "$gp_entry" = {shims} ] || gp_rest=$gp_rest:$gp_entry; done
PATH=${{gp_rest#:}}
{last_lines}"""


def _link_own_packages(folder: Path) -> None:
    """Link ours into `folder`, for a project that lacks them. time-machine needs our Python."""
    folder.mkdir()
    for name in ("coverage", "time_machine", "_time_machine"):
        spec = find_spec(name)
        if spec and spec.origin:
            path = (
                Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            )
            (folder / path.name).symlink_to(path)


def _go_settings_without_cache() -> str:
    """What `go env -w` has set, with -count=1 in front of its flags."""
    usual = Path.home() / ("Library/Application Support" if sys.platform == "darwin" else ".config")
    path = Path(
        os.environ.get("GOENV") or Path(os.environ.get("XDG_CONFIG_HOME") or usual, "go/env")
    )
    stored = path.read_text(errors="replace") if path.is_file() else ""
    # Of two lines for one name, the later wins.
    flags = re.findall(r"^GOFLAGS=(.*)", stored, re.M)[-1:]
    return f"{stored}\nGOFLAGS={' '.join(['-count=1', *flags])}\n"


def _prepend(folder: Path, search_path: str | None) -> str:
    return f"{folder}:{search_path}" if search_path else str(folder)


def without_task_caches(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _CONFLICTING} | _OFF
