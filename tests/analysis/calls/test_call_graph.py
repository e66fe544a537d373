import random

import pytest
from support.call_shapes import ladder, module_calling, nest
from support.random_modules import random_module

from hloscope import CallContext, CallGraph, HloError, StaleAnalysisError, loads

TEXT = """HloModule shop
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT total = f32[] add(a, b)
}
branch {
  x = f32[] parameter(0)
  ROOT doubled = f32[] call(x, x), to_apply=sum
}
remote {
  y = f32[] parameter(0)
  ROOT flipped = f32[] negate(y)
}, execution_thread="host"
orphan {
  ROOT zero = f32[] constant(0)
}
ENTRY main {
  flag = pred[] parameter(0)
  v = f32[4] parameter(1)
  w = f32[] parameter(2)
  folded = f32[] reduce(v, w), dimensions={0}, to_apply=sum
  chosen = f32[] conditional(flag, w, folded), true_computation=branch, false_computation=branch
  start = ((f32[]), f32[]) async-start(chosen), calls=remote, async_execution_thread="host"
  ROOT done = f32[] async-done(start)
}
"""


@pytest.fixture
def module():
    return loads(TEXT)


def names(items):
    return [str(getattr(item, "name", item)) for item in items]


def test_nodes(module):
    graph = CallGraph(module)
    assert [(str(node), node.context, node.depth) for node in graph.nodes] == [
        ("sum", CallContext.BOTH, 2),
        ("branch", CallContext.CONTROL_FLOW, 1),
        ("remote", CallContext.CONTROL_FLOW, 1),
        ("orphan", CallContext.CONTROL_FLOW, 0),
        ("main", CallContext.CONTROL_FLOW, 0),
    ]
    main, branch = graph.node(module.entry), graph.node(module.computation("branch"))
    assert names(main.callees) == ["sum", "branch", "remote"]
    assert names(branch.callers) == ["main"]
    assert names(graph.calling_instructions(branch.computation)) == ["chosen", "chosen"]
    assert branch.caller_sites == (main.call_site(module.instruction("chosen")),) * 2
    assert main.call_site(module.instruction("done")) is None
    assert not graph.is_flattened
    assert names(graph.post_order()) == ["orphan", "sum", "branch", "remote", "main"]
    assert names(graph.post_order(unreachable=False)) == ["sum", "branch", "remote", "main"]


def test_text_form(module):
    text = str(CallGraph(module))
    assert text.startswith("Call graph for module shop:\nComputation sum:\n  calls:\n")
    assert (
        "Computation branch:\n  calls:\n    sum\n  called by:\n    main\n"
        "  callsites:\n    doubled calls in context control_flow: sum\n"
    ) in text


def test_threads(module):
    graph = CallGraph(module, threads={"main"})
    main = graph.node(module.entry)
    assert names(main.callees) == ["sum", "branch"]
    assert names(main.call_sites[-1].called_computations) == ["remote"]
    with pytest.raises(HloError, match="thread 'host'"):
        graph.node(module.computation("remote"))
    assert [(str(n), n.depth) for n in CallGraph(module, threads="host").nodes] == [("remote", 0)]
    assert CallGraph(module, threads="host").post_order(unreachable=False) == ()
    assert len(CallGraph(module, threads=set()).nodes) == 5


def test_nearest_ancestors(module):
    graph = CallGraph(module)
    find = module.instruction
    pair = graph.nearest_ancestors_in_same_computation(find("flipped"), find("w"))
    assert names(pair) == ["start", "w"]
    assert graph.nearest_ancestors_in_same_computation(find("x"), find("w")) is None
    assert graph.nearest_ancestors_in_same_computation(find("zero"), find("w")) is None
    assert names(graph.nearest_common_ancestors([find("flag"), find("v")])) == ["chosen"]
    assert names(graph.nearest_common_ancestors([find("v"), find("folded")])) == ["folded"]
    branch, remote, orphan = map(module.computation, ["branch", "remote", "orphan"])
    assert names(graph.nearest_common_ancestors([branch, remote])) == ["main"]
    assert graph.nearest_common_ancestors([branch, orphan]) == ()
    assert graph.nearest_common_ancestors([]) == ()
    with pytest.raises(HloError, match="different computations"):
        graph.nearest_common_ancestors([find("x"), find("w")])
    with pytest.raises(HloError, match="an instruction and a computation"):
        graph.nearest_common_ancestors([find("x"), branch])


def test_an_edit_outdates_it_and_a_new_one_keeps_the_order(module):
    graph = CallGraph(module)
    w, folded = module.instruction("w"), module.instruction("folded")
    module.entry.add("call", "f32[]", [w], calls=[module.computation("branch")], before=folded)
    for query in (str, CallGraph.post_order, lambda g: g.dominates(module.entry, module.entry)):
        with pytest.raises(StaleAnalysisError):
            query(graph)
    sites = CallGraph(module).node(module.entry).call_sites
    assert names(site.instruction for site in sites) == ["call", "folded", "chosen", "start"]


def chains_to(computation):
    """Every list of call sites that leads from a computation without callers to this one."""
    sites = computation.call_sites
    return [[*chain, site] for site in sites for chain in chains_to(site.parent)] or [[]]


def random_calls(seed):
    pick = random.Random(seed)
    return module_calling([pick.sample(range(i), min(i, pick.randint(0, 3))) for i in range(14)])


@pytest.mark.parametrize("make", [random_module, random_calls])
@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_a_list_of_all_call_chains(make, seed):
    module = make(seed)
    graph = CallGraph(module)
    reached = dict.fromkeys(module.computations, 0)
    for b in module.computations:
        chains = chains_to(b)
        embedded = {
            any(site.opcode.call_context is CallContext.EMBEDDED for site in chain)
            for chain in chains
        }
        context = "both" if len(embedded) == 2 else "embedded" if any(embedded) else "control_flow"
        assert str(graph.node(b).context) == context
        assert graph.node(b).depth == max(map(len, chains))
        for a in module.computations:
            passes = [a is b or a in [site.parent for site in chain] for chain in chains]
            assert graph.dominates(a, b) == graph.is_nested_in(b.root, a) == all(passes)
            assert graph.can_reach(a, b) == any(passes)
            reached[a] += any(passes)
    assert graph.reach_counts() == reached
    order = [node.computation for node in graph.post_order()]
    assert sorted(names(order)) == sorted(names(module.computations))
    assert all(order.index(callee) < order.index(c) for c in order for callee in c.callees)


def test_a_ladder_of_diamonds():
    module = ladder(300)
    graph = CallGraph(module)
    bottom, left, right = module.computations[:3]
    assert all(graph.can_reach(each, bottom) for each in module.computations)
    assert not graph.can_reach(left, right)
    assert sum(graph.dominates(each, bottom) for each in module.computations) == 301
    assert graph.immediate_dominator(bottom) is module.computation("c3")


def test_calls_deeper_than_the_stack():
    module = nest(2000)
    graph = CallGraph(module)
    bottom = module.computations[0]
    assert graph.node(bottom).depth == 2000
    assert graph.dominates(module.entry, bottom)
    assert graph.reach_counts()[module.entry] == 2001
    pair = graph.nearest_ancestors_in_same_computation(bottom.root, module.entry.parameters[0])
    assert pair == (module.entry.root, module.entry.parameters[0])
