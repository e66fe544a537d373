"""What `--forbid` names: an opcode, or the target of a custom call.

Any text can be a target, so a misspelt opcode would be a guard that never fails. A name is taken
for a target only if it cannot be mistaken for an opcode, or is written as `custom-call:NAME`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from hloscope.errors import HloError
from hloscope.frameworks import scope_and_operation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL, OPCODES
from hloscope.ir.walks import all_instructions, distinct_instructions, op_name_of
from hloscope.reports.check.callbacks import is_callback
from hloscope.wording import did_you_mean

_PREFIX = "custom-call:"
_LIKE_AN_OPCODE = re.compile(r"[a-z0-9-]*")
_SURELY_A_TARGET = re.compile(rf"{_PREFIX}.+|_.*\w.*|.*[$*].*|\w+_custom_call|TopK")
_DIALECT = re.compile(r"^(?:stablehlo|mhlo)\.")
_POSSIBLY_A_TARGET = re.compile(r"[\w.-]+")
_LEAST_LIKENESS = 0.75


def forbidden_name(name: str) -> str:
    """Return `name`, or raise `HloError` if it is an opcode in another spelling or nearly one."""
    if name in OPCODES:
        return name
    as_opcode = _DIALECT.sub("", name).replace("_", "-")
    if any(fnmatchcase(opcode, as_opcode) for opcode in OPCODES):  # such as `all_*`
        raise _no_opcode(name)
    if not _SURELY_A_TARGET.fullmatch(name):
        from difflib import get_close_matches  # `check` should start quickly

        is_near = get_close_matches(_letters(name), map(_letters, OPCODES), 1, _LEAST_LIKENESS)
        if is_near or not _POSSIBLY_A_TARGET.fullmatch(name):
            raise _no_opcode(name)
    return name


def forbidden_calls(name: str, module: Module) -> list[Instruction]:
    """Return the calls that a name stands for, which is not that of an opcode.

    A name also stands for the targets that go on with `$`, since that is what a shell leaves of
    an unquoted `__cublas$gemm`. One that is spelt as opcodes are must stand for some.
    """
    pattern = name.removeprefix(_PREFIX)

    def matches(target: str) -> bool:
        return target == pattern or fnmatchcase(target, pattern) or target.startswith(f"{pattern}$")

    found = [each for each in all_instructions(module) if any(map(matches, _names_of(each)))]
    if not found and _LIKE_AN_OPCODE.fullmatch(name):
        raise _no_opcode(name)
    return found


def _names_of(instruction: Instruction) -> Iterator[str]:
    """Yield a call's target. A callback has none on a TPU, so it also goes by JAX's names."""
    if instruction.opcode is CUSTOM_CALL:
        yield instruction.custom_call_target or ""
    if is_callback(instruction):
        yield "host_callback"
        yield scope_and_operation(op_name_of(instruction))[1]


def targets_in(module: Module) -> list[str]:
    """Return the targets of a module's custom calls, in alphabetical order."""
    calls = (each for each in distinct_instructions(module) if each.opcode is CUSTOM_CALL)
    return sorted({each.custom_call_target or "" for each in calls})


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:200].lower())


def _no_opcode(name: str) -> HloError:
    nearest = did_you_mean(name.lower(), OPCODES, prefix="")
    return HloError(
        f"{name!r} is not an opcode.{nearest} For a custom call's target, write {_PREFIX}TARGET."
    )
