from pathlib import Path

import pytest
from support.random_modules import random_module

import hloscope
from hloscope import CallGraph, Dataflow, Position, passes
from hloscope.analysis.position import position_text, positions_in
from hloscope.analysis.provenance import (
    SAME_VALUE,
    TUPLES,
    VIEWS,
    EdgeKind,
    FlowEdge,
    passes_on,
    sources,
    walk_back,
)
from hloscope.ir.opcodes import OPCODES, CallContext, opcode_named
from hloscope.ir.walks import all_instructions

NO_LIMIT = 10**9
SEEDS = range(25)
DATAFLOW_CASES = sorted((Path(__file__).parent / "values").glob("*.hlo"))

SHARED = """
same { ROOT p = f32[] parameter(0) }
ENTRY main {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  first = f32[] call(a), to_apply=same
  second = f32[] call(b), to_apply=same
  selector = pred[] parameter(2)
  either = f32[] conditional(selector, a, b), true_computation=same, false_computation=same
  ROOT mapped = f32[] map(a), dimensions={}, to_apply=same
}"""


def ends(start, follow=SAME_VALUE, **options):
    walk = walk_back(start, follow=follow, limit=NO_LIMIT, **options)
    assert not walk.hit_limit
    return {visit.position for visit in walk.ends}


def named_ends(module, name, follow=SAME_VALUE):
    return sorted(map(position_text, ends(Position(module.instruction(name)), follow)))


def definitions(dataflow, position):
    return {value.defining_position for value in dataflow.values_at(*position)}


def with_calls_merged(module):
    """Return a step that, like the dataflow, forgets which call it entered by.

    The dataflow also gives a parameter a value of its own anywhere below a reducer or fusion.
    """
    graph = CallGraph(module)

    def step(position, call_stack):
        edges = [FlowEdge(edge.kind, edge.position, ()) for edge in sources(position)]
        if position.instruction.parameter_number is None:
            return edges
        context = graph.node(position.instruction.parent).context
        if context is CallContext.BOTH:
            return [*edges, FlowEdge(EdgeKind.COMPUTE, position, ())]
        return [] if context is CallContext.EMBEDDED else edges

    return step


def assert_walks_end_at_the_definitions(module):
    dataflow, step = Dataflow(module), with_calls_merged(module)
    for position in positions_in(all_instructions(module)):
        if expected := definitions(dataflow, position):  # XLA leaves a few positions empty
            assert ends(position, step=step) == expected, position


@pytest.mark.parametrize("seed", SEEDS)
def test_with_calls_merged_a_walk_ends_where_the_dataflow_defines_the_values(seed):
    assert_walks_end_at_the_definitions(random_module(seed, async_pairs=True))


@pytest.mark.parametrize("path", DATAFLOW_CASES, ids=lambda path: path.stem)
def test_the_same_on_the_cases_of_the_dataflow(path):
    assert_walks_end_at_the_definitions(hloscope.load(path))


@pytest.mark.parametrize("seed", SEEDS)
def test_with_calls_matched_it_ends_where_the_dataflow_of_the_flattened_module_does(seed):
    module = random_module(seed, async_pairs=True)
    dataflow = Dataflow(module)
    for position in positions_in(module.entry.instructions):
        assert ends(position) <= definitions(dataflow, position), position
    passes.flatten_call_graph(module)
    dataflow = Dataflow(module)
    for position in positions_in(module.entry.instructions):
        assert ends(position) == definitions(dataflow, position), position


@pytest.mark.parametrize("seed", range(5))
def test_an_opcode_that_only_passes_values_on_defines_no_array(seed):
    for value in Dataflow(random_module(seed, async_pairs=True)).values:
        if value.shape.is_array and value.instruction.parameter_number is None:
            assert not passes_on(value.instruction.opcode, SAME_VALUE - {EdgeKind.CALL}), value


def test_a_value_leaves_a_shared_computation_by_the_call_that_it_entered_by():
    module = hloscope.loads(SHARED)
    assert named_ends(module, "first") == ["a"]
    assert named_ends(module, "second") == ["b"]
    assert named_ends(module, "either") == ["a", "b"]


def test_a_parameter_leads_to_every_call_and_is_an_end_if_one_computes_it():
    assert named_ends(hloscope.loads(SHARED), "p") == ["a", "b", "p"]


def test_copies_rearrangements_and_fusions_are_followed_only_on_request():
    module = hloscope.loads("""
        fused {
          p = f32[2,2] parameter(0)
          ROOT flat = f32[4] reshape(p)
        }
        ENTRY main {
          x = f32[2,2] parameter(0)
          start = (f32[2,2], f32[2,2], u32[]) copy-start(x)
          done = f32[2,2] copy-done(start)
          copied = f32[2,2] copy(done)
          ROOT f = f32[4] fusion(copied), kind=kLoop, calls=fused
        }""")
    follow = SAME_VALUE
    assert named_ends(module, "done") == ["start{0}"]
    assert named_ends(module, "f") == ["f"]
    for kind, end in [("FUSION", "flat"), ("REARRANGE", "copied"), ("COPY", "x")]:
        follow |= {EdgeKind[kind]}
        assert named_ends(module, "f", follow) == [end]


def test_a_walk_says_when_it_hit_its_limit():
    lines = ["x0 = f32[] parameter(0)"]
    lines += [f"x{n} = f32[] opt-barrier(x{n - 1})" for n in range(1, 3000)]
    start = Position(hloscope.loads("ENTRY main {\n" + "\n".join(lines) + "\n}").entry.root)
    whole, cut = (walk_back(start, follow=VIEWS, limit=limit) for limit in (3000, 2999))
    assert (len(whole.visited), len(whole.ends), whole.hit_limit) == (3000, 1, False)
    assert (len(cut.visited), cut.ends, cut.hit_limit) == (2999, [], True)


def test_which_opcodes_only_pass_values_on():
    def passing(kinds):
        return {name for name, opcode in OPCODES.items() if passes_on(opcode, kinds)}

    assert passing(TUPLES) == {"tuple", "get-tuple-element"}
    assert passing(VIEWS - TUPLES) == {"bitcast", "domain", "opt-barrier", "add-dependency"}
    assert passing(SAME_VALUE | {EdgeKind.COPY}) - passing(SAME_VALUE) == {"copy", "copy-start"}
    assert not passes_on(opcode_named("from-a-newer-xla"), SAME_VALUE)
