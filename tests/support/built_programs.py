"""Seeded random programs made with the builder, and what NumPy says that they compute.

A program is drawn as a list of steps. Each step says how to build it and, separately, how to
evaluate it. Every value stays a whole number between -7 and 7, which all the types hold exactly,
so results can be compared for equality whatever order XLA computes in.
"""

import itertools
import random
from collections import ChainMap
from typing import NamedTuple

import ml_dtypes
import numpy as np

from hloscope import Module, build_module

DTYPES = {
    "pred": np.bool_,
    "s8": np.int8,
    "s16": np.int16,
    "s32": np.int32,
    "u8": np.uint8,
    "u32": np.uint32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
FLOATS = ("f16", "bf16", "f32")
SIGNED = ("s8", "s16", "s32")
INTEGERS = (*SIGNED, "u8", "u32")
NUMBERS = (*INTEGERS, *FLOATS)
SIZES = [(), (), (3,), (4,), (2, 3), (3, 2), (3, 4), (2, 2, 3)]

COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}
ARITHMETIC = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
BITWISE = {"and_": np.bitwise_and, "or_": np.bitwise_or, "xor": np.bitwise_xor}
# Three times each of these, at a whole number, is far from halfway between two whole numbers.
CURVES = {"sine": np.sin, "cosine": np.cos, "tanh": np.tanh}


class Program(NamedTuple):
    """`module` gives a flat tuple of arrays, which equal `expected` when it gets `arguments`."""

    module: Module
    arguments: list
    expected: list


def program(seed):
    """Return a program with loops, branches, calls, fusions, reducers, tuples and closures."""
    rng = random.Random(seed)
    parameters = [Value(rng.choice(list(DTYPES)), rng.choice(SIZES)) for _ in range(3)]
    parameters.append(Value("s32", ()))
    arguments = [_random_array(rng, each.type, each.sizes) for each in parameters]
    region = Region(rng, parameters, [], depth=0)
    region.grow(rng.randint(6, 14))
    used = {value for step in region.steps for value in step.inputs}
    region.results = [value for step in region.steps for value in step.outputs if value not in used]
    shapes = [f"{each.type}[{','.join(map(str, each.sizes))}]" for each in parameters]
    module = build_module(region.function({}), *shapes, name=f"built_{seed}")
    return Program(module, arguments, region.evaluate({}, arguments))


def same_arrays(found, expected):
    """Whether two sequences of arrays agree in types, dimensions and values."""
    return len(found) == len(expected) and all(
        a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(found, expected, strict=True)
    )


class Value:
    def __init__(self, element_type, sizes):
        self.type, self.sizes = element_type, tuple(sizes)


class Step(NamedTuple):
    """`build(b, scope, *inputs)` and `evaluate(scope, *inputs)` each give a list of outputs."""

    inputs: list
    outputs: list
    build: object
    evaluate: object


def _random_array(rng, element_type, sizes):
    low, high = (0, 1) if element_type == "pred" else (0 if element_type[0] == "u" else -6, 6)
    numbers = [rng.randint(low, high) for _ in range(int(np.prod(sizes)))]
    return np.array(numbers).reshape(sizes).astype(DTYPES[element_type])


def _wide(array):
    return np.asarray(array).astype(np.float64).astype(np.int64)


def _small(numbers, element_type):
    """What `remainder(x, 7)` gives, where `x` holds `numbers` in this type."""
    stored = np.asarray(numbers).astype(DTYPES[element_type])
    return np.fmod(_wide(stored), 7)


class Region:
    """The steps of one function, which may read the values of the regions around it."""

    def __init__(self, rng, parameters, outer, depth):
        self.rng, self.parameters, self.depth = rng, parameters, depth
        self.visible = [*outer, *parameters]
        self.steps = []
        self.results = []

    def function(self, outer):
        def built(b, *parameters):
            scope = ChainMap(dict(zip(self.parameters, parameters, strict=True)), outer)
            for step in self.steps:
                outputs = step.build(b, scope, *[scope[value] for value in step.inputs])
                scope.update(zip(step.outputs, outputs, strict=True))
            return [scope[value] for value in self.results]

        return built

    def evaluate(self, outer, arguments):
        scope = ChainMap(dict(zip(self.parameters, arguments, strict=True)), outer)
        for step in self.steps:
            outputs = step.evaluate(scope, *[scope[value] for value in step.inputs])
            for value, output in zip(step.outputs, outputs, strict=True):
                scope[value] = np.asarray(output).astype(DTYPES[value.type])
                assert scope[value].shape == value.sizes
        return [scope[value] for value in self.results]

    def grow(self, count):
        for _ in range(count):
            nests = self.rng.random() < (0.3, 0.25, 0.15, 0)[self.depth]
            self.rng.choice(NESTED if nests else FLAT)(self)

    def add(self, inputs, outputs, build, evaluate):
        self.steps.append(Step(inputs, outputs, build, evaluate))
        self.visible += outputs
        return outputs

    def one(self, inputs, element_type, sizes, build, evaluate):
        """Add a step with one output. Its evaluation gets 64-bit integers."""
        return self.add(
            inputs,
            [Value(element_type, sizes)],
            lambda b, _, *given: [build(b, *given)],
            lambda _, *given: [evaluate(*map(_wide, given))],
        )[0]

    def small(self, inputs, element_type, sizes, build, evaluate):
        """Add a step whose result has to be brought back into range."""
        return self.one(
            inputs,
            element_type,
            sizes,
            lambda b, *given: b.remainder(build(b, *given), 7),
            lambda *given: _small(evaluate(*given), element_type),
        )

    def pick(self, types=tuple(DTYPES), sizes=None, ranks=(0, 1, 2, 3)):
        """Return a value of one of these types and forms. Recent ones are likelier."""
        formed = [v for v in self.visible if v.sizes == sizes or sizes is None]
        formed = [v for v in formed if len(v.sizes) in ranks]
        suitable = [value for value in formed if value.type in types]
        if suitable and self.rng.random() < 0.9:
            return self.rng.choice(suitable[-5:] if self.rng.random() < 0.6 else suitable)
        element_type = self.rng.choice(types)
        if formed and self.rng.random() < 0.8:
            return self.converted(self.rng.choice(formed), element_type)
        if sizes is None:
            sizes = self.rng.choice([each for each in SIZES if len(each) in ranks])
        array = _random_array(self.rng, element_type, sizes)
        return self.one([], element_type, sizes, lambda b: b.constant(array), lambda: array)

    def like(self, value):
        return self.pick((value.type,), value.sizes)

    def converted(self, x, element_type):
        if element_type[0] == "u" and x.type in SIGNED + FLOATS:
            x = self.one([x], x.type, x.sizes, lambda b, x: b.abs(x), np.abs)
        return self.one([x], element_type, x.sizes, lambda b, x: b.convert(x, element_type), _wide)

    def inner(self, given, results=None):
        """Return a nested region that takes values like `given`, and gives some like `results`."""
        parameters = [Value(each.type, each.sizes) for each in given]
        region = Region(self.rng, parameters, self.visible, self.depth + 1)
        region.grow(self.rng.randint(1, 4))
        if results is None:
            region.results = region.visible[-self.rng.randint(1, 2) :]
        else:
            region.results = [region.like(each) for each in results]
        return region

    def some(self, least, most):
        return [self.pick() for _ in range(self.rng.randint(least, most))]


def _arithmetic(r):
    name = r.rng.choice(list(ARITHMETIC))
    x = r.pick(NUMBERS)
    y = r.pick((x.type,), r.rng.choice([x.sizes, x.sizes, ()]))
    r.small([x, y], x.type, x.sizes, lambda b, x, y: getattr(b, name)(x, y), ARITHMETIC[name])


def _with_number(r):
    name, number, x = r.rng.choice(list(ARITHMETIC)), r.rng.randint(1, 5), r.pick(NUMBERS)
    evaluate = ARITHMETIC[name]
    r.small([x], x.type, x.sizes, lambda b, x: b.op(name, number, x), lambda x: evaluate(number, x))


def _unary(r):
    name, evaluate = r.rng.choice([("negate", np.negative), ("abs", np.abs), ("sign", np.sign)])
    x = r.pick(SIGNED + FLOATS)
    r.one([x], x.type, x.sizes, lambda b, x: getattr(b, name)(x), evaluate)


def _rounding(r):
    name, evaluate = r.rng.choice(
        [("floor", np.floor), ("ceil", np.ceil), ("round_nearest_even", np.rint)]
    )
    x = r.pick(FLOATS)

    def build(b, x):
        return getattr(b, name)(b.multiply(x, 0.5))

    r.one([x], x.type, x.sizes, build, lambda x: evaluate(x / 2))


def _curve(r):
    name, x = r.rng.choice(list(CURVES)), r.pick(("f32",))

    def build(b, x):
        return b.round_nearest_afz(b.multiply(getattr(b, name)(x), 3))

    r.one([x], "f32", x.sizes, build, lambda x: np.rint(3 * CURVES[name](x)))


def _bits(r):
    name, x = r.rng.choice(list(BITWISE)), r.pick(("pred", *INTEGERS))
    add = r.one if x.type == "pred" else r.small
    add([x, r.like(x)], x.type, x.sizes, lambda b, x, y: getattr(b, name)(x, y), BITWISE[name])


def _shift(r):
    x = r.pick(SIGNED)

    def build(b, x):
        return b.divide(b.shift_right_arithmetic(b.shift_left(b.not_(x), 3), 1), 3)

    r.small([x], x.type, x.sizes, build, lambda x: np.trunc((~x << 3 >> 1) / 3))


def _compare(r):
    direction, x = r.rng.choice(list(COMPARISONS)), r.pick(NUMBERS)
    inputs = [x, r.like(x)]
    r.one(inputs, "pred", x.sizes, lambda b, *xy: b.compare(*xy, direction), COMPARISONS[direction])


def _select(r):
    x = r.pick()
    inputs = [r.pick(("pred",), r.rng.choice([x.sizes, ()])), x, r.like(x)]
    r.one(inputs, x.type, x.sizes, lambda b, *given: b.select(*given), np.where)


def _clamp(r):
    x = r.pick(NUMBERS)
    r.one([x], x.type, x.sizes, lambda b, x: b.clamp(1, x, 4), lambda x: np.clip(x, 1, 4))


def _convert(r):
    r.converted(r.pick(), r.rng.choice(list(DTYPES)))


def _complex(r):
    x = r.pick(("f32",))

    def build(b, x, y):
        product = b.multiply(b.complex(x, y), 2 - 1j)
        return b.subtract(b.real(product), b.imag(product))

    r.small([x, r.like(x)], "f32", x.sizes, build, lambda x, y: (2 * x + y) - (2 * y - x))


def _bitcast(r):
    x = r.pick(("s8",))
    r.small([x], "u8", x.sizes, lambda b, x: b.bitcast_convert(x, "u8"), lambda x: x % 256)


def _iota(r):
    sizes, element_type = r.rng.choice(SIZES[2:]), r.rng.choice(("s32", "u32", "f32"))
    axis, shape = r.rng.randrange(len(sizes)), f"{element_type}{list(sizes)}"
    r.one([], element_type, sizes, lambda b: b.iota(shape, axis), lambda: np.indices(sizes)[axis])


def _broadcast(r):
    x = r.pick(sizes=r.rng.choice(SIZES[:6]))
    axis = r.rng.randint(0, len(x.sizes))
    sizes = (*x.sizes[:axis], 2, *x.sizes[axis:])
    kept = [each for each in range(len(sizes)) if each != axis]

    def evaluate(x):
        return np.stack([x, x], axis)

    r.one([x], x.type, sizes, lambda b, x: b.broadcast(x, sizes, kept), evaluate)


def _reshape(r):
    x = r.pick(ranks=(2, 3))
    sizes = r.rng.choice([x.sizes[::-1], (int(np.prod(x.sizes)),)])
    r.one([x], x.type, sizes, lambda b, x: b.reshape(x, sizes), lambda x: x.reshape(sizes))


def _transpose(r):
    x = r.pick(ranks=(2, 3))
    order = r.rng.sample(range(len(x.sizes)), len(x.sizes))
    sizes = [x.sizes[axis] for axis in order]
    r.one([x], x.type, sizes, lambda b, x: b.transpose(x, order), lambda x: x.transpose(order))


def _reverse(r):
    x = r.pick(ranks=(1, 2, 3))
    axis = r.rng.randrange(len(x.sizes))
    r.one([x], x.type, x.sizes, lambda b, x: b.reverse(x, [axis]), lambda x: np.flip(x, axis))


def _slice(r):
    x = r.pick(ranks=(1, 2, 3))
    starts = [r.rng.randrange(size) for size in x.sizes]
    strides = [r.rng.randint(1, 2) for _ in x.sizes]
    index = tuple(map(slice, starts, x.sizes, strides))
    sizes = np.empty(x.sizes)[index].shape
    r.one([x], x.type, sizes, lambda b, v: b.slice(v, starts, x.sizes, strides), lambda v: v[index])


def _pad(r):
    x = r.pick(NUMBERS, r.rng.choice([(3,), (4,)]))
    low, high, interior = [r.rng.randint(0, 1) for _ in range(3)]
    spread = (x.sizes[0] - 1) * (interior + 1) + 1

    def evaluate(x):
        padded = np.full(low + spread + high, 5)
        padded[low : low + spread : interior + 1] = x
        return padded

    sizes = [low + spread + high]
    r.one([x], x.type, sizes, lambda b, x: b.pad(x, 5, [(low, high, interior)]), evaluate)


def _concatenate(r):
    x = r.pick(sizes=r.rng.choice(SIZES[2:]))
    axis = r.rng.randrange(len(x.sizes))
    sizes = [size * (1 + (each == axis)) for each, size in enumerate(x.sizes)]

    def evaluate(*parts):
        return np.concatenate(parts, axis)

    r.one([x, r.like(x)], x.type, sizes, lambda b, *parts: b.concatenate(parts, axis), evaluate)


def _dynamic_slice(r):
    x = r.pick(ranks=(1, 2))
    zeros, sizes = [0] * (len(x.sizes) - 1), (1, *x.sizes[1:])

    def build(b, x, i):
        return b.dynamic_slice(x, [i, *zeros], sizes)

    def evaluate(x, i):
        return x[np.clip(i, 0, len(x) - 1)][None]

    r.one([x, r.pick(("s32",), ())], x.type, sizes, build, evaluate)


def _dynamic_update_slice(r):
    x = r.pick(ranks=(1, 2))
    zeros, sizes = [0] * (len(x.sizes) - 1), (1, *x.sizes[1:])

    def build(b, x, row, i):
        return b.dynamic_update_slice(x, b.reshape(row, sizes), [i, *zeros])

    def evaluate(x, row, i):
        x[np.clip(i, 0, len(x) - 1)] = row
        return x

    inputs = [x, r.pick((x.type,), x.sizes[1:]), r.pick(("s32",), ())]
    r.one(inputs, x.type, x.sizes, build, evaluate)


def _gather(r):
    x = r.pick(sizes=r.rng.choice([(2, 3), (3, 2), (3, 4)]))

    def build(b, v, rows):
        return b.gather(
            v,
            rows,
            offset_dims=[1],
            collapsed_slice_dims=[0],
            start_index_map=[0],
            index_vector_dim=1,
            slice_sizes=[1, x.sizes[1]],
        )

    def evaluate(x, rows):
        return x[np.clip(rows, 0, len(x) - 1)]

    r.one([x, r.pick(("s32",), (3,))], x.type, (3, x.sizes[1]), build, evaluate)


def _scatter(r):
    x = r.pick(("s32", "f32"), (4,))

    def build(b, x, places, updates):
        return b.scatter(
            x,
            places,
            updates,
            "add",
            update_window_dims=[],
            inserted_window_dims=[0],
            scatter_dims_to_operand_dims=[0],
            index_vector_dim=1,
        )

    def evaluate(x, places, updates):
        inside = (places >= 0) & (places < len(x))
        np.add.at(x, places[inside], updates[inside])
        return x

    r.small([x, r.pick(("s32",), (3,)), r.pick((x.type,), (3,))], x.type, (4,), build, evaluate)


def _dot(r):
    left = r.pick(("s32", "f32", "bf16"), r.rng.choice([(3,), (2, 3)]))
    right = r.pick((left.type,), r.rng.choice([(3,), (3, 2), (3, 4)]))
    sizes = left.sizes[:-1] + right.sizes[1:]
    r.small([left, right], left.type, sizes, lambda b, x, y: b.dot(x, y), np.dot)


def _convolution(r):
    def build(b, x, kernel):
        x, kernel = b.reshape(x, [1, 4, 1]), b.reshape(kernel, [3, 1, 1])
        labels, window = "b0f_0io->b0f", "{size=3 pad=1_1}"
        return b.reshape(b.convolution(x, kernel, dim_labels=labels, window=window), [4])

    inputs = [r.pick(("f32",), (4,)), r.pick(("f32",), (3,))]
    r.small(inputs, "f32", (4,), build, lambda x, kernel: np.correlate(x, kernel, "same"))


def _reduce(r):
    x = r.pick(NUMBERS, ranks=(1, 2, 3))
    axes = tuple(sorted(r.rng.sample(range(len(x.sizes)), r.rng.randint(1, len(x.sizes)))))
    sizes = [size for axis, size in enumerate(x.sizes) if axis not in axes]
    init, reducer, evaluate = r.rng.choice(
        [
            (0, "add", lambda x: x.sum(axes)),
            (0, lambda b, p, q: b.add(q, p), lambda x: x.sum(axes)),
            (7, lambda b, p, q: b.select(b.compare(p, q, "LT"), p, q), lambda x: x.min(axes)),
        ]
    )
    r.small([x], x.type, sizes, lambda b, x: b.reduce(x, init, reducer, axes), evaluate)


def _reduce_two(r):
    x = r.pick(("f32", "s32"), ranks=(1, 2))
    y = r.pick(("s32", "s16"), x.sizes)

    def reducer(b, most, least, p, q):
        return b.maximum(most, p), b.minimum(least, q)

    r.add(
        [x, y],
        [Value(x.type, x.sizes[1:]), Value(y.type, x.sizes[1:])],
        lambda b, _, x, y: b.unpack(b.reduce([x, y], [-7, 7], reducer, [0])),
        lambda _, x, y: [x.max(0), y.min(0)],
    )


def _reduce_window(r):
    x = r.pick(("f32", "s32"), (4,))

    def build(b, x):
        return b.reduce_window(x, -7, "maximum", "{size=2}")

    r.one([x], x.type, (3,), build, lambda x: np.maximum(x[:-1], x[1:]))


def _sort(r):
    x = r.pick(NUMBERS, ranks=(1, 2))
    comparator, evaluate = r.rng.choice(
        [("LT", np.sort), (lambda b, p, q: b.compare(p, q, "GT"), lambda x: -np.sort(-x))]
    )
    r.one([x], x.type, x.sizes, lambda b, x: b.sort(x, comparator), evaluate)


def _map(r):
    x = r.pick(("f32", "s32"), ranks=(1, 2))

    def build(b, x, outer):
        return b.map(lambda b, element: b.subtract(element, outer), x)

    r.small([x, r.pick((x.type,), ())], x.type, x.sizes, build, np.subtract)


def _tuples(r):
    x, y = r.pick(), r.pick()

    def build(b, x, y):
        return b.get_tuple_element(b.unpack(b.tuple(x, (y, b.copy(x))))[1], 0)

    r.one([x, y], y.type, y.sizes, build, lambda x, y: y)


def _fresh(values):
    return [Value(each.type, each.sizes) for each in values]


def _loop(r):
    state, limit = r.some(1, 3), r.pick(("s32",), ())
    body = r.inner([limit, *state], state)
    trips = r.rng.choice([None, 0, 1, 2, 3])

    def build(b, scope, limit, *state):
        def is_running(b, i, *_):
            return b.compare(i, b.clamp(1, limit, 3) if trips is None else trips, "LT")

        def step(b, i, *state):
            return b.add(i, 1), *body.function(scope)(b, i, *state)

        return b.unpack(b.while_(is_running, step, 0, *state))[1:]

    def evaluate(scope, limit, *state):
        for i in range(np.clip(limit, 1, 3) if trips is None else trips):
            state = body.evaluate(scope, [np.int32(i), *state])
        return state

    r.add([limit, *state], _fresh(state), build, evaluate)


def _scalar_loop(r):
    """A loop whose state is no tuple, unless it needs one for its limit."""
    is_closed = r.rng.random() < 0.5

    def build(b, start, limit):
        def is_running(b, i):
            return b.compare(i, 4 if is_closed else limit, "LT")

        return b.while_(is_running, lambda b, i: b.add(i, 2), start)

    def evaluate(start, limit):
        return next(i for i in itertools.count(int(start), 2) if i >= (4 if is_closed else limit))

    r.small([r.pick(("s32",), ()), r.pick(("s32",), ())], "s32", (), build, evaluate)


def _branches(r):
    selector, operands = r.pick(("pred", "s32"), ()), r.some(0, 2)
    first = r.inner(operands)
    count = 1 if selector.type == "pred" else r.rng.randint(0, 2)
    branches = [first, *[r.inner(operands, first.results) for _ in range(count)]]

    def build(b, scope, selector, *operands):
        functions = [branch.function(scope) for branch in branches]
        return b.unpack(b.conditional(selector, functions, *operands))

    def evaluate(scope, chosen, *operands):
        number = int(not chosen) if selector.type == "pred" else int(chosen)
        return branches[number if 0 <= number < len(branches) else -1].evaluate(scope, operands)

    r.add([selector, *operands], _fresh(first.results), build, evaluate)


def _call(r):
    operands = r.some(0, 3)
    callee = r.inner(operands)
    r.add(
        operands,
        _fresh(callee.results),
        lambda b, scope, *given: b.unpack(b.call(callee.function(scope), *given)),
        lambda scope, *given: callee.evaluate(scope, given),
    )


def _fusion(r):
    """A fusion of one array, in types that the CPU computes with as they are."""
    x, name = r.pick(("f32", "s32")), r.rng.choice(list(ARITHMETIC))

    def build(b, x, outer, unused):
        return b.fusion(lambda b, p, _: b.op(name, b.negate(p), outer), x, unused)

    inputs = [x, r.like(x), r.pick()]
    r.small(inputs, x.type, x.sizes, build, lambda x, y, _: ARITHMETIC[name](-x, y))


FLAT = [
    *[_arithmetic] * 4,
    *[_with_number, _unary, _rounding, _curve, _bits, _shift, _compare, _select, _clamp, _convert],
    *[_complex, _bitcast, _iota, _broadcast, _reshape, _transpose, _reverse, _slice, _pad],
    *[_concatenate, _dynamic_slice, _dynamic_update_slice, _gather, _scatter, _dot, _convolution],
    *[_reduce, _reduce_two, _reduce_window, _sort, _map, _tuples, _scalar_loop, _fusion],
]
NESTED = [_loop, _loop, _branches, _call]
