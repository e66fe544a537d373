"""Writes the stub of a module: its source, with each function cut down to its docstring.

Editors cannot look inside a compiled module, but they prefer a stub that lies beside it. mypy's
`stubgen` would do, but it loses the docstrings of fields and the types of inferred constants.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise

_KEPT = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.If)


def stub_of(source: str) -> str:
    """Return the text of the `.pyi` file for this source."""
    module = ast.parse(source)
    module.body = _declarations(module.body)
    return f"{ast.unparse(module)}\nfrom _typeshed import Incomplete\n"


def _declarations(body: list[ast.stmt]) -> list[ast.stmt]:
    declared: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.FunctionDef):
            if node.name == "__init__":
                declared += _attributes(node)
            declared += _without_body(node, declared)
        elif isinstance(node, ast.ClassDef):
            node.body = _declarations(node.body)
            declared.append(node)
        elif isinstance(node, _KEPT) or _is_docstring(node):
            declared.append(node)
    return declared


def _without_body(function: ast.FunctionDef, earlier: list[ast.stmt]) -> list[ast.stmt]:
    """A stub leaves out the function that implements overloads, so they get its docstring."""
    function.body = [*filter(_is_docstring, function.body[:1])] or [ast.Expr(ast.Constant(...))]
    functions = (node for node in earlier if isinstance(node, ast.FunctionDef))
    overloads = [node for node in functions if node.name == function.name and _is_overload(node)]
    if _is_overload(function) or not overloads:
        return [function]
    for node in overloads:
        node.body = function.body
    return []


def _attributes(initializer: ast.FunctionDef) -> Iterator[ast.stmt]:
    """Declare each public attribute that `__init__` sets, with the docstring below it."""
    signature = initializer.args
    names = (node for node in ast.walk(initializer) if isinstance(node, ast.Name))
    rebound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    arguments = (*signature.args, *signature.kwonlyargs)
    parameters = {each.arg: each.annotation for each in arguments if each.arg not in rebound}
    blocks = (n for n in ast.walk(initializer) if isinstance(n, ast.FunctionDef | ast.With))
    statements = [node for block in blocks for node in block.body]
    for node, following in pairwise([*statements, ast.Pass()]):
        match node:
            case ast.AnnAssign(ast.Attribute(ast.Name("self"), name), annotation, value):
                written = ast.unparse(annotation)
            case ast.Assign([ast.Attribute(ast.Name("self"), name)], value):
                written = "{}"
            case _:
                continue
        if name.startswith("_"):
            continue
        # Without a type of its own, an attribute has that of the parameter which it stores.
        stored = parameters.get(value.id) if isinstance(value, ast.Name) else None
        inferred = ast.unparse(stored) if stored else "Incomplete"
        written = {"{}": inferred, "Final": f"Final[{inferred}]"}.get(written, written)
        yield from ast.parse(f"{name}: {written}").body
        yield from filter(_is_docstring, [following])


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_overload(function: ast.FunctionDef) -> bool:
    return "overload" in map(ast.unparse, function.decorator_list)
