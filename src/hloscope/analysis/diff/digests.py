"""Digests of a module's structure, which names, metadata and order do not affect.

They answer for XLA's `HloModule::GetFingerprint128`, which hashes printed text.
Each instruction gets a Merkle hash of its label, callees and inputs. Where two
in a computation hash alike, each also gets a hash of its uses, so that one value
read twice differs from two equal values read once. The cost is linear.

Fingerprints are stored by users: any change to what is hashed here or in
`labels` needs a new `FORMAT`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hashlib import blake2b
from typing import Final, final

from hloscope.analysis.base import Analysis
from hloscope.analysis.diff.labels import Labels
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT
from hloscope.ir.shape import Index

FORMAT: Final = "hlo1"


def is_plain_element(instruction: Instruction) -> bool:
    """Whether this is a `get-tuple-element` that says no more than `%tuple#1` would.

    Dump files leave these out and protos keep them, repeated and unused ones too.
    So they count as part of the edge to their user, and not as instructions.
    """
    if instruction._opcode is not GET_TUPLE_ELEMENT:
        return False
    elements = instruction._operands[0]._shape.elements
    return (
        0 <= instruction._number < len(elements)
        and elements[instruction._number]._text == instruction._shape._text
        and not instruction._predecessors
        and not instruction._successors
        and instruction is not instruction.parent._root
        and (len(instruction._attributes._texts) == 1 or _only_inherits(instruction))
    )


def _only_inherits(element: Instruction) -> bool:
    """Whether the attributes of a `get-tuple-element` only repeat those of its tuple."""
    source = element._operands[0]
    for key, text in element._attributes._texts.items():
        if key == "index" or key == "origin" or text == source._attributes.text(key):
            continue
        try:
            whole = source.sharding if key == "sharding" else None
            if whole is None or len(whole.elements) != len(source._shape.elements):
                return False
            if whole.elements[element._number] != element.sharding:
                return False
        except HloError:
            return False
    return True


def producer_of(operand: Instruction) -> Instruction:
    """The instruction that `operand` is, or is a plain element of."""
    while is_plain_element(operand):
        operand = operand._operands[0]
    return operand


def path_of(operand: Instruction) -> Index:
    """Which part of its producer `operand` is."""
    path: Index = ()
    while is_plain_element(operand):
        path = (operand._number, *path)
        operand = operand._operands[0]
    return path


def _hash(parts: list[bytes]) -> bytes:
    return blake2b(b"".join(parts), digest_size=16).digest()


@final
class ModuleDigests(Analysis):
    """A digest per computation, equal where two compute the same graph."""

    def __init__(self, module: Module, labels: Labels) -> None:
        super().__init__(module)
        self.labels: Final = labels
        self._digests = [b""] * module._computation_ids
        self._hashes = [b""] * module._instruction_ids
        self._label_hashes: dict[str, bytes] = {}
        with collector_paused():
            for computation in module.post_order():
                self._digests[computation._id] = self._digest(computation)

    def fingerprint(self) -> str:
        self._check_fresh()
        header = "".join([f"{k}={v}\n" for k, v in self.labels.header(self._module).items()])
        parts = [self._label_hash(header), self._digests[self._module.entry._id]]
        parts.extend(sorted([self._digests[each._id] for each in self._module.computations]))
        return f"{FORMAT}-{_hash(parts).hex()}"

    def digest(self, computation: Computation) -> bytes:
        return self._digests[computation._id]

    def hash_of(self, instruction: Instruction) -> bytes:
        """Equal for instructions that stand in the same place in equal computations."""
        return self._hashes[instruction._id]

    def _label_hash(self, label: str) -> bytes:
        found = self._label_hashes.get(label)
        if found is None:
            found = self._label_hashes[label] = _hash([label.encode("utf-8", "surrogatepass")])
        return found

    def _digest(self, computation: Computation) -> bytes:
        hashes = self._hashes
        nodes: list[Instruction] = []
        for instruction in computation.instructions:
            if is_plain_element(instruction):
                picked = hashes[instruction._operands[0]._id]
                hashes[instruction._id] = _hash([picked, b"#%d" % instruction._number])
            else:
                hashes[instruction._id] = self._hash_inputs(instruction)
                nodes.append(instruction)
        if len({hashes[node._id] for node in nodes}) < len(nodes):
            self._mix_in_uses(nodes, computation.root)
        parts = [self._label_hash(computation._thread), hashes[computation.root._id]]
        parts.extend(sorted([hashes[node._id] for node in nodes]))
        return _hash(parts)

    def _hash_inputs(self, instruction: Instruction) -> bytes:
        hashes = self._hashes
        parts = [self._label_hash(self.labels.of(instruction)), b"%d(" % instruction._number]
        for operand in instruction._operands:
            parts.append(hashes[operand._id])
        for callee in instruction._callees:
            parts.append(b"calls")
            parts.append(self._digests[callee._id])
        if instruction._predecessors:
            parts.append(b"after")
            parts.extend(sorted([hashes[earlier._id] for earlier in instruction._predecessors]))
        return _hash(parts)

    def _mix_in_uses(self, nodes: list[Instruction], root: Instruction) -> None:
        """Make each hash depend on every path from its instruction to the root or a dead end."""
        hashes = self._hashes
        uses: dict[Instruction, list[bytes]] = {node: [] for node in nodes}
        uses[root].append(b"root")
        for node in reversed(nodes):
            parts = uses.pop(node)
            parts.sort()
            parts.append(hashes[node._id])
            mixed = hashes[node._id] = _hash(parts)
            for slot, operand in enumerate(node._operands):
                uses[producer_of(operand)].append(mixed + b"%d," % slot)
            for earlier in node._predecessors or ():
                uses[earlier].append(mixed + b"after")
