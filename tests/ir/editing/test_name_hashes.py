"""A module that puts off its table of names must name as one that has it from the start."""

import random

import pytest

import hloscope
from hloscope.ir.editing.names import Names

ENDINGS = ["", ".0", ".1", ".2", ".1.0", ".0.0", ".00", ".01", ".-1"]


@pytest.mark.parametrize("seed", range(150))
def test_names_are_those_of_the_table(seed):
    rng = random.Random(seed)
    pool = [stem + end for stem in "abcdef" for end in ENDINGS[: rng.choice([2, 6, 9])]]
    bodies = [rng.sample(pool, rng.randint(1, 3)) for _ in range(3)]
    lines = [" ".join(f"{name} = f32[] constant(0)" for name in body) for body in bodies]
    module = hloscope.loads("\n".join(f"c{n} {{ {line} }}" for n, line in enumerate(lines)))
    count, later = module.instruction_count, rng.choice([each for each in pool if "-" not in each])
    module.entry.root.clone().rename(later)

    table = Names()
    expected = [table.claim(name, object()) for body in bodies for name in body]
    found = sorted((i for c in module.computations for i in c.instructions), key=lambda i: i.id)
    assert [each.name for each in found] == [*expected, table.claim(later, object())]
    assert all(module.instruction(each.name) is each for each in found)
    assert (count, module.instruction_count) == (len(expected), len(found))
