"""Out-of-memory errors, from the text that people hold to the answer of `memory`."""

import json
import pickle
import random
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.pastes import CHANGES, wrapped
from support.traces import one_kernel

import hloscope
from hloscope.cli.commands import SUMMARIES
from hloscope.cli.main import main

MIB, GIB = 1 << 20, 1 << 30
TPU = (Path(__file__).parents[3] / "examples/errors/tpu.log").read_text()
GPU = (Path(__file__).parent / "gpu.log").read_text()
SHORT = (
    "RESOURCE_EXHAUSTED: E1000: CompileTimeHbmOom: Ran out of memory on HBM, the total memory"
    " required for HLO temporaries (40.50G) exceeds available HBM (31.25G). HLO module: jit_fit.\n"
)
ONE_ARRAY = (
    "RESOURCE_EXHAUSTED: Allocation (size=68719476736) would exceed memory (size=17179869184) ::"
    " #allocation3 [shape = 'f32[134217728,2]{1,0:T(8,128)}', space=hbm, size = 0x1000000000,"
    " tag = 'output of fusion.4@{}'] :: %fusion.4 = f32[134217728,2]{1,0:T(8,128)}"
    " fusion(f32[8]{0} %x), kind=kLoop, calls=%body,"
    ' metadata={op_name="jit(pairs)/stack" source_file="pairs.py" source_line=6}\n'
)
SCOPED = (
    "RESOURCE_EXHAUSTED: E1001: CompileTimeScopedVmemOom:\nRan out of memory in memory space vmem"
    " while allocating on stack for %flash.2 = bf16[8,4096]{1,0:T(8,128)(2,1)} custom-call(%q),"
    ' custom_call_target="tpu_custom_call", metadata={op_name="jit(f)/pallas_call"'
    ' source_file="flash.py" source_line=80}. Scoped allocation with size 40.00M and limit 32.00M'
    " exceeded scoped vmem limit by 8.00M.\n"
)
MODULE = "HloModule m\nENTRY e {\n  x = f32[8] parameter(0)\n  ROOT y = f32[8] negate(x)\n}\n"


def answer(text, **options):
    return hloscope.memory(text.encode(), **options)


def essence(report):
    """Return all that a report says, but for the line on which the error was found."""
    return {key: value for key, value in report.to_json().items() if key not in ("line", "basis")}


def rows(report):
    return [(b.bytes, b.label, b.kind, *map(str, b.sources)) for b in report.buffers]


def test_the_long_error_of_a_tpu():
    report = answer(TPU)
    assert (report.evidence, report.exact, report.may_be_low) == ("error", False, False)
    assert (report.module, report.platform, report.line) == ("jit_step", "tpu", 5)
    assert (report.peak_bytes, report.capacity_bytes) == (22.5 * GIB, 15.75 * GIB)
    assert report.stated["arguments"] == 1.5 * GIB
    assert report.stated["fragmentation"] == 512 * MIB
    assert rows(report) == [
        (16 * GIB, "gather", "temporary", "model.py:31"),
        (4 * GIB, "dot_general (backward)", "temporary", "model.py:47"),
        (512 * MIB, "copy", "temporary"),
    ]
    [padded] = report.padding
    assert (padded.name, padded.data_bytes, padded.factor) == ("fusion.7", 384 * MIB, 42.7)
    assert padded.causes == ("dimension 1 from 3 to 128",)
    assert report.notes[0].startswith("15.6 GiB of it is padding")
    assert "no source line for 512 MiB" in " ".join(report.notes)


def test_the_peak_buffers_of_a_gpu():
    report = answer(GPU)
    assert (report.module, report.platform, report.capacity_bytes) == ("jit_attend", "gpu", None)
    assert report.peak_bytes == pytest.approx(19.06 * GIB)
    assert report.stated["requested"] == report.stated["temporaries"] == 18 * GIB
    assert rows(report) == [
        (16 * GIB, "sub", "temporary", "attention.py:12"),
        (2 * GIB, "custom-call", "temporary"),
        (GIB, "params['w']", "argument"),
    ]


@pytest.mark.parametrize("limit", ["17179869184", "16.00GiB"])
def test_the_allocators_limit_is_a_gpus_capacity(limit):
    statistics = f"I bfc_allocator.cc:1114] Stats: \nLimit:     {limit}\nInUse:     1024\n"
    assert answer(statistics + GPU).capacity_bytes == 16 * GIB
    assert answer(statistics + statistics.replace("1", "2") + GPU).capacity_bytes is None


def test_one_array_that_is_too_large():
    report = answer(ONE_ARRAY)
    assert (report.peak_bytes, report.capacity_bytes) == (64 * GIB, 16 * GIB)
    assert rows(report) == [(64 * GIB, "stack", "temporary", "pairs.py:6")]
    assert report.padding[0].data_bytes == GIB
    assert report.may_be_low


def test_a_vmem_error_asks_for_a_dump_only_to_find_its_line():
    assert "xla_dump_to" not in str(answer(SCOPED))
    lineless = str(answer(SCOPED.replace(' source_file="flash.py" source_line=80', "")))
    assert "smaller blocks" in " ".join(lineless.split())
    assert "A dump adds only the source lines" in lineless
    assert "whole answer" not in lineless
    whole = answer("Ran out of memory in memory space vmem. Used 20.00M of 16.00M vmem.")
    assert "smaller blocks" in whole.notes[0]


def test_scoped_vmem_is_not_called_hbm():
    report = answer(SCOPED)
    assert (report.peak_bytes, report.capacity_bytes) == (40 * MIB, 32 * MIB)
    assert report.headline.startswith("The kernel %flash.2 needs 40.0 MiB of scoped VMEM")
    assert [(b.memory_space, b.shape, str(b.sources[0])) for b in report.buffers] == [
        (1, "", "flash.py:80")
    ]


@pytest.mark.parametrize(
    ("text", "peak", "capacity", "space", "extent"),
    [
        (SHORT, 40.5 * GIB, 31.25 * GIB, "HBM", "program"),
        (
            "TPU TensorCore Hbm usage: 30.00G, SparseCore Hbm usage 70.00G,"
            " exceeding available bytes: 95.00G",
            *(100 * GIB, 95 * GIB, "HBM", "program"),
        ),
        (
            "Ran out of memory in memory space vmem. Used 20.00M of 16.00M vmem.",
            *(20 * MIB, 16 * MIB, "VMEM", "program"),
        ),
        (
            "Allocation (size=134217728) would exceed memory (size=67108864) :: #allocation2"
            " [shape = 'u8[134217728]{0}', space=vmem, size = 0x8000000, tag = 'operand'] :: k.1",
            *(128 * MIB, 64 * MIB, "VMEM", "allocation"),
        ),
        (
            "Error loading program 'jit_f': Attempting to reserve 9.00G at the bottom of memory."
            " That was not possible. There are 1.00G free, 0B reserved, and 1.00G reservable.",
            *(9 * GIB, None, "HBM", "allocation"),
        ),
        (
            "Out of memory while trying to allocate 2.50GiB with allocator GPU_0_bfc on device 0.",
            *(2.5 * GIB, None, "device memory", "allocation"),
        ),
        (
            "Out of host memory while trying to allocate 70.00GiB with allocator xla_gpu_host_bfc",
            *(70 * GIB, None, "host memory", "allocation"),
        ),
        (
            "Out of memory while trying to allocate 2\nGiB",
            2 * GIB,
            None,
            "device memory",
            "allocation",
        ),
        ("Out of memory allocating 4096 bytes.", 4096, None, "device memory", "allocation"),
        (TPU[TPU.index("Total hbm") :], 22.75 * GIB, None, "HBM", "program"),
        (TPU[TPU.index("Program hbm") :], 21 * GIB, None, "HBM", "temporaries"),
        (TPU[TPU.index("  2. Size") :], 4.5 * GIB, None, "HBM", "listed buffers"),
        (GPU[GPU.index("\tBuffer 2") :], 3 * GIB, None, "device memory", "listed buffers"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_each_wording_and_each_part_of_one(text, peak, capacity, space, extent):
    report = answer(text)
    assert (report.peak_bytes, report.capacity_bytes) == (peak, capacity)
    assert (report.space, report.extent) == (space, extent)
    assert report.may_be_low == (extent != "program")


def prefixed(text, prefix):
    return "".join(prefix.format(n=n) + line for n, line in enumerate(text.splitlines(True), 10))


def interleaved(text):
    """Have three processes write the text at once, each at its own pace."""
    chance = random.Random(5)
    pending = [prefixed(text, f"[rank{r}] 10:01:{{n}}.5 ").splitlines(True) for r in range(3)]
    lines = []
    while pending := [each for each in pending if each]:
        lines.append(chance.choice(pending).pop(0))
    return "".join(lines)


AS_PEOPLE_HOLD_IT = {
    "glog": lambda t: prefixed(t, "2024-05-04 09:05:40.7211{n}: E 1578 xla_util.cc:76] "),
    "numbered": lambda t: prefixed(t, "{n} | "),
    "quoted": lambda t: prefixed(t, "> "),
    "fenced": lambda t: f"It fails:\n```\n{t}```\nBatch Size: 8M tokens, program 3B.",
    "windows": lambda t: t.replace("\n", "\r\n"),
    "coloured": lambda t: t.replace("\n", "\x1b[0m\n\x1b[31m"),
    "html": lambda t: t.replace('"', "&quot;").replace(" >", " &gt;").replace("\n", "<br>"),
    "repr": repr,
    "json": lambda t: json.dumps({"severity": "ERROR", "message": t}),
    "json_twice": lambda t: json.dumps(json.dumps(t)),
    "notebook": lambda t: json.dumps({"traceback": t.splitlines(True)}, indent=1),
    "one_line": lambda t: " ".join(t.split()),
    "word_wrapped": lambda t: t.replace(" source_", "\nsource_").replace(" of ", "\nof "),
    "repeated": lambda t: f"{t}\nThe above exception was the direct cause of:\n{t}",
    "repeated_and_cut": lambda t: f"{t}\n{t[: len(t) // 2].rpartition(' ')[0]}",
    "interleaved": interleaved,
    **{name: CHANGES[name] for name in ("structured log", "json with escaped html")},
    **{name: CHANGES[name] for name in ("wrapped by a terminal", "sentence about a module")},
}


@pytest.mark.parametrize("form", AS_PEOPLE_HOLD_IT)
@pytest.mark.parametrize(
    "text", [TPU, GPU, SHORT, ONE_ARRAY, SCOPED], ids=["tpu", "gpu", "short", "array", "scoped"]
)
def test_the_answer_is_the_same_however_the_error_was_saved(text, form):
    assert essence(answer(AS_PEOPLE_HOLD_IT[form](text))) == essence(answer(text))


def test_a_terminal_that_breaks_the_number_of_a_line():
    width = len(next(line for line in TPU.splitlines() if "source_line=31" in line)) - 1
    assert essence(answer(wrapped(width)(TPU))) == essence(answer(TPU))


def test_errors_of_one_length_are_not_taken_for_broken_lines():
    log = "".join(f"{SHORT.replace('fit', name)}retrying\n" for name in ("fit", "run", "try"))
    assert answer(log).module == "jit_fit"


def test_a_list_whose_numbers_markdown_swallowed():
    text = TPU.replace("1. Size", "Size").replace("2. Size", "Size").replace("3. Size", "Size")
    assert essence(answer(text)) == essence(answer(TPU))


@pytest.mark.parametrize("text", [TPU, GPU, ONE_ARRAY, SCOPED], ids=["tpu", "gpu", "one", "scoped"])
def test_an_error_cut_anywhere_is_never_a_program_and_never_misread(text):
    whole = answer(text)
    known = {(b.bytes, *map(str, b.sources)) for b in whole.buffers}
    known |= {(b.bytes,) for b in whole.buffers}
    for stop in range(0, len(text), 3):
        try:
            report = answer(text[:stop] + "...")
        except hloscope.HloError:
            continue
        assert report.evidence == "error"
        assert report.peak_bytes == whole.peak_bytes or report.may_be_low
        assert {(b.bytes, *map(str, b.sources)) for b in report.buffers} <= known


def test_of_several_errors_the_most_telling_is_taken_and_any_can_be_chosen():
    log = "Out of memory allocating 4096 bytes.\n" + SCOPED + SHORT + TPU
    report = answer(log)
    assert report.module == "jit_fit"
    assert "1 (line 1), 2 (line 3) or 4 (line 9)" in report.notes[-1]
    assert answer(log, module=2).space == "VMEM"
    assert essence(answer(log, module="jit_step"))["buffers"] == essence(answer(TPU))["buffers"]


def test_one_kernel_tried_at_two_sizes():
    log = SCOPED + SCOPED.replace("40.00M", "36.00M")
    second = answer(log, module=2)
    assert (second.peak_bytes, second.peak_at.name) == (36 * MIB, "flash.2")


@pytest.mark.parametrize("start", ["Ran out of memory in memory space vmem.", ""])
def test_an_error_with_no_size_says_how_to_get_a_dump(start):
    text = f"{start}\n XLA label: %f = f32[8] negate(f32[8] %x)"
    with pytest.raises(hloscope.ParseError, match=r"states no size.*--xla_dump_to"):
        answer(text)


def test_a_log_with_a_module_and_an_error():
    log = f"Dumping Computation 0\n{MODULE}\n{TPU}"
    assert answer(log).peak_bytes == 22.5 * GIB
    assert "--estimate" in answer(log).notes[-1]
    assert answer(log, estimate=True).peak_bytes == 64
    assert hloscope.summary(log).module == "m"
    assert answer(log.replace("negate(x)\n}", "neg")).evidence == "error"


def test_a_module_tells_more_than_one_failed_allocation():
    log = f"Out of memory while trying to allocate 4096 bytes.\n{MODULE}"
    assert (answer(log).evidence, answer(log).peak_bytes) == ("unscheduled", 64)


def test_a_whole_computation_beside_an_error_is_read():
    computation = MODULE.partition("ENTRY ")[2]
    assert hloscope.loads(TPU + computation).entry.name == "e"
    assert answer(TPU + computation).evidence == "error"
    with pytest.raises(hloscope.ParseError, match="out-of-memory error"):
        hloscope.loads(TPU + "ROOT y = f32[8] negate(f32[8] x)")


def test_a_mention_of_an_error_does_not_hide_the_lines_in_question():
    text = "Ran out of memory in memory space hbm, it says. Why?\n%y = f32[8] negate(f32[8] %x)"
    assert hloscope.loads(text).entry.root.name == "y"
    with pytest.raises(hloscope.ParseError, match="has no HLO"):
        answer("Search the log for `Largest program allocations in hbm`.")


FITS_ON_TPU = """I0320 compiler.cc:21] XLA::TPU program HBM usage: 64.0K / 15.75G
I0320 compiler.cc:22] Total hbm usage >= 260.00M:
I0320 compiler.cc:22]     reserved        258.00M
I0320 compiler.cc:22]     arguments         2.00M
I0320 compiler.cc:23] Program hbm requirement 64.0K:
I0320 compiler.cc:23]   Largest program allocations in hbm:
I0320 compiler.cc:23]   1. Size: 64.0K
I0320 compiler.cc:23]      Allocation type: HLO temp
"""
FITS_ON_GPU = "BufferAssignment stats:\n parameter allocation: 4B\n total allocation: 8B\n"


@pytest.mark.parametrize(
    ("healthy", "error"),
    [
        (FITS_ON_TPU, TPU),
        (FITS_ON_TPU, SHORT),
        (FITS_ON_GPU, GPU),
        (FITS_ON_GPU, "Out of memory while trying to allocate 4096 bytes.\n"),
    ],
    ids=["tpu", "short", "gpu", "allocation"],
)
def test_the_figures_of_a_program_that_fits_are_no_error_and_no_part_of_one(healthy, error):
    assert essence(answer(healthy + error)) == essence(answer(error))
    assert answer(healthy + MODULE).peak_bytes == 64


def test_a_program_that_fits_after_an_error_adds_nothing_to_it():
    assert essence(answer(SHORT + FITS_ON_TPU)) == essence(answer(SHORT))


def test_a_list_without_its_top_does_not_tell_the_memory():
    entries = TPU[TPU.index("  2. Size") :]
    assert "does not say which memory" in " ".join(answer(entries).notes)
    assert answer(entries.replace("HLO temp", "scoped")).space == "VMEM"


def test_words_of_an_error_in_other_text_make_no_error():
    prose = "Shard Size: 4.00G\nShape: f32[8]\nreserved 2.00G\n total allocation: 3.00GiB\n"
    prose += "Used 3.00G of 16.00G hbm, which is fine.\nUsed \u0663G of 1G hbm\n"
    assert answer(prose + MODULE).evidence == "unscheduled"


@pytest.mark.parametrize("command", sorted(set(SUMMARIES) - {"memory"}))
def test_other_commands_say_what_the_text_is(command, tmp_path):
    path = tmp_path / "crash.log"
    path.write_text(TPU)
    more = {"diff": [str(path)], "why": ["x"], "trace": ["x"], "extract": ["x"]}.get(command, [])
    if command in ("extract", "rewrite", "html", "shrink"):
        more += ["-o", str(tmp_path / "out")]
    if command == "shrink":
        more += ["false"]
    if command == "rewrite":
        more += ["--passes", "schedule"]
    first = [str(one_kernel(tmp_path, "step", "x"))] if command == "profile" else []
    result = CliRunner().invoke(main, [command, *first, str(path), *more])
    assert result.exit_code == 2
    assert "crash.log:5: this is an out-of-memory error" in result.stderr


@pytest.mark.parametrize("options", [{"strict": True}, {"partial": True}])
def test_no_option_makes_a_program_of_an_error(options):
    with pytest.raises(hloscope.ParseError, match="out-of-memory error") as caught:
        hloscope.loads(ONE_ARRAY, **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_the_terminal_shows_the_commands_whole():
    result = CliRunner().invoke(main, ["memory", "-"], input=TPU, env={"FORCE_COLOR": "1"})
    assert result.exit_code == 0
    for command in answer(TPU).dump_commands:
        assert command in result.stdout
    assert answer(TPU).dump_commands[1].endswith("--module jit_step")
