import itertools
from pathlib import Path

import pytest
from support.call_shapes import ladder, nest, wide_loop
from support.cases import each_run
from support.random_modules import random_module

from hloscope import HloError, HloWarning, Liveness, StaleAnalysisError, loads
from hloscope.analysis.effects import SideEffects
from hloscope.analysis.liveness.liveness import chain_forest
from hloscope.analysis.position import position_text
from hloscope.reports.common.positions import find_position

SEEDS = range(60)


@each_run(Path(__file__).parent)
def test_case(run):
    liveness = Liveness(run.module, **run.options)

    def live_among(words):
        return [word for word in words if liveness.is_live(*find_position(run.module, word))]

    def chain(start):
        return [position_text(p) for p in liveness.why_live(*find_position(run.module, start))]

    run.check(
        live=lambda words: live_among(words) == words,
        dead=lambda words: live_among(words) == [],
        runs=lambda words: all(liveness.runs(run.module.instruction(word)) for word in words),
        why=lambda words: chain(words[0]) == words,
    )


def instructions_of(module):
    return [each for computation in module.computations for each in computation.instructions]


def whole(*instructions):
    return {(each, index) for each in instructions for index in each.shape.indices}


def reached_from(computation):
    return {computation}.union(*map(reached_from, computation.callees))


def needed_to_run(instruction):
    opcode, operands = str(instruction.opcode), instruction.operands
    if opcode == "while":
        return whole(instruction.called_computations[1].root)
    if opcode in ("conditional", "add-dependency"):
        return whole(operands[opcode == "add-dependency"])
    if opcode in ("tuple", "get-tuple-element", "call", "fusion", "copy", "opt-barrier", "domain"):
        return set()
    return whole(*operands, *(callee.root for callee in instruction.called_computations))


def needed_for(instruction, index, running):
    opcode, operands = str(instruction.opcode), instruction.operands
    roots = [callee.root for callee in instruction.called_computations]
    if opcode == "tuple":
        return {(operands[index[0]], index[1:])} if index else set()
    if opcode == "get-tuple-element":
        return {(operands[0], ()), (operands[0], (instruction.tuple_index, *index))}
    sources = []
    if opcode in ("copy", "opt-barrier", "domain", "add-dependency", "while"):
        sources = [operands[0], *roots[:1]]
    elif opcode in ("call", "fusion", "conditional"):
        sources = roots
    elif opcode == "parameter":
        for site in running.intersection(instruction.parent.call_sites):
            if site.opcode == "while":
                sources.append(site)
            elif site.opcode in ("call", "fusion"):
                sources.append(site.operands[instruction.parameter_number])
            elif site.opcode == "conditional":
                branches = zip(site.called_computations, site.operands[1:], strict=True)
                sources += [given for branch, given in branches if branch is instruction.parent]
    return {(source, index) for source in sources}


def slow_liveness(module):
    """The sound rules, applied to everything until nothing changes."""
    reachable = [each for c in reached_from(module.entry) for each in c.instructions]
    running = set(filter(SideEffects(module).has_side_effect, reachable))
    live = whole(module.entry.root, *(each for each in reachable if each.has_side_effect))
    while True:
        running |= {instruction for instruction, _ in live}
        grown = live.union(*map(needed_to_run, running), *(needed_for(*p, running) for p in live))
        if grown == live:
            return live, running
        live = grown


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_slow_version(seed):
    module = random_module(seed)
    liveness = Liveness(module)
    live, running = slow_liveness(module)
    everything = instructions_of(module)
    assert {(each, i) for each in everything for i in liveness.live_indices(each)} == live
    assert {tuple(p) for p in liveness.dead_positions()} == whole(*everything) - live
    assert set(filter(liveness.runs, everything)) == running


@pytest.mark.parametrize("rules", ["sound", "xla"])
@pytest.mark.parametrize("seed", range(100, 130))
def test_the_order_of_the_search_does_not_matter(seed, rules):
    module = random_module(seed)
    liveness = Liveness(module, rules=rules)
    breadth_first = set(chain_forest(liveness).positions)
    assert {
        (i, x) for i in instructions_of(module) for x in liveness.live_indices(i)
    } == breadth_first


class Machine:
    """Runs a random module on symbols. With a `liveness`, whatever is dead is garbage."""

    def __init__(self, liveness=None):
        self.liveness = liveness
        self.effects = []
        self.garbage = itertools.count(10**6)

    def call(self, computation, arguments):
        values = {}
        for each in computation.instructions:
            if self.liveness is None:
                values[each] = self.step(each, [values[o] for o in each.operands], arguments)
                continue
            runs = self.liveness.runs(each)
            value = self.step(each, [values[o] for o in each.operands], arguments) if runs else None
            values[each] = self.spoiled(each, (), value)
        return values[computation.root]

    def spoiled(self, instruction, index, value):
        shape = instruction.shape.subshape(index)
        is_live = self.liveness.is_live(instruction, index)
        if not shape.is_tuple:
            return value if is_live else next(self.garbage)
        parts = value if is_live else [None] * len(shape.elements)
        return tuple(self.spoiled(instruction, (*index, i), part) for i, part in enumerate(parts))

    def step(self, instruction, inputs, arguments):
        callees = instruction.called_computations
        match str(instruction.opcode):
            case "parameter":
                return arguments[instruction.parameter_number]
            case "constant" if not instruction.shape.dimensions:
                return int(instruction.literal)
            case "tuple":
                return tuple(inputs)
            case "get-tuple-element":
                return inputs[0][instruction.tuple_index]
            case "copy" | "opt-barrier" | "domain" | "add-dependency":
                return inputs[0]
            case "call" | "fusion" | "reduce":
                return self.call(callees[0], inputs)
            case "async-start":
                return tuple(inputs), self.call(callees[0], inputs), 0
            case "async-done":
                return inputs[0][1]
            case "conditional":
                branch = inputs[0] % len(callees)
                return self.call(callees[branch], [inputs[branch + 1]])
            case "while":
                while self.call(callees[1], inputs):
                    inputs = [self.call(callees[0], inputs)]
                return inputs[0]
            case "add":
                return sum(inputs)
            case "minimum":
                return min(inputs)
            case "compare":
                return int(inputs[0] < inputs[1])
        if instruction.has_side_effect:
            self.effects.append((instruction.name, *inputs))
        return hash((instruction.id, *inputs)) % 1009


@pytest.mark.parametrize("seed", SEEDS)
def test_garbage_in_dead_positions_changes_nothing(seed):
    module = random_module(seed)
    honest, spoiled = Machine(), Machine(Liveness(module))
    assert spoiled.call(module.entry, [3, 5, 8]) == honest.call(module.entry, [3, 5, 8])
    assert spoiled.effects == honest.effects


@pytest.mark.parametrize("rules", ["sound", "xla"])
@pytest.mark.parametrize("seed", range(15))
def test_every_live_position_has_a_chain_to_a_result_or_an_effect(seed, rules):
    module = random_module(seed)
    liveness = Liveness(module, rules=rules)
    for instruction, index in whole(*instructions_of(module)):
        chain = liveness.why_live(instruction, index)
        assert bool(chain) == liveness.is_live(instruction, index)
        if chain:
            assert chain[0] == (instruction, index)
            assert all(liveness.is_live(*position) for position in chain)
            end = chain[-1].instruction
            assert end is module.entry.root or end.has_side_effect


def test_the_chain_is_a_shortest_one():
    module = loads("""ENTRY main {
      x = f32[] parameter(0)
      a = f32[] negate(x)
      b = f32[] negate(a)
      near = f32[] abs(x)
      ROOT out = f32[] add(b, near)
    }""")
    chain = Liveness(module).why_live(module.instruction("x"))
    assert [position.instruction.name for position in chain] == ["x", "near", "out"]


@pytest.mark.parametrize(
    "unknown",
    [
        "f32[] frobnicate(pair)",
        "f32[] get-tuple-element(pair), index=0, frobnicated=true",
    ],
)
def test_what_is_unknown_runs_and_reads_everything(unknown):
    with pytest.warns(HloWarning):
        module = loads(f"""HloModule m
        ENTRY main {{
          x = f32[] parameter(0)
          y = f32[] parameter(1)
          pair = (f32[], f32[]) tuple(x, y)
          new = {unknown}
          ROOT out = f32[] constant(0)
        }}""")
    assert Liveness(module).dead_positions() == ()


@pytest.mark.parametrize("rules", ["sound", "xla"])
def test_wide_state_and_deep_calls(rules):
    passed, rotated = wide_loop(1500, rotated=False), wide_loop(1500, rotated=True)
    assert len(Liveness(passed, rules=rules).live_indices(passed.instruction("loop"))) == 2
    assert len(Liveness(rotated, rules=rules).live_indices(rotated.instruction("loop"))) == 1501
    deep = nest(1500)
    assert len(Liveness(deep, rules=rules).why_live(deep.entry.parameters[0])) == 3001


def test_a_chain_through_a_ladder_does_not_double_at_every_rung():
    module = ladder(60)
    assert len(Liveness(module).why_live(module.entry.parameters[0])) < 11_000


def test_refuses_what_it_cannot_answer():
    module, other = nest(1), nest(1)
    liveness = Liveness(module)
    with pytest.raises(HloError, match="'sound' or 'xla'"):
        Liveness(module, rules="loose")
    with pytest.raises(HloError, match=r"no index \{0\}"):
        liveness.is_live(module.entry.root, (0,))
    with pytest.raises(HloError, match="not in the module"):
        liveness.is_live(other.entry.root)
    module.entry.add("negate", "f32[]", [module.entry.root])
    with pytest.raises(StaleAnalysisError):
        liveness.dead_positions()
