"""Adds elements to the value that crosses a call, or removes them, at either end.

A value is *received* by a parameter or a call site, and *sent* as an operand or a root. A value
that is no tuple becomes element 0 of one. These check nothing, apart from `require_unread`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from hloscope.edits.common.shardings import has_empty_tuple, leaf_count, leaf_shardings, sharding_of
from hloscope.edits.common.tuple_masks import WHOLE, Mask, narrowed_attributes, narrowed_sharding
from hloscope.edits.common.tuples import add_element, add_tuple, element_of
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing import arguments, ordering
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import TUPLE
from hloscope.ir.shape import Shape, tuple_shape
from hloscope.ir.sharding import Sharding, tuple_sharding
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.grammars_module import OperandAlias
from hloscope.ir.walks import following

ALIASING = "output_to_operand_aliasing"
_REPLICATED: Sharding = attribute_table.decode("sharding", "{replicated}")


class Element(NamedTuple):
    """A new element: its shape, and the sharding of each leaf if it has any."""

    shape: Shape
    shardings: tuple[Sharding, ...] | None = None


def element_like(value: Instruction) -> Element:
    """Return the description of an element that holds `value`."""
    return Element(value.shape, leaf_shardings(sharding_of(value), value.shape))


def width(shape: Shape) -> int:
    """Return the index that an element gets when it is added to a value of this shape."""
    return len(shape.elements) if shape.is_tuple else 1


def widened_shape(shape: Shape, added: Iterable[Element]) -> Shape:
    """Return the shape of a value with more elements."""
    old = shape.elements if shape.is_tuple else (shape,)
    return tuple_shape([*old, *(element.shape for element in added)])


def _widened_sharding(value: Instruction, added: Sequence[Element]) -> str | None:
    """Return the sharding of `value` with more elements, which by default are replicated."""
    old = leaf_shardings(sharding_of(value), value.shape)
    if old is None or has_empty_tuple(widened_shape(value.shape, added)):
        return None
    # Replication would be at odds with code that is all manual, or all on one device.
    is_uniform = len(set(old)) == 1 and old[0].kind in ("manual", "maximal")
    default = (old[0] if is_uniform else _REPLICATED,)
    new = [leaf for each in added for leaf in each.shardings or default * leaf_count(each.shape)]
    return str(tuple_sharding((*old, *new)))


def receive_more(receiver: Instruction, added: Sequence[Element]) -> None:
    """Give a parameter or a call site more elements. Its users see what they saw before."""
    old, attributes = receiver.shape, receiver.attributes
    readers = [user for user in receiver.users if user.tuple_index is None]
    texts: dict[str, str | None] = {"origin": None, "sharding": _widened_sharding(receiver, added)}
    if "parameter_replication" in attributes:
        more = (False,) * sum(leaf_count(element.shape) for element in added)
        texts["parameter_replication"] = arguments.as_text(
            attributes["parameter_replication"] + more
        )
    if not old.is_tuple and ALIASING in attributes:
        texts[ALIASING] = aliasing_text(a._replace(output_index=(0,)) for a in attributes[ALIASING])
    unchecked.reshape(receiver, widened_shape(old, added), texts)
    if readers or receiver is receiver.parent.root:
        view = _old_view(receiver, old)
        unchecked.set_attribute(view, "sharding", attributes.text("sharding"))
        unchecked.inherit_metadata(view, receiver)
        unchecked.redirect(receiver, view, readers)


def _old_view(receiver: Instruction, old: Shape) -> Instruction:
    """Add, just after a widened instruction, one that has its `old` shape and value."""
    anchor = following(receiver)
    if not old.is_tuple:
        return add_element(receiver, 0, anchor)
    elements = [add_element(receiver, index, anchor) for index in range(len(old.elements))]
    return add_tuple(receiver.parent, elements, anchor)


def require_unread(
    receiver: Instruction, kept: Collection[int], refusal: str, spared: Collection[Instruction] = ()
) -> None:
    """Refuse to go on unless only the `kept` elements are read, the `spared` readers aside."""
    staying = set(kept)
    if receiver is receiver.parent.root:
        raise EditError(f"{refusal}: %{receiver.name} is the result of %{receiver.parent.name}")
    for user in receiver.users:
        if user.tuple_index is None:
            raise EditError(
                f"{refusal}: %{user.name} reads all of %{receiver.name}. "
                "passes.inline_calls() and passes.simplify_tuples() may help."
            )
        is_needed = user.user_count or user is user.parent.root
        if is_needed and user.tuple_index not in staying and user not in spared:
            raise EditError(f"{refusal}: element {user.tuple_index} is still used, as %{user.name}")


def receive_less(receiver: Instruction, kept: Sequence[int]) -> None:
    """Leave a parameter or a call site only the `kept` elements. The others are unread."""
    new_index = {old: new for new, old in enumerate(kept)}
    texts = narrowed_attributes(receiver, _mask(kept))
    if ALIASING in receiver.attributes:
        texts[ALIASING] = aliasing_text(
            alias._replace(output_index=(new_index[index[0]], *index[1:]))
            for alias in receiver.attributes[ALIASING]
            if (index := alias.output_index) and index[0] in new_index
        )
    unchecked.reshape(receiver, tuple_shape(receiver.shape.elements[i] for i in kept), texts)
    for user in receiver.users:
        if user.tuple_index not in new_index:
            receiver.parent.remove(user)
        elif new_index[user.tuple_index] != user.tuple_index:
            unchecked.set_attribute(user, "index", str(new_index[user.tuple_index]))


def _mask(kept: Iterable[int]) -> dict[int, Mask]:
    return dict.fromkeys(kept, WHOLE)


def aliasing_text(aliases: Iterable[OperandAlias]) -> str | None:
    """Return the text of an `output_to_operand_aliasing`, or `None` if it would be empty."""
    return arguments.attribute_text(ALIASING, list(aliases) or None)


class Sender(NamedTuple):
    """Where a value leaves: `value` is read by `site`, or with `None` is a root."""

    value: Instruction
    site: Instruction | None
    put: Callable[[Instruction], None]


def operand_sender(site: Instruction, number: int) -> Sender:
    """Return the place of one operand of a call site."""
    return Sender(site.operand(number), site, partial(unchecked.set_operand, site, number))


def root_sender(computation: Computation) -> Sender:
    """Return the place of a computation's result."""
    return Sender(computation.root, None, partial(unchecked.set_root, computation))


def send_more(sender: Sender, values: Sequence[Instruction], added: Sequence[Element]) -> None:
    """Append `values`, which `added` describes, to what is sent. None may depend on the site."""
    value = sender.value
    if sender.site is not None:
        _move_before(values, sender.site)
    sharding = _widened_sharding(value, added)
    old = _elements(sender, range(width(value.shape))) if value.shape.is_tuple else [value]
    _send(sender, [*old, *values], sharding)


def send_less(sender: Sender, kept: Sequence[int]) -> None:
    """Send only the `kept` elements, in a `tuple`."""
    _send(sender, _elements(sender, kept), narrowed_sharding(sender.value, _mask(kept)))


def _elements(sender: Sender, indices: Iterable[int]) -> list[Instruction]:
    if _owns_tuple(sender):
        return [sender.value.operand(index) for index in indices]
    return [element_of(sender.value, index, sender.site) for index in indices]


def _send(sender: Sender, elements: list[Instruction], sharding: str | None) -> None:
    packed = sender.value
    if _owns_tuple(sender) and packed not in ordering.in_the_way(elements, packed):
        _move_before(elements, packed)
        unchecked.set_operands(packed, elements)
    else:
        packed = add_tuple(packed.parent, elements, sender.site)
        unchecked.inherit_metadata(packed, sender.value)
        sender.put(packed)
    shape = tuple_shape(element.shape for element in elements)
    unchecked.reshape(packed, shape, {"origin": None, "sharding": sharding})


def _owns_tuple(sender: Sender) -> bool:
    """Return whether the value is a `tuple` that serves nothing else, and so may be edited."""
    value, site = sender.value, sender.site
    if value.opcode is not TUPLE or value.attributes.has_unknown:
        return False
    if site is None:
        return not value.user_count
    is_root = value is value.parent.root
    return value.user_count == 1 == site.operands.count(value) and not is_root


def _move_before(values: Sequence[Instruction], anchor: Instruction) -> None:
    ordering.move_before(anchor.parent, ordering.in_the_way(list(values), anchor), anchor)
