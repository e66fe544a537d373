"""Profiles that are written by hand. JAX's own library encodes them."""

import json
from typing import NamedTuple

from jax.profiler import ProfileData
from support.protos import proto_of

from hloscope.formats.proto.schema import message_class

MICROSECOND = 10**6  # in picoseconds


class Event(NamedTuple):
    """Times are in microseconds. `shared` are the stats of the event's metadata."""

    name: str
    start: float
    end: float
    stats: dict = {}  # noqa: RUF012
    shared: dict = {}  # noqa: RUF012
    display_name: str = ""


def kernel(hlo_op, start, end, name=None, program=("jit_step", 7), **stats):
    """An event of a GPU's stream or a CPU's thread."""
    named = {"hlo_op": hlo_op, "hlo_module": program[0], "program_id": program[1]}
    return Event(name or hlo_op, start, end, named | stats)


def plane(name, lines=(), stats=None, programs=None):
    """The text of a plane. `lines` maps names to events, and `programs` labels to HLO text."""
    names, metadata = {}, {}

    def number(text):
        return names.setdefault(text, len(names) + 1)

    def written(values):
        return " ".join(
            f"stats {{ metadata_id: {number(key)} {_value(value, number)} }}"
            for key, value in values.items()
        )

    def event(each):
        key = f"name: {json.dumps(each.name)} display_name: {json.dumps(each.display_name)}"
        kind = metadata.setdefault(f"{key} {written(each.shared)}", len(metadata) + 1)
        start, end = round(each.start * MICROSECOND), round(each.end * MICROSECOND)
        times = f"offset_ps: {start} duration_ps: {end - start}"
        return f"events {{ metadata_id: {kind} {times} {written(each.stats)} }}"

    parts = [f'lines {{ name: "{k}" {" ".join(map(event, v))} }}' for k, v in dict(lines).items()]
    for label, text in (programs or {}).items():
        event(Event(label, 0, 0, shared={"Hlo Proto": _hlo_proto(text)}))
    parts.append(written(stats or {}))
    parts += [f"event_metadata {{ key: {n} value {{ {text} }} }}" for text, n in metadata.items()]
    for text, n in names.items():
        parts.append(f"stat_metadata {{ key: {n} value {{ name: {json.dumps(text)} }} }}")
    return f'planes {{ name: "{name}" {" ".join(parts)} }}'


def trace(*planes, **programs):
    """The bytes of a profile. Each keyword is a program of that name with the id 7."""
    labelled = {f"{name}(7)": text for name, text in programs.items()}
    text = " ".join([*planes, plane("/host:metadata", programs=labelled)])
    return ProfileData.text_proto_to_serialized_xspace(text)


def one_kernel(folder, program, hlo_op, **programs):
    """Write the profile of a GPU that ran one instruction of a program, and return its path."""
    stream = {"Stream #1": [kernel(hlo_op, 0, 1, program=(program, 7))]}
    path = folder / "host.xplane.pb"
    path.write_bytes(trace(plane("/device:GPU:0", stream), **programs))
    return path


def _value(value, number):
    if isinstance(value, bytes):
        return 'bytes_value: "' + "".join(f"\\{byte:03o}" for byte in value) + '"'
    if isinstance(value, str):
        return f"ref_value: {number(value)}" if len(value) % 2 else f'str_value: "{value}"'
    return f"{'uint64' if value >= 2**63 else 'int64'}_value: {value}"


def _hlo_proto(text):
    return message_class("HloProto")(hlo_module=proto_of(text)).SerializeToString()
