"""Digests of a module's structure, which its names, metadata and order do not affect.

They stand in for XLA's `HloModule::GetFingerprint128`, which hashes the printed text.

>>> def fingerprint(*lines):
...     text = "\\n".join(["ENTRY main {", "x = f32[] parameter(0)", *lines, "}"])
...     return hloscope.fingerprint(hloscope.loads(text))
>>> shared = fingerprint("a = f32[] sine(x)", "ROOT r = f32[] add(a, a)")
>>> shared == fingerprint("renamed = f32[] sine(x)", "ROOT r = f32[] add(renamed, renamed)")
True
>>> shared == fingerprint("a = f32[] sine(x)", "b = f32[] sine(x)", "ROOT r = f32[] add(a, b)")
False

Each instruction gets a Merkle hash of its label, its callees and its inputs. If two in a
computation hash alike, as `a` and `b` do, a backward pass also mixes each instruction's uses into
its hash. Apart from sorting the hashes, the time is linear in the module.

Users store fingerprints, so any change to what is hashed here or in `labels` needs a new `FORMAT`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hashlib import blake2b
from typing import Final, final

from hloscope.analysis.base import Analysis
from hloscope.analysis.diff.elements import is_plain_element, producer_of
from hloscope.analysis.diff.labels import Labels
from hloscope.collector import collector_paused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module

FORMAT: Final = "hlo1"


def _hash(parts: list[bytes]) -> bytes:
    return blake2b(b"".join(parts), digest_size=16).digest()


@final
class ModuleDigests(Analysis):
    """A digest for each computation, which is equal for computations that have the same graph."""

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
        """Return the digest of the whole module and its header, prefixed with `FORMAT`."""
        self._check_fresh()
        header = "".join([f"{k}={v}\n" for k, v in self.labels.header(self._module).items()])
        parts = [self._label_hash(header), self._digests[self._module.entry._id]]
        parts.extend(sorted([self._digests[each._id] for each in self._module.computations]))
        return f"{FORMAT}-{_hash(parts).hex()}"

    def digest(self, computation: Computation) -> bytes:
        """Return the digest of a computation, which covers all that it calls."""
        return self._digests[computation._id]

    def hash_of(self, instruction: Instruction) -> bytes:
        """Return a hash that is equal for corresponding instructions of equal computations."""
        return self._hashes[instruction._id]

    def _label_hash(self, label: str) -> bytes:
        found = self._label_hashes.get(label)
        if found is None:
            found = self._label_hashes[label] = _hash([label.encode("utf-8", "surrogatepass")])
        return found

    def _digest(self, computation: Computation) -> bytes:
        """Hash each instruction of a computation whose callees are done, and then the whole."""
        hashes = self._hashes
        nodes: list[Instruction] = []
        for instruction in computation.instructions:
            if is_plain_element(instruction):
                picked = hashes[instruction._operands[0]._id]
                hashes[instruction._id] = _hash([picked, b"#%d" % instruction._number])
            else:
                hashes[instruction._id] = self._hash_inputs(instruction)
                nodes.append(instruction)
        # Unless two instructions hash alike, their hashes already determine the graph.
        if len({hashes[node._id] for node in nodes}) < len(nodes):
            self._mix_in_uses(nodes, computation.root)
        parts = [self._label_hash(computation._thread), hashes[computation.root._id]]
        parts.extend(sorted([hashes[node._id] for node in nodes]))
        return _hash(parts)

    def _hash_inputs(self, instruction: Instruction) -> bytes:
        """Hash an instruction's label with its operands, callees and control predecessors."""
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
        """Make each hash depend on every path from its instruction to the root or to a dead end."""
        hashes = self._hashes
        uses: dict[Instruction, list[bytes]] = {node: [] for node in nodes}
        uses[root].append(b"root")
        for node in reversed(nodes):
            parts = uses.pop(node)
            parts.sort()
            parts.append(hashes[node._id])
            mixed = hashes[node._id] = _hash(parts)
            for number, operand in enumerate(node._operands):
                uses[producer_of(operand)].append(mixed + b"%d," % number)
            for earlier in node._predecessors or ():
                uses[earlier].append(mixed + b"after")
