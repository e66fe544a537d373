"""Opcodes that combine or exchange the arrays of several devices.

`groups` has the rules about which devices those are.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Final

from hloscope.errors import HloError
from hloscope.ir.opcodes import OPCODES, Opcode, Phase, by_opcode
from hloscope.ir.semantics.dimensions import check_one_dimension, one_or_tuple
from hloscope.ir.semantics.groups import check_groups, check_pairs, group_size, stated_group_size
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, agree, first_operand, shown
from hloscope.ir.shape import UNBOUNDED, Shape, array_shape, tuple_shape
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_REDUCE_SCATTER: Final = OPCODES["reduce-scatter"]


def _check_group_mode(collective: Instruction) -> str | None:
    """Refuse the mode of `shuffle`, whose attribute has the same name."""
    return "cannot use the mode rotate" if collective.attributes.get("mode") == "rotate" else None


def _check_global_ids(collective: Instruction) -> str | None:
    attributes = collective.attributes
    implies_mode = "channel_id" in attributes or "mode" in attributes
    if not implies_mode and attributes.get("use_global_device_ids"):
        return "needs a channel_id to go with use_global_device_ids=true"
    return None


def _check_permuted_slices(permute: Instruction) -> str | None:
    sizes = permute.attributes.get("slice_sizes")
    if sizes is None:
        return None
    if sizes and not isinstance(sizes[0], tuple):
        return "needs slice_sizes to be a list of lists"
    if permute.operand_count != 4:
        return f"has slice_sizes, so it takes 4 operands, not {permute.operand_count}"
    return None


def _check_channel(all_reduce: Instruction) -> str | None:
    channel = all_reduce.attributes.get("channel_id", 1)
    return None if channel > 0 else f"has the channel_id {channel}, but needs a positive one"


def _arrays(shapes: list[Shape]) -> list[Shape]:
    for number, shape in enumerate(shapes):
        if not shape.is_array or shape.is_buffer:
            raise InferenceError(f"operand {number} is {shown(shape)}, not an array")
    return shapes


def _side_by_side(shapes: list[Shape]) -> Shape:
    return one_or_tuple(shapes) if shapes else tuple_shape([])


def _infer_same(inputs: Inputs) -> Shape:
    return _side_by_side(_arrays(inputs.operands))


def _infer_rooted(inputs: Inputs) -> Shape:
    """Infer a collective whose last operand may say which device is the root."""
    has_root = inputs.attributes.get("has_dynamic_root")
    return one_or_tuple(_arrays(inputs.operands[: -1 if has_root else None]))


def _infer_broadcast(inputs: Inputs) -> Shape:
    if inputs.attributes.get("has_dynamic_root"):
        return _infer_rooted(inputs)
    return _arrays([inputs.first])[0]


def _infer_device_id(inputs: Inputs) -> Shape:
    return array_shape("u32")


def _infer_done(inputs: Inputs) -> Shape:
    if len(inputs.first.elements) < 2:
        raise InferenceError(f"its operand is {shown(inputs.first)}, not (operands, results, ...)")
    return inputs.first.elements[1]


def _shards(opcode: Opcode, operand: Shape, result: Shape, axis: int) -> int | None:
    """Return how many shards the shapes of a gather or a scatter imply, if they imply any."""
    if opcode.phase is Phase.START and len(result.elements) == 2:
        result = result.elements[1]
    result = result.elements[0] if result.elements else result
    if not 0 <= axis < min(operand.rank, result.rank):
        return None
    part, whole = operand.dimensions[axis], result.dimensions[axis]
    if opcode is _REDUCE_SCATTER:
        part, whole = whole, part
    return -(-whole // part) if min(part, whole) > 0 else None


def _holds_data(shape: Shape) -> bool:
    return shape.is_array or bool(shape.elements)


def _check_shards(collective: Instruction) -> str | None:
    """Check that a gather or a scatter has a shard for each device of a group."""
    axes = collective.attributes["dimensions"]
    if not axes or not collective.operand_count:
        return "needs an operand, and a dimension of it"
    if not _holds_data(collective.shape):
        return f"has the shape {shown(collective.shape)}, but needs an array for each operand"
    operand = collective.operand(0).shape
    shards = _shards(collective.opcode, operand, collective.shape, axes[0])
    devices = group_size(collective)
    if shards is None or devices in (None, 1, shards):
        return None
    return (
        f"turns {shown(operand)} into {shown(collective.shape)}, which is "
        f"{counted(shards, 'shard')} along dimension {axes[0]}, but a group has {devices} devices"
    )


def _infer_resized(opcode: Opcode, inputs: Inputs) -> Shape:
    """Infer a gather or a scatter. As in XLA, a written shape says how many shards there are."""
    axes = inputs.attributes["dimensions"]
    operands = _arrays(inputs.operands)
    for operand in (inputs.first, *operands):
        if not axes or not 0 <= axes[0] < operand.rank:
            raise InferenceError(f"its dimensions must name one that {shown(operand)} has")
    shards = _shards(opcode, operands[0], inputs.declared, axes[0])
    shards = shards or stated_group_size(opcode, inputs.attributes)
    if shards is None and not _holds_data(inputs.declared):  # no shape is written
        raise HloError("its replica_groups do not say how many devices a group has")
    is_scatter = opcode is _REDUCE_SCATTER
    result = one_or_tuple([_resized(each, axes[0], shards or 1, is_scatter) for each in operands])
    return tuple_shape([one_or_tuple(operands), result]) if opcode.phase is Phase.START else result


def _resized(operand: Shape, axis: int, shards: int, is_scatter: bool) -> Shape:
    sizes, dynamic = list(operand.dimensions), list(operand.dynamic)
    if sizes[axis] == UNBOUNDED:
        return operand
    if is_scatter and sizes[axis] % shards:
        raise InferenceError(f"dimension {axis} of {shown(operand)} is no multiple of {shards}")
    sizes[axis] = sizes[axis] // shards if is_scatter else sizes[axis] * shards
    dynamic[axis] = dynamic[axis] and is_scatter
    return array_shape(operand.element_type, sizes, dynamic=dynamic, layout=operand.layout)


def _check_exchange(exchange: Instruction) -> str | None:
    """Check that an `all-to-all` has one piece for each device: slices of an array, or operands."""
    devices = group_size(exchange)
    shapes = [operand.shape for operand in exchange.operands]
    axes = exchange.attributes.get("dimensions")
    if not axes:
        if devices not in (None, len(shapes)):
            return f"has {counted(len(shapes), 'operand')}, but needs {devices}, one per device"
        return _difference([_in_main_memory(shape) for shape in shapes], 0)
    if len(shapes) != 1:
        return f"splits a dimension, so it takes 1 operand, not {len(shapes)}"
    shape = shapes[0]
    if not 0 <= axes[0] < shape.rank:
        return f"splits dimension {axes[0]}, which {shown(shape)} lacks"
    if True in shape.dynamic:
        return f"splits {shown(shape)}, but needs an array of a fixed size"
    if shape.dimensions[axes[0]] % (devices or 1):
        return f"splits dimension {axes[0]} of {shown(shape)}, which is no multiple of {devices}"
    return None


def _in_main_memory(shape: Shape) -> Shape:
    if shape.layout is None or not shape.memory_space:
        return shape
    layout = shape.layout._replace(memory_space=0)
    return array_shape(shape.element_type, shape.dimensions, dynamic=shape.dynamic, layout=layout)


def _difference(shapes: list[Shape], first: int) -> str | None:
    """Say which operand differs from the `first`, among those after it. Layouts count."""
    for number, shape in enumerate(shapes[first:], first):
        if shape != shapes[first]:
            return f"needs operand {number} to be {shapes[first]} like operand {first}, not {shape}"
    return None


def _infer_exchange(inputs: Inputs) -> Shape:
    return inputs.first if inputs.attributes.get("dimensions") else tuple_shape(inputs.operands)


def _check_ragged_offsets(exchange: Instruction) -> str | None:
    shapes = [operand.shape for operand in exchange.operands]
    if shapes[2].rank not in (1, 2):
        return f"needs offsets and sizes of rank 1 or 2, not {shown(shapes[2])}"
    return _difference(shapes, 2)


def _infer_ragged(inputs: Inputs) -> Shape:
    output = inputs.operands[1]
    if not output.is_array:
        raise InferenceError(f"operand 1 is {shown(output)}, not an array")
    return output


def _check_slice_offsets(permute: Instruction) -> str | None:
    """Check the operands of a permute that moves slices: two buffers, and offsets into each."""
    if not permute.attributes.get("slice_sizes"):
        return None
    source, target, *offsets = (operand.shape for operand in permute.operands)
    if source.is_tuple != target.is_tuple or len(source.elements) != len(target.elements):
        return f"moves slices of {shown(source)} into {shown(target)}, which needs as many arrays"
    for data, starts in zip((source, target), offsets, strict=True):
        if not _are_offsets_into(starts, data):
            return (
                f"has {shown(starts)} as offsets into {shown(data)}, but needs for each array "
                "a tuple with an index per dimension, or a tuple of those"
            )
    return None


def _are_offsets_into(starts: Shape, data: Shape) -> bool:
    if not starts.is_tuple:
        return False
    if data.is_tuple:
        is_paired = len(starts.elements) == len(data.elements)
        return is_paired and all(map(_are_offsets_into, starts.elements, data.elements))
    if all(each.is_tuple for each in starts.elements):
        return all(len(each.elements) == data.rank for each in starts.elements)
    return all(each.is_array for each in starts.elements) and len(starts.elements) == data.rank


def _slice_target(inputs: Inputs) -> Shape | None:
    """Return the shape that a permute moves slices into, or `None` if it moves whole arrays."""
    if not inputs.attributes.get("slice_sizes"):
        return None
    if len(inputs.operands) != 4:
        raise InferenceError(f"with slice_sizes it takes 4 operands, not {len(inputs.operands)}")
    return inputs.operands[1]


def _infer_permute(inputs: Inputs) -> Shape:
    return _slice_target(inputs) or _infer_same(inputs)


def _infer_permute_start(inputs: Inputs) -> Shape:
    """Return `(operands, results)`, and then whatever contexts the written shape has."""
    target = _slice_target(inputs)
    if target is not None:
        source = inputs.first
    elif len(inputs.operands) == 1:
        source = target = _infer_same(inputs)
    else:
        source = target = tuple_shape(inputs.operands)
    return tuple_shape([source, target, *inputs.declared.elements[2:]])


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        **{
            name: Rules(
                infer=partial(_infer_resized, OPCODES[name]),
                accepts=agree,
                oversights=(check_one_dimension,),
                verifies=(check_groups, _check_shards),
            )
            for name in ("all-gather", "all-gather-start")
        },
        "all-gather-done collective-permute-done": Rules(infer=_infer_done, accepts=agree),
        **{
            name: Rules(
                infer=_infer_same,
                accepts=agree,
                checks=(_check_group_mode,),
                omissions=(_check_global_ids,),
                verifies=(check_groups, *more),
            )
            for name, more in (("all-reduce", [_check_channel]), ("all-reduce-start", []))
        },
        "all-reduce-done": Rules(infer=first_operand, accepts=agree),
        "all-to-all": Rules(
            infer=_infer_exchange,
            accepts=agree,
            checks=(check_one_dimension,),
            verifies=(check_groups, _check_exchange),
        ),
        "collective-broadcast": Rules(
            infer=_infer_broadcast, accepts=agree, uncertain_with=("has_dynamic_root",)
        ),
        **{
            name: Rules(
                infer=infer,
                accepts=agree,
                checks=(_check_permuted_slices,),
                verifies=(_check_slice_offsets, check_pairs),
            )
            for name, infer in (
                ("collective-permute", _infer_permute),
                ("collective-permute-start", _infer_permute_start),
            )
        },
        "collective-reduce": Rules(infer=_infer_rooted),
        "partition-id replica-id": Rules(infer=_infer_device_id, accepts=agree),
        "ragged-all-to-all": Rules(
            infer=_infer_ragged,
            accepts=agree,
            checks=(check_one_dimension,),
            verifies=(check_groups, _check_ragged_offsets),
        ),
        "reduce-scatter": Rules(
            infer=partial(_infer_resized, _REDUCE_SCATTER),
            accepts=agree,
            checks=(_check_group_mode,),
            omissions=(_check_global_ids,),
            oversights=(check_one_dimension,),
            verifies=(check_groups, _check_shards),
        ),
    }
)
