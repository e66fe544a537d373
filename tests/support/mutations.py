"""Seeded damage: to any bytes or text, and to protos, JSON and HLO so that they stay readable."""

import copy
import json
import re
from functools import lru_cache

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from support.attribute_values import DECODED

from hloscope.ir.opcodes import CALLEE_LISTS, OPCODES, VARIADIC, opcode_named

_TOKEN = re.compile(r"[\w.\-]+|\s+|.", re.DOTALL)
_NUMBERS = [
    *map(str, [0, 1, 2, 3, 7, -1, -2, 255, 10**6, 2**31, 2**32, 2**62, 2**63 - 1, 2**63, 2**64]),
    *[str(-(2**63)), "9" * 30, "9" * 5000, "00", "1e400", "\u0663", "\xb2"],
]
_STRAYS = [
    *"{}[]()<>,:=?%#*'\"\\ \t\n\r\0\x1b\x85\xa0\u2028\ufeff\udcff\U0001f600",
    *["/*", "*/", "//", "->", "<=", "...", "{...}", "\\x", "\\777", "\\ud800", "&#", "```", "nan"],
    *["ROOT ", "ENTRY ", "HloModule ", "FileNames\n", "StackFrames\n", "f32[]", "()", "{}"],
    *_NUMBERS,
]
_INTEGERS = [0, 0, 1, 2, 3, 7, 255, 10**6, 2**31, 2**32, 2**62, 2**63 - 1, -1, -2, -(2**63)]
_JSON_VALUES = [
    *[*_INTEGERS, 2**255, 10**400, 1.5, float("inf"), None, True, [], [[]], {}, {"while": 1}],
    *["", "\x1b[2J", "\ud800", "cpu", "tpu", "exact", "assignment", "estimate", "uncompiled"],
    *[{"flops": {}}, {"flops": {"while": 0}}, {"peak_bytes": {"buffers": 2}}, {"novel": {"a": 1}}],
]
_VARINT, _DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_SHAPES = [
    *["f32[]", "s32[]", "pred[]", "token[]", "opaque[]", "()", "(())", "f32[0]", "f32[8]", "s4[3]"],
    *["f32[?]", "f32[<=8]", "f32[8]{0:S(5)}", "f32[2,3]{0,1:T(8,128)}", "b(f32[8])", "(f32[8])"],
    *["(f32[], f32[])", "((f32[8]), f32[8], s32[])", "(s32[], (f32[8], token[]))", "u8[8]{0:T(0)}"],
    *[
        f"f32[{2**31},{2**31}]",
        f"f32[{','.join(['999999999'] * 500)}]",
        f"c128[{2**63 - 1}]",
        "f32[8]{0:T(*,2)E(0)L(0)}",
    ],
]
_ARRAY = "f32[4096,4096]"
_PAIR = f"({_ARRAY}, {_ARRAY})"
_OPCODES = [*OPCODES, "brand-new", "new-start", "new-done", "add-start", "call-start", "call-done"]
_CALLEE_KEYS = ["to_apply", "calls", "body", "condition", "select", "true_computation", "novel"]
_ATTRIBUTES = [
    *(f"{key}={text}" for key, text, _ in DECODED),
    *["novel=1", "sharding={maximal device=1}", "sharding={{replicated}, {manual}}"],
    *["sharding={devices=[2,2]<=[4]}", "replica_groups=[2,2]<=[4]", "replica_groups={{0,1},{2}}"],
    *["output_to_operand_aliasing={{}: (0, {})}", "output_to_operand_aliasing={{1}: (1, {0})}"],
    *["custom_call_has_side_effect=true", 'async_execution_thread="host"', "channel_id=1"],
    'backend_config={"known_trip_count":{"n":"7"}}',
    'metadata={op_name="jit(f)/a/b" source_file="f.py" source_line=3 stack_frame_id=1}',
]
_HEADERS = [
    *["is_scheduled=true", "num_partitions=4", "replica_count=2", "buffer_donor={ (0, {}) }"],
    *["input_output_alias={ {}: (0, {}, may-alias) }", "input_output_alias={ {1}: (0, {1}) }"],
]
_PARTS = {
    "number": re.compile(r"(?<![\w.])(\d+)"),
    "shape": re.compile(r"\b(\w+\[[\d,]*\](?:\{[\d,]*\})?)"),
    "result": re.compile(r" = (\(.*\)|\S+) [\w\-]+\("),
    "opcode": re.compile(r"[\])}] ([a-z][\w\-]*)\("),
    "operands": re.compile(r"[\])}] (?!parameter|constant)[a-z][\w\-]*\(([^()]*)\)"),
    "operand": re.compile(r"(?:\w\(|, )(%?[a-zA-Z_][\w.\-]*)(?=[,)])"),
    "instruction": re.compile(r"(%?[\w.\-]+) = "),
    "computation": re.compile(r"^(%?[\w.\-]+) .*\{$", re.MULTILINE),
    "callee": re.compile(
        r"(?:apply|calls|body|condition|computation|computations)=\{?(%?[\w.\-]+)"
    ),
    "attribute": re.compile(r'(, \w+=(?:\{[^=\n]*\}|"[^"]*"|[\w.%\-]+))'),
    "value": re.compile(r', \w+=(\{[^=\n]*\}|"[^"]*"|[\w.%\-]+)'),
    "end": re.compile(r" = .*()$", re.MULTILINE),
    "header": re.compile(r"^HloModule .*()$", re.MULTILINE),
    "root": re.compile(r"(ROOT )"),
}


def damage_bytes(data, rng):
    """A byte changed, a run of bytes dropped or repeated, or the end cut off."""
    at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 8, 64])
    head, span, tail = data[:at], data[at : at + length], data[at + length :]
    if rng.random() < 0.05:
        return head
    flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in span[:1]) + span[1:]
    filled = rng.choice([b"\0", b"\xff", b"\x7f", b"7"]) * length
    return (
        head + rng.choice([flipped, flipped, rng.randbytes(length), filled, b"", span * 2]) + tail
    )


def damage_message(data, rng):
    """A field of a proto, at any depth, dropped, repeated or changed. The lengths stay right."""
    fields = list(_fields(data))
    if not fields:
        return damage_bytes(data, rng)
    (at,) = rng.choices(range(len(fields)), [len(encoded) for _, _, _, encoded in fields])
    number, kind, value, encoded = fields[at]
    choice = rng.random()
    if choice < (0.1 if len(encoded) < 200 else 0.02):
        new = rng.choice([b"", b"", encoded * 2, _field(rng.randint(1, 100), kind, value)])
    elif kind != _DELIMITED:
        new = _field(number, kind, rng.choice([value + 1, value - 1, *rng.sample(_INTEGERS, 2)]))
    elif value.isascii() and value.decode().isprintable():
        new = _field(number, kind, _other_string(value.decode(), rng).encode(errors="replace"))
    else:
        new = _field(number, kind, damage_message(value, rng))
    return b"".join(new if n == at else each[3] for n, each in enumerate(fields))


def _other_string(text, rng):
    return rng.choice(_OPCODES) if text in OPCODES else damage_text(text, rng)


@lru_cache(maxsize=20_000)
def _fields(data):
    """The number, wire type, value and bytes of each field, or nothing if this is no message."""
    try:
        found = [
            (f.field_number, f.wire_type, f.data) for f in UnknownFieldSet(Empty.FromString(data))
        ]
    except DecodeError:
        return ()
    is_plain = all(isinstance(value, int | bytes) for _, _, value in found)
    return tuple((*each, _field(*each)) for each in found) if is_plain else ()


def _field(number, kind, value):
    tag = _varint(number << 3 | kind)
    if kind == _DELIMITED:
        return tag + _varint(len(value)) + value
    if kind == _VARINT:
        return tag + _varint(value % 2**64)
    return tag + (value % 2**64).to_bytes(8, "little")[: _FIXED_SIZES[kind]]


def _varint(number):
    *low, high = (number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7))
    return bytes([*(each | 0x80 for each in low), high])


def damage_json(text, rng):
    """A value, at any depth, dropped or exchanged for another."""
    parents = [json.loads(text)]
    places = []
    for parent in parents:
        keys = parent if isinstance(parent, dict) else range(len(parent))
        places += [(parent, key) for key in keys]
        parents += [parent[key] for key in keys if isinstance(parent[key], dict | list)]
    (parent, key), (other, other_key) = rng.choices(places, k=2)
    if rng.random() < 0.15:
        del parent[key]
    else:
        alike = [each for each in _JSON_VALUES if type(each) is type(parent[key])]
        values = rng.choice([alike, alike, _JSON_VALUES, [other[other_key]]])
        parent[key] = copy.deepcopy(rng.choice(values))
    return json.dumps(parents[0])


def damage_text(text, rng):
    """A token, a line or a run of characters dropped, repeated, moved or replaced."""
    kind = rng.random()
    if kind < 0.15:
        return _replaced(text, "number", rng.choice(_NUMBERS), rng)
    at = rng.randrange(len(text) + 1)
    if kind < 0.2:
        return rng.choice([text[:at], text[at:], text[:at] + text[rng.randint(0, len(text)) :]])
    if kind < 0.35:
        lines = text.split("\n")
        line = lines.pop(rng.randrange(len(lines)))
        for _ in range(rng.randrange(3)):
            lines.insert(rng.randint(0, len(lines)), line)
        return "\n".join(lines)
    token, other = _token_at(text, at), _token_at(text, rng.randrange(len(text) + 1))
    stray = rng.choice(_STRAYS)
    new = rng.choice(["", stray, stray, stray + token, other, token * 2, stray[:4] * 120])
    return text[:at] + new + text[at + len(token) :]


def damage_structure(text, rng):
    """One part of an instruction exchanged for another of its kind."""

    def some(part):
        start, end = rng.choice(_spans(text, part) or [(0, 0)])
        return text[start:end]

    def names(part):
        return ", ".join(some(part) for _ in range(rng.randrange(4)))

    part, make = rng.choice(
        [
            ("number", lambda: rng.choice(_NUMBERS)),
            ("number", lambda: str(rng.randrange(4))),
            ("shape", lambda: rng.choice([*_SHAPES, some("shape")])),
            ("result", lambda: rng.choice([rng.choice(_SHAPES), some("result")])),
            ("opcode", lambda: rng.choice(_OPCODES)),
            ("opcode", lambda: rng.choice(_OPCODES)),
            ("operands", lambda: names("operand")),
            ("operand", lambda: some("instruction")),
            ("callee", lambda: some("computation")),
            ("attribute", lambda: rng.choice(["", some("attribute")])),
            ("value", lambda: rng.choice([some("value"), damage_text(some("value"), rng)])),
            ("end", lambda: f", {rng.choice(_ATTRIBUTES)}"),
            ("end", lambda: f", {damage_text(rng.choice(_ATTRIBUTES), rng)}"),
            ("end", lambda: f", {rng.choice(_CALLEE_KEYS)}={some('computation')}"),
            ("end", lambda: f", called_computations={{{names('computation')}}}"),
            ("end", lambda: f", control-predecessors={{{some('instruction')}}}"),
            ("header", lambda: f", {rng.choice(_HEADERS)}"),
            ("root", lambda: ""),
        ]
    )
    return _replaced(text, part, make(), rng)


def misused_opcode(rng):
    """A module around one instruction whose opcode, operands, shape and attributes are random."""
    name = rng.choice(_OPCODES)
    opcode = opcode_named(name)
    count = rng.randrange(4) if opcode.arity == VARIADIC else opcode.arity
    operands = ", ".join(rng.choice("xxxxpt") for _ in range(count))
    shape = rng.choice([_ARRAY] * 12 + [_PAIR] * 6 + [f"({_PAIR}, {_ARRAY})"] * 3 + _SHAPES)
    callee = rng.choice(["same", "plus"])
    keys = [*opcode.callee_attributes, *rng.sample(_CALLEE_KEYS, rng.random() < 0.3)]
    pairs = [f"{key}={{{callee}}}" if key in CALLEE_LISTS else f"{key}={callee}" for key in keys]
    pairs += rng.sample(_ATTRIBUTES, rng.randrange(2))
    site = rng.choice(["call(x, p, t), to_apply", "fusion(x, p, t), kind=kLoop, calls"])
    inputs = f"x = {_ARRAY} parameter(0)\np = {_PAIR} parameter(1)\nt = token[] parameter(2)"
    misuse = ", ".join([f"odd = {shape} {name}({operands})", *pairs])
    body = f"{inputs}\n{misuse}\n" + rng.choice(["", f"copied = {shape} copy(odd)"])
    if rng.random() < 0.5:
        body += f"\n}}\nmain {{\n{inputs}\nsite = {shape} {site}=inner"
    return (
        f"HloModule misuse, {rng.choice(_HEADERS[:1] * 4 + _HEADERS)}\n"
        f"same {{ a = {_ARRAY} parameter(0) }}\n"
        "plus { b = f32[] parameter(0) c = f32[] parameter(1) d = f32[] add(b, c) }\n"
        f"inner {{\n{body}\n}}\n"
    )


def repeatedly(damage, content, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 2, 4])):
        content = damage(content, rng)
    return content


def _token_at(text, at):
    match = _TOKEN.match(text, at)
    return match[0] if match else ""


@lru_cache(maxsize=50_000)
def _spans(text, part):
    return [match.span(1) for match in _PARTS[part].finditer(text)]


def _replaced(text, part, new, rng):
    start, end = rng.choice(_spans(text, part) or [(len(text), len(text))])
    return text[:start] + new + text[end:]
