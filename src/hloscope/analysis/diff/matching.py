"""Matches the instructions of two versions of a computation, by structure alone.

This stands in for the matchers of XLA's `hlo_diff`. Two instructions have the same *label* if they
look alike, and the same *value number* if all that they are computed from does too. An edit changes
the value number of everything downstream, so equal numbers only match what lies upstream of it.

The rest is matched by working outwards from known matches, through operands and users. Candidates
wait in queues by the strength of their evidence, and the best one is always taken first. Each match
looks at its neighbours a fixed number of times, so the time is linear in the edges.
"""

# ruff: noqa: SIM109, SLF001

from __future__ import annotations

from collections import deque
from typing import Final, final

from hloscope.analysis.diff.digests import ModuleDigests
from hloscope.analysis.diff.elements import is_plain_element, path_of, producer_of
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, PARAMETER

_UNMATCHED: Final = -1  # the partner of a node that has none

# The priority of each kind of evidence for a match, best first. Each has a queue of pairs. They
# are ints and not an enum because they index the list of queues in the innermost loop.
# A `_USERS_...` queue holds nodes that are already matched, whose users are yet to be compared.
_ONLY_OF_ITS_VALUE: Final = 0  # the last unmatched node with its value number on each side
_SAME_VALUE_AND_USES: Final = 1  # neighbours of a match, of equal value number and count of uses
_SAME_VALUE: Final = 2  # neighbours of a match, of equal value number
_USERS_BY_OPERANDS: Final = 3  # users with the same label, all of whose operands match
_SAME_LABEL: Final = 4  # neighbours of a match, with the same label
_LATE_VALUE: Final = 5  # evidence from value numbers alone, in the attempt that trusts it less
_USERS_BY_LABEL: Final = 6
_SAME_OPCODE: Final = 7  # neighbours of a match with the same opcode, or evidence as good
_REWRITTEN: Final = 8  # different operations that make the same shape from a similar operand
_USERS_BY_SHAPE: Final = 9
_DOUBTFUL: Final = 10  # pairs that were put off because something spoke against them
_QUEUE_COUNT: Final = 11

# How many operands or users of one node a heuristic looks at, which keeps the time linear.
_MAX_NEIGHBOURS: Final = 4


def match_instructions(
    old: Computation, new: Computation, before: ModuleDigests, after: ModuleDigests
) -> list[tuple[Instruction, Instruction]]:
    """Return the pairs of an old and a new instruction that match. Plain elements take no part."""
    graphs = _Graphs(old, new, before, after)
    best = _Matcher(graphs, values_first=True)
    cost = best.cost()
    if cost > 1:
        # In a chain that repeats itself, equal value numbers can match the links one place off.
        # So try again with more trust in neighbours, and keep the smaller difference.
        other = _Matcher(graphs, values_first=False)
        if other.cost() < cost:
            best = other
    nodes = graphs.nodes
    return [
        (nodes[node], nodes[best.partners[node]])
        for node in range(graphs.split)
        if best.partners[node] != _UNMATCHED
    ]


@final
class _Graphs:
    """Both computations as one graph of numbered nodes: the old, and from `split` on the new.

    Labels and value numbers are small ints, which are equal across the two sides.
    """

    def __init__(
        self, old: Computation, new: Computation, before: ModuleDigests, after: ModuleDigests
    ):
        self.nodes: Final[list[Instruction]] = []
        self.labels: Final[list[int]] = []
        self.value_numbers: Final[list[int]] = []
        self.inputs: Final[list[list[int]]] = []
        self.uses: Final[list[list[tuple[int, int]]]] = []  # a user, and which of its operands
        self.control_inputs: Final[dict[int, list[int]]] = {}  # only where there are any
        self._classes: Final[dict[object, int]] = {}
        # An added parameter shifts the numbers of those after it, so they then do not count.
        numbered = len(old._parameters) == len(new._parameters)
        self.old_root: Final = self._add(old, before, numbered)
        self.split: Final = len(self.nodes)
        self.new_root: Final = self._add(new, after, numbered)
        self.class_count: Final = len(self._classes)

    def _add(self, computation: Computation, digests: ModuleDigests, numbered: bool) -> int:
        """Add the nodes of one computation, and return the node of its root."""
        numbers: dict[Instruction, int] = {}
        # Parameters go first, so that those which nothing tells apart pair up by number.
        first = [each for each in computation._parameters if not each._predecessors]
        for instruction in dict.fromkeys([*first, *computation.instructions]):
            if is_plain_element(instruction):
                continue
            node = numbers[instruction] = len(self.nodes)
            label = self._class_of(digests.labels.of(instruction))
            key: list[object] = [label, instruction._number if numbered else 0]
            inputs: list[int] = []
            for operand in instruction._operands:
                producer = producer_of(operand)
                number = numbers[producer]
                self.uses[number].append((node, len(inputs)))
                inputs.append(number)
                key.append(self.value_numbers[number])
                if producer is not operand:
                    key.append(path_of(operand))
            for callee in instruction._callees:
                key.append(digests.digest(callee))
            if instruction._predecessors:
                self.control_inputs[node] = [
                    numbers[earlier] for earlier in instruction._predecessors
                ]
                key.append(
                    frozenset(
                        [self.value_numbers[earlier] for earlier in self.control_inputs[node]]
                    )
                )
            self.nodes.append(instruction)
            self.labels.append(label)
            self.value_numbers.append(self._class_of(tuple(key)))
            self.inputs.append(inputs)
            self.uses.append([])
        return numbers[computation.root]

    def _class_of(self, key: object) -> int:
        return self._classes.setdefault(key, len(self._classes))


@final
class _Matcher:
    """One attempt at a matching, which is made on construction.

    `partners` holds each node's match on the other side, or `_UNMATCHED`. With `values_first`,
    equal value numbers count for more than being the neighbours of a match.
    """

    def __init__(self, graphs: _Graphs, values_first: bool) -> None:
        self._graphs: Final = graphs
        self._values_first: Final = values_first
        self.partners: Final = [_UNMATCHED] * len(graphs.nodes)
        self._queues: Final[list[deque[tuple[int, int]]]] = [deque() for _ in range(_QUEUE_COUNT)]
        # For each value number and side, how many nodes are unmatched, and the sum of those
        # nodes. When only one is left, the sum is that node.
        self._unmatched_counts: Final = [0] * (2 * graphs.class_count)
        self._unmatched_sums: Final = [0] * (2 * graphs.class_count)
        for node in range(len(graphs.nodes)):
            self._count(node, 1)
        for value in range(graphs.class_count):
            self._propose_if_unique(value)
        self._propose(graphs.old_root, graphs.new_root)
        self._match_queued()
        self._match_remaining(by_value=True)
        self._match_remaining(by_value=False)

    def cost(self) -> int:
        """Return about how many instructions this matching would report as different."""
        graphs = self._graphs
        cost = self.partners.count(_UNMATCHED)
        for old in range(graphs.split):
            new = self.partners[old]
            if new != _UNMATCHED and (
                graphs.labels[old] != graphs.labels[new] or self._has_other_operand(old, new)
            ):
                cost += 1
        return cost

    def _has_other_operand(self, old: int, new: int) -> bool:
        """Return whether two corresponding operands are both matched, but not to each other."""
        partners = self.partners
        for was, now in zip(self._graphs.inputs[old], self._graphs.inputs[new], strict=False):
            if partners[was] != now and partners[was] != _UNMATCHED and partners[now] != _UNMATCHED:
                return True
        return False

    def _count(self, node: int, change: int) -> None:
        """Add a node to the tally of unmatched ones, or with a `change` of -1 take it out."""
        row = 2 * self._graphs.value_numbers[node] + (0 if node < self._graphs.split else 1)
        self._unmatched_counts[row] += change
        self._unmatched_sums[row] += change * node

    def _propose_if_unique(self, value: int) -> None:
        if self._unmatched_counts[2 * value] == 1 and self._unmatched_counts[2 * value + 1] == 1:
            queue = _ONLY_OF_ITS_VALUE if self._values_first else _LATE_VALUE
            self._queues[queue].append(
                (self._unmatched_sums[2 * value], self._unmatched_sums[2 * value + 1])
            )

    def _match_queued(self) -> None:
        """Take the pair with the best evidence, again and again, until the queues are empty."""
        priority = 0
        while priority < _QUEUE_COUNT:
            if not self._queues[priority]:
                priority += 1
                continue
            old, new = self._queues[priority].popleft()
            if (
                priority == _USERS_BY_OPERANDS
                or priority == _USERS_BY_LABEL
                or priority == _USERS_BY_SHAPE
            ):
                self._propose_users(old, new, priority)
            elif self.partners[old] != _UNMATCHED or self.partners[new] != _UNMATCHED:
                continue
            elif self._is_doubtful(old, new, priority):
                self._queues[_DOUBTFUL].append((old, new))
            else:
                self._match(old, new)
            priority = 0

    def _is_doubtful(self, old: int, new: int, priority: int) -> bool:
        """Return whether two nodes differ, and an operand or an equal node speaks against them."""
        values = self._graphs.value_numbers
        if priority == _DOUBTFUL or values[old] == values[new]:
            return False
        if priority == _SAME_LABEL and not self._values_first:
            return False
        if len(self._graphs.inputs[old]) <= _MAX_NEIGHBOURS and self._has_other_operand(old, new):
            return True
        return (
            self._unmatched_counts[2 * values[old] + 1] + self._unmatched_counts[2 * values[new]]
            > 0
        )

    def _match(self, old: int, new: int) -> None:
        """Record a match, and queue the candidates that it gives evidence for."""
        self.partners[old] = new
        self.partners[new] = old
        self._count(old, -1)
        self._count(new, -1)
        self._propose_if_unique(self._graphs.value_numbers[old])
        self._propose_if_unique(self._graphs.value_numbers[new])
        self._propose_operands(old, new)
        if self._values_first:
            self._queues[_USERS_BY_OPERANDS].append((old, new))
        self._queues[_USERS_BY_LABEL].append((old, new))

    def _propose(self, old: int, new: int) -> None:
        """Queue two corresponding neighbours of a match, by how alike they are."""
        graphs = self._graphs
        if graphs.value_numbers[old] == graphs.value_numbers[new]:
            same_uses = self._values_first and len(graphs.uses[old]) == len(graphs.uses[new])
            self._queues[_SAME_VALUE_AND_USES if same_uses else _SAME_VALUE].append((old, new))
        elif graphs.labels[old] == graphs.labels[new]:
            self._queues[_SAME_LABEL].append((old, new))
        elif self._has_similar_operands(old, new) and self._is_rewrite(old, new):
            self._queues[_SAME_OPCODE].append((old, new))
        else:
            self._propose_across_insertion(old, new)
            if graphs.nodes[old]._opcode.name == graphs.nodes[new]._opcode.name:
                self._queues[_SAME_OPCODE].append((old, new))
            elif self._is_rewrite(old, new):
                self._queues[_REWRITTEN].append((old, new))

    def _has_similar_operands(self, old: int, new: int) -> bool:
        """Return whether both have several operands, with equal labels in the same order.

        That is seldom true if one of the two was inserted.
        """
        labels = self._graphs.labels
        was, now = self._graphs.inputs[old], self._graphs.inputs[new]
        if not 1 < len(was) == len(now) <= _MAX_NEIGHBOURS:
            return False
        return [labels[node] for node in was] == [labels[node] for node in now]

    def _propose_across_insertion(self, old: int, new: int) -> None:
        """Queue each node with its like among the other's neighbours, in case that was inserted."""
        labels = self._graphs.labels
        for neighbour in self._some_neighbours(new):
            if labels[neighbour] == labels[old]:
                self._queues[_SAME_OPCODE].append((old, neighbour))
        for neighbour in self._some_neighbours(old):
            if labels[neighbour] == labels[new]:
                self._queues[_SAME_OPCODE].append((neighbour, new))

    def _some_neighbours(self, node: int) -> list[int]:
        users = [use[0] for use in self._graphs.uses[node][:_MAX_NEIGHBOURS]]
        return self._graphs.inputs[node][:_MAX_NEIGHBOURS] + users

    def _is_rewrite(self, old: int, new: int) -> bool:
        """Return whether two different operations make the same shape from a similar operand."""
        graphs = self._graphs
        before, after = graphs.nodes[old], graphs.nodes[new]
        if before._opcode is GET_TUPLE_ELEMENT or after._opcode is GET_TUPLE_ELEMENT:
            return False  # its real partner may be a plain element, which is not a node
        if before._shape._bare != after._shape._bare:
            return False
        was, now = graphs.inputs[old][:_MAX_NEIGHBOURS], graphs.inputs[new][:_MAX_NEIGHBOURS]
        for left in was:
            for right in now:
                if self.partners[left] == right or graphs.labels[left] == graphs.labels[right]:
                    return True
        return not was and not now

    def _propose_operands(self, old: int, new: int) -> None:
        graphs = self._graphs
        was, now = graphs.inputs[old], graphs.inputs[new]
        if len(was) != len(now):
            was, now = self._unmatched(was), self._unmatched(now)
        for left, right in self._aligned(was, now):
            if self.partners[left] == _UNMATCHED and self.partners[right] == _UNMATCHED:
                self._propose(left, right)
        if graphs.value_numbers[old] != graphs.value_numbers[new]:
            # The operands may have changed places.
            self._propose_equals(graphs.inputs[old], graphs.inputs[new])
        if old in graphs.control_inputs and new in graphs.control_inputs:
            self._propose_equals(graphs.control_inputs[old], graphs.control_inputs[new])

    def _propose_equals(self, was: list[int], now: list[int]) -> None:
        values = self._graphs.value_numbers
        by_value = {values[node]: node for node in self._unmatched(now)}
        queue = self._queues[_SAME_VALUE if self._values_first else _LATE_VALUE]
        for node in self._unmatched(was):
            if values[node] in by_value:
                queue.append((node, by_value[values[node]]))

    def _unmatched(self, nodes: list[int]) -> list[int]:
        return [node for node in nodes if self.partners[node] == _UNMATCHED]

    def _aligned(self, was: list[int], now: list[int]) -> list[tuple[int, int]]:
        """Pair two lists from the front while their labels agree, and the rest from the back."""
        labels = self._graphs.labels
        shorter = min(len(was), len(now))
        front = 0
        while front < shorter and labels[was[front]] == labels[now[front]]:
            front += 1
        pairs = [(was[place], now[place]) for place in range(front)]
        pairs.extend([(was[place], now[place]) for place in range(front - shorter, 0)])
        return pairs

    def _propose_users(self, old: int, new: int, priority: int) -> None:
        """Queue the unmatched users of a match that are like each other and like no other user."""
        was = self._unmatched_users(old, priority)
        now = self._unmatched_users(new, priority) if was else {}
        for key, olds in was.items():
            news = now.get(key, [])
            if len(olds) == 1 and len(news) == 1 and priority == _USERS_BY_OPERANDS:
                self._queues[_SAME_VALUE].append((olds[0], news[0]))
            elif len(olds) == 1 and len(news) == 1:
                self._propose(olds[0], news[0])
            elif priority == _USERS_BY_SHAPE:
                for left, right in self._aligned(olds, news):
                    if self._graphs.value_numbers[left] == self._graphs.value_numbers[right]:
                        self._propose(left, right)
        if priority == _USERS_BY_LABEL and now:
            self._queues[_USERS_BY_SHAPE].append((old, new))

    def _unmatched_users(self, node: int, priority: int) -> dict[object, list[int]]:
        groups: dict[object, list[int]] = {}
        for user, number in self._graphs.uses[node]:
            user_key = self._user_key(user, priority) if self.partners[user] == _UNMATCHED else None
            if user_key is not None:
                path = path_of(self._graphs.nodes[user]._operands[number])
                groups.setdefault((user_key, number, path), []).append(user)
        return groups

    def _user_key(self, user: int, priority: int) -> object:
        """Return what two users must share at this priority, or `None` if it is too soon to say."""
        graphs = self._graphs
        if priority == _USERS_BY_SHAPE:
            return graphs.nodes[user]._shape._bare
        if priority == _USERS_BY_LABEL:
            return graphs.labels[user]
        inputs = graphs.inputs[user]
        if len(inputs) > _MAX_NEIGHBOURS or self._unmatched(inputs):
            return None
        producers = tuple([min(node, self.partners[node]) for node in inputs])
        paths = tuple([path_of(operand) for operand in graphs.nodes[user]._operands])
        return graphs.labels[user], producers, paths

    def _match_remaining(self, by_value: bool) -> None:
        """Match nodes that no neighbour gives evidence for, last first, and go on from each.

        They are matched by value number if `by_value`, and otherwise by opcode.
        """
        graphs = self._graphs
        waiting: dict[object, list[int]] = {}
        for new in self._unmatched(list(range(graphs.split, len(graphs.nodes)))):
            waiting.setdefault(self._remaining_key(new, by_value), []).append(new)
        for old in range(graphs.split - 1, -1, -1):
            if self.partners[old] != _UNMATCHED or not (
                by_value or self._is_unused_or_parameter(old)
            ):
                continue
            news = waiting.get(self._remaining_key(old, by_value), [])
            while news and self.partners[old] == _UNMATCHED:
                new = news.pop()
                if self.partners[new] == _UNMATCHED and (
                    by_value or self._is_unused_or_parameter(new)
                ):
                    self._match(old, new)
                    self._match_queued()

    def _remaining_key(self, node: int, by_value: bool) -> object:
        instruction = self._graphs.nodes[node]
        if by_value:
            return self._graphs.value_numbers[node]
        return instruction._opcode.name, instruction._number

    def _is_unused_or_parameter(self, node: int) -> bool:
        return not self._graphs.uses[node] or self._graphs.nodes[node]._opcode is PARAMETER
