"""Pairs the instructions of two versions of a computation, by structure alone.

It answers for the matchers of XLA's `hlo_diff`. An edit changes the value of
everything downstream of it, so equal values only pair what lies upstream. The
rest is paired by spreading out from known pairs, through operands and users,
always on the best evidence that is left. Each pair looks at its neighbours a
fixed number of times, so the cost is linear in the edges.
"""

# ruff: noqa: SIM109, SLF001

from __future__ import annotations

from collections import deque
from typing import Final, final

from hloscope.analysis.diff.digests import ModuleDigests, is_plain_element, path_of, producer_of
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, PARAMETER

_FREE: Final = -1

# The kinds of evidence for a pair, best first. Each has a queue. Those named for users
# hold known pairs, whose users have yet to be compared in that way.
_ONLY_OF_ITS_VALUE: Final = 0
_SAME_VALUE_AND_USES: Final = 1
_SAME_VALUE: Final = 2
_USERS_BY_OPERANDS: Final = 3
_SAME_LABEL: Final = 4
_LATE_VALUE: Final = 5  # evidence from values alone, in the attempt that trusts places more
_USERS_BY_LABEL: Final = 6
_SAME_OPCODE: Final = 7
_REWRITTEN: Final = 8
_USERS_BY_SHAPE: Final = 9
_DOUBTFUL: Final = 10
_QUEUES: Final = 11

_MOST_NEIGHBOURS: Final = 4


def match_instructions(
    old: Computation, new: Computation, before: ModuleDigests, after: ModuleDigests
) -> list[tuple[Instruction, Instruction]]:
    """Pairs of an old and a new instruction. Plain tuple elements take no part."""
    graphs = _Graphs(old, new, before, after)
    best = _Matcher(graphs, values_first=True)
    cost = best.cost()
    if cost > 1:
        # In a chain that repeats itself, equal values pair the links one place off.
        other = _Matcher(graphs, values_first=False)
        if other.cost() < cost:
            best = other
    nodes = graphs.nodes
    return [
        (nodes[node], nodes[best.partners[node]])
        for node in range(graphs.split)
        if best.partners[node] != _FREE
    ]


@final
class _Graphs:
    """Both computations in one numbering: the old nodes, and from `split` on the new ones.

    Nodes have the same *label* if they look alike, and the same *value* if all
    that they are computed from does too.
    """

    def __init__(
        self, old: Computation, new: Computation, before: ModuleDigests, after: ModuleDigests
    ):
        self.nodes: Final[list[Instruction]] = []
        self.labels: Final[list[int]] = []
        self.values: Final[list[int]] = []
        self.inputs: Final[list[list[int]]] = []
        self.uses: Final[list[list[tuple[int, int]]]] = []  # a user, and which of its operands
        self.awaited: Final[dict[int, list[int]]] = {}  # control predecessors, where there are any
        self._classes: Final[dict[object, int]] = {}
        # One more parameter moves the numbers of those after it.
        numbered = len(old._parameters) == len(new._parameters)
        self.old_root: Final = self._add(old, before, numbered)
        self.split: Final = len(self.nodes)
        self.new_root: Final = self._add(new, after, numbered)
        self.class_count: Final = len(self._classes)

    def _add(self, computation: Computation, structure: ModuleDigests, numbered: bool) -> int:
        numbers: dict[Instruction, int] = {}
        # Parameters go first, so that those which nothing tells apart pair up by number.
        first = [each for each in computation._parameters if not each._predecessors]
        for instruction in dict.fromkeys([*first, *computation.instructions]):
            if is_plain_element(instruction):
                continue
            node = numbers[instruction] = len(self.nodes)
            label = self._class_of(structure.labels.of(instruction))
            key: list[object] = [label, instruction._number if numbered else 0]
            inputs: list[int] = []
            for operand in instruction._operands:
                producer = producer_of(operand)
                number = numbers[producer]
                self.uses[number].append((node, len(inputs)))
                inputs.append(number)
                key.append(self.values[number])
                if producer is not operand:
                    key.append(path_of(operand))
            for callee in instruction._callees:
                key.append(structure.digest(callee))
            if instruction._predecessors:
                self.awaited[node] = [numbers[earlier] for earlier in instruction._predecessors]
                key.append(frozenset([self.values[earlier] for earlier in self.awaited[node]]))
            self.nodes.append(instruction)
            self.labels.append(label)
            self.values.append(self._class_of(tuple(key)))
            self.inputs.append(inputs)
            self.uses.append([])
        return numbers[computation.root]

    def _class_of(self, key: object) -> int:
        return self._classes.setdefault(key, len(self._classes))


@final
class _Matcher:
    """One attempt. `partners` holds each node's partner on the other side, or `_FREE`."""

    def __init__(self, graphs: _Graphs, values_first: bool) -> None:
        self._graphs: Final = graphs
        self._values_first: Final = values_first
        self.partners: Final = [_FREE] * len(graphs.nodes)
        self._queues: Final[list[deque[tuple[int, int]]]] = [deque() for _ in range(_QUEUES)]
        # Per value and side, how many nodes are free, and the sum of their numbers.
        # When one is left the sum names it.
        self._free_counts: Final = [0] * (2 * graphs.class_count)
        self._free_sums: Final = [0] * (2 * graphs.class_count)
        for node in range(len(graphs.nodes)):
            self._count(node, 1)
        for value in range(graphs.class_count):
            self._offer_if_only(value)
        self._offer(graphs.old_root, graphs.new_root)
        self._spread()
        self._pair_leftovers(by_value=True)
        self._pair_leftovers(by_value=False)

    def cost(self) -> int:
        """About how many instructions this matching would report."""
        graphs = self._graphs
        cost = self.partners.count(_FREE)
        for old in range(graphs.split):
            new = self.partners[old]
            if new != _FREE and (graphs.labels[old] != graphs.labels[new] or self._moved(old, new)):
                cost += 1
        return cost

    def _moved(self, old: int, new: int) -> bool:
        """Whether an operand is a different one of those that both sides have."""
        partners = self.partners
        for was, now in zip(self._graphs.inputs[old], self._graphs.inputs[new], strict=False):
            if partners[was] != now and partners[was] != _FREE and partners[now] != _FREE:
                return True
        return False

    def _count(self, node: int, change: int) -> None:
        row = 2 * self._graphs.values[node] + (0 if node < self._graphs.split else 1)
        self._free_counts[row] += change
        self._free_sums[row] += change * node

    def _offer_if_only(self, value: int) -> None:
        if self._free_counts[2 * value] == 1 and self._free_counts[2 * value + 1] == 1:
            queue = _ONLY_OF_ITS_VALUE if self._values_first else _LATE_VALUE
            self._queues[queue].append((self._free_sums[2 * value], self._free_sums[2 * value + 1]))

    def _spread(self) -> None:
        """Take the best evidence, again and again, until there is none."""
        rank = 0
        while rank < _QUEUES:
            if not self._queues[rank]:
                rank += 1
                continue
            old, new = self._queues[rank].popleft()
            if rank == _USERS_BY_OPERANDS or rank == _USERS_BY_LABEL or rank == _USERS_BY_SHAPE:
                self._offer_users(old, new, rank)
            elif self.partners[old] != _FREE or self.partners[new] != _FREE:
                continue
            elif self._should_wait(old, new, rank):
                self._queues[_DOUBTFUL].append((old, new))
            else:
                self._pair(old, new)
            rank = 0

    def _should_wait(self, old: int, new: int, rank: int) -> bool:
        """Whether these differ, while an operand or an exact equal speaks against the pair."""
        values = self._graphs.values
        if rank == _DOUBTFUL or values[old] == values[new]:
            return False
        if rank == _SAME_LABEL and not self._values_first:
            return False
        if len(self._graphs.inputs[old]) <= _MOST_NEIGHBOURS and self._moved(old, new):
            return True
        return self._free_counts[2 * values[old] + 1] + self._free_counts[2 * values[new]] > 0

    def _pair(self, old: int, new: int) -> None:
        self.partners[old] = new
        self.partners[new] = old
        self._count(old, -1)
        self._count(new, -1)
        self._offer_if_only(self._graphs.values[old])
        self._offer_if_only(self._graphs.values[new])
        self._offer_operands(old, new)
        if self._values_first:
            self._queues[_USERS_BY_OPERANDS].append((old, new))
        self._queues[_USERS_BY_LABEL].append((old, new))

    def _offer(self, old: int, new: int) -> None:
        """Queue two nodes that stand in the same place, by how alike they are."""
        graphs = self._graphs
        if graphs.values[old] == graphs.values[new]:
            same_uses = self._values_first and len(graphs.uses[old]) == len(graphs.uses[new])
            self._queues[_SAME_VALUE_AND_USES if same_uses else _SAME_VALUE].append((old, new))
        elif graphs.labels[old] == graphs.labels[new]:
            self._queues[_SAME_LABEL].append((old, new))
        elif self._has_like_operands(old, new) and self._is_rewrite(old, new):
            self._queues[_SAME_OPCODE].append((old, new))
        else:
            self._look_through(old, new)
            if graphs.nodes[old]._opcode.name == graphs.nodes[new]._opcode.name:
                self._queues[_SAME_OPCODE].append((old, new))
            elif self._is_rewrite(old, new):
                self._queues[_REWRITTEN].append((old, new))

    def _has_like_operands(self, old: int, new: int) -> bool:
        """Whether both have several operands, alike in each slot. An insertion seldom does."""
        labels = self._graphs.labels
        was, now = self._graphs.inputs[old], self._graphs.inputs[new]
        if not 1 < len(was) == len(now) <= _MOST_NEIGHBOURS:
            return False
        return [labels[node] for node in was] == [labels[node] for node in now]

    def _look_through(self, old: int, new: int) -> None:
        """One of the two may have been put in just before or after the other's partner."""
        labels = self._graphs.labels
        for neighbour in self._some_neighbours(new):
            if labels[neighbour] == labels[old]:
                self._queues[_SAME_OPCODE].append((old, neighbour))
        for neighbour in self._some_neighbours(old):
            if labels[neighbour] == labels[new]:
                self._queues[_SAME_OPCODE].append((neighbour, new))

    def _some_neighbours(self, node: int) -> list[int]:
        users = [use[0] for use in self._graphs.uses[node][:_MOST_NEIGHBOURS]]
        return self._graphs.inputs[node][:_MOST_NEIGHBOURS] + users

    def _is_rewrite(self, old: int, new: int) -> bool:
        """Whether two different operations make the same shape from a like operand."""
        graphs = self._graphs
        before, after = graphs.nodes[old], graphs.nodes[new]
        if before._opcode is GET_TUPLE_ELEMENT or after._opcode is GET_TUPLE_ELEMENT:
            return False  # its other self may be plain, and so not here
        if before._shape._bare != after._shape._bare:
            return False
        was, now = graphs.inputs[old][:_MOST_NEIGHBOURS], graphs.inputs[new][:_MOST_NEIGHBOURS]
        for left in was:
            for right in now:
                if self.partners[left] == right or graphs.labels[left] == graphs.labels[right]:
                    return True
        return not was and not now

    def _offer_operands(self, old: int, new: int) -> None:
        graphs = self._graphs
        was, now = graphs.inputs[old], graphs.inputs[new]
        if len(was) != len(now):
            was, now = self._free(was), self._free(now)
        for left, right in self._aligned(was, now):
            if self.partners[left] == _FREE and self.partners[right] == _FREE:
                self._offer(left, right)
        if graphs.values[old] != graphs.values[new]:  # the operands may have changed places
            self._offer_equals(graphs.inputs[old], graphs.inputs[new])
        if old in graphs.awaited and new in graphs.awaited:
            self._offer_equals(graphs.awaited[old], graphs.awaited[new])

    def _offer_equals(self, was: list[int], now: list[int]) -> None:
        values = self._graphs.values
        by_value = {values[node]: node for node in self._free(now)}
        queue = self._queues[_SAME_VALUE if self._values_first else _LATE_VALUE]
        for node in self._free(was):
            if values[node] in by_value:
                queue.append((node, by_value[values[node]]))

    def _free(self, nodes: list[int]) -> list[int]:
        return [node for node in nodes if self.partners[node] == _FREE]

    def _aligned(self, was: list[int], now: list[int]) -> list[tuple[int, int]]:
        """Side by side; lists of unequal length from the front while alike, then from the back."""
        labels = self._graphs.labels
        shorter = min(len(was), len(now))
        front = 0
        while front < shorter and labels[was[front]] == labels[now[front]]:
            front += 1
        pairs = [(was[place], now[place]) for place in range(front)]
        pairs.extend([(was[place], now[place]) for place in range(front - shorter, 0)])
        return pairs

    def _offer_users(self, old: int, new: int, rank: int) -> None:
        """Offer the free users that are alike, and that nothing else on their side is like."""
        was = self._free_users(old, rank)
        now = self._free_users(new, rank) if was else {}
        for key, olds in was.items():
            news = now.get(key, [])
            if len(olds) == 1 and len(news) == 1 and rank == _USERS_BY_OPERANDS:
                self._queues[_SAME_VALUE].append((olds[0], news[0]))
            elif len(olds) == 1 and len(news) == 1:
                self._offer(olds[0], news[0])
            elif rank == _USERS_BY_SHAPE:
                for left, right in self._aligned(olds, news):
                    if self._graphs.values[left] == self._graphs.values[right]:
                        self._offer(left, right)
        if rank == _USERS_BY_LABEL and now:
            self._queues[_USERS_BY_SHAPE].append((old, new))

    def _free_users(self, node: int, rank: int) -> dict[object, list[int]]:
        groups: dict[object, list[int]] = {}
        for user, slot in self._graphs.uses[node]:
            likeness = self._likeness(user, rank) if self.partners[user] == _FREE else None
            if likeness is not None:
                path = path_of(self._graphs.nodes[user]._operands[slot])
                groups.setdefault((likeness, slot, path), []).append(user)
        return groups

    def _likeness(self, user: int, rank: int) -> object:
        """What two users must share to be offered; `None` if this one cannot be judged yet."""
        graphs = self._graphs
        if rank == _USERS_BY_SHAPE:
            return graphs.nodes[user]._shape._bare
        if rank == _USERS_BY_LABEL:
            return graphs.labels[user]
        inputs = graphs.inputs[user]
        if len(inputs) > _MOST_NEIGHBOURS or self._free(inputs):
            return None
        producers = tuple([min(node, self.partners[node]) for node in inputs])
        paths = tuple([path_of(operand) for operand in graphs.nodes[user]._operands])
        return graphs.labels[user], producers, paths

    def _pair_leftovers(self, by_value: bool) -> None:
        """Pair what no neighbour speaks for, last first, and spread from each pair."""
        graphs = self._graphs
        waiting: dict[object, list[int]] = {}
        for new in self._free(list(range(graphs.split, len(graphs.nodes)))):
            waiting.setdefault(self._leftover_key(new, by_value), []).append(new)
        for old in range(graphs.split - 1, -1, -1):
            if self.partners[old] != _FREE or not (by_value or self._is_loose_end(old)):
                continue
            news = waiting.get(self._leftover_key(old, by_value), [])
            while news and self.partners[old] == _FREE:
                new = news.pop()
                if self.partners[new] == _FREE and (by_value or self._is_loose_end(new)):
                    self._pair(old, new)
                    self._spread()

    def _leftover_key(self, node: int, by_value: bool) -> object:
        instruction = self._graphs.nodes[node]
        if by_value:
            return self._graphs.values[node]
        return instruction._opcode.name, instruction._number

    def _is_loose_end(self, node: int) -> bool:
        return not self._graphs.uses[node] or self._graphs.nodes[node]._opcode is PARAMETER
