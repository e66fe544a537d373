"""`first_non_finite`: where a NaN or an infinity begins. It takes at most three compilations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, PARAMETER
from hloscope.jax.arrays import widened
from hloscope.jax.running import Program
from hloscope.jax.search.capture import Snapshot, capture
from hloscope.jax.search.describing import observation
from hloscope.jax.search.findings import NonFinite
from hloscope.jax.search.origins import REAL, Origin, Origins, is_input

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
    program = Program(module, device, compiler_options)
    arguments, entry = program.arguments(arrays), program.portable.module.entry
    inputs = dict(zip(entry.parameters, arguments, strict=True))
    finite = {each for each, values in inputs.items() if not _non_finite(values).any()}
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
