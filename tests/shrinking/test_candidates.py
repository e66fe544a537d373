"""What is left of each kind of structure, when the fault needs it and when it does not."""

import random

import numpy as np
import pytest
from support.programs import results
from support.random_modules import random_module

from hloscope import Liveness, RunCounts, dumps, loads, problems, shrink, verify
from hloscope.ir.walks import all_instructions
from hloscope.shrinking.candidate import build
from hloscope.shrinking.plan import Plan, Style
from hloscope.shrinking.survey import Survey, names_in

MODULE = """
HloModule all, is_scheduled=true, input_output_alias={ {1}: (2, {}, must-alias) },
  buffer_donor={ (1, {}) }, allow_spmd_sharding_propagation_to_output={true,false},
  entry_computation_layout={(s32[], f32[4]{0}, f32[2]{0})->(f32[4]{0}, f32[2]{0})}

FileNames
1 "train.py"
FunctionNames
1 "step"
FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=7 column=0 end_column=0}
StackFrames
1 {file_location_id=1 parent_frame_id=1}

fused {
  f = f32[4] parameter(0)
  g = f32[4] parameter(1)
  mixed = f32[4] maximum(f, g)
  in_fusion = f32[4] sine(mixed), metadata={op_name="wave" stack_frame_id=1}
  ROOT fused_root = f32[4] abs(in_fusion)
}
reducer {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  in_reducer = f32[] ceil(a)
  ROOT reducer_root = f32[] add(in_reducer, b)
}
callee {
  c = f32[4] parameter(0)
  in_call = f32[4] cosine(c)
  ROOT fusion = f32[4] fusion(in_call, c), kind=kLoop, calls=fused
}
idle { ROOT d = f32[4] parameter(0) }
busy {
  pair = (f32[4], f32[4]) parameter(0)
  second = f32[4] get-tuple-element(pair), index=1
  ROOT in_branch = f32[4] floor(second)
}
wrapped_body {
  h = f32[4] parameter(0)
  in_async = f32[4] negate(h)
  ROOT wrapped_root = f32[4] sign(in_async)
}
wrapped {
  w = f32[4] parameter(0)
  ROOT inner = f32[4] fusion(w), kind=kLoop, calls=wrapped_body
}
condition {
  seen = (f32[4], f32[2], s32[]) parameter(0)
  count = s32[] get-tuple-element(seen), index=2
  limit = s32[] constant(5)
  ROOT again = pred[] compare(count, limit), direction=LT
}
body {
  state = (f32[4], f32[2], s32[]) parameter(0)
  value = f32[4] get-tuple-element(state), index=0
  spare = f32[2] get-tuple-element(state), index=1
  step = s32[] get-tuple-element(state), index=2
  call = f32[4] call(value), to_apply=callee
  in_loop = f32[4] tanh(call)
  one = s32[] constant(1)
  next_step = s32[] add(step, one)
  ROOT next = (f32[4], f32[2], s32[]) tuple(in_loop, spare, next_step)
}
uncalled {
  u = f32[4] parameter(0)
  ROOT in_uncalled = f32[4] cbrt(u)
}
ENTRY main {
  which = s32[] parameter(0)
  x = f32[4] parameter(1), sharding={replicated}
  y = f32[2] parameter(2)
  twice = (f32[4], f32[4]) tuple(x, x)
  switch = f32[4] conditional(which, x, twice, x), branch_computations={idle, busy, idle}
  start = ((f32[4]), f32[4], s32[]) async-start(switch), calls=wrapped
  updated = f32[2] sqrt(y), control-predecessors={switch}
  done = f32[4] async-done(start)
  zero = s32[] constant(0)
  first = (f32[4], f32[2], s32[]) tuple(done, y, zero)
  loop = (f32[4], f32[2], s32[]) while(first), condition=condition, body=body,
    backend_config={"known_trip_count":{"n":"5"},"known_induction_variable":{"tuple_index":"2"}}
  result = f32[4] get-tuple-element(loop), index=0
  nothing = f32[] constant(0)
  sum = f32[] reduce(result, nothing), dimensions={0}, to_apply=reducer
  spread = f32[4] broadcast(sum), dimensions={}
  ROOT out = (f32[4], f32[2]) tuple(spread, updated)
}
"""

PLUMBING = ("constant", "get-tuple-element", "parameter", "tuple")

PLACES = {
    "in_fusion": ("fusion", 4),
    "in_call": ("call", 4),
    "in_loop": ("loop", 8),
    "in_branch": ("switch", 5),
    "in_reducer": ("sum", 6),
    "in_async": ("start", 7),
}


def callers_of(instruction):
    names = []
    while instruction is not None and instruction.parent.call_site_count:
        instruction = instruction.parent.call_sites[0]
        names.append(instruction.name)
    return names


def shrunk(predicate, text=MODULE):
    def watched(candidate):
        verify(loads(dumps(candidate)), semantics=True)
        return predicate(candidate)

    return shrink(loads(text), watched)


def without(names, style=None):
    module = loads(MODULE)
    survey = Survey(module)
    parts = [part for part in survey.parts if part.name not in names.split()]
    candidate = build(Plan(survey, parts, style or Style()), names_in(module))
    verify(candidate, semantics=True)
    return candidate


@pytest.mark.parametrize("name", [*PLACES, "in_uncalled"])
def test_an_instruction_is_lifted_out_of_what_the_fault_does_not_need(name):
    result = shrunk(lambda module: module.find(name))
    assert [str(each.opcode) for each in all_instructions(result)][:-1] == ["parameter"]
    assert result.entry.root.name == name


@pytest.mark.parametrize("name", PLACES)
def test_a_callee_that_the_fault_needs_shrinks_in_its_place(name):
    site, most = PLACES[name]
    result = shrunk(lambda module: site in callers_of(module.find(name)))
    assert result.instruction_count <= most


def test_a_lifted_instruction_keeps_its_whole_stack():
    wave = shrunk(lambda module: module.find("in_fusion")).entry.root
    assert wave.metadata == loads(MODULE).instruction("in_fusion").metadata
    assert (wave.source.file, wave.source.line, wave.source.function) == ("train.py", 7, "step")


def test_branches_that_hold_nothing_go():
    result = shrunk(lambda module: "switch" in callers_of(module.find("in_branch")))
    assert [each.name for each in result.instruction("switch").branch_computations] == ["busy"]


def test_a_fault_may_need_a_computation_that_nothing_calls():
    result = shrunk(lambda m: any(not c.callers and not c.is_entry for c in m.computations))
    assert [each.name for each in result.computations] == ["uncalled", "main"]


def test_a_donation_follows_its_parameter_and_its_output():
    result = shrunk(lambda module: "input_output_alias" in module.attributes)
    (alias,) = result.attributes["input_output_alias"]
    assert alias == ((0,), 0, (), "must-alias")
    assert [each.name for each in result.entry.parameters] == ["y"]
    assert len(result.attributes["entry_computation_layout"].parameters) == 1


def test_a_donor_follows_its_parameter():
    result = shrunk(lambda module: "buffer_donor" in module.attributes)
    assert list(result.attributes["buffer_donor"]) == [(0, ())]
    assert str(result.entry.parameter(0).sharding) == "{replicated}"


def test_a_control_edge_stays_with_its_two_ends():
    result = shrunk(lambda m: any(each.control_predecessors for each in all_instructions(m)))
    assert [each.name for each in result.instruction("updated").control_predecessors] == ["switch"]


def test_values_flow_through_a_call_that_is_dropped():
    candidate = without("call c fusion f g")
    assert [each.name for each in candidate.instruction("mixed").operands] == ["in_call", "value"]
    assert candidate.instruction("in_loop").operand(0).name == "fused_root"


def test_a_loop_loses_state_and_its_config_follows():
    loop = without("spare").instruction("loop")
    assert loop.shape.without_layout == "(f32[4], s32[])"
    assert '"tuple_index":"1"' in loop.attributes.text("backend_config")


@pytest.mark.parametrize("name", ["next_step", "one", "step", "zero", "limit", "again", "next"])
def test_a_loop_that_loses_its_counter_gets_another(name):
    candidate = without(name)
    loop = candidate.instruction("loop")
    assert "backend_config" not in loop.attributes
    assert RunCounts(candidate).trip_count(loop) == 5
    bare = without(name, Style(is_bare=True)).instruction("loop")
    assert bare.while_condition.root.literal == "false"


def test_a_value_that_loses_its_users_in_a_loop_still_reaches_the_result():
    candidate = without("fused_root in_fusion mixed f g fusion", Style(bridges=False))
    assert Liveness(candidate).runs(candidate.instruction("in_call"))


@pytest.mark.parametrize("seed", range(40))
def test_any_set_of_parts_gives_a_valid_module(seed):
    """The search also verifies each candidate, but it gets nowhere if many fail."""
    module, chance = random_module(seed, communication=seed % 2 == 1), random.Random(seed)
    survey, before = Survey(module), dumps(module)
    for share in (0.05, 0.5, 0.9, 1):
        style = Style(*(chance.random() < 0.5 for _ in range(2)), *[chance.random() < 0.3] * 3)
        parts = [part for part in survey.parts if chance.random() < share]
        candidate = build(Plan(survey, parts, style), names_in(module))
        # Only this can go wrong: an `async-start` has no way to return a loose end.
        assert [p for p in problems(candidate) if "may hold only its root" not in p.message] == []
        operations = [p for p in parts if getattr(p, "opcode", "tuple") not in PLUMBING]
        assert {each.name for each in operations} <= names_in(candidate)
    assert dumps(module) == before


OVERFLOWS = """
condition {
  seen = (s32[], f32[4], f32[4]) parameter(0)
  count = s32[] get-tuple-element(seen), index=0
  limit = s32[] constant(9)
  ROOT again = pred[] compare(count, limit), direction=LT
}
body {
  state = (s32[], f32[4], f32[4]) parameter(0)
  step = s32[] get-tuple-element(state), index=0
  value = f32[4] get-tuple-element(state), index=1
  other = f32[4] get-tuple-element(state), index=2
  positive = f32[4] abs(value)
  squared = f32[4] multiply(positive, positive)
  wave = f32[4] sine(other)
  one = s32[] constant(1)
  next_step = s32[] add(step, one)
  ROOT next = (s32[], f32[4], f32[4]) tuple(next_step, squared, wave)
}
ENTRY main {
  x = f32[4] parameter(0)
  negated = f32[4] negate(x)
  zero = s32[] constant(0)
  first = (s32[], f32[4], f32[4]) tuple(zero, negated, x)
  loop = (s32[], f32[4], f32[4]) while(first), condition=condition, body=body
  big = f32[4] get-tuple-element(loop), index=1
  small = f32[4] get-tuple-element(loop), index=2
  ROOT sum = f32[4] add(big, small)
}
"""


def test_every_candidate_runs_and_a_fault_that_takes_many_trips_keeps_its_loop():
    def overflows(module):
        twos = [np.full(p.shape.dimensions, 2).tolist() for p in module.entry.parameters]
        return any(np.isinf(each).any() for each in results(module, [twos])[0])

    result = shrunk(overflows, OVERFLOWS)
    opcodes = [str(each.opcode) for each in all_instructions(result)]
    assert sorted(set(opcodes) - set(PLUMBING)) == ["add", "compare", "multiply", "while"]
    assert result.instruction("loop").shape.without_layout == "(s32[], f32[4])"


@pytest.mark.parametrize("name", ["value", "count", "step", "second", "result"])
def test_an_element_that_a_fault_needs_does_not_hold_on_to_its_loop_or_branch(name):
    result = shrunk(lambda module: module.find(name) and module.find("updated"))
    assert len(result.computations) == 1
    assert result.instruction_count == 5


def test_a_parameter_leaves_a_loop_whose_shape_the_fault_needs():
    shape = loads(MODULE).instruction("loop").shape
    result = shrunk(lambda m: m.find("g") and (loop := m.find("loop")) and loop.shape == shape)
    assert result.instruction("g").parent is result.entry
    assert len(result.computations) == 3
