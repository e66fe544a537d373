"""Writes shardings and replica groups as text, as XLA's printer does."""

from __future__ import annotations

from typing import Final

from hloscope.formats.proto.fields import Corrupt, braced, enum_name, joined
from hloscope.formats.proto.metadata import metadata_text
from hloscope.formats.proto.schema import Message
from hloscope.ir.shape import join_numbered
from hloscope.ir.syntax.enums import SHARDING_REDUCTION, numbered
from hloscope.ir.syntax.scanner import quote

_KINDS: Final = numbered("replicated maximal tuple tiled manual unknown unreduced")
_SHARD_GROUP_KINDS: Final = numbered("shard_as shard_like")


def sharding_text(sharding: Message) -> str:
    """Return the text of an `OpSharding`. The protobuf library limits how deep its tuples nest."""
    kind = enum_name(sharding.type, _KINDS)
    if kind == "tuple":
        return "{" + join_numbered([sharding_text(part) for part in sharding.tuple_shardings]) + "}"
    if sharding.HasField("named_sharding"):
        return _named_sharding(sharding.named_sharding)
    if kind == "tiled":
        words = _tiling(sharding)
    elif kind == "maximal":
        words = [f"maximal device={joined(sharding.tile_assignment_devices)}"]
    else:
        words = [kind]
    if sharding.is_shard_group:
        relation = enum_name(sharding.shard_group_type, _SHARD_GROUP_KINDS)
        words.append(f"{relation} {sharding.shard_group_id}")
    notes = _metadata(sharding)
    if notes:
        words.append("metadata=" + (notes[0] if len(notes) == 1 else "{" + ", ".join(notes) + "}"))
    return "{" + " ".join(words) + "}"


def _metadata(sharding: Message) -> list[str]:
    return [metadata_text(data, []) or "{}" for data in sharding.metadata]


def _tiling(sharding: Message) -> list[str]:
    if sharding.iota_reshape_dims:
        devices = "<=" + _iota(sharding.iota_reshape_dims, sharding.iota_transpose_perm)
    else:
        devices = joined(sharding.tile_assignment_devices)
    words = [f"devices=[{joined(sharding.tile_assignment_dimensions)}]{devices}"]
    if sharding.replicate_on_last_tile_dim:
        words.append("last_tile_dim_replicate")
    if sharding.last_tile_dims:
        kinds = ", ".join([enum_name(kind, _KINDS) for kind in sharding.last_tile_dims])
        words.append(f"last_tile_dims={{{kinds}}}")
    return words


def _iota(sizes: Message, permutation: Message) -> str:
    return f"[{joined(sizes)}]" + (f"T({joined(permutation)})" if len(sizes) > 1 else "")


def _named_sharding(sharding: Message) -> str:
    mesh = sharding.mesh
    parts = [_mesh(mesh)]
    if mesh.axes or not mesh.device_ids:
        parts.extend(_use_of_axes(sharding))
    notes = _metadata(sharding)
    if notes:
        parts.append("metadata={" + ", ".join(notes) + "}")
    return "{" + ", ".join(parts) + "}"


def _use_of_axes(sharding: Message) -> list[str]:
    mesh = sharding.mesh
    replicated = _axes(mesh, sharding.replicated_axes)
    unreduced = _axes(mesh, sharding.unreduced_axes)
    manual = _axes(mesh, sharding.manual_axes)
    reduction = (
        enum_name(sharding.reduction_op, SHARDING_REDUCTION) if sharding.reduction_op else ""
    )
    if not sharding.dim_shardings:
        whole_mesh = [_axis_name(axis) for axis in mesh.axes]
        if not (replicated or unreduced or manual):
            return ["replicated"]
        if unreduced and unreduced == whole_mesh:
            return [f"unreduced={reduction}" if reduction else "unreduced"]
        if manual and manual == whole_mesh:
            return ["manual"]
    dimensions = [
        "{" + ", ".join(_axes(mesh, dimension.axes) + ([] if dimension.is_closed else ["?"])) + "}"
        for dimension in sharding.dim_shardings
    ]
    sets = (("replicated=", replicated), (f"unreduced={reduction}", unreduced), ("manual=", manual))
    return [
        f"[{', '.join(dimensions)}]",
        *[heading + "{" + ", ".join(axes) + "}" for heading, axes in sets if axes],
    ]


def _mesh(mesh: Message) -> str:
    if not mesh.axes and mesh.device_ids:
        return f"maximal_mesh[device_id={joined(mesh.device_ids)}]"
    text = "mesh[" + ",".join([f"{_axis_name(axis)}={axis.size}" for axis in mesh.axes]) + "]"
    iota = mesh.iota_transform
    if len(iota.reshape_dims) > 1:
        return f"{text}, device_ids=({_iota(iota.reshape_dims, iota.transpose_perm)})"
    return f"{text}, device_ids=({joined(mesh.device_ids)})" if mesh.device_ids else text


def _axes(mesh: Message, axes: Message) -> list[str]:
    texts = []
    for axis in axes:
        if not 0 <= axis.mesh_axis_index < len(mesh.axes):
            raise Corrupt(f"a mesh of {len(mesh.axes)} axes has no axis {axis.mesh_axis_index}")
        part = axis.sub_axis_info
        suffix = f":({part.pre_size}){part.size}" if axis.HasField("sub_axis_info") else ""
        texts.append(f"'{mesh.axes[axis.mesh_axis_index].name}'{suffix}")
    return texts


def replica_groups_text(form: Message) -> str:
    """Return the groups of a collective, from whichever of five places its XLA version used."""
    if form.HasField("mesh_axes_replica_group_list"):
        groups = form.mesh_axes_replica_group_list
        return f"{_mesh(groups.mesh)} {{{','.join(_axes(groups.mesh, groups.axes))}}}"
    listed = form.collective_device_list
    for iota in (form.iota_collective_device_list, listed.iota_replica_group_list):
        if iota.iota_reshape_dims:
            devices = _iota(iota.iota_reshape_dims, iota.iota_transpose_perm)
            return f"[{iota.num_replica_groups},{iota.num_devices_per_group}]<={devices}"
    groups = form.replica_groups or listed.replica_groups
    return "{" + ",".join([braced(group.replica_ids) for group in groups]) + "}"


def _axis_name(axis: Message) -> str:
    return f"'{quote(axis.name)[1:-1]}'"
