import random

import pytest
from support import programs
from support.random_modules import random_module

import hloscope
from hloscope import EditError, HloError, HloWarning, patterns


@patterns.rule("negate(negate(x))")
def double_negation(b, x):
    return x


@patterns.rule("add(x, negate(y))")
def add_negated(b, x, y):
    return b.subtract(x, y)


def load(body, callees="", header=""):
    return hloscope.loads(
        f"HloModule m{header}\n{callees}\nENTRY main {{\n x = f32[2,2] parameter(0)\n{body}\n}}"
    )


def opcodes(computation):
    return " ".join(str(each.opcode) for each in computation.instructions)


def rewritten(module, *rules, **options):
    changes = patterns.rewrite(module, rules, **options)
    hloscope.verify(module, semantics=True)
    return changes


def assert_skipped(module, rule, reason):
    before = hloscope.dumps(module)
    changes = rewritten(module, rule)
    assert not changes
    assert [reason in skip.reason for skip in changes.skipped] == [True]
    assert hloscope.dumps(module) == before


@pytest.mark.parametrize("pattern", ["exponential(x)", "maximum(x, _)"])
def test_a_rewrite_in_a_custom_fusion_or_its_reducer_is_made_with_a_warning(pattern):
    callees = """
      larger { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
      library {
        p = f32[2,2] parameter(0)
        e = f32[2,2] exponential(p)
        zero = f32[] constant(0)
        ROOT r = f32[2] reduce(e, zero), dimensions={1}, to_apply=larger
      }"""

    @patterns.rule(f"old: {pattern}")
    def negated(b, old):
        return b.negate(old.clone())

    module = load("ROOT y = f32[2] fusion(x), kind=kLoop, calls=library", callees)
    assert rewritten(module, negated, once=True)
    module.entry.root.set_attribute("kind", "kCustom")
    with pytest.warns(HloWarning, match="the rule negated changed .* the custom fusion %y"):
        assert rewritten(module, negated, once=True)


def test_rules_reach_a_fixed_point_and_remove_only_what_they_leave_dead():
    module = load("""
      spare = f32[2,2] sine(x)
      a = f32[2,2] negate(x)
      b = f32[2,2] negate(a)
      c = f32[2,2] negate(b)
      ROOT d = f32[2,2] add(c, x), metadata={op_name="kept"}, sharding={replicated},
        frontend_attributes={group="1"}""")
    assert str(rewritten(module, double_negation, add_negated)).splitlines() == [
        "replaced %b with %x by double_negation",
        "removed %a",
        "added %subtract",
        "replaced %d with %subtract by add_negated",
        "removed %c",
    ]
    root = module.entry.root
    assert opcodes(module.entry) == "parameter sine subtract"
    assert (root.metadata.op_name, root.sharding.kind) == ("kept", "replicated")
    assert root.attributes["frontend_attributes"]["group"] == "1"
    assert not rewritten(module, double_negation, add_negated)


def test_a_computation_is_rewritten_without_its_callees():
    body = "a = f32[2,2] negate(x)  b = f32[2,2] negate(a)"
    callee = "f { p = f32[2,2] parameter(0)  q = f32[2,2] negate(p)  r = f32[2,2] negate(q) }"
    module = load(f"{body}  ROOT c = f32[2,2] call(b), to_apply=f", callee)
    patterns.rewrite(module.entry, double_negation)
    assert [opcodes(each) for each in module.computations] == [
        "parameter negate negate",
        "parameter call",
    ]
    rewritten(module, double_negation)
    assert opcodes(module.computation("f")) == "parameter"


def test_a_rule_that_declines_is_offered_the_other_order():
    @patterns.rule("maximum(x, y)")
    def keep_abs(b, x, y):
        return x if x.opcode == "abs" and x.operand(0) is y else None

    module = load("a = f32[2,2] abs(x)  ROOT m = f32[2,2] maximum(x, a)")
    rewritten(module, keep_abs)
    assert module.entry.root.name == "a"


def test_a_rule_that_looks_beyond_its_pattern_still_reaches_the_fixed_point():
    @patterns.rule("s: sine(x)")
    def unless_cosine(b, s, x):
        return None if "cosine" in opcodes(s.parent) else x

    module = load("""a = f32[2,2] sine(x)  b = f32[2,2] abs(a)  c = f32[2,2] abs(b)
      ROOT d = f32[2,2] cosine(c)""")
    rewritten(module, unless_cosine, patterns.rule("cosine(x)")(lambda b, x: x))
    assert opcodes(module.entry) == "parameter abs abs"


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        (lambda b, total: None, None),
        (lambda b, total: 1 / 0, ZeroDivisionError),
        (lambda b, total: total, EditError),
        (lambda b, total: "x", EditError),
        (lambda b, total: total.called_computations[0].root, EditError),
    ],
)
def test_a_rule_that_declines_or_fails_leaves_no_trace(ending, error):
    @patterns.rule("s: sine(x)")
    def busy(b, s, x):
        s.clone()
        plus = hloscope.Computation("plus")
        plus.add("add", None, [plus.add("parameter", "f32[]") for _ in "ab"])
        s.parent.module.add_computation(plus)
        zero = s.parent.add("constant", "f32[]", literal=0)
        operands, attributes = [b.add(x, x), zero], {"dimensions": [0]}
        return ending(
            b, s.parent.add("reduce", None, operands, calls=[plus], attributes=attributes)
        )

    module = load("ROOT y = f32[2,2] sine(x)")
    before = hloscope.dumps(module)
    if error is None:
        assert not rewritten(module, busy)
    else:
        with pytest.raises(error) as caught:
            patterns.rewrite(module, busy)
        assert caught.value.__notes__ == ["while the rule busy was rewriting %y"]
    assert hloscope.dumps(module) == before


def test_of_what_a_rule_adds_only_the_needed_and_effects_stay():
    @patterns.rule("sine(x)")
    def noisy(b, x):
        b.op("abs", x)
        token = x.parent.add("after-all", "token[]")
        x.parent.add("outfeed", "token[]", [x, token], attributes={"outfeed_shape": "f32[2,2]"})
        return x

    module = load("ROOT y = f32[2,2] sine(x)")
    rewritten(module, noisy)
    assert opcodes(module.entry) == "parameter after-all outfeed"


LOGGING = """
inner { i = f32[2,2] parameter(0)
  ROOT l = f32[2,2] custom-call(i), custom_call_target="log", custom_call_has_side_effect=true }
outer { o = f32[2,2] parameter(0)  ROOT k = f32[2,2] call(o), to_apply=inner }
leaf { ROOT e = f32[2,2] parameter(0) }
pure { u = f32[2,2] parameter(0)  ROOT v = f32[2,2] call(u), to_apply=leaf }"""


def test_dead_calls_go_with_their_callees_unless_they_have_an_effect():
    body = """a = f32[2,2] call(x), to_apply=outer  b = f32[2,2] call(a), to_apply=pure
      ROOT c = f32[2,2] add(x, b)"""
    module = load(body, LOGGING)
    rewritten(module, patterns.rule("add(x: parameter(), _)")(lambda b, x: x))
    assert [each.name for each in module.entry.instructions] == ["x", "a"]
    assert [each.name for each in module.computations] == ["inner", "outer", "main"]


def test_an_effect_is_replaced_only_by_a_rule_that_says_so():
    module = load("ROOT a = f32[2,2] call(x), to_apply=outer", LOGGING)
    pattern = "call(x, to_apply=call(_))"
    assert_skipped(module, patterns.rule(pattern)(lambda b, x: x), "side effect")
    rewritten(module, patterns.rule(pattern, effects=True)(lambda b, x: x))
    assert module.entry.root.name == "x"


def test_an_unknown_attribute_may_change_what_an_instruction_means():
    with pytest.warns(hloscope.HloWarning):
        module = load("a = f32[2,2] negate(x), saturate=true  ROOT b = f32[2,2] negate(a)")
    assert_skipped(module, double_negation, "%a has an attribute")


@pytest.mark.parametrize("middle", ["negate(n)", "add(x, n)"])
def test_control_edges_keep_their_order(middle):
    module = load(f"""
      early = f32[2,2] sine(x)
      n = f32[2,2] negate(x)
      old = f32[2,2] {middle}, control-predecessors={{early}}
      late = f32[2,2] cosine(x), control-predecessors={{old}}
      ROOT out = f32[2,2] abs(old)""")
    assert rewritten(module, double_negation, add_negated)
    early, late, out = map(module.instruction, ["early", "late", "out"])
    reaches = hloscope.Reachability(module.entry).is_reachable
    value = out.operand(0)
    assert reaches(early, late)
    assert reaches(early, out if value.name == "x" else value)
    assert reaches(value, late)


@pytest.mark.parametrize(
    ("body", "header", "reason"),
    [
        (
            """s = f32[2,2] sine(x)  a = f32[2,2] negate(x), control-predecessors={s}
            ROOT b = f32[2,2] negate(a)""",
            "",
            "control edges of %a",
        ),
        (
            "a = f32[2,2] negate(x)  ROOT b = f32[2,2] negate(a), sharding={replicated}",
            "",
            "sharding would be lost",
        ),
        ("a = f32[2,2] negate(x)  ROOT b = f32[2,2]{0,1} negate(a)", "", "layout"),
        (
            "a = f32[2,2] negate(x)  b = f32[2,2]{0,1} negate(a)  ROOT c = f32[4] bitcast(b)",
            "",
            "layout",
        ),
        (
            "a = f32[2,2] negate(x)  b = f32[2,2]{0,1} negate(a)  ROOT c = f32[2,2] abs(b)",
            ", is_scheduled=true",
            "layout",
        ),
        ("a = f32[2,2] negate(x)  ROOT b = bf16[2,2] negate(a)", "", "precision"),
    ],
)
def test_a_rewrite_that_would_lose_something_is_skipped(body, header, reason):
    assert_skipped(load(body, header=header), double_negation, reason)


def test_a_new_root_keeps_the_layout_and_the_donation():
    body = "n = f32[2,2] negate(x)  ROOT y = f32[2,2]{0,1} add(x, n)"
    module = load(body, header=", input_output_alias={ {}: (0, {}) }")
    assert rewritten(module, add_negated)
    assert module.entry.root.shape.layout.minor_to_major == (0, 1)
    assert "input_output_alias" in module.attributes


def test_fusions_and_asynchronous_operations_stay_valid():
    callee = """f { p = f32[2,2] parameter(0)  q = f32[2,2] parameter(1)
      ROOT r = f32[2,2] subtract(p, q) }"""
    left = patterns.rule("subtract(x, _)")(lambda b, x: x)
    module = load("ROOT y = f32[2,2] fusion(x, x), kind=kLoop, calls=f", callee)
    assert_skipped(module, left, "%q unused in a fusion")
    body = """s = ((f32[2,2], f32[2,2]), f32[2,2], s32[]) async-start(x, x), calls=f
      ROOT d = f32[2,2] async-done(s)"""
    assert_skipped(load(body, callee), left, "must stay one operation")
    module = load(body, callee)
    assert rewritten(module, patterns.rule("async-done(async-start(x, _))")(lambda b, x: x))
    assert [opcodes(each) for each in module.computations] == ["parameter"]


def test_a_parameter_is_not_replaced():
    rule = patterns.rule("parameter(1)")(lambda b: module.instruction("x"))
    module = load("y = f32[2,2] parameter(1)  ROOT z = f32[2,2] add(x, y)")
    assert_skipped(module, rule, "it is a parameter")


def test_rules_that_never_converge_are_stopped():
    @patterns.rule("add(x, y)")
    def swap(b, x, y):
        return b.add(y, x)

    @patterns.rule("add(x, y)")
    def grow(b, x, y):
        return b.add(b.op("abs", x), y)

    body = "s = f32[2,2] sine(x)  ROOT y = f32[2,2] add(x, s)"
    module = load(body)
    with pytest.raises(EditError, match=r"back into what it was\. The last to apply: swap"):
        patterns.rewrite(module, swap)
    assert opcodes(module.entry) == "parameter sine add"
    with pytest.raises(EditError, match=r"after 10,030 rewrites.*: grow"):
        patterns.rewrite(module, grow)
    hloscope.verify(module, semantics=True)
    module = load(body)
    with pytest.raises(EditError, match="after 2 rewrites"):
        patterns.rewrite(module, grow, limit=2)
    assert opcodes(module.entry) == "parameter sine abs abs add"
    module = load(body)
    rewritten(module, grow, once=True)
    assert opcodes(module.entry) == "parameter sine abs add"


def test_wrong_arguments():
    module = load("")
    for message, call in {
        "a Module or a Computation": lambda: patterns.rewrite([add_negated], module),
        "@patterns.rule, not function": lambda: patterns.rewrite(module, [lambda b: None]),
        "limit must be": lambda: patterns.rewrite(module, [], limit="3"),
        "not in a module": lambda: patterns.rewrite(module.entry.clone(), []),
    }.items():
        with pytest.raises(HloError, match=message):
            call()


def _counting(pattern, function, calls):
    def counted(b, **captures):
        calls.append(None)
        return function(b, **captures)

    return patterns.rule(pattern)(counted)


def test_a_cascade_against_the_order_takes_linear_work():
    """A negation climbs a chain, one rewrite at a time, while a wide tuple reads every link."""
    module, size, calls = load(""), 1000, []
    entry = module.entry
    links = [entry.root]
    for _ in range(size):
        links.append(entry.add("sine", None, links[-1:]))
    wide = entry.add("tuple", None, [entry.add("negate", None, links[-1:])] + [links[0]] * size)
    elements = [
        entry.add("get-tuple-element", None, [wide], attributes={"index": i}) for i in range(size)
    ]
    entry.root = entry.add("tuple", None, elements)
    climb = _counting("negate(sine(x))", lambda b, x: b.op("sine", b.op("negate", x)), calls)
    rewritten(module, climb, _counting("_(...)", lambda b: None, calls))
    assert opcodes(entry).startswith("parameter negate sine sine")
    assert len(calls) < 12 * size


def test_peeling_a_chain_from_its_end_takes_linear_work():
    module, size, calls = load(""), 500, []
    entry = module.entry
    value = x = entry.root
    for _ in range(size):
        shared = entry.add("abs", None, [x])
        value = entry.add("subtract", None, [shared, value])
        x = shared
    entry.root = entry.add("cosine", None, [value])
    peel = _counting("cosine(subtract(_, y, users=1))", lambda b, y: b.op("cosine", y), calls)
    rewritten(module, peel, _counting("_(...)", lambda b: None, calls))
    assert opcodes(entry) == "parameter cosine"
    assert len(calls) < 8 * size


@pytest.mark.parametrize("seed", range(40))
def test_rules_that_hit_everything_leave_random_modules_valid(seed):
    rng = random.Random(seed)

    @patterns.rule("old: _(..., x, ...)")
    def meddle(b, old, x):
        if rng.random() < 0.3 and not old.opcode.is_continuation:
            return old.clone()
        return x if x.shape.compatible(old.shape) and rng.random() < 0.5 else None

    module = random_module(seed, async_pairs=True, communication=True)
    effects = _effects_in(module)
    assert rewritten(module, meddle, once=True)
    assert _effects_in(module) == effects


def _effects_in(module):
    return [each.name for each in hloscope.SideEffects(module).instructions]


def test_rewritten_programs_compute_the_same_on_xla():
    pytest.importorskip("jax")

    @patterns.rule("add(x, y)")
    def by_subtraction(b, x, y):
        return b.subtract(x, b.negate(y))

    @patterns.rule("get-tuple-element(tuple(*elements), index=%i)")
    def pick(b, elements, i):
        return elements[i]

    changed = 0
    for seed in range(6):
        module = programs.program(seed)
        arguments = programs.arguments(module, seed)
        expected = programs.results(module, arguments)
        changed += len(rewritten(module, by_subtraction, pick, double_negation).changed)
        assert programs.results(module, arguments) == expected
    assert changed > 50


def test_a_rule_that_wraps_its_match_in_a_call_for_ever_is_stopped():
    @patterns.rule("sine(x)")
    def outline(b, x):
        return b.call(lambda inner, p: inner.sine(p), x)

    module = load("ROOT y = f32[2,2] sine(x)")
    with pytest.raises(EditError, match="after 200 rewrites"):
        patterns.rewrite(module, outline, limit=200)
    assert len(module.computations) == 201


def test_a_partial_module_keeps_what_missing_lines_may_use():
    module = hloscope.loads("%a = f32[8] negate(f32[8] %x)\n%b = f32[8] negate(%a)")
    assert_skipped(module, double_negation, "lacks instructions")
