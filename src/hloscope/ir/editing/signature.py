"""Keeps the module's header true when the entry's parameters or outputs change.

The header refers to both by position: in its layouts, its donations and its flags for the
partitioner. Each follows its parameter or output to the new position. A donation that has nowhere
to go is dropped with a warning. The time is linear in the signature.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from hloscope.errors import HloError, warn
from hloscope.ir.attributes import Attributes
from hloscope.ir.editing import arguments
from hloscope.ir.opcodes import TUPLE
from hloscope.ir.shape import Index, Shape, index_text, shape_at, tuple_shape
from hloscope.ir.syntax.attribute_writer import write_attribute
from hloscope.ir.syntax.grammars_module import Alias, ComputationLayout, Donor
from hloscope.wording import listing

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction

_Value: TypeAlias = tuple[str, Index]

_LAYOUT = "entry_computation_layout"


class SignatureChange:
    """The entry's new `parameters` and `result`, and where the old ones are among them.

    `numbers` maps old parameter numbers to new ones, and `outputs` does so for the indices of the
    result's leaves. What they leave out is gone. Make it before `entry` is edited.
    """

    def __init__(
        self,
        entry: Computation,
        parameters: Sequence[Shape],
        result: Shape,
        numbers: dict[int, int],
        outputs: dict[Index, Index],
    ) -> None:
        self._entry = entry
        self._parameters = parameters
        self._result = result
        self._numbers = numbers
        self._outputs = outputs
        self._lost: list[str] = []

    def header(self) -> Attributes:
        """Return the header for the new signature, after a warning about what it loses."""
        texts = self.texts()
        if texts[_LAYOUT] == _layout_text(self._parameters, self._result):
            texts[_LAYOUT] = None  # it would only repeat the instructions' layouts
        if self._lost:
            warn(f"the new signature of %{self._entry.name} drops {listing(self._lost)}")
        return arguments.with_texts(None, self._entry.module.attributes, texts)

    def texts(self) -> dict[str, str | None]:
        """Return the new text of each attribute about the signature, or `None` if it goes."""
        old = self._entry.module.attributes
        rewriters: dict[str, Callable[..., str | None]] = {
            _LAYOUT: self._layout,
            "input_output_alias": self._aliases,
            "buffer_donor": self._donors,
            "allow_spmd_sharding_propagation_to_parameters": self._parameter_flags,
            "allow_spmd_sharding_propagation_to_output": self._output_flags,
        }
        texts: dict[str, str | None] = {}
        for key, rewrite in rewriters.items():
            try:
                texts[key] = rewrite(old[key]) if key in old else None
            except HloError:
                texts[key] = None
                self._lost.append(f"{key}, which cannot be read")
        return texts

    def _layout(self, old: ComputationLayout) -> str:
        parameters = list(self._parameters)
        for before, after in self._numbers.items():
            if before < len(old.parameters) and old.parameters[before].compatible(
                parameters[after]
            ):
                parameters[after] = old.parameters[before]
        leaves = {self._outputs[i]: leaf for i, leaf in old.result.leaves() if i in self._outputs}
        return _layout_text(parameters, _with_leaves(self._result, (), leaves))

    def _aliases(self, aliases: Iterable[Alias]) -> str | None:
        kept: list[Alias] = []
        for alias in aliases:
            output = self._new_index(alias.output_index)
            number = self._numbers.get(alias.parameter_number)
            if output is None or number is None:
                self._lose_donation(alias.parameter_number, alias.output_index)
            else:
                kept.append(alias._replace(output_index=output, parameter_number=number))
        return write_attribute("input_output_alias", kept) if kept else None

    def _new_index(self, index: Index) -> Index | None:
        """Return where an output is now. A whole tuple can only stay where it was."""
        old, new = shape_at(self._entry.root.shape, index), shape_at(self._result, index)
        if old is not None and new is not None and old.is_tuple and old.compatible(new):
            return index
        return self._outputs.get(index)

    def _donors(self, donors: Iterable[Donor]) -> str | None:
        kept: list[Donor] = []
        for number, index in donors:
            if number in self._numbers:
                kept.append(Donor(self._numbers[number], index))
            else:
                self._lose_donation(number, None)
        return write_attribute("buffer_donor", kept) if kept else None

    def _lose_donation(self, number: int, output: Index | None) -> None:
        is_real = 0 <= number < self._entry.parameter_count
        name = f" (%{self._entry.parameter(number).name})" if is_real else ""
        target = "" if output is None else f" to output {index_text(output)}"
        self._lost.append(f"the donation of parameter {number}{name}{target}")

    def _parameter_flags(self, flags: tuple[bool, ...]) -> str | None:
        if len(flags) == 1 != self._entry.parameter_count:  # one flag stands for all
            return arguments.as_text(flags)
        if len(flags) != self._entry.parameter_count:  # they are for the elements of one tuple
            is_same = self._numbers == {0: 0} and len(self._parameters) == 1
            return arguments.as_text(flags) if is_same else None
        moved = {after: flags[before] for before, after in self._numbers.items()}
        numbers = range(len(self._parameters))
        return arguments.as_text([moved.get(number, False) for number in numbers] or None)

    def _output_flags(self, flags: tuple[bool, ...]) -> str | None:
        """Move the flags, of which there is one for each element of the result, or one for all."""
        if len(flags) == 1:
            return arguments.as_text(flags)
        moved = {
            after[:1]: flags[before[0]]
            for before, after in self._outputs.items()
            if before and before[0] < len(flags)
        }
        elements: list[Index] = [(n,) for n in range(len(self._result.elements))] or [()]
        return arguments.as_text([moved.get(element, False) for element in elements])


def _layout_text(parameters: Sequence[Shape], result: Shape) -> str:
    return write_attribute(_LAYOUT, (parameters, result))


def _with_leaves(shape: Shape, index: Index, leaves: dict[Index, Shape]) -> Shape:
    """Return the part of a shape at `index`, with the layouts of those `leaves` that suit it."""
    if shape.is_tuple:
        return tuple_shape(
            [_with_leaves(each, (*index, n), leaves) for n, each in enumerate(shape.elements)]
        )
    leaf = leaves.get(index, shape)
    return leaf if leaf.compatible(shape) else shape


def header_with_parameters(
    entry: Computation, kept: Sequence[int], added: Sequence[Shape]
) -> Attributes:
    """Return the header for when the entry has the `kept` parameters, and then `added` ones."""
    shapes = [*(entry.parameter(number).shape for number in kept), *added]
    numbers = {before: after for after, before in enumerate(kept)}
    outputs = {index: index for index, _ in entry.root.shape.leaves()}
    return SignatureChange(entry, shapes, entry.root.shape, numbers, outputs).header()


def header_with_result(
    entry: Computation, result: Shape, outputs: dict[Index, Index]
) -> Attributes:
    """Return the header for when the entry's leaves have moved as `outputs` says, in `result`."""
    shapes = [parameter.shape for parameter in entry.parameters]
    return SignatureChange(entry, shapes, result, _matched_numbers(entry, entry), outputs).header()


def header_for(entry: Computation, new: Computation, root: Instruction) -> Attributes:
    """Return the header for when `new`, with this root, takes the place of `entry`.

    `new` is `entry` itself, or a computation that may have begun as its clone.
    """
    shapes = [parameter.shape for parameter in new.parameters]
    outputs = _matched_outputs(entry.root, root, by_place=not entry.module.is_scheduled)
    numbers = _matched_numbers(entry, new)
    return SignatureChange(entry, shapes, root.shape, numbers, outputs).header()


def _matched_numbers(old: Computation, new: Computation) -> dict[int, int]:
    """Pair parameters of one shape by name, and those that are left by number."""
    if new is old:
        return {number: number for number in range(old.parameter_count)}
    named = {each.name: number for number, each in enumerate(new.parameters)}
    found = {n: named[each.name] for n, each in enumerate(old.parameters) if each.name in named}
    taken = set(found.values())
    for number in range(min(old.parameter_count, new.parameter_count)):
        if number not in taken:
            found.setdefault(number, number)
    return {
        before: after
        for before, after in found.items()
        if old.parameter(before).shape.compatible(new.parameter(after).shape)
    }


def _matched_outputs(old: Instruction, new: Instruction, *, by_place: bool) -> dict[Index, Index]:
    """Pair the leaves of two roots that hold one value, preferring those at one index.

    With `by_place`, a leaf that is left pairs with one of its shape at its index. That is unsafe
    once XLA has decided what is overwritten when.
    """
    values = {index: _value_at(old, index) for index, _ in old.shape.leaves()}
    free = {index: _value_at(new, index) for index, _ in new.shape.leaves()}
    found: dict[Index, Index] = {}

    def pair(before: Index, after: Index) -> None:
        is_open = before not in found and after in free
        if is_open and old.shape.subshape(before).compatible(new.shape.subshape(after)):
            found[before] = after
            del free[after]

    for index, value in values.items():
        if free.get(index) == value:
            pair(index, index)
    places: dict[_Value, list[Index]] = {}
    for index in reversed(free):
        places.setdefault(free[index], []).append(index)
    for index, value in values.items():
        if index not in found and places.get(value):
            pair(index, places[value].pop())
    for index in values if by_place else ():
        pair(index, index)
    return found


def _value_at(instruction: Instruction, index: Index) -> _Value:
    """Return the name and index at which a leaf is made, looking through tuples."""
    while True:
        picked = instruction.tuple_index
        if picked is not None:
            instruction, index = instruction.operand(0), (picked, *index)
        elif instruction.opcode is TUPLE and index and index[0] < instruction.operand_count:
            instruction, index = instruction.operand(index[0]), index[1:]
        else:
            return instruction.name, index
