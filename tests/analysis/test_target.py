"""How a module's platform and stage are told, and that a schedule of our own tells nothing."""

import pickle
import warnings

import jax
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from support.samples import EXAMPLE, hloscope_command

import hloscope
from hloscope import Analyses, HloWarning
from hloscope.analysis.target import target_of
from hloscope.passes import schedule
from hloscope.passes.scheduling.mark import add_schedule_mark, remove_schedule_mark

SCHEDULED = ", is_scheduled=true"
TWO = ", num_partitions=2"
TILED = ", sharding={devices=[2]0,1}"
SPLIT_ARGUMENT = f"y = f32[8] parameter(1){TILED}"
SPLIT_WORK = f"y = f32[8] reverse(x), dimensions={{0}}{TILED}"
SHARDY = r'y = f32[8] parameter(1), frontend_attributes={xla.sdy.sharding="<@mesh, [{\"x\"}]>"}'
ANNOTATION = 'y = f32[8] custom-call(x), custom_call_target="Sharding", sharding={replicated}'
GATHER = "\ng = f32[16] all-gather(x), dimensions={0}, replica_groups={}"


def text(lines="", header="", entry="main"):
    return f"HloModule m{header}\nENTRY {entry} {{\nx = f32[8] parameter(0)\n{lines}\n}}"


def stage_of(source):
    target = target_of(Analyses(hloscope.load(source)))
    return target.is_partitioned, target.is_optimized


@pytest.mark.parametrize(
    ("source", "is_partitioned", "is_optimized"),
    [
        (text(), True, None),
        (text("", SCHEDULED), True, True),
        (text("", TWO), None, None),
        (text("", SCHEDULED + TWO), True, True),
        (text(ANNOTATION, SCHEDULED), True, False),
        (text(ANNOTATION, SCHEDULED + TWO, "main_spmd"), False, False),
        (text(ANNOTATION.replace("Sharding", "ShardingStatistics"), SCHEDULED), True, True),
        (text(SPLIT_WORK, SCHEDULED), False, False),
        (text(SPLIT_WORK, SCHEDULED, "main.4_spmd"), True, True),
        (text(SPLIT_ARGUMENT, SCHEDULED + TWO), None, None),
        (text(SHARDY, SCHEDULED), None, None),
        (text(SPLIT_ARGUMENT, TWO, "main_spmd.clone"), True, None),
        (text(SPLIT_ARGUMENT, TWO, "train_spmd_step"), None, None),
        (text(SPLIT_ARGUMENT + GATHER, TWO), None, None),
        (text(SPLIT_ARGUMENT + GATHER + ", channel_id=1", TWO), True, None),
    ],
)
def test_the_stage_by_what_the_module_holds(source, is_partitioned, is_optimized):
    assert stage_of(source) == (is_partitioned, is_optimized)


@pytest.mark.parametrize(
    ("stage", "source", "expected"),
    [
        ("before_optimizations", text("", SCHEDULED), (True, False)),
        ("before_optimizations", text("", SCHEDULED + TWO), (False, False)),
        ("cpu_after_optimizations", text(SPLIT_ARGUMENT, TWO), (True, True)),
        ("cpu_after_optimizations", text(ANNOTATION, TWO), (False, False)),
    ],
)
def test_the_stage_by_the_name_of_a_dump(tmp_path, stage, source, expected):
    path = tmp_path / f"module_0000.m.{stage}.txt"
    path.write_text(source)
    assert stage_of(path) == expected


@pytest.mark.parametrize("function", [lambda x: x, lambda x: x.sum()], ids=["identity", "sum"])
def test_what_xla_compiled_is_known_by_its_text_alone(function):
    mesh = jax.make_mesh((8,), ("data",), (AxisType.Auto,))
    x = jax.ShapeDtypeStruct((64,), "float32", sharding=NamedSharding(mesh, PartitionSpec("data")))
    lowered = jax.jit(function).lower(x)
    assert stage_of(lowered) == (False, False)
    assert stage_of(lowered.compile().as_text()) == (True, True)


@pytest.mark.parametrize(
    ("entry", "expected"), [("main_spmd", (True, True)), ("main", (None, None))]
)
def test_an_extract_with_a_sharded_parameter_keeps_the_stage(entry, expected):
    source = text(f"{SPLIT_ARGUMENT}\nz = f32[8] negate(y)", SCHEDULED + TWO, entry)
    piece = hloscope.extract(hloscope.loads(source), "z")
    assert stage_of(source) == stage_of(piece) == stage_of(hloscope.dumps(piece)) == expected
    assert piece.entry.name == entry


@pytest.mark.parametrize("devices", [1, 8])
@pytest.mark.parametrize("arrays", [1, 2])
def test_a_shard_map_shows_that_lowered_text_is_for_several_devices(devices, arrays):
    mesh = jax.make_mesh((devices,), ("data",), (AxisType.Auto,))
    rows = PartitionSpec("data")
    mapped = jax.shard_map(lambda *xs: xs, mesh=mesh, in_specs=rows, out_specs=rows)
    x = jax.ShapeDtypeStruct((8, 8), "float32")
    lowered = jax.jit(lambda *xs: [y @ y for y in mapped(*xs)]).lower(*[x] * arrays)
    assert stage_of(lowered.as_text("hlo"))[0] is (devices == 1)


@pytest.mark.parametrize(
    ("line", "platform"),
    [
        ("y = f32[8] negate(x)", None),
        ('y = f32[8] custom-call(x), custom_call_target="__cublas$gemm"', "gpu"),
        ('y = f32[8] negate(x), backend_config={"operation_queue_id":"0"}', "gpu"),
        ('y = f32[8] negate(x), backend_config={"scoped_memory_configs":[]}', "tpu"),
    ],
)
def test_the_platform_by_a_backends_traces(line, platform):
    assert target_of(Analyses(hloscope.loads(text(line)))).platform == platform


def test_a_dump_names_its_platform_and_only_common_spaces_have_names():
    target = target_of(Analyses(hloscope.load(EXAMPLE)))
    assert target.platform == "cpu"
    assert [target.memory_space(n)[1:3] for n in (0, 1, 5)] == [
        ("device memory", False),
        (None, False),
        ("host memory", True),
    ]


def reread(suffix):
    def through_a_file(module, folder):
        hloscope.save(module, folder / f"out{suffix}")
        return hloscope.load(folder / f"out{suffix}")

    return through_a_file


JOURNEYS = {
    "in memory": lambda module, _: module,
    "clone": lambda module, _: module.clone(),
    "pickle": lambda module, _: pickle.loads(pickle.dumps(module)),
    "text": reread(".hlo"),
    "proto": reread(".pb"),
    "extract": lambda module, _: hloscope.extract(module, module.entry),
}


def verdicts(module):
    """Everything that reports say about the stage, their warnings included."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        limits = {"forbid": "all-gather", "max_peak": "1MiB", "max_collective_bytes": 1}
        check = hloscope.check(module, fail_on="copy-in-loop", **limits)
        is_partitioned = hloscope.collectives(module).is_partitioned
    others = (hloscope.copies, hloscope.dead, hloscope.donation)
    return {
        "outcomes": [rule.outcome for rule in check.rules],
        "is_optimized": {check.is_optimized, *(report(module).is_optimized for report in others)},
        "is_partitioned": is_partitioned,
        "basis": hloscope.memory(module).basis.partition(":")[0],
        "warnings": [str(each.message).replace(module.name, "") for each in caught],
    }


@pytest.mark.parametrize("journey", JOURNEYS)
@pytest.mark.parametrize(
    "source",
    [text(), text("", TWO), text(SPLIT_ARGUMENT, TWO + ', frontend_attributes={a="b"}')],
    ids=["one device", "two partitions", "sharded"],
)
def test_our_schedule_changes_no_verdict(source, journey, tmp_path):
    module = hloscope.loads(source.replace("HloModule m", "HloModule step"))
    expected = verdicts(module)
    assert expected["is_optimized"] == {False}
    assert any("max-peak" in each and "not compiled" in each for each in expected["warnings"])
    schedule(module)
    module = JOURNEYS[journey](module, tmp_path)
    assert module.is_scheduled
    assert verdicts(module) == expected


@pytest.mark.parametrize("lines", [SPLIT_ARGUMENT, SPLIT_WORK, SHARDY, ANNOTATION])
def test_declaring_a_schedule_does_not_partition(lines):
    module = hloscope.loads(text(lines, TWO))
    expected = verdicts(module)
    module.is_scheduled = True
    assert verdicts(module) == expected
    assert expected["outcomes"][1] == "undecided"


def test_an_overlap_in_our_schedule_keeps_its_caveat():
    start = "s = (f32[8], f32[16]) all-gather-start(x), dimensions={0}"
    module = hloscope.loads(text(f"{start}\nd = f32[16] all-gather-done(s)"))
    schedule(module)
    shown = hloscope_command("collectives", "-", stdin=hloscope.dumps(module)).stdout
    assert "is not compiled yet" in shown
    assert stage_of(hloscope.extract(module, "d")) == (True, None)


def test_the_guard_still_fails_after_rewrite(tmp_path):
    before, after = tmp_path / "before.hlo", tmp_path / "after.hlo"
    before.write_text(text(SPLIT_ARGUMENT, TWO))
    assert hloscope_command("rewrite", before, "--passes", "schedule", "-o", after).exit_code == 0
    result = hloscope_command("check", after, "--forbid", "all-gather")
    assert result.exit_code == 1
    assert "undecided" in result.stdout


@pytest.mark.parametrize("is_scheduled", [True, False])
def test_an_optimized_module_stays_so_when_we_schedule_it(is_scheduled):
    module = hloscope.load(EXAMPLE)
    module.is_scheduled = is_scheduled
    schedule(module)
    assert stage_of(hloscope.dumps(module)) == (True, True)


@pytest.mark.parametrize("header", ["", ', frontend_attributes={a="b",z={"c":1}}'])
def test_the_mark_makes_no_difference_and_comes_off_cleanly(header):
    plain, marked = (hloscope.loads(text("", SCHEDULED + header)) for _ in range(2))
    add_schedule_mark(marked)
    add_schedule_mark(marked)
    assert hloscope.dumps(marked).count("hloscope_scheduled") == 1
    assert hloscope.fingerprint(marked) == hloscope.fingerprint(plain)
    assert hloscope.diff(plain, marked).same
    remove_schedule_mark(marked)
    assert hloscope.dumps(marked) == hloscope.dumps(plain)


def test_a_pass_that_schedules_inside_jit_leaves_no_mark():
    from hloscope.jax import register

    with register(schedule, only="jit_doubled"):

        def doubled(x):
            return x * 2

        compiled = jax.jit(doubled).lower(1.0).compile()
    assert stage_of(compiled.as_text()) == (True, True)


def test_a_sharding_that_cannot_be_read_may_split():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", HloWarning)
        source = text("y = f32[8] parameter(1), sharding={striped}", SCHEDULED)
        assert stage_of(source) == (None, None)
