"""Seeded random modules that XLA's verifier accepts.

They have nested tuples, loops, conditionals, calls, fusions, reducers, shared and
uncalled computations, control edges, domains, async calls and side effects. Every loop
ends after a few rounds. `runnable=True` leaves out what a CPU client cannot run or
repeat: effects, domains and async calls. `async_pairs=True` adds bitcasts, asynchronous
copies and collectives, and chains with an update. `communication=True` adds collectives,
sends and receives. All arrays are `s32[]` or `s32[4]`.
"""

import itertools
import random

from hloscope.formats.text.parser import parse_module

SCALAR = "s32[]"
VECTOR = "s32[4]"
_DEEPEST_CALL = 3


def random_module(seed, *, runnable=False, async_pairs=False, communication=False):
    return parse_module(_Program(seed, runnable, async_pairs, communication).text())


def random_text(seed, *, runnable=False, async_pairs=False, communication=False):
    return _Program(seed, runnable, async_pairs, communication).text()


def _shape_text(shape):
    """A shape is the text of an array, or a tuple of shapes."""
    return shape if isinstance(shape, str) else f"({', '.join(map(_shape_text, shape))})"


class _Program:
    def __init__(self, seed, runnable, async_pairs, communication):
        self.random = random.Random(seed)
        self.runnable = runnable
        self.async_pairs = async_pairs
        self.communication = communication
        self.numbers = itertools.count()
        self.finished = []
        self.functions = []  # (name, parameter shapes, result shape), free to share
        self.loops = []  # (state shape, attributes), free to share

    def text(self):
        if self.random.random() < 0.3:
            self.function([self.shape()], self.shape(), depth=2)  # may stay uncalled
        entry = _Body(self, "main", [self.array() for _ in range(self.random.randint(1, 3))], 0)
        entry.fill(self.random.randint(4, 10))
        results = [self.shape(), (SCALAR, VECTOR), (VECTOR, self.shape(), SCALAR)]
        entry.finish(entry.result(self.random.choice(results)), prefix="ENTRY ")
        return "\n\n".join(["HloModule random", *self.finished]) + "\n"

    def name(self, stem):
        return f"{stem}.{next(self.numbers)}"

    def array(self):
        return self.random.choice([SCALAR, SCALAR, VECTOR])

    def shape(self, nesting=2):
        if not nesting or self.random.random() < 0.55:
            return self.array()
        return tuple(self.shape(nesting - 1) for _ in range(self.random.randint(1, 3)))

    def function(self, parameters, result, depth):
        """The name of a computation with this signature, new or shared."""
        fitting = [name for name, *signature in self.functions if signature == [parameters, result]]
        if fitting and self.random.random() < 0.5:
            return self.random.choice(fitting)
        body = _Body(self, "function", parameters, depth)
        body.fill(self.random.randint(0, 3))
        body.finish(body.result(result))
        self.functions.append((body.name, parameters, result))
        return body.name

    def loop(self, depth):
        """A state shape whose element 0 counts, and the attributes of a loop over it."""
        if self.loops and self.random.random() < 0.25:
            return self.random.choice(self.loops)
        state = (SCALAR, *(self.shape(1) for _ in range(self.random.randint(1, 4))))
        body = _Body(self, "body", [state], depth)
        counter, *rest = body.unpack(body.parameters[0], state)
        body.fill(self.random.randint(0, 3))
        updated = [body.emit(SCALAR, "add", [counter, body.constant(SCALAR, 1)])]
        for old, shape in zip(rest, state[1:], strict=True):
            updated.append(old if self.random.random() < 0.35 else body.result(shape))
        body.finish(body.emit(state, "tuple", updated))

        condition = _Body(self, "condition", [state], depth)
        counter = condition.unpack(condition.parameters[0], state)[0]
        limit = condition.constant(SCALAR, self.random.randint(1, 3))
        if self.random.random() < 0.25:
            limit = condition.emit(SCALAR, "minimum", [limit, condition.value(SCALAR)])
        condition.finish(condition.emit("pred[]", "compare", [counter, limit], "direction=LT"))
        self.loops.append((state, f"condition={condition.name}, body={body.name}"))
        return self.loops[-1]


class _Body:
    """A computation being written, and the values that it has to choose from."""

    def __init__(self, program, stem, parameters, depth):
        self.program = program
        self.random = program.random
        self.name = program.name(stem)
        self.depth = depth
        self.lines = {}
        self.values = []
        self.read = set()
        self.parameters = [self.emit(s, "parameter", [str(i)]) for i, s in enumerate(parameters)]

    def emit(self, shape, opcode, operands, *attributes, usable=True):
        name = self.program.name(opcode.replace("-", "_"))
        if opcode == "add" and self.random.random() < 0.15:
            attributes += (f"control-predecessors={{{self.random.choice(list(self.lines))}}}",)
        self.read.update(operands)
        call = f"{opcode}({', '.join(operands)})"
        self.lines[name] = ", ".join([f"{name} = {_shape_text(shape)} {call}", *attributes])
        if usable and shape != "pred[]":
            self.values.append((name, shape))
        return name

    def finish(self, root, prefix=""):
        lines = [f"  {'ROOT ' * (name == root)}{line}" for name, line in self.lines.items()]
        self.program.finished.append("\n".join([f"{prefix}{self.name} {{", *lines, "}"]))

    def constant(self, shape, number=None):
        numbers = [str(self.random.randint(-9, 9) if number is None else number) for _ in range(4)]
        literal = numbers[0] if shape == SCALAR else f"{{{', '.join(numbers)}}}"
        return self.emit(shape, "constant", [literal])

    def unpack(self, name, shape):
        return [
            self.emit(element, "get-tuple-element", [name], f"index={i}")
            for i, element in enumerate(shape)
        ]

    def value(self, shape):
        """Something of this shape: usually recent, and made up where there is none."""
        fitting = [name for name, other in self.values if other == shape]
        if fitting and self.random.random() < 0.85:
            return self.random.choice(fitting[-4:] if self.random.random() < 0.6 else fitting)
        if isinstance(shape, str):
            return self.constant(shape)
        return self.emit(shape, "tuple", [self.value(element) for element in shape])

    def result(self, shape):
        """A value that depends on several others, so that not nearly everything is dead."""
        if isinstance(shape, str):
            total = self.value(shape)
            for name, other in list(self.values):
                if other == shape and name not in self.read and self.random.random() < 0.75:
                    total = self.emit(shape, "add", [total, name])
            return total
        return self.emit(shape, "tuple", [self.result(element) for element in shape])

    def fill(self, count):
        steps = [self.arithmetic, self.arithmetic, self.forwarding, self.fusion, self.update]
        if self.depth < _DEEPEST_CALL:
            steps += [self.call, self.loop, self.conditional, self.reduce]
        if not self.program.runnable:
            steps += [self.effect, self.domain, self.async_call]
        if self.program.async_pairs:
            steps += [self.bitcast, self.async_copy, self.async_permute, self.async_chain]
        if self.program.communication:
            steps += [self.gather, self.ragged_exchange, self.transfer]
        opened = 0
        for _ in range(count + 1):
            for name, shape in self.values[opened:]:
                if not isinstance(shape, str) and self.random.random() < 0.8:
                    self.unpack(name, shape)
            opened = len(self.values)
            if count:
                count -= 1
                self.random.choice(steps)()

    def arithmetic(self):
        shape = self.program.array()
        opcode = self.random.choice(["add", "subtract", "multiply", "xor"])
        self.emit(shape, opcode, [self.value(shape), self.value(shape)])
        if shape == SCALAR and self.random.random() < 0.3:
            self.emit(VECTOR, "broadcast", [self.value(SCALAR)], "dimensions={}")

    def forwarding(self):
        shape = self.program.shape()
        opcode = self.random.choice(["copy", "opt-barrier", "add-dependency"])
        operands = [self.value(shape)]
        if opcode == "add-dependency":
            operands.append(self.token())
        self.emit(shape, opcode, operands)

    def update(self):
        piece = self.emit("s32[2]", "slice", [self.value(VECTOR)], "slice={[1:3]}", usable=False)
        self.emit(VECTOR, "dynamic-update-slice", [self.value(VECTOR), piece, self.value(SCALAR)])

    def fusion(self):
        shape = self.program.array()
        count = self.random.randint(1, 3)
        body = _Body(self.program, "fused", [shape] * count, _DEEPEST_CALL)
        # XLA wants every fused instruction used, so the outputs share out the parameters.
        outputs = [
            body.emit(shape, "subtract", [parameter, self.random.choice(body.parameters)])
            for parameter in body.parameters
        ]
        result = shape if count == 1 else (shape,) * count
        body.finish(outputs[0] if count == 1 else body.emit(result, "tuple", outputs))
        operands = [self.value(shape) for _ in range(count)]
        self.emit(result, "fusion", operands, "kind=kLoop", f"calls={body.name}")

    def reduce(self):
        # A backend may reduce in any order, so a runnable reducer must be a plain sum.
        if self.program.runnable:
            body = _Body(self.program, "sum", [SCALAR, SCALAR], _DEEPEST_CALL)
            body.finish(body.emit(SCALAR, "add", body.parameters))
            reducer = body.name
            self.program.functions.append((reducer, [SCALAR, SCALAR], SCALAR))
        else:
            reducer = self.program.function([SCALAR, SCALAR], SCALAR, self.depth + 1)
        operands = [self.value(VECTOR), self.constant(SCALAR, 0)]
        self.emit(SCALAR, "reduce", operands, "dimensions={0}", f"to_apply={reducer}")

    def call(self):
        program = self.program
        if program.functions and self.random.random() < 0.4:
            callee, parameters, result = self.random.choice(program.functions)
        else:
            parameters = [program.shape() for _ in range(self.random.randint(0, 3))]
            result = program.shape()
            callee = program.function(parameters, result, self.depth + 1)
        self.emit(result, "call", [self.value(s) for s in parameters], f"to_apply={callee}")

    def loop(self):
        state, attributes = self.program.loop(self.depth + 1)
        initial = [self.constant(SCALAR, 0), *(self.value(shape) for shape in state[1:])]
        self.emit(state, "while", [self.emit(state, "tuple", initial)], attributes)

    def conditional(self):
        program = self.program
        result = program.shape()
        choices = [program.shape(), program.shape()]
        shapes = [self.random.choice(choices) for _ in range(self.random.randint(2, 3))]
        branches = [program.function([shape], result, self.depth + 1) for shape in shapes]
        operands = [self.value(SCALAR), *(self.value(shape) for shape in shapes)]
        attributes = f"branch_computations={{{', '.join(branches)}}}"
        if len(branches) == 2 and self.random.random() < 0.5:
            compared = [operands[0], self.value(SCALAR)]
            operands[0] = self.emit("pred[]", "compare", compared, "direction=GT")
            attributes = f"true_computation={branches[0]}, false_computation={branches[1]}"
        self.emit(result, "conditional", operands, attributes)

    def token(self):
        return self.emit("token[]", "after-all", [], usable=False)

    def effect(self):
        operand = self.value(SCALAR)
        if self.random.random() < 0.5:
            operands = [operand, self.token()]
            self.emit("token[]", "outfeed", operands, "outfeed_shape=s32[]", usable=False)
        else:
            target = 'custom_call_target="log", custom_call_has_side_effect=true'
            self.emit(SCALAR, "custom-call", [operand], target)

    def domain(self):
        shape = self.program.array()
        sides = [f"{{maximal device={self.random.randint(0, 1)}}}" for _ in range(2)]
        attribute = f'domain={{kind="sharding", entry={sides[0]}, exit={sides[1]}}}'
        self.emit(shape, "domain", [self.value(shape)], attribute)

    def async_call(self):
        if self.depth >= _DEEPEST_CALL:
            return
        shape = self.program.array()
        callee = self.program.function([shape], shape, self.depth + 1)
        context = ((shape,), shape, SCALAR)
        operands = [self.value(shape)]
        start = self.emit(context, "call-start", operands, f"to_apply={callee}", usable=False)
        self.emit(shape, "call-done", [start])

    def bitcast(self):
        shape = self.program.array()
        self.emit(shape, "bitcast", [self.value(shape)])

    def async_copy(self):
        shape = self.program.shape()
        start = self.emit((shape, shape, "u32[]"), "copy-start", [self.value(shape)], usable=False)
        self.emit(shape, "copy-done", [start])

    def async_permute(self):
        shape = self.program.array()
        operands, pairs = [self.value(shape)], "source_target_pairs={{0,0}}"
        start = self.emit((shape, shape), "collective-permute-start", operands, pairs, usable=False)
        self.emit(shape, "collective-permute-done", [start])

    def async_chain(self):
        if self.depth >= _DEEPEST_CALL:
            return
        shapes, result = [self.program.shape(), self.program.array()], self.program.shape()
        callee = self.program.function(shapes, result, self.depth + 1)
        context = (tuple(shapes), result, SCALAR)
        operands = [self.value(shape) for shape in shapes]
        start = self.emit(context, "call-start", operands, f"to_apply={callee}", usable=False)
        update = self.emit(context, "call-update", [start], usable=False)
        self.emit(result, "call-done", [update])

    def gather(self):
        piece = self.emit("s32[2]", "slice", [self.value(VECTOR)], "slice={[0:2]}", usable=False)
        self.emit(VECTOR, "all-gather", [piece], "dimensions={0}", "replica_groups={{0,1}}")

    def ragged_exchange(self):
        """A collective that sends more than it receives, or less."""
        piece = self.emit("s32[2]", "slice", [self.value(VECTOR)], "slice={[0:2]}", usable=False)
        sides = [("s32[2]", piece), (VECTOR, self.value(VECTOR))]
        (_, source), (shape, into) = self.random.sample(sides, 2)
        operands, groups = [source, into, *[piece] * 4], "replica_groups={{0,1}}"
        self.emit(shape, "ragged-all-to-all", operands, groups, usable=shape == VECTOR)

    def transfer(self):
        shape = self.program.array()
        attributes = [f"channel_id={next(self.program.numbers) + 1}"]
        if self.random.random() < 0.3:
            attributes.append("is_host_transfer=true")
        if self.random.random() < 0.5:
            opcode, operands, result = "send", [self.value(shape), self.token()], "token[]"
        else:
            opcode, operands, result = "recv", [self.token()], (shape, "token[]")
        start = self.emit((shape, "u32[]", "token[]"), opcode, operands, *attributes, usable=False)
        done = self.emit(result, f"{opcode}-done", [start], *attributes, usable=False)
        if opcode == "recv":
            self.emit(shape, "get-tuple-element", [done], "index=0")
