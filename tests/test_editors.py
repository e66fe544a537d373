"""Editors and `help` see the names, types and docstrings of the install, compiled or not."""

import ast
import importlib
import inspect
import textwrap

import jedi
import pytest
from support import surface

from buildtools.stubs import stub_of

OPENING = "import hloscope\nmodule = hloscope.load('step.hlo')\n"


def completions(code):
    script = jedi.Script(OPENING + code, environment=jedi.InterpreterEnvironment())
    return {each.name: each for each in script.complete()}


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("module.entry.root.", "replace_all_uses_with"),
        ("module.entry.root.operands[0].shape.", "subshape"),
        ("hloscope.Liveness(module).", "is_live"),
        ("hloscope.LiveRanges(module).dataflow.values[0].", "uses"),
        ("hloscope.Builder(module.entry).", "dot"),
        ("hloscope.memory(module).", "peak_bytes"),
        ("hloscope.", "Finding"),
    ],
)
def test_jedi_completes(code, name):
    found = completions(code)[name]
    assert found.type == "statement" or found.docstring(raw=True)


def public_definitions():
    """Each exported function and class, and each public method, with its object at run time."""
    for module, name in surface.exported():
        value = getattr(importlib.import_module(module), name)
        _, node = surface.definition(value.__module__, value.__name__)
        yield name, node, value
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                yield f"{name}.{member.name}", member, getattr(value, member.name)


def test_help_shows_the_docstring_of_every_public_name():
    undocumented = [
        name
        for name, node, value in public_definitions()
        if not inspect.getdoc(value) or ast.get_docstring(node) not in (None, inspect.getdoc(value))
    ]
    assert undocumented == []


def test_stubs_give_every_public_attribute_a_type():
    untyped = []
    for module, name in surface.exported():
        home, node = surface.definition(module, name) or (None, None)
        if isinstance(node, ast.ClassDef):
            (stub, _) = ast.parse(stub_of(ast.unparse(node))).body
            members = surface.members_of(home, stub)
            untyped += [f"{name}.{each}" for each in members if "Incomplete" in each]
    assert untyped == []


def test_a_stub_keeps_declarations_and_docstrings():
    source = '''
        class Table:
            def __init__(self, size: int) -> None:
                self._rows = []
                with paused():
                    self.size: Final = size
                    """How many rows."""
                self.name = str(size)

            @overload
            def get(self, key: int) -> int: ...
            def get(self, key):
                """One row."""
                return self._rows[key]

        register(Table)
    '''
    expected = '''
        class Table:
            name: Incomplete
            size: Final[int]
            """How many rows."""

            def __init__(self, size: int) -> None: ...
            @overload
            def get(self, key: int) -> int:
                """One row."""

        from _typeshed import Incomplete
    '''
    stub = stub_of(textwrap.dedent(source))
    assert ast.dump(ast.parse(stub)) == ast.dump(ast.parse(textwrap.dedent(expected)))
