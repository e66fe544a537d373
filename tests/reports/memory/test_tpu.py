"""The memory report on small TPU modules: spaces, capacity, the model, and what else it lists."""

import json
import pickle

import pytest
from click.testing import CliRunner

import hloscope
from hloscope.cli.main import main
from hloscope.ir.origin import Companion, Origin
from hloscope.ir.unchecked import set_origin
from hloscope.reports.memory.capacity import capacity_text

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
HBM, VMEM = "f32[512,512]{1,0:T(8,128)}", "f32[512,512]{1,0:T(8,128)S(1)}"  # 1 MiB each
OLD, NEW = 933746096, 1038968578

PREFETCH = f"""
  x = {HBM} parameter(0)
  fetch = ({VMEM}, {HBM}, u32[]{{:S(2)}}) copy-start(x)
  near = {VMEM} copy-done(fetch)
  ROOT y = {HBM} tanh(near)"""
PARKED = f"""
  x = {HBM} parameter(0)
  a = {HBM} reverse(x), dimensions={{0}}
  b = f32[8,128]{{1,0:T(8,128)}} slice(a), slice={{[0:8], [0:128]}}
  ROOT y = {HBM} custom-call(b), custom_call_target="grow\""""


def module(body):
    return f"HloModule m, is_scheduled=true\nENTRY main {{{body}\n}}\n"


def dump(folder, body, build=NEW, **files):
    stem = f"module_0000.m.cl_{build}"
    (folder / f"{stem}.after_optimizations.txt").write_text(module(body))
    for name, text in files.items():
        (folder / f"{stem}.{name}.txt").write_text(text)
    return folder


def chip(version, variant=None, config="default", reserved=0):
    variant = f'  variant: "{variant}"\n' if variant else ""
    return (
        f"reserved_hbm_usage_bytes: {reserved}\ntpu_topology_args {{\n"
        f'  version: TPU_VERSION_{version}\n{variant}  chip_config_name: "{config}"\n}}\n'
    )


def shown(source):
    result = CliRunner().invoke(main, ["memory", str(source)])
    assert result.exit_code == 0, result.output
    return result.output


def test_vmem_is_reported_apart_from_hbm(tmp_path):
    report = hloscope.memory(module(PREFETCH))
    assert (report.platform, report.peak_bytes, report.capacity_bytes) == ("tpu", 2 * MIB, None)
    assert [(each.name, each.is_main, each.bytes) for each in report.spaces] == [
        ("HBM", True, 2 * MIB),
        ("VMEM", False, MIB),
        ("sync flags", False, 4),
    ]
    assert {each.memory_space for each in report.buffers} == {0}
    assert [each.memory_space for each in report.on_chip_buffers] == [1, 2]
    assert max(hloscope.lifetimes(module(PREFETCH)).device_bytes) == 2 * MIB
    assert hloscope.check(module(PREFETCH), max_peak="2MiB").ok
    output = shown(dump(tmp_path, PREFETCH))
    assert "2.00 MiB of HBM" in output
    assert "In VMEM, at its own peak: 1.00 MiB" in output
    assert "sync flags" not in output


def test_without_tiles_another_space_is_part_of_the_device():
    report = hloscope.memory(module(PREFETCH.replace("T(8,128)", "").replace(":}", "}")))
    assert (report.platform, report.peak_bytes) == (None, 3 * MIB + 4)


def test_the_slices_of_a_prefetch_are_its_result():
    half = "f32[256,512]{1,0:T(8,128)S(1)}"
    report = hloscope.memory(
        module(f"""
  x = {HBM} parameter(0)
  top = {half} slice(x), slice={{[0:256], [0:512]}}
  bottom = {half} slice(x), slice={{[256:512], [0:512]}}
  near = {VMEM} custom-call(top, bottom), custom_call_target="ConcatBitcast"
  ROOT y = {HBM} tanh(near)""")
    )
    assert report.spaces[1].bytes == MIB


@pytest.mark.parametrize(
    ("target", "device", "gibibytes"),
    [
        (chip("VIPERFISH", "lite"), "TPU v5e", 15.75),
        (chip("2093c6a02", "lite"), "TPU v5e", 15.75),
        (chip("VIPERFISH"), "TPU v5p", 95.74),
        (chip("PUFFERFISH", config="megacore"), "TPU v4", 30.75),
        (chip("GHOSTLITE").replace("\n", "\r\n"), "TPU v6e", 31.25),
        (chip("PUFFERFISH", config="legacy"), "TPU v4", None),
        (chip("GHOSTLITE", reserved=1024), "TPU v6e", None),
        (chip("PUFFERFISH", "lite"), None, None),
        (chip("YET_TO_COME"), None, None),
        ("", None, None),
    ],
)
def test_the_capacity_is_the_chips_or_unknown(tmp_path, target, device, gibibytes):
    report = hloscope.memory(dump(tmp_path, PREFETCH, target_arguments=target))
    capacity = gibibytes and round(gibibytes * GIB)
    assert (report.device, report.capacity_bytes) == (device, capacity)
    assert ("available" in str(report)) == bool(capacity)


def test_a_setting_that_changes_the_capacity_makes_it_unknown(tmp_path):
    for size, capacity in ((0, round(31.25 * GIB)), (4096, None)):
        settings = f"xla_tpu_max_hbm_size_mib: {size}\nxla_tpu_user_reserved_hbm_bytes: -1\n"
        dump(tmp_path, PREFETCH, target_arguments=chip("GHOSTLITE"), tpu_comp_env=settings)
        assert hloscope.memory(tmp_path).capacity_bytes == capacity


def test_the_capacity_outlasts_an_edit_and_a_pickle(tmp_path):
    loaded = hloscope.load(dump(tmp_path, PREFETCH, target_arguments=chip("GHOSTLITE")))
    loaded.entry.root.rename("renamed")
    for each in (loaded, loaded.clone(), pickle.loads(pickle.dumps(loaded))):
        assert hloscope.memory(each).device == "TPU v6e"


def test_a_gpu_dump_states_its_capacity(tmp_path):
    body = "\n  ROOT x = f32[8] parameter(0)"
    (tmp_path / "module_0000.m.sm_9.0_gpu_after_optimizations.txt").write_text(module(body))
    target = 'gpu_device_info {\n  device_memory_size: 8000\n}\ndevice_description_str: "H1"\n'
    (tmp_path / "module_0000.m.gpu_target_config.pbtxt").write_text(target)
    assert hloscope.memory(tmp_path).capacity_bytes == 8000
    (tmp_path / "module_0000.m.config.pbtxt").write_text("device_memory_size: 6000\n")
    report = hloscope.memory(tmp_path)
    assert (report.platform, report.device, report.capacity_bytes) == ("gpu", "H1", 6000)


@pytest.mark.parametrize(
    ("used", "phrase"),
    [
        (MIB, "under 1% of the 16.00 GiB available"),
        (4 * GIB, "25% of the 16.00 GiB available"),
        (16 * GIB - 1, "over 99% of the 16.00 GiB available"),
        (16 * GIB + KIB, "1.00 KiB more than the 16.00 GiB available"),
    ],
)
def test_the_share_of_the_capacity(used, phrase):
    assert capacity_text(used, 16 * GIB) == phrase


@pytest.mark.parametrize(
    ("build", "mebibytes", "is_assumed"), [(OLD, 2, False), (NEW, 3, False), (OLD + 1, 3, True)]
)
def test_only_older_compilers_keep_a_temporary_in_an_output(tmp_path, build, mebibytes, is_assumed):
    report = hloscope.memory(dump(tmp_path, PARKED, build))
    assert report.peak_bytes == mebibytes * MIB + 4 * KIB
    assert any("newest is assumed" in note for note in report.notes) == is_assumed


def test_text_alone_is_taken_for_the_newest_compilers():
    report = hloscope.memory(module(PARKED))
    assert report.peak_bytes == 3 * MIB + 4 * KIB
    assert "newest is assumed" in report.notes[0]


def test_an_executable_without_an_assignment_says_how_to_get_one():
    loaded = hloscope.loads(module(PARKED))
    kind = {Companion.DEVICE_KIND: lambda: b"TPU v6 lite"}
    set_origin(loaded, Origin(None, "after_optimizations", "tpu", loaded.revision, kind))
    report = hloscope.memory(loaded)
    assert (report.evidence, report.device) == ("schedule", "TPU v6e")
    assert "xla_dump_to" in report.notes[0]


@pytest.mark.parametrize(
    ("indices", "mebibytes"), [(["1", "3"], 3), (["0", "3"], 4), (["1", "9"], 4), (["1"], 4)]
)
def test_a_kernel_overwrites_the_operand_that_its_config_lists(indices, mebibytes):
    config = json.dumps({"aliasing_operands": {"lists": [{"indices": indices}]}})
    report = hloscope.memory(
        module(f"""
  x = {HBM} parameter(0)
  a = {HBM} negate(x)
  k = ({HBM}, {HBM}) custom-call(x, a), custom_call_target="k", backend_config={config}
  ROOT y = f32[0]{{0}} custom-call(k), custom_call_target="use\"""")
    )
    assert report.peak_bytes == mebibytes * MIB


@pytest.mark.parametrize(("version", "table"), [("PUFFERFISH", 512), ("GHOSTLITE", 32)])
def test_a_tuples_table_takes_whole_granules(tmp_path, version, table):
    body = f"""
  x = {HBM} parameter(0)
  y = {HBM} negate(x)
  ROOT t = ({HBM}) tuple(y)"""
    report = hloscope.memory(dump(tmp_path, body, target_arguments=chip(version)))
    assert report.peak_bytes == 2 * MIB + table


def test_an_unused_pool_is_no_damage(tmp_path):
    assignment = f"""BufferAssignment:
allocation 0: size 0, color 1, preallocated-temp:
allocation 1: size {MIB}, parameter 0, shape |f32[512,512]| at ShapeIndex {{}}, maybe-live-out:
 value: <0 x @0> (size={MIB},offset=0): {HBM}
"""
    files = {"after_optimizations-buffer-assignment": assignment}
    report = hloscope.memory(dump(tmp_path, f"\n  ROOT x = {HBM} parameter(0)", **files))
    assert (report.exact, report.peak_bytes) == (True, MIB)


def test_widened_elements_are_padding_and_each_padding_has_its_space(tmp_path):
    body = f"""
  x = {HBM} parameter(0)
  thin = f32[512,1]{{1,0:T(8,128)S(1)}} slice(x), slice={{[0:512], [0:1]}}
  ROOT keep = pred[512,512]{{1,0:T(8,128)E(32)}} custom-call(thin), custom_call_target="f\""""
    wide, thin = hloscope.memory(module(body)).padding
    assert (wide.bytes, wide.data_bytes, wide.memory_space) == (MIB, MIB // 4, 0)
    assert (wide.element_bits, wide.dimensions) == (32, ())
    assert (thin.name, thin.memory_space, thin.element_bits) == ("thin", 1, None)
    in_hbm, _, in_vmem = shown(dump(tmp_path, body)).partition("Padding in VMEM")
    assert "4.0x, each element to 32 bits" in in_hbm
    assert "128.0x" in in_vmem
    assert "128.0x" not in in_hbm
    findings = hloscope.check(module(body), min_size=0).findings
    assert [each.bytes for each in findings if each.kind == "tile-padding"] == [3 * MIB // 4]


def test_xlas_own_rematerialization_is_listed(tmp_path):
    body = f"""
  x = {HBM} parameter(0)
  remat2.1 = {HBM} tanh(x)
  a.remat2 = {HBM} tanh(remat2.1), metadata={{source_file="f.py" source_line=3}}
  b.remat_compressed = f32[512,512]{{0,1:T(8,128)}} copy(a.remat2)
  b.remat_uncompressed = {HBM} copy(b.remat_compressed)
  ROOT c.rematch = {HBM} negate(b.remat_uncompressed)"""
    listed = hloscope.memory(module(body)).rematerialized
    assert [(each.name, each.kind, each.bytes, str(each.sources[0])) for each in listed] == [
        ("a.remat2", "recomputed", MIB, "f.py:3"),
        ("b.remat_compressed", "compressed", MIB, "f.py:3"),
    ]
    assert "XLA rematerializes 2 arrays" in shown(dump(tmp_path, body))


def test_a_rematerialized_fusion_has_the_line_of_its_buffer():
    text = f"""HloModule m, is_scheduled=true
    fused {{
      p = {HBM} parameter(0)
      ROOT t = {HBM} tanh(p), metadata={{source_file="f.py" source_line=3}}
    }}
    ENTRY main {{
      x = {HBM} parameter(0)
      f.remat = {HBM} fusion(x), kind=kLoop, calls=fused,
        metadata={{source_file="f.py" source_line=2}}
      ROOT y = {HBM} reverse(f.remat), dimensions={{0}}
    }}"""
    report = hloscope.memory(text)
    (buffer,) = (each for each in report.buffers if each.name == "f.remat")
    assert str(report.rematerialized[0].sources[0]) == str(buffer.sources[0]) == "f.py:3"


def kernel(used):
    def configs(size):
        return [{"memory_space": "1", "offset": "0", "size": str(size)}] if size else []

    config = {
        "scoped_memory_configs": configs(32 * MIB),
        "used_scoped_memory_configs": configs(used),
    }
    return f"""
  x = {HBM} parameter(0)
  ROOT k = {HBM} custom-call(x), custom_call_target="tpu_custom_call",
    backend_config={json.dumps(config)}"""


def test_scoped_vmem_comes_from_the_stage_that_has_it(tmp_path):
    report = hloscope.memory(dump(tmp_path, kernel(0)))
    assert [(each.name, each.bytes) for each in report.scoped_vmem] == [("k", None)]
    assert "scoped VMEM of %k is unknown" in report.notes[0]
    dump(tmp_path, kernel(0), after_codegen=module(kernel(3 * MIB)))
    for source in (tmp_path, module(kernel(3 * MIB))):
        (found,) = hloscope.memory(source).scoped_vmem
        assert (found.bytes, found.limit_bytes) == (3 * MIB, 32 * MIB)
    assert "up to 3.00 MiB" in shown(tmp_path)


def test_a_dump_that_stops_before_its_kernels_are_sized_leads_with_that(tmp_path):
    dump(tmp_path, kernel(0), target_arguments=chip("VIPERFISH", "lite"))
    with pytest.warns(hloscope.HloWarning, match="%k may not fit"):
        checked = str(hloscope.check(tmp_path))
    for text in (str(hloscope.memory(tmp_path)), checked):
        assert text.startswith("m may have run out of scoped VMEM")
        assert "give the kernel smaller blocks" in " ".join(text.split())
    dump(tmp_path, kernel(0), after_codegen=module(kernel(3 * MIB)))
    assert "may have" not in str(hloscope.memory(tmp_path)) + str(hloscope.check(tmp_path))


def test_a_compile_that_ended_is_not_said_to_have_run_out_of_vmem(tmp_path):
    early = "after_optimizations_before_buffer_assignment"
    files = {early: module(kernel(0)), "after_codegen": module(kernel(3 * MIB))}
    dump(tmp_path, kernel(0), target_arguments=chip("VIPERFISH", "lite"), **files)
    edited = hloscope.load(tmp_path)
    edited.entry.add("negate", None, edited.entry.parameters, before=edited.entry.root)
    for source in (edited, hloscope.load(tmp_path, stage=early)):
        assert "may have" not in str(hloscope.memory(source)) + str(hloscope.check(source))


def test_an_unreadable_after_codegen_costs_only_the_scoped_vmem(tmp_path):
    dump(tmp_path, kernel(0), after_codegen=module(kernel(3 * MIB))[:-60])
    (text,) = tmp_path.glob("*after_optimizations.txt")
    with pytest.warns(hloscope.HloWarning, match="ignoring the scoped VMEM"):
        report = hloscope.memory(text)
    assert (report.peak_bytes, report.scoped_vmem[0].bytes) == (2 * MIB, None)


@pytest.mark.parametrize("size", ["1e999", '{"a":' * 50 + "1" + "}" * 50], ids=["huge", "deep"])
def test_a_scoped_size_that_is_no_number_is_unknown(size):
    text = module(kernel(3 * MIB)).replace(f'"{3 * MIB}"', size)
    assert [each.bytes for each in hloscope.memory(text).scoped_vmem] == [None]
