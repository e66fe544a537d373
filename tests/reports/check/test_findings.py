"""Findings whose form depends on the framework, its version or the device."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import hloscope

MIB = 1 << 20
LENGTH = 50_000


def batched(function):
    arguments = jnp.zeros(8, jnp.int32), jnp.zeros((8, LENGTH))
    return hloscope.check(jax.jit(function, donate_argnums=1).lower(*arguments).compile())


def mark_while(start, seen):
    def mark(state):
        at, seen = state
        return at + 1, seen.at[at].set(7.0)

    return lax.while_loop(lambda state: state[0] < LENGTH, mark, (start, seen))[1]


def mark_if(start, seen):
    def mark(i, seen):
        return lax.cond(i >= start, lambda: seen.at[i + start].set(7.0), lambda: seen)

    return lax.fori_loop(0, LENGTH, mark, seen)


def mark_always(start, seen):
    def mark(i, seen):
        return seen.at[start + i].set(jnp.where(start + i < LENGTH, 7.0, seen[start + i]))

    return lax.fori_loop(0, LENGTH, mark, seen)


@pytest.mark.parametrize("function", [mark_while, mark_if])
def test_a_batched_loop_copies_its_whole_state(function):
    (finding,) = batched(jax.vmap(function)).findings
    assert (finding.kind, finding.bytes) == ("copy-in-loop", 8 * LENGTH * 4)
    assert "vmap" in finding.advice


def test_the_advice_on_a_batched_loop_works():
    assert not batched(jax.vmap(mark_always)).findings
    assert not batched(lambda *both: lax.map(lambda row: mark_while(*row), both)).findings


def test_an_array_that_jax_passes_for_a_closure():
    module = hloscope.loads("""HloModule jit_scale
    ENTRY main {
      Arg_0.1 = f32[1024,1024] parameter(0)
      x.1 = f32[1024,1024] parameter(1), metadata={op_name="x"}
      flat = f32[1048576] bitcast(Arg_0.1)
      part = f32[8] slice(flat), slice={[0:8]}, metadata={source_file="f.py" source_line=4}
      corner = f32[1,1] slice(x.1), slice={[0:1], [0:1]}
      ROOT y = (f32[8], f32[1,1]) tuple(part, corner)
    }""")
    (finding,) = hloscope.check(module).findings
    assert (finding.kind, finding.bytes) == ("large-constant", 4 * MIB)
    assert (finding.positions, list(map(str, finding.sources))) == (("Arg_0.1",), ["f.py:4"])
    assert "does not compile it into the program" in finding.advice


def test_advice_is_in_pytorchs_terms():
    module = hloscope.loads("""HloModule SyncTensorsGraph.4
    ENTRY main {
      p0.1 = f32[1024,1024] parameter(0), metadata={op_name="xla__device_data"}
      p1.2 = f32[1024,1024] parameter(1), metadata={op_name="xla__device_data"}
      ROOT new = f32[1024,1024] negate(p0.1)
    }""")
    findings = hloscope.check(module).findings
    assert [each.kind for each in findings] == ["unused-argument", "missed-donation"]
    assert ["%p1.2" in findings[0].message, "%p0.1" in findings[1].message] == [True, True]
    assert "in place" in findings[1].advice
    assert not any("jax" in each.advice.lower() for each in findings)


def padded(layout, element="f32[65536,3]"):
    return f"""HloModule jit_f, is_scheduled=true
    ENTRY main {{
      x = f32[]{{:T(128)}} parameter(0)
      same = pred[] compare(x, x), direction=EQ
      wide = {element}{layout} broadcast({"same" if "pred" in element else "x"}), dimensions={{}},
        metadata={{source_file="f.py" source_line=3}}
      ROOT y = {element.partition("[")[0]}[1,1] slice(wide), slice={{[0:1], [0:1]}}
    }}"""


def test_only_padding_in_hbm_is_a_finding():
    (finding,) = hloscope.check(hloscope.loads(padded("{1,0:T(8,128)}"))).findings
    assert (finding.kind, finding.bytes) == ("tile-padding", 65536 * 125 * 4)
    assert not hloscope.check(hloscope.loads(padded("{1,0:T(8,128)S(1)}"))).findings


def test_widened_elements_get_their_own_advice():
    module = hloscope.loads(padded("{1,0:T(8,128)E(32)}", "pred[8192,1024]"))
    (finding,) = hloscope.check(module).findings
    assert (finding.bytes, "each element to 32 bits" in finding.message) == (24 * MIB, True)
    assert "dimension" not in finding.advice


@pytest.mark.parametrize(("rows", "outcome"), [(1 << 20, "passed"), (1 << 25, "broken")])
def test_a_peak_above_the_capacity(tmp_path, rows, outcome):
    base = "module_0000.jit_f.cl_7"
    text = padded("{1,0:T(8,128)}", f"f32[{rows},128]")
    (tmp_path / f"{base}.after_optimizations.txt").write_text(text)
    (tmp_path / f"{base}.target_arguments.txt").write_text(
        'version: TPU_VERSION_VIPERFISH\nvariant: "lite"'
    )
    (rule,) = hloscope.check(tmp_path, fail_on="out-of-memory").rules
    assert (rule.outcome, list(map(str, rule.sources))) == (outcome, ["f.py:3"] * (rows > 1 << 20))


def test_without_a_capacity_only_a_budget_can_be_judged():
    module = hloscope.loads(padded("{1,0:T(8,128)}"))
    with pytest.warns(hloscope.HloWarning, match="capacity"):
        budget, fits = hloscope.check(module, max_peak="1MiB", fail_on="out-of-memory").rules
    assert (budget.outcome, str(budget.sources[0]), fits.outcome) == (
        "broken",
        "f.py:3",
        "undecided",
    )


@pytest.mark.parametrize(
    ("kind", "header", "shape"),
    [
        ("replicated-array", "is_scheduled=true, num_partitions=2", "f32[8]"),
        ("useless-checkpoint", "is_scheduled=true", "f32[8]"),
        ("wide-product", "is_scheduled=true", "f32[8]{0:T(128)}"),
    ],
)
def test_a_kind_that_the_module_cannot_show_is_undecided(kind, header, shape):
    module = hloscope.loads(f"HloModule m, {header}\nENTRY e {{ ROOT x = {shape} parameter(0) }}")
    with pytest.warns(hloscope.HloWarning, match=f"cannot judge fail-on {kind}"):
        (rule,) = hloscope.check(module, fail_on=kind).rules
    assert rule.outcome == "undecided"
