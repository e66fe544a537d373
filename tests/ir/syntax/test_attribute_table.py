import random

import pytest
from support.attribute_values import DECODED, STRUCTURED, damaged

from hloscope.ir.opcodes import OPCODES, opcode_named
from hloscope.ir.syntax.attribute_table import COMMON, decode, keys_of, required, takes
from hloscope.ir.syntax.scanner import TextError

TEXTS = [(key, text) for key, text, _ in DECODED] + STRUCTURED


@pytest.mark.parametrize(("key", "text", "value"), DECODED)
def test_decodes(key, text, value):
    assert decode(key, text) == value


@pytest.mark.parametrize(
    ("key", "text", "cause", "offset"),
    [
        ("index", "1 2", "nothing more", 2),
        ("index", "-9223372036854775809", "64 bits", 0),
        ("cross_program_prefetch_index", "2147483648", "32 bits", 0),
        ("epsilon", "1e39", "range for f32", 0),
        ("dimensions", "{1,}", "an integer", 3),
        ("kind", "kloop", "kLoop, kInput", 0),
        ("api_version", "API_VERSION_UNSPECIFIED", "API_VERSION_ORIGINAL", 0),
        ("slice", "{[0:1], [2]}", "start:limit", 8),
        ("padding", "0_0x1", "low and high", 4),
        ("padding", "0_0_-1", "negative", 0),
        ("window", "{size=1x1 stride=2}", "stride has 1 dimensions", 0),
        ("window", "{size=1 size=1}", "twice", 8),
        ("window", "{size=1, stride=1}", "name=value", 7),
        ("dim_labels", "b00f_01io->b01f", "twice", 0),
        ("dim_labels", "b1f_0io->b0f", "skips", 0),
        ("dim_labels", "b0f_01io->b0f", "same spatial", 0),
        ("source_target_pairs", "{{0,1},{2}}", "a pair", 7),
        ("input_output_alias", "{{}: (0, {}, alias)}", "may-alias", 13),
        ("backend_config", '{"a":{}', "never closed", 0),
        ("frontend_attributes", "{a=1}", "quoted string", 3),
        ("result_accuracy", "{}", "either", 0),
        ("domain", '{kind="sharding", entry={replicated}}', "an exit", 0),
        ("literal", "(" * 5000, "nest", 100),
    ],
)
def test_refuses_and_points_at_the_error(key, text, cause, offset):
    with pytest.raises(TextError, match=cause) as caught:
        decode(key, text)
    assert caught.value.offset == offset


def test_an_unknown_key_decodes_to_its_text():
    assert decode("novelty", "{1, x") == "{1, x"


def test_keys_depend_on_the_opcode():
    assert takes(OPCODES["sort"], "is_stable")
    assert not takes(OPCODES["add"], "is_stable")
    assert takes(None, "num_partitions")
    assert not takes(None, "sharding")
    assert keys_of(opcode_named("novelty")) == COMMON
    assert required(OPCODES["sort"]) == ("dimensions",)


def test_every_key_has_a_grammar():
    for key in {key for opcode in [None, *OPCODES.values()] for key in keys_of(opcode)}:
        with pytest.raises(TextError):
            decode(key, "@")


def test_mappings_are_read_only():
    with pytest.raises(TypeError):
        decode("frontend_attributes", '{a="1"}')["a"] = "2"


@pytest.mark.parametrize(("key", "text"), TEXTS)
def test_damage_gives_a_value_or_a_text_error(key, text):
    decode(key, text)
    chance = random.Random(text)
    offsets = []
    for bad in [damaged(text, chance) for _ in range(150)] + [text[:n] for n in range(len(text))]:
        try:
            decode(key, bad)
        except TextError as error:
            offsets.append((error.offset, len(bad)))
    assert offsets
    assert all(0 <= offset <= length for offset, length in offsets)
