import numpy as np
import pytest

import hloscope.jax
from hloscope import Builder, EditError, HloWarning, dumps, edits, loads, verify

NESTED = """
HloModule nested, is_scheduled=true, input_output_alias={ {1}: (1, {}, must-alias) }

doubled {
  inner = f32[4] parameter(0)
  ROOT twice = f32[4] add(inner, inner)
}

body {
  state = (s32[], f32[4], f32[]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  x = f32[4] get-tuple-element(state), index=1
  spare = f32[] get-tuple-element(state), index=2
  one = s32[] constant(1)
  next = s32[] add(i, one)
  grown = f32[4] fusion(x), kind=kLoop, calls=doubled
  flipped = f32[] negate(spare)
  ROOT packed = (s32[], f32[4], f32[]) tuple(next, grown, flipped)
}

condition {
  seen = (s32[], f32[4], f32[]) parameter(0)
  count = s32[] get-tuple-element(seen), index=0
  three = s32[] constant(3)
  ROOT more = pred[] compare(count, three), direction=LT
}

ENTRY main {
  unused = f32[] parameter(0)
  a = f32[4] parameter(1)
  zero = s32[] constant(0)
  half = f32[] constant(0.5)
  start = (s32[], f32[4], f32[]) tuple(zero, a, half)
  loop = (s32[], f32[4], f32[]) while(start), condition=condition, body=body
  steps = s32[] get-tuple-element(loop), index=0
  result = f32[4] get-tuple-element(loop), index=1
  ROOT out = (s32[], f32[4]) tuple(steps, result)
}
"""

BRANCHES = """
yes {
  p = f32[] parameter(0)
  ROOT up = f32[] sine(p)
}
no {
  q = f32[] parameter(0)
  ROOT down = f32[] negate(q)
}
ENTRY main {
  which = pred[] parameter(0)
  x = f32[] parameter(1)
  chosen = f32[] conditional(which, x, x), true_computation=yes, false_computation=no
  ROOT also = f32[] call(chosen), to_apply=no
}
"""

ONES = np.ones(4, np.float32)


@pytest.fixture
def module():
    return loads(NESTED)


def run(module, *arguments):
    verify(module, semantics=True)
    return [np.asarray(each).tolist() for each in hloscope.jax.run(module, *arguments)]


def donations(module):
    return [alias[:2] for alias in module.attributes.get("input_output_alias", ())]


def test_new_state_counts_and_the_instructions_held_stay(module):
    named = module.instruction
    loop, packed, start = named("loop"), named("packed"), named("start")
    [total] = edits.add_loop_state(loop, named("zero"))
    packed.replace_operand(total.tuple_index, Builder(loop.while_body).add(total, named("next")))
    assert edits.add_output(module.entry, Builder(module.entry).get_tuple_element(loop, 3)) == 2
    assert (loop.while_body.root, loop.operand(0)) == (packed, start)
    assert run(module, 0, ONES) == [3, [8] * 4, 6]
    assert donations(module) == [((1,), 1)]
    assert module.is_scheduled


def test_state_goes_with_what_only_it_needs(module):
    edits.remove_loop_state(module.instruction("loop"), np.int64(2))
    assert module.instruction("loop").shape.without_layout == "(s32[], f32[4])"
    assert module.find("flipped") is None
    assert run(module, 0, ONES) == [3, [8] * 4]


def test_a_loops_config_and_shardings_follow_its_state(module):
    loop, named = module.instruction("loop"), module.instruction
    tiled = "{devices=[2]<=[2]}"
    for each in (loop, named("state"), named("packed")):
        each.set_attribute("sharding", f"{{{{replicated}}, {tiled}, {{replicated}}}}")
    named("a").set_attribute("sharding", tiled)
    loop.set_attribute("backend_config", {"dynamic_variable_tuple_indices": ["2", "3"]})
    edits.add_loop_state(loop, named("a"))
    edits.remove_loop_state(loop, 2)
    assert [leaf.kind for leaf in loop.sharding.elements] == ["replicated", "tiled", "tiled"]
    assert loop.sharding == named("state").sharding == named("packed").sharding
    assert loop.attributes["backend_config"] == '{"dynamic_variable_tuple_indices":["2"]}'


def test_the_loop_that_is_edited_keeps_a_shared_body(module):
    loop, body = module.instruction("loop"), module.computation("body")
    other = loop.clone()
    edits.add_loop_state(loop, module.instruction("half"))
    assert loop.while_body is body is not other.while_body
    assert len(other.shape.elements) == 3
    verify(module, semantics=True)


def test_a_parameter_reaches_a_fusion_in_a_loop_from_the_entry(module):
    doubled, twice = module.computation("doubled"), module.instruction("twice")
    step = edits.add_parameter(doubled, "f32[4]", name="step")
    twice.replace_operand(1, step)
    assert step.name == "step"
    assert run(module, 0, ONES, 10 * ONES) == [3, [31] * 4]
    assert donations(module) == [((1,), 1)]


def test_a_value_from_further_out_is_passed_down(module):
    doubled = module.computation("doubled")
    module.instruction("twice").replace_operand(
        1, edits.add_parameter(doubled, module.instruction("a"))
    )
    assert run(module, 0, 2 * ONES) == [3, [8] * 4]


def test_donations_follow_their_parameters_and_outputs(module):
    edits.remove_parameter(module.entry, 0)
    edits.remove_output(module.entry, 0)
    assert module.attributes["input_output_alias"] == (((0,), 0, (), "must-alias"),)
    assert run(module, ONES) == [[8] * 4]
    with pytest.warns(
        HloWarning, match=r"drops the donation of parameter 0 \(%a\) to output \{0\}"
    ):
        edits.remove_output(module.entry, 0)
    assert "input_output_alias" not in module.attributes


def test_a_warning_that_is_an_error_leaves_the_module_alone(module):
    text = dumps(module)
    with pytest.raises(HloWarning):
        edits.remove_output(module.entry, 1)
    assert dumps(module) == text


def test_the_headers_layouts_donors_and_flags_follow():
    module = loads("""HloModule m, buffer_donor={ (1, {}) },
      entry_computation_layout={(f32[], f32[2,2]{0,1:S(5)})->f32[2,2]{0,1}},
      allow_spmd_sharding_propagation_to_parameters={false,true}
    ENTRY main {
      x = f32[] parameter(0)
      y = f32[2,2] parameter(1)
      ROOT z = f32[2,2] negate(y)
    }""")
    edits.remove_parameter(module.entry, 0)
    edits.add_output(module.entry, edits.add_parameter(module.entry, "s32[]"))
    text = module.attributes.text
    assert (
        text("entry_computation_layout") == "{(f32[2,2]{0,1:S(5)}, s32[])->(f32[2,2]{0,1}, s32[])}"
    )
    assert module.attributes["buffer_donor"] == ((0, ()),)
    assert module.attributes["allow_spmd_sharding_propagation_to_parameters"] == (True, False)


def test_other_branches_give_zeros_for_a_new_output():
    module = loads(BRANCHES)
    chosen = module.instruction("chosen")
    index = edits.add_output(module.computation("yes"), module.instruction("p"))
    edits.add_output(module.entry, Builder(module.entry).get_tuple_element(chosen, index))
    assert run(module, False, 2.0) == [2, 0]
    assert run(module, True, 2.0) == [pytest.approx(-np.sin(2)), 2]


def test_a_branch_gains_and_loses_an_element():
    module = loads(BRANCHES)
    yes, chosen = module.computation("yes"), module.instruction("chosen")
    flag = edits.add_parameter(yes, module.instruction("which"))
    assert [each.shape.without_layout for each in chosen.operands[1:]] == [
        "(f32[], pred[])",
        "f32[]",
    ]
    edits.remove_parameter(yes, flag.tuple_index)
    assert chosen.operand(1).shape.without_layout == "(f32[])"
    verify(module, semantics=True)


def test_a_fusion_loses_what_only_a_removed_output_needed_and_keeps_its_aliasing():
    module = loads("""
    f {
      p = f32[4] parameter(0)
      q = f32[4] parameter(1)
      m = f32[4] negate(p)
      n = f32[4] sine(q)
      ROOT t = (f32[4], f32[4]) tuple(m, n)
    }
    ENTRY main {
      x = f32[4] parameter(0)
      y = f32[4] parameter(1)
      both = (f32[4], f32[4]) fusion(x, y), kind=kLoop, calls=f,
        output_to_operand_aliasing={{0}: (0, {}), {1}: (1, {})}
      ROOT second = f32[4] get-tuple-element(both), index=1
    }""")
    edits.remove_output(module.computation("f"), 0)
    both = module.instruction("both")
    assert both.operands == (module.instruction("y"),)
    assert both.attributes["output_to_operand_aliasing"] == (((0,), 0, ()),)
    verify(module, semantics=True)


@pytest.mark.parametrize(
    ("text", "edit", "message"),
    [
        (NESTED, lambda n: edits.add_loop_state(n("loop"), n("steps")), "would make a cycle"),
        (NESTED, lambda n: edits.add_loop_state(n("loop"), n("one")), "is in %body"),
        (NESTED, lambda n: edits.add_loop_state(n("out"), n("a")), "not while"),
        (NESTED, lambda n: edits.add_loop_state(n("loop"), 1), "must be an Instruction"),
        (NESTED, lambda n: edits.remove_loop_state(n("loop"), 1), "still used, as %result"),
        (NESTED, lambda n: edits.remove_loop_state(n("loop"), 3), "There are 3"),
        (NESTED, lambda n: edits.remove_loop_state(n("loop"), -1), "There are 3"),
        (NESTED, lambda n: edits.add_parameter(n("doubled"), n("three")), "without going through"),
        (NESTED, lambda n: edits.add_parameter(n("doubled"), n("result")), "would make a cycle"),
        (NESTED, lambda n: edits.add_parameter(n("doubled"), {}), "for each of %grown"),
        (NESTED, lambda n: edits.add_parameter(n("doubled"), "f32[]", name="a b"), "legal name"),
        (NESTED, lambda n: edits.add_parameter(n("body").clone(), "f32[]"), "not in a module"),
        (NESTED, lambda n: edits.remove_parameter(n("main"), 1), "still used by %start"),
        (NESTED, lambda n: edits.remove_parameter(n("body"), 0), "Use remove_loop_state"),
        (NESTED, lambda n: edits.add_output(n("body"), n("one")), "Use add_loop_state"),
        (NESTED, lambda n: edits.remove_output(n("doubled"), 0), "no tuple"),
        (BRANCHES, lambda n: edits.add_output(n("no"), n("q")), "a branch and a function"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(text, edit, message):
    module = loads(text)
    before, revision = dumps(module), module.revision
    with pytest.raises(EditError, match=message):
        edit(module.find)
    assert (dumps(module), module.revision) == (before, revision)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tuple(next, grown, flipped)", "tuple(next, grown, spare)", None),
        ("add(i, one)", "convert(spare)", "element 0, %next, needs what would go"),
        (
            "negate(spare)",
            'custom-call(spare), custom_call_target="log", custom_call_has_side_effect=true',
            "%flipped needs",
        ),
        (
            "constant(3)",
            'custom-call(seen), custom_call_target="limit"',
            "%three reads all of %seen",
        ),
    ],
)
def test_state_stays_if_anything_needs_it(old, new, message):
    module = loads(NESTED.replace(old, new))
    if message is None:
        edits.remove_loop_state(module.instruction("loop"), 2)
        assert module.find("spare") is None
    else:
        with pytest.raises(EditError, match=message):
            edits.remove_loop_state(module.instruction("loop"), 2)
    verify(module, semantics=True)


def test_a_reducers_signature_is_fixed():
    module = hloscope.build_module(lambda b, x: b.reduce(x, 0.0, "add", [0]), "f32[4]")
    with pytest.raises(EditError, match="fixes the signature"):
        edits.add_parameter(module.entry.root.called_computations[0], "f32[]")


@pytest.mark.parametrize(
    ("name", "attributes", "message"),
    [("shmap_body", "", "is a shard_map"), ("f", ", is_composite=true", "is a composite")],
)
def test_a_call_that_means_more_than_its_body_keeps_its_signature(name, attributes, message):
    module = loads(f"""{name} {{ p = f32[] parameter(0) }}
    ENTRY main {{ x = f32[] parameter(0)\n y = f32[] call(x), to_apply={name}{attributes} }}""")
    with pytest.raises(EditError, match=message):
        edits.add_parameter(module.computation(name), module.instruction("x"))


def test_a_condition_that_a_shared_body_calls_again_is_refused():
    module = loads("""
    c { p = f32[] parameter(0)\n ROOT no = pred[] constant(false) }
    d { q = f32[] parameter(0)\n ROOT never = pred[] constant(false) }
    same { r = f32[] parameter(0) }
    b { s = f32[] parameter(0)\n ROOT inner = f32[] while(s), condition=c, body=same }
    ENTRY main {
      x = f32[] parameter(0)
      first = f32[] while(x), condition=c, body=b
      ROOT second = f32[] while(first), condition=d, body=b
    }""")
    condition = module.computation("c")
    with pytest.raises(EditError, match="%inner is inside another of its callers"):
        edits.add_parameter(condition, {site: site.operand(0) for site in condition.call_sites})


def test_a_compiled_module_returns_a_copy_of_an_argument(module):
    index = edits.add_output(module.entry, module.instruction("unused"))
    assert module.entry.root.operand(index).opcode == "copy"


def test_a_result_that_is_in_flight_gains_no_output():
    module = loads("""ENTRY main {
      x = f32[] parameter(0)
      ROOT start = (f32[], f32[], u32[]) copy-start(x)
      done = f32[] copy-done(start)
    }""")
    with pytest.raises(EditError, match="%start, has not finished"):
        edits.add_output(module.entry, module.instruction("x"))
