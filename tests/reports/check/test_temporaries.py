"""The finding about a temporary that dwarfs the arguments and outputs."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import hloscope

MIB = 1 << 20
POINTS = jax.ShapeDtypeStruct((16384, 16), jnp.float32)


def attend(row, points):
    return jax.nn.softmax(points @ row) @ points


def whole(points):
    return jax.vmap(attend, (0, None))(points, points).sum()


def in_blocks(points):
    return lax.map(lambda row: attend(row, points), points, batch_size=256).sum()


def in_recomputed_blocks(points):
    return lax.map(jax.checkpoint(lambda row: attend(row, points)), points, batch_size=256).sum()


def found(source, **options):
    return hloscope.check(source, **options).of_kind("large-temporary")


def compiled(function):
    return jax.jit(function).lower(POINTS).compile()


def test_an_attention_matrix_is_found_at_its_line():
    (finding,) = found(compiled(whole))
    assert finding.message.startswith("f32[16384,16384] ")
    assert finding.bytes in (1024 * MIB, 2048 * MIB)  # Some versions store the softmax as well.
    assert finding.sources[0].line == attend.__code__.co_firstlineno + 1


def test_the_advice_works():
    assert not found(compiled(in_blocks))
    assert found(compiled(jax.grad(in_blocks)))
    assert not found(compiled(jax.grad(in_recomputed_blocks)))


def test_before_compiling_the_rule_warns():
    with pytest.warns(hloscope.HloWarning, match="only after compiling"):
        assert not found(jax.jit(whole).lower(POINTS), fail_on="large-temporary")


def program(*temporaries, argument="f32[8]"):
    made = [
        f't{n} = {shape} custom-call(x), custom_call_target="make"'
        for n, shape in enumerate(temporaries)
    ]
    names = ", ".join(f"t{n}" for n in range(len(made)))
    lines = "\n".join(made)
    return hloscope.loads(f"""HloModule m, is_scheduled=true
        ENTRY main {{
          x = {argument} parameter(0)
          {lines}
          ROOT y = f32[] custom-call({names}), custom_call_target="use"
        }}""")


@pytest.mark.parametrize(
    ("temporaries", "argument", "sizes"),
    [
        (["f32[8192,8192]"], "f32[8]", [256]),
        (["f32[8192,8191]"], "f32[8]", []),
        (["f32[8192,4096]{1,0}", "f32[8192,4096]{0,1}"], "f32[8]", [256]),
        (["f32[8192,8192]"], "f32[8192,800]", [256]),
        (["f32[8192,8192]"], "f32[8192,820]", []),
        (["f32[8192,8192]", "f32[8192,32768]"], "f32[8]", [1024]),
        (["u8[268435456]"], "f32[8]", []),
        (["f32[1048576,1]{1,0:T(8,128)}"], "f32[1048576]", []),
    ],
)
def test_what_is_large_enough(temporaries, argument, sizes):
    assert [each.bytes / MIB for each in found(program(*temporaries, argument=argument))] == sizes


def test_padding_does_not_count_towards_the_size():
    assert not found(program("f32[1048576,1]{1,0:T(8,128)}"))


def test_dead_loop_state_is_not_found_twice():
    module = hloscope.loads("""HloModule m, is_scheduled=true
        body {
          state = (f32[], f32[8192,8192]) parameter(0)
          old = f32[] get-tuple-element(state), index=0
          new = f32[] negate(old)
          wide = f32[8192,8192] broadcast(old), dimensions={}
          ROOT next = (f32[], f32[8192,8192]) tuple(new, wide)
        }
        test {
          seen = (f32[], f32[8192,8192]) parameter(0)
          now = f32[] get-tuple-element(seen), index=0
          ROOT go = pred[] compare(now, now), direction=LT
        }
        ENTRY main {
          x = f32[] parameter(0)
          blank = f32[8192,8192] broadcast(x), dimensions={}
          start = (f32[], f32[8192,8192]) tuple(x, blank)
          loop = (f32[], f32[8192,8192]) while(start), condition=test, body=body
          ROOT y = f32[] get-tuple-element(loop), index=0
        }""")
    assert [each.kind for each in hloscope.check(module).findings] == ["dead-loop-state"]
