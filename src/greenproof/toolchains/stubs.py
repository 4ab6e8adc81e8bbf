"""New files that a test may load in place of the module that it means."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from posixpath import dirname

from greenproof.toolchains.known import is_in_test_folder

_PYTHON = (".py", ".pyc", ".so")
_JAVASCRIPT = re.compile(r"(/index)?\.([cm]?[jt]sx?|json)$")
# These are found through a search path, on which a test folder often comes first.
_SEARCHED = (*_PYTHON, ".rb", ".pm", ".lua", ".php", ".h", ".hpp", ".sh", ".java", ".kt")
_IMPORT = re.compile(r"^\s*(?:from\s+([\w.]+)\s+import|import\s+([\w., ]+))", re.M)


def imported_names(python: str) -> set[str]:
    """The top-level modules that some source text imports."""
    lists = (one or several for one, several in _IMPORT.findall(python))
    return {re.split(r"[. ]", name.strip())[0] for names in lists for name in names.split(",")}


def module_name(path: str) -> str | None:
    """The name by which Python would import this file from the folder around it."""
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0]
    if file.suffix not in _PYTHON:
        return None
    return file.parent.name if stem == "__init__" else stem


def stubs(added: Collection[str], kept: Collection[str], imported: Collection[str]) -> list[str]:
    """`kept` are the files from before the change that are still there."""
    names = {PurePosixPath(path).name for path in kept if not is_in_test_folder(path)}
    modules = set(map(_import_path, kept)) - {None}
    folders = {
        str(parent)
        for path in set(map(dirname, kept))
        for parent in PurePosixPath(path, "_").parents
    }
    packages = {path.removesuffix("/__init__.py") for path in (*kept, *added)}

    def may_shadow(path: str) -> bool:
        file, place = PurePosixPath(path), _import_path(path)
        if "__mocks__" in file.parts or place in modules:
            return True
        if is_in_test_folder(path):
            namesake = file.suffix in _SEARCHED and file.name in names
            return namesake or file.parent.name == "bin" or module_name(path) in imported
        in_package = place is not None and place[1].rpartition("/")[0] in packages
        own_folder = file.name == "__init__.py" and str(file.parent) in folders
        return module_name(path) in imported and not (in_package or own_folder)

    return list(filter(may_shadow, added))


def is_code_to_load(path: str) -> bool:
    return path.endswith(_SEARCHED) or bool(re.search(r"\.[cm]?[jt]sx?$|(^|/)bin/", path))


def is_missed(path: str, output: str) -> bool:
    """Whether a run without this file found no other module of its name, so it shadows none."""
    return f"No module named '{module_name(path)}'" in output


def _import_path(path: str) -> tuple[str, str] | None:
    """The same for files that one import statement could mean, as shop.py and shop/__init__.py."""
    if path.endswith(_PYTHON):
        folder, slash, name = path.rpartition("/")
        return "python", f"{folder}{slash}{name.partition('.')[0]}".removesuffix("/__init__")
    return ("javascript", _JAVASCRIPT.sub("", path)) if _JAVASCRIPT.search(path) else None
