"""Opcodes that communicate with other devices or the host, and the tokens that order them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import RECV, SEND, Opcode, by_opcode
from hloscope.ir.semantics.dimensions import check_one_dimension
from hloscope.ir.semantics.rules import NOT_WRITTEN, InferenceError, Inputs, Rules, agree
from hloscope.ir.shape import Shape, array_shape, tuple_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_TOKEN: Final = array_shape("token")
_U32: Final = array_shape("u32")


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


def _channel_problem(done: Instruction, when_both_have_one: bool) -> str | None:
    """Compare the channels of a done and its start, if both have one or else if one has none."""
    start = done.operand(0)
    if start.opcode is not SEND and start.opcode is not RECV:
        return None
    own, wanted = done.attributes.get("channel_id"), start.attributes.get("channel_id")
    if own == wanted or (own is not None and wanted is not None) != when_both_have_one:
        return None
    return f"must have the channel_id of %{start.name}"


def _check_same_channel(done: Instruction) -> str | None:
    return _channel_problem(done, True)


def _check_has_channel(done: Instruction) -> str | None:
    return _channel_problem(done, False)


def _payload_problem(shape: Shape) -> str | None:
    if shape.elements:
        return None
    return f"needs a tuple that starts with the data, not {shape.without_layout[:80]}"


def _check_own_payload(instruction: Instruction) -> str | None:
    return _payload_problem(instruction.shape)


def _check_operand_payload(done: Instruction) -> str | None:
    return _payload_problem(done.operand(0).shape)


def _payload(shape: Shape) -> Shape:
    """Return the shape of the data in a transfer's tuple."""
    problem = _payload_problem(shape)
    if problem is not None:
        raise InferenceError(problem)
    return shape.elements[0]


def _context(transfer: Shape) -> Shape:
    """Return the shape of a transfer's context, in the memory space that a backend has chosen."""
    written = transfer.elements[1] if len(transfer.elements) == 3 else _U32
    layout = written.layout
    return written if layout and layout.memory_space and written.compatible(_U32) else _U32


def _infer_token(inputs: Inputs) -> Shape:
    return _TOKEN


def _infer_device_id(inputs: Inputs) -> Shape:
    return _U32


def _infer_send(inputs: Inputs) -> Shape:
    return tuple_shape([inputs.first, _context(inputs.declared), _TOKEN])


def _infer_recv(inputs: Inputs) -> Shape:
    return tuple_shape([_payload(inputs.declared), _context(inputs.declared), _TOKEN])


def _infer_recv_done(inputs: Inputs) -> Shape:
    return tuple_shape([_payload(inputs.first), _TOKEN])


def _infer_infeed(inputs: Inputs) -> Shape:
    return tuple_shape([_payload(inputs.declared), _TOKEN])


RULES: Final[dict[Opcode, Rules]] = by_opcode(
    {
        "after-all outfeed": Rules(infer=_infer_token, accepts=agree),
        "all-gather all-gather-start": Rules(
            no_inference=NOT_WRITTEN, oversights=(check_one_dimension,)
        ),
        "all-to-all ragged-all-to-all": Rules(
            no_inference=NOT_WRITTEN, checks=(check_one_dimension,)
        ),
        """all-gather-done all-reduce-done collective-broadcast collective-permute-done
        collective-reduce""": Rules(no_inference=NOT_WRITTEN),
        "all-reduce all-reduce-start": Rules(
            no_inference=NOT_WRITTEN, checks=(_check_group_mode,), omissions=(_check_global_ids,)
        ),
        "collective-permute collective-permute-start": Rules(
            no_inference=NOT_WRITTEN, checks=(_check_permuted_slices,)
        ),
        "infeed": Rules(infer=_infer_infeed, accepts=agree, checks=(_check_own_payload,)),
        "partition-id replica-id": Rules(infer=_infer_device_id, accepts=agree),
        "recv": Rules(infer=_infer_recv, accepts=agree, checks=(_check_own_payload,)),
        "recv-done": Rules(
            infer=_infer_recv_done,
            accepts=agree,
            checks=(_check_operand_payload,),
            conflicts=(_check_same_channel,),
            omissions=(_check_has_channel,),
        ),
        "reduce-scatter": Rules(
            no_inference=NOT_WRITTEN,
            checks=(_check_group_mode,),
            omissions=(_check_global_ids,),
            oversights=(check_one_dimension,),
        ),
        "send": Rules(infer=_infer_send, accepts=agree),
        "send-done": Rules(
            infer=_infer_token,
            accepts=agree,
            conflicts=(_check_same_channel,),
            omissions=(_check_has_channel,),
        ),
    }
)
