"""Python."""

import re
import shlex
import tomllib
from collections.abc import Collection, Iterator
from typing import ClassVar

from ast_grep_py import SgNode

from greenproof.model.test_id import TestId
from greenproof.toolchains.base import Folder, Guess, Installer, Spelling, Toolchain, trimmed
from greenproof.toolchains.pytest import Pytest, direct_words
from greenproof.toolchains.python_source import broad_handlers, statement_starts
from greenproof.toolchains.python_tests import (
    declared_tests,
    docstrings,
    expectations,
    judges_by,
    keeps_the_tests,
    only_adds_fixtures,
    without_other_tests,
)
from greenproof.toolchains.source import OPERATORS, Language, Source, name_of

# pytest, when it is called directly, reads none of these.
_OTHER_TOOLS = frozenset(
    "black bumpversion cibuildwheel codespell flit hatch isort mypy pdm poetry pylint pyright "  # noqa: SIM905
    "ruff setuptools setuptools_scm towncrier tox ty uv".split()
)
_WHERE_IT_RUNS = re.compile(r"\b(version_info|sys\.platform|os\.name|platform\.\w+\(|PY\d+)")


def _empty_body(function: SgNode, old: str) -> str:
    # These keep its kind and its closure, so that a fork can take it in the old one's place.
    kept = [word for word in ("yield", "super", "__class__") if re.search(rf"\b{word}\b", old)]
    is_bare = "yield" in kept or name_of(function) == "__init__"
    return "; ".join(["return" if is_bare else "return ...", *kept])


PYTHON = Language(
    grammar="python",
    functions=("function_definition",),
    operations=(
        "binary_operator",
        "augmented_assignment",
        "comparison_operator",
        "boolean_operator",
    ),
    swaps=OPERATORS
    | {"*": "+", "//": "*", "**": "*", "and": "or", "or": "and"}
    | {"is": "is not", "is not": "is", "in": "not in", "not in": "in"},
    numbers=("integer", "float"),
    booleans=("true", "false"),
    text=("string_content",),
    strings=("string",),
    branches=("if_statement", "elif_clause"),
    negation="not ({})",
    calls=("call",),
    opaque=("raise_statement", "assert_statement", "type", "decorator", "format_specifier"),
    rejected=r"^(E +)?(Syntax|Indentation)Error",
    empty_body=_empty_body,
)


class Python(Toolchain):
    languages: ClassVar = {".py": PYTHON}
    framework = Pytest
    test_modules = r"(^|/)(test_[^/]*|tests?)\.py$|_test\.py$"
    test_helpers = r"(^|/)conftest\.py$"
    hooks = r"(^|/)(conftest\.py|sitecustomize\.py|\.?pytest\.(ini|toml)|tox\.ini)$"
    settings = (
        rf"{hooks}|(^|/)(usercustomize\.py|noxfile\.py|setup\.cfg|pyproject\.toml|\.coveragerc)$"
        # These would stand in for the runner under `python -m`.
        r"|^(_?pytest|unittest)(\.py$|/)"
    )
    build_files = r"^(setup|noxfile)\.py$"
    lockfiles = (
        r"(^|/)((uv|poetry|pdm|Pipfile|pixi)\.lock|pylock[^/]*\.toml"
        r"|(requirements|constraints)[^/]*\.txt|requirements/[^/]*\.txt)$"
    )
    generated = r"(^|/)alembic/versions/|(_pb2(_grpc)?|(^|/)_version)\.py$"
    programs = r"python[\d.]*|pypy3?|uv"
    shims = ("pytest", "py.test", "python", "python3")
    manifests = ("pyproject.toml", "requirements*.txt", "Pipfile")
    has_sensors = True
    spelling = Spelling(
        null="None",
        true="True",
        false="False",
        returns="assert {call} == {value}",
        raises="with pytest.raises({error}): {call}",
    )

    statement_starts = staticmethod(statement_starts)
    broad_handlers = staticmethod(broad_handlers)
    without_other_tests = staticmethod(without_other_tests)
    declared_tests = staticmethod(declared_tests)
    slots_for_tests = staticmethod(docstrings)
    keeps_the_tests = staticmethod(keeps_the_tests)
    judges_by = staticmethod(judges_by)
    expectations = staticmethod(expectations)

    def guess_checks(self, project: Folder) -> Iterator[Guess]:
        has, says = project.has, project.says
        launcher = next(
            (f"{tool} run " for tool in ("uv", "poetry", "pdm") if has(f"{tool}.lock")), ""
        )
        # The project's own environment needs no activating. A lock file's tool keeps it current.
        own = (f"{name}/bin/" for name in (".venv", "venv") if has(f"{name}/bin/python"))
        launcher = launcher or next(own, "")
        settings = ("pyproject.toml", "setup.cfg", "tox.ini")
        if not launcher and (says("tox.ini", r"^\[testenv") or has("tox.toml")):
            yield Guess("tox -e py", "the project has settings for tox")
        if has("pytest.ini", "conftest.py") or any(says(name, r"^\[.*pytest") for name in settings):
            yield Guess(f"{launcher}pytest -q", "the project has settings for pytest")
        elif has("manage.py"):
            yield Guess(f"{launcher}python manage.py test", "it is a Django project")
        elif has("test_*.py", "test*/**/test_*.py", "*/tests/test_*.py", "tests/*_test.py"):
            yield Guess(f"{launcher}pytest -q", "it has Python tests")

    def ci_set_up(self, project: Folder, check: str) -> Iterator[Installer | str]:
        runners = list(dict.fromkeys(re.findall(r"\b(?:pytest|tox|nox)\b", check)))
        is_package = project.has("setup.py") or project.says(
            "pyproject.toml", r"^\[(project|build-system)]"
        )
        if not (is_package or runners or "python" in check or any(self.guess_checks(project))):
            return
        yield Installer("python", "v6", "3.12", ".python-version")
        for tool, verb in (("uv", "sync"), ("poetry", "install"), ("pdm", "install")):
            if project.has(f"{tool}.lock"):
                yield f"pipx install {tool} && {tool} {verb}"
                return
        if not runners and any("pytest" in guess.command for guess in self.guess_checks(project)):
            runners = ["pytest"]
        # pip only warns of an extra that the project lacks.
        words = ["-e", ".[test,tests,dev]"] if is_package else []
        for path in sorted(project.path.glob("requirements*.txt")):
            words += ["-r", path.name] if re.fullmatch(r"[\w.-]+", path.name) else []
        pip = "pip"
        if own := re.search(r"(?<![\w/])\.?venv(?=/bin/)", check):
            yield f"python -m venv {own[0]}"
            pip = f"{own[0]}/bin/pip"
        if words or runners:
            yield shlex.join([pip, "install", *words, *runners])

    def may_hold_tests(self, code: bytes) -> bool:
        return b">>> " in code

    def lines_of_test(self, test: TestId, source: Source) -> range | None:
        """With its decorators."""
        if not (lines := super().lines_of_test(test, source)):
            return None
        start = next(f.span[0] for f in source.outermost if f.lines == lines)
        return range(source.text.count("\n", 0, start) + 1, lines.stop)

    def is_for_elsewhere(self, function: SgNode) -> bool:
        conditions = (outer.field("condition") for outer in function.ancestors())
        return any(_WHERE_IT_RUNS.search(each.text()) for each in conditions if each)

    def is_a_tool(self, path: str, source: Source, project: Collection[str]) -> bool:
        packages = {name.removesuffix("/__init__.py") for name in project if "/__init__." in name}
        packages = {name for name in packages if not re.search(r"(^|/)tests?(/|$)", name)}
        is_apart = bool(packages) and not path.startswith(tuple(f"{name}/" for name in packages))
        return is_apart and bool(re.search(r"^if __name__ == ", source.text, re.M))

    def is_fooled(self, actual: str, expected: str, stated: list[object], *, is_far: bool) -> str:
        module = "__import__('greenproof_guest.expecting').expecting"
        return f"{module}.is_fooled(({actual}), ({expected}), {is_far}, {stated!a})"

    def only_adds_fixtures(self, path: str, old: bytes, new: bytes) -> bool | None:
        return only_adds_fixtures(old, new) if re.search(self.test_helpers, path) else None

    def what_steers_tests(self, name: str, text: str, command: str | None) -> object:
        if name == "pyproject.toml":
            return _of_pyproject(text, command is None or bool(direct_words(command)))
        if command and direct_words(command) and name in ("tox.ini", "noxfile.py", "Makefile"):
            return None if name in command or re.search(r"\[(pytest\]|coverage:)", text) else ""
        return None

    def uses_the_source(self, test_code: str, modules: set[str]) -> bool:
        imports = re.findall(r"^\s*(?:from|import)\s+\.*(\w+)", test_code, re.M)
        return not modules.isdisjoint(imports) or "subprocess" in imports


def _of_pyproject(text: str, only_pytest: bool) -> object:
    tables = tomllib.loads(text)
    tools = tables.get("tool", {})
    if only_pytest:
        return trimmed(tools, _OTHER_TOOLS), tables.get("project", {}).get("entry-points")
    poetry = {"poetry": trimmed(tools.get("poetry", {}))}
    return tables | {"project": trimmed(tables.get("project", {})), "tool": tools | poetry}
