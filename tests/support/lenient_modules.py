"""Seeded random modules that only the lenient reader accepts, or that have shape errors.

Each function takes the text of a valid module, with one instruction on each line, and a
`random.Random`. It applies a few kinds of change, each to a random share of the lines, so that
no kind hides the others by making every pass refuse.
"""

import re
import warnings

from hloscope.errors import HloWarning
from hloscope.formats.text.parser import parse_module

_HELPER = "%new_helper {\n  ROOT %new_helper_result = s32[] constant(0)\n}\n"
_END = "$"

# What a line must match, what to replace in it, and with what. `#` becomes the line's number.
_NEWER_SYNTAX = [
    (" = ", r", metadata=\{.*?\}|$", ', metadata={op_name="b" new_field=1}'),
    (" = ", r", metadata=\{.*?\}", ""),
    (" = ", _END, ", new_attribute=tag#."),
    (" = ", _END, ", new_callee=%new_helper"),
    (" = ", _END, ", new_callees={%new_helper, %new_helper}"),
    (" = ", _END, ", frontend_attributes={new_key=[1]}"),
    (" = ", r", sharding=\{replicated\}|$", ", sharding={new_kind}"),
    (" = ", r", sharding=\{replicated\}|$", ", sharding={replicated metadata={new_field=1}}"),
    (" = ", r" (add|xor|copy|call|reduce)\(", " new-opcode("),
    (r" parameter\(", _END, ", parameter_replication={new_flag}"),
    (r" fusion\(", "kind=kLoop", "kind=kNew"),
    (r" fusion\(", ", kind=kLoop", ""),
    (r" fusion\(", _END, ", output_to_operand_aliasing={new_alias}"),
    (r" compare\(", r"direction=\w+", "direction=NEW"),
    (r" while\(", _END, ", backend_config=new_config"),
    (r" domain\(", "entry={maximal", "entry={new_kind"),
    (r" domain\(", 'kind="sharding"', 'kind="new_kind"'),
    (r" custom-call\(", _END, ", api_version=API_VERSION_NEW"),
]
_NEWER_HEADERS = [
    "new_header_attribute={1}",
    "input_output_alias={ {}: (0, {}, new-alias) }",
    "frontend_attributes={new_key=[1]}",
]
_SHAPE_ERRORS = [
    (r" fusion\(", r"fusion\(([^,)]+)([^)]*)\)", r"fusion(\1\2, \1)"),
    (r"= \S+ (copy|opt-barrier)\(", r"(copy|opt-barrier)\(", "bitcast("),
    (" = ", r"f32\[4\]", "bf16[4]"),
    (r" (call|domain|while|parameter)\(", r"f32\[4\]", "bf16[4]"),
]
# Dead instructions for the entry. The last has an error that XLA's verifier does not overlook.
_BAD_INSTRUCTIONS = [
    "%bad = (s32[]) bitcast(%bad_input)",
    "%bad = s32[2] while(%bad_input), condition=%bad_condition, body=%bad_body",
    "%bad = (s32[2]) tuple(%bad_input)",
]
_BAD_LOOP = """%bad_condition {
  %bad_state = s32[] parameter(0)
  ROOT %bad_test = pred[] constant(false)
}
%bad_body {
  %bad_old = s32[] parameter(0)
  ROOT %bad_new = s32[2] broadcast(%bad_old), dimensions={}
}
"""


def with_newer_syntax(text, chance):
    """Add fields, attributes, opcodes, enum values and names that hloscope does not know."""
    header, _, body = text.partition("\n")
    if chance.random() < 0.3:
        header += f", {chance.choice(_NEWER_HEADERS)}"
    names = re.findall(r"^  %(\S+) = ", body, re.MULTILINE)
    for number, name in enumerate(chance.sample(names, len(names) // 10)):
        body = re.sub(rf"%{re.escape(name)}\b(?![.\d])", f"%__reserved{number}", body)
    body = _changed(body, chance.sample(_NEWER_SYNTAX, 4), chance)
    return f"{header}\n{_HELPER}{body}"


def with_shape_errors(text, chance):
    """Add the disagreements of shape that XLA's parser accepts. Its verifier overlooks most."""
    header, _, body = text.replace("s32[4]", "f32[4]").replace("s32[2]", "f32[2]").partition("\n")
    body = re.sub(r" \(.*\) -> .* \{$", " {", body, flags=re.MULTILINE)  # the signatures
    body = _changed(body, chance.sample(_SHAPE_ERRORS, 2), chance)
    if chance.random() < 0.2:
        lines = f"\n  %bad_input = s32[] constant(0)\n  {chance.choice(_BAD_INSTRUCTIONS)}"
        body = _BAD_LOOP + re.sub(r"^ENTRY .*", lambda m: m[0] + lines, body, flags=re.MULTILINE)
    return f"{header}\n{body}"


def _changed(text, changes, chance):
    lines = text.splitlines()
    for condition, old, new in changes:
        share = chance.choice([0.02, 0.1, 0.5]) if condition == " = " else 0.5
        key = re.match(r", \w+=", new)
        for number, line in enumerate(lines):
            if re.search(condition, line) and chance.random() < share:
                changed = re.sub(old, new.replace("#", str(number)), line, count=1)
                if key is None or changed.count(key[0]) == 1:
                    lines[number] = changed
    return "\n".join(lines)


def read_leniently(text):
    """Parse `text` without the warnings about unknown syntax."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HloWarning)
        return parse_module(text)
