"""The *label* of an instruction: a canonical text for its opcode, shape, attributes and value.

Spacing, the order of keys, the notation for devices and the digits of a number make no difference
to it, nor does whatever only records names or history. Each distinct text is converted once.
Only in a literal of over 65,536 characters do the digits count, since decoding it would be slow.
Labels are hashed into fingerprints, so they are part of that stored format.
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
from hloscope.ir.partial import NO_ENTRY_MARK, PARTIAL_MARK
from hloscope.ir.sharding import Sharding
from hloscope.ir.syntax.literal import is_elided, literal_values

PAYLOAD: Final = "payload"
"""The key under which the long strings in a custom call's backend config are set apart."""

UNKNOWN_VALUE: Final = "..."
"""The canonical value of a constant whose value the dump left out."""

# Attributes that record the history of a module, and not what it computes.
_IGNORED: Final = (
    "origin",
    "origin_recovery_table",
    "statistics",
    "debug_attributes",
    # Options of the compiler, which text repeats and protos do not hold.
    "alias_passthrough_params",
    "allow_spmd_sharding_propagation_to_output",
    "allow_spmd_sharding_propagation_to_parameters",
)
# Frontend attributes that record XLA's own hash of the printed module, and hloscope's marks.
_HISTORY_KEYS: Final = ("fingerprint_before_lhs", SCHEDULE_MARK, PARTIAL_MARK, NO_ENTRY_MARK)
_UNORDERED: Final = ("input_output_alias", "buffer_donor", "output_to_operand_aliasing")
_COUNTS: Final = ("num_partitions", "replica_count")
_STRING: Final = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_STRINGS: Final = re.compile(_STRING, re.DOTALL)
_STRING_OR_SPACE: Final = re.compile(rf"({_STRING})|/\*[^*]*\*/|\s+", re.DOTALL)
_MIN_PAYLOAD_LENGTH: Final = 256
_MAX_PRINTED_ELEMENTS: Final = 10  # XLA's dumps leave out the values of larger constants
_MAX_DECODED_LENGTH: Final = 1 << 16


@final
class Labels:
    """Makes the labels of instructions, and the canonical text of module headers.

    Without `payloads`, embedded kernels and the values of large constants are left out.
    A label that `is_stored` lists every device, as the format of fingerprints demands. Any other
    names an iota by its dimensions, since listing a million devices takes a while.
    """

    def __init__(self, *, payloads: bool = True, is_stored: bool = False) -> None:
        self._payloads: Final = payloads
        self._is_stored: Final = is_stored
        self._attribute_texts: Final[dict[tuple[str, str], str]] = {}
        self._values: Final[dict[tuple[str, str], str]] = {}
        # Keyed by `id()`, which is far cheaper than the hash of `Attributes`. Each entry keeps
        # its object alive, so that no other can take the same id.
        self._summaries: Final[dict[int, tuple[Attributes, str]]] = {}

    def of(self, instruction: Instruction) -> str:
        """Return a label that is equal for instructions that look alike.

        It does not cover their operands, control edges, callees or parameter numbers.
        """
        attributes = instruction._attributes
        known = self._summaries.get(id(attributes))
        if known is None:
            texts = self.attributes(instruction)
            summary = _digest(json.dumps(texts)) if texts else ""
            known = self._summaries[id(attributes)] = (attributes, summary)
        value = self.value(instruction)
        return f"{instruction._opcode.name} {instruction._shape._text} {known[1]} {value}"

    def attributes(self, instruction: Instruction) -> dict[str, str]:
        """Return the canonical text of each attribute that matters, by key."""
        texts = self._canonical_attributes(instruction._attributes)
        config = texts.get("backend_config", "")
        if instruction._opcode is CUSTOM_CALL and len(config) >= _MIN_PAYLOAD_LENGTH:
            blobs = [text for text in _STRINGS.findall(config) if len(text) >= _MIN_PAYLOAD_LENGTH]
            if blobs:
                texts["backend_config"] = _STRINGS.sub(_hide_payload, config)
                if self._payloads:
                    texts[PAYLOAD] = _digest("".join(blobs))
        return texts

    def value(self, instruction: Instruction) -> str:
        """Return the canonical value of a constant, which may be `UNKNOWN_VALUE`.

        It is empty for any other instruction, and for a constant that counts as a payload.
        """
        if instruction._opcode is not CONSTANT:
            return ""
        shape = instruction._shape
        if not self._payloads and shape.element_count > _MAX_PRINTED_ELEMENTS:
            return ""
        key = (shape._bare, instruction.literal or "")
        if key not in self._values:
            self._values[key] = _canonical_value(instruction)
        return self._values[key]

    def header(self, module: Module) -> dict[str, str]:
        """Return what the `HloModule` line says beyond the defaults and the entry's signature."""
        texts = self._canonical_attributes(module._attributes)
        entry = module.entry
        parameters = ",".join([parameter._shape._text for parameter in entry._parameters])
        implied = dict.fromkeys(_COUNTS, "1")
        implied["entry_computation_layout"] = _compact(f"{{({parameters})->{entry.root._shape}}}")
        if module._is_scheduled:
            texts["is_scheduled"] = "true"
        return {key: text for key, text in texts.items() if implied.get(key) != text}

    def _canonical_attributes(self, attributes: Attributes) -> dict[str, str]:
        texts: dict[str, str] = {}
        for key in sorted(attributes._texts):
            if key in attributes._callee_gaps:
                texts[key] = _compact("%".join(attributes._callee_gaps[key]))
            elif key not in _IGNORED:
                pair = (key, attributes._texts[key])
                if pair not in self._attribute_texts:
                    self._attribute_texts[pair] = _canonical_attribute(
                        attributes, key, self._is_stored
                    )
                if self._attribute_texts[pair]:
                    texts[key] = self._attribute_texts[pair]
        return texts


def _digest(text: str) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


def _compact(text: str) -> str:
    """Return `text` without the spaces and comments that are outside its strings."""
    return _STRING_OR_SPACE.sub(r"\1", text)


def _hide_payload(string: re.Match[str]) -> str:
    return string.group() if len(string.group()) < _MIN_PAYLOAD_LENGTH else PAYLOAD


def _canonical_attribute(attributes: Attributes, key: str, is_stored: bool) -> str:
    """Return the canonical text of one attribute, which is empty if it says nothing."""
    text = attributes._texts[key]
    try:
        value: Any = attributes[key]
        if key == "backend_config":
            return _canonical_config(value)
        if key == "sharding":
            return _canonical_sharding(value, is_stored)
        if key == "replica_groups":
            groups = value.groups if is_stored else value.groups_key
            return _digest(json.dumps(groups)) if value.group_count else ""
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


def _canonical_config(config: str) -> str:
    try:
        return json.dumps(json.loads(config), sort_keys=True, separators=(",", ":"))
    except (ValueError, RecursionError):
        if config.startswith("{"):  # an MLIR dictionary
            return _compact(config)
        return json.dumps(config) if config else ""


def _canonical_sharding(sharding: Sharding, is_stored: bool) -> str:
    if sharding.kind == "tuple":
        leaves = [_canonical_sharding(leaf, is_stored) for leaf in sharding.elements]
        return leaves[0] if len(set(leaves)) == 1 else f"({','.join(leaves)})"
    open_dimensions = sharding._axes.open_dimensions if sharding._axes is not None else ()
    devices = sharding.devices if is_stored else sharding.devices_key
    tiles = [sharding.tile_dimensions, sharding.subgroups, devices, open_dimensions]
    return _digest(json.dumps([sharding.kind, tiles, sharding.shard_group, sharding.reduction]))


def _canonical_value(constant: Instruction) -> str:
    text = constant.literal or ""
    if is_elided(text):
        return UNKNOWN_VALUE
    if len(text) <= _MAX_DECODED_LENGTH:
        try:
            values = literal_values(constant._shape, text)
        except HloError:
            values = None
        if values is not None:
            return _digest(json.dumps(values))
    return _digest(_compact("".join(text.split())))
