"""The figure of each kind of saving, on modules that are small enough to work it out by hand."""

import json
import pickle

import pytest
from support.random_modules import random_module
from support.samples import EXAMPLE, hloscope_command

import hloscope
from hloscope.buffers.footprint import footprint
from hloscope.reports.memory.savings import predictions

MIB = 1 << 20
ADD = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }\n"


def compiled(body, others="", header=""):
    text = f"HloModule jit_f, is_scheduled=true{header}\n{ADD}{others}\nENTRY main {{\n{body}\n}}"
    return hloscope.loads(text)


def listed(module):
    return [(each.kind, round(each.bytes / MIB)) for each in hloscope.memory(module).savings]


WEIGHTS = 'w = f32[4096,2048] parameter(0), metadata={op_name="params[0]"}\n'  # 32 MiB


def test_donating_saves_the_output():
    module = compiled(f"{WEIGHTS} ROOT next = f32[4096,2048] negate(w)")
    (saving,) = hloscope.memory(module).savings
    assert (saving.kind, saving.bytes, saving.positions) == ("donate", 32 * MIB, ("w",))
    assert "donate_argnames=('params',)" in saving.message


def test_donating_saves_nothing_if_a_temporary_borrows_the_output():
    module = compiled(f"""{WEIGHTS}
      slope = f32[4096,2048] reverse(w), dimensions={{0}}
      ROOT next = f32[4096,2048] subtract(w, slope)""")
    assert hloscope.memory(module).peak_bytes == 64 * MIB
    assert listed(module) == []
    (finding,) = hloscope.check(module).of_kind("missed-donation")
    assert (finding.bytes, finding.saving_bytes) == (32 * MIB, 0)


def test_donating_saves_nothing_if_the_update_cannot_be_made_in_place():
    assert listed(compiled(f"{WEIGHTS} ROOT n = f32[4096,2048] reverse(w), dimensions={{0}}")) == []


def test_donating_saves_nothing_if_the_old_version_is_read_later():
    module = compiled(f"""{WEIGHTS}
      next = f32[4096,2048] negate(w)
      zero = f32[] constant(0)
      total = f32[] reduce(w, zero), dimensions={{0,1}}, to_apply=add
      ROOT both = (f32[4096,2048], f32[]) tuple(next, total)""")
    assert listed(module) == []


def test_an_output_that_merely_fits_is_no_reason_to_donate():
    module = compiled("""w = f32[4096,4096] parameter(0)
      ROOT g = f32[4096,4096] dot(w, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}""")
    assert listed(module) == []


def outer_product(name, rows, operand):
    return f"""
      {name} = f32[{rows},4096] broadcast({operand}), dimensions={{1}}
      {name}.sum = f32[4096] reduce({name}, zero), dimensions={{0}}, to_apply=add"""


START = "x = f32[4096] parameter(0)  zero = f32[] constant(0)"


def test_chunks_leave_an_eighth():
    assert listed(compiled(START + outer_product("big", 8192, "x"))) == [("chunk", 112)]


def test_the_next_highest_moment_limits_a_saving():
    body = START + outer_product("big", 8192, "x") + outer_product("next", 6144, "big.sum")
    assert listed(compiled(body)) == [("chunk", 128 - 96)]


def test_alike_intermediates_of_several_layers_are_one_saving():
    body = START + outer_product("big", 8192, "x") + outer_product("next", 8192, "big.sum")
    assert listed(compiled(body)) == [("chunk", 112)]


@pytest.mark.parametrize(
    "whole",
    [
        'custom-call(big), custom_call_target="lapack_spotrf_ffi"',
        "cholesky(big), lower=true",
        "dot(big, big), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    ],
)
def test_what_needs_the_whole_array_is_not_chunked(whole):
    module = compiled(f"""{START}
      big = f32[4096,4096] broadcast(x), dimensions={{1}}
      next = f32[4096,4096] {whole}
      ROOT sum = f32[4096] reduce(next, zero), dimensions={{0}}, to_apply=add""")
    assert listed(module) == []


def test_padding_saves_what_the_tiles_add():
    module = compiled(
        "x = f32[65536,3]{1,0:T(8,128)} parameter(0)  zero = f32[] constant(0)"
        "  ROOT sum = f32[] reduce(x, zero), dimensions={0,1}, to_apply=add"
    )
    (saving,) = hloscope.memory(module).savings
    assert (saving.kind, saving.bytes) == ("padding", 65536 * (128 - 3) * 4)
    assert "dimension 1 from 3 to 128" in saving.message
    (finding,) = hloscope.check(module).of_kind("tile-padding")
    assert finding.saving_bytes == saving.bytes


STATE = "(s32[], f32[4096,2048])"
LOOP = f"""
more {{
  state = {STATE} parameter(0)  i = s32[] get-tuple-element(state), index=0
  end = s32[] constant(9)  ROOT less = pred[] compare(i, end), direction=LT
}}
body {{
  old = {STATE} parameter(0)  j = s32[] get-tuple-element(old), index=0
  one = s32[] constant(1)  k = s32[] add(j, one)
  log = f32[4096,2048] get-tuple-element(old), index=1  more.log = f32[4096,2048] sine(log)
  ROOT new = {STATE} tuple(k, more.log)
}}"""


def test_dead_loop_state_saves_its_array():
    module = compiled(
        f"""n = s32[] parameter(0)  first = s32[] copy(n)  zero = f32[] constant(0)
        blank = f32[4096,2048] broadcast(zero), dimensions={{}}
        start = {STATE} tuple(first, blank)
        loop = {STATE} while(start), condition=more, body=body
        ROOT count = s32[] get-tuple-element(loop), index=0""",
        LOOP,
    )
    assert listed(module) == [("dead-loop-state", 32)]
    (finding,) = hloscope.check(module).of_kind("dead-loop-state")
    assert finding.saving_bytes == hloscope.memory(module).savings[0].bytes


def replicated(rows):
    return compiled(
        f"""w = f32[4096,4096] parameter(0), sharding={{replicated}},
          metadata={{op_name="state.weights"}}
        m = f32[4096,4096] parameter(1), sharding={{replicated}}, metadata={{op_name="state.mean"}}
        x = f32[{rows},4096] parameter(2), sharding={{devices=[4,1]<=[4]}}
        y = f32[{rows},4096] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
        zero = f32[] constant(0)  sum = f32[] reduce(m, zero), dimensions={{0,1}}, to_apply=add
        all = f32[] all-reduce(sum), channel_id=1, replica_groups={{}}, to_apply=add
        ROOT both = (f32[{rows},4096], f32[]) tuple(y, all)""",
        header=", num_partitions=4",
    )


@pytest.mark.parametrize(("rows", "size", "name"), [(8, 96, "state"), (1024, 48, "state.mean")])
def test_a_weight_that_would_be_gathered_again_is_left_out_of_sharding(rows, size, name):
    (saving,) = [each for each in hloscope.memory(replicated(rows)).savings if each.kind == "shard"]
    assert saving.bytes == size * MIB
    assert f" of {name}. " in saving.message


def test_nothing_is_predicted_before_compiling_and_the_terminal_says_so():
    assert hloscope.memory(EXAMPLE, stage="before").savings == ()
    output = hloscope_command("memory", EXAMPLE, "--stage", "before").stdout
    assert "savings are predicted only for a compiled module" in output


def test_every_view_has_the_saving():
    report = hloscope.memory(EXAMPLE)
    (saving,) = report.savings
    assert (saving.kind, str(saving.sources[0])) == ("rematerialize", "make_mlp.py:20")
    assert "around its body, layer." in saving.message
    assert saving.message in str(report)
    assert saving.message in hloscope_command("memory", EXAMPLE).stdout
    (record,) = json.loads(hloscope_command("memory", EXAMPLE, "--json").stdout)["savings"]
    assert (record["kind"], record["bytes"]) == (saving.kind, saving.bytes)
    assert pickle.loads(pickle.dumps(report)) == report == hloscope.lifetimes(EXAMPLE).report


def test_check_shows_the_saving_beside_the_size(tmp_path):
    hloscope.save(compiled(f"{WEIGHTS} ROOT next = f32[4096,2048] negate(w)"), tmp_path / "m.hlo")
    output = hloscope_command("check", tmp_path / "m.hlo").stdout
    assert "missed-donation: 32.0 MiB (saves 32.0 MiB at the peak)" in output


@pytest.mark.parametrize("seed", range(40))
def test_no_prediction_exceeds_the_peak_and_they_are_ranked(seed):
    text = hloscope.dumps(random_module(seed))
    header, _, rest = text.partition("\n")
    analyses = hloscope.Analyses(hloscope.loads(f"{header}, is_scheduled=true\n{rest}"))
    found = footprint(analyses)
    sizes = [each.bytes for each in predictions(analyses, found)]
    assert sizes == sorted(sizes, reverse=True)
    assert all(0 <= size <= found.device.peak_bytes for size in sizes)


def test_a_product_may_have_an_input_with_no_array():
    module = compiled("""x = f32[] parameter(0)
      wide = f32[4096,2048] broadcast(x), dimensions={}
      none = () tuple()
      ROOT y = f32[] custom-call(wide, none), custom_call_target="__cublas$gemm" """)
    assert listed(module) == [("chunk", 28)]
