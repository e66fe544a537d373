"""`first_difference`: where two ways of running part."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any

from hloscope.errors import HloError
from hloscope.formats.jaxlib.live import read_live
from hloscope.formats.loading import load
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.jax.running import Program
from hloscope.jax.search.capture import Snapshot, capture
from hloscope.jax.search.describing import observation, widened
from hloscope.jax.search.findings import Difference
from hloscope.jax.search.graph import execution_order, inputs_of
from hloscope.jax.search.pairing import Pairing
from hloscope.jax.search.scanning import Mismatch, Scan
from hloscope.passes.changes import Changes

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

    `other` is a module, the same one if need be, or a pass to run on a copy of `module`. `device`
    and `compiler_options` are as for `run`, and each may be a pair with one for each side.

    Floats differ if `abs(b - a) > atol + rtol * abs(a)`. Both tolerances are by default a few
    roundings of the type, and giving either makes the other 0. NaN equals NaN. Integers must be
    equal.
    """
    differing = partial(_differing, tolerances=_tolerances(rtol, atol))
    first = load(module)
    sides = [first, _second(first, other)]
    devices, options = _for_each(device, "device"), _for_each(compiler_options, "compiler_options")
    mine, theirs = programs = tuple(map(Program, sides, devices, options))
    _require_same_signature(mine.portable.module, theirs.portable.module)
    order = {each: number for number, each in enumerate(execution_order(mine.portable))}
    execution_order(theirs.portable)  # it refuses what cannot be searched
    arguments = mine.arguments(arrays)
    results = [program.results(arguments) for program in programs]
    unequal = [n for n, masks in enumerate(map(differing, *results)) if masks.any()]

    pairing = Pairing(mine.portable.module, theirs.portable.module)
    pairs, note = pairing.watched(), _UNPAIRED
    if pairs:
        scan = Scan((mine, theirs), arguments, pairs, differing)
        found = scan.mismatches()
        shown = [n for n, masks in enumerate(map(differing, *scan.results)) if masks.any()]
        roots = [mine.portable.module.entry.root.operand(n) for n in {*shown, *unequal}]
        # Where a pass changed how often a loop runs, its iterations need not line up.
        in_step = {each for each, (count, other) in scan.counts.items() if count == other}
        reaching = _leading_to(roots, in_step - found.keys())
        aside = pairing.sure & in_step if shown or not unequal else set()
        if candidates := [each for each in found if each in reaching or each in aside]:
            target = min(candidates, key=lambda each: (found[each].ticks[0], order[each]))
            targets, mismatch = (target, pairs[target]), found[target]
            seen = list(map(capture, programs, [arguments] * 2, targets, mismatch.ticks))
            notes = [_ONLY_WATCHED] if target in reaching and not unequal else []
            return _finding(programs, targets, seen, mismatch, target in reaching, notes)
        note = _UNPAIRED if shown else _HIDDEN
    if not unequal:
        return None
    values = tuple(each[unequal[0]] for each in results)
    ends = [program.portable.module.entry.root.operand(unequal[0]) for program in programs]
    seen = [Snapshot(each, [], [], True) for each in values]
    return _finding(programs, ends, seen, Mismatch((), values, differing(*values)), True, [note])


def _second(first: Module, other: Any) -> Module:
    if (live := read_live(other)) is not None:  # what JAX compiled is callable too
        return live
    if not callable(other):
        return load(other)
    copy = first.clone()
    returned = other(copy)
    if not isinstance(returned, Module | Changes | None):
        raise HloError(f"a pass must return a Module, Changes or None, not {returned!r}")
    return returned if isinstance(returned, Module) else copy


def _for_each(given: object, name: str) -> list[object]:
    if not isinstance(given, tuple | list):
        return [given, given]
    if len(given) != 2:
        raise HloError(f"{name} takes one value for both runs or a pair, not {len(given)} values")
    return list(given)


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


def _tolerances(rtol: float | None, atol: float | None) -> tuple[float, float] | None:
    for name, given in (("rtol", rtol), ("atol", atol)):
        if given is not None and not (isinstance(given, Real) and 0 <= float(given) < math.inf):
            raise HloError(f"{name} must be a number that is 0 or more, not {given!r}")
    return None if rtol is None and atol is None else (float(rtol or 0), float(atol or 0))


def _differing(first: Any, second: Any, tolerances: tuple[float, float] | None) -> Any:
    """Return which elements of two arrays differ."""
    numpy, mine, theirs = import_module("numpy"), widened(first), widened(second)
    unequal = numpy.asarray(mine != theirs)
    if mine.dtype.kind not in "fc" or not unequal.any():
        return unequal
    rtol, atol = tolerances or (_default_tolerance(first.dtype),) * 2
    wide = numpy.promote_types(mine.dtype, "float64")
    mine, theirs = mine[unequal].astype(wide), theirs[unequal].astype(wide)
    with numpy.errstate(all="ignore"):
        unequal[unequal] = ~numpy.isclose(theirs, mine, rtol, atol, equal_nan=True)
    return unequal


def _default_tolerance(dtype: Any) -> float:
    """Return 1e-5 for `f32`, 1e-12 for `f64`, and two steps from 1 for a narrower type."""
    bits = import_module("ml_dtypes").finfo(dtype)
    return {32: 1e-5, 64: 1e-12}.get(bits.bits, 2 * float(bits.eps))


def _leading_to(ends: list[Instruction], equal: set[Instruction]) -> set[Instruction]:
    """Return all that `ends` are made from, other than through values that are `equal`."""
    reached, pending = set(ends), list(ends)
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
    element = int(mismatch.elements.argmax())
    mine, theirs = (
        observation(p.portable, target, element, s._replace(value=values.reshape(s.value.shape)))
        for p, target, s, values in zip(programs, targets, seen, mismatch.values, strict=True)
    )
    return Difference(
        **vars(mine),
        other=theirs,
        count=int(mismatch.elements.sum()),
        reaches_result=reaches_result,
        notes=tuple(notes),
    )
