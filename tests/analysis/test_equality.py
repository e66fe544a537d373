import random

import pytest
from support.edits import disguised, edit_one
from support.random_modules import random_module

from hloscope import HloError, fingerprint, identical, loads, operation_keys

LESS = "pred[2] compare(x, y), direction=LT"
DOT = "f32[2,2] dot(x, y)"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("f32[2] add(x, y)", 'f32[2] add(x, y), metadata={op_name="b"}', True),
        ("f32[2] add(x, y)", "f32[2] add(y, x)", False),
        ("f32[2] add(x, y)", "f32[2] add(x, y), sharding={replicated}", False),
        ("f32[2] add(x, y)", "f32[2]{0:S(1)} add(x, y)", False),
        ("f32[1] slice(x), slice={[0:1]}", "f32[1] slice(x), slice={[0:1:1]}", True),
        ("f32[1] slice(x), slice={[0:1]}", "f32[1] slice(x), slice={[1:2]}", False),
        (LESS, f"{LESS}, type=FLOAT", True),
        (LESS, f"{LESS}, type=TOTALORDER", False),
        (DOT, f"{DOT}, operand_precision={{default,default}}", True),
        (DOT, f"{DOT}, operand_precision={{highest,highest}}", False),
        ("f32[] constant(1)", "f32[] constant(1.0)", True),
        ("f32[] constant(0)", "f32[] constant(-0.0)", False),
        ("f32[] constant(nan)", "f32[] constant(-nan)", False),
        ("s64[] constant(9007199254740993)", "s64[] constant(9007199254740992)", False),
        ("f32[99] constant({...})", "f32[99] constant({...})", False),
        ("f32[2] call(x), to_apply=f", "f32[2] call(x), to_apply=same", True),
        ("f32[2] call(x), to_apply=f", "f32[2] call(x), to_apply=other", False),
    ],
)
def test_instructions(a, b, expected):
    callees = "".join(
        f"{name} {{ {name}.p = f32[2] parameter(0)\n {name}.r = f32[2] {opcode}({name}.p) }}\n"
        for name, opcode in (("f", "sine"), ("same", "sine"), ("other", "cosine"))
    )
    inputs = "x = f32[2] parameter(0)\n y = f32[2] parameter(1)"
    module = loads(f"{callees} ENTRY main {{ {inputs}\n a = {a}\n b = {b} }}")
    first, second = module.instruction("a"), module.instruction("b")
    keys = operation_keys(module)
    assert identical(first, first)
    assert identical(first, second) == expected
    assert ((keys[first], first.operands) == (keys[second], second.operands)) == expected
    assert not identical(*module.entry.parameters)


@pytest.mark.parametrize("seed", range(20))
def test_a_computation_equals_its_clone_until_one_is_edited(seed):
    module = random_module(seed)
    copy = module.clone()
    assert identical(module.entry, copy.entry)
    assert identical(module.entry, module.entry.clone())
    edit_one(copy, random.Random(seed))
    pairs = zip(module.computations, copy.computations, strict=True)
    assert fingerprint(module) != fingerprint(copy)
    assert not all(identical(a, b) for a, b in pairs)


@pytest.mark.parametrize("seed", range(20))
def test_names_and_order_do_not_count(seed):
    module = random_module(seed)
    assert identical(module.entry, disguised(module, random.Random(seed))[0].entry)


def test_an_instruction_is_not_compared_with_a_computation():
    module = random_module(0)
    with pytest.raises(HloError, match="two instructions or two computations"):
        identical(module.entry, module.entry.root)
