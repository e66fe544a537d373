"""The removal of redundant phis, on graphs that no module need produce."""

import random

from support import slow_values

from hloscope.analysis.values.phi_graph import PhiGraph


def test_phi_rules_agree_with_the_slow_twin_on_any_graph():
    for seed in range(400):
        chance = random.Random(seed)
        first, count = chance.randint(1, 3), chance.randint(1, 9)
        # The first input is an earlier value, so that each phi reaches an ordinary one.
        inputs = [
            [chance.randrange(first + n)]
            + [chance.randrange(first, first + count) for _ in range(chance.randint(0, 2))]
            for n in range(count)
        ]
        expected = slow_values.simplify_phis({first + n: set(v) for n, v in enumerate(inputs)})
        assert PhiGraph(first, inputs).simplified() == list(expected.values()), seed
