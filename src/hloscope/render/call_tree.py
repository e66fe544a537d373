"""A calls report as a tree, with fusions and reducers folded into groups."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from hloscope.reports.calls import Call, CalledComputation, CallsReport

_DEEPEST_INDENT = 16
_SMALLEST_GROUP = 3


@dataclass(eq=False)
class Branch:
    """A computation with the calls that reach it from one caller, or a group of small ones.

    Only the first branch for a computation has children; the others are `is_repeat`.
    """

    members: list[CalledComputation]
    calls: list[Call]
    is_repeat: bool = False
    children: list[Branch] = field(default_factory=list)
    weight: int = 0  # instructions in and below it that no earlier branch has

    @property
    def name(self) -> str:
        if len(self.members) == 1:
            return f"%{self.members[0].name}"
        return f"{len(self.members):,} computations"

    @property
    def instructions(self) -> int:
        return sum(member.instructions for member in self.members)

    @property
    def called_by(self) -> str:
        ways = dict.fromkeys(f"{call.opcode} {call.role}".strip() for call in self.calls)
        times = f" x{len(self.calls):,}" if len(self.calls) > 1 else ""
        return ", ".join(list(ways)[:2]) + (", ..." if len(ways) > 2 else "") + times


class CallTree:
    """A spanning tree of the calls below each root, heaviest branch first."""

    def __init__(self, report: CallsReport, roots: list[str], *, grouped: bool) -> None:
        self._computations = {each.name: each for each in report.computations}
        self._calls: dict[str, dict[str, list[Call]]] = {name: {} for name in self._computations}
        for call in report.calls:
            self._calls[call.caller].setdefault(call.callee, []).append(call)
        self._small = self._small_computations(report) if grouped else set()
        self._seen = set(roots)
        self.roots = [Branch([self._computations[name]], []) for name in roots]
        self.branches = list(self.roots)
        counted: set[str] = set()
        for branch in self.branches:  # grows
            fresh = [member for member in branch.members if member.name not in counted]
            counted.update(member.name for member in fresh)
            branch.weight = sum(member.instructions for member in fresh)
            if not branch.is_repeat:
                branch.children = self._children(fresh if branch.members[1:] else branch.members)
                self.branches += branch.children
        for branch in reversed(self.branches):
            branch.children.sort(key=lambda child: -child.weight)
            branch.weight += sum(child.weight for child in branch.children)

    def _small_computations(self, report: CallsReport) -> set[str]:
        """Those with no loop, branch or call below them."""
        small: set[str] = set()
        for each in reversed(report.computations):
            made = [call for calls in self._calls[each.name].values() for call in calls]
            if all(call.context == "embedded" and call.callee in small for call in made):
                small.add(each.name)
        return small - {report.focus}

    def _children(self, callers: list[CalledComputation]) -> list[Branch]:
        made: dict[str, list[Call]] = {}
        for caller in callers:
            for callee, calls in self._calls[caller.name].items():
                made.setdefault(callee, []).extend(calls)
        alike: dict[str, list[Branch]] = {}
        children: list[Branch] = []
        for callee, calls in made.items():
            branch = Branch([self._computations[callee]], calls, is_repeat=callee in self._seen)
            is_minor = calls[0].context == "embedded" or calls[0].opcode == "async-start"
            if is_minor and callee in self._small:
                alike.setdefault(calls[0].opcode, []).append(branch)
            else:
                children.append(branch)
        groups: list[Branch] = []
        for branches in alike.values():
            if len(branches) < _SMALLEST_GROUP:
                children += branches
            else:
                members = [branch.members[0] for branch in branches]
                groups.append(Branch(members, [c for branch in branches for c in branch.calls]))
        self._seen.update(child.members[0].name for child in children)
        return children + groups

    def rows(self, most: int | None) -> Iterator[tuple[str, Branch]]:
        """The heaviest `most` branches in the order of a tree, each with its indent."""
        chosen = set(self.branches) if most is None else self._heaviest(most)
        pending = [(0, root) for root in reversed(self.roots)]
        while pending:
            depth, branch = pending.pop()
            if branch in chosen:
                overflow = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
                yield "  " * min(depth, _DEEPEST_INDENT) + overflow, branch
                pending += [(depth + 1, child) for child in reversed(branch.children)]

    def _heaviest(self, most: int) -> set[Branch]:
        """The first root always, and otherwise the heaviest whose parents are chosen."""
        number = {branch: i for i, branch in enumerate(self.branches)}
        ready = [(root is not self.roots[0], -root.weight, number[root]) for root in self.roots]
        heapq.heapify(ready)
        chosen: set[Branch] = set()
        while ready and len(chosen) < most:
            is_uncalled, _, index = heapq.heappop(ready)
            chosen.add(self.branches[index])
            for child in self.branches[index].children:
                heapq.heappush(ready, (is_uncalled, -child.weight, number[child]))
        return chosen


def roots_of(report: CallsReport) -> list[str]:
    """The computations that nothing calls, the entry first."""
    roots = [each.name for each in report.computations if not each.depth]
    return sorted(roots, key=lambda name: name != report.entry)
