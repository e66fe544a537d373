import random
from collections import Counter
from functools import partial
from itertools import pairwise

import pytest
from support.random_modules import random_module
from support.samples import CALLS

import hloscope
from hloscope import Computation, EditError, HloError


@pytest.fixture
def module():
    return hloscope.loads(CALLS)


def named(counts):
    return {computation.name: count for computation, count in counts.items()}


def names(items):
    return [item.name for item in items]


def test_counts_are_per_reference_and_in_the_order_of_the_module(module):
    assert list(named(module.entry.callees).items()) == [("double", 2), ("outer", 1)]
    double = module.computation("double")
    assert list(named(double.callers).items()) == [("outer", 1), ("main", 2)]
    assert names(double.call_sites) == ["inner", "either"]
    with pytest.raises(TypeError):
        double.callers[module.entry] = 0


def test_changing_a_callee_moves_every_reference(module):
    double, flip = module.computation("double"), module.computation("flip")
    module.instruction("either").replace_callee(double, flip)
    assert named(double.callers) == {"outer": 1}
    assert named(flip.callers) == {"main": 2}


def test_a_clone_is_a_caller_only_once_it_is_added(module):
    double = module.computation("double")
    twin = module.computation("outer").clone()
    assert twin not in double.callers
    module.add_computation(twin)
    assert double.callers[twin] == 1
    assert names(twin.instructions) == ["z.1", "inner.1"]
    module.remove_computation(twin)
    assert twin not in double.callers


def test_replacing_a_computation_redirects_its_callers(module):
    module.replace_computation(module.computation("double"), module.computation("flip"))
    assert named(module.computation("flip").callers) == {"outer": 1, "main": 2}
    assert names(module.computations) == ["flip", "outer", "main"]


def test_a_new_instruction_moves_just_before_its_first_user(module):
    new = module.entry.add("sine", "f32[]", [module.instruction("a")], name="wave")
    module.instruction("first").replace_operand(0, new)
    assert names(module.entry.instructions)[:4] == ["a", "which", "wave", "first"]


def test_replace_hands_over_the_root_and_the_metadata(module):
    old = module.entry.root
    old.set_attribute("metadata", '{op_name="f/mul"}')
    new = module.entry.add("add", "f32[]", old.operands)
    module.entry.replace(old, new)
    assert module.entry.root is new
    assert new.metadata.op_name == "f/mul"
    with pytest.raises(HloError, match="has been removed"):
        _ = old.parent


def test_a_loop_over_instructions_survives_edits(module):
    seen = []
    for instruction in module.entry.instructions:
        seen.append(instruction.name)
        module.entry.add("constant", "f32[]", literal="0", before=instruction)
    assert seen == ["a", "which", "first", "either", "spare", "out"]


def test_many_insertions_at_one_place_keep_the_order(module):
    anchor = module.instruction("spare")
    made = [module.entry.add("constant", "f32[]", literal="0", before=anchor) for _ in range(500)]
    assert list(module.entry.instructions[4:-2]) == made
    assert all(a.comes_before(b) for a, b in pairwise(module.entry.instructions))


REFUSED = {
    "still used by %either and %out": lambda m, i, c: m.entry.remove(i("first")),
    "it is the root": lambda m, i, c: m.entry.remove(i("out")),
    "is in %double, not in %main": lambda m, i, c: i("spare").replace_operand(0, i("x")),
    "has no operand 1": lambda m, i, c: i("spare").replace_operand(1, i("a")),
    r"its shape is s32\[\]": lambda m, i, c: i("a").replace_all_uses_with(i("which")),
    "would make a cycle": lambda m, i, c: i("first").replace_operand(0, i("out")),
    "depends on it": lambda m, i, c: i("first").add_control_predecessor(i("out")),
    "cannot call %outer": lambda m, i, c: i("inner").replace_callee(c("double"), c("outer")),
    "does not call %flip": lambda m, i, c: i("first").replace_callee(c("flip"), c("double")),
    "still called by %inner and %either": lambda m, i, c: m.remove_computation(c("double")),
    "it is the entry": lambda m, i, c: m.remove_computation(m.entry),
    "which calls it": lambda m, i, c: m.replace_computation(c("double"), c("outer")),
    "its signature is": lambda m, i, c: m.replace_computation(c("flip"), m.entry.clone()),
    "already in a module": lambda m, i, c: m.add_computation(c("flip")),
    "no instructions yet": lambda m, i, c: m.add_computation(Computation("empty")),
    "change the signature": lambda m, i, c: c("double").add("parameter", "f32[]"),
    "but add takes 2": lambda m, i, c: m.entry.add("add", "f32[]", [i("a")]),
    "Did you mean negate": lambda m, i, c: m.entry.add("negat", "f32[]", [i("a")]),
    "needs the attribute 'direction'": lambda m, i, c: m.entry.add(
        "compare", "pred[]", [i("a")] * 2
    ),
    "cannot read the literal": lambda m, i, c: m.entry.add("constant", "f32[2]", literal="{1}"),
    "cannot read sharding": lambda m, i, c: i("a").set_attribute("sharding", "{sideways}"),
    "not a legal name": lambda m, i, c: i("a").rename("two words"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refused_edit_says_why_and_changes_nothing(module, message):
    before = hloscope.dumps(module), module.revision
    with pytest.raises(EditError, match=message):
        REFUSED[message](module, module.instruction, module.computation)
    assert (hloscope.dumps(module), module.revision) == before


def random_edit(module, rng):
    """One edit with arbitrary arguments, which may well be refused."""
    computation, other = rng.choice(module.computations), rng.choice(module.computations)
    one = rng.choice(computation.instructions)
    alike = rng.choice([each for each in computation.instructions if each.shape == one.shape])
    user = rng.choice(one.users or [one])
    site = rng.choice(other.call_sites or [one])
    return rng.choice(
        [
            lambda: computation.add("copy", one.shape, [one], before=rng.choice([None, alike])),
            lambda: computation.remove(one),
            lambda: computation.replace(one, alike),
            lambda: one.replace_all_uses_with(alike),
            lambda: user.replace_operand(rng.randrange(len(user.operands) + 1), alike),
            lambda: one.add_control_predecessor(rng.choice(computation.instructions)),
            lambda: site.clone(),
            lambda: site.replace_callee(other, computation),
            lambda: module.add_computation(other.clone()),
            lambda: module.remove_computation(other),
            lambda: module.replace_computation(other, other.clone()),
            lambda: module.replace_computation(other, computation),
        ]
    )


def assert_matches_a_recount(module):
    everything = [each for computation in module.computations for each in computation.instructions]
    calls = Counter((i.parent, callee) for i in everything for callee in i.called_computations)
    for one in module.computations:
        callees = [(other, calls[one, other]) for other in module.computations if calls[one, other]]
        callers = [(other, calls[other, one]) for other in module.computations if calls[other, one]]
        assert list(one.callees.items()) == callees
        assert list(one.callers.items()) == callers
        assert list(one.call_sites) == [i for i in everything if one in i.called_computations]
        for each in one.instructions:
            users = [user.name for user in one.instructions if each in user.operands]
            assert sorted(names(each.users)) == sorted(users)


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_keep_counts_users_and_the_schedule_right(seed):
    module, rng = random_module(seed), random.Random(seed)
    accepted = 0
    for step in range(120):
        before = hloscope.dumps(module)
        try:
            random_edit(module, rng)()
            accepted += 1
        except EditError:
            assert hloscope.dumps(module) == before
        if step % 20 == 19:
            assert_matches_a_recount(module)
            hloscope.verify(module)
    assert 30 < accepted < 120
    assert hloscope.dumps(hloscope.loads(hloscope.dumps(module))) == hloscope.dumps(module)


def test_a_new_result_of_the_entry_drops_the_old_signature(module):
    module.set_attribute("entry_computation_layout", "{(f32[], s32[])->f32[]}")
    module.entry.root = module.instruction("spare")
    assert "entry_computation_layout" in module.attributes
    module.entry.root = module.instruction("which")
    assert "entry_computation_layout" not in module.attributes


@pytest.mark.parametrize(
    "ask",
    [
        lambda m: hloscope.Liveness(m).is_live,
        lambda m: hloscope.Dataflow(m).values_at,
        lambda m: hloscope.DomainMap(m).domain_id,
        lambda m: partial(hloscope.CallGraph(m).is_nested_in, computation=m.entry),
    ],
)
def test_asking_about_what_an_edit_removed_is_stale(module, ask):
    question, spare = ask(module), module.instruction("spare")
    module.entry.remove(spare)
    with pytest.raises(hloscope.StaleAnalysisError):
        question(spare)


def test_a_loop_passes_over_what_it_has_removed(module):
    seen = []
    for instruction in module.entry.instructions:
        seen.append(instruction.name)
        if instruction.name == "a":
            module.entry.remove(module.instruction("spare"))
    assert seen == ["a", "which", "first", "either", "out"]
    seen.clear()
    for computation in reversed(module.computations):
        seen.append(computation.name)
        if computation is module.entry:
            module.remove_computation(module.computation("flip"))
    assert seen == ["main", "outer", "double"]


def test_add_takes_numbers_lists_and_the_attributes_of_another(module):
    pair = module.entry.add("constant", "f32[2]", literal=[1.5, 2])
    turned = module.entry.add("reverse", "f32[2]", [pair], attributes={"dimensions": [0]})
    again = module.entry.add("reverse", "f32[2]", [turned], attributes=turned.attributes)
    assert (pair.literal, again.attributes["dimensions"]) == ("{1.5,2}", (0,))


def test_an_async_chain_cannot_be_cut():
    module = hloscope.loads(
        "main { x = f32[] parameter(0)  s = ((f32[]), f32[]) abs-start(x)  d = f32[] abs-done(s) }"
    )
    start = module.instruction("s")
    with pytest.raises(EditError, match="asynchronous chain"):
        start.replace_all_uses_with(module.entry.add("copy", start.shape, [start]))


def test_two_instructions_go_after_another_and_only_chosen_uses_change():
    module = hloscope.loads("""ENTRY main {
      x = f32[4] parameter(0)
      a = f32[4] sine(x)
      ROOT b = f32[4] add(a, x)
    }""")
    x, a, b = module.entry.instructions
    down = module.entry.add("convert", "bf16[4]", [x])
    up = module.entry.add("convert", "f32[4]", [down])
    with pytest.raises(EditError, match="except_for"):
        x.replace_all_uses_with(up)
    x.replace_all_uses_with(up, except_for=[down])
    assert (x.users, up.users) == ((down,), (a, b))
    up.replace_uses_with(x, [b])
    assert (a.operands, b.operands) == ((up,), (a, x))
    with pytest.raises(EditError, match="%b does not use"):
        up.replace_uses_with(x, [a, b])
    assert a.operands == (up,)
    hloscope.verify(module)


def test_a_shape_that_xlas_parser_would_replace_is_refused(module):
    with pytest.raises(EditError, match=r"inferred shape is token\[\]"):
        module.entry.add("after-all", "f32[]")
