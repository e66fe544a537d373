import random
import warnings

import pytest
from support.pastes import CHANGES, GLOG, MODULE, prefixed

from hloscope.errors import HloError, HloWarning, ParseError
from hloscope.formats.loading import load, loads
from hloscope.formats.saving import dumps

OTHER = "HloModule other\nENTRY e {\n  ROOT p = f32[] parameter(0)\n}\n"
LONE = "twice {\n  p = f32[] parameter(0)\n  ROOT q = f32[] add(p, p)\n}\n"

each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


@each_change
def test_changed_text_gives_the_same_module(change):
    assert dumps(loads(change(MODULE))) == dumps(loads(MODULE))


@each_change
def test_changed_text_without_a_header_gives_the_same_module(change):
    assert dumps(loads(change(LONE))) == dumps(loads(LONE))


@each_change
def test_errors_point_into_the_text_as_given(change):
    text = change(MODULE.replace("add(%a, %b)", "add(%a, %oops)"))
    with pytest.raises(ParseError, match="oops") as caught:
        loads(text)
    line = text.split("\n" if "\n" in text else "\r")[caught.value.line - 1]
    assert line[caught.value.column - 1 :].lstrip("%").startswith("oops")


@each_change
@pytest.mark.filterwarnings("ignore:left out the HLO")
@pytest.mark.parametrize(
    "end", ["\n\nFunctionNames", "\n  ROOT %sum", "\nENTRY", ") -> f32[4] {", "%plus\n"]
)
def test_text_that_stops_early_is_refused(change, end):
    with pytest.raises(ParseError):
        loads(change(MODULE[: MODULE.index(end)]))


@each_change
def test_two_modules_are_never_reduced_to_one(change):
    text = change(MODULE + OTHER)
    with pytest.raises(ParseError, match=r"2 modules.*--module.*jit_norm.*other"):
        loads(text)
    assert load(text.encode(), module="other").name == "other"
    assert load(text.encode(), module=1).name == "jit_norm"


def test_every_cut_says_so():
    for end in range(len("HloModule "), len(MODULE.rstrip())):
        with pytest.raises(ParseError, match="cut short"):
            loads(MODULE[:end])


def test_a_dump_that_stops_before_its_entry():
    with pytest.raises(ParseError, match="20: the text is cut short: it lacks the ENTRY"):
        loads(MODULE[: MODULE.index("ENTRY")])


def test_text_that_starts_late():
    with pytest.raises(ParseError, match="cut short at its start"):
        loads(GLOG(MODULE[MODULE.index("  %b =") :]))


@pytest.mark.parametrize("change", [str, GLOG, CHANGES["markdown"]])
@pytest.mark.parametrize("before", ["  %zero", "ENTRY"])
@pytest.mark.parametrize("mark", ["...", "\u2026"])
def test_shortened_text(change, before, mark):
    with pytest.raises(ParseError, match="shortened"):
        loads(change(MODULE.replace(before, f"{mark}\n{before}")))


def test_dots_around_a_module_are_prose():
    assert loads(f"...\n{MODULE}...\n").instruction_count == 8


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("ENTRY", "ENTYR"),
        ("ROOT %sum", "ROOTT %sum"),
        ("  %a = ", "  oops %a = "),
        ("  %zero", "  some words\n  %zero"),
        ("  %zero", "+ %unused = f32[] constant(1)\n  %zero"),
        ("%plus (a: f32[],", "%plus a: f32[],"),
        ("HloModule jit_norm,", "HloModule 7,"),
        ("  %b = f32[] parameter(1)\n", "  %b = f32[] parameter(1)\n}\n"),
        ("to_apply=%plus\n}\n", "to_apply=%plus\n}\n  %late = f32[] constant(1)\n"),
    ],
)
def test_damage_is_not_repaired_away(good, bad):
    with pytest.raises(ParseError):
        loads(MODULE.replace(good, bad))


def test_strict_repairs_nothing():
    with pytest.raises(ParseError, match="1:"):
        loads(GLOG(MODULE), strict=True)


def test_comments_stay_comments():
    text = f"Prose\n/*\n{LONE}*/\n{prefixed('// ')(LONE)}{OTHER}"
    assert [each.name for each in loads(text).computations] == ["e"]


def test_statements_over_several_lines_under_a_prefix():
    text = MODULE.replace(", entry_", ",\n  entry_").replace(", dimensions", ",\n    dimensions")
    text = text.replace("add(%a, ", "add(\n%a,\n").replace("f32[], b:", "f32[],\n   b:")
    for pasted in (GLOG(text), CHANGES["double spaced log"](text)):
        assert dumps(loads(pasted)) == dumps(loads(MODULE))


@pytest.mark.parametrize(
    "text",
    [
        "HloModule m\ne\n{\n  ROOT p = f32[] parameter(0)\n}\n",
        "HloModule m ENTRY e {\n  ROOT p = f32[] parameter(0)\n}\n",
        prefixed("// ")(OTHER) + "e {\n  // q = f32[] p()\n  /*0:*/ p = f32[] parameter(0)\n}",
        'e {\n  p = f32[] custom-call(), custom_call_target="t", backend_config="{\n}\n}"\n}\n',
        f'HloModule m, frontend_attributes={{inner="\n{OTHER}"}}\n{LONE}',
    ],
    ids=["lone brace", "header and opener", "comments", "long string", "module in a string"],
)
def test_hand_written_forms_in_a_log(text):
    assert dumps(loads(GLOG(text) + "\ndone")).split() == dumps(loads(text)).split()


def test_execution_threads_survive():
    assert (
        loads("Look:\n" + LONE.rstrip() + ', execution_thread="host" (sic)').entry.thread == "host"
    )


def test_a_module_spread_over_fences():
    text = MODULE.replace("\nENTRY", "```\nand then\n```\nENTRY")
    assert dumps(loads(f"```\n{text}```")) == dumps(loads(MODULE))


def test_modules_without_headers_count_too():
    entry = OTHER.partition("\n")[2]
    with pytest.raises(ParseError, match="2 modules"):
        loads(f"Before:\n{entry}After:\n{entry}")


def test_modules_of_one_name_are_chosen_by_number():
    text = OTHER + OTHER.replace("f32", "s8")
    with pytest.raises(HloError, match="2 modules that match"):
        load(text, module="other")
    assert str(load(text, module="2").entry.root.shape) == "s8[]"


def test_hlo_outside_the_module_is_warned_of():
    with pytest.warns(HloWarning, match="left out the HLO on lines 6 and 8"):
        assert loads(f"{OTHER}I expected:\n{LONE}").name == "other"


def test_a_quoted_part_of_the_module_is_not():
    plus = MODULE[MODULE.index("%plus") : MODULE.index("ENTRY")]
    text = f"{MODULE}This part is odd:\n{plus}Is `%zero = f32[] constant(0)` needed?"
    assert loads(text).instruction_count == 8


def test_one_instruction_in_a_log():
    assert (
        str(loads("E0101 00:00:00.1 1 a.cc:1] bad: %c = f32[] constant(1)").entry.root.opcode)
        == "constant"
    )


def test_instructions_without_a_computation():
    text = "a = f32[] constant(1)\nb = f32[] negate(a)\n"
    assert loads(GLOG(text)).entry.root.operand(0).name == "a"
    with pytest.raises(ParseError, match="need a computation"):
        loads(text, strict=True)


def test_index_comments_that_markdown_rendered():
    assert loads(LONE.replace("add(p, p)", "add(p, /index=1/p)")).instruction_count == 2


def test_mangled_text_gives_a_module_or_an_error():
    chance = random.Random(4)
    texts = [change(MODULE) for change in CHANGES.values()]
    pieces = [*"{}()\"'\\\n`%,\0\x1b\udc80", "HloModule x\n", "ENTRY ", "/*", "\\n", "...", "```"]
    loaded = 0
    for _ in range(600):
        text = chance.choice(texts)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 1, 9, 80]) :]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", HloWarning)
            try:
                loaded += loads(text).instruction_count > 0
            except HloError:
                continue
    assert 0 < loaded < 600


@pytest.mark.parametrize(
    "change",
    [
        lambda text: f"```{text.rstrip()}```",
        lambda text: repr(text.replace("HloModule", "\x1b[1mHloModule\x1b[0m")),
        lambda text: "".join(f"// {line}" for line in text.splitlines(keepends=True)),
    ],
    ids=["fences-on-the-code", "repr-of-colours", "commented-out"],
)
def test_more_ways_to_paste(change):
    assert dumps(loads(change(OTHER))) == dumps(loads(OTHER))


def test_a_second_module_cut_in_its_header_still_counts():
    with pytest.raises(ParseError, match="2 modules"):
        loads(OTHER + "HloModule next, entry")


def test_the_limit_on_strings_inside_strings():
    deepest = repr(repr(repr(repr(MODULE))))
    assert loads(deepest).name == "jit_norm"
    with pytest.raises(ParseError, match="strings that nest over 4 deep"):
        loads(repr(deepest))
