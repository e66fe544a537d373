"""A calls report as a tree, with fusions and reducers folded into groups."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from hloscope.ir.opcodes import CallContext
from hloscope.render.call_groups import grouped_callees, is_minor_call
from hloscope.reports.calls import Call, CalledComputation, CallsReport

_DEEPEST_INDENT = 16
_EMBEDDED = CallContext.EMBEDDED.value


@dataclass(eq=False)
class Branch:
    """A computation with the calls that reach it from one caller, or a group of small ones.

    Only the first branch for a computation has children; the others are `is_repeat`.
    `weight` counts the instructions in and below the branch that no earlier branch counts.
    """

    members: list[CalledComputation]
    calls: list[Call]
    is_repeat: bool = False
    children: list[Branch] = field(default_factory=list)
    weight: int = 0

    @property
    def name(self) -> str:
        """The name of the computation or, for a group, the number of its members."""
        if len(self.members) == 1:
            return f"%{self.members[0].name}"
        return f"{len(self.members):,} computations"

    @property
    def instructions(self) -> int:
        """The number of instructions in the members, not counting their callees."""
        return sum(member.instructions for member in self.members)

    @property
    def called_by(self) -> str:
        """How the branch is called, such as `while body` or `fusion x50`."""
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
        for branch in self.branches:  # the list grows as children are found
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
        """Return the computations with no control flow below them, except the report's focus."""
        small: set[str] = set()
        for each in reversed(report.computations):
            made = [call for calls in self._calls[each.name].values() for call in calls]
            if all(call.context == _EMBEDDED and call.callee in small for call in made):
                small.add(each.name)
        return small - {report.focus}

    def _children(self, callers: list[CalledComputation]) -> list[Branch]:
        made: dict[str, list[Call]] = {}
        for caller in callers:
            for callee, calls in self._calls[caller.name].items():
                made.setdefault(callee, []).extend(calls)
        callees = [(name, self._grouping_opcode(calls[0])) for name, calls in made.items()]
        callees.sort(key=lambda callee: callee[1] is not None)  # control flow comes first
        singles: list[Branch] = []
        groups: list[Branch] = []
        for names, _ in grouped_callees(callees):
            members = [self._computations[name] for name in names]
            calls = [call for name in names for call in made[name]]
            if len(names) > 1:
                groups.append(Branch(members, calls))
            else:
                singles.append(Branch(members, calls, is_repeat=names[0] in self._seen))
                self._seen.add(names[0])
        return singles + groups

    def _grouping_opcode(self, call: Call) -> str | None:
        can_group = call.callee in self._small and is_minor_call(call.opcode, call.context)
        return call.opcode if can_group else None

    def rows(self, most: int | None) -> Iterator[tuple[str, Branch]]:
        """Yield the `most` heaviest branches, or all, in pre-order. Each comes after its indent."""
        chosen = set(self.branches) if most is None else self._heaviest(most)
        pending = [(0, root) for root in reversed(self.roots)]
        while pending:
            depth, branch = pending.pop()
            if branch in chosen:
                overflow = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
                yield "  " * min(depth, _DEEPEST_INDENT) + overflow, branch
                pending += [(depth + 1, child) for child in reversed(branch.children)]

    def _heaviest(self, most: int) -> set[Branch]:
        """Choose the first root, and then each time the heaviest branch whose parent is chosen."""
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
    """Return the names of the computations that nothing calls, the entry first."""
    roots = [each.name for each in report.computations if not each.depth]
    return sorted(roots, key=lambda name: name != report.entry)
