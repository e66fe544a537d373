"""The section of the page that has the call tree."""

from __future__ import annotations

from hloscope.explorer.columns import Section, interned, ragged
from hloscope.explorer.digests import digest_of
from hloscope.explorer.numbering import Numbering
from hloscope.render.call_tree import CallTree, roots_of
from hloscope.render.views.calls import render_counts
from hloscope.reports.calls import calls


def calls_section(numbering: Numbering) -> Section:
    """Return a table of the call tree's branches, parents first.

    `context` and `is_reachable` have a row per computation instead. `roles` has a row for each
    call that has one, such as `branch 2`.
    """
    report = calls(numbering.analyses)
    tree = CallTree(report, roots_of(report), grouped=True)
    branches = tree.branches
    places = {branch: place for place, branch in enumerate(branches)}
    numbers = {each.name: number for number, each in enumerate(numbering.computations)}
    computations = sorted(report.computations, key=lambda each: numbers[each.name])
    return {
        "digest": digest_of(report, render_counts),
        "roles": [[c.instruction, numbers[c.callee], c.role] for c in report.calls if c.role],
        "context": interned(each.context for each in computations),
        "is_reachable": [each.is_reachable for each in computations],
        "roots": [places[root] for root in tree.roots],
        "members": ragged([[numbers[each.name] for each in b.members] for b in branches]),
        "children": ragged([[places[child] for child in b.children] for b in branches]),
        "called_by": interned(branch.called_by for branch in branches),
        "is_repeat": [branch.is_repeat for branch in branches],
        "instructions": [branch.instructions for branch in branches],
        "weight": [branch.weight for branch in branches],
    }
