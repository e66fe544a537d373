import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hloscope
from hloscope import edits, passes, patterns
from hloscope.errors import HloError, HloWarning
from hloscope.formats.text.parser import parse_module
from hloscope.jax import register

STAGES = ["before_scheduling", "after_scheduling"]
X = np.float32([0, 1, 2])


@jax.jit
def wave(x):
    return jnp.sin(x)


def sine_to_cosine(module):
    for computation in module.computations:
        for old in computation.instructions:
            if old.opcode == "sine":
                computation.replace(old, computation.add("cosine", old.shape, old.operands))
    return module


@pytest.mark.parametrize("stage", STAGES)
def test_a_pass_acts_only_while_it_is_registered(stage):
    np.testing.assert_allclose(wave(X), np.sin(X), rtol=1e-6)
    with register(lambda module: sine_to_cosine(module.clone()), stage=stage) as registration:
        np.testing.assert_allclose(wave(X), np.cos(X), rtol=1e-6)
    registration.remove()
    np.testing.assert_allclose(wave(X), np.sin(X), rtol=1e-6)


def test_only_picks_modules_by_name():
    with register(sine_to_cosine, only="jit_wave"):
        assert wave(X)[0] == 1
        assert jax.jit(lambda x: jnp.sin(x))(X)[0] == 0


def test_a_name_that_matches_no_module_is_warned_about():
    warning = pytest.warns(HloWarning, match="never ran, since only='wave' .* offered jit_wave")
    with warning as caught, register(sine_to_cosine, only="wave") as registration:
        assert wave(X)[0] == 0
    registration.remove()
    assert [each.filename for each in caught] == [__file__]
    with pytest.warns(HloWarning, match="offered none"):
        register(sine_to_cosine, only="jit_wave").remove()
    with pytest.raises(KeyError), register(sine_to_cosine, only="jit_wave"):
        raise KeyError


def test_a_built_in_pass_runs_on_a_real_loop():
    def carry(x):
        def step(state):
            return state[0] + 1, jnp.sin(state[1]), state[2] * state[1]

        def outer(state):
            return state[0] + 1, *jax.lax.while_loop(lambda s: s[0] < 3, step, (0, *state[1:]))[1:]

        return jax.lax.while_loop(lambda s: s[0] < 2, outer, (0, x, x))[1]

    expected = jax.jit(carry)(X)
    seen = []
    with register(lambda module: seen.append(passes.remove_dead_loop_state(module))):
        np.testing.assert_array_equal(jax.jit(carry)(X), expected)
    assert any(change.action == "narrowed" for changes in seen for change in changes.changed)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda module: "text", "must return a Module"),
        (lambda module: parse_module("main {\n a = f32[2] parameter(0)\n}"), "signature"),
        (lambda module: module.instruction("nowhere"), "no instruction %nowhere"),
    ],
)
def test_a_faulty_pass_fails_the_compilation(function, message):
    with register(function), pytest.raises(Exception, match=message):
        wave(X)


def test_an_unknown_stage_is_refused():
    with pytest.raises(HloError, match="stage must be"):
        register(sine_to_cosine, stage="early")


def test_the_persistent_cache_is_warned_about(tmp_path):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    try:
        with pytest.warns(HloWarning, match="persistent"):
            register(sine_to_cosine).remove()
    finally:
        jax.config.update("jax_compilation_cache_dir", None)


@pytest.mark.parametrize("size", [4, 256])
def test_the_example_rounds_products_as_tf32_does(size):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/tf32_on_cpu.py"))
    a, b = np.random.default_rng(0).uniform(1, 2, (2, size, size)).astype(np.float32)
    # In this range float16 has the same 10 bits of mantissa.
    rounded = [x.astype(np.float16).astype(np.float64) for x in (a, b)]
    with register(example["round_to_tf32"]):
        product = jax.jit(jnp.matmul)(a, b)
    np.testing.assert_allclose(product, rounded[0] @ rounded[1], rtol=3e-6)
    assert not np.allclose(product, a @ b, rtol=3e-6)


@patterns.rule("exponential(x)")
def clamp(b, x):
    return b.exponential(b.clamp(-80.0, x, 80.0))


def exponential_to_tanh(module):
    for found in patterns.find(module, "exponential(x)"):
        old = found.instruction
        old.parent.replace(old, old.parent.add("tanh", old.shape, [found.x]))


def softmax(x):
    return jax.nn.softmax(x)


LARGE = np.ones((256, 256), np.float32)  # enough for XLA to give its softmax to a library


@pytest.mark.parametrize(
    ("function", "editor"),
    [
        (lambda module: patterns.rewrite(module, clamp, once=True), "the rule clamp"),
        (exponential_to_tanh, "the pass"),
    ],
)
def test_an_edit_inside_a_library_fusion_is_warned_about_once(function, editor):
    warning = pytest.warns(HloWarning, match=f"{editor} changed the inside .* %ynn_fusion")
    with register(function, only="jit_softmax"), warning as caught:
        jax.jit(softmax).lower(LARGE).compile()
    assert len(caught) == 1


def test_without_library_fusions_a_rule_may_add_anything():
    unfused = jax.jit(softmax, compiler_options={"xla_cpu_experimental_ynn_fusion_type": ""})
    seen = []
    with register(lambda module: seen.append(patterns.rewrite(module, clamp, once=True))):
        np.testing.assert_allclose(unfused(LARGE), 1 / 256, rtol=1e-6)
    assert any(seen)


@pytest.mark.parametrize("stage", STAGES)
def test_merging_and_hoisting_leave_what_xla_overwrites_in_place(stage):
    def program(x, w):
        def step(i, state):
            fresh = jnp.sin(w @ w).at[i].set(x[0])
            return state[0] + fresh, state[1] * jnp.cos(w @ w).at[0].set(i)

        return jax.lax.fori_loop(0, 3, step, (w @ w, w @ w))

    w = np.outer(X, X + 1) / 7
    expected, seen = jax.jit(program)(X, w), []
    unhoisted = {"xla_disable_hlo_passes": "while-loop-invariant-code-motion,cse"}

    def both(module):
        passes.merge_common_subexpressions(module)
        seen.append(passes.hoist_loop_invariants(module))

    with register(both, stage=stage, only="jit_program"):
        found = jax.jit(program, compiler_options=unhoisted)(X, w)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert any(seen)


def test_a_pass_that_makes_a_wrong_shape_fails_the_compilation():
    def spoil(module):
        module.entry.add("add", "s32[5]", [module.entry.parameter(0)] * 2, name="wrong")

    with register(spoil, only="jit_wave"), pytest.raises(Exception, match=r"invalid: .*%wrong"):
        wave(X)


def count_up(x, n):
    return jax.lax.fori_loop(0, n, lambda i, c: c + 1, x)


def the_loop(module):
    return next(i for c in module.computations for i in c.instructions if i.opcode == "while")


@pytest.mark.parametrize("stage", STAGES)
def test_new_loop_state_overwrites_neither_a_constant_nor_an_argument(stage):
    def count_twice(module):
        loop = the_loop(module)
        body, b = loop.while_body, hloscope.Builder(loop.parent)
        [total] = edits.add_loop_state(loop, b.constant(X))
        twice = hloscope.Builder(body).fusion(lambda b, x: b.add(x, x), total)
        body.root.replace_operand(total.tuple_index, twice)
        [result] = [user for user in loop.users if user.shape == total.shape]
        result.replace_all_uses_with(b.get_tuple_element(loop, total.tuple_index))

    with register(count_twice, stage=stage, only="jit_count_up"):
        for _ in range(3):
            np.testing.assert_array_equal(jax.jit(count_up)(X, 3), 8 * X)


def test_a_rule_leaves_the_copy_that_protects_an_argument():
    uncopy, seen = patterns.rule("copy(x: parameter(0))")(lambda b, x: x), []
    x = jnp.zeros(3)
    with register(
        lambda module: seen.append(patterns.rewrite(module, uncopy)), only="jit_count_up"
    ):
        jax.jit(count_up)(x, 3)
    assert x.tolist() == [0, 0, 0]
    assert "inserted its copies" in seen[0].skipped[0].reason


def test_a_pass_that_would_overwrite_an_argument_fails_the_compilation():
    def uncopy(module):
        for found in patterns.find(module, "copy(x: parameter(0))"):
            module.entry.replace(found.instruction, found.x)

    refusal = pytest.raises(Exception, match="overwrite the parameter")
    with register(uncopy, only="jit_count_up"), refusal:
        jax.jit(count_up)(X, 3)
