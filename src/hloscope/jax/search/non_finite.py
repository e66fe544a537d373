"""`first_non_finite`: where a NaN or an infinity begins. It takes at most four compilations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, PARAMETER
from hloscope.jax.arrays import is_inexact, widened
from hloscope.jax.operations import MOVES
from hloscope.jax.running import Program
from hloscope.jax.search.capture import Snapshot, capture
from hloscope.jax.search.describing import observation
from hloscope.jax.search.findings import NonFinite
from hloscope.jax.search.graph import execution_order, is_computed
from hloscope.jax.search.origins import REAL, Origin, Origins, is_input
from hloscope.jax.search.tape import Tape, fitting_whole

_FEWEST_SURVEYED = 50
_HIDDEN = (
    "With its values watched, the module's result is finite, so this is only where the NaN or "
    "infinity comes out. XLA makes it by fusing or rewriting the instructions before."
)
_ONLY_WATCHED = "It does so only while values are watched: XLA otherwise optimizes it away."
_UNSTEADY = "The values shown are from another run, which XLA optimized so that this one is finite."


def first_non_finite(
    module: object,
    *arrays: object,
    strict: bool = False,
    device: object = None,
    compiler_options: Mapping[str, object] | None = None,
) -> NonFinite | None:
    """Run a module as `run` does, and return where its first NaN or infinity begins, if any does.

    If the result is not finite, this is the earliest element that led to that. Otherwise it is the
    earliest that an argument held or an instruction made. An infinite constant, such as a mask,
    counts only if nothing else explains the result. With `strict`, it is simply the first element
    of any instruction that is not finite.
    """
    program = Program(module, device, compiler_options, arrays)
    execution_order(program.portable)  # it refuses what cannot be searched
    arguments, entry = program.arguments(arrays), program.portable.module.entry
    inputs = dict(zip(entry.parameters, arguments, strict=True))
    finite = {each for each, values in inputs.items() if not _non_finite(values).any()}
    finite |= _surveyed_as_finite(program, arguments)
    results = program.results(arguments)
    spoiled = [number for number, values in enumerate(results) if _non_finite(values).any()]
    probe = Origins(program.portable, finite, anywhere=strict or not spoiled, strict=strict)
    last_tick, *tags = map(int, program.compile(probe.write())(arguments))
    first, nan, infinity = (probe.decode(last_tick, tag) for tag in tags)

    if nan is not None and infinity is not None and is_input(infinity):
        infinity = None  # it may be a mask that is only handed on
    reaching = min(filter(None, (nan, infinity)), default=None)
    first = first if first is not None and first.rank == REAL else None
    if spoiled and reaching is None and not (strict and first):
        values, target = results[spoiled[0]], entry.root.operand(spoiled[0])
        element, notes = int(_non_finite(values).argmax()), [_HIDDEN]
        return _finding(program, target, element, Snapshot(values, [], []), True, notes)

    origin = first if strict else reaching or first
    if origin is None:
        return None
    if origin.instruction in inputs:
        seen = Snapshot(import_module("numpy").asarray(inputs[origin.instruction]), [], [])
    else:
        seen = capture(program, arguments, origin.instruction, origin.tick)
    reaches = any(_is_same_run(origin, each) for each in (nan, infinity))
    notes = [_ONLY_WATCHED] if reaches and not spoiled else []
    notes += [] if _non_finite(seen.value).flat[origin.element] else [_UNSTEADY]
    found = _finding(program, origin.instruction, origin.element, seen, reaches, notes)
    return found if origin.rank == REAL else replace(found, cause="constant")


def _surveyed_as_finite(program: Program, arguments: list[Any]) -> set[Instruction]:
    """Return values of a large entry that need no tags. Fetching one compiles ten times as fast."""
    entry = program.portable.module.entry
    whole = fitting_whole(x for x in entry.instructions if is_inexact(x.shape) and _is_new(x))
    if len(whole) < _FEWEST_SURVEYED:
        return set()
    survey = program.compile(Tape(program.portable, [], 0, whole).write())
    values = survey([import_module("numpy").zeros(0, "int64"), *arguments])[3:]
    return {x for x, found in zip(whole, values, strict=False) if not _non_finite(found).any()}


def _is_new(value: Instruction) -> bool:
    return is_computed(value) and value.opcode not in MOVES and value.opcode is not PARAMETER


def _non_finite(values: Any) -> Any:
    numpy = import_module("numpy")
    return ~numpy.isfinite(widened(numpy.asarray(values)))


def _is_same_run(origin: Origin, other: Origin | None) -> bool:
    return other is not None and (other.instruction, other.tick) == (
        origin.instruction,
        origin.tick,
    )


def _finding(
    program: Program,
    target: Instruction,
    element: int,
    seen: Snapshot,
    reaches_result: bool,
    notes: list[str],
) -> NonFinite:
    opcode = program.portable.places[target].instruction.opcode
    return NonFinite(
        **vars(observation(program.portable, target, element, seen)),
        cause="input" if opcode is PARAMETER else "constant" if opcode is CONSTANT else "computed",
        count=int(_non_finite(seen.value).sum()),
        reaches_result=reaches_result,
        notes=tuple(notes),
    )
