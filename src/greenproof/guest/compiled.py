"""Compiling each file of the project once, for all workspaces and trees.

Python's own cache goes by a file's time and size, so it cannot be shared. This one goes by content.
"""

import _imp
import marshal
import os
import sys

from . import imports, plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Bound now, since tests replace them.
_open, _replace, _getpid, _stat = open, os.replace, os.getpid, os.stat


def share() -> None:
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    plain = loader.source_to_code

    def source_to_code(self: "Any", data: "Any", path: "Any", *args: "Any", **more: "Any") -> "Any":
        if more or type(data) is not bytes:
            return plain(self, data, path, *args, **more)
        return _kept(str(path), "", data, lambda: plain(self, data, path, *args))

    loader.source_to_code = source_to_code
    imports.after_import("_pytest.assertion.rewrite", _share_rewritten)


def _share_rewritten() -> None:
    module: Any = sys.modules["_pytest.assertion.rewrite"]
    plain = getattr(module, "_rewrite_test", None)

    def rewrite_test(path: "Any", config: "Any") -> "Any":
        def make() -> "Any":
            # The stamp is the source's hash, and in older releases its `stat`.
            stamp, *rest = plain(path, config)  # type: ignore[misc]
            return None if isinstance(stamp, os.stat_result) else stamp, *rest

        stat = _stat(path)
        with _open(path, "rb") as file:
            source = file.read()
        kind = f"{module.PYC_TAIL} {config.getini('enable_assertion_pass_hook')}"
        stamp, *rest = _kept(str(path), kind, source, make)
        return stamp or stat, *rest

    # It is not public.
    if plain and plain.__code__.co_varnames[: plain.__code__.co_argcount] == ("fn", "config"):
        module._rewrite_test = rewrite_test


def _kept(path: str, kind: str, source: bytes, make: "Callable[[], Any]") -> "Any":
    if not path.startswith(plan.current["root"]):
        return make()
    name = _imp.source_hash(0, ascii((path, kind, sys.version, sys.flags.optimize)).encode())
    place, mark = f"{plan.current['compiled']}/{name.hex()}", _imp.source_hash(0, source)
    try:
        with _open(place, "rb") as file:
            if file.read(len(mark)) == mark:
                return marshal.loads(file.read())
    except (OSError, EOFError, ValueError, TypeError):
        pass
    code = make()
    try:
        if not sys.dont_write_bytecode:
            with _open(unfinished := f"{place}.{_getpid()}", "xb") as out:
                out.write(mark + marshal.dumps(code))
            _replace(unfinished, place)
    except (OSError, ValueError):
        pass
    return code
