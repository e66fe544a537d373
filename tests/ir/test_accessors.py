import pytest

import hloscope
from hloscope import Computation, HloError, parse_shape

MODULE = """HloModule accessors
body { s = f32[] parameter(0)  ROOT next = f32[] negate(s) }
test { t = f32[] parameter(0)  ROOT go = pred[] constant(true) }
fused { u = f32[] parameter(0)  ROOT v = f32[] abs(u) }
other { w = f32[] parameter(0) }
ENTRY main {
  x = f32[] parameter(0)
  flag = pred[] parameter(1)
  loop = f32[] while(x), condition=test, body=body
  f = f32[] fusion(loop), kind=kInput, calls=fused
  either = f32[] conditional(flag, f, x), false_computation=other, true_computation=body
  ROOT out = f32[] custom-call(either, x), custom_call_target="go", metadata={op_name="f"}
}"""


@pytest.fixture
def module():
    return hloscope.loads(MODULE)


def test_callees_by_role(module):
    named, body = module.instruction, module.computation("body")
    assert (named("loop").while_body, named("loop").while_condition.name) == (body, "test")
    assert named("f").fused_computation is module.computation("fused")
    assert named("either").branch_computations == (body, module.computation("other"))


def test_a_callee_that_an_unknown_attribute_names_is_no_branch():
    with pytest.warns(hloscope.HloWarning):
        module = hloscope.loads(MODULE.replace("true_computation", "helper=test, true_computation"))
    either = module.instruction("either")
    assert (len(either.called_computations), len(either.branch_computations)) == (3, 2)


@pytest.mark.parametrize(
    ("name", "accessor"),
    [
        ("f", "while_body"),
        ("either", "while_condition"),
        ("loop", "branch_computations"),
        ("x", "fused_computation"),
    ],
)
def test_a_callee_by_role_needs_the_right_opcode(module, name, accessor):
    with pytest.raises(HloError, match=f"%{name} has no .*: its opcode is"):
        getattr(module.instruction(name), accessor)


@pytest.mark.parametrize(
    ("name", "accessor"),
    [("loop", "while_body"), ("loop", "while_condition"), ("f", "fused_computation")],
)
def test_a_removed_instruction_has_no_callee_by_role(module, name, accessor):
    instruction = module.instruction(name)
    module.entry.replace(instruction, module.instruction("x"))
    with pytest.raises(HloError, match="has been removed"):
        getattr(instruction, accessor)


def test_kinds_and_targets_are_none_for_other_opcodes(module):
    fusion, call = module.instruction("f"), module.instruction("out")
    assert (fusion.fusion_kind, fusion.custom_call_target) == ("kInput", None)
    assert (call.fusion_kind, call.custom_call_target) == (None, "go")


def test_operands_and_parameters_by_number(module):
    entry, root = module.entry, module.entry.root
    assert tuple(map(root.operand, range(root.operand_count))) == root.operands
    assert tuple(map(entry.parameter, range(entry.parameter_count))) == entry.parameters


@pytest.mark.parametrize("number", [-1, 2, 1 << 70])
def test_a_number_out_of_range_is_an_error(module, number):
    with pytest.raises(HloError, match=f"%out has no operand {number}: it has 2"):
        module.entry.root.operand(number)
    with pytest.raises(HloError, match=f"%main has no parameter {number}: it has 2"):
        module.entry.parameter(number)


def test_ids_are_dense_and_never_reused(module):
    ids = [each.id for computation in module.computations for each in computation.instructions]
    assert sorted(ids) == list(range(module.instruction_count))
    assert [computation.id for computation in module.computations] == [0, 1, 2, 3, 4]
    module.entry.remove(module.entry.add("constant", "f32[]", literal=0))
    assert module.entry.add("constant", "f32[]", literal=0).id == len(ids) + 1
    loose = Computation("loose")
    assert (loose.id, loose.add("parameter", "f32[]").id) == (-1, -1)


def test_the_entry_and_the_call_sites(module):
    assert [each.is_entry for each in module.computations] == [False] * 4 + [True]
    assert not module.entry.clone().is_entry
    assert [each.call_site_count for each in module.computations] == [2, 1, 1, 1, 0]


def test_comes_before_follows_the_order_of_one_computation(module):
    x, loop = module.instruction("x"), module.instruction("loop")
    assert (x.comes_before(loop), loop.comes_before(x), x.comes_before(x)) == (True, False, False)
    assert module.entry.add("constant", "f32[]", literal=0, before=x).comes_before(x)
    with pytest.raises(HloError, match="different computations"):
        x.comes_before(module.instruction("s"))


def test_find_prefers_an_instruction_and_may_find_nothing(module):
    assert module.find("%loop") is module.instruction("loop")
    assert module.find("body") is module.computation("body")
    assert module.find("nothing") is None
    module.instruction("x").rename("body")
    assert module.find("body") is module.entry.parameter(0)


def test_to_text_is_what_dumps_writes(module):
    line = '%out = f32[] custom-call(%either, %x), custom_call_target="go"'
    assert module.entry.root.to_text(metadata=False) == line
    assert module.entry.root.to_text() == line + ', metadata={op_name="f"}'
    assert module.entry.to_text().startswith("ENTRY %main (x: f32[], flag: pred[]) -> f32[] {")
    assert all(each.to_text() in hloscope.dumps(module) for each in module.computations)


def test_a_removed_instruction_cannot_be_printed(module):
    loop = module.instruction("loop")
    module.entry.replace(loop, module.instruction("x"))
    with pytest.raises(HloError, match="has been removed"):
        loop.to_text()


def test_the_rank_bounds_and_leaves_of_a_shape():
    shape = parse_shape("(f32[2,<=3], (), (token[], s32[?]))")
    leaves = [(index, leaf.rank, leaf.is_unbounded) for index, leaf in shape.leaves()]
    assert leaves == [((0,), 2, False), ((2, 0), 0, False), ((2, 1), 1, True)]
    assert (shape.rank, shape.is_unbounded) == (0, True)
    assert shape.elements[0].leaves() == (((), shape.elements[0]),)
    assert shape.elements[1].leaves() == ()
