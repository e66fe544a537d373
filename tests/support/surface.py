"""Everything that users may rely on, as lines of text: names, flags and JSON keys.

Python names are read from the source, since compiled functions have no signatures to inspect.
"""

import ast
import dataclasses
import functools
import importlib
import re
import typing
from pathlib import Path

import click

import hloscope
from hloscope.cli.main import main

PACKAGE = Path(hloscope.__file__).parent

# Users get the objects of the other classes from hloscope, so their constructors may change.
CONSTRUCTED = {"Module", "Computation", "Position", "Use", "DomainMetadata", "ShardingMetadata"}
CONSTRUCTED |= {"Builder", "Reachability"}

# Of these classes users may rely only on some members. The rest are for the package's own layers.
PARTLY_PUBLIC = {
    "DumpedModule": "id label name passes size stage stages",
    "Opcode": "name arity call_context is_commutative is_elementwise is_known",
    "Origin": "file stage platform",
    "Stage": "name files size platform step pipeline pass_name load",
    "StoredFile": "name read",
}


@functools.cache
def _tree(module):
    path = PACKAGE.joinpath(*module.split(".")[1:])
    files = (path / "__init__.pyi", path / "__init__.py", path.with_suffix(".py"))
    return ast.parse(next(filter(Path.exists, files)).read_text(encoding="utf-8"))


def definition(module, name):
    """The module and the node that define a name, or `None` if it is not the package's own."""
    for node in _tree(module).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return module, node
    for node in ast.walk(_tree(module)):
        if isinstance(node, ast.ImportFrom) and node.module:
            source = f"{module}.{node.module}" if node.level else node.module
            if source.startswith("hloscope") and name in (alias.name for alias in node.names):
                return definition(source, name)
    return None


def exported():
    """Each public name, as `(module, name)`. The public modules stand for their contents."""
    modules = ("hloscope.edits", "hloscope.jax", "hloscope.passes", "hloscope.patterns")
    names = [("hloscope", name) for name in hloscope.__all__ if f"hloscope.{name}" not in modules]
    return names + [(m, name) for m in modules for name in importlib.import_module(m).__all__]


def python_lines():
    """The exported names, and then the classes that are only reached through what they return."""
    lines, seen, pending = [], set(), []
    for module, name in exported():
        own_name = getattr(importlib.import_module(module), name).__name__
        if own_name == name:
            pending.append((f"{module}.{name}", *definition(module, name)))
        else:
            lines.append(f"{module}.{name} = {own_name}")
    seen.update(node for _, _, node in pending)
    for title, module, node in pending:  # grows
        if isinstance(node, ast.FunctionDef):
            lines.append(title + _signature(node))
            results = [node.returns]
        else:
            node = _with_parts(module, node) if node.name == "Builder" else node
            members = members_of(module, node)
            bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
            lines += [f"class {title}{bases}", *(f"    {text}" for text in sorted(members))]
            results = [*node.bases, *members.values()]
        names = {n.id for r in results if r for n in ast.walk(r) if isinstance(n, ast.Name)}
        for home, reached in filter(None, (definition(module, name) for name in sorted(names))):
            if reached not in seen and isinstance(reached, ast.ClassDef):
                seen.add(reached)
                pending.append((f"{reached.name} of {title.split()[-1]}", home, reached))
    return lines


def _with_parts(module, cls):
    """A class with the members of its bases, which only divide its source into files."""
    parts = [(module, cls)]
    for home, part in parts:  # grows
        parts += [definition(home, base.id) for base in part.bases]
    body = [member for _, part in parts for member in part.body]
    return ast.ClassDef(name=cls.name, bases=[], keywords=[], body=body, decorator_list=[])


def _signature(function, *, is_method=False):
    arguments = re.sub(r", _\w+: [^,]*", "", ast.unparse(function.args))
    arguments = arguments.replace(" | Mistake", "")  # which no caller may pass
    if is_method:
        arguments = arguments.partition(", ")[2]
    return f"({arguments}) -> {ast.unparse(function.returns) if function.returns else None}"


def members_of(module, cls):
    """A line for each public member, with the annotation of what it gives."""
    is_constructed = cls.name in CONSTRUCTED or "Analysis" in map(ast.unparse, cls.bases)
    members = {}
    for node in cls.body:
        if isinstance(node, ast.FunctionDef):
            decorators = " ".join(map(ast.unparse, node.decorator_list))
            if ".setter" in decorators:
                members[f"{node.name} = ..."] = None
            elif "property" in decorators:
                members[f"{node.name}: {ast.unparse(node.returns)}"] = node.returns
            elif node.name != "__init__":
                is_method = "staticmethod" not in decorators
                members[node.name + _signature(node, is_method=is_method)] = node.returns
            else:
                members.update(dict.fromkeys(_stored(node)))
                if is_constructed:
                    members["(new)" + _signature(node, is_method=True)] = None
        elif isinstance(node, ast.AnnAssign):
            members[f"{node.target.id}: {ast.unparse(node.annotation)}"] = node.annotation
        elif isinstance(node, ast.Assign):
            members[node.targets[0].id] = None
    return {text: result for text, result in members.items() if _is_public(module, cls, text)}


def _is_public(module, cls, member):
    if cls.name in PARTLY_PUBLIC and not module.startswith("hloscope.reports."):
        return re.match(r"\w*", member)[0] in PARTLY_PUBLIC[cls.name].split()
    return not member.startswith("_")


def _stored(initializer):
    attributes = (node for node in ast.walk(initializer) if isinstance(node, ast.Attribute))
    stored = (node for node in attributes if isinstance(node.ctx, ast.Store))
    return [node.attr for node in stored if ast.unparse(node.value) == "self"]


def commands():
    context = click.Context(main)
    return {name: main.get_command(context, name) for name in main.list_commands(context)}


def usage(name, command):
    """A command with its arguments, and then its flags in alphabetical order."""
    arguments, flags = [], []
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            word = parameter.name.upper() + ("..." if parameter.nargs < 0 else "")
            arguments.append(word if parameter.required else f"[{word}]")
        else:
            choices = "|".join(getattr(parameter.type, "choices", ())) or "VALUE"
            names = "/".join(parameter.opts + parameter.secondary_opts)
            flags.append(names if parameter.is_flag else f"{names}={choices}")
    return [" ".join(["hloscope", name, *arguments]), *(f"    {flag}" for flag in sorted(flags))]


def key_lines(record, path="."):
    """A line for each kind of object in a report's JSON: where it stands, and its keys."""
    hints = typing.get_type_hints(record)
    keys = [field.name for field in dataclasses.fields(record)]
    lines = [f"    {path}: {' '.join(sorted(keys))}"]
    for key in sorted(keys):
        for inner in _records_in(hints[key]):
            lines += key_lines(inner, f"{path.rstrip('.')}.{key}")
    return lines


def _records_in(hint):
    if dataclasses.is_dataclass(hint):
        return [hint]
    return [record for part in typing.get_args(hint) for record in _records_in(part)]
