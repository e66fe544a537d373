"""The call graph as a tree, in DOT, and the groups that both share with the SVG picture."""

from dataclasses import replace

import pytest
from support.random_modules import random_text
from support.samples import CALLS

from hloscope import calls, loads
from hloscope.render.call_dot import dot_lines
from hloscope.render.call_groups import grouped_callees
from hloscope.render.call_tree import CallTree, roots_of


def test_three_callees_of_one_opcode_form_a_group():
    opcodes = ["fusion", None, "reduce", "fusion", None, None, "reduce", "fusion"]
    groups = [members for members, _ in grouped_callees(enumerate(opcodes))]
    assert groups == [[0, 3, 7], [1], [4], [5], [2], [6]]


@pytest.mark.parametrize("seed", range(10))
def test_the_tree_counts_each_computation_once(seed):
    module = loads(random_text(seed))
    report = calls(module)
    tree = CallTree(report, roots_of(report), grouped=True)
    assert sum(root.weight for root in tree.roots) == module.instruction_count


def test_dot_keeps_text_as_text():
    report = replace(calls(loads(CALLS)), module='a"b\\N&amp;\x1b')
    assert next(dot_lines(report, grouped=True)) == r'digraph "a\"b\\N&amp;amp;\\x1b" {'
