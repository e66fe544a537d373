"""`Builder`, which is XLA's `XlaBuilder` for a computation that exists, and `build_module`."""

from __future__ import annotations

from hloscope.builder.arrays import Arrays
from hloscope.builder.control_flow import ControlFlow
from hloscope.builder.elementwise import Elementwise
from hloscope.builder.reductions import Reductions
from hloscope.builder.tracing import Function, function_name
from hloscope.ir.computation import Computation
from hloscope.ir.module import Module
from hloscope.ir.shape import Shape
from hloscope.ir.verify import verify


class Builder(Elementwise, Arrays, Reductions, ControlFlow):
    """Adds instructions to a computation, infers their shapes, and adds their callees.

    There is a method for each common opcode, and `op` adds any other. An operand is an instruction,
    or a number, a list or an array, which becomes a constant. In elementwise methods a number takes
    the type of the other operands, and a scalar is broadcast to their dimensions. Further keywords
    set the new instruction's `name`, `shape` and attributes.

    A reducer, a loop's body or any other callee is a `Computation`, or a Python function that takes
    a builder and its arguments and returns its result.

    A call that XLA's verifier would not pass raises `EditError`, and changes nothing.

    Examples:
        >>> module = hloscope.loads("ENTRY main { ROOT x = f32[4,8] parameter(0) }")
        >>> b = hloscope.Builder(module.entry)
        >>> print(b.reduce(b.multiply(module.entry.root, 2), 0, "add", [1]).shape)
        f32[4]{0}
    """


def build_module(
    function: Function, *parameter_shapes: Shape | str, name: str | None = None
) -> Module:
    """Return the verified module whose entry is `function(b, *parameters)`.

    A tuple or a list that the function returns becomes a `tuple`. The module and the parameters
    take their names from the function.

    Examples:
        >>> module = hloscope.build_module(lambda b, x: b.dot(x, x), "f32[8]", name="norm")
        >>> print(module.name, module.entry.root.shape)
        norm f32[]
    """
    module = Module(function_name(function, "module") if name is None else name)
    entry = Builder(Computation("outside")).subcomputation(function, *parameter_shapes, name="main")
    module.add_computation(entry, entry=True)
    verify(module, semantics=True)
    return module
