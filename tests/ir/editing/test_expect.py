import numpy as np
import pytest

import hloscope
from hloscope import Computation, EditError, HloError, Module, Opcode, Shape, dumps, loads, passes


@pytest.fixture
def module():
    return loads("ENTRY main { x = f32[4] parameter(0)\n ROOT y = f32[4] add(x, x) }")


@pytest.mark.parametrize(
    "edit",
    [
        "c.add(None, 'f32[4]', [x])",
        "c.add('negate', 4, [x])",
        "c.add('negate', 'f32[4]', x)",
        "c.add('negate', 'f32[4]', [None])",
        "c.add('negate', 'f32[4]', [x], name=3)",
        "c.add('negate', 'f32[4]', [x], before='y')",
        "c.add('negate', 'f32[4]', [x], attributes=['a'])",
        "c.add('call', 'f32[4]', [x], calls=['main'])",
        "c.remove('y')",
        "c.replace(y, None)",
        "c.reorder(['x', 'y'])",
        "c.rename(None)",
        "c.clone(mapping=[])",
        "c.root = 'x'",
        "y.replace_operand('0', x)",
        "y.replace_operand(0, 1.0)",
        "y.replace_all_uses_with(c)",
        "x.replace_uses_with(y, y)",
        "y.replace_callee('f', 'g')",
        "y.add_control_predecessor(None)",
        "y.remove_control_predecessor('x')",
        "y.set_attribute(None, 1)",
        "y.clone(into=m)",
        "y.clone(operands=[x, 2])",
        "m.add_computation('c')",
        "m.remove_computation(x)",
        "m.replace_computation(c, None)",
        "hloscope.extract(m, 'y', depth='deep')",
        "hloscope.Module(None)",
        "hloscope.Computation(3)",
    ],
)
def test_an_argument_of_the_wrong_type_is_named(module, edit):
    x, y = module.entry.instructions
    text = dumps(module)
    with pytest.raises(EditError, match="must be"):
        exec(edit, {"m": module, "c": module.entry, "x": x, "y": y, "hloscope": hloscope})
    assert dumps(module) == text


def test_numpy_integers_are_numbers(module):
    x, y = module.entry.instructions
    y.replace_operand(np.int64(1), module.entry.parameter(np.int32(0)))
    assert y.operand(np.int8(1)) is x


def test_extract_takes_all_as_a_depth(module):
    assert dumps(hloscope.extract(module, "y", depth="all")) == dumps(
        hloscope.extract(module, "y", depth=None)
    )


def test_an_opcode_made_by_name_is_the_real_one(module):
    entry, x = module.entry, module.instruction("x")
    sent = entry.add(Opcode("outfeed"), "token[]", [x, entry.add("after-all", "token[]")])
    assert not passes.remove_dead_code(module)
    assert sent.has_side_effect
    assert Opcode("add").is_elementwise
    with pytest.raises(EditError, match="add takes 2"):
        entry.add(Opcode("add"), "f32[4]", [x])


def test_an_opcode_of_another_name_is_unknown_and_has_an_effect(module):
    assert not Opcode("newer").is_known
    assert module.entry.add(Opcode("newer"), "f32[]").has_side_effect
    with pytest.raises(HloError, match="cannot be an opcode"):
        Opcode("two words")


@pytest.mark.parametrize(
    "fields",
    [
        ("float32", (4,), (False,), None, (), False),
        ("f32", (-4,), (False,), None, (), False),
        ("f32", (True,), (False,), None, (), False),
        ("f32", (4,), (), None, (), False),
        ("tuple", (4,), (False,), None, (), False),
    ],
)
def test_no_shape_can_be_made_that_text_cannot_hold(fields):
    with pytest.raises(HloError):
        Shape(*fields)


def test_a_shape_without_a_layout_is_row_major():
    assert Shape("f32", (2, 3), (False, False), None, (), False) == hloscope.parse_shape("f32[2,3]")


@pytest.mark.parametrize(
    ("name", "printed"),
    [("my module", "my_module"), ("", "_"), ("1st", "_st"), ("f32", "f32_"), ("a,b\n", "a_b_")],
)
def test_a_module_of_any_name_reads_back(name, printed):
    module, main = Module(name), Computation("main")
    main.add("parameter", "f32[]")
    module.add_computation(main, entry=True)
    assert (module.name, loads(dumps(module)).name) == (name, printed)
