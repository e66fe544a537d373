"""One spelling for what an instruction says about itself: opcode, shape, attributes and value.

Spacing, the order of keys, the notation for devices and the digits of a number
are all taken out, and so is whatever only records names or history. Each
distinct text is respelled once. This is part of the fingerprint's stored format.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import json
import re
from hashlib import blake2b
from typing import Any, Final, final

from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, CUSTOM_CALL
from hloscope.ir.origin import SCHEDULE_MARK
from hloscope.ir.sharding import Sharding
from hloscope.ir.syntax.literal import is_elided, literal_values

PAYLOAD: Final = "payload"
"""The key under which the long strings in a custom call's backend config are set apart."""

UNKNOWN_VALUE: Final = "..."

_BOOKKEEPING: Final = (
    "origin",
    "origin_recovery_table",
    "statistics",
    "debug_attributes",
    # Options of the compiler, which text repeats and protos do not hold.
    "alias_passthrough_params",
    "allow_spmd_sharding_propagation_to_output",
    "allow_spmd_sharding_propagation_to_parameters",
)
# Frontend attributes that record XLA's own hash of the printed module, and who scheduled it.
_HISTORY_KEYS: Final = ("fingerprint_before_lhs", SCHEDULE_MARK)
_UNORDERED: Final = ("input_output_alias", "buffer_donor", "output_to_operand_aliasing")
_COUNTS: Final = ("num_partitions", "replica_count")
_STRING: Final = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_STRINGS: Final = re.compile(_STRING, re.DOTALL)
_FILLER: Final = re.compile(rf"({_STRING})|/\*[^*]*\*/|\s+", re.DOTALL)
_SHORTEST_PAYLOAD: Final = 256
_LARGEST_PRINTED_CONSTANT: Final = 10  # in elements: XLA's dumps leave out the values of others
_LONGEST_DECODED_LITERAL: Final = 1 << 16


@final
class Labels:
    """Respells instructions and headers. Without `payloads`, bulk data counts for nothing."""

    def __init__(self, *, payloads: bool = True) -> None:
        self._payloads: Final = payloads
        self._spellings: Final[dict[tuple[str, str], str]] = {}
        self._values: Final[dict[tuple[str, str], str]] = {}
        # By identity, which is far cheaper than the hash of `Attributes`. Each is kept alive.
        self._summaries: Final[dict[int, tuple[Attributes, str]]] = {}

    def of(self, instruction: Instruction) -> str:
        """Equal for instructions that differ at most in inputs, callees and parameter number."""
        attributes = instruction._attributes
        known = self._summaries.get(id(attributes))
        if known is None:
            spelled = self.attributes(instruction)
            summary = _digest(json.dumps(spelled)) if spelled else ""
            known = self._summaries[id(attributes)] = (attributes, summary)
        value = self.value(instruction)
        return f"{instruction._opcode.name} {instruction._shape._text} {known[1]} {value}"

    def attributes(self, instruction: Instruction) -> dict[str, str]:
        """The attributes that matter, respelled and sorted by key."""
        spelled = self._spell_all(instruction._attributes)
        config = spelled.get("backend_config", "")
        if instruction._opcode is CUSTOM_CALL and len(config) >= _SHORTEST_PAYLOAD:
            blobs = [text for text in _STRINGS.findall(config) if len(text) >= _SHORTEST_PAYLOAD]
            if blobs:
                spelled["backend_config"] = _STRINGS.sub(_unless_payload, config)
                if self._payloads:
                    spelled[PAYLOAD] = _digest("".join(blobs))
        return spelled

    def value(self, instruction: Instruction) -> str:
        """A constant's value, which may be `UNKNOWN_VALUE`; for anything else, nothing."""
        if instruction._opcode is not CONSTANT:
            return ""
        shape = instruction._shape
        if not self._payloads and shape.element_count > _LARGEST_PRINTED_CONSTANT:
            return ""
        key = (shape._bare, instruction.literal or "")
        if key not in self._values:
            self._values[key] = _spell_value(instruction)
        return self._values[key]

    def header(self, module: Module) -> dict[str, str]:
        """What the `HloModule` line says beyond the defaults and the entry's own signature."""
        spelled = self._spell_all(module._attributes)
        entry = module.entry
        parameters = ",".join([parameter._shape._text for parameter in entry._parameters])
        implied = dict.fromkeys(_COUNTS, "1")
        implied["entry_computation_layout"] = _compact(f"{{({parameters})->{entry.root._shape}}}")
        if module._is_scheduled:
            spelled["is_scheduled"] = "true"
        return {key: text for key, text in spelled.items() if implied.get(key) != text}

    def _spell_all(self, attributes: Attributes) -> dict[str, str]:
        spelled: dict[str, str] = {}
        for key in sorted(attributes._texts):
            if key in attributes._callee_gaps:
                spelled[key] = _compact("%".join(attributes._callee_gaps[key]))
            elif key not in _BOOKKEEPING:
                pair = (key, attributes._texts[key])
                if pair not in self._spellings:
                    self._spellings[pair] = _spell(attributes, key)
                if self._spellings[pair]:
                    spelled[key] = self._spellings[pair]
        return spelled


def _digest(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


def _compact(text: str) -> str:
    """`text` without the spaces and comments that stand outside its strings."""
    return _FILLER.sub(r"\1", text)


def _unless_payload(string: re.Match[str]) -> str:
    return string.group() if len(string.group()) < _SHORTEST_PAYLOAD else PAYLOAD


def _spell(attributes: Attributes, key: str) -> str:
    """One attribute's spelling, which is empty if it says nothing."""
    text = attributes._texts[key]
    try:
        value: Any = attributes[key]
        if key == "backend_config":
            return _spell_config(value)
        if key == "sharding":
            return _spell_sharding(value)
        if key == "replica_groups":
            return _digest(json.dumps(value.groups)) if value.group_count else ""
    except HloError:  # what cannot be read can still be compared as it is written
        return _compact(text)
    if key == "frontend_attributes":
        items = sorted([item for item in value.items() if item[0] not in _HISTORY_KEYS])
        return json.dumps(items) if items else ""
    if key in _UNORDERED:
        return json.dumps(sorted(value)) if value else ""
    if isinstance(value, (bool, int, float)) or (isinstance(value, str) and value != text):
        return json.dumps(value).strip('"')
    return "" if value == () else _compact(text)


def _spell_config(config: str) -> str:
    try:
        return json.dumps(json.loads(config), sort_keys=True, separators=(",", ":"))
    except (ValueError, RecursionError):
        if config.startswith("{"):  # an MLIR dictionary
            return _compact(config)
        return json.dumps(config) if config else ""


def _spell_sharding(sharding: Sharding) -> str:
    if sharding.kind == "tuple":
        leaves = [_spell_sharding(leaf) for leaf in sharding.elements]
        return leaves[0] if len(set(leaves)) == 1 else f"({','.join(leaves)})"
    undecided = sharding._axes.open_dimensions if sharding._axes is not None else ()
    tiles = [sharding.tile_dimensions, sharding.subgroups, sharding.devices, undecided]
    return _digest(json.dumps([sharding.kind, tiles, sharding.shard_group, sharding.reduction]))


def _spell_value(constant: Instruction) -> str:
    text = constant.literal or ""
    if is_elided(text):
        return UNKNOWN_VALUE
    if len(text) <= _LONGEST_DECODED_LITERAL:
        try:
            values = literal_values(constant._shape, text)
        except HloError:
            values = None
        if values is not None:
            return _digest(json.dumps(values))
    return _digest(_compact("".join(text.split())))
