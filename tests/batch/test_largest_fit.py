"""`largest_fit` on modules written by hand, on the TPU compiler's errors and on real compiles."""

import json
import pickle
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import hloscope
from hloscope import HloError, largest_fit

MLP = Path(__file__).parents[2] / "examples" / "mlp"
HBM_ERROR = (
    "RESOURCE_EXHAUSTED: Ran out of memory on HBM, the total memory required for HLO temporaries"
    " ({:.2f}G) exceeds available HBM (15.75G)."
)
VMEM_ERROR = (
    "RESOURCE_EXHAUSTED: Ran out of memory in memory space vmem while allocating on stack for"
    " %kernel.1 = f32[8] custom-call(%x). Scoped allocation with size 28.00M and limit 16.00M"
    " exceeded scoped vmem limit by 12.00M."
)
ARRAY_ERROR = (
    "RESOURCE_EXHAUSTED: Allocation (size=34359738368) would exceed memory (size=17179869184) ::"
    " #allocation1 [shape = 'f32[65536,131072]{1,0:T(8,128)}', space=hbm, size = 0x800000000]"
)


def program(size, name="y", more=""):
    """A compiled module that needs 128 MiB for each unit of size."""
    return f"""HloModule step, is_scheduled=true
    ENTRY main {{
      x = f32[{size},16777216] parameter(0)
      {more}
      ROOT {name} = f32[{size},16777216] negate(x)
    }}"""


def failing_above(limit, message):
    def compile(size):
        if size > limit:
            raise RuntimeError(message.format(size / 8))
        return program(size)

    return compile


@pytest.fixture
def for_v5e(tmp_path):
    """Writes a module as the TPU compiler's dump has it, beside the file that names the chip."""

    def dump(text):
        stem = tmp_path / "module_0001.step.cl_1038968578"
        (tmp_path / f"{stem.name}.target_arguments.txt").write_text(
            'version: TPU_VERSION_VIPERFISH\nvariant: "lite"\n'
        )
        (tmp_path / f"{stem.name}.after_optimizations.txt").write_text(text)
        return tmp_path

    return dump


def test_the_report_has_the_answer_the_next_size_and_every_trial():
    report = largest_fit(program, "1.3GiB")
    assert (report.size, report.peak_bytes, report.next_size) == (10, 10 * 2**27, 11)
    assert [each.size for each in report.trials] == [1, 64, 10, 11]
    assert report.confirmed
    assert report.reason == report.trials[-1].reason
    assert str(report).splitlines() == [
        "10 fits and 11 does not",
        "   1  fits  it needs about 128 MiB, 10% of the 1.30 GiB available",
        "  10  fits  it needs about 1.25 GiB, 96% of the 1.30 GiB available",
        "  11  no    it needs about 1.38 GiB, 76.8 MiB more than the 1.30 GiB available",
        "  64  no    it needs about 8.00 GiB, 6.70 GiB more than the 1.30 GiB available",
        "With no buffer assignment, the figures are estimates without fragmentation.",
    ]
    assert json.loads(json.dumps(report.to_json()))["trials"][2]["fits"] is True
    assert pickle.loads(pickle.dumps(report)) == report
    assert report.headline in report._repr_html_()


@pytest.mark.parametrize(
    ("capacity", "options", "size", "next_size", "headline"),
    [
        (100 * 2**27, {}, 100, 101, "100 fits and 101 does not"),
        (100 * 2**27 - 1, {}, 99, 100, "99 fits and 100 does not"),
        (100 * 2**27, {"multiple_of": 8, "lowest": 9}, 96, 104, "96 fits and 104 does not"),
        (100 * 2**27, {"multiple_of": 8, "highest": 70}, 64, None, "is the highest size to try"),
        (100 * 2**27, {"multiple_of": 8, "lowest": 97}, None, 104, "Nothing fits: 104 is the"),
        (0, {}, None, 1, "Nothing fits: 1 is the lowest size"),
    ],
)
def test_only_allowed_sizes_are_tried(capacity, options, size, next_size, headline):
    report = largest_fit(program, capacity, **options)
    assert (report.size, report.next_size, report.confirmed) == (size, next_size, True)
    assert headline in str(report)
    for trial in report.trials:
        assert options.get("lowest", 1) <= trial.size <= options.get("highest", 2**24)
        assert trial.size % options.get("multiple_of", 1) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"multiple_of": 0}, "multiple_of must be a positive integer, not 0"),
        ({"highest": 1e6}, "highest must be a positive integer"),
        ({"lowest": 9, "highest": 15, "multiple_of": 8}, "no multiple of 8 lies between 9 and 15"),
        ({"capacity": "plenty"}, "cannot read the size 'plenty'"),
        ({"capacity": None}, "step does not tell how much memory its device has"),
        ({"compile": program(1)}, "pass a function from a size to a program, not a str"),
        ({"compile": lambda size: None}, "cannot load a value of type NoneType"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(HloError, match=message):
        largest_fit(**{"compile": program, "capacity": "1GiB", **arguments})


def test_memory_that_does_not_grow_is_pointed_out():
    report = largest_fit(lambda size: program(1), "1GiB")
    assert (report.size, report.next_size, report.reason) == (2**24, None, None)
    assert "does not grow with the size" in report.notes[0]


def test_memory_that_falls_is_pointed_out():
    report = largest_fit(lambda size: program(5 if size == 1 else max(size // 32, 1)), "1GiB")
    assert report.size == 287
    assert "64 needs less than 1, so a size beyond" in report.notes[0]


def test_a_tpu_tells_its_capacity_and_its_errors_guide_the_search(for_v5e):
    report = largest_fit(lambda size: for_v5e(failing_above(126, HBM_ERROR)(size)), lowest=3)
    assert (report.size, report.confirmed, report.device) == (126, True, "TPU v5e")
    assert [each.size for each in report.trials] == [3, 192, 126, 127]
    assert (report.trials[1].evidence, report.trials[1].peak_bytes) == ("error", 24 * 2**30)
    assert "the compile failed" in report.reason
    assert "more than the 15.75 GiB" in report.reason


def test_an_error_at_the_lowest_size_tells_the_capacity():
    report = largest_fit(failing_above(126, HBM_ERROR), lowest=200)
    assert (report.size, report.confirmed, report.capacity_bytes) == (None, True, 15.75 * 2**30)
    assert largest_fit(failing_above(0, VMEM_ERROR)).capacity_bytes is None


def test_the_compiler_has_the_last_word_on_a_capacity_above_the_devices(for_v5e):
    report = largest_fit(lambda size: for_v5e(failing_above(126, HBM_ERROR)(size)), "32GiB")
    assert report.size == 126
    assert "more than that of the device" in report.notes[-1]


def test_an_estimate_does_not_overrule_a_compile_that_passed(for_v5e):
    report = largest_fit(lambda size: for_v5e(program(size)))
    assert (report.size, report.confirmed) == (126, False)
    assert report.notes[0].startswith("127 is unconfirmed: no error refused it")
    assert largest_fit(lambda size: for_v5e(program(size)), "14GiB").confirmed


def test_rematerialization_is_pointed_out(for_v5e):
    report = largest_fit(lambda size: for_v5e(program(size, "y.remat")), "1GiB")
    assert report.size == 8
    assert "XLA recomputes arrays" in report.notes[0]


@pytest.mark.parametrize(
    ("message", "reason", "is_confirmed"),
    [
        (VMEM_ERROR, "needs 28.0 MiB of scoped VMEM", True),
        (ARRAY_ERROR.replace("{", "{{").replace("}", "}}"), "allocate 32.0 GiB of HBM", True),
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1024 bytes.", "1.00 K", False),
        ("RESOURCE_EXHAUSTED: no \x1b[31mroom\nat all", "EXHAUSTED: no \x1b[31mroom", False),
    ],
)
def test_an_error_without_the_programs_need_still_does_not_fit(message, reason, is_confirmed):
    report = largest_fit(failing_above(20, message), "15GiB")
    assert (report.size, report.next_size, report.confirmed) == (20, 21, is_confirmed)
    assert reason in report.reason
    assert "\x1b" not in str(report)
    assert {each.peak_bytes for each in report.trials if not each.fits} == {None}


def test_other_exceptions_pass_through():
    with pytest.raises(RuntimeError, match="INVALID_ARGUMENT"):
        largest_fit(failing_above(20, "INVALID_ARGUMENT: not divisible"), "15GiB")


def test_a_peak_that_may_be_low_confirms_nothing():
    unbounded = 'z = f32[?] custom-call(), custom_call_target="any"'
    report = largest_fit(lambda size: program(size, more=unbounded), "1.3GiB")
    assert not report.confirmed
    assert report.notes[0].startswith("10 is unconfirmed: its peak leaves")


def test_a_partial_module_confirms_nothing():
    report = largest_fit(lambda size: f"%y = f32[{size}] negate(f32[{size}] %x)", 800)
    assert report.partial
    assert not report.confirmed
    assert "unconfirmed" in report.headline


def lower(batch, length=64):
    def loss(weights, x):
        hidden = jnp.tanh(x @ weights)
        return (jax.nn.softmax(hidden @ x.mT) @ hidden).sum()

    shapes = [jax.ShapeDtypeStruct(each, "float32") for each in ((32, 32), (batch, length, 32))]
    return jax.jit(jax.grad(loss)).lower(*shapes)


@pytest.mark.parametrize(
    "compile",
    [lambda batch: lower(batch).compile(), lambda length: lower(4, length).compile()],
    ids=["batch", "length"],
)
def test_real_compiles_agree_with_xla(compile):
    def allocated(size):
        stats = compile(size).memory_analysis()
        return stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes

    report = largest_fit(compile, "100MiB")
    assert allocated(report.size) <= 100 * 2**20 < allocated(report.size + 1)
    assert report.confirmed
    assert len(report.trials) <= 7
    assert re.search("fits on CPU.*only a guide to an accelerator", str(report), re.DOTALL)


def test_allocated_bytes_decide_and_not_the_peak():
    found = hloscope.memory(MLP)
    assert found.peak_bytes < found.allocated_bytes
    assert largest_fit(lambda _: MLP, found.allocated_bytes - 1, highest=1).size is None
    assert largest_fit(lambda _: MLP, found.allocated_bytes, highest=1).size == 1


def test_a_lowered_function_confirms_nothing():
    report = largest_fit(lower, "100MiB")
    assert not report.confirmed
    assert "Return lower(...).compile()" in report.notes[0]


def test_one_dump_folder_for_all_sizes_is_refused(tmp_path):
    def compile_into_folder(size):
        lowered = jax.jit(lambda x: x + 1).lower(jax.ShapeDtypeStruct((size, 64), "float32"))
        lowered.compile(compiler_options={"xla_dump_to": str(tmp_path)})
        return tmp_path

    with pytest.warns(hloscope.HloWarning), pytest.raises(HloError, match="2 compilations"):
        largest_fit(compile_into_folder, "1GiB")
