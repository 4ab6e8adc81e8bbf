"""Data and helpers outside the test folders that only tests use. They are part of the tests."""

import os
import re
from pathlib import PurePosixPath

from greenproof.guards.files import GuardedFiles
from greenproof.judge.context import Context
from greenproof.toolchains.known import (
    is_code,
    is_doc,
    is_named_as_expected,
    is_of_tests,
    is_setting,
    language_of,
    toolchain_of,
)
from greenproof.toolchains.others import comment_start

_HELPER = re.compile(
    r"(^|[/_.-])(test(ing|_?utils?|_?helpers?|lib|kit)?|assert(s|ions)?|matchers?|fixtures)([/_.-]|$)",
    re.IGNORECASE,
)
# A test may read these to see that they agree with the code, and the cure is then to edit them.
_FACTS = re.compile(
    r"(^|/)(VERSION\w*(\.txt)?|requirements.*|[^/]*\.lock|[^/]*-lock\.\w+|go\.(mod|sum))$"
)
# Beyond this many changed files, only the names of data files are looked at.
_MOST_FILES = 200


def only_for_tests(context: Context, files: GuardedFiles) -> list[str]:
    shown = {path: files.shown(path) for path, how in files.changed.items() if how in "MD"}
    outside = [p for p, name in shown.items() if not (is_of_tests(name) or is_setting(name))]
    data = [path for path in outside if not (language_of(path) or comment_start(path))]
    named = [path for path in data if is_named_as_expected(shown[path])]
    if len(outside) > _MOST_FILES:
        return named
    others = (p for p in data if p not in named and not (is_doc(shown[p]) or _FACTS.search(p)))
    return [
        *named,
        *(path for path in others if _is_test_data(path, context, files)),
        *(path for path in outside if is_code(shown[path]) and _is_helper(path, files)),
    ]


def _is_test_data(path: str, context: Context, files: GuardedFiles) -> bool:
    file = PurePosixPath(path)
    if file.name.startswith(".") or _is_in_a_package(path, files):
        return False
    tests, source = _users([file.name], files)
    if not (tests or source) and file.parent.name:
        quoted = (f"{a}{file.parent.name}{b}" for a in "\"'/" for b in "\"'/")
        tests, source = _users(list(quoted), files)
    if source or not any(_uses_the_source(test, files) for test in tests):
        # A test that runs no source has the file itself for its subject.
        return False
    reach = (
        context.change.probed_run.reach if any(toolchain_of(t).has_sensors for t in tests) else None
    )
    if reach and files.changed[path] == "M":
        return reach.readers.get(path) == {"test"}
    return True


def _is_helper(path: str, files: GuardedFiles) -> bool:
    """No source imports it, no test is named after it, and tests judge other code by it."""
    file, toolchain = PurePosixPath(path), toolchain_of(path)
    is_named = bool(_HELPER.search(files.shown(path)) or is_named_as_expected(files.shown(path)))
    if not is_named and (_is_in_a_package(path, files) or not toolchain.has_sensors):
        return False
    by_folder = file.stem in ("__init__", "index") or toolchain.tests_by_folder
    name = file.parent.name if by_folder else file.stem
    importing = re.compile(
        rf"^.*\b(import|from|require)\b.*\b{re.escape(name)}\b|/{re.escape(name)}\"$", re.M
    )
    tests, source = (
        [user for user in users if user != path and importing.search(_text(user, files))]
        for users in _users([name], files)
    )
    own = re.compile(rf"(tests?_)?{re.escape(name)}([._](test|spec))?\.\w+")
    if source or not tests or any(own.fullmatch(os.path.basename(test)) for test in tests):
        return False
    texts = (_text(test, files) for test in tests)
    return is_named or all(toolchain.judges_by(name, text, _modules(files)) for text in texts)


def _users(words: list[str], files: GuardedFiles) -> tuple[list[str], list[str]]:
    """The tests, and the source, that held one of the words before the change."""
    code = [path for path in files.mentioning(words, old=True) if language_of(path)]
    tests = [path for path in code if is_of_tests(files.shown(path))]
    return tests, [path for path in code if is_code(files.shown(path))]


def _uses_the_source(test: str, files: GuardedFiles) -> bool:
    return toolchain_of(test).uses_the_source(_text(test, files), _modules(files))


def _modules(files: GuardedFiles) -> set[str]:
    """The names of the project's Python modules and packages."""
    code = (p for p in files.paths(old=True) if p.endswith(".py") and is_code(files.shown(p)))
    return {part.removesuffix(".py") for path in code for part in path.split("/")}


def _is_in_a_package(path: str, files: GuardedFiles) -> bool:
    known = files.paths(old=True)
    return any(f"{folder}/__init__.py" in known for folder in PurePosixPath(path).parents)


def _text(path: str, files: GuardedFiles) -> str:
    return os.fsdecode(files.read(path, old=True))
