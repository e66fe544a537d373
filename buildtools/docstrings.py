"""Puts docstrings back into the C that mypyc generates, for `help` and for notebooks.

mypyc drops them, and leaves a place for each: beside a function's signature, and in a property's
entry. Modules and classes get theirs once the module has run.
"""

import ast
import re
from collections.abc import Callable

# The C of each module ends with its definition.
_MODULE = re.compile(r'^static struct PyModuleDef \w+ = \{\s+\w+,\s+"([\w.]+)",', re.MULTILINE)
_HAS_RUN = re.compile(r"_top_level__\(\);\s+if \(result == 2\)\s+goto fail;\n")
_TABLE = re.compile(
    r"^static Py(?:Method|GetSet)Def (\w+)_(?:methods|getseters)\[\] = \{$.*?^\};$",
    re.MULTILINE | re.DOTALL,
)
_FUNCTION = re.compile(r'(\{"(\w+)",[^{]*?PyDoc_STR\()(?:NULL|(".*?\\n--\\n\\n"))(?=\))')
_PROPERTY = re.compile(r'(\{"(\w+)",\s+\(getter\)\w+,\s+(?:NULL|\(setter\)\w+),\s+)NULL')
_CLASS = 'PyDict_GetItemString(PyModule_GetDict(module), "{}")'


def with_docstrings(c_text: str, source_of: Callable[[str], str]) -> str:
    """Return the C text with docstrings. `source_of` gives the Python of a module, by its name."""
    parts, end = [], 0
    for found in _MODULE.finditer(c_text):
        parts.append(_documented(c_text[end : found.end()], ast.parse(source_of(found[1]))))
        end = found.end()
    return "".join([*parts, c_text[end:]])


def _documented(c_text: str, module: ast.Module) -> str:
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}

    def documented_table(table: re.Match[str]) -> str:
        owner = module if table[1].endswith("module") else classes.get(table[1].split("___")[-1])
        texts = _docstrings(owner) if owner else {}
        text = _FUNCTION.sub(lambda m: f"{m[1]}{m[3] or ''} {_c(texts.get(m[2], ''))}", table[0])
        return _PROPERTY.sub(lambda m: m[1] + _c(texts.get(m[2], "")), text)

    lines = []
    documented: list[ast.Module | ast.ClassDef] = [module, *classes.values()]
    for node in documented:
        if text := ast.get_docstring(node):
            # Despite its name, this sets the `__doc__` of any object.
            owner = _CLASS.format(node.name) if isinstance(node, ast.ClassDef) else "module"
            lines.append(f"    if (PyModule_SetDocString({owner}, {_c(text)}) < 0) goto fail;\n")
    c_text = _HAS_RUN.sub(lambda m: m[0] + "".join(lines), c_text)
    return _TABLE.sub(documented_table, c_text)


def _docstrings(owner: ast.Module | ast.ClassDef) -> dict[str, str]:
    functions = (node for node in owner.body if isinstance(node, ast.FunctionDef))
    return {node.name: text for node in functions if (text := ast.get_docstring(node))}


def _c(text: str) -> str:
    """Return a C string literal. Octal escapes leave no quote, newline or trigraph to trip on."""
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'
