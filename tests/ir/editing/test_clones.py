import pytest

from hloscope import EditError, dumps, loads, verify

TEXT = """
inner {
  q = f32[4] parameter(0)
  ROOT n = f32[4] negate(q)
}
outer {
  p = f32[4] parameter(0)
  ROOT nested = f32[4] fusion(p), kind=kLoop, calls=inner
}
wrapped {
  r = f32[4] parameter(0)
  ROOT s = f32[4] sine(r)
}
ENTRY main {
  x = f32[4] parameter(0)
  fused = f32[4] fusion(x), kind=kLoop, calls=outer
  start = ((f32[4]), f32[4], s32[]) async-start(x), calls=wrapped, control-predecessors={fused}
  ROOT done = f32[4] async-done(start)
}
"""


@pytest.fixture
def module():
    return loads(TEXT)


def has_no_shared_body(module):
    verify(module, semantics=True)
    return all(each.call_site_count <= 1 for each in module.computations)


def test_the_clone_of_a_fusion_has_its_own_bodies(module):
    mapping = {}
    copy = module.instruction("fused").clone(mapping=mapping)
    assert has_no_shared_body(module)
    assert mapping[module.instruction("nested")] is copy.fused_computation.root


def test_the_clone_of_a_computation_gets_its_own_bodies_when_it_is_added(module):
    module.add_computation(module.entry.clone(), entry=True)
    assert has_no_shared_body(module)


def test_a_clone_that_replaces_its_original_takes_over_the_bodies(module):
    module.replace_computation(module.entry, module.entry.clone())
    assert has_no_shared_body(module)
    assert len(module.computations) == 4


def test_an_asynchronous_operation_is_cloned_whole_or_not_at_all(module):
    text = dumps(module)
    with pytest.raises(EditError, match="%done already continues %start"):
        module.entry.root.clone()
    assert dumps(module) == text
    mapping = {}
    fused, start, done = [each.clone(mapping=mapping) for each in module.entry.instructions[1:]]
    assert (done.operands, start.control_predecessors) == ((start,), (fused,))
    assert has_no_shared_body(module)


def test_a_modules_clone_maps_every_part(module):
    mapping = {}
    copy = module.clone(mapping=mapping)
    assert len(mapping) == len(module.computations) + module.instruction_count
    assert all(copy.find(old.name) is new for old, new in mapping.items())


def test_a_computations_clone_calls_what_the_mapping_says(module):
    mapping = {}
    inner, outer = [module.computation(name).clone(mapping=mapping) for name in ("inner", "outer")]
    assert outer.root.fused_computation is inner
    assert mapping[module.instruction("p")] is outer.parameter(0)


def test_fusions_do_not_come_to_share_a_body_that_replaces_another(module):
    original = module.instruction("fused")
    module.replace_computation(original.clone().fused_computation, original.fused_computation)
    assert has_no_shared_body(module)


def test_a_removed_instruction_can_be_cloned_into_a_computation(module):
    x = module.instruction("x")
    gone = module.entry.add("abs", None, [x])
    module.entry.remove(gone)
    assert gone.clone(into=module.entry, operands=[x]).opcode == "abs"
