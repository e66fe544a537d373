import re

import pytest

import hloscope
from hloscope.errors import EditError, ParseError
from hloscope.formats.text.parser import parse_module
from hloscope.ir.semantics.problems import Level, problems

MODULE = """HloModule checked
sum {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  ROOT z = f32[] add(x, y)
}
ENTRY main {
  a = f32[4,4] parameter(0)
  s = f32[] parameter(1)
  n = s32[] parameter(2)
  t = token[] after-all()
  sent = (f32[], u32[], token[]) send(s, t), channel_id=1
  gone = token[] send-done(sent), channel_id=1
  ROOT result = %s
}
"""


CASES = [
    ("f32[8,4] concatenate(a, a), dimensions=@", "{0}", "{0,1}", "exactly one dimension"),
    ("f32[4,4] broadcast(@)", "s", "a", "not a scalar"),
    (
        "f32[] all-reduce(s), use_global_device_ids=true, to_apply=sum@",
        ", channel_id=2",
        "",
        "needs a channel_id",
    ),
    ("f32[] all-reduce(s), to_apply=sum, mode=@", "cross_replica", "rotate", "mode rotate"),
    (
        "f32[] shuffle(s), dimensions={}, shifts={}, mode=@",
        "rotate",
        "flattened_id",
        "the mode",
    ),
    ("pred[] compare(s, s), direction=LT, type=FLOAT@", "", ", order=TOTAL", "both"),
    (
        "f32[] collective-permute(s@), source_target_pairs={}, slice_sizes={{1}}",
        ", s, n, n",
        "",
        "4 operands",
    ),
    ("f32[] dot(s, s), algorithm=@", "dot_f32_f32_f32", "rng_philox", "algorithm"),
    ("u32[] rng-bit-generator(n), algorithm=@", "rng_philox", "unset", "algorithm"),
    ("token[] send-done(sent), channel_id=@", "1", "2", "channel_id of %sent"),
    ("f32[] reduce(a@), dimensions={0,1}, to_apply=sum", ", s", "", "initial value"),
    ("f32[1,1] dynamic-slice(a, n@), dynamic_slice_sizes={1,1}", ", n", "", "1 start indices"),
    ("f32[4,4] dynamic-update-slice(a@)", ", a, n, n", "", "at least 2"),
    ("f32[] scan(s, s), dimensions={0}, to_apply=sum, num_carries=@", "1", "3", "3 carries"),
    (
        'f32[] custom-call(a), custom_call_target="f", operand_layout_constraints={@}',
        "f32[4,4]{0,1}",
        "f32[4]{0}",
        "constrains operand 0",
    ),
    ("(f32[], s32[]) parameter(3), parameter_replication={true@}", ",false", "", "2 leaf"),
    (
        "f32[] domain(s), domain={kind=@}",
        '"sharding", entry={manual}, exit={manual}',
        '"colour", entry="red", exit="blue"',
        "only 'sharding'",
    ),
]

# A later `set_attribute` can supply what these lack, and users may define kinds of domain.
ADDABLE = ("not a scalar", "needs a channel_id", "only 'sharding'")


@pytest.mark.parametrize(("template", "good", "bad", "cause"), CASES)
def test_a_strict_read_refuses_what_xla_refuses(template, good, bad, cause):
    parse_module(MODULE % template.replace("@", good), strict=True)
    with pytest.raises(ParseError, match=cause):
        parse_module(MODULE % template.replace("@", bad), strict=True)


def add_again(root):
    """Add an instruction like `root` to a copy of its computation that is in no module."""
    copy = hloscope.Computation("copy")
    operands = [
        operand.clone(
            operands=[copy.add("parameter", o.shape) for o in operand.operands], into=copy
        )
        for operand in root.operands
    ]
    calls = root.called_computations
    copy.add(root.opcode, root.shape, operands, calls=calls, attributes=root.attributes)


@pytest.mark.parametrize(
    ("template", "good", "bad", "cause"), [case for case in CASES if case[3] != "at least 2"]
)
def test_add_refuses_what_a_strict_read_refuses(template, good, bad, cause):
    add_again(parse_module(MODULE % template.replace("@", good)).entry.root)
    root = parse_module(MODULE % template.replace("@", bad)).entry.root
    if cause in ADDABLE:
        add_again(root)
    else:
        with pytest.raises(EditError, match=f"{cause}|1 scalars"):
            add_again(root)


def test_every_broken_rule_is_a_problem_of_its_own():
    root = parse_module(MODULE % "f32[4,4] sort(a, a), dimensions={0,1}, to_apply=sum").entry.root
    found = problems(root, Level.ALL)
    assert [(each.instruction, each.level) for each in found] == [
        (root, Level.CALLEES),
        (root, Level.ATTRIBUTES),
    ]
    assert str(found[1]) == "%result takes exactly one dimension, not 2"


@pytest.mark.parametrize(
    ("operation", "error"),
    [
        ("pred[3] add(f32[8] iota(), s32[2,2] iota())", "needs the attribute 'iota_dimension'"),
        ("pred[3] add(a, f32[2,8] reshape(a))", "dimensions of its operands do not match"),
        ("s32[4,4] add(a, a)", "has the shape s32[4,4], but its inferred shape is f32[4,4]"),
        ("f32[8,4] concatenate(a, a), dimensions={0,1}", "exactly one dimension"),
        ("f32[4,4] transpose(a), dimensions={0,0}", "not distinct dimensions"),
        ("f32[4] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}", "is f32[4,4]"),
        ("pred[] compare(s, s)", "needs the attribute 'direction'"),
    ],
)
def test_check_finds_what_verify_does_not_look_for(operation, error):
    module = parse_module(MODULE % operation)
    hloscope.verify(module)
    report = hloscope.check(module)
    assert not report.ok
    assert error in report.error


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
@pytest.mark.parametrize(
    "operation",
    [
        "bf16[4,4] add(a, a)",
        "s32[4,4] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        "f32[4,4,2] broadcast(a), dimensions={0,1}",
        "s32[] get-dimension-size(a), dimensions={0,1}",
        "f32[2] add(a, a), newer_attribute=1",
        "f32[] dot(s, s), algorithm=newer_algorithm",
        'f32[] domain(s), domain={kind="colour", entry="red", exit="blue"}',
    ],
)
def test_check_calls_nothing_invalid_that_xla_may_accept(operation):
    assert hloscope.check(parse_module(MODULE % operation)).error is None


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("input_output_alias={ {}: (1, {}) }", "input_output_alias={ {0}: (1, {}) }", "output {0}"),
        ("buffer_donor={ (1, {}) }", "buffer_donor={ (-1, {}) }", "names the parameter -1"),
    ],
)
def test_refuses_the_headers_that_xla_refuses(good, bad, cause):
    text = MODULE % "f32[] copy(s)"
    parse_module(text.replace("checked", f"checked, {good}"), strict=True)
    parse_module(text.replace("checked", f"checked, {bad}"))
    with pytest.raises(ParseError, match=re.escape(cause)):
        parse_module(text.replace("checked", f"checked, {bad}"), strict=True)
