"""Loops that only hand back their input go all at once, however they depend on each other."""

import itertools
import random

import pytest
from support.programs import arguments, results_of_each, run_checked, seeds

import hloscope
from benchmarks.suites.passes import LOOP_CHAINS
from hloscope import passes
from hloscope.passes.dead_code import redundant_loops, removal

STATE = "(s32[], s32[], s32[])"


class Loops:
    """Random loops in a row, in each other and in calls. Element 0 of each state counts to 3."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.computations = []
        self.computation("main", depth=0)

    def module(self):
        return hloscope.loads("\n".join(self.computations))

    def computation(self, role, depth):
        chance, lines = self.random, []

        def emit(text, shape="s32[]"):
            lines.append(f"v{next(self.numbers)} = {shape} {text}")
            return lines[-1].split()[0]

        def unpack(state):
            return [emit(f"get-tuple-element({state}), index={n}") for n in range(3)]

        def pack(values):
            return emit(f"tuple({', '.join(values)})", STATE)

        def mixed(values):
            return [chance.choice(values) if chance.random() < 0.2 else each for each in values]

        if role == "main":
            state = pack([emit(f"parameter({n})") for n in range(3)])
        else:
            state = emit("parameter(0)", STATE)
        values = given = unpack(state)
        if role == "condition":
            emit(f"compare({given[0]}, {emit('constant(3)')}), direction=LT", "pred[]")
        else:
            for _ in range(chance.randint(0, 2) if depth else chance.randint(2, 6)):
                if depth < 3:
                    state = state if chance.random() < 0.4 else pack(mixed(values))
                    state = emit(self.site(state, depth + 1), STATE)
                    values = unpack(state)
            if role == "main":
                emit(f"negate({chance.choice(values[1:])})")
            elif role == "body":
                last = chance.choice([values[2], emit(f"xor({values[2]}, {values[0]})")])
                pack([emit(f"add({given[0]}, {emit('constant(1)')})"), mixed(values)[1], last])
            else:
                lines = [f"ROOT {each}" if each.split()[0] == state else each for each in lines]
        name = f"{role}{next(self.numbers)}"
        self.computations.append("\n".join([f"{name} {{", *lines, "}"]))
        return name

    def site(self, state, depth):
        if self.random.random() < 0.2:
            return f"call({state}), to_apply={self.computation('callee', depth)}"
        body, condition = (self.computation(role, depth) for role in ("body", "condition"))
        return f"while({state}), condition={condition}, body={body}"


def loops_in(module):
    return {i.name for c in module.computations for i in c.instructions if i.opcode == "while"}


@pytest.mark.parametrize("seed", seeds(8))
def test_no_result_changes_and_no_loop_stays_that_would_go_one_at_a_time(seed, monkeypatch):
    original = Loops(seed).module()
    at_once, one_by_one = original.clone(), original.clone()
    run_checked(passes.remove_dead_loop_state, at_once)
    monkeypatch.setattr(redundant_loops, "_unread_once_bypassed", lambda *_: set())
    passes.remove_dead_loop_state(one_by_one)
    assert loops_in(at_once) <= loops_in(one_by_one)
    expected, found = results_of_each([original, at_once], arguments(original, seed))
    assert found == expected


@pytest.mark.parametrize("form", LOOP_CHAINS)
def test_a_chain_takes_a_few_rounds(form, monkeypatch):
    rounds = []
    narrowing = removal.Narrowing
    monkeypatch.setattr(removal, "Narrowing", lambda *given: rounds.append(1) or narrowing(*given))
    module = hloscope.loads(LOOP_CHAINS[form](30))
    passes.remove_dead_loop_state(module)
    assert not loops_in(module)
    assert len(rounds) <= 7
