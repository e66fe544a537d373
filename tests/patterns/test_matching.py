import copy
import itertools
import random

import pytest

import hloscope
from hloscope import HloError, ParseError, patterns

MODULE = hloscope.loads("""
plus { p = f32[] parameter(0)  q = f32[] parameter(1)  ROOT sum = f32[] add(p, q) }
ENTRY main {
  x = f32[4,4]{0,1} parameter(0)
  y = f32[4,4] parameter(1)
  d = s32[<=4,2] parameter(2)
  zero = f32[] constant(0)
  one = f32[] constant(1.0e0)
  ones = f32[4,4] broadcast(one), dimensions={}
  row = s32[3] constant({1, 2, 3})
  scaled = f32[4,4] multiply(ones, x)
  twice = f32[4,4] add(y, y)
  both = f32[4,4] add(scaled, y)
  less = f32[4,4] subtract(x, y)
  test = pred[4,4] compare(x, y), direction=LT
  product = f32[4,4] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  total = f32[4] reduce(product, zero), dimensions={1}, to_apply=plus
  pair = (f32[4,4], f32[4]) tuple(both, total)
  first = f32[4,4] get-tuple-element(pair), index=0
  second = f32[4] get-tuple-element(pair), index=1
  none = () tuple()
  ROOT again = (f32[4,4], f32[4]) tuple(first, second)
}""")


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("add(a, b)", "twice both"),
        ("add(a, a)", "twice"),
        ("add(%a, %a)", "twice"),
        ("add(a, multiply(_, _))", "both"),
        ("add(a, multiply(_, _), ordered=true)", ""),
        ("subtract(parameter(1), _)", ""),
        ("subtract(parameter(0), parameter())", "less"),
        ("multiply(a, 1)", "scaled"),
        ("multiply(a, broadcast(1))", "scaled"),
        ("multiply(a, constant(1))", ""),
        ("multiply(a, 2)", ""),
        ("1", "one ones"),
        ("constant({1,2,3})", "row"),
        ("constant({1,2})", ""),
        ("add|subtract(parameter(), parameter())", "twice less"),
        ("dot: dot|compare(...)", "test product"),
        ("add(a, a) | subtract(a, _)", "twice less"),
        ("add(a | multiply(a, 1), parameter(1))", "twice both"),
        ("compare(a, b, direction=LT)", "test"),
        ("compare(a, b, direction=GT)", ""),
        ("_(..., direction=LT)", "test"),
        ("dot(..., lhs_contracting_dims={ 1 }, lhs_batch_dims={})", "product"),
        ("dot(..., lhs_contracting_dims=%c, rhs_contracting_dims=%c)", ""),
        ("_(..., is_stable=false)", ""),
        ("get-tuple-element(_, index=1)", "second"),
        ("parameter(users=0)", "d"),
        ("parameter(1, users=5)", "y"),
        ("reduce(dot(..., users=1), 0, to_apply=add(parameter(), parameter()))", "total"),
        ("reduce(..., to_apply=maximum(...))", ""),
        ("tuple()", "none"),
        ("tuple(...)", "pair none again"),
        ("tuple(_, ...)", "pair again"),
        ("tuple(..., reduce(...), ...)", "pair"),
        ("tuple(*parts: get-tuple-element(source))", "again"),
        ("tuple(*parts: get-tuple-element(_))", "none again"),
        ("tuple(*parts: get-tuple-element(_, index=%i))", ""),
        ("f32[4]", "total second"),
        ("f32[4,4]{0,1}", "x"),
        ("f32[4,4] parameter()", "x y"),
        ("int[...]", "d row"),
        ("float[]", "zero one"),
        ("_[_]", "row total second"),
        ("_[n,n] parameter()", "x y"),
        ("s32[n,2]", ""),
        ("s32[_,2]", "d"),
        ("s32[<=4,2]", "d"),
        ("_[..., 3]", "row"),
        ("v: pred[...] | s32[3]", "row test"),
        ("(f32[4,4], f32[4]) tuple(add(...), _)", "pair"),
        ("_[n] reduce(f32[n,_] a, _)", "total"),
    ],
)
def test_what_a_pattern_finds(pattern, names):
    found = patterns.find(MODULE.entry, pattern)
    assert [each.instruction.name for each in found] == names.split()


def test_captures():
    get = MODULE.instruction
    found = patterns.match(
        "_[n] reduce(d: dot(*ins, users=%u), _, dimensions=%axes, to_apply=%f)", get("total")
    )
    assert found.instruction is get("total")
    assert found.captures == {
        "n": 4,
        "d": get("product"),
        "ins": (get("x"), get("y")),
        "u": 1,
        "axes": (1,),
        "f": MODULE.computation("plus"),
    }
    assert copy.copy(found).d is get("product")
    with pytest.raises(AttributeError, match="does not capture 'e'"):
        _ = found.e
    assert patterns.match("add(_, _)", get("twice"))
    assert patterns.match("add(_, _)", get("less")) is None


def test_a_predicate_sees_every_way_of_matching():
    found = patterns.find(MODULE, "add(a, b)", where=lambda b: b.name in ("p", "scaled"))
    assert [(each.a.name, each.b.name) for each in found] == [("q", "p"), ("y", "scaled")]


@pytest.mark.parametrize(
    ("constant", "matching", "others"),
    [
        ("f32[] constant(0.1)", "0.1", "0 0.1001"),
        ("f32[] constant(0)", "0 0.0", "-0.0 1e-60 false"),
        ("f32[] constant(-0)", "0 -0.0", "0.0"),
        ("bf16[] constant(256)", "256 256.5", "257"),
        ("f16[] constant(inf)", "inf", "1e10 -inf nan"),
        ("f32[] constant(nan)", "nan", "0 inf"),
        ("s64[] constant(9007199254740993)", "9007199254740993", "9007199254740992"),
        ("s32[2,2] constant({{-1,-1},{-1,-1}})", "-1 -1.0", "1 -1.5"),
        ("s32[2] constant({1,2})", "", "1 2"),
        ("f32[20] constant({...})", "", "0 constant({...})"),
        ("f32[0] constant({})", "", "0"),
        ("pred[2] constant({true,true})", "true 1", "false"),
        ("c64[] constant((2,0))", "2", "0"),
        ("c64[2] constant({(2,0),(2,1)})", "", "2"),
        ("(s32[]) constant((1))", "constant((1))", "1"),
    ],
)
def test_the_values_of_constants(constant, matching, others):
    root = hloscope.loads(f"ENTRY main {{ ROOT c = {constant} }}").entry.root
    tried = matching.split() + others.split()
    assert [each for each in tried if patterns.match(each, root)] == matching.split()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("multipy(x, y)", "'multipy' is not an opcode .* Did you mean multiply"),
        ("multipy", "needs an opcode.* Did you mean multiply"),
        ("add|subtact(x, y)", "Did you mean subtract"),
        ("ad|subtract(_, _)", "only one has 'ad'. Did you mean"),
        ("add(x, get-tuple-elemnt)", "neither an opcode nor a name"),
        ("add(x, constant)", r"Write constant\(\)"),
        ("add(x, f32)", r"Write f32\[\.\.\.\]"),
        ("add(x)", "add takes 2 operands, not 1. Write ..."),
        ("negate(x, y, ...)", "negate takes 1 operand, not 2"),
        ("dot(x)", "dot takes at least 2 operands"),
        ("add|negate(x, y)", "negate takes 1 operand"),
        ("compare(x, y, dirction=LT)", "takes no attribute 'dirction'. Did you mean direction"),
        ("_(..., dirction=LT)", "an instruction takes no attribute"),
        ("compare(x, y, direction=LESS)", "cannot read direction"),
        ("compare(x, y, direction=LT, direction=GT)", "given twice"),
        ("compare(x, y), direction=LT", "inside the parentheses"),
        ("negate(x, users=-1)", "expected a number of users"),
        ("reduce(..., to_apply=plus)", "write to_apply=%name"),
        ("f33[...]", "not an element type. Did you mean f32"),
        ("f32[n]{0}", "without wildcards"),
        ("negate(f32[x] x)", "'x' stands for a size"),
        ("x: negate(x)", "part of itself"),
        ("negate(x) | abs(y)", "the same names"),
        ("dot(x, f32[k,n] w: parameter())", r"before the shape. Write 'w: f32\[k,n\]'"),
        ("(f32[], s32[]) t: tuple(...)", r"Write 't: \(f32\[\], s32\[\]\)'"),
        ("n: negate(x) | n: abs(x)", "one name with a colon, before all its alternatives"),
        ("add(x, y", "expected ','"),
        ("", "expected a pattern"),
        pytest.param("abs(" * 2000, "nest at most", id="deep"),
    ],
)
def test_a_wrong_pattern_is_refused_when_it_is_made(pattern, message):
    with pytest.raises(ParseError, match=message):
        patterns.rule(pattern)


def test_an_error_points_at_its_place():
    with pytest.raises(ParseError) as caught:
        patterns.rule("add(x,\n  negat(y))")
    assert str(caught.value).startswith("pattern:2:3: ")
    assert str(caught.value).endswith("\n    negat(y))\n    ^^^^^")


def test_wrong_arguments():
    root = MODULE.entry.root
    for message, call in {
        "a pattern is text": lambda: patterns.match(root, "add(x, y)"),
        "takes an Instruction": lambda: patterns.match("add(x, y)", MODULE),
        "a Module or a Computation first": lambda: patterns.find("add(x, y)", MODULE),
        r"captures \(x and y\)": lambda: patterns.match("add(x, y)", root, where=lambda z: z),
        "a Python function": lambda: patterns.match("add(x, y)", root, where=1),
        "not a capture's": lambda: patterns.rule("add(a, b)")(lambda a, b: a),
        "must take a builder": lambda: patterns.rule("add(x, y)")(lambda: None),
    }.items():
        with pytest.raises(HloError, match=message):
            call()


def test_damaged_patterns_are_read_or_refused():
    rng = random.Random(0)
    text = "m: f32[n,...] add|or(x | abs(x), tuple(*r: 1.5, ...), sharding={replicated}, users=%u)"
    refused = 0
    for _ in range(2000):
        at = rng.randrange(len(text))
        damaged = (
            text[:at] + rng.choice(["", *'()[]{}|*%=:,-_"é 1']) + text[at + rng.randrange(4) :]
        )
        try:
            patterns.find(MODULE.computation("plus"), damaged)
        except ParseError:
            refused += 1
    assert 1000 < refused < 2000


def _tree(rng, depth, leaves):
    if not depth or rng.random() < 0.2:
        return rng.choice(leaves)
    opcode = rng.choice(["add", "add", "add", "subtract"])
    return opcode, _tree(rng, depth - 1, leaves), _tree(rng, depth - 1, leaves)


def _text(tree):
    return tree if isinstance(tree, str) else f"{tree[0]}({_text(tree[1])}, {_text(tree[2])})"


def _spellings(tree):
    """Every tree that swapping the operands of additions gives."""
    if isinstance(tree, str):
        return [tree]
    pairs = list(itertools.product(_spellings(tree[1]), _spellings(tree[2])))
    pairs += [pair[::-1] for pair in pairs if tree[0] == "add"]
    return [(tree[0], *pair) for pair in pairs]


def _matches_as_written(tree, instruction, names):
    if isinstance(tree, str):
        return names.setdefault(tree, instruction) is instruction
    return instruction.opcode == tree[0] and all(
        _matches_as_written(part, operand, names)
        for part, operand in zip(tree[1:], instruction.operands, strict=True)
    )


def test_backtracking_finds_what_trying_every_spelling_does():
    rng = random.Random(1)
    entry = hloscope.loads("ENTRY main { x = s32[] parameter(0)  y = s32[] parameter(1) }").entry
    for _ in range(150):
        operands = rng.choices(entry.instructions[-4:], k=2)
        entry.add(rng.choice(["add", "add", "add", "subtract"]), "s32[]", operands)
    total = 0
    for _ in range(60):
        tree = ("add", _tree(rng, 2, "abc"), _tree(rng, 2, "abc"))
        spellings = _spellings(tree)
        expected = [
            each
            for each in entry.instructions
            if any(_matches_as_written(spelling, each, {}) for spelling in spellings)
        ]
        assert [each.instruction for each in patterns.find(entry, _text(tree))] == expected
        total += len(expected)
    assert total > 200


def test_a_wide_instruction_needs_no_deep_stack():
    entry = hloscope.loads("ENTRY main { x = s32[] parameter(0) }").entry
    twice = entry.add("add", "s32[]", [entry.root] * 2)
    wide = entry.add("tuple", None, [twice] * 5000 + [entry.root])
    assert len(patterns.match("tuple(*sums: add(x, x), x)", wide).sums) == 5000
    assert len(patterns.match("tuple(*head, parameter(), *tail)", wide).head) == 5000
