import jax
import jax.numpy as jnp
import pytest

import hloscope

WEIGHTS = jax.ShapeDtypeStruct((16, 16), jnp.float32)


def module(header="", result="f32[8]"):
    return hloscope.loads(f"""HloModule m{header}
        ENTRY main {{
          x = f32[8] parameter(0), metadata={{op_name="x"}}
          state = (f32[8], s32[]) parameter(1), metadata={{op_name="state"}}
          old = f32[8] get-tuple-element(state), index=0
          scaled = f32[8] negate(x)
          new = f32[8] add(old, scaled)
          ROOT out = {result} convert(new)
        }}""")


def statuses(source):
    return {each.name: each.status for each in hloscope.donation(source).arguments}


def test_an_output_goes_to_the_nearest_argument_that_it_is_made_from():
    report = hloscope.donation(module())
    (only,) = report.with_status("could-donate")
    assert (only.name, only.position, only.parameter) == ("state[0]", "state{0}", 1)
    assert (only.output, only.is_update) == ((), True)
    assert report.totals["could-donate"] == 32
    assert report.totals["kept"] == 36


def test_an_output_that_is_taken_is_offered_to_no_other():
    found = statuses(module(", input_output_alias={ {}: (0, {}) }"))
    assert found == {"x": "reused", "state[0]": "kept", "state[1]": "kept"}


@pytest.mark.parametrize(
    ("header", "result", "status"),
    [
        ("", "f32[8]", "undecided"),
        ("", "s32[8]", "undecided"),
        ("", "bf16[8]", "in-vain"),
        (", num_partitions=2", "bf16[8]", "undecided"),
        (", is_scheduled=true", "f32[8]", "in-vain"),
    ],
)
def test_a_donor_is_in_vain_only_once_that_is_certain(header, result, status):
    assert statuses(module(header + ", buffer_donor={ (0, {}) }", result))["x"] == status


def test_a_donor_in_vain_names_the_output_that_was_meant_for_it():
    first = hloscope.donation(module(", buffer_donor={ (0, {}) }", "bf16[8]")).arguments[0]
    assert "is bf16[8]" in first.reason


def test_memory_spaces_do_not_mix():
    assert set(statuses(module(result="f32[8]{0:S(5)}")).values()) == {"kept"}


def test_a_donor_that_does_not_exist_is_refused():
    with pytest.raises(hloscope.HloError, match="no such parameter"):
        hloscope.donation(module(", buffer_donor={ (7, {}) }"))


@pytest.mark.parametrize("compiles", [False, True])
def test_new_weights_are_an_update_and_a_gradient_is_not(compiles):
    def gradient(params, batch):
        return jax.grad(lambda p: jnp.tanh(batch @ p["w"]).sum())(params)

    def step(params, batch):
        return jax.tree.map(lambda p, g: p - 0.1 * g, params, gradient(params, batch))

    def first(function):
        batch = jax.ShapeDtypeStruct((4, 16), jnp.float32)
        lowered = jax.jit(function).lower({"w": WEIGHTS}, batch)
        argument = hloscope.donation(lowered.compile() if compiles else lowered).arguments[0]
        return argument.status, argument.is_update

    assert first(step) == ("could-donate", True)
    assert first(gradient) == ("could-donate", False)


def test_a_reused_argument_that_is_copied_all_the_same_says_so():
    def update(cache):
        new = cache.at[3].set(1.0)
        return new, (cache * new).sum()

    jitted = jax.jit(update, donate_argnums=0)
    (cache,) = hloscope.donation(jitted.lower(WEIGHTS).compile()).arguments
    assert (cache.name, cache.status) == ("cache", "reused")
    assert "makes a second one" in cache.reason
