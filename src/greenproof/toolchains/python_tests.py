"""Reading Python's tests and conftest.py files."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from ast_grep_py import SgNode

from greenproof.toolchains.base import Declared, Expectation, Slot
from greenproof.toolchains.source import Source, lines_of, name_of, span_of

_ASSERTS = re.compile(r"\bassert_?((List|Dict|Tuple|Sequence|Set)?Equals?|equal|In)$")
_EXAMPLE = re.compile(r">>> .*(?:\n[ \t]*\S.*)*")
# A comparison inside only these must hold for its assertion to.
_DEMANDING = re.compile(r"parenthesized_expression|generator_expression|and|all")


def only_adds_fixtures(old: bytes, new: bytes) -> bool:
    """Whether all that is new is imports, helpers and fixtures that a test must ask for."""
    if not ((was := _parsed(old)) and (now := _parsed(new))):
        return False
    before, after = was.body, now.body
    kept = set(map(ast.dump, before))
    names = {node.name for node in before if isinstance(node, ast.FunctionDef)}
    added = [node for node in after if ast.dump(node) not in kept]
    return kept <= set(map(ast.dump, after)) and all(_is_inert(node, names) for node in added)


def keeps_the_tests(old: bytes, new: bytes) -> bool:
    if not ((was := _parsed(old)) and (now := _parsed(new))):
        return False
    imports = (ast.Import, ast.ImportFrom)
    before, after = ([n for n in tree.body if not isinstance(n, imports)] for tree in (was, now))
    kept, names = (
        list(map(ast.dump, before)),
        {n.id for n in ast.walk(was) if isinstance(n, ast.Name)},
    )
    names |= {node.name for node in before if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    rest = [
        ast.dump(node) for node in after if ast.dump(node) in kept or not _is_inert(node, names)
    ]
    return rest == kept and set(_imports(now)) <= set(_imports(was))


def _is_inert(node: ast.stmt, taken: set[str]) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        decorators = " ".join(map(ast.unparse, node.decorator_list))
        acts = (
            node.name.startswith("pytest_") or "autouse" in decorators or "hookimpl" in decorators
        )
        return not acts and node.name not in taken
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom)


def without_other_tests(source: bytes, function: str) -> bytes:
    """Its lines, but for empty ones. Not its syntax tree, which differs between Pythons."""
    if not (tree := _parsed(source)):
        return source
    body = tree.body
    dropped = set[int]()
    for node in (n for top in body for n in (top.body if isinstance(top, ast.ClassDef) else [top])):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        is_fixture = any("fixture" in ast.unparse(d) for d in node.decorator_list)
        is_called = source.count(node.name.encode() + b"(") > 1
        if node.name.startswith("test") and node.name != function and not (is_fixture or is_called):
            first = min(part.lineno for part in (node, *node.decorator_list))
            dropped.update(range(first, (node.end_lineno or first) + 1))
    lines = enumerate(source.splitlines(), 1)
    return b"\n".join(line for number, line in lines if number not in dropped and line.strip())


def declared_tests(code: bytes) -> list[Declared]:
    """A decorator, a mark for the file or a condition may keep a test from running on purpose."""

    def within(body: list[ast.stmt], scope: str) -> Iterator[Declared]:
        for node in body:
            marks = map(ast.unparse, getattr(node, "decorator_list", ()))
            if not all("parametrize(" in mark and "marks=" not in mark for mark in marks):
                continue
            if isinstance(node, ast.ClassDef):
                yield from within(node.body, f"{scope}{node.name}::")
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                is_test = node.name.startswith("test_") or (not scope and _is_misnamed(node))
                if is_test and node.name not in used:
                    yield Declared(scope + node.name, node.lineno, ast.dump(node))
                # One that is indented by mistake lies inside the test before it.
                yield from within(node.body, f"{scope}{node.name}::")

    if re.search(rb"\b(pytestmark|__test__|load_tests)\b", code) or not (tree := _parsed(code)):
        return []
    # One that other code names is a helper.
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    return list(within(tree.body, ""))


def _is_misnamed(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """With no parameters it is no helper, and it asserts as a test does."""
    is_hook = re.match(r"_|set_?up|tear_?down|pytest_|test|main$", function.name, re.IGNORECASE)
    asserts = any(isinstance(node, ast.Assert) for node in function.body)
    return asserts and not (is_hook or ast.unparse(function.args))


def judges_by(helper: str, test_code: str, modules: set[str]) -> bool:
    """Whether a test file takes nothing from the module but verdicts and constants."""
    if not (tree := _parsed(test_code)):
        return False
    imported = dict(_imports(tree))
    own = {name for name, origin in imported.items() if helper in origin.split(".")}

    def uses(node: ast.AST, names: set[str]) -> bool:
        return any(isinstance(part, ast.Name) and part.id in names for part in ast.walk(node))

    verdicts = {id(call) for call in _verdicts(tree) if len(call.args) >= 2}
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    others = {name for name, origin in imported.items() if modules & {*origin.split(".")}} - own
    tests = [
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and uses(node, own)
    ]
    return (
        bool(tests)
        and all(uses(test, others) for test in tests)
        and all(id(call) in verdicts for call in calls if uses(call.func, own))
    )


def _imports(tree: ast.AST) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                origin = f"{getattr(node, 'module', None) or ''}.{alias.name}"
                yield alias.asname or alias.name.partition(".")[0], origin


def _verdicts(tree: ast.AST) -> Iterator[ast.Call]:
    """Calls that are a whole assertion, or a statement that may hold one."""
    for node in ast.walk(tree):
        value = node.test if isinstance(node, ast.Assert) else getattr(node, "value", None)
        if isinstance(node, ast.Assert | ast.Expr) and isinstance(value, ast.Call):
            yield value
            is_unittests = getattr(value.func, "attr", "") == "assertTrue"
            yield from (arg for arg in value.args if is_unittests and isinstance(arg, ast.Call))


def _parsed(code: str | bytes) -> ast.Module | None:
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(code)
    return None


def expectations(source: Source) -> Iterator[Expectation]:
    for node in source.find("comparison_operator", "call"):
        first, *rest = node.named_children()
        if node.kind() == "call":
            how, sides = first.text(), rest[-1].named_children()[:2]
            is_asserted = bool(_ASSERTS.search(how))
        else:
            how, sides = node.children()[1].kind(), [first, *rest]
            around = (_word_for(outer) for outer in node.ancestors())
            holder = next(word for word in around if not _DEMANDING.fullmatch(word))
            is_asserted = how in ("==", "in") and holder == "assert_statement"
        if is_asserted and len(sides) == 2:
            is_equality = not how.lower().endswith("in")
            yield Expectation(sides[not is_equality], sides[is_equality], is_equality)


def _word_for(node: SgNode) -> str:
    part = {"boolean_operator": "operator", "call": "function"}.get(node.kind())
    named = node.field(part) if part else None
    return named.text() if named else node.kind()


def docstrings(source: Source) -> Iterator[Slot]:
    """Where each definition has one, or would."""
    for owner in source.find("module", "class_definition", "function_definition"):
        body = (owner.field("body") or owner).named_children()
        if not (first := next((node for node in body if node.kind() != "comment"), None)):
            continue
        key = (*filter(None, map(name_of, (*reversed(owner.ancestors()), owner))), "docstring")
        start, before = span_of(first)[0], source.lines[lines_of(first)[0] - 1]
        if source.is_prose_or_test(first):
            yield Slot(key, span_of(first), "\n".join(_EXAMPLE.findall(first.text())), is_doc=True)
        else:
            indent = before[: first.range().start.column]
            separator = "; " if indent.strip() else f"\n{indent}"
            yield Slot(key, (start, start), is_doc=True, separator=separator)
