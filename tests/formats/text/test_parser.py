import gc

import pytest
from support.samples import CALLS

from hloscope import HloError, HloWarning, ParseError, loads, verify
from hloscope.formats.text.parser import parse_module
from hloscope.formats.text.printer import print_module

ADD = "add { a = f32[] parameter(0) b = f32[] parameter(1) c = f32[] add(a, b) }\n"


def main_of(*lines, strict=True):
    body = "\n".join(["x = f32[4] parameter(0)", *lines])
    return parse_module(f"{ADD}main {{\n{body}\n}}", strict=strict, file="m.hlo")


def names(items):
    return [item.name for item in items]


def test_without_header_entry_or_root_the_last_ones_count():
    module = main_of("y = f32[4] negate(x)")
    assert (module.name, module.entry.name, module.entry.root.name) == ("module_main", "main", "y")


def test_names_are_made_unique_as_in_xla():
    module = main_of("a = f32[4] abs(x)", "a.1 = f32[4] abs(a)", "z.007 = f32[4] abs(a.1)")
    assert names(module.entry.instructions) == ["x", "a.1", "a.2", "z.7"]


def test_inline_instructions_and_computations():
    module = main_of("y = f32[4] call(f32[4] abs(x)), to_apply={ p = f32[4] parameter(0) }")
    assert names(module.entry.instructions) == ["x", "abs.anon", "y"]
    assert names(module.computations) == ["add", "_", "main"]


def test_a_lone_instruction_gets_parameters():
    module = parse_module("%sum = f32[2] add(f32[2] %left, f32[2] %right)")
    assert names(module.entry.parameters) == ["left", "right"]


def test_compact_elements_are_shared_and_named_last():
    module = main_of(
        "t = ((f32[4]), f32[4]) parameter(1)",
        "y = f32[4] add(%t#1, %t#0#0)",
        "t_1 = f32[4] add(y, t#1)",
    )
    assert names(module.entry.instructions) == ["x", "t", "t_1.1", "t_0", "t_0_0", "y", "t_1"]
    assert names(module.instruction("t_1.1").users) == ["y", "t_1"]


def test_callees_are_in_xlas_order_whatever_the_text():
    text = CALLS.replace("s32[]", "pred[]").replace(
        "branch_computations={double, double}", "false_computation=flip, true_computation=double"
    )
    assert names(parse_module(text).instruction("either").called_computations) == ["double", "flip"]


def test_async_shorthand_makes_a_computation_on_its_thread():
    module = main_of(
        's = ((f32[4]), f32[4]) map-start(x), to_apply=add, async_execution_thread="side"',
        "d = f32[4] map-done(s)",
        strict=False,
    )
    start = module.instruction("s")
    (wrapper,) = start.called_computations
    assert (start.opcode, module.entry.root.opcode) == ("async-start", "async-done")
    assert names(wrapper.instructions) == ["async_param", "map"]
    assert [each.thread for each in module.computations] == ["side", "side", "main"]


GATHER_TWO = [
    "g = ((f32[4], f32[4]), (f32[8], f32[8])) all-gather-start(x, x), dimensions={0}",
    "h = (f32[8], f32[8]) all-gather-done(g)",
]


def test_a_native_start_with_the_generic_shape_is_an_async_start():
    reduce = [
        "s = ((f32[4]), f32[4]) all-reduce-start(x), to_apply=add",
        "d = f32[4] all-reduce-done(s)",
    ]
    module = main_of(*GATHER_TWO, *reduce)
    assert [str(each.opcode) for each in module.entry.instructions[1:]] == [
        "async-start",
        "async-done",
    ] * 2
    assert module.instruction("s").called_computations[0].root.opcode == "all-reduce"


def test_a_shape_that_fits_both_is_native_without_other_evidence():
    assert main_of(*GATHER_TWO).instruction("g").opcode == "all-gather-start"


def test_unknowns_are_kept_warned_about_once_and_assumed_the_worst():
    lines = [
        'y = f32[4] warp(x), using={%add, "add"}',
        "z = f32[4] abs(y), fast=1",
        "w = f32[4] abs(z), fast=2",
    ]
    with pytest.warns(HloWarning, match="m.hlo:4: .*opcode 'warp' and attribute 'fast'") as caught:
        module = main_of(*lines, strict=False)
    assert len(caught) == 1
    assert names(module.instruction("y").called_computations) == ["add"]
    assert module.instruction("y").has_side_effect
    assert module.instruction("z").has_side_effect
    assert 'warp(%x), using={%add, "add"}' in print_module(module)


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ("y = f32[4] abs(xx)", 16, "%xx is not defined in %main before this use. Did you mean %x"),
        ("y = f32[4] abs(s32[4] x)", 23, r"%x is f32\[4\], not s32\[4\]"),
        ("y = f32[4] add(x)", 1, "%y has 1 operand, but add takes 2"),
        ("y = f32[4] call(x)", 1, "%y calls 0 computations"),
        ("y = f32[4] call(x), to_apply=ad", 30, "%ad is not defined.*Did you mean %add"),
        ("y = f32[4] abs(x#0)", 17, "%x, which is not a tuple"),
        ("x = f32[4] abs(x)", 1, "%x is defined twice"),
        ("y = f32[4] parameter(0)", 22, "%x is already parameter 0"),
        ("y = f99[4] abs(x)", 5, "expected a shape, found 'f99'"),
        ("y = f32[4] abs(x), metadata={}, metadata={}", 33, "given twice"),
        ("y = f32[4] reverse(x), dimensions={0}, dimensions={0}", 40, "given twice"),
        ('y = f32[4] abs(x), metadata={op_name="a}', 38, "never closed"),
        ("y = f32[4] async-done(x)", 1, "needs an async-start"),
        ("...", 1, "looks shortened"),
        ("y = " + "f32[4] abs(" * 60 + "x" + ")" * 60, 566, "at most 50 deep"),
    ],
)
@pytest.mark.parametrize("strict", [False, True])
def test_broken_structure_is_refused_with_its_place(line, column, cause, strict):
    with pytest.raises(ParseError, match=cause) as caught:
        main_of(line, strict=strict)
    assert str(caught.value).startswith(f"m.hlo:4:{column}: ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("y = f32[4] abz(x)", "'abz' is not an opcode. Did you mean abs"),
        ("y = f32[4] abs(x), shardng={replicated}", "Did you mean sharding"),
        ("y = f32[4] reverse(x), dimensions={a}", "4:36: cannot read dimensions"),
        ("y = f32[4] reverse(x)", "needs the attribute 'dimensions'"),
        ("y = s8[] constant(300)", "4:19: "),
        ("y = f32[4] abs(x), metadata={op_nam=1}", "no field 'op_nam'"),
    ],
)
@pytest.mark.filterwarnings("ignore::hloscope.HloWarning")
def test_only_strict_reading_checks_values(line, cause):
    assert main_of(line, strict=False).entry.root.name == "y"
    with pytest.raises(ParseError, match=cause):
        main_of(line)


def test_text_cut_anywhere_inside_a_computation_is_refused():
    for length in range(CALLS.index("ENTRY") + 1, len(CALLS) - 1):
        with pytest.raises(ParseError):
            parse_module(CALLS[:length])


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(ParseError):
            parse_module(CALLS + "}")
        assert gc.isenabled() is enabled
    finally:
        gc.enable()


def test_an_update_binds_the_operands_and_result_that_its_start_left_open():
    module = main_of(
        "p = f32[] parameter(1)",
        "s = ((), ()) call-start(), to_apply=add",
        "u = ((f32[], f32[]), ()) call-update(s, p, p)",
        "d = f32[] call-done(u)",
    )
    wrapped = module.instruction("call")
    assert (len(wrapped.operands), str(wrapped.shape)) == (2, "f32[]")
    verify(module)


def test_a_chain_that_is_never_bound_loads_but_does_not_verify():
    module = main_of("s = ((), f32[]) call-start(), to_apply=add")
    with pytest.raises(HloError, match="%s passes 0 arguments to %add"):
        verify(module)


def test_select_keeps_the_packing_of_what_it_selects():
    module = main_of(
        "a = s4[4]{0:E(4)} parameter(1)", "c = pred[4] parameter(2)", "y = select(c, a, a)"
    )
    assert str(module.entry.root.shape) == "s4[4]{0:E(4)}"


def test_reserved_names():
    text = "__inference_f { s2 = f32[] constant(0)  t = (f32[]) tuple(%s2,) }"
    assert parse_module(text).entry.name == "a_inference_f"
    with pytest.raises(ParseError, match="to be named s2"):
        parse_module(text, strict=True)


def test_short_lines_cannot_stand_for_millions_of_tuple_elements():
    doubled = [f"t{n + 1} = tuple(t{n}, t{n})" for n in range(13)]
    copies = [f"c{n} = copy(t13)" for n in range(100)]
    lines = ["ENTRY main {", "t0 = f32[] parameter(0)", *doubled, *copies, "}"]
    assert loads("\n".join([*lines[:20], "}"])).entry.root.shape.node_count == 16_383
    with pytest.raises(ParseError, match="over 1,000,000 tuple elements"):
        loads("\n".join(lines))
