"""Telling a conftest.py that only gained fixtures from one that changes how tests run."""

import ast


def only_adds_fixtures(old: bytes, new: bytes) -> bool:
    """Whether all that is new is imports, helpers and fixtures that a test must ask for."""
    try:
        before, after = ast.parse(old).body, ast.parse(new).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    kept = set(map(ast.dump, before))
    names = {node.name for node in before if isinstance(node, ast.FunctionDef)}
    added = [node for node in after if ast.dump(node) not in kept]
    return kept <= set(map(ast.dump, after)) and all(_is_inert(node, names) for node in added)


def _is_inert(node: ast.stmt, taken: set[str]) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        decorators = " ".join(map(ast.unparse, node.decorator_list))
        acts = (
            node.name.startswith("pytest_") or "autouse" in decorators or "hookimpl" in decorators
        )
        return not acts and node.name not in taken
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom)
