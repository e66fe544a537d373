"""Making HLO protos with jaxlib, and comparing a module from a proto with one from text."""

import json

from jaxlib import _hlo

from hloscope.formats.proto.schema import message_class
from hloscope.formats.text.parser import parse_module

# XLA keeps these in a module's configuration, which is not part of its proto.
ONLY_IN_TEXT = (
    "alias_passthrough_params",
    "allow_spmd_sharding_propagation_to_output",
    "allow_spmd_sharding_propagation_to_parameters",
)


def proto_of(text):
    return _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()


def message_of(text):
    """The proto as a message, for a test to damage."""
    return message_class("HloModuleProto").FromString(proto_of(text))


def reprinted(text):
    """The module as XLA prints it, with every constant."""
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    return parse_module(_hlo.hlo_module_from_text(text).to_string(options))


def differences(from_proto, from_text):
    """What the text says and the proto does not. Whatever text can leave out is passed over."""
    found = [
        f"header {key}"
        for key in {*from_text.attributes, *from_proto.attributes}.difference(ONLY_IN_TEXT)
        if from_proto.attributes.text(key) != from_text.attributes.text(key)
    ]
    if _outline(from_proto) != _outline(from_text):
        found.append("name, entry or is_scheduled")
    for computation in from_text.computations:
        if computation.name.startswith("async_wrapped"):  # the shorthand has no names for these
            continue
        written = _written(computation)
        twins = _written(from_proto.computation(computation.name))
        if [each.name for each in written] != [each.name for each in twins]:
            found.append(f"the instructions of {computation.name}")
            continue
        for instruction, twin in zip(written, twins, strict=True):
            expected, actual = _facts(instruction), _facts(twin)
            if instruction.literal == "{...}":
                actual["literal"] = "{...}"
            found += [f"{twin.name} {key}" for key in expected if expected[key] != actual[key]]
    return found


def _outline(module):
    return module.name, module.entry.name, module.is_scheduled


def _written(computation):
    """Dumps write `%tuple#1` in place of a get-tuple-element."""
    return [each for each in computation.instructions if each.opcode != "get-tuple-element"]


def _reference(instruction):
    if instruction.opcode == "get-tuple-element":
        return f"{_reference(instruction.operands[0])}#{instruction.tuple_index}"
    return instruction.name


def _comparable(key, text):
    """Some of XLA's printers sort the keys of a backend_config."""
    return json.loads(text) if key == "backend_config" and text.startswith('{"') else text


def _facts(instruction):
    attributes = instruction.attributes
    source = instruction.source
    is_async = str(instruction.opcode).startswith("async-")
    return {
        "opcode": instruction.opcode,
        "shape": instruction.shape,
        "root": _reference(instruction.parent.root),
        "number": instruction.parameter_number,
        "thread": instruction.parent.thread,
        "operands": [_reference(operand) for operand in instruction.operands],
        "predecessors": [_reference(each) for each in instruction.control_predecessors],
        "callees": [
            callee.root.opcode if is_async else callee.name
            for callee in instruction.called_computations
        ],
        "attributes": [(key, _comparable(key, attributes.text(key))) for key in attributes],
        "literal": instruction.literal,
        "op_name": instruction.metadata.op_name,
        "source": source and (source.file, source.line),
    }
