"""Opcodes that move data to another device or the host, and the tokens that order them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import RECV, SEND, Opcode, by_opcode
from hloscope.ir.semantics.rules import InferenceError, Inputs, Rules, first_operand, shown
from hloscope.ir.shape import Shape, array_shape, tuple_shape

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_TOKEN: Final = array_shape("token")
_U32: Final = array_shape("u32")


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


def _check_token(instruction: Instruction) -> str | None:
    """Check that the last operand is a token. XLA asks that of neither a `send` nor a `recv`."""
    number = instruction.operand_count - 1
    shape = instruction.operand(number).shape
    return None if shape == _TOKEN else f"needs token[] as operand {number}, not {shown(shape)}"


def _check_outfeed_shape(outfeed: Instruction) -> str | None:
    data = outfeed.operand(0).shape
    stated = outfeed.attributes.get("outfeed_shape", data)
    if stated.compatible(data):
        return None
    return f"has the outfeed_shape {shown(stated)}, but its operand is {shown(data)}"


def _infer_token(inputs: Inputs) -> Shape:
    return _TOKEN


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
        "add-dependency": Rules(infer=first_operand, verifies=(_check_token,)),
        "after-all": Rules(infer=_infer_token, accepts=Shape.compatible),
        "infeed": Rules(
            infer=_infer_infeed,
            accepts=Shape.compatible,
            checks=(_check_own_payload,),
            verifies=(_check_token,),
        ),
        "outfeed": Rules(
            infer=_infer_token,
            accepts=Shape.compatible,
            verifies=(_check_token, _check_outfeed_shape),
        ),
        "recv": Rules(infer=_infer_recv, accepts=Shape.compatible, checks=(_check_own_payload,)),
        "recv-done": Rules(
            infer=_infer_recv_done,
            accepts=Shape.compatible,
            checks=(_check_operand_payload,),
            conflicts=(_check_same_channel,),
            omissions=(_check_has_channel,),
        ),
        "send": Rules(infer=_infer_send, accepts=Shape.compatible),
        "send-done": Rules(
            infer=_infer_token,
            accepts=Shape.compatible,
            conflicts=(_check_same_channel,),
            omissions=(_check_has_channel,),
        ),
    }
)
