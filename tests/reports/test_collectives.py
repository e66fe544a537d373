"""The collectives report and its command."""

import json
import pickle
from pathlib import Path

import jax
import pytest
from click.testing import CliRunner
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from hloscope import HloError, HloWarning
from hloscope.cli.main import main
from hloscope.reports.collectives import CollectiveTotal, collectives

WRAPPED = Path(__file__).with_name("wrapped_collectives.hlo")
ALL = [[0, 1, 2, 3]]


def module(lines, header="", entry="main", callees=""):
    return f"""HloModule m{header}
        sum {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT ab = f32[] add(a, b) }}
        {callees}
        ENTRY {entry} {{
          x = f32[8] parameter(0)
          {lines}
        }}"""


def test_one_record_per_collective_however_wrapped():
    found = collectives(WRAPPED).collectives
    assert [(c.name, c.kind, c.bytes_in, c.bytes_out, c.groups, c.runs) for c in found] == [
        ("deep", "reduce-scatter", 32, 8, ALL, 1),
        ("gather", "all-gather", 32, 64, [[0, 1], [2, 3]], 1),
        ("looped", "all-to-all", 32, 32, [[0, 2], [1, 3]], 5),
        ("unbounded", "all-reduce", 32, 32, ALL, None),
        ("shift", "collective-permute", 32, 32, [[0, 1], [1, 2]], 1),
        ("both", "all-reduce", 64, 64, ALL, 1),
        ("onward", "send", 32, 0, [[2, 3]], 1),
    ]
    lines = {c.name: str(c.sources[0]) for c in found if c.sources}
    assert lines == {"deep": "step.py:7", "looped": "step.py:3"}


def test_what_runs_between_start_and_done():
    spans = {c.name: (c.start, c.done, c.between) for c in collectives(WRAPPED).collectives}
    assert spans["deep"] == ("job", "finished", ("gather", "all-gather.1", "counted"))
    assert spans["gather"] == ("gather", "gathered", ("all-gather.1",))
    assert spans["shift"] == ("shift", "shifted", ())
    assert spans["looped"] == (None, None, ())


def test_a_long_span_is_counted_in_full_but_not_listed():
    work = "\n".join(f"w{n} = f32[8] negate(x)" for n in range(150))
    text = f"s = f32[8] all-reduce-start(x), to_apply=sum\n{work}\nd = f32[8] all-reduce-done(s)"
    (record,) = collectives(module(text)).collectives
    assert (len(record.between), record.between_count) == (100, 150)


def test_totals_multiply_by_runs_and_own_up_to_unknown_ones():
    report = pickle.loads(pickle.dumps(collectives(WRAPPED)))
    assert report.totals["all-to-all"] == CollectiveTotal(1, 5, 160, 160, 0)
    assert report.totals["all-reduce"] == CollectiveTotal(2, 2, 96, 96, 1)
    assert next(iter(report.totals)) == "all-to-all"
    assert report.total.count == 7


def test_a_misspelt_kind_cannot_pass_a_guard():
    report = collectives(WRAPPED)
    assert report.of_kind("collective-broadcast") == ()
    with pytest.raises(HloError, match="Did you mean all-gather"):
        report.of_kind("all_gather")


def test_each_start_of_a_shared_wrapper_is_a_collective():
    wrapper = "w { p = f32[8] parameter(0) ROOT r = f32[8] all-reduce(p), to_apply=sum }"
    lines = [
        f"a{n} = ((f32[8]), f32[8]) async-start(x), calls=w\nd{n} = f32[8] async-done(a{n})"
        for n in range(2)
    ]
    found = collectives(module("\n".join(lines), callees=wrapper)).collectives
    assert [(c.start, c.runs) for c in found] == [("a0", 1), ("a1", 1)]


def test_a_branch_gives_an_upper_bound():
    branch = "w { p = f32[8] parameter(0) ROOT r = f32[8] all-reduce(p), to_apply=sum }"
    lines = "i = s32[] parameter(1)\nc = f32[8] conditional(i, x), branch_computations={w}"
    (record,) = collectives(module(lines, callees=branch)).collectives
    assert (record.runs, record.in_branch) == (1, True)


def test_buffers_and_offsets_are_not_sent():
    lines = """into = f32[64] parameter(1)
        n = s32[2] parameter(2)
        r = f32[64] ragged-all-to-all(x, into, n, n, n, n), replica_groups={{0,1}}"""
    assert collectives(module(lines)).total.bytes_in == 32


def test_a_collective_of_a_newer_xla_is_found():
    with pytest.warns(HloWarning, match="all-shuffle"):
        report = collectives(module("r = f32[8] all-shuffle(x), replica_groups=[1,4]<=[4]"))
    assert report.of_kind("all-shuffle")[0].groups == ALL


@pytest.mark.parametrize(
    ("operation", "groups"),
    [
        ("all-reduce(x), to_apply=sum", [[0, 3], [1, 4], [2, 5]]),
        ("all-reduce(x), to_apply=sum, channel_id=1", [[0, 1, 2, 3, 4, 5]]),
        (
            "all-reduce(x), to_apply=sum, channel_id=1, replica_groups={{1},{0}}",
            [[3, 4, 5], [0, 1, 2]],
        ),
        (
            "all-reduce(x), to_apply=sum, channel_id=1, replica_groups={{0,5},{1,4},{2,3}},"
            " use_global_device_ids=true",
            [[0, 5], [1, 4], [2, 3]],
        ),
        ("all-to-all(x), channel_id=1, replica_groups={}", [[0, 1, 2], [3, 4, 5]]),
        ("collective-permute(x), channel_id=1, source_target_pairs={{2,0}}", [[2, 0], [5, 3]]),
        ("collective-permute(x), source_target_pairs={{1,0}}", [[3, 0], [4, 1], [5, 2]]),
    ],
)
def test_ids_become_devices_in_every_group_mode(operation, groups):
    text = module(f"r = f32[8] {operation}", ", replica_count=2, num_partitions=3")
    assert collectives(text).collectives[0].groups == groups


def test_groups_stand_as_written_where_the_header_has_no_counts():
    text = module("r = f32[8] all-reduce(x), replica_groups={{0,1},{2,3}}, to_apply=sum")
    assert collectives(text).collectives[0].groups == [[0, 1], [2, 3]]


SPLIT = "y = f32[8] parameter(1), sharding={devices=[4]<=[4]}"
MARKED = 'y = f32[8] custom-call(x), custom_call_target="Sharding", sharding={devices=[4]<=[4]}'
SHARDY = r'y = f32[8] parameter(1), frontend_attributes={xla.sdy.sharding="<@mesh, [{\"x\"}]>"}'


@pytest.mark.parametrize(
    "text",
    [
        module(SPLIT),
        module(SHARDY),
        module("", ", num_partitions=4"),
        module(MARKED, ", is_scheduled=true"),
        module(f"{MARKED}\nr = f32[8] all-reduce(x), to_apply=sum"),
    ],
    ids=["argument", "shardy", "header", "scheduled by a tool", "manual collective"],
)
def test_warns_before_partitioning(text):
    with pytest.warns(HloWarning, match="not partitioned yet"):
        assert not collectives(text).is_partitioned


@pytest.mark.parametrize(
    "text",
    [
        module("y = f32[8] parameter(1), sharding={replicated}"),
        module(SPLIT, entry="main_spmd"),
        module("", ", is_scheduled=true, num_partitions=4"),
    ],
    ids=["one device", "renamed entry", "scheduled"],
)
def test_does_not_warn_otherwise(text):
    assert collectives(text).is_partitioned


def test_jax_gains_its_collectives_when_it_compiles():
    mesh = jax.make_mesh((8,), ("data",), (AxisType.Auto,))
    x = jax.ShapeDtypeStruct((64,), "float32", sharding=NamedSharding(mesh, PartitionSpec("data")))
    lowered = jax.jit(lambda x: x.sum()).lower(x)
    for source in (lowered, lowered.as_text("hlo")):
        with pytest.warns(HloWarning, match="not partitioned yet"):
            assert collectives(source).collectives == ()
    (record,) = collectives(lowered.compile()).collectives
    assert (record.kind, record.bytes_in, record.groups) == ("all-reduce", 4, [list(range(8))])
    assert record.sources[0].file.endswith("test_collectives.py")


SCANNED = """
HloModule m, is_scheduled=true
body {
  state = (f32[2], f32[3,2]) parameter(0)
  x = f32[2] get-tuple-element(state), index=0
  stack = f32[3,2] get-tuple-element(state), index=1
  row = f32[1,2] slice(stack), slice={[0:1], [0:2]}, metadata={source_file="a.py" source_line=1}
  weights = f32[1,8] all-gather(row), dimensions={1}, replica_groups={{0,1,2,3}}
  one = f32[] constant(1)
  both = (f32[], f32[2]) all-to-all(one, x), replica_groups={{0,1}}
  part = f32[2] get-tuple-element(both), index=1
  moved = f32[2] copy(part), metadata={source_file="a.py" source_line=2}
  used = f32[2] abs(moved), metadata={source_file="a.py" source_line=3}
  next = f32[2] negate(used), metadata={source_file="a.py" source_line=4}
  ROOT out = (f32[2], f32[3,2]) tuple(next, stack)
}
forever {
  unused = (f32[2], f32[3,2]) parameter(0)
  ROOT yes = pred[] constant(true)
}
ENTRY main {
  a = f32[2] parameter(0), metadata={op_name="x"}
  b = f32[3,2] parameter(1), metadata={op_name="params['w']"}
  start = (f32[2], f32[3,2]) tuple(a, b)
  ROOT loop = (f32[2], f32[3,2]) while(start), body=body, condition=forever
}"""


def test_what_is_sent_is_followed_through_moves_and_loop_state():
    weights, both = collectives(SCANNED).collectives
    assert (weights.argument, weights.made_at, weights.used_at) == ("params['w']", None, None)
    assert (both.argument, both.made_at.line, both.used_at.line) == (None, 4, 3)
    assert (both.shape, both.arrays) == ("f32[2]", 2)
    assert [each.line for each in both.sources] == [3, 4]
    assert "all-gather 1 1+ 8 B+ 32 B+" in " ".join(str(collectives(SCANNED)).split())
    shown = " ".join(CliRunner().invoke(main, ["collectives", "-"], SCANNED).output.split())
    assert "{0..3} f32[1,8] params['w']" in shown
    assert "{0,1} f32[2] +1 a.py:4 -> line 3" in shown


def test_editing_the_json_leaves_the_report_alone():
    report = collectives(WRAPPED)
    report.to_json()["collectives"][3]["groups"][0].clear()
    assert report.collectives[3].groups == [[0, 1, 2, 3]]


def test_command():
    def run(*arguments, text=None):
        result = CliRunner().invoke(main, ["collectives", *arguments], text, catch_exceptions=False)
        assert result.exit_code == 0
        return result

    shown = " ".join(run(str(WRAPPED)).output.split())
    assert "%looped all-to-all 32 B 32 B 5 {0,2},{1,3} f32[8] step.py:3" in shown
    assert "all-reduce 2 2+ 96 B+ 96 B+" in shown
    assert "%gather and 2 more" in shown
    record = json.loads(run(str(WRAPPED), "--json").stdout)["collectives"][3]
    assert (record["name"], record["runs"], record["groups"]) == ("unbounded", None, ALL)
    early = run("-", text=module(SPLIT))
    assert "not partitioned yet" in early.stderr
    assert "no collectives yet" in early.stdout


def test_groups_past_the_limits_are_left_empty_with_a_warning(monkeypatch):
    monkeypatch.setattr("hloscope.reports.collectives.MAX_LISTED_DEVICES", 6)
    monkeypatch.setattr("hloscope.reports.collectives._MOST_WITH_REPEATS", 10)
    iotas = [f"[1,{2**50}]<=[{2**50}]", "[2,2]<=[4]", "[1,4]<=[4]", *["[2,2]<=[4]"] * 2, "{{0,1}}"]
    lines = [
        f"b{n} = f32[8] collective-broadcast(x), replica_groups={iota}"
        for n, iota in enumerate(iotas)
    ]
    text = "\n".join(
        ["HloModule m, is_scheduled=true", "e {", "x = f32[8] parameter(0)", *lines, "}"]
    )
    with pytest.warns(HloWarning, match="groups of 3 collectives are left empty"):
        report = collectives(text)
    pairs = [[0, 1], [2, 3]]
    assert [each.groups for each in report.collectives] == [[], pairs, [], pairs, [], [[0, 1]]]
    assert (report.unlisted, report.total.bytes_in) == (3, 6 * 32)


def test_uneven_groups_are_not_described_by_the_first():
    text = module(
        "r = f32[8] all-reduce(x), replica_groups={{0},{1,2,3,4,5,6,7,8}}, to_apply=sum",
        ", replica_count=9, is_scheduled=true",
    )
    assert "2 of 1 to 8, from {0}" in str(collectives(text))
