"""What `shrink` promises of any predicate, and how far it gets on a model of real size."""

import random

import pytest
from support.random_modules import random_module

from hloscope import HloError, dumps, loads, problems, shrink, verify
from hloscope.ir.walks import all_instructions

UNARY = ["sine", "cosine", "negate", "abs", "tanh", "exponential", "sqrt", "log"]
BINARY = ["add", "subtract", "multiply", "maximum"]


class Model:
    """About 2,000 instructions: layers of fusions, reductions and calls, in nested loops."""

    def __init__(self):
        self.random = random.Random(0)
        self.count = 0
        self.texts = []
        lines = []
        value = self.add(lines, "f32[8]", "parameter(0)")
        for _ in range(4):
            value = self.loop(lines, self.layers(lines, value), depth=2)
        self.texts.append("ENTRY main {\n" + "\n".join(lines) + "\n}")
        self.module = loads("HloModule model, is_scheduled=true\n" + "\n".join(self.texts))

    def add(self, lines, shape, rest):
        self.count += 1
        line = f'metadata={{source_file="model.py" source_line={self.count}}}'
        lines.append(f"v{self.count} = {shape} {rest}, {line}")
        return f"v{self.count}"

    def define(self, lines):
        self.texts.append(f"c{len(self.texts)} {{\n" + "\n".join(lines) + "\n}")
        return f"c{len(self.texts) - 1}"

    def chain(self, lines, value, shape):
        made = [value]
        for _ in range(6):
            opcode = self.random.choice(UNARY + BINARY)
            other = f", {self.random.choice(made)}" if opcode in BINARY else ""
            made.append(self.add(lines, shape, f"{opcode}({made[-1]}{other})"))
        return made[-1]

    def layers(self, lines, value):
        for _ in range(11):
            wide = f"f32[8,{self.random.randrange(2, 60)}]"
            value = self.add(lines, wide, f"broadcast({value}), dimensions={{0}}")
            inner, reducer = [], []
            self.chain(inner, self.add(inner, wide, "parameter(0)"), wide)
            site = self.random.choice(["fusion({}), kind=kLoop, calls={}", "call({}), to_apply={}"])
            value = self.add(lines, wide, site.format(value, self.define(inner)))
            a, b = (self.add(reducer, "f32[]", f"parameter({n})") for n in (0, 1))
            self.add(reducer, "f32[]", f"add({a}, {b})")
            zero = self.add(lines, "f32[]", "constant(0)")
            rest = f"reduce({value}, {zero}), dimensions={{1}}, to_apply={self.define(reducer)}"
            value = self.add(lines, "f32[8]", rest)
        return self.chain(lines, value, "f32[8]")

    def loop(self, lines, value, depth):
        state, body, test = "(s32[], f32[8])", [], []
        seen = self.add(test, state, "parameter(0)")
        count = self.add(test, "s32[]", f"get-tuple-element({seen}), index=0")
        limit = self.add(test, "s32[]", "constant(3)")
        self.add(test, "pred[]", f"compare({count}, {limit}), direction=LT")
        taken = self.add(body, state, "parameter(0)")
        count = self.add(body, "s32[]", f"get-tuple-element({taken}), index=0")
        count = self.add(body, "s32[]", f"add({count}, {self.add(body, 's32[]', 'constant(1)')})")
        inner = self.layers(body, self.add(body, "f32[8]", f"get-tuple-element({taken}), index=1"))
        inner = self.loop(body, inner, depth - 1) if depth > 1 else inner
        self.add(body, state, f"tuple({count}, {inner})")
        first = self.add(lines, state, f"tuple({self.add(lines, 's32[]', 'constant(0)')}, {value})")
        callees = f"condition={self.define(test)}, body={self.define(body)}"
        loop = self.add(lines, state, f"while({first}), {callees}")
        return self.add(lines, "f32[8]", f"get-tuple-element({loop}), index=1")


@pytest.fixture(scope="module")
def model():
    return Model().module


def by_name(instruction):
    return instruction.name, instruction.opcode


def by_kind(instruction):
    return instruction.opcode, instruction.shape


def shrunk(module, predicate):
    """The result, and the text of each module that the predicate saw, all of which must verify."""
    seen = []

    def watched(candidate):
        verify(candidate, semantics=True)
        seen.append(dumps(candidate))
        return predicate(candidate)

    result = shrink(module, watched)
    assert len(set(seen)) == len(seen)
    assert dumps(result) in seen
    assert predicate(result)
    return result, seen


@pytest.mark.parametrize("key", [by_name, by_kind])
@pytest.mark.parametrize("pair", ["anywhere", "adjacent", "fused"])
def test_two_instructions_of_two_thousand_come_down_to_ten(model, pair, key):
    assert 1800 < model.instruction_count < 2400
    chance = random.Random(f"{pair} {key.__name__}")
    among = [each for each in all_instructions(model) if each.operand_count]
    if pair == "fused":
        among = [e for e in among if any(s.opcode == "fusion" for s in e.parent.call_sites)]
    a, b = chance.sample(among, 2)

    def has_both(module):
        return {key(a), key(b)} <= set(map(key, all_instructions(module)))

    def has_edge(module):
        users = [each for each in all_instructions(module) if key(each) == key(b)]
        return any(key(operand) == key(b.operand(0)) for e in users for operand in e.operands)

    result, seen = shrunk(model, has_edge if pair == "adjacent" else has_both)
    assert result.instruction_count <= 10
    assert len(seen) <= 300
    for each in all_instructions(result):
        if (old := model.find(each.name)) is not None:
            assert (each.opcode, each.source) == (old.opcode, old.source)


def test_a_long_chain_between_two_instructions_is_bridged():
    lines = [f"v{n + 1} = f32[8] {UNARY[n % 8]}(v{n})" for n in range(1000)]
    module = loads("ENTRY main {\nv0 = f32[8] parameter(0)\n" + "\n".join(lines) + "\n}")

    def depends(candidate):
        each = candidate.find("v900")
        while each is not None and each.name != "v70" and each.operand_count:
            each = each.operand(0)
        return each is not None and each.name == "v70"

    result, seen = shrunk(module, depends)
    assert [each.name for each in result.entry.instructions][1:] == ["v70", "v900"]
    assert len(seen) < 100


@pytest.mark.parametrize("seed", range(24))
def test_any_instructions_of_any_module_can_stay_alone(seed):
    module = random_module(seed, async_pairs=seed % 2 == 1, communication=seed % 3 == 0)
    before = dumps(module)
    wanted = set(map(by_name, random.Random(seed).sample(list(all_instructions(module)), 2)))
    result, _ = shrunk(module, lambda m: wanted <= set(map(by_name, all_instructions(m))))
    assert result.instruction_count <= 12
    assert dumps(module) == before


def test_the_same_input_gives_the_same_tries():
    def has_loop(module):
        return any(each.opcode == "while" for each in all_instructions(module))

    module = next(filter(has_loop, map(random_module, range(20))))
    assert shrunk(module, has_loop)[1] == shrunk(loads(dumps(module)), has_loop)[1]


CHAIN = """ENTRY main {
  x = f32[8] parameter(0)
  y = f32[8] negate(x)
  z = f32[8] sine(y)
  ROOT w = f32[8] add(z, y)
}"""


def test_a_predicate_may_edit_and_keep_what_it_is_given():
    module, given = loads(CHAIN), []

    def vandal(candidate):
        given.append(candidate)
        answer = candidate.find("z") is not None
        for each in given:
            each.entry.root.rename("spoiled")
        return answer

    result = shrink(module, vandal)
    assert [each.name for each in result.entry.instructions] == ["input.1", "z"]
    assert dumps(module) == dumps(loads(CHAIN))
    assert all(each is not module and each is not result for each in given)


def test_a_module_that_cannot_shrink_comes_back_as_a_copy():
    module = loads(CHAIN)
    result = shrink(module, lambda candidate: dumps(candidate) == dumps(module))
    assert result is not module
    assert dumps(result) == dumps(module)


@pytest.mark.parametrize(
    ("module", "predicate", "cause"),
    [
        (loads(CHAIN), lambda _: False, "the predicate is false on"),
        (loads(CHAIN), "sine", "must be a function"),
        (CHAIN, bool, "expected a Module, not str"),
    ],
)
def test_bad_arguments_are_refused(module, predicate, cause):
    with pytest.raises(HloError, match=cause):
        shrink(module, predicate)


def test_an_hlo_error_is_passed_on_from_the_input_and_is_false_of_a_candidate():
    with pytest.raises(HloError, match="has no instruction %typo"):
        shrink(loads(CHAIN), lambda candidate: candidate.instruction("typo"))
    small = shrink(loads(CHAIN), lambda candidate: candidate.instruction("z"))
    assert (small.entry.root.name, small.instruction_count) == ("z", 2)


def test_an_error_on_a_candidate_says_that_it_was_one():
    with pytest.raises(AttributeError) as raised:
        shrink(loads(CHAIN), lambda candidate: candidate.find("z").opcode == "sine")
    assert "on a candidate of 1 instruction, and not on the input" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    "wrong",
    [
        "f32[3] sine(y)",
        "f32[3] get-tuple-element(y), index=4",
        "(f32[3],f32[3]) tuple(y)",
        "f32[3] call(y, y), to_apply=same",
        "f32[3] while(y), condition=same, body=same",
    ],
)
def test_an_invalid_module_shrinks_and_gains_no_problem(wrong):
    module = loads(f"""
    same {{ ROOT p = f32[8] parameter(0) }}
    ENTRY main {{
      x = f32[8] parameter(0)
      early = f32[8] cosine(x)
      y = f32[8] negate(early)
      z = {wrong}
      late = f32[8] abs(y)
      ROOT both = ({wrong.split()[0]}, f32[8]) tuple(z, late)
    }}""")

    def is_invalid(candidate):
        culprits = {problem.instruction for problem in problems(candidate)}
        assert culprits <= {"z"}
        return culprits

    result = shrink(module, is_invalid)
    assert [each.name for each in result.entry.instructions][1:] == ["z"]
