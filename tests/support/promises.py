"""Compares two listings of the public surface, and says what the newer one takes away.

A line holds several promises, such as one for each JSON key or parameter. So a line may
gain a key, a choice, an optional parameter or an accepted type, and still break none.
"""

import ast
import re
from collections import Counter
from itertools import zip_longest


def broken_promises(old_lines, new_lines):
    """What a program may rely on under `old_lines`, and may not under `new_lines`."""
    # Promises are counted, since two classes may have the same name.
    return list(Counter(_promises(old_lines)) - Counter(_promises(new_lines)))


def _promises(lines):
    section = owner = None
    for line in filter(None, lines):
        if line.startswith("# "):
            section = line
        elif line.startswith(" "):
            yield from (f"{owner}: {each}" for each in _MEMBERS[section](line.strip()))
        else:
            owner, promises = _OWNERS[section](line)
            yield from (f"{owner}: {each}" for each in promises)


def _python_owner(line):
    """A class is known by its bare name, so that one which was only returned can be exported."""
    match = re.fullmatch(r"class ([\w.]+\.)?(\w+)(?: of [\w.]+)?(?:\((.*)\))?", line)
    if match is None:
        return "function", _python_member(line)
    package, name, bases = match.groups()
    promises = ["exists", *(f"is a {base}" for base in bases.split(", "))] if bases else ["exists"]
    return name, [*promises, f"is {package}{name}"] if package else promises


def _python_member(line):
    match = re.fullmatch(r"([\w.]+|\(new\))(\(.*\) -> .*)", line)
    if match is None:
        return sorted({line, line.partition(":")[0]})  # so that a bare attribute may gain a type
    name, function = match[1], ast.parse(f"def f{match[2]}: ...").body[0]
    return [f"{name}() {promise}" for promise in _signature(function)]


def _signature(function):
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*zip_longest(reversed(positional), reversed(arguments.defaults))][::-1]
    defaults += zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    yield f"returns {ast.unparse(function.returns)}"
    yield f"requires only {[each.arg for each, default in defaults if default is None]}"
    yield from (f"takes {each.arg} at {number}" for number, each in enumerate(positional))
    yield from (f"takes *{each.arg}" for each in (arguments.vararg, arguments.kwarg) if each)
    for parameter, default in defaults:
        if default is not None:
            yield f"has {parameter.arg}={ast.unparse(default)}"
        for accepted in ast.unparse(parameter.annotation).split(" | "):
            yield f"accepts {accepted} for {parameter.arg}"


def _command(line):
    _, name, *arguments = line.split()
    required = [word for word in arguments if not word.startswith("[")]
    taken = [f"takes {word.strip('[]')} at {number}" for number, word in enumerate(arguments)]
    return f"hloscope {name}", [f"requires only {required}", *taken]


def _flag(line):
    names, _, values = line.partition("=")
    return [f"{name} {value}".strip() for name in names.split("/") for value in values.split("|")]


def _keys(line):
    path, _, keys = line.partition(":")
    return [path, *(f"{path} has {key}" for key in keys.split())]


_OWNERS = {
    "# Python": _python_owner,
    "# Commands": _command,
    "# JSON keys": lambda line: (line, ["prints JSON"]),
}
_MEMBERS = {"# Python": _python_member, "# Commands": _flag, "# JSON keys": _keys}
