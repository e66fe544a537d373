"""Groups that depend on counts which the header lacks, and groups that send nothing."""

import warnings

import pytest

import hloscope

FOUR = [[0, 1, 2, 3]]
SUM = "r = f32[8] all-reduce(x), to_apply=sum"
PERMUTE = "r = f32[8] collective-permute(x), source_target_pairs="


def module(lines, header=""):
    return f"""HloModule m{header}
        sum {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT ab = f32[] add(a, b) }}
        ENTRY main_spmd {{
          x = f32[8] parameter(0)
          {lines}
        }}"""


def first(lines, header=""):
    return hloscope.collectives(module(lines, header)).collectives[0]


def passes_budget(lines, header=""):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return hloscope.check(module(lines, header), max_collective_bytes=1).ok


@pytest.mark.parametrize(
    "witness",
    [
        "f32[32] all-gather(x), dimensions={0}, replica_groups={}",
        "f32[2] reduce-scatter(x), dimensions={0}, to_apply=sum",
        "(f32[8], f32[8], f32[8], f32[8]) all-to-all(x, x, x, x)",
        "f32[8] all-reduce(x), replica_groups={{0,1},{2,3}}, to_apply=sum",
    ],
)
def test_any_collective_can_show_how_many_replicas_there_are(witness):
    assert first(f"{SUM}\nw = {witness}").groups == FOUR


def test_shapes_count_for_more_than_a_count_that_is_left_out():
    gather = "w = f32[32] all-gather(x), dimensions={0}"
    assert first(gather).groups == FOUR
    assert first(gather + ", channel_id=1, replica_groups={{0}}").groups == FOUR


def test_one_replica_with_a_channel_means_all_of_its_partitions():
    everyone = SUM + ", channel_id=1, replica_groups={{0}}"
    witness = "w = f32[8] all-to-all(x), dimensions={0}, channel_id=2, replica_groups={{0,1,2,3}}"
    assert first(everyone, ", num_partitions=4").groups == FOUR
    assert first(f"{everyone}\n{witness}").groups == FOUR


@pytest.mark.parametrize(
    "lines",
    [
        SUM,
        SUM + ", channel_id=1",
        SUM + ", channel_id=1, replica_groups={{0}}",
        SUM + "\np = f32[8] collective-permute(x), source_target_pairs={{0,0}}",
        "t = token[] after-all()\ns = (f32[8], u32[], token[]) send(x, t), channel_id=1",
    ],
)
def test_groups_that_nothing_shows_are_unknown_and_count_in_full(lines):
    assert (first(lines).groups, first(lines).bytes_in) == ([], 32)
    assert not passes_budget(lines)


@pytest.mark.parametrize(
    ("lines", "header"),
    [
        (SUM + ", replica_groups={{0},{1}}", ", replica_count=2"),
        (SUM + ", replica_groups=[2,1]<=[2], channel_id=1, use_global_device_ids=true", ""),
        (SUM, ", num_partitions=4"),
        ("r = f32[8] all-gather(x), dimensions={0}", ""),
        (PERMUTE + "{{0,0},{1,1}}", ""),
        (PERMUTE + "{}", ""),
    ],
)
def test_nothing_is_sent_within_one_device(lines, header):
    assert (first(lines, header).bytes_in, first(lines, header).bytes_out) == (0, 0)
    assert passes_budget(lines, header)


@pytest.mark.parametrize("lines", [SUM + ", replica_groups={{0},{1,2}}", PERMUTE + "{{0,0},{1,2}}"])
def test_the_busiest_device_counts(lines):
    assert first(lines).bytes_in == 32


def test_a_stated_mode_is_ignored_as_xla_ignores_it():
    lines = SUM + ", channel_id=1, replica_groups={{0,1}}, mode=cross_replica"
    assert first(lines, ", replica_count=2, num_partitions=2").groups == FOUR


def test_a_loop_of_unknown_length_that_sends_nothing_passes_a_budget():
    loop = f"""
        body {{ x = f32[8] parameter(0) ROOT {SUM}, replica_groups={{{{0}}}} }}
        forever {{ s = f32[8] parameter(0) ROOT more = pred[] constant(true) }}
        ENTRY"""
    text = module("w = f32[8] while(x), body=body, condition=forever").replace("ENTRY", loop)
    assert hloscope.collectives(text).collectives[0].runs is None
    assert hloscope.check(text, max_collective_bytes=1).ok
