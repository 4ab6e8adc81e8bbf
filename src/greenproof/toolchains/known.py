"""The list of toolchains, and what their patterns say that a file is."""

import json
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from greenproof.toolchains.base import Folder, Guess, Toolchain
from greenproof.toolchains.go import Go
from greenproof.toolchains.java import Java
from greenproof.toolchains.javascript import JavaScript
from greenproof.toolchains.others import Others, comment_start
from greenproof.toolchains.python import Python
from greenproof.toolchains.rust import Rust
from greenproof.toolchains.source import Language

# A new language is listed here, and nowhere else.
TOOLCHAINS = (Python(), JavaScript(), Go(), Rust(), Java(), Others())
_BY_SUFFIX = {suffix: toolchain for toolchain in TOOLCHAINS for suffix in toolchain.languages}


def _of_all(member: str, *more: str) -> re.Pattern[str]:
    patterns = (getattr(toolchain, member) for toolchain in TOOLCHAINS)
    return re.compile("|".join(filter(None, (*patterns, *more))))


_TEST_MODULE, _SETTINGS = _of_all("test_modules"), _of_all("settings")
LOCKFILES, HOOKS, PROGRAMS = _of_all("lockfiles"), _of_all("hooks"), _of_all("programs")
OPTIONS = {name: words for toolchain in TOOLCHAINS for name, words in toolchain.options.items()}
BUILDERS = _of_all("builders")
NEW_PARTS = _of_all("new_parts")
GENERATED = _of_all("generated", r"(^|/)(migrations?|_*generated_*)/|[._]gen(erated)?\.\w+$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata)/|^(spec|t)/")
# The tests' own code and data, as far as a path can tell.
TEST_PATHS = _of_all("test_helpers", _TEST_MODULE.pattern, _TEST_FOLDER.pattern).pattern
_NOT_THE_PRODUCT = _of_all("build_files", TEST_PATHS, r"^(docs?|examples?|bench(es|marks?)?)/")
_EXPECTED = re.compile(
    r"(^|[/_.-])(goldens?|expected|expectations?|snap(shots?)?|approved|baselines?|ambr)([/_.-]|$)",
    re.IGNORECASE,
)
_DOC = re.compile(
    r"\.(md|rst|adoc)$|^(docs?|changes|changelog\.d|news\w*|\.github|\.circleci)/"
    r"|^(readme|change(s|log)|history|news|authors|contributors|licen[cs]e|notice|todo)(\.txt)?$"
    r"|^\.(gitignore|editorconfig|mailmap|(readthedocs|pre-commit-config|gitlab-ci)\.ya?ml)$",
    re.IGNORECASE,
)
DATA_SUFFIXES = (".json", ".yaml", ".yml", ".xml")
_LIKE_SETTINGS = re.compile(
    r"(^|/)\.[^/]+$|(rc|baseline\w*(\.txt)?|\.config\.\w+)$"
    r"|\.(ini|cfg|conf|toml|jsonc?|ya?ml|xml|properties|neon|dist)$"
)
_FOR_CI = (".github/", ".circleci/", ".gitlab-ci", ".readthedocs", "docs/")
# A program that a command starts, itself or through an interpreter, or a runner's settings file.
_STARTED = re.compile(
    r"""(?:(?:^|[;&|(`]|\b(?:exec|then|do|else|source|run)\s)\s*[@+-]?(?:\w+=\S*\s+)*
          (?:(?:\S*/)?(?:(?:ba|da|z)?sh|python[\d.]*|node|ruby|perl|\.)\s+(?:-\w+\s+)*)?
        |\s(?:-c|--config|--config-file|--rcfile)[\s=]|\bmake\s+-f\s)
        ['"]?([\w./-]+)""",
    re.VERBOSE | re.MULTILINE,
)


def toolchain_of(path: str) -> Toolchain:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix, TOOLCHAINS[-1])


def language_of(path: str) -> Language | None:
    return toolchain_of(path).languages.get(PurePosixPath(path).suffix)


def guess_checks(folder: Path) -> list[Guess]:
    """The likeliest first."""
    return [guess for toolchain in TOOLCHAINS for guess in toolchain.guess_checks(Folder(folder))]


def what_steers_tests(path: str, data: bytes, command: str | None) -> bytes:
    """A settings file, without what cannot change how the check runs, such as a version.

    With no command, also without what bears only on other tools than the test runner.
    """
    name, text = PurePosixPath(path).name, data.decode("utf-8-sig", "replace")
    with suppress(ValueError, AttributeError, RecursionError):
        for toolchain in TOOLCHAINS:
            if (part := toolchain.what_steers_tests(name, text, command)) is not None:
                return json.dumps(part, sort_keys=True, default=str).encode()
    return data


def is_inert_edit(path: str, old: bytes, new: bytes, command: str) -> bool:
    return what_steers_tests(path, old, command) == what_steers_tests(path, new, command)


def is_build_output(folder: Path) -> bool:
    outputs = (pair for toolchain in TOOLCHAINS for pair in toolchain.outputs)
    return any(folder.name == name and (folder.parent / file).exists() for name, file in outputs)


def is_code(path: str) -> bool:
    """Whether the check should look at this file. `path` is relative to the workdir."""
    return bool(language_of(path) or comment_start(path)) and not _NOT_THE_PRODUCT.search(path)


def is_exempt(path: str) -> bool:
    prose = path.lower().endswith((".md", ".rst", ".adoc")) or "/." in f"/{path}"
    return prose or bool(_NOT_THE_PRODUCT.search(path)) or is_setting(path)


def is_doc(path: str) -> bool:
    """For people or for CI, though a test may still read it."""
    return bool(_DOC.search(path)) and not (
        is_in_test_folder(path) or is_test_module(path) or is_setting(path)
    )


def is_test_module(path: str) -> bool:
    return bool(_TEST_MODULE.search(path))


def is_of_tests(path: str) -> bool:
    return bool(re.search(TEST_PATHS, path))


def is_named_as_expected(path: str) -> bool:
    """As a golden file or a snapshot is."""
    return bool(_EXPECTED.search(path))


def is_harness_name(word: str) -> bool:
    return bool(re.search(r"test|check|lint|verify|\bci\b|^make$", word))


def is_setting(path: str) -> bool:
    return bool(_SETTINGS.search(path))


def may_configure_a_tool(path: str) -> bool:
    """By its form, whatever the tool. It may as well be the program's own data."""
    is_known = is_setting(path) or is_of_tests(path) or LOCKFILES.search(path)
    return bool(_LIKE_SETTINGS.search(path)) and not (is_known or path.startswith(_FOR_CI))


def is_in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def started_by(script: str) -> list[str]:
    """The words of a shell command or a Makefile that may be scripts of the project."""
    return _STARTED.findall(script)
