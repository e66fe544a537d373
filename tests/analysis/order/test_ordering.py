import itertools

import pytest
from support.random_modules import random_module

import hloscope
from hloscope import HloError, Ordering, Reachability, StaleAnalysisError
from hloscope.ir.walks import all_instructions

TEXT = """
HloModule m, is_scheduled=true
test { t = s32[] parameter(0)  ROOT go = pred[] compare(t, t), direction=LT }
step { s = s32[] parameter(0)  ROOT next = s32[] negate(s) }
yes { ROOT y = s32[] parameter(0) }
no { ROOT n = s32[] parameter(0) }
shared { h = s32[] parameter(0)  ROOT twice = s32[] negate(h) }
fused { f = s32[] parameter(0)  ROOT g = s32[] negate(f) }
wrapped { w = s32[] parameter(0)  ROOT work = s32[] negate(w) }
ENTRY main {
  x = s32[] parameter(0)
  p = pred[] parameter(1)
  loop = s32[] while(x), condition=test, body=step
  pick = s32[] conditional(p, loop, loop), true_computation=yes, false_computation=no
  one = s32[] call(x), to_apply=shared
  two = s32[] call(x), to_apply=shared, control-predecessors={one}
  kernel = s32[] fusion(x), kind=kLoop, calls=fused
  start = ((s32[]), s32[], s32[]) async-start(x), calls=wrapped
  done = s32[] async-done(start)
  ROOT out = s32[] add(pick, done)
  late = s32[] negate(out)
}"""


@pytest.mark.parametrize(
    ("a", "b", "by_dependency", "by_schedule"),
    [
        ("x", "x", False, False),
        ("x", "next", True, True),
        ("x", "p", False, True),
        ("one", "two", True, True),
        ("go", "s", True, True),
        ("s", "go", False, False),
        ("next", "loop", False, False),
        ("loop", "next", False, False),
        ("next", "n", True, True),
        ("y", "n", True, True),
        ("n", "y", False, False),
        ("n", "pick", True, True),
        ("pick", "n", False, False),
        ("x", "twice", False, False),
        ("h", "twice", True, True),
        ("f", "g", True, False),
        ("x", "g", True, True),
        ("work", "done", False, False),
        ("start", "work", False, False),
        ("w", "done", True, True),
        ("work", "out", True, True),
        ("out", "late", True, False),
    ],
)
def test_xlas_rules(a, b, by_dependency, by_schedule):
    module = hloscope.loads(TEXT)
    pair = module.instruction(a), module.instruction(b)
    assert Ordering(module, kind="dependency").executes_before(*pair) is by_dependency
    assert Ordering(module, kind="schedule").executes_before(*pair) is by_schedule


def _needed(instruction):
    found = [instruction]
    for each in found:
        found += set(each.operands + each.control_predecessors) - set(found)
    return found


@pytest.mark.parametrize("seed", range(20))
def test_reachability_agrees_with_a_plain_search(seed):
    for computation in random_module(seed, communication=True).computations:
        for each in computation.instructions[:: seed + 2]:  # so that the ranks are uneven
            if not each.called_computations and each.opcode in ("add", "negate", "tuple"):
                each.clone(before=each)
        reachability = Reachability(computation)
        for b in computation.instructions:
            found = {a for a in computation.instructions if reachability.is_reachable(a, b)}
            assert found == set(_needed(b))


@pytest.mark.parametrize("kind", ["dependency", "schedule"])
@pytest.mark.parametrize("seed", range(4))
def test_no_two_instructions_are_each_before_the_other(seed, kind):
    module = random_module(seed, async_pairs=True)
    module.is_scheduled = True
    before = Ordering(module, kind).executes_before
    pairs = itertools.combinations(list(all_instructions(module))[-80:], 2)
    assert {before(a, b) + before(b, a) for a, b in pairs} == {0, 1}


def test_an_edit_makes_both_stale():
    module = hloscope.loads(TEXT)
    x, late = module.instruction("x"), module.instruction("late")
    questions = Reachability(module.entry).is_reachable, Ordering(module).executes_before
    module.entry.remove(late)
    for ask, other in itertools.product(questions, (x, late)):
        with pytest.raises(StaleAnalysisError):
            ask(other, x)


def test_what_cannot_be_answered_is_explained():
    module = hloscope.loads(TEXT)
    x, foreign = module.instruction("x"), module.clone().instruction("x")
    for ask in Reachability(module.entry).is_reachable, Ordering(module).executes_before:
        with pytest.raises(HloError, match="not in the module that was analysed"):
            ask(x, foreign)
        with pytest.raises(HloError, match=r"expected an Instruction.* not str"):
            ask("x", x)
    with pytest.raises(HloError, match="%s is in %step, not in %main"):
        Reachability(module.entry).is_reachable(x, module.instruction("s"))
    with pytest.raises(HloError, match=r"takes a Computation.* not Module"):
        Reachability(module)
    with pytest.raises(HloError, match="is not in a module"):
        Reachability(module.entry.clone())
    with pytest.raises(HloError, match="takes a Module, not Computation"):
        Ordering(module.entry)
    with pytest.raises(HloError, match="'dependency' or 'schedule', not 'sequential'"):
        Ordering(module, kind="sequential")
    module.is_scheduled = False
    with pytest.raises(HloError, match="has no schedule"):
        Ordering(module, kind="schedule")
