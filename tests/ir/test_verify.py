import pickle

import pytest
from support.samples import CALLS

import hloscope
from hloscope import HloError
from hloscope.ir import unchecked
from hloscope.ir.editing import links

LOOP = """
body { s = (f32[]) parameter(0)  ROOT t = (f32[]) copy(s) }
test { u = (f32[]) parameter(0)  ROOT go = pred[] constant(true) }
ENTRY main {
  x = f32[] parameter(0)
  init = (f32[]) tuple(x)
  loop = (f32[]) while(init), condition=test, body=body
  ROOT out = f32[] get-tuple-element(loop), index=0
}"""


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (
            CALLS,
            "call(a)",
            "call(a, a)",
            "21:3: %first passes 2 arguments to %outer, which takes 1",
        ),
        (CALLS, "call(a)", "call(which)", r"passes s32\[\] as parameter 0 of %outer"),
        (CALLS, "first = f32[]", "first = f32[2]", r"the result of %outer is f32\[\]"),
        (LOOP, "tuple(x)", "tuple(x, x)", r"%init has 2 operands but the shape \(f32\[\]\)"),
        (LOOP, "x = f32[]", "x = s32[]", r"as element 0, but %x is s32\[\]"),
        (LOOP, "index=0", "index=1", "picks element 1 of %loop, which has 1"),
        (LOOP, "element(loop)", "element(x)", "%x, which is not a tuple"),
        (LOOP, "pred[] constant(true)", "s32[] constant(1)", r"returns s32\[\], not pred"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_shape_errors_load_as_in_xla_but_stop_verify_and_dataflow(text, old, new, message):
    hloscope.verify(hloscope.loads(text))
    module = hloscope.loads(text.replace(old, new))
    assert hloscope.CallGraph(module).nodes
    for refuses in (hloscope.verify, hloscope.Dataflow, hloscope.Liveness):
        with pytest.raises(HloError, match=message):
            refuses(module)


EXTRA_FUSION_OPERAND = """
next { j = s32[] parameter(0)  one = s32[] constant(1)  ROOT k = s32[] add(j, one) }
body { i = s32[] parameter(0)  ROOT f = s32[] fusion(i, i), kind=kLoop, calls=next }
test { n = s32[] parameter(0)  five = s32[] constant(5)
       ROOT go = pred[] compare(n, five), direction=LT }
ENTRY main { zero = s32[] constant(0)  ROOT loop = s32[] while(zero), condition=test, body=body }
"""


def test_an_analysis_leaves_the_module_and_later_answers_as_they_were():
    module = hloscope.loads(EXTRA_FUSION_OPERAND)
    pickled = pickle.dumps(module)
    assert hloscope.RunCounts(module).trip_count(module.entry.root) == 5
    hloscope.Liveness(module)
    assert hloscope.RunCounts(module).trip_count(module.entry.root) == 5
    assert pickle.dumps(module) == pickled


def test_a_shape_error_is_looked_for_again_after_an_edit():
    module = hloscope.loads(CALLS.replace("abs(a)", "call(a, a), to_apply=flip"))
    for _ in range(2):
        with pytest.raises(HloError, match="passes 2 arguments"):
            hloscope.Liveness(module)
    module.entry.remove(module.instruction("spare"))
    assert hloscope.Liveness(module).is_live(module.instruction("a"))


def test_mixed_precision_is_no_error():
    module = hloscope.loads(LOOP.replace("x = f32[]", "x = bf16[]"))
    hloscope.verify(module)
    assert hloscope.Liveness(module).is_live(module.instruction("x"))


DAMAGE = {
    "lost count of its users": lambda i, c: links.drop_use(i("a"), i("spare")),
    "lost count of its callers": lambda i, c: links.drop_caller(i("first"), c("main"), c("outer")),
    "lost count of its callees": lambda i, c: links.add_calls(i("first"), c("main")),
    "not numbered from 0": lambda i, c: unchecked.finish_computation(
        c("main"), [i("which"), i("a")], i("out")
    ),
    "does not come before": lambda i, c: unchecked.set_operands(i("first"), [i("out")]),
    "call each other": lambda i, c: links.set_callees(i("twice"), c("double"), (c("outer"),)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_broken_links_are_found(message):
    module = hloscope.loads(CALLS)
    DAMAGE[message](module.instruction, module.computation)
    with pytest.raises(HloError, match=message):
        hloscope.verify(module)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "abs(a)",
            "reduce(a, a), dimensions={}, to_apply=flip",
            "2 scalars to %flip, which takes 1",
        ),
        ("calls", "calls, entry_computation_layout={(f32[])->f32[]}", "not the signature of %main"),
    ],
)
def test_signatures_that_no_value_flows_through(old, new, message):
    with pytest.raises(HloError, match=message):
        hloscope.verify(hloscope.loads(CALLS.replace(old, new)))
