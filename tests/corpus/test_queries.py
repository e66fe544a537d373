"""The goldens' `queries`, through the Python API."""

import json
import lzma
import random

from hloscope import CallGraph, loads
from hloscope.reports.facts.graph import call_graph_facts

_CASES_PER_FILE = 400


def cases_in(path):
    """A seeded sample of the cases with queries, and all of those with several threads."""
    with lzma.open(path, "rt") as lines:
        asked = [line for line in lines if '"queries"' in line]
    sample = set(random.Random(0).sample(range(len(asked)), min(len(asked), _CASES_PER_FILE)))
    kept = (line for i, line in enumerate(asked) if i in sample or "graph_for_threads" in line)
    return map(json.loads, kept)


def answer(module, key, arguments):
    graph = CallGraph(module)
    if key == "call_graph_for_threads":
        return call_graph_facts(CallGraph(module, threads=arguments))
    if key == "nearest_ancestors_in_same_computation":
        pair = graph.nearest_ancestors_in_same_computation(*map(module.instruction, arguments))
        return pair and [each.name for each in pair]
    find = module.computation if key.endswith("computations") else module.instruction
    return [each.name for each in graph.nearest_common_ancestors(map(find, arguments))]


def unordered(value):
    """Lists as sets, but for a call site's slots."""
    if isinstance(value, dict):
        return {key: item if key == "calls" else unordered(item) for key, item in value.items()}
    return sorted(value) if isinstance(value, list) else value


def test_queries(corpus):
    asked = set()
    wrong = []
    for path in sorted([*corpus.glob("xla-tests/*.jsonl.xz"), *corpus.glob("generated/*.xz")]):
        for case in cases_in(path):
            module = loads(case["hlo"])
            for key, queries in case["facts"]["queries"].items():
                for query in queries:
                    asked.add(key)
                    found, expected = answer(module, key, query["args"]), query["result"]
                    if key != "nearest_ancestors_in_same_computation":
                        found, expected = unordered(found), unordered(expected)
                    if found != expected:
                        wrong.append((case["name"], key, query["args"]))
    assert len(asked) == 4
    assert wrong == []
