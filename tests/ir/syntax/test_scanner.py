"""The scanner sees the text through a window, whose edges must never show."""

import random
import re

import pytest

import hloscope
from hloscope.ir.syntax.scanner import END, WINDOW, Scanner

LINES = """  /* a (comment */ %x.1 = (f32[8]{0}, s32[]) parameter(0), metadata={op_name="é}\\"("}
  ROOT %long-name_2 = f32[8]{0} get-tuple-element(%x.1), index=0, frontend_attributes={a="…"} // ü
}"""


def test_a_module_reads_the_same_wherever_a_window_ends():
    head = "HloModule m\nENTRY main {\n"
    expected = hloscope.dumps(hloscope.loads(head + LINES, strict=True))
    for offset in range(len(LINES) + 1):
        text = head + " " * (WINDOW - len(head) - offset) + LINES
        assert hloscope.dumps(hloscope.loads(text, strict=True)) == expected, offset


def test_codes_and_words_are_right_in_any_order_of_asking():
    rng = random.Random(0)
    pieces = ["a", "b.1", " ", "?", "é", "…", "\udc80", "\n", "w" * (WINDOW + 9)]
    text = "".join(rng.choices(pieces, [900] * 8 + [1], k=30_000))
    scanner, word = Scanner(text), re.compile(r"[\w.-]*", re.ASCII)
    for position in [*rng.sample(range(len(text)), 300), len(text) - 1]:
        assert scanner.at(position) == min(ord(text[position]), 128)
        assert scanner.word_end(position) == word.match(text, position).end()
    assert scanner.at(len(text)) == END


def test_a_character_beyond_ascii_is_not_taken_for_a_question_mark():
    with pytest.raises(hloscope.ParseError, match="found 'é'"):
        hloscope.parse_shape("f32[é]")
