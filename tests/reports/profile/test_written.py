"""`profile` on traces that are written by hand, so that every time is known."""

import dataclasses
import gzip
import pickle

import pytest
from support.samples import EXAMPLE, hloscope_command
from support.traces import Event, kernel, plane, trace

import hloscope
from hloscope import HloError, HloWarning, ParseError, profile

STEP = """HloModule jit_step, is_scheduled=true
plus { a = f32[] parameter(0) b = f32[] parameter(1) ROOT ab = f32[] add(a, b) }
fused { f = f32[100,100] parameter(0)
  ROOT g = f32[100,100] negate(f), metadata={source_file="m.py" source_line=2} }
body { s = f32[100,100] parameter(0)
  ROOT loop_fusion.1 = f32[100,100] fusion(s), kind=kLoop, calls=fused }
test { t = f32[100,100] parameter(0) ROOT more = pred[] constant(true) }
ENTRY main {
  x = f32[100,100] parameter(0)
  start = f32[100,100] all-reduce-start(x), replica_groups={{0,1}}, to_apply=plus
  gemm = f32[100,100] custom-call(x, x), custom_call_target="__cublas$gemm",
    metadata={op_name="jit(step)/transpose(jvp())/dot" source_file="m.py" source_line=1}
  done = f32[100,100] all-reduce-done(start)
  moved = f32[100,100] copy(gemm)
  loop = f32[100,100] while(moved), body=body, condition=test,
    backend_config={"known_trip_count":{"n":"2"}}
  ROOT mine = f32[100,100] custom-call(loop, done), custom_call_target="mine"
}"""


def microseconds(report):
    return {each.name: round(each.seconds * 1e6, 3) for each in report.instructions}


def timeline(report):
    fields = dataclasses.asdict(report.timeline).items()
    return {name.removesuffix("_seconds"): round(value * 1e6, 3) for name, value in fields}


def gpu(number=0, slower=0):
    kernels = [
        kernel("gemm", 0, 4, "split_k"),
        kernel("gemm", 4, 8, "split_k"),
        kernel("gemm", 8, 10 + slower, "reduction"),
        kernel("moved", 20, 23),
        kernel("loop::loop_fusion.1", 23, 25),
        kernel("loop::loop_fusion.1", 25, 27),
        kernel("other", 27, 28, program=("jit_other", 9)),
        Event("cudaMemset", 28, 30),
        kernel("mine", 35, 40),
        Event("MemcpyD2H", 50, 51),
    ]
    lines = {
        "Stream #1": kernels,
        "Stream #2": [kernel("start", 6, 21, "ncclAllReduce")],
        "XLA Ops": kernels,  # which XProf derives
    }
    return plane(f"/device:GPU:{number}", lines)


LAUNCHES = plane("/host:CPU", {"python": [kernel("gemm", 0, 90, "cuLaunch", correlation_id=1)]})


def test_a_gpu():
    report = profile(trace(LAUNCHES, gpu(), jit_step=STEP))
    assert microseconds(report) == {
        "start": 15,
        "gemm": 10,
        "mine": 5,
        "loop_fusion.1": 4,
        "moved": 3,
    }
    assert list(microseconds(report)) == ["start", "gemm", "mine", "loop_fusion.1", "moved"]
    assert timeline(report) == {
        "seconds": 40,
        "compute": 19,
        "collective": 15,
        "exposed_collective": 11,
        "copy": 3,
        "exposed_copy": 2,
        "other": 3,
        "idle": 5,
    }
    start, gemm, mine, fusion, moved = report.instructions
    assert (gemm.count, gemm.runs, gemm.flops) == (3, 1, 2e6)
    assert (gemm.flops_per_second, gemm.bytes_per_second) == pytest.approx((2e11, 1.2e10))
    assert (fusion.count, fusion.runs, fusion.flops, str(fusion.sources[0])) == (
        2,
        2,
        2e4,
        "m.py:2",
    )
    assert (mine.flops, mine.flops_per_second) == (None, None)
    assert [each.category for each in (start, gemm, moved)] == ["collective", "compute", "copy"]
    assert [(each.name, each.seconds) for each in report.unmatched] == [
        ("cudaMemset", 2e-6),
        ("MemcpyD2H", 1e-6),
    ]
    assert [each.name for each in report.programs] == ["jit_step(7)", "jit_other(9)"]
    for by in ("source", "function", "scope", "type", "direction"):
        total = sum(each.seconds for each in getattr(report, f"by_{by}"))
        assert total == pytest.approx(report.seconds) == pytest.approx(37e-6)
    assert pickle.loads(pickle.dumps(report)) == report
    assert "loop_fusion.1" in report._repr_html_()


def test_times_are_those_of_one_device():
    data = trace(gpu(0), gpu(1, slower=30), plane("/device:GPU:2"), jit_step=STEP)
    report = profile(data)
    assert (microseconds(report)["gemm"], report.instructions[0].count) == (25, 3)
    assert [each.name for each in report.devices] == ["GPU:0", "GPU:1"]
    assert "GPU:1 took 1.3 times the mean" in report.notes[-1]
    assert [microseconds(profile(data, device=each))["gemm"] for each in (0, "GPU:1")] == [10, 40]
    with pytest.raises(HloError, match="has no device '2'"):
        profile(data, device=2)


def test_a_folder_of_several_hosts_and_runs(tmp_path):
    for path, slower in {"1/a": 90, "2/a": 0, "2/b": 4}.items():
        file = tmp_path / "plugins" / "profile" / f"2026_01_01_00_00_0{path}.xplane.pb"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(trace(gpu(slower=slower), jit_step=STEP))
    with pytest.warns(HloWarning, match="has 2 profiles; taking that in .*_02"):
        report = profile(tmp_path)
    assert [each.name for each in report.devices] == ["a/GPU:0", "b/GPU:0"]
    assert microseconds(report)["gemm"] == 12


def test_kernels_in_a_command_buffer_are_matched_by_name():
    names = ["loop_fusion_1", "nvjet_tst"]
    stream = [kernel("command_buffer_3", n, n + 1, name) for n, name in enumerate(names)]
    report = profile(trace(plane("/device:GPU:0", {"Stream #1": stream}), jit_step=STEP))
    assert (microseconds(report), report.unmatched[0].name) == ({"loop_fusion.1": 1}, "nvjet_tst")
    assert "--xla_gpu_enable_command_buffer=" in report.notes[0]


@pytest.mark.parametrize("is_labelled", [True, False])
def test_a_tpu(is_labelled):
    def operation(name, start, end):
        text = f"%{name} = f32[100,100] opcode()"
        if not is_labelled:
            return Event(text, start, end)
        on_device = {
            "device_offset_ps": (start + 500) * 10**6,
            "device_duration_ps": (end - start) * 10**6,
        }
        return Event(text, 2 * start, 2 * end, on_device, {"program_id": 7}, name)

    times = [("start", 0, 1), ("gemm", 1, 11), ("done", 11, 15), ("loop", 16, 26)]
    times += [("loop_fusion.1", 16, 20), ("loop_fusion.1", 21, 25)]
    lines = {
        "XLA Modules": [Event("jit_step(7)", 0, 60)],
        "XLA Ops": [operation(*each) for each in times],
        "Async XLA Ops": [operation("start", 0, 15)],
        "Steps": [Event("0", 0, 60)],
    }
    sparse = plane("/device:TPU:0 SparseCore 0", {"XLA Ops": [operation("gemm", 0, 9)]})
    report = profile(trace(plane("/device:TPU:0", lines), sparse, jit_step=STEP))
    assert microseconds(report) == {
        "gemm": 10,
        "loop_fusion.1": 8,
        "done": 4,
        "loop": 2,
        "start": 1,
    }
    assert timeline(report) == {
        "seconds": 26,
        "compute": 18,
        "collective": 15,
        "exposed_collective": 5,
        "copy": 0,
        "exposed_copy": 0,
        "other": 2,
        "idle": 1,
    }
    assert (report.platform, report.instructions[3].category) == ("tpu", "control-flow")


def test_a_cpu_instruction_that_other_threads_finish():
    def thunk(name, start, end, link):
        return kernel(name, start, end, device_ordinal=0, run_id=1, _p=link)

    def mark(name, time, link):
        return Event(f"end: {name}", time, time, {"_c": link})

    def task(time):
        return Event("ThreadpoolListener::StartRegion", time, time)

    # The worker does other work first. It finishes the product at 50, and marks that at 61.
    worker = [task(2), thunk("start", 3, 5, 2), mark("start", 5.5, 2), task(6)]
    worker += [thunk("moved", 50, 60, 3), mark("moved", 60, 3), mark("gemm", 61, 1)]
    threads = plane("/host:CPU", {"main": [thunk("gemm", 0, 1, 1)], "worker": worker})
    assert microseconds(profile(trace(threads, jit_step=STEP))) == {
        "gemm": 50,
        "moved": 10,
        "start": 2.5,
    }


def test_a_dump_stands_in_for_missing_hlo(tmp_path):
    data = trace(gpu())
    with pytest.raises(ParseError, match=r"times of jit_step\(7\) but not its HLO"):
        profile(data)
    expected = profile(trace(gpu(), jit_step=STEP))
    assert profile(data, STEP) == expected
    for number, text in enumerate(
        [STEP.replace("gemm =", "g2 =").replace("(gemm)", "(g2)").replace("100", "99"), STEP]
    ):
        (tmp_path / f"module_000{number}.jit_step.sm_9.0_gpu_after_optimizations.txt").write_text(
            text
        )
    with pytest.warns(HloWarning, match="2 compilations of jit_step; taking the one whose names"):
        assert profile(data, tmp_path) == expected
    assert profile(trace(gpu(), jit_step=STEP), tmp_path) == expected


def test_a_dump_of_something_else():
    data = trace(gpu(), jit_step=STEP)
    with pytest.raises(
        HloError, match=r"dump has jit_train_step, but the profile has jit_step\(7\)"
    ):
        profile(data, EXAMPLE)
    with pytest.warns(HloWarning, match="differs from the one that was traced"):
        report = profile(data, STEP.replace("moved", "kept").replace("100", "50"))
    assert "The module lacks 1 instruction that ran, such as moved" in report.notes[0]
    assert report.unmatched[0].name == "moved"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (trace(LAUNCHES, jit_step=STEP), "no program of XLA's ran"),
        (trace(gpu(), jit_step=STEP)[:300], "cut short"),
        (gzip.compress(trace(gpu(), jit_step=STEP))[:-30], "cut short"),
        (trace(gpu(), jit_step=STEP).decode(errors="replace").encode(), "cut short|damaged"),
        (trace(plane("/device:GPU:0", {"Stream": [kernel("gemm", 5, 1)]})), "damaged"),
        (bytes(1000), "damaged"),
        (b"", "no program of XLA's ran"),
    ],
    ids=[
        "only launches",
        "cut",
        "compressed and cut",
        "saved as text",
        "ends first",
        "zeros",
        "empty",
    ],
)
def test_bad_profiles(data, message, tmp_path):
    (tmp_path / "host.xplane.pb").write_bytes(data)
    with pytest.raises(ParseError, match=message) as caught:
        profile(tmp_path)
    assert "host.xplane.pb" in str(caught.value) or str(tmp_path) in str(caught.value)


def test_other_things_than_profiles():
    with pytest.raises(ParseError, match="this is no profile"):
        profile(EXAMPLE)
    with pytest.raises(HloError, match="not a Module"):
        profile(hloscope.loads(STEP))


def test_events_that_name_their_program_only_by_its_id():
    def product(run, name):
        return kernel("gemm", 9 * run, 9 * run + 2, program=(name, 7), device_ordinal=0, run_id=run)

    thread = {"main": [product(1, "jit_step"), product(2, ""), product(3, "")]}
    (gemm,) = profile(trace(plane("/host:CPU", thread), jit_step=STEP)).instructions
    assert (gemm.seconds, gemm.count, gemm.runs) == (6e-6, 3, 3)


def test_a_device_with_an_endless_number():
    with pytest.raises(HloError, match="has no device"):
        profile(trace(LAUNCHES, gpu("9" * 5000), jit_step=STEP), device=0)


def test_every_kind_of_field_counts_towards_the_limit(monkeypatch):
    monkeypatch.setenv("HLOSCOPE_MAX_BYTES", "1000")
    with pytest.raises(ParseError, match="limit of 16,000 bytes"):
        profile(gzip.compress(trace(plane("/device:GPU:0")) + b"\x28\0" * 9000))


def test_the_command(tmp_path):
    (tmp_path / "host.xplane.pb").write_bytes(trace(gpu(), jit_step=STEP))
    text = " ".join(hloscope_command("profile", tmp_path, "--by", "direction").stdout.split())
    assert "collectives 11.0 us 28% not overlapped, of 15.0 us" in text
    assert "10.0 us 27% 200 GFLOP/s 12.0 GB/s 1 %gemm m.py:1" in text
    assert "Unmatched: 3.00 us is in no instruction" in text
    assert "jit_other(9) 1.00 us. --module chooses one" in text
    assert "but not its HLO" in hloscope_command("profile", tmp_path, "--module", "other").stderr


def test_a_lines_rate_is_over_all_of_its_time():
    line = 'metadata={source_file="m.py" source_line=1}'
    text = STEP.replace("all-reduce-done(start)", f"all-reduce-done(start), {line}")

    def first_line(text, *kernels):
        stream = [kernel("gemm", 0, 10), *kernels]
        report = profile(trace(plane("/device:GPU:0", {"Stream #1": stream}), jit_step=text))
        return next(each for each in report.by_source if each.name == "m.py:1")

    assert first_line(text, kernel("done", 10, 100)).flops_per_second == pytest.approx(2e10)
    unknown = first_line(text.replace('"mine"', f'"mine", {line}'), kernel("mine", 10, 100))
    assert (unknown.seconds, unknown.flops, unknown.flops_per_second) == (
        pytest.approx(1e-4),
        None,
        None,
    )


@pytest.mark.parametrize("device", ["/device:GPU:0", "/host:CPU"])
def test_a_trace_that_ends_midway(device):
    def step(n):
        stats = {"device_ordinal": 0, "run_id": n + 1}
        return [
            kernel(name, 9 * n + at, 9 * n + at + 1, **stats)
            for at, name in enumerate(["gemm", "moved"])
        ]

    stream = [*step(0), *step(1), step(2)[0]]
    report = profile(trace(plane(device, {"Stream #1": stream}), jit_step=STEP))
    assert [(each.name, each.runs) for each in report.instructions] == [("gemm", 3), ("moved", 2)]


def test_overlap_is_noted():
    streams = {f"Stream #{n}": [kernel(name, 0, 9)] for n, name in enumerate(["gemm", "mine"])}
    report = profile(trace(plane("/device:GPU:0", streams), jit_step=STEP))
    assert "Instructions overlap, and add up to 2.0 times the busy time." in report.notes


@pytest.mark.parametrize(("other", "flops"), [("sum", 8), ("same", None)])
def test_one_kernel_for_a_whole_call_has_a_cost_unless_its_branches_differ(other, flops):
    text = f"""HloModule jit_step, is_scheduled=true
    sum {{ a = f32[8] parameter(0) ROOT aa = f32[8] add(a, a) }}
    same {{ ROOT b = f32[8] parameter(0) }}
    small {{ i = s32[] parameter(0) c = f32[8] parameter(1)
      ROOT either = f32[8] conditional(i, c, c), branch_computations={{sum, {other}}} }}
    ENTRY main {{ n = s32[] parameter(0) x = f32[8] parameter(1)
      ROOT whole = f32[8] call(n, x), to_apply=small }}"""
    thread = {"main": [kernel("whole", 0, 1, device_ordinal=0)]}
    (call,) = profile(trace(plane("/host:CPU", thread)), text).instructions
    assert (call.category, call.flops) == ("compute", flops)
