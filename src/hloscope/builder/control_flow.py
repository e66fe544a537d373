"""The builder's methods for loops, branches, calls and fusions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hloscope.builder.arrays import listed
from hloscope.builder.core import Operand
from hloscope.builder.tracing import Function, Traced, Tracing
from hloscope.errors import EditError
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import TUPLE
from hloscope.ir.shape import Shape, array_shape, tuple_shape


class ControlFlow(Tracing):
    """A callee is a `Computation`, or a function `f(b, *arguments)` that may use outer values."""

    def while_(
        self,
        condition: Function | Computation,
        body: Function | Computation,
        *state: Operand,
        **attributes: Any,
    ) -> Instruction:
        """Run `body(b, *state)` for as long as `condition(b, *state)`, and return the last state.

        Several values, or one Python tuple of them, make a tuple. Outer values that the
        functions use become more state, which the result leaves out: it then reads the `while`.
        """
        is_listed = len(state) == 1 and isinstance(state[0], list | tuple)
        with self._one_edit():
            values = [self._operand(each) for each in (listed(state[0]) if is_listed else state)]
            shapes = [each.shape for each in values]
            is_single = len(values) == 1 and not is_listed
            whole = shapes[0] if is_single else tuple_shape(shapes)
            test = self._part(condition, shapes, "condition", array_shape("pred"))
            step = self._part(body, shapes, "body", whole)
            _require_state(step.computation, whole)
            captured = list(dict.fromkeys(test.captured + step.captured))
            for given, traced in ((condition, test), (body, step)):
                if isinstance(given, Computation):
                    if captured:
                        raise EditError(
                            f"the loop cannot use %{captured[0].name} from around it, since "
                            f"%{given.name} fixes its state. Make that value part of the state."
                        )
                elif captured or not is_single:
                    self._pack(traced, captured)
            if captured:
                self._return_captured(step.computation, len(captured), is_single)
            start = values[0] if is_single and not captured else self.tuple(*values, *captured)
            callees = [step.computation, test.computation]
            loop = self.op("while", start, calls=callees, **attributes)
            if not captured:
                return loop
            own = [self.get_tuple_element(loop, number) for number in range(len(values))]
            return own[0] if is_single else self.tuple(*own)

    def conditional(
        self,
        selector: Operand,
        branches: Sequence[Function | Computation],
        *operands: Operand,
        **attributes: Any,
    ) -> Instruction:
        """Return the result of one `branch(b, *operands)`.

        A `pred` selector picks from `[if_true, if_false]`, and an `s32` is the branch's number.
        A `Computation` takes the one operand, or else a tuple of them.
        """
        with self._one_edit():
            inputs = [self._operand(selector)]
            values = [self._operand(each) for each in operands]
            shapes = [each.shape for each in values]
            callees: list[Computation] = []
            for branch in listed(branches):
                result = callees[0].root.shape if callees else None
                traced = self._part(branch, shapes, "branch", result)
                callees.append(traced.computation)
                passed = values + traced.captured
                inputs.append(passed[0] if len(passed) == 1 else self.tuple(*passed))
                if len(passed) != 1 and not isinstance(branch, Computation):
                    self._pack(traced, traced.captured)
            return self.op("conditional", *inputs, calls=callees, **attributes)

    def call(
        self, function: Function | Computation, *operands: Operand, **attributes: Any
    ) -> Instruction:
        """Return the result of `function(b, *operands)`, as a `call`."""
        with self._one_edit():
            values = [self._operand(each) for each in operands]
            callee, captured = self._part(function, [each.shape for each in values], "callee")
            return self.op("call", *values, *captured, calls=[callee], **attributes)

    def fusion(
        self,
        function: Function | Computation,
        *operands: Operand,
        kind: str = "kLoop",
        **attributes: Any,
    ) -> Instruction:
        """Return the result of `function(b, *operands)`, as a `fusion`.

        XLA allows nothing unused in a fusion, so what the function does not use is left out.
        """
        with self._one_edit():
            values = [self._operand(each) for each in operands]
            shapes = [each.shape for each in values]
            callee, captured = self._part(function, shapes, "fused computation")
            values += captured
            if not isinstance(function, Computation):
                unused = _unused(callee)
                pairs = zip(values, callee.parameters, strict=True)
                values = [value for value, parameter in pairs if parameter not in unused]
                unchecked.erase(callee, list(unused))
            return self.op("fusion", *values, kind=kind, calls=[callee], **attributes)

    def _return_captured(self, body: Computation, count: int, is_single: bool) -> None:
        """Make a loop's body return the last `count` elements of its state, after its own."""
        inner = self._builder_of(body)
        root, state = body.root, body.parameter(0)
        is_listed = not is_single and root.opcode is TUPLE and not root.user_count
        own = root.operands if is_listed else [root] if is_single else inner.unpack(root)
        read = {user.tuple_index: user for user in state.users}
        numbers = range(len(own), len(own) + count)
        kept = [read.get(number) or inner.get_tuple_element(state, number) for number in numbers]
        body.root = inner.tuple(*own, *kept)
        if is_listed:
            body.remove(root)

    def _part(
        self,
        callee: Function | Computation,
        shapes: list[Shape],
        role: str,
        result: Shape | None = None,
    ) -> Traced:
        if isinstance(callee, Computation):
            if not callee.instruction_count:
                raise EditError(f"%{callee.name} has no instructions yet")
            return Traced(callee, [])
        traced = self._trace(callee, shapes, role, result)
        if traced.computation.parameter_count != len(shapes) + len(traced.captured):
            raise EditError(f"the {role} adds a parameter, for which nothing would be passed")
        return traced


def _require_state(body: Computation, state: Shape) -> None:
    """Refuse a body's result here, where the message can leave the captured values out."""
    if not body.root.shape.compatible(state):
        raise EditError(
            f"the body %{body.name} returns {body.root.shape.without_layout}, "
            f"but the loop's state is {state.without_layout}"
        )


def _unused(body: Computation) -> dict[Instruction, None]:
    """Return the instructions that neither the root nor a side effect needs, in order."""
    needed = {body.root}
    for each in reversed(body.instructions):
        if each in needed or each.has_side_effect:
            needed.update((each, *each.operands, *each.control_predecessors))
    return {each: None for each in body.instructions if each not in needed}
