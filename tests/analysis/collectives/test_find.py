"""Collectives in the forms of the TPU compiler and of JAX's asynchronous operations."""

import json
from pathlib import Path

import pytest

import hloscope

FUSED = Path(__file__).with_name("fused_collectives.hlo").read_text()


def records(text):
    return {each.name: each for each in hloscope.collectives(text).collectives}


def test_each_transfer_is_counted_once():
    assert [(c.name, c.kind, c.bytes_in, c.bytes_out, c.runs) for c in records(FUSED).values()] == [
        ("first", "all-gather", 32, 128, 1),
        ("second", "all-gather", 32, 128, 1),
        ("summed", "reduce-scatter", 128, 32, 1),
        ("sparse", "all-gather", 16, 64, 1),
    ]
    assert hloscope.summary(FUSED).collectives == 4


def test_a_chain_of_fusions_lasts_from_its_start_to_its_own_done():
    found = records(FUSED)
    assert (found["first"].start, found["first"].done) == ("start0", "done0")
    assert (found["second"].start, found["second"].done) == ("start1", "done1")
    assert found["second"].between == ("step",)


def test_chains_without_ids_are_told_by_their_marks():
    text = FUSED.replace(', frontend_attributes={chain_id="0"}', "")
    assert list(records(text)) == ["first", "second", "summed", "sparse"]


def test_a_chain_whose_start_is_missing_still_counts_once():
    text = FUSED.replace("AsyncCollectiveStart", "Other")
    assert [(name, each.start) for name, each in records(text).items()][:3] == [
        ("first", None),
        ("second", None),
        ("summed", None),
    ]


def test_a_sparse_core_transfer_overlaps_only_once_it_has_its_operand():
    sparse = records(FUSED)["sparse"]
    assert (sparse.start, sparse.done, sparse.between) == ("ready", "gathered", ("meanwhile",))
    assert sparse.argument == "params['w']"


def test_a_fused_all_reduce_scatter_is_a_reduce_scatter_to_a_guard():
    outcomes = hloscope.check(FUSED, forbid=["reduce-scatter", "all-reduce"]).rules
    assert [rule.outcome for rule in outcomes] == ["broken", "passed"]
    assert str(records(FUSED)["summed"].used_at) == "step.py:9"


def test_a_fused_all_reduce_is_scattered_only_if_each_device_takes_its_own_part():
    unnamed = FUSED.replace("all-reduce-scatter.1", "body")
    assert records(unnamed)["summed"].kind == "reduce-scatter"
    assert records(unnamed.replace("partition-id()", "constant(1)"))["summed"].kind == "all-reduce"


def future(kind, shape, config):
    return f"""HloModule m, num_partitions=4
        ENTRY main_spmd {{
          x = f32[8] parameter(0)
          start = {shape} custom-call(x), custom_call_target="{kind}-start",
            frontend_attributes={{async_collective_config={config}}}
          work = f32[8] sine(x)
          pair = (f32[8], {shape}) tuple(work, start)
          held = (f32[8], {shape}) opt-barrier(pair)
          ROOT done = {shape} custom-call(held#1), custom_call_target="{kind}-done"
        }}"""


HALVES = [[0, 2], [1, 3]]
GLOBAL = {"replica_groups": HALVES, "use_global_device_ids": True, "channel_id": 1}


@pytest.mark.parametrize(
    ("kind", "size", "config"),
    [
        ("all-gather", 16, GLOBAL),
        ("all-reduce", 8, GLOBAL),
        ("reduce-scatter", 4, GLOBAL),
        ("all-to-all", 8, {"replica_groups": HALVES, "channel_id": 1}),
        ("collective-permute", 8, {"permutation": HALVES, "channel_id": 1}),
    ],
)
def test_jax_lowers_an_asynchronous_collective_to_two_custom_calls(kind, size, config):
    (found,) = records(future(kind, f"f32[{size}]", json.dumps(config))).values()
    assert (found.kind, found.bytes_in, found.bytes_out) == (kind, 32, 4 * size)
    assert (found.groups, found.start, found.done) == (HALVES, "start", "done")
    assert found.between == ("work",)


@pytest.mark.parametrize("config", ['"[]"', '"{"', '{"replica_groups": [0]}'])
def test_an_unreadable_configuration_is_an_error(config):
    with pytest.raises(hloscope.HloError, match="async_collective_config of %start"):
        records(future("all-reduce", "f32[8]", config))


def test_a_line_from_a_profile_is_a_reduce_scatter_by_its_callees_name():
    line = "%f = bf16[4,8] fusion(bf16[4,16] %x), kind=kCustom, calls=%all-reduce-scatter.3"
    report = hloscope.collectives(line)
    (found,) = report.collectives
    assert (found.kind, found.bytes_in, found.bytes_out) == ("reduce-scatter", 128, 64)
    assert (found.groups, found.runs, report.partial) == ([], None, True)
