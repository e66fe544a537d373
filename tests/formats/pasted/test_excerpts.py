import pytest
from support.excerpts import FORMS, LINES
from support.pastes import CHANGES, MODULE

import hloscope
from hloscope import HloError, ParseError, dumps, loads
from hloscope.ir.partial import is_stand_in, knows_entry, partial_note
from hloscope.ir.verify import verify
from hloscope.ir.walks import all_instructions


def valid(text, **options):
    module = loads(text, **options)
    hloscope.verify(module)
    verify(module, semantics=True)
    assert module.is_partial
    assert dumps(loads(dumps(module), strict=True)) == dumps(module)
    return module


def real(module):
    kept = (each for each in all_instructions(module) if not is_stand_in(each))
    return [each.name for each in kept if each.parameter_number is None]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_lines_in_any_form_give_the_same_module(form):
    assert dumps(valid(form(LINES))) == dumps(loads(LINES))


@pytest.mark.parametrize("name", ["crlf", "markdown", "repr", "notebook"])
def test_lines_as_they_get_pasted(name):
    assert dumps(loads(CHANGES[name](LINES))) == dumps(loads(LINES))


def test_absent_operands_are_parameters_and_absent_callees_do_anything():
    module = valid(LINES)
    assert real(module) == ["narrow", "whole", "summed"]
    assert [(each.name, str(each.shape)) for each in module.entry.parameters] == [
        ("w", "f32[64,16]{1,0}")
    ]
    stub = module.computation("plus")
    assert stub.root.has_side_effect
    assert stub.root.operands == tuple(stub.parameters)
    assert "%w" in partial_note(module)
    assert "%plus" in partial_note(module)


def test_strict_repairs_nothing():
    for text in (LINES, MODULE[:-30]):
        with pytest.raises(ParseError) as caught:
            loads(text, strict=True, partial=True)
        assert "--partial" not in str(caught.value)


PAD = "%pad = f64[30]{0} pad(%b, %c), padding=4_6, sharding={devices=[2]<=[2]}"
ADD = "%add.1 = f32[8]{0} add(f32[8]{0} %a, f32[8]{0} %b), control-predecessors={%gone}"


@pytest.mark.parametrize("line", [PAD, ADD])
@pytest.mark.parametrize(
    "message",
    [
        "E0101 00:00:00.1 1 alarm.cc:65] Constant folding an instruction is taking > 1s:\n\n  @\n\n"
        "This isn't necessarily a bug; use XLA_FLAGS=--xla_dump_to=/tmp/foo.\n",
        "E spmd.cc:6] [spmd] Involuntary full rematerialization. The compiler was not able to go"
        " from sharding {devices=[2]<=[2]} to {replicated} for HLO operation: @. You probably\n",
        "W spmd.cc:6] [SPMD] Involuntary full rematerialization. The compiler cannot go from"
        " {replicated} efficiently for HLO operation @. As the last resort, it\n",
        "import jax\nINTERNAL: during context [hlo verifier]: a rule is broken in:\n@\n",
        "XlaRuntimeError('RET_CHECK failure: @')\n",
        "(pid=7) slow: @ [repeated 4x across cluster]\n",
    ],
)
def test_a_line_in_a_warning_that_is_printed_twice(message, line):
    assert dumps(valid(message.replace("@", line) * 2)) == dumps(loads(line))


def test_a_warning_without_its_instruction():
    with pytest.raises(ParseError, match=r"does not show its instruction.*xla_dump_to"):
        loads("Constant folding an instruction is taking > 1s:\n\n  reduce.1 (displaying it)\n")


def test_the_labels_of_buffers_are_no_program():
    with pytest.raises(HloError):
        loads("".join(f"  XLA label: {line}\n" for line in LINES.splitlines()))


@pytest.mark.parametrize(
    "line",
    [
        "f32[8] fusion(f32[8] a, s8[2] b), kind=kLoop, calls=f",
        "f32[8] call(f32[4] a), to_apply=f",
        "(s32[], f32[8]) while(a), condition=c, body=b",
        "f32[] conditional(pred[] p, f32[2] a, s8[] b), true_computation=t, false_computation=f",
        "f32[] conditional(s32[] i, f32[2] a, s8[] b), branch_computations={t, f}",
        "(f32[], s32[]) reduce(f32[4] a, s32[4] b, c, d), dimensions={0}, to_apply=f",
        "(f32[4], s32[4]) sort(a, b), dimensions={0}, to_apply=f",
        "pred[4] map(f32[4] a), dimensions={0}, to_apply=f",
        "f32[4] select-and-scatter(f32[4] a, f32[4] b, f32[] c), window={size=1}, select=s,"
        " scatter=t",
        "f32[4] scatter(f32[4] a, s32[2,1] i, f32[2] u), update_window_dims={},"
        " inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1,"
        " to_apply=f",
        'f32[4] custom-call(f32[4] a), custom_call_target="t", called_computations={f, g}',
        "((f32[8]), f32[2]) async-start(a), calls=f\ny = f32[2] async-done(x), calls=f",
        "((f32[8]), f32[4]) reduce-scatter-start(a), replica_groups={{0,1}}, dimensions={0},"
        " to_apply=f",
        "((), ()) async-start(), calls=f\ny = ((f32[8]), f32[2]) async-update(x, f32[8] a)",
        "f32[8] all-reduce-start(a), replica_groups={}, to_apply=f",
    ],
)
def test_each_kind_of_absent_callee(line):
    module = valid(f"x = {line}")
    assert not is_stand_in(module.instruction("x"))
    assert hloscope.SideEffects(module).has_side_effect(module.instruction("x"))


@pytest.mark.parametrize(
    ("line", "shapes"),
    [
        ("f32[8] add(a, b)", "f32[8] f32[8]"),
        ("s8[3] select(a, b, c)", "pred[3] s8[3] s8[3]"),
        ("pred[3] compare(a, s8[3] b), direction=LT", "s8[3] s8[3]"),
        ("f32[2,3,4] broadcast(a), dimensions={0,2}", "f32[2,4]"),
        ("f32[2,3,4] transpose(a), dimensions={1,2,0}", "f32[4,2,3]"),
        ("f32[12] pad(a, b), padding=1_2_1", "f32[5] f32[]"),
        ("f32[9] reduce-window(a, b), window={size=4 pad=3_0}, to_apply=f", "f32[9] f32[]"),
        ("f32[8] all-gather(a), replica_groups=[1,4]<=[4], dimensions={0}", "f32[2]"),
        ("f32[8] reduce-scatter(a), replica_groups={{0,1}}, dimensions={0}, to_apply=f", "f32[16]"),
        ("(f32[2], f32[8]) all-gather-start(a), replica_groups={}, dimensions={0}", "f32[2]"),
        ("f32[8] convert(a)\ny = s8[8] negate(a)", "s8[8]"),
    ],
)
def test_shapes_that_the_line_fixes(line, shapes):
    module = valid(f"x = {line}")
    assert [
        each.shape.without_layout for each in module.instruction("x").operands
    ] == shapes.split()
    assert "had to be inferred" in partial_note(module)


@pytest.mark.parametrize(
    "line",
    [
        "f32[8] convert(a)",
        "f32[8,2] copy(a)",
        "f32[8] abs(a)",
        "f32[8] reshape(a)",
        "f32[8] all-gather(a), replica_groups={}, dimensions={0}",
        "f32[8] all-gather(a), channel_id=1, replica_groups={{0}}, dimensions={0}",
        "f32[4] reduce-window(a, b), window={size=2 stride=2}, to_apply=f",
        "f32[8] fusion(...), kind=kLoop, calls=f",
        "f32[8] all-gather(f32[2] a), replica_groups={{0,1,2,3},...}, dimensions={0}",
        "f32[8] all-to-all(f32[8] a), channel_id=1, ...",
        "f32[8] all-to-all(f32[8] a), channel_id=1 replica_groups={{0,1}}",
    ],
)
def test_nothing_is_guessed(line):
    text = f"w = f32[] constant(0)\nx = {line}\n"
    with pytest.raises(ParseError, match=r"2: %x .*--partial"):
        loads(text)
    module = valid(text, partial=True)
    assert is_stand_in(module.instruction("x"))
    assert "only the result is known of the instruction %x" in partial_note(module)


def test_a_line_that_only_hands_on_an_absent_value_stands_for_it():
    module = valid("a = f32[8] get-tuple-element(t), index=3\nb = f32[8] copy-done(s)\n" + LINES)
    assert real(module) == ["narrow", "whole", "summed"]


def test_a_line_with_the_computation_that_it_calls():
    body = "%f (p: s8[8]) -> f32[8] {\n  %p = s8[8] parameter(0)\n  ROOT %c = f32[8] convert(%p)\n}"
    module = valid(f"This\n```\n%x = f32[8] fusion(%a), kind=kLoop, calls=%f\n```\ncalls\n{body}")
    assert module.instruction("x").fused_computation.root.opcode == "convert"
    assert module.instruction("a").shape.without_layout == "s8[8]"


def test_a_computation_that_names_an_absent_callee():
    entry = MODULE[MODULE.index("ENTRY") :]
    assert knows_entry(valid(entry))
    assert not knows_entry(valid(entry.removeprefix("ENTRY ")))
    with pytest.raises(ParseError, match=r"%plus is not defined.*--partial"):
        loads(f"HloModule m\n{entry}")


def test_lines_of_several_computations_in_any_order():
    module = valid(
        "b = f32[2] negate(a)\na = f32[2] parameter(7)\n}\nand\na = s8[3] parameter(7)\n"
        "c = s8[3] negate(a)\n}\n"
    )
    assert module.instruction("b").operand(0).parameter_number == 0
    assert module.instruction("c").operand(0).parameter_number == 1


def test_a_diff_is_read_as_its_new_side():
    old = "-  %x = f32[8] all-gather(f32[2] %a), replica_groups={{0,1,2,3}}, dimensions={0}\n"
    module = valid(old + "+  %x = f32[8] negate(%b)\n   %y = f32[8] sine(%x)\n")
    assert [each.opcode for each in module.entry.instructions] == ["parameter", "negate", "sine"]
    assert "diff" in partial_note(module)


def test_grep_finds_the_first_line_of_a_computation_too():
    opener = "m.txt:3:%fused (whole: f32[8]) -> f32[8] {\n"
    assert real(valid(opener + FORMS["grep"](LINES))) == ["narrow", "whole", "summed"]


def test_lines_from_grep_do_not_join_the_computation_above_them():
    opened = "m:1:%f (p: s8[]) -> s8[] {\nm:2:  ROOT %p = s8[] parameter(0)\n"
    module = valid(opened + "m:8:  ROOT %q = f32[] constant(1)\n")
    assert module.find("f") is None


def test_an_error_names_the_line_as_given():
    with pytest.raises(ParseError, match="5: %bad has 2 operands"):
        loads(f"Look:\n{LINES}%bad = f32[] negate(f32[] %a, f32[] %b)\n")


def test_one_instruction_is_partial_and_one_computation_is_whole():
    line = "x = f32[8] negate(f32[8] a)"
    assert loads(line).is_partial
    assert hloscope.fingerprint(loads(line)) == hloscope.fingerprint(loads(line, strict=True))
    computation = "f {\n  ROOT a = f32[] parameter(0)\n}"
    assert not loads(computation).is_partial
    assert loads(computation, partial=True).is_partial


@pytest.mark.parametrize(
    "left",
    [
        ",",
        ", metadata={...}",
        ", metadata=...,",
        ", , backend_config={\u2026}",
        ", metadata={ ... }",
    ],
)
@pytest.mark.parametrize("sigil", ["%", ""])
def test_what_is_left_of_deleted_metadata_loses_nothing(left, sigil):
    text = "ENTRY e {\n  %a = f32[] parameter(0)@\n  ROOT %b = f32[] negate(%a)@\n}"
    module = loads(text.replace("@", left).replace("%", sigil))
    assert dumps(module) == dumps(loads(text.replace("@", "")))
    assert not module.is_partial


def test_shortened_metadata_keeps_the_rest():
    text = 'e {\n  ROOT a = f32[] parameter(0), metadata={op_name="...x" ...}\n}'
    assert loads(text).entry.root.metadata.op_name == "...x"


def test_a_warning_is_read_though_it_does_not_show_the_shapes_of_operands():
    line = (
        "%sum = f32[512] reduce(%table, %zero), dimensions={1}, to_apply=%add,"
        ' metadata={source_file="f.py" source_line=4}'
    )
    module = valid(f"Constant folding an instruction is taking > 1s:\n\n  {line}\n")
    [largest] = hloscope.summary(module).largest
    assert (largest.name, largest.bytes, str(largest.sources[0])) == ("sum", 2048, "f.py:4")
    with pytest.raises(ParseError, match="--partial"):
        loads(line)


def test_a_convolution_that_is_quoted_without_a_name():
    module = valid(
        "Trying algorithm eng0{} for conv (f32[1,1,6]{2,1,0}, u8[0]{0}) custom-call(f32[1,1,8],"
        ' f32[1,1,3]), window={size=3}, dim_labels=bf0_oi0->bf0, custom_call_target="conv"'
        " is taking a while..."
    )
    assert [each.shape.dimensions for each in module.entry.root.operands] == [(1, 1, 8), (1, 1, 3)]


def test_the_absent_step_of_a_scan_takes_slices_and_whole_carries():
    module = valid(
        "%s = (f32[4,8], s32[4]) scan(f32[4,8] %x, s32[4] %c), dimensions={1}, num_carries=1,"
        " to_apply=%step"
    )
    step = module.computation("step")
    assert [each.shape.without_layout for each in step.parameters] == ["f32[4]", "s32[4]"]
    assert step.root.shape.without_layout == "(f32[4], s32[4])"


def test_lines_that_a_terminal_broke_before_their_operands():
    assert dumps(loads(CHANGES["wrapped log"](LINES))) == dumps(loads(LINES))
