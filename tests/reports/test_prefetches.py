"""A TPU's prefetches are no copies of the program's, no dead code and no end to a trace."""

import pytest

import hloscope
from hloscope import passes

HBM = "f32[512,1024]{1,0:T(8,128)}"
VMEM = "f32[512,1024]{1,0:T(8,128)S(1)}"
HOST = "f32[512,1024]{1,0:T(8,128)S(5)}"
HALF = "f32[256,1024]{1,0:T(8,128)S(1)}"
SIZE = 2 << 20
ROW = "row = f32[1,1024] iota(), iota_dimension=1\n at = s32[] constant(0)"


def moved(name, operand, source=HBM, to=VMEM, attributes=""):
    return f"""{name}.start = ({to}, {source}, u32[]{{:S(2)}}) copy-start({operand}){attributes}
    {name} = {to} copy-done({name}.start)"""


def sliced(name, operand):
    halves = "\n".join(
        f"""{name}.start{n} = (({HBM}), {HALF}, s32[]{{:S(2)}}) slice-start({operand}),
              slice={{[{256 * n}:{256 * n + 256}], [0:1024]}}
            {name}.done{n} = {HALF} slice-done({name}.start{n})"""
        for n in range(2)
    )
    return f"""{halves}
    {name} = {VMEM} custom-call({name}.done0, {name}.done1), custom_call_target="ConcatBitcast" """


def program(*lines, header="", before=""):
    body = "\n".join(lines)
    return hloscope.loads(
        f"HloModule jit_f, is_scheduled=true{header}\n{before}\n"
        f'ENTRY main {{\n x = {HBM} parameter(0), metadata={{op_name="x"}}\n{body}\n}}'
    )


def loop(*lines):
    state = f"({HBM}, f32[])"
    body = "\n".join(lines)
    return program(
        "zero = f32[] constant(0)",
        f"first = {state} tuple(x, zero)",
        f"ROOT loop = {state} while(first), condition=more, body=trip",
        header=", input_output_alias={ {0}: (0, {}, may-alias) }",
        before=f"""
        more {{ s = {state} parameter(0)\n ROOT go = pred[] constant(true) }}
        trip {{
          state = {state} parameter(0)
          old = {HBM} get-tuple-element(state), index=0
          {ROW}
          {body}
          ROOT next = {state} tuple(back, total)
        }}""",
    )


def causes(copies):
    return [each.cause for each in copies]


@pytest.mark.parametrize("fetch", [moved, sliced])
def test_prefetches_and_evictions_are_counted_apart(fetch):
    module = program(fetch("near", "x"), f"y = {VMEM} tanh(near)", moved("out", "y", VMEM, HBM))
    report, summary = hloscope.copies(module), hloscope.summary(module)
    assert (report.copies, report.total.bytes) == ((), 0)
    assert causes(report.prefetches) == ["prefetch", "eviction"]
    assert report.prefetch_total.bytes == 2 * SIZE
    assert (summary.platform, summary.copies, summary.prefetches) == ("tpu", 0, 2)
    assert [each.name for each in summary.largest] == ["x", "y"]
    assert hloscope.why(module, "near").copy.cause == "prefetch"
    assert [each.name for each in hloscope.trace(module, "x").reads] == ["y"]
    assert [each.position for each in hloscope.trace(module, "out").origins] == ["y"]
    assert hloscope.donation(module).arguments[0].is_missed


def test_offloading_is_no_prefetch():
    report = hloscope.copies(program(moved("out", "x", HBM, HOST)))
    assert (causes(report.copies), report.prefetches) == (["memory-space"], ())


@pytest.mark.parametrize("fetch", [moved, sliced])
@pytest.mark.parametrize("is_donated", [False, True])
def test_a_prefetch_that_protects_the_callers_array_is_a_copy(fetch, is_donated):
    module = program(
        ROW,
        fetch("near", "x"),
        f"y = {VMEM} dynamic-update-slice(near, row, at, at)",
        moved("out", "y", VMEM, HBM),
        header=", input_output_alias={ {}: (0, {}, may-alias) }" * is_donated,
    )
    assert causes(hloscope.copies(module).copies) == ["not-donated"] * (not is_donated)
    assert "second" not in hloscope.donation(module).arguments[0].reason


@pytest.mark.parametrize("copy", [f"near = {VMEM} copy(old)", moved("near", "old")])
def test_a_forced_copy_in_a_loop_may_cross_into_vmem(copy):
    module = loop(
        copy,
        f"new = {VMEM} dynamic-update-slice(near, row, at, at)",
        "total = f32[] dot(old, new), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}",
        f"back = {HBM} copy(new)",
    )
    (finding,) = hloscope.check(module).findings
    assert (finding.kind, finding.bytes) == ("copy-in-loop", SIZE)
    assert "copied twice" in finding.message
    assert "%new overwrites the array, and %total reads" in finding.message
    assert "On CPU" not in finding.advice


def test_an_update_in_vmem_alone_forces_nothing():
    module = loop(
        moved("near", "old"),
        f"new = {VMEM} dynamic-update-slice(near, row, at, at)",
        "total = f32[] dot(new, new), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}",
        moved("back", "new", VMEM, HBM),
    )
    assert not hloscope.copies(module).copies
    assert not hloscope.check(module).findings


def test_an_eviction_that_saves_the_old_array_is_a_copy():
    module = program(
        ROW,
        f"old = {VMEM} tanh(x)",
        moved("saved", "old", VMEM, HBM),
        f"new = {VMEM} dynamic-update-slice(old, row, at, at)",
        f"ROOT y = {HBM} add(new, saved)",
    )
    assert causes(hloscope.copies(module).copies) == ["read-write-conflict"]


@pytest.mark.parametrize("is_cross_program", [False, True])
def test_the_prefetch_for_the_next_run_is_needed(is_cross_program):
    module = program(
        moved("near", "x", attributes=", cross_program_prefetch_index=0" * is_cross_program),
        f"ROOT y = {HBM} tanh(near)",
        moved("again", "x"),
    )
    why = hloscope.why(module, "again")
    assert why.is_live == ("the next run" in why.reason) == is_cross_program
    assert hloscope.dead(module).dead_instructions == (0 if is_cross_program else 2)
    passes.remove_dead_loop_state(module)
    assert module.entry.instruction_count == (6 if is_cross_program else 4)


def test_outputs_that_are_one_buffer_are_not_wasted():
    module = program(
        f"step = ({HBM}, {HBM}) fusion(x), kind=kOutput, calls=steps,"
        " output_to_operand_aliasing={{0}: (0, {}), {1}: (0, {})}",
        f"ROOT y = {HBM} get-tuple-element(step), index=0",
        before=f"""steps {{
          p = {HBM} parameter(0)
          written = {HBM} negate(p)
          ROOT both = ({HBM}, {HBM}) tuple(p, written)
        }}""",
    )
    report = hloscope.dead(module)
    assert (report.groups, report.dead_instructions) == ((), 0)
