"""What XLA's parser takes an attribute to be where the text leaves it out."""

from __future__ import annotations

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COMPARE
from hloscope.ir.syntax.attribute_table import takes

_DEFAULTS: dict[str, object] = {
    key: value
    for keys, value in {
        """dimensions input_batching_dims lhs_batch_dims lhs_contracting_dims operand_batching_dims
        output_to_operand_aliasing rhs_batch_dims rhs_contracting_dims scatter_indices_batching_dims
        start_indices_batching_dims""": (),
        """constrain_layout custom_call_has_side_effect indices_are_sorted is_composite
        is_host_transfer is_reverse is_stable left_side lower unique_indices unit_diagonal
        use_global_device_ids""": False,
        "batch_group_count feature_group_count": 1,
    }.items()
    for key in keys.split()
}


def default(key: str, instruction: Instruction) -> object:
    """Return the decoded value that an absent attribute stands for, or `None` if there is none."""
    opcode = instruction.opcode
    if not takes(opcode, key):
        return None
    if opcode == "topk" and key in ("largest", "is_stable"):
        return True
    if opcode is COMPARE and key == "type":
        initial = instruction.operand(0).shape.element_type[0]
        return {"s": "SIGNED", "u": "UNSIGNED", "p": "UNSIGNED"}.get(initial, "FLOAT")
    return ("default", "default") if key == "operand_precision" else _DEFAULTS.get(key)
