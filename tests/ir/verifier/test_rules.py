"""Each rule of the verifier that is not an array opcode's, as a valid module and one change."""

import random
import re
import warnings

import pytest

import hloscope

MODULE = """HloModule checked%s
sum {
  l = f32[] parameter(0)
  r = f32[] parameter(1)
  ROOT z = f32[] add(l, r)
}
same {
  ROOT kept = f32[4] parameter(0)
}
again {
  state = f32[4] parameter(0)
  ROOT no = pred[] constant(false)
}
%s
ENTRY main {
  x = f32[4] parameter(0)
  half = bf16[4] parameter(1)
  i = s32[] parameter(2)
  t = token[] after-all()
  %s
}
"""

GATHER = "y = f32[8] all-gather(x), dimensions={0}"
REDUCE = "y = f32[4] all-reduce(x), to_apply=sum"
PERMUTE = "y = f32[4] collective-permute(x), source_target_pairs="
COPY = "s = (f32[4], f32[4], u32[]) copy-start(x); d = f32[4] copy-done(s)"
HOST = "channel_id=1, is_host_transfer=true"
SEND = f"s = (f32[4], u32[], token[]) send(x, t), {HOST}; d = token[] send-done(s), {HOST}"
FUSION = "y = f32[4] fusion(x), kind=kLoop, calls=body"
CHAIN = "s = ((f32[4]), f32[4], s32[]) async-start(x), calls=body; d = f32[4] async-done(s)"
BODY = "body { p = f32[4] parameter(0); ROOT n = f32[4] negate(p) }"
IN_PLACE = "output_to_operand_aliasing={{}: (0, {})}"
PIN = f'b = b(f32[4]) custom-call(x), custom_call_target="Pin", {IN_PLACE}'
WRITE = f'b(f32[4]) custom-call(b), custom_call_target="f", {IN_PLACE}'
UNPIN = f'u = f32[4] custom-call(b), custom_call_target="Unpin", {IN_PLACE}'
LOOP = "y = f32[4] while(x), condition=again, body=body"


def case(entry, expected, *, header="", callee=""):
    """`<<good|bad>>` marks the change, and `;` ends a line."""
    text = (MODULE % (header and f", {header}", callee, entry)).replace("; ", "\n  ")
    good, bad = (re.sub(r"<<(.*?)\|(.*?)>>", side, text, flags=re.S) for side in (r"\1", r"\2"))
    return pytest.param(good, bad, expected, id=expected)


CASES = [
    # Precision may not change where a value is only handed on.
    case("y = (<<f32|bf16>>[4]) tuple(x)", "has bf16[4] as element 0, but %x is f32[4]"),
    case(
        "p = (f32[4]) tuple(x); y = <<f32|f16>>[4] get-tuple-element(p), index=0",
        "the element that it picks is f32[4]",
    ),
    case("y = <<f32|f16>>[4] opt-barrier(x)", "its inferred shape is f32[4]"),
    case("y = f32[4] call(<<x|half>>), to_apply=same", "passes bf16[4] as parameter 0 of %same"),
    case("y = <<f32|f64>>[4] call(x), to_apply=same", "the result of %same is f32[4]"),
    case(
        "y = f32[4] conditional(i, x, <<x|half>>), branch_computations={same, body}",
        "passes bf16[4] as parameter 0 of %body",
        callee=BODY,
    ),
    case(
        "y = f32[4] call(x), to_apply=same, is_composite=true, frontend_attributes={<<composite.|>>"
        'name="a.b"}',
        "needs the frontend attribute composite.name",
    ),
    case('y = f32[<<4|?>>] custom-call(), custom_call_target="f"; n = f32[4] abs(y)', "a bound"),
    case("y = f32[2] constant({1, 2<<|, 3>>})", "has a value that is no f32[2]"),
    case('y = (f32[4]) tuple(x), origin={<<({"a"})|{"a"}>>}', "nested as its shape is"),
    # Tokens and transfers
    case("y = f32[4] add-dependency(x, <<t|i>>)", "needs token[] as operand 1, not s32[]"),
    case("y = (f32[], token[]) infeed(<<t|x>>)", "needs token[] as operand 0"),
    case(SEND + "<<|; e = (f32[4], u32[], token[]) copy(s)>>", "needs exactly one user, send-done"),
    case(SEND[:-4] + "<<true|false>>", "needs is_host_transfer=true, as %s has"),
    case(
        f"{SEND}; got = (f32[4], u32[], token[]) recv(t), "
        "channel_id=<<2|1>>, is_host_transfer=true; "
        "e = (f32[4], token[]) recv-done(got), channel_id=<<2|1>>, is_host_transfer=true",
        "shares the host channel 1 with %s",
    ),
    case(COPY.replace("u32", "<<u32|s32>>"), "inferred shape is (f32[4], f32[4], u32[])"),
    case(
        COPY + "; p = (f32[4], f32[4]) tuple(x, x); <<|e = f32[4] copy-done(p)>>",
        "needs its operand to be copy-start, but %p is tuple",
    ),
    # Collectives
    case(GATHER + ", replica_groups={{0,<<1|0>>}}", "has 0 twice in its replica_groups"),
    case(GATHER + ", replica_groups={{0,<<1|2>>}}", "which must hold 0 to 1 once"),
    case(GATHER + ", replica_groups={{0,1},{2<<,3|>>}}", "they must have one size"),
    case(GATHER + ", replica_groups=[<<2,2|1,4>>]<=[4]", "but a group has 4 devices"),
    case(GATHER, "but a group has 3 devices", header="replica_count=<<2|3>>"),
    case(
        GATHER + ", channel_id=1, replica_groups={{0}}",
        "but a group has 5 devices",
        header="num_partitions=<<2|5>>",
    ),
    case(
        REDUCE + ", replica_groups={{0},{1,2}}",
        "of 3 replicas in all, but the module has 4",
        header="replica_count=<<3|4>>",
    ),
    case(
        REDUCE + ", channel_id=1, use_global_device_ids=true<<, replica_groups={{0}}|>>",
        "needs replica_groups",
    ),
    case(REDUCE + ", channel_id=<<1|0>>", "needs a positive one"),
    case(
        f"{REDUCE}; w = f32[4] all-reduce(x), to_apply=sum<<|, constrain_layout=true>>",
        "in constrain_layout",
    ),
    case(
        "y = f32[<<2|3>>] reduce-scatter(x), dimensions={0}, to_apply=sum",
        "its inferred shape is f32[2]",
    ),
    case(
        "y = f32[4] all-to-all(x), dimensions={0}, replica_groups={{0,1<<|,2>>}}",
        "no multiple of 3",
    ),
    case(
        "y = (f32[4], f32[4]) all-to-all(x, x), replica_groups={{0,1<<|,2>>}}",
        "needs 3, one per device",
    ),
    case(PERMUTE + "{{0,1},{1,<<0|1>>}}", "has 1 as a target 2 times"),
    case(PERMUTE + "{{0,<<1|2>>}}", "the module has 2 replicas", header="replica_count=2"),
    case(
        "o = (s32[]) tuple(i); y = f32[4] collective-permute(x, x, o, <<o|i>>), "
        "source_target_pairs={{0,1}}, slice_sizes={{2}}",
        "has s32[] as offsets into f32[4]",
    ),
    # Fusions, threads and asynchronous chains
    case(FUSION, "is unused", callee=BODY.replace("ROOT", "<<|a = f32[4] abs(p); >>ROOT")),
    case(FUSION, "nothing may use it", callee=BODY.replace(" }", "<<|; a = f32[4] abs(n)>> }")),
    case(f"{FUSION}<<|; w{FUSION[1:]}>>", "shares %body with %y", callee=BODY),
    case(
        FUSION + ", output_to_operand_aliasing={{}: (<<0|1>>, {})}",
        "to operand 1, but has only 1",
        callee=BODY,
    ),
    case(
        f'y = f32[4] custom-call(<<x|half>>), custom_call_target="f", {IN_PLACE}',
        "they need one shape, not f32[4] and bf16[4]",
    ),
    case(LOOP, "which is on 'other'", callee=BODY + '<<|, execution_thread="other">>'),
    case(CHAIN.replace("d = f32", "d = <<f32|f16>>"), "gives f16[4], but the", callee=BODY),
    case(CHAIN + "<<|; e = f32[4] async-done(s)>>", "%d (async-done) and %e", callee=BODY),
    case(
        CHAIN,
        "may hold only its root and parameters",
        callee="body { p = f32[4] parameter(0); <<|a = f32[4] abs(p); >>ROOT n = f32[4] abs(p) }",
    ),
    # Shardings
    case("y = f32[4] abs(x), sharding={devices=[2<<|,1>>]0,1}", "tiles 2 dimensions"),
    case("y = f32[4] abs(x), sharding={devices=[2]0,<<1|0>>}", "names the device 0 twice"),
    case("y = f32[4] abs(x), sharding={devices=[<<2|3>>]0,1}", "3 tiles, but for 2 devices"),
    case("y = (f32[4], ()) parameter(3), sharding={{manual}<<|, {manual}>>}", "one per leaf"),
    case(
        "y = f32[4] abs(x), sharding={devices=[2]<=[2]}",
        "is over 2 devices, but the module has 4",
        header="num_partitions=<<2|4>>",
    ),
    case(
        LOOP + ", sharding={replicated}",
        "those of %y and %n differ",
        callee=BODY.replace(" }", ", sharding={<<replicated|manual>>} }"),
    ),
    # Buffers
    case(f"{PIN}; {UNPIN}<<|; w = {WRITE}>>", "several writers"),
    case(
        f"{PIN}; p = (b(f32[4])) tuple(b); e = b(f32[4]) get-tuple-element(p), index=0; "
        f"{UNPIN.replace('(b)', '(e)')}<<|; w = {WRITE}>>",
        "has several writers of its buffer at {}",
    ),
    case(f"{PIN}; <<{UNPIN}|c = b(f32[4]) copy(b)>>", "needs arrays in the place of buffers"),
    case(f"{PIN}; w = {WRITE.replace(', out', '<<, out')}|>>", "must name exactly once"),
    case('b = <<b(f32[4])|f32[4]>> custom-call(), custom_call_target="CreateBuffer"', "a buffer"),
    # The header
    case(
        "y = f32[4] abs(x)",
        "entry_computation_layout says f16[4]",
        header="entry_computation_layout={(f32[4], bf16[4], s32[])-><<f32|f16>>[4]}",
    ),
    case(
        "y = f32[4] abs(x)",
        "has f32[4]{1}, but a layout must list each dimension once",
        header="entry_computation_layout={(f32[4]{<<0|1>>}, bf16[4], s32[])->f32[4]}",
    ),
    case("y = f32[2,2]{<<0|1>>,1} reshape(x)", "in the entry's signature"),
    case("y = f32[4] abs(x)", "takes only 3", header="input_output_alias={{}: (<<0|3>>, {})}"),
    case(
        "y = f32[4] abs(x)",
        "must-alias needs one shape",
        header="input_output_alias={{}: (1, {}, <<may|must>>-alias)}",
    ),
    case(
        "y = (f32[4], f32[4]) tuple(x, x)",
        "another output has taken that",
        header="input_output_alias={{0}: (0, {}), {1}: (<<1|0>>, {})}",
    ),
    case(
        "y = f32[4] abs(x)",
        "input_output_alias has taken that",
        header="input_output_alias={{}: (0, {})}, buffer_donor={(<<1|0>>, {})}",
    ),
]


@pytest.mark.parametrize(("good", "bad", "expected"), CASES)
def test_one_fault_is_one_problem(good, bad, expected):
    assert hloscope.problems(hloscope.loads(good)) == []
    (problem,) = hloscope.problems(hloscope.loads(bad))
    assert expected in problem.message
    if problem.instruction is not None:
        assert f" {problem.instruction} = " in bad.split("\n")[problem.line - 1]


@pytest.mark.parametrize(
    "entry",
    [
        "y = f16[4] copy(x)",
        "y = s8[3] bitcast(x)",
        "y = f32[<=4] constant({1, 2})",
        "c = b(f32[2]) constant({1, 2}); y = f32[2] abs(c)",
        "y = (f32[4], f32[8]) all-gather-start(x), dimensions={0}",
        "y = f32[4] abs(x), sharding={devices=[2]<=[4]}",
        "y = token[] outfeed(x, t), sharding={devices=[2]0,1}",
        COPY + '; c = () custom-call(s), custom_call_target="control_dep"',
        "s = ((f32[4]), (), s32[]) call-start(x), to_apply=same; d = f32[4] call-done(s)",
        "s = ((), (), s32[]) async-start(), calls=same; u = ((f32[4]), ()) async-update(s, x); "
        "d = f32[4] async-done(u)",
    ],
)
def test_accepts_what_some_xla_accepts(entry):
    assert hloscope.problems(hloscope.loads((MODULE % ("", "", entry)).replace("; ", "\n"))) == []


@pytest.mark.parametrize(
    ("target", "count"), [("LayoutConstraint", 0), ("control_dep", 0), ("f", 1)]
)
def test_two_targets_keep_the_layout_constraints_they_had_before_partitioning(target, count):
    call = f'y = f32[4] custom-call(x), custom_call_target="{target}"'
    text = MODULE % ("", "", call + ", operand_layout_constraints={f32[32]{0}}")
    assert len(hloscope.problems(hloscope.loads(text))) == count
    with pytest.raises(hloscope.ParseError, match="constrains operand 0"):  # as XLA's parser does
        hloscope.loads(text, strict=True)


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
@pytest.mark.parametrize(
    "entry",
    [
        "y = s32[3] add(x, x), newer=1",
        "y = (s32[3]) tuple(x), newer=1",
        "s = (f32[4], f32[4], u32[]) copy-start(x); d = f32[4] newer-wait(s)",
        "s = (f32[4], f32[4]) newer-begin(x); d = f32[4] copy-done(s)",
        "y = f32[4] abs(x), sharding={newer}",
        GATHER + ", replica_groups=newer[2]",
    ],
)
def test_unknown_syntax_is_not_judged(entry):
    assert hloscope.problems(hloscope.loads((MODULE % ("", "", entry)).replace("; ", "\n"))) == []


@pytest.mark.parametrize(
    ("opcode", "count", "attributes", "shape"),
    [
        ("all-gather", 1, {"dimensions": [0], "replica_groups": "{{0,1}}"}, "f32[8]"),
        ("all-gather-start", 1, {"dimensions": [0], "replica_groups": "{{0}}"}, "(f32[4], f32[4])"),
        ("all-to-all", 2, {"replica_groups": "{{0,1}}"}, "(f32[4], f32[4])"),
        ("collective-broadcast", 1, {}, "f32[4]"),
        ("collective-permute", 2, {"source_target_pairs": "{{0,1}}"}, "(f32[4], f32[4])"),
        ("copy-start", 1, {}, "(f32[4], f32[4], u32[])"),
    ],
)
def test_an_added_instruction_gets_its_shape(opcode, count, attributes, shape):
    module = hloscope.loads(MODULE % ("", "", ""))
    added = module.entry.add(opcode, None, [module.instruction("x")] * count, attributes=attributes)
    assert added.shape.without_layout == shape


def test_the_shape_of_a_gather_is_not_guessed():
    module = hloscope.loads(MODULE % ("", "", ""))
    with pytest.raises(hloscope.EditError, match="how many devices"):
        module.entry.add(
            "all-gather", None, [module.instruction("x")], attributes={"dimensions": [0]}
        )
    with pytest.raises(hloscope.ParseError, match="write it before the opcode"):
        hloscope.loads(MODULE % ("", "", "y = all-reduce(x), to_apply=sum"))


def test_no_damage_makes_the_verifier_raise():
    chance = random.Random(0)
    words = ["x", "t", "i", "-1", "0", "3", "()", "token[]", "f32[]", "(f32[4])", "b(f32[4])", ""]
    refused = 0
    for each in CASES * 15:
        text = each.values[0]
        parts = list(re.finditer(r"\w+\[\d*\]|\b\d\b|(?<=[( ])[a-z](?=[,)])", text))
        part = chance.choice(parts[-12:])
        damaged = text[: part.start()] + chance.choice(words) + text[part.end() :]
        try:
            with warnings.catch_warnings(action="ignore"):
                module = hloscope.loads(damaged)
        except hloscope.ParseError:
            continue
        refused += bool(hloscope.problems(module))
    assert refused > len(CASES)
