import inspect
import subprocess
import sys

import numpy as np
import pytest

import hloscope
import hloscope.jax
from hloscope import Builder, Computation, EditError, build_module, dumps, loads, verify
from hloscope.ir.opcodes import OPCODES

TEXT = """
HloModule m, is_scheduled=true

FileNames
1 "model.py"
FunctionNames
1 "step"
FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=7 column=0 end_column=0}
StackFrames
1 {file_location_id=1 parent_frame_id=1}

twice {
  p = f32[2,3] parameter(0)
  ROOT sum = f32[2,3] add(p, p)
}

ENTRY main {
  x = f32[2,3] parameter(0)
  n = s32[] parameter(1)
  y = f32[2,3] negate(x), metadata={op_name="step/neg" stack_frame_id=1}
  ROOT z = f32[2,3] call(y), to_apply=twice
}
"""


@pytest.fixture
def module():
    return loads(TEXT)


def run(function, *arrays):
    shapes = [Builder(Computation("c")).constant(array).shape for array in arrays]
    return hloscope.jax.run(build_module(function, *shapes), *arrays)


def opcodes(computation):
    return [each.opcode.name for each in computation.instructions]


def below(limit):
    return lambda b, i, *_: b.compare(i, limit, "LT")


SHAPES = [
    ("f32[2,3]", lambda b, x, n: b.multiply(2, x)),
    ("f32[2,3]", lambda b, x, n: b.add(x, b.convert(n, "f32"))),
    ("f32[2,3]", lambda b, x, n: b.select(True, 0, x)),
    ("f32[2,3]", lambda b, x, n: b.select(b.compare(x, 0, "GT"), 1, 0.5)),
    ("pred[2,3]", lambda b, x, n: b.compare(x, np.float64(0.5), "LT")),
    ("s32[]", lambda b, x, n: b.add(n, 2.0)),
    ("bf16[2,3]", lambda b, x, n: b.convert(x, "bf16")),
    ("u8[2,3,4]", lambda b, x, n: b.bitcast_convert(x, "u8")),
    ("f32[2,3]", lambda b, x, n: b.reduce_precision(x, 5, 10)),
    ("f32[4,2,3]", lambda b, x, n: b.broadcast(x, np.array([4, 2, 3]))),
    ("f32[2,5,3]", lambda b, x, n: b.broadcast(x, [2, 5, 3], [0, 2])),
    ("f32[1,2]", lambda b, x, n: b.slice(x, [1, 0], [2, 3], [1, 2])),
    ("f32[3,5]", lambda b, x, n: b.pad(x, 0, [(1, 0), (0, 0, 1)])),
    ("f32[1,2]", lambda b, x, n: b.dynamic_slice(x, [0, b.convert(n, "u8")], [1, 2])),
    ("f64[2]", lambda b, x, n: b.dot(x, [1, 2, 3], element_type="f64")),
    ("f32[3,3]", lambda b, x, n: b.dot(x, x, lhs_contracting_dims=[0], rhs_contracting_dims=[0])),
    ("f32[]", lambda b, x, n: b.reduce(x, -np.inf, "maximum")),
    ("f32[1,2]", lambda b, x, n: b.reduce_window(x, 0, "add", [2, {"size": 2, "stride": 1}])),
    ("f32[2,3]", lambda b, x, n: b.select_and_scatter(x, [[1]], 0, "GE", "add", [2, 3])),
    ("f32[2,3]", lambda b, x, n: b.all_reduce(x, "add")),
    ("(f32[2,3], s32[2,3])", lambda b, x, n: b.sort([x, b.iota("s32[2,3]", 1)])),
    ("(f32[2,2], s32[2,2])", lambda b, x, n: b.op("topk", x, k=2)),
    ("u8[7]", lambda b, x, n: b.custom_call("my target", x, shape="u8[7]")),
    ("(f32[2,3], (s32[], pred[]), ())", lambda b, x, n: b.tuple(x, (1, True), ())),
    ("bf16[2,3]", lambda b, x, n: b.constant(1, "bf16[2,3]")),
    ("u8[2]", lambda b, x, n: b.constant([1, 2], "u8")),
    ("c64[2]", lambda b, x, n: b.constant([1, 2j])),
    ("s32[]", lambda b, x, n: b.while_(below(n), lambda b, i: b.add(i, 1), 0)),
    ("(s32[])", lambda b, x, n: b.while_(below(n), lambda b, i: b.add(i, 1), (0,))),
    ("(s32[], f32[2,3])", lambda b, x, n: b.while_(below(n), lambda b, i, v: (n, 0), [0, x])),
    ("f32[2,3]", lambda b, x, n: b.conditional(n, [lambda b: x, lambda b: 0])),
    ("()", lambda b, x, n: b.call(lambda b: ())),
]


@pytest.mark.parametrize(("shape", "add"), SHAPES)
def test_shapes_are_inferred(module, shape, add):
    assert add(Builder(module.entry), *module.entry.parameters).shape.without_layout == shape
    verify(loads(dumps(module), strict=True), semantics=True)


def leaks(b, x, n):
    seen = []
    b.call(lambda b, p: b.call(lambda b, q: seen.append(q) or q, p) and b.negate(seen[0]), x)


def uses_two_builders(b, x, n):
    b.call(lambda _: Builder(b.computation).negate(b.abs(x)))


def calls_another_thread(b, x, n):
    host = Builder(Computation("f", thread="host"))
    host.parameter(n.shape)
    b.conditional(0, [host.computation], n)


REFUSED = [
    ("s32 cannot hold 0.5", lambda b, x, n: b.add(n, 0.5)),
    ("s32 cannot hold 4294967296", lambda b, x, n: b.add(n, 1 << 32)),
    ("cannot hold the complex", lambda b, x, n: b.add(x, 1j)),
    ("an array of f64 cannot go with", lambda b, x, n: b.add(x, np.ones((2, 3)))),
    ("%add", lambda b, x, n: b.add(x, [1, 2])),
    ("%and", lambda b, x, n: b.and_(x, 1)),
    ("%add", lambda b, x, n: b.add(x, 1, shape="s32[3]")),
    ("%reshape", lambda b, x, n: b.reshape(x, [5])),
    ("sharding", lambda b, x, n: b.add(x, 1, sharding="{devices=[2]<=[2]}")),
    ("needs a bound", lambda b, x, n: b.custom_call("t", 1, shape="f32[?]")),
    ("is on the thread", calls_another_thread),
    ("%slice", lambda b, x, n: b.slice(x, [0, 0], [3, 3])),
    ("Did you mean multiply", lambda b, x, n: b.op("multipy", x, 2)),
    ("Did you mean sharding", lambda b, x, n: b.add(x, 1, shardin="{replicated}")),
    ("Did you mean bf16", lambda b, x, n: b.convert(x, "bfl16")),
    ("cannot read direction", lambda b, x, n: b.compare(x, 1, "<")),
    ("not None", lambda b, x, n: b.add(x, None)),
    ("a name must be", lambda b, x, n: b.add(x, 1, name=3)),
    ("cannot read the shape", lambda b, x, n: b.iota("f32[")),
    ("sequence of integers", lambda b, x, n: b.broadcast(1, 4)),
    ("cannot be negative", lambda b, x, n: b.reshape(x, [-1])),
    ("needs its whole shape", lambda b, x, n: b.constant("{1}")),
    ("needs lhs_contracting_dims", lambda b, x, n: b.dot(x, 2)),
    ("not a tuple", lambda b, x, n: b.unpack(x)),
    ("no index .2.", lambda b, x, n: b.get_tuple_element((x, 1), 2)),
    ("signature of the entry", lambda b, x, n: b.parameter("f32[]")),
    ("subcomputation", lambda b, x, n: b.op("call", x, calls=[lambda b, p: p])),
    ("cycle", lambda b, x, n: b.call(b.computation, x, n)),
    ("cycle", lambda b, x, n: b.call(lambda c: c.call(b.computation, x, n))),
    ("no instructions", lambda b, x, n: b.call(Computation("empty"))),
    ("not in the module", lambda b, x, n: b.call(loads(TEXT).computation("twice"), x)),
    ("%reduce", lambda b, x, n: b.reduce(x, 0, "add", [2])),
    ("Did you mean add", lambda b, x, n: b.reduce(x, 0, "addd")),
    ("a reducer cannot use %n", lambda b, x, n: b.reduce([[1]], 0, lambda b, p, q: n)),
    ("a comparator cannot use %n", lambda b, x, n: b.sort(x, lambda b, p, q: below(n)(b, 1))),
    ("not a scalar", lambda b, x, n: b.map(lambda b, p: b.reduce(x, p, "add"), x)),
    ("a builder and 2 more arguments", lambda b, x, n: b.reduce(x, 0, lambda p, q: p)),
    ("returned nothing", lambda b, x, n: b.call(lambda b: None)),
    ("is a function or a computation", lambda b, x, n: b.call("twice", x)),
    ("but the loop's state is s32", lambda b, x, n: b.while_(below(3), lambda b, i: x, 0)),
    ("%while", lambda b, x, n: b.while_(lambda b, i: i, lambda b, i: i, 0)),
    ("%conditional", lambda b, x, n: b.conditional(True, [lambda b: x, lambda b: n])),
    ("%conditional", lambda b, x, n: b.conditional(True, [lambda b: x])),
    ("must use the builder that it is given", lambda b, x, n: b.call(lambda _, p: b.abs(p), x)),
    ("must use the builder that it is given", leaks),
    ("another builder", uses_two_builders),
]


@pytest.mark.parametrize(("message", "add"), REFUSED)
def test_a_refused_call_leaves_no_trace(module, message, add):
    text, revision, b = dumps(module), module.revision, Builder(module.entry)
    x, n = module.entry.parameters
    with pytest.raises(EditError, match=message):
        add(b, x, n)
    assert (dumps(module), module.revision, x.user_count, n.user_count) == (text, revision, 1, 0)
    assert b.add(x, 1).operand(1).name == "broadcast"
    verify(module, semantics=True)


def test_a_function_that_raises_leaves_no_trace(module):
    text, b, made = dumps(module), Builder(module.entry), []

    def body(inner, i):
        made.append(b.reduce(module.instruction("x"), 0, "add"))
        inner.add(made[0], 1)
        raise KeyError

    with pytest.raises(KeyError):
        b.while_(below(3), body, 0)
    assert dumps(module) == text
    with pytest.raises(EditError, match="has been removed"):
        b.negate(made[0])


def test_a_refusal_that_a_nested_function_catches_captures_nothing(module):
    x, n = module.entry.parameters

    def callee(b):
        with pytest.raises(EditError):
            b.add(n, 0.5, name="bad")
        with pytest.raises(EditError):
            b.add(n, x)
        return x

    assert Builder(module.entry).call(callee).operands == (x,)


def test_new_instructions_go_before_and_take_the_metadata(module):
    x, y = module.instruction("x"), module.instruction("y")
    b = Builder(module.entry, like=y, before=y)
    total = b.reduce(b.add(x, 1), 0, "add")
    own = b.abs(x, metadata={"op_name": "own"})
    assert opcodes(module.entry)[2:-2] == [
        *["constant", "broadcast", "add", "constant", "reduce", "abs"]
    ]
    for each in (total, total.operand(1), total.called_computations[0].root):
        assert (each.metadata.op_name, each.source.line) == ("step/neg", 7)
    assert own.metadata.op_name == "own"
    text = dumps(module)
    with pytest.raises(EditError, match="cycle"):
        b.reduce(y, 0, "add")
    assert dumps(module) == text


def test_metadata_from_another_module_keeps_its_line(module):
    other = build_module(lambda b, x: x, "f32[]")
    new = Builder(other.entry, like=module.instruction("y")).abs(other.entry.root)
    assert (new.source.file, new.source.line) == ("model.py", 7)


def test_values_are_captured_through_every_level():
    def program(b, x, n):
        def body(b, i, total):
            def inner(b, j, total):
                return b.add(j, 1), b.conditional(
                    b.compare(j, 0, "EQ"),
                    [lambda b: b.add(total, x), lambda b: b.call(lambda b: b.multiply(total, x))],
                )

            return b.add(i, 1), b.unpack(b.while_(below(i), inner, 0, total))[1]

        return b.unpack(b.while_(below(n), body, 0, 1.0))[1]

    assert run(program, np.float32(2), np.int32(4)) == ((1 + 2 + 2) * 2 + 2) * 2 * 2


def test_a_reducer_may_use_a_scalar_constant():
    def program(b, x):
        most = b.constant(5)
        return b.reduce(x, 0, lambda b, p, q: b.minimum(b.maximum(p, q), most))

    assert run(program, np.int32([1, 9, 2])) == 5


def test_a_fusion_drops_what_it_does_not_use(module):
    x, n = module.entry.parameters
    fusion = Builder(module.entry).fusion(lambda b, i, v: b.abs(i) and b.negate(v), n, x)
    assert (fusion.operands, opcodes(fusion.fused_computation)) == ((x,), ["parameter", "negate"])


def test_computations_are_callees_too(module):
    b, x, twice = Builder(module.entry), module.instruction("x"), module.computation("twice")
    never = b.subcomputation(lambda b, v: False, x.shape, name="never")
    assert module.find("never") is None
    assert b.while_(never, twice, x).called_computations == (twice, module.computation("never"))
    assert b.conditional(True, [twice, lambda b, v: v], x).branch_computations[0] is twice
    assert b.fusion(twice, x).fused_computation is not twice
    with pytest.raises(EditError, match="%twice fixes its state"):
        b.while_(lambda b, v: b.compare(module.instruction("n"), 0, "LT"), twice, x)
    verify(module, semantics=True)


def test_callees_join_the_module_with_the_computation_that_is_called(module):
    b = Builder(Computation("norm"))
    b.reduce(b.parameter("f32[2,3]"), 0, "add")
    Builder(module.entry).call(b.computation, module.instruction("x"))
    assert [each.name for each in module.computations] == ["twice", "main", "add_f32", "norm"]
    verify(module, semantics=True)


def test_callees_are_on_the_thread_of_their_caller():
    b = Builder(Computation("c", thread="host"))
    assert b.reduce(b.parameter("f32[2]"), 0, "add").called_computations[0].thread == "host"


def test_a_module_is_named_after_its_function():
    def swap(b, left, right):
        return right, [left]

    module = build_module(swap, "f32[]", hloscope.parse_shape("s32[2]"))
    assert module.name == "swap"
    assert [each.name for each in module.entry.parameters] == ["left", "right"]
    assert module.entry.root.shape.without_layout == "(s32[2], (f32[]))"


def test_each_elementwise_method_adds_the_opcode_that_it_is_named_after():
    checked = 0
    for name, method in inspect.getmembers(Builder, inspect.isfunction):
        row = OPCODES.get(name.rstrip("_").replace("_", "-"))
        arguments = list(inspect.signature(method).parameters)[1:-1]
        assert method.__doc__ or name.startswith("_")
        if row is not None and row.is_elementwise and arguments in (["x"], ["x", "y"]):
            is_bitwise = name.startswith(("and", "or", "xor", "not", "shift", "popcnt", "count"))
            operands = [1 if is_bitwise else 1.0] * len(arguments)
            assert method(Builder(Computation("c")), *operands).opcode is row
            checked += 1
    assert checked == 50


def test_building_does_not_import_numpy():
    code = """if True:
        import sys, hloscope
        hloscope.build_module(lambda b, x: b.reduce(b.add(x, [1, 2]), 0, "add"), "f32[2]")
        assert "numpy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_computation_brings_along_the_callees_that_its_builder_made():
    module, main = hloscope.Module("late"), hloscope.Computation("main")
    b = hloscope.Builder(main)
    main.root = b.call(lambda b, x: b.reduce(x, 0, "add"), b.parameter("f32[4]"))
    module.add_computation(main, entry=True)
    assert len(module.computations) == 3
    hloscope.verify(module, semantics=True)


def test_a_dynamic_size_is_not_dropped_and_scalars_are_not_sorted():
    module = hloscope.build_module(lambda b, x: b.broadcast(x, [2, 3]), "f32[<=3]")
    assert module.entry.root.shape.without_layout == "f32[2,<=3]"
    b = hloscope.Builder(module.entry)
    with pytest.raises(hloscope.EditError, match="has a dynamic dimension"):
        b.reshape(module.entry.root, [6])
    with pytest.raises(hloscope.EditError, match="sort takes arrays"):
        b.sort([3, 1, 2])
    with pytest.raises(hloscope.EditError, match="32 bits"):
        b.constant(1, metadata={"source_line": 2**40})


def test_a_nested_function_cannot_add_a_parameter():
    with pytest.raises(EditError, match="adds a parameter"):
        build_module(lambda b, x: b.fusion(lambda b, y: b.parameter("f32[]"), x), "f32[]")
