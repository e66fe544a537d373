import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hloscope
from hloscope import HloError, HloWarning
from hloscope.formats.sizes import parse_size

MIB = 1 << 20
TABLE = jax.ShapeDtypeStruct((512, 512), jnp.float32)

GATHER = """HloModule m, is_scheduled=true, replica_count=2
    body {
      s = f32[4] parameter(0)
      start = (f32[4], f32[8]) all-gather-start(s), dimensions={0}, replica_groups={{0,1}}
      done = f32[8] all-gather-done(start)
      ROOT half = f32[4] slice(done), slice={[0:4]}
    }
    test {
      t = f32[4] parameter(0)
      ROOT go = pred[] constant(true)
    }
    ENTRY main {
      x = f32[4] iota(), iota_dimension=0
      ROOT loop = f32[4] while(x), condition=test, body=body TRIPS
    }"""
UNPARTITIONED = """HloModule m, num_partitions=2
    ENTRY main {
      x = f32[8] parameter(0), sharding={devices=[2]0,1}
      ROOT y = f32[8] reverse(x), dimensions={0}
    }"""


def gather(trips=10):
    known = f', backend_config={{"known_trip_count":{{"n":"{trips}"}}}}' if trips else ""
    return hloscope.loads(GATHER.replace(" TRIPS", known))


def outcome(module, **limit):
    report = hloscope.check(module, **limit)
    (rule,) = report.rules
    assert report.ok == bool(report) == (rule.outcome == "passed") == (not report.failures)
    return rule.outcome


def found(source, **options):
    return [(each.kind, each.bytes) for each in hloscope.check(source, **options).findings]


def compiled(function, *arguments, **options):
    return jax.jit(function, **options).lower(*arguments).compile()


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("14GiB", 14 << 30),
        ("14GB", 14 * 10**9),
        ("1.5G", 3 << 29),
        ("2 mib", 2 << 20),
        ("1000", 1000),
        ("7B", 7),
        (0, 0),
        (8e9, 8 * 10**9),
        (1e16, 10**16),
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "GiB", "-1", "14 gigs", "1,5G", "nan", True, "9" * 5000])
def test_bad_sizes(text):
    with pytest.raises(HloError, match="cannot read the size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("limit", "meant"),
    [({"forbid": "all_gather"}, "all-gather"), ({"fail_on": ["copy-in-lop"]}, "copy-in-loop")],
)
def test_a_misspelt_name_is_refused_before_anything_is_read(limit, meant):
    with pytest.raises(HloError, match=f"Did you mean {meant}"):
        hloscope.check("no such file", **limit)


def test_the_peak_may_reach_its_limit():
    peak = hloscope.memory(gather()).peak_bytes
    assert outcome(gather(), max_peak=peak) == "passed"
    assert outcome(gather(), max_peak=peak - 1) == "broken"


def test_a_peak_from_before_compiling_warns():
    with pytest.warns(HloWarning, match="rough figure"):
        assert outcome(hloscope.loads(UNPARTITIONED), max_peak="1MiB") == "passed"


def test_an_array_without_a_bound_leaves_the_peak_undecided():
    text = "HloModule m, is_scheduled=true\nENTRY main { ROOT x = f32[?] parameter(0) }"
    with pytest.warns(HloWarning, match="no bound"):
        assert outcome(hloscope.loads(text), max_peak="1MiB") == "undecided"


def test_forbid_takes_a_collective_in_any_form_or_an_opcode():
    rules = hloscope.check(gather(), forbid=["all-gather,all-reduce", "slice", "sort"]).rules
    assert [rule.outcome for rule in rules] == ["broken", "passed", "broken", "passed"]


def test_the_collective_budget_multiplies_trips_out():
    assert outcome(gather(), max_collective_bytes=320) == "passed"
    assert outcome(gather(), max_collective_bytes=319) == "broken"


def test_an_unknown_trip_count_can_break_a_budget_but_not_meet_it():
    assert outcome(gather(None), max_collective_bytes=31) == "broken"
    with pytest.warns(HloWarning, match="unknown length"):
        assert outcome(gather(None), max_collective_bytes="1GiB") == "undecided"


@pytest.mark.parametrize("limit", [{"forbid": "all-gather"}, {"max_collective_bytes": 100}])
def test_an_unpartitioned_module_cannot_pass_a_rule_on_collectives(limit):
    with pytest.warns(HloWarning, match="not partitioned"):
        assert outcome(hloscope.loads(UNPARTITIONED), **limit) == "undecided"


@pytest.mark.parametrize(
    "text",
    [
        "ENTRY main {\n x = f32[4] parameter(0)\n ROOT t = (f32[5]) tuple(x)\n}",
        "HloModule m, input_output_alias={ {}: (3, {}) }\nENTRY e { ROOT x = f32[4] parameter(0) }",
    ],
)
def test_an_invalid_module_is_an_answer(text):
    report = hloscope.check(hloscope.loads(text))
    assert not report.ok
    assert report.failures == (f"not valid: {report.error}",)


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="JAX prunes the state itself")
def test_dead_loop_state():
    def forgetful(x):
        def step(s):
            return s[0] + 1, jnp.tanh(s[1]), s[2].at[s[0]].set(s[1])

        return lax.while_loop(lambda s: s[0] < 9, step, (0, x, jnp.zeros((512, 512))))[1]

    lowered = jax.jit(forgetful).lower(jnp.zeros(512))
    assert found(lowered) == [("dead-loop-state", MIB)]


def test_an_unused_argument_unless_it_lends_its_buffer():
    def ignores(x, spare):
        return jnp.broadcast_to(x, (512, 512))

    program = compiled(ignores, 1.0, TABLE, keep_unused=True)
    (finding,) = hloscope.check(program).findings
    assert (finding.kind, finding.bytes) == ("unused-argument", MIB)
    assert "spare" in finding.message
    assert not found(compiled(ignores, 1.0, TABLE, keep_unused=True, donate_argnums=1))


def test_donations_missed_made_and_in_vain():
    assert found(compiled(lambda w: w * 2, TABLE)) == [("missed-donation", MIB)]
    assert not found(compiled(lambda w: w * 2, TABLE, donate_argnums=0))
    narrowed = compiled(jnp.bfloat16, TABLE, donate_argnums=0)
    assert found(narrowed) == [("unusable-donation", MIB)]


def test_a_copy_in_a_loop_names_both_lines_and_fails_only_on_request():
    def step(i, state):
        new = state[0].at[i].set(1.0)
        return new, state[1] + (new @ state[0]).sum()

    program = compiled(lambda t: lax.fori_loop(0, 9, step, (t, 0.0)), TABLE, donate_argnums=0)
    report = hloscope.check(program)
    (finding,) = report.of_kind("copy-in-loop")
    first = step.__code__.co_firstlineno
    assert [line.line - first for line in finding.sources[:2]] == [1, 2]
    assert (report.ok, finding.bytes) == (True, MIB)
    assert pickle.loads(pickle.dumps(report)) == report
    assert outcome(program, fail_on="copy-in-loop") == "broken"
    assert outcome(program, fail_on="large-constant") == "passed"


def test_a_routine_copy_is_not_listed_until_asked_for():
    program = compiled(
        lambda x, w: lax.fori_loop(0, 9, lambda _, s: s @ w, x), TABLE, TABLE, donate_argnums=0
    )
    assert not found(program)
    assert found(program, min_size="1MiB") == [("copy-in-loop", MIB)]


def test_a_captured_array_cannot_be_donated():
    table = np.arange(512 * 512, dtype=np.float32).reshape(512, 512)
    program = compiled(lambda x: x * table, jnp.zeros(512))
    assert hloscope.donation(program).totals["could-donate"] == 0
    assert "missed-donation" not in dict(found(program))


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="JAX passes it as an argument")
def test_a_captured_array():
    table = np.arange(512 * 512, dtype=np.float32).reshape(512, 512)
    (finding,) = hloscope.check(compiled(lambda x: x @ table, jnp.zeros(512))).findings
    assert (finding.kind, finding.bytes) == ("large-constant", MIB)
    assert finding.sources[0].file.endswith("test_check.py")


@pytest.mark.parametrize(("rows", "count"), [(4096, 1), (8, 0)])
def test_tile_padding(rows, count):
    text = f"ENTRY main {{ ROOT x = f32[{rows},4]{{1,0:T(8,128)}} iota(), iota_dimension=0 }}"
    assert found(hloscope.loads(text)) == [("tile-padding", rows * 124 * 4)] * count
