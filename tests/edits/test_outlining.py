import pytest

from hloscope import EditError, dumps, edits, loads, verify

TEXT = """
ENTRY main {
  x = f32[4] parameter(0)
  early = f32[4] abs(x)
  a = f32[4] sine(x), control-predecessors={early}
  between = f32[4] negate(a)
  b = f32[4] add(a, x), sharding={replicated}, metadata={op_name="b"}
  c = f32[4] multiply(between, b)
  started = (f32[4], f32[4], u32[]) copy-start(c)
  late = f32[4] cosine(x), control-predecessors={b}
  ROOT done = f32[4] copy-done(started)
}
"""


@pytest.fixture
def module():
    return loads(TEXT)


@pytest.mark.parametrize("opcode", ["call", "fusion"])
def test_instructions_move_and_their_users_and_control_edges_stay(module, opcode):
    x, early, a, between, b, c, _, late, _ = module.entry.instructions
    site = edits.outline([b, a], opcode, name="pair")
    body = module.computation("pair")
    assert (site.opcode, site.operands, site.called_computations) == (opcode, (x,), (body,))
    assert body.root.operands == (a, b)
    assert (a.name, b.name) == ("a", "b")
    assert [between.operand(0).tuple_index, c.operand(1).tuple_index] == [0, 1]
    assert (site.control_predecessors, site.control_successors) == ((early,), (late,))
    assert (c.operand(1).sharding, site.metadata.op_name) == (b.sharding, "b")
    verify(loads(dumps(module)), semantics=True)


def test_the_root_and_a_whole_asynchronous_operation_can_move(module):
    site = edits.outline(map(module.instruction, ["started", "done"]))
    assert module.entry.root is site
    verify(module, semantics=True)


def test_a_loop_over_the_instructions_does_not_see_what_has_moved(module):
    seen = []
    for each in module.entry.instructions:
        seen.append(each.name)
        if each.name == "b":
            edits.outline([each, module.instruction("c")])
    assert "c" not in seen


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("a c", {}, "without %between,"),
        ("x a", {}, "is a parameter"),
        ("", {}, "no instructions"),
        ("started", {}, "has not finished"),
        ("started done", {"opcode": "fusion"}, "does not fuse"),
        ("a", {"opcode": "while"}, "'call' or 'fusion'"),
        ("a", {"opcode": "fusion", "fusion_kind": "loop"}, "cannot read kind"),
    ],
)
def test_a_refusal_changes_nothing(module, names, options, message):
    text = dumps(module)
    with pytest.raises(EditError, match=message):
        edits.outline(map(module.instruction, names.split()), **options)
    assert dumps(module) == text


def test_unused_code_goes_with_its_operands_and_callees_but_effects_stay():
    module = loads("""
    pure { p = f32[] parameter(0)
      ROOT n = f32[] negate(p) }
    noisy { q = f32[] parameter(0)
      ROOT r = f32[] rng(q, q), distribution=rng_uniform }
    ENTRY main {
      ROOT x = f32[] parameter(0)
      y = f32[] parameter(1)
      a = f32[] call(y), to_apply=pure
      b = f32[] call(x), to_apply=noisy
      sum = f32[] add(a, b)
    }""")
    edits.remove_unused(*module.entry.instructions)
    assert [each.name for each in module.entry.instructions] == ["x", "y", "b"]
    assert [each.name for each in module.computations] == ["noisy", "main"]
