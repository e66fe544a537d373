r"""The shardings that a module states for Shardy, in XLA's notation for a mesh.

>>> from hloscope.analysis.domains.shardy import Shardy
>>> module = hloscope.loads(r'''
... HloModule m, frontend_attributes={xla.sdy.meshes={mesh = #sdy.mesh<["d"=2]>}}
... ENTRY main {
...   ROOT x = f32[8,8] parameter(0),
...     frontend_attributes={xla.sdy.sharding="#sdy.sharding<@mesh, [{\"d\"}, {}]>"}
... }''')
>>> print(Shardy(module).sharding_of(module.entry.root))
{mesh['d'=2], [{'d'}, {}]}

JAX lowers a program with its meshes in the header and its shardings in frontend attributes. Those
of a `shard_map` are on the two custom calls around its body, and nowhere else. The answers here
are the `sharding=` that XLA's own export gives each instruction, so a lowered function agrees with
its dump. Each distinct text is converted once.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Final, NamedTuple

from hloscope import frameworks
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL
from hloscope.ir.sharding import Sharding, tuple_sharding
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.scanner import TextError
from hloscope.ir.walks import users_of

_PREFIX: Final = "xla.sdy."
_MESHES: Final = "xla.sdy.meshes"
_IN: Final = "xla.sdy.in_shardings"
_OUT: Final = "xla.sdy.out_shardings"
_MANUAL: Final = "xla.sdy.manual_axes"

_STRING: Final = r'(?<!\\)"(?:[^"\\]|\\.)*+"'
_INSIDE: Final = rf'(?:{_STRING}|[^"<>])*+'
_NAMED_MESH: Final = re.compile(rf"(?<![\w.$-])([\w.$-]++) *+= *+#sdy\.mesh<({_INSIDE})>")
_VALUE: Final = re.compile(rf"<(?:@([\w.$-]++)|mesh<({_INSIDE})>), *+({_INSIDE})>")
_AXIS: Final = re.compile(rf"({_STRING})(:\([0-9]+\)[0-9]+)?|\?")
_SIZED_AXIS: Final = re.compile(rf"({_STRING}) *+= *+([0-9]+)")
_DEVICE_IDS: Final = re.compile(r"device_ids=\[([0-9, ]*+)\] *$")
_AXIS_SET: Final = re.compile(rf'(?:(?<!\w)(\w++)=(\w*+))?\{{((?:{_STRING}|[^"{{}}])*+)\}}')


class _Value(NamedTuple):
    """Shardy's sharding of one array, with its mesh and its axes already in XLA's notation."""

    mesh: str
    axes: list[str]
    dimensions: list[list[str]]
    sets: dict[str, list[str]]
    """The axes of each further part, by a heading such as `unreduced=`."""


def has_shardy_sharding(instruction: Instruction) -> bool:
    """Return whether an instruction has a sharding for Shardy, or begins or ends a `shard_map`."""
    is_stated = _attribute(instruction, frameworks.SHARDY_SHARDING) is not None
    return is_stated or _is_boundary(instruction)


class Shardy:
    """Reads Shardy's attributes in one module. What it cannot read is an `HloError`."""

    def __init__(self, module: Module) -> None:
        self._meshes = dict(_NAMED_MESH.findall(_attribute(module, _MESHES) or ""))
        self._convert = cache(self._converted)
        self._results: dict[Instruction, Sharding | None] = {}

    def sharding_of(self, instruction: Instruction) -> Sharding | None:
        """Return the sharding that an instruction has for Shardy, or else its `sharding=`.

        One that leaves every dimension open states nothing, and is `None`.
        """
        if instruction not in self._results:
            written, found = instruction.sharding, self._stated(instruction)
            # Where both say the same, the module's own words stay.
            same = found is None or (found == written and not found.open_dimensions)
            sharding = written if same else found
            self._results[instruction] = None if sharding and _is_open(sharding) else sharding
        return self._results[instruction]

    def taken_by(self, entrance: Instruction) -> tuple[Sharding, ...]:
        """Return the shardings that a `shard_map` first gives its operands. Others have none."""
        text = _attribute(entrance, _IN) if _is_boundary(entrance) else None
        return () if text is None else self._convert(text, "")

    def _stated(self, instruction: Instruction) -> Sharding | None:
        if _is_boundary(instruction):
            if (text := _attribute(instruction, _IN)) is not None:
                return _of_results(instruction, self._local(instruction, text))
            text = _attribute(instruction, _OUT)
            return None if text is None else _of_results(instruction, self._convert(text, ""))
        if is_manual_call(instruction):
            leaving = _exit_after(instruction)
            text = None if leaving is None else _attribute(leaving, _OUT)
            if leaving is None or text is None:
                return None
            return _of_results(instruction, self._local(leaving, text))
        index = instruction.tuple_index
        if index is not None and "sharding" not in instruction.attributes:
            source = instruction.operand(0)
            if _is_boundary(source) or is_manual_call(source):
                return _element(self.sharding_of(source), index)
        text = _attribute(instruction, frameworks.SHARDY_SHARDING)
        if text is None:
            return None
        values = self._convert(text, "")
        if index is not None and index < len(values) > 1:  # it has its tuple's attributes
            return values[index]
        return _of_results(instruction, values)

    def _local(self, boundary: Instruction, text: str) -> tuple[Sharding, ...]:
        return self._convert(text, _attribute(boundary, _MANUAL) or "")

    def _converted(self, text: str, manual_text: str) -> tuple[Sharding, ...]:
        """Return a sharding for each value that `text` lists, as seen inside those manual axes."""
        manual = _axes(manual_text)
        values = [self._value(*parts) for parts in _VALUE.findall(text)]
        if not values and not text.endswith("<[]>"):
            raise HloError(f"{text[:80]} is not a sharding")
        try:
            return tuple(attribute_table.decode("sharding", _text(v, manual)) for v in values)
        except TextError as error:
            raise HloError(f"in {text[:80]}, {error.cause}") from None

    def _value(self, name: str, mesh: str, parts: str) -> _Value:
        if name:
            if name not in self._meshes:
                raise HloError(f"the header's {_MESHES} has no mesh @{name}")
            mesh = self._meshes[name]
        sizes = {_quoted(axis): size for axis, size in _SIZED_AXIS.findall(mesh)}
        ids = _DEVICE_IDS.search(mesh)
        text = "mesh[" + ",".join(f"{axis}={size}" for axis, size in sizes.items()) + "]"
        if ids is not None:
            listed = ids[1].replace(" ", "")
            text = f"{text}, device_ids=({listed})" if sizes else f"maximal device={listed}"
        found = [(key, op, _axes(axes)) for key, op, axes in _AXIS_SET.findall(parts)]
        dimensions = [axes for key, _, axes in found if not key]
        sets = {f"{key}={op}": axes for key, op, axes in found if key}
        return _Value(text, list(sizes), dimensions, sets)


def _text(value: _Value, manual: list[str]) -> str:
    """Write a sharding as XLA does, with the `manual` axes taken out of its other parts."""
    if value.mesh.startswith("maximal"):
        return f"{{{value.mesh}}}"
    manual = [axis for axis in value.axes if axis in manual]
    if manual and manual == value.axes:
        return f"{{{value.mesh}, manual}}"

    def free(axes: list[str]) -> str:
        return ", ".join(axis for axis in axes if axis not in manual)

    parts = [value.mesh, "[" + ", ".join(f"{{{free(axes)}}}" for axes in value.dimensions) + "]"]
    parts += [f"{heading}{{{free(axes)}}}" for heading, axes in value.sets.items() if free(axes)]
    if manual:
        parts.append(f"manual={{{', '.join(manual)}}}")
    return "{" + ", ".join(parts) + "}"


def _axes(text: str) -> list[str]:
    """Return the axes in `text` in XLA's notation, and the `?` that leaves a dimension open."""
    return [_quoted(name) + part if name else "?" for name, part in _AXIS.findall(text)]


def _quoted(name: str) -> str:
    return name if "'" in name else f"'{name[1:-1]}'"


def _attribute(owner: Instruction | Module, key: str) -> str | None:
    if key not in (owner.attributes.text("frontend_attributes") or ""):
        return None
    text: str | None = owner.attributes["frontend_attributes"].get(key)
    # Older versions of XLA escape the quotes once more.
    return text.replace('\\"', '"') if text and text.partition('"')[0].endswith("\\") else text


def _is_boundary(instruction: Instruction) -> bool:
    return frameworks.is_shard_map_boundary(instruction.custom_call_target or "")


def is_manual_call(site: Instruction) -> bool:
    """Return whether this calls the body of a `shard_map`."""
    return site.opcode is CALL and site.called_computations[0].name.startswith(_PREFIX)


def _exit_after(call: Instruction) -> Instruction | None:
    """Return the custom call that turns the results of a `shard_map`'s body into whole arrays."""
    for user in users_of(call):
        for reader in (user,) if user.tuple_index is None else users_of(user):
            if _is_boundary(reader):
                return reader
    return None


def _of_results(instruction: Instruction, values: tuple[Sharding, ...]) -> Sharding | None:
    """Return the sharding of an instruction whose results have these, one each."""
    if len(values) <= 1:
        return values[0].spread_over(instruction.shape) if values else None
    if len(values) != len(instruction.shape.elements):
        raise HloError(f"it lists {len(values)} shardings for {instruction.shape.without_layout}")
    return tuple_sharding(values)


def _element(sharding: Sharding | None, index: int) -> Sharding | None:
    if sharding is None or sharding.kind != "tuple":
        return sharding
    return sharding.elements[index] if index < len(sharding.elements) else None


def _is_open(sharding: Sharding) -> bool:
    """Return whether a sharding names no axis, and leaves every dimension to the compiler."""
    rank = len(sharding.mesh_axes or ())
    return sharding.kind == "replicated" and 0 < rank == len(sharding.open_dimensions)
