"""`first_difference`: the first value in which two runs differ."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from hloscope.errors import HloError
from hloscope.formats.jaxlib.live import read_live
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.jax.arrays import widened
from hloscope.jax.hook import apply_pass
from hloscope.jax.running import Program
from hloscope.jax.search.capture import Snapshot, capture
from hloscope.jax.search.describing import observation
from hloscope.jax.search.findings import Difference
from hloscope.jax.search.graph import execution_order, from_outside, inputs_of, is_constant
from hloscope.jax.search.pairing import Pairing
from hloscope.jax.search.scanning import Mismatch, Scan, first_mismatch
from hloscope.jax.search.tolerance import Tolerance

_HIDDEN = (
    "With their values watched, the two runs agree, so this is only where the difference comes "
    "out. XLA makes it by fusing or rewriting the instructions before."
)
_UNPAIRED = (
    "This is where the difference comes out. No instruction before it has a counterpart in the "
    "other module that shows it."
)
_ONLY_WATCHED = "It does so only while values are watched: the results otherwise agree."


def first_difference(
    module: object,
    other: object,
    *arrays: object,
    rtol: float | None = None,
    atol: float | None = None,
    device: object = None,
    compiler_options: object = None,
) -> Difference | None:
    """Run two modules on the same arguments, and return the first value that differs, if any does.

    `other` is a second module, or a pass to run on a copy of `module`. `device` and
    `compiler_options` are as for `run`, and each may be a pair with one for each side. To compare
    two devices or two sets of options, give the same module twice.

    Floats differ if `abs(b - a) > atol + rtol * abs(a)`. By default they allow for the rounding
    of each type, and giving either makes the other 0. NaN equals NaN. Integers must be equal.
    """
    tolerance = Tolerance(rtol, atol)
    devices, options = _for_each(device, "device"), _for_each(compiler_options, "compiler_options")
    mine = Program(module, devices[0], options[0], arrays)
    theirs = Program(_second(mine.original, other), devices[1], options[1], arrays)
    programs = mine, theirs
    _require_same_arguments(mine.is_taken, theirs.is_taken)
    _require_same_signature(mine.portable.module, theirs.portable.module)
    order = {each: number for number, each in enumerate(execution_order(mine.portable))}
    execution_order(theirs.portable)  # it refuses what cannot be searched
    arguments = mine.arguments(arrays)
    results = [program.results(arguments) for program in programs]
    unequal = _unequal(results, tolerance)

    pairing = Pairing(mine.portable.module, theirs.portable.module)
    scan = Scan((mine, theirs), arguments, pairing, tolerance)
    found, in_step, shown = scan.mismatches, scan.in_step, _unequal(scan.results, tolerance)
    ends = [mine.portable.module.entry.root.operand(number) for number in shown]
    reaching = _leading_to(ends, in_step - found.keys())
    aside = pairing.sure & in_step if shown or not unequal else set()
    if candidates := [each for each in found if each in reaching or each in aside]:
        target = min(candidates, key=lambda each: (found[each].ticks[0], order[each]))
        targets, mismatch = (target, pairing.partners[target]), found[target]
        seen = list(map(capture, programs, [arguments] * 2, targets, mismatch.ticks))
        notes = [_ONLY_WATCHED] if target in reaching and not unequal else []
        notes += _unequal_operands(mine, seen, tolerance)
        return _finding(programs, targets, seen, mismatch, target in reaching, notes)
    if not unequal:
        return None
    number = min(unequal)
    ends = [program.portable.module.entry.root.operand(number) for program in programs]
    seen = [Snapshot(each[number], [], []) for each in results]
    note = _UNPAIRED if number in shown else _HIDDEN
    return _finding(programs, ends, seen, unequal[number], True, [note])


def _second(first: Module, other: Any) -> object:
    if not callable(other) or read_live(other) is not None:  # what JAX compiled is callable too
        return other
    return apply_pass(other, first.clone())


def _for_each(given: object, name: str) -> list[object]:
    if not isinstance(given, tuple | list):
        return [given, given]
    if len(given) != 2:
        raise HloError(f"{name} takes one value for both runs or a pair, not {len(given)} values")
    return list(given)


def _require_same_arguments(mine: tuple[bool, ...] | None, theirs: tuple[bool, ...] | None) -> None:
    if mine and theirs and len(mine) == len(theirs) and mine != theirs:
        raise HloError(
            "the two functions use different arguments, and JAX left the others out of their "
            "modules. Give jax.jit keep_unused=True."
        )


def _require_same_signature(first: Module, second: Module) -> None:
    mine, theirs = (
        f"({', '.join(each.shape.without_layout for each in module.entry.parameters)}) -> "
        + module.entry.root.shape.without_layout
        for module in (first, second)
    )
    if mine != theirs:
        raise HloError(
            "the two modules must take and give the same arrays, but one is "
            f"{mine[:300]} and the other {theirs[:300]}"
        )


def _unequal(results: list[list[Any]], tolerance: Tolerance) -> dict[int, Mismatch]:
    """Return how the results differ, by their numbers."""
    return {
        number: mismatch
        for number, pair in enumerate(zip(*results, strict=True))
        if (mismatch := first_mismatch(tolerance, [([0], each.reshape(1, -1)) for each in pair]))
    }


def _unequal_operands(program: Program, seen: list[Snapshot], tolerance: Tolerance) -> list[str]:
    """Return a note if the difference is older than the instruction at which it was found."""
    numpy = import_module("numpy")
    mine, theirs = ([(k, v.ravel()) for k, v in each.operands] for each in seen)
    for operand, values in mine if len(mine) == len(theirs) else ():
        # Sorted, since the other module may hold the same elements in another order.
        sides = [
            values,
            *(v for _, v in theirs if (v.size, v.dtype) == (values.size, values.dtype)),
        ]
        own, *others = (numpy.sort(widened(v)).astype(v.dtype)[None] for v in sides)
        is_unequal = others and all(tolerance.differing(own, other).any() for other in others)
        if is_unequal and not is_constant(operand):
            name = program.portable.places[from_outside(operand)].instruction.name
            return [f"The second has no operand equal to %{name}, so the cause may lie earlier."]
    return []


def _leading_to(ends: list[Instruction], equal: set[Instruction]) -> set[Instruction]:
    """Return all that `ends` are made from, other than through values that are `equal`."""
    reached, pending = set(ends), [each for each in ends if each not in equal]
    while pending:
        found = [each for each in inputs_of(pending.pop()) if each not in reached]
        reached.update(found)
        pending += [each for each in found if each not in equal]
    return reached


def _finding(
    programs: Iterable[Program],
    targets: Iterable[Instruction],
    seen: list[Snapshot],
    mismatch: Mismatch,
    reaches_result: bool,
    notes: list[str],
) -> Difference:
    mine, theirs = (
        replace(observation(program.portable, target, mismatch.element, snapshot), value=value)
        for program, target, snapshot, value in zip(
            programs, targets, seen, mismatch.values, strict=True
        )
    )
    return Difference(
        **vars(mine),
        other=theirs,
        count=mismatch.elements,
        reaches_result=reaches_result,
        notes=tuple(notes),
    )
