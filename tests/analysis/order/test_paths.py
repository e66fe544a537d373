import random

import pytest

from hloscope.analysis.graphs import paths
from hloscope.analysis.graphs.edges import edges_from
from hloscope.analysis.graphs.reachability import DepthFirstWalk


def _window(rng, size):
    width = rng.choice([3, 30, size])
    return [
        [rng.randrange(max(0, node - width), node) for _ in range(rng.randint(0, 3) if node else 0)]
        for node in range(size)
    ]


def _layers(rng, size):
    width = rng.choice([5, 40])
    return [
        [(node // width - 1) * width + rng.randrange(width) for _ in "ab" if node >= width]
        for node in range(size)
    ]


def _grid(rng, size):
    width = rng.choice([2, 50])
    return [
        [node - step for step in ([1, width] if node % width else [width]) if node >= step]
        for node in range(size)
    ]


def _hubs(rng, size):
    graph = _window(rng, size)
    for hub in rng.sample(range(1, size), 3):
        graph[hub] += rng.sample(range(hub), hub // 3)
        for later in range(hub + 1, size, 5):
            graph[later].append(hub)
    return graph


def _closure(graph):
    """XLA's way: for each node, a bit for each node that leads to it."""
    rows = []
    for node, predecessors in enumerate(graph):
        rows.append(1 << node)
        for predecessor in predecessors:
            rows[node] |= rows[predecessor]
    return rows


@pytest.mark.parametrize("form", [_window, _layers, _grid, _hubs])
@pytest.mark.parametrize("seed", range(8))
def test_the_index_agrees_with_a_full_matrix(form, seed):
    rng = random.Random(seed)
    size = [40, 300, 3000, 6000, 63, 64, paths.LARGEST_CLOSURE, paths.LARGEST_CLOSURE + 1][seed]
    graph = form(rng, size)
    index, rows = paths.PathIndex(edges_from(graph)), _closure(graph)
    turned_round = DepthFirstWalk(list(reversed(range(size))), graph)
    for _ in range(4000):
        target = rng.randrange(size)
        source = (target - rng.randrange(rng.choice([20, 300, size]))) % size
        expected = bool(rows[target] >> source & 1)
        assert index.exists(source, target) is expected, (source, target)
        assert turned_round.reaches(target, source) is expected, (source, target)


@pytest.mark.parametrize("form", [_window, _layers, _grid, _hubs])
def test_the_labels_settle_nearly_every_random_question(form):
    rng = random.Random(0)
    index = paths.PathIndex(edges_from(form(rng, 20_000)))
    pairs = [sorted(rng.sample(range(20_000), 2)) for _ in range(2000)]
    assert sum(index._index.settle(*pair) is None for pair in pairs) < 200  # noqa: SLF001


def test_the_smallest_graphs():
    paths.PathIndex(edges_from([]))
    assert paths.PathIndex(edges_from([[]])).exists(0, 0)
