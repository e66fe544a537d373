"""Findings about how a model is written. Each has its near misses, and its advice is applied."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.layout import Format, Layout
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import hloscope

MIB = 1 << 20
BF16, F32 = jnp.bfloat16, jnp.float32


def array(*shape, dtype=F32, spec=None):
    mesh = Mesh(np.array(jax.devices()), ("data",))
    sharding = None if spec is None else NamedSharding(mesh, PartitionSpec(*spec))
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def compiled(function, *arguments, **options):
    return jax.jit(function, **options).lower(*arguments).compile()


def both_stages(function, *arguments):
    lowered = jax.jit(function).lower(*arguments)
    return lowered, lowered.compile()


def found(source, kind):
    return hloscope.check(source).of_kind(kind)


def peak(source):
    return hloscope.memory(source).peak_bytes


def lines(finding):
    return [each.line for each in finding.sources]


def unrolled(layer):
    def loss(weights, x):
        for each in weights:
            x = layer(x, each)
        return x.astype(F32).sum()

    return loss


def scanned(layer):
    return lambda weights, x: lax.scan(lambda x, w: (layer(x, w), None), x, weights)[0].sum()


SCALE = np.linspace(1, 2, 128, dtype=np.float32)


def scaled(x, w):
    return jnp.tanh((x * SCALE) @ w)


def routed(x, w):
    gates = jax.nn.softmax(x.astype(F32) @ w[:, :4].astype(F32))
    return (x @ w) * gates[:, :1].astype(x.dtype)


def accumulating(x, w):
    return (x.astype(F32) + jnp.dot(x, w, preferred_element_type=F32)).astype(x.dtype)


def wide_products(layer, types, x_type=BF16):
    weights = [array(128, 128, dtype=each) for each in types]
    stages = both_stages(
        jax.value_and_grad(unrolled(layer)), weights, array(256, 128, dtype=x_type)
    )
    return [found(each, "wide-product") for each in stages]


def test_one_f32_scale_widens_every_product():
    for (finding,) in wide_products(scaled, [BF16] * 4):
        assert finding.message.startswith("100% of the FLOPs")
        assert "otherwise uses bf16" in finding.message
        assert lines(finding) == [scaled.__code__.co_firstlineno + 1]
        assert finding.bytes >= 4 * 256 * 128 * 4


def test_an_f32_layer_is_found_unless_it_makes_the_logits():
    def layer(x, w):
        return jnp.tanh(x @ w).astype(BF16)

    for (finding,) in wide_products(layer, [BF16, F32, BF16, BF16]):
        assert finding.message.startswith("25% of the FLOPs")
    assert wide_products(layer, [BF16, BF16, BF16, F32]) == [(), ()]


@pytest.mark.parametrize(
    ("layer", "weights", "x"),
    [
        (lambda x, w: jnp.tanh((x * SCALE).astype(BF16) @ w), BF16, BF16),
        (lambda x, w: jnp.tanh(x @ w.astype(BF16)), F32, BF16),
        (jnp.matmul, F32, BF16),
        (routed, BF16, BF16),
        (accumulating, BF16, BF16),
        (accumulating, jnp.float16, jnp.float16),
    ],
    ids=["advice", "f32 weights", "f32 model", "router", "f32 sums of bf16", "f32 sums of f16"],
)
def test_mixed_precision_is_healthy(layer, weights, x):
    assert wide_products(layer, [weights] * 4, x) == [(), ()]


WIDENED = """HloModule m, is_scheduled=true
ENTRY main {
  x = bf16[256,256]LAYOUT parameter(0)
  wide = f32[256,256] convert(x) NAME
  ROOT y = f32[256,256] PRODUCT
}"""
DOT = "dot(wide, wide), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
CAST = ', metadata={op_name="jit(f)/convert_element_type"}'


@pytest.mark.parametrize(
    ("layout", "name", "product", "count"),
    [
        ("", "", 'custom-call(wide, wide), custom_call_target="__cublas$gemm"', 1),
        ("", CAST, DOT, 1),
        ("", "", DOT, 0),
        ("", CAST, DOT + ", algorithm=dot_bf16_bf16_f32", 0),
        ("{1,0:T(8,128)(2,1)}", CAST, DOT, 0),
    ],
    ids=["gpu", "cast on a cpu", "widened by the cpu", "algorithm", "tpu"],
)
def test_who_widened_a_compiled_product(layout, name, product, count):
    text = WIDENED.replace("LAYOUT", layout).replace("NAME", name).replace("PRODUCT", product)
    assert len(found(hloscope.loads(text), "wide-product")) == count


def report(i, x):
    jax.debug.print("{} {}", i, x)


def looping(each_trip, trips=100):
    return lambda x: lax.fori_loop(0, trips, lambda i, x: (each_trip(i, x), jnp.sin(x))[1], x)


def callbacks(function):
    return [found(each, "callback-in-loop") for each in both_stages(function, array(16, 8))]


def sines(method):
    return jax.vmap(lambda x: jax.pure_callback(np.sin, x, x, vmap_method=method))


def test_a_callback_in_every_trip():
    for (finding,) in callbacks(looping(report)):
        assert finding.message.endswith("in every trip of a loop, 100 times in all.")
        assert finding.bytes == 4 + 16 * 8 * 4
        assert lines(finding) == [report.__code__.co_firstlineno + 1]


@pytest.mark.parametrize(
    ("function", "ending"),
    [
        (lambda x: lax.cond(x[0, 0] > 0, looping(report), jnp.cos, x), "up to 100 times in all."),
        (lambda x: looping(report, x[0, 0].astype(int))(x), "of a loop."),
        (sines("sequential"), "16 times in all."),
    ],
    ids=["in a branch", "of unknown length", "made by vmap"],
)
def test_other_loops_with_a_callback(function, ending):
    for (finding,) in callbacks(function):
        assert finding.message.endswith(ending)


@pytest.mark.parametrize(
    "function",
    [
        looping(report, trips=1),
        looping(lambda i, x: lax.cond(i % 50 == 0, report, lambda i, x: None, i, x)),
        lambda x: report(0, lax.scan(lambda x, _: (jnp.sin(x), x.sum()), x, length=100)[1]),
        sines("expand_dims"),
    ],
    ids=["once", "now and then", "afterwards", "batched"],
)
def test_a_rare_callback_is_healthy(function):
    assert callbacks(function) == [(), ()]


@pytest.mark.parametrize(("handler", "sizes"), [("pjrt_rendezvous", [40]), ("megascale", [])])
def test_a_tpus_transfers_are_one_callback(handler, sizes):
    name = f'_xla_host_transfer_handler_name="{handler}"'
    marks = f"is_host_transfer=true, frontend_attributes={{{name}}}"
    module = hloscope.loads(f"""
        body {{
          x = f32[5] parameter(0)
          ready = token[] after-all()
          send = (f32[5], u32[], token[]) send(x, ready), channel_id=1, {marks}
          sent = token[] send-done(send), channel_id=1, {marks}
          recv = (f32[5], u32[], token[]) recv(sent), channel_id=2, {marks}
          got = (f32[5], token[]) recv-done(recv), channel_id=2, {marks}
          ROOT y = f32[5] get-tuple-element(got), index=0
        }}
        condition {{
          state = f32[5] parameter(0)
          ROOT more = pred[] custom-call(state), custom_call_target="more"
        }}
        ENTRY main {{
          start = f32[5] parameter(0)
          ROOT loop = f32[5] while(start), condition=condition, body=body
        }}""")
    assert hloscope.check(module).ok
    assert [each.bytes for each in found(module, "callback-in-loop")] == sizes
    compiled_module = hloscope.loads(
        hloscope.dumps(module).replace("\n", ", is_scheduled=true\n", 1)
    )
    assert hloscope.check(compiled_module, forbid="*callback").ok == (not sizes)


def lookup(rows, spec):
    indices = array(64, dtype=jnp.int32, spec=["data"])
    return compiled(lambda table, i: table[i], array(rows, 512, spec=spec), indices)


def test_a_large_table_on_every_device():
    whole, sharded = lookup(65536, []), lookup(65536, [None, "data"])
    (finding,) = found(whole, "replicated-array")
    assert finding.bytes == 128 * MIB
    assert finding.message.startswith("Each of 8 devices holds all of the argument table ")
    assert not found(sharded, "replicated-array")
    assert peak(sharded) < peak(whole) / 7


def test_data_parallelism_with_small_weights_is_healthy():
    weights, x = [array(1024, 1024, spec=[])] * 20, array(64, 1024, spec=["data"])
    assert not found(compiled(unrolled(jnp.matmul), weights, x), "replicated-array")
    assert not found(lookup(4096, []), "replicated-array")


def test_weights_that_the_batch_dwarfs_are_healthy():
    step = compiled(jnp.matmul, array(1 << 19, 4096, spec=["data"]), array(4096, 4096, spec=[]))
    assert not found(step, "replicated-array")


def block(x, w):
    return x + jax.nn.gelu(x @ w) @ w.T


def gradient(loss):
    return compiled(jax.value_and_grad(loss), array(6, 64, 256), array(2048, 64))


@cache
def without_checkpoint(stack):
    return gradient(stack(block))


@pytest.mark.parametrize("stack", [unrolled, scanned])
def test_a_checkpoint_around_the_whole_model_saves_nothing(stack):
    plain, whole = without_checkpoint(stack), gradient(jax.checkpoint(stack(block)))
    (finding,) = found(whole, "useless-checkpoint")
    assert peak(whole) / 2 < finding.bytes < peak(whole)
    assert block.__code__.co_firstlineno + 1 in lines(finding)
    assert peak(whole) > 0.9 * peak(plain)
    assert not found(plain, "useless-checkpoint")


@pytest.mark.parametrize("stack", [unrolled, scanned])
def test_a_checkpoint_for_each_layer_is_listed_only_if_xla_undoes_it(stack):
    plain, each = without_checkpoint(stack), gradient(stack(jax.checkpoint(block)))
    saves = peak(each) < 0.7 * peak(plain)
    assert bool(found(each, "useless-checkpoint")) != saves
    assert saves or stack is unrolled


def test_a_checkpoint_that_xla_merges_away_saves_nothing():
    def model(weights, x):
        for w in weights:
            x = jax.nn.relu(x @ w)
        return x

    slope = jax.grad(lambda weights, x: (jax.checkpoint(model)(weights, x) ** 2).mean())
    assert found(compiled(slope, [array(256, 256)] * 8, array(8192, 256)), "useless-checkpoint")


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (jnp.linalg.solve, [array(1024, 1024), array(1024)]),
        (jnp.linalg.slogdet, [array(1024, 1024)]),
        (jax.nn.dot_product_attention, [array(32, 64, 8, 64)] * 3),
        (
            partial(lax.conv, window_strides=(2, 2), padding="VALID"),
            [array(32, 16, 64, 64), array(16, 16, 3, 3)],
        ),
    ],
)
def test_a_reordered_input_is_not_taken_for_weights(function, arguments):
    assert not found(compiled(function, *arguments), "layout-copy")


def heads(order):
    sizes = {"h": 16, "e": 1024, "d": 64}
    weights = array(*(sizes[each] for each in order))
    return compiled(lambda w, x: jnp.einsum(f"be,{order}->bhd", x, w), weights, array(8, 1024))


def test_weights_beside_their_transpose():
    (finding,) = found(heads("hed"), "layout-copy")
    assert finding.bytes == 4 * MIB
    assert finding.message.startswith("The peak holds w again in another layout: f32[16,1024,64]")
    assert "becomes f32[1024,16,64], its transpose by (1, 0, 2)," in finding.message
    assert not found(heads("ehd"), "layout-copy")
    assert peak(heads("ehd")) < 0.6 * peak(heads("hed"))


def test_xla_can_choose_the_layout():
    solve, arguments = jax.scipy.linalg.solve_triangular, (array(1024, 1024), array(1024, 8))
    device = NamedSharding(Mesh(np.array(jax.devices()[:1]), ("data",)), PartitionSpec())
    usual = compiled(solve, *arguments)
    chosen = compiled(solve, *arguments, in_shardings=(Format(Layout.AUTO, device), device))
    assert [each.bytes for each in found(usual, "layout-copy")] == [4 * MIB]
    assert not found(chosen, "layout-copy")
    assert peak(chosen) < 0.6 * peak(usual)


@pytest.mark.parametrize(
    ("layout", "step", "count"),
    [
        ("{1,0}", "f32[1024,1024]{0,1} copy(w)", 1),
        ("{1,0:T(8,128)}", "f32[1024,1024]{1,0:T(4,128)} copy(w)", 1),
        ("{1,0}", "f32[1024,1024]{1,0} transpose(w), dimensions={1,0}", 1),
        ("{1,0}", "f32[1024,1024]{0,1} transpose(w), dimensions={1,0}", 0),
        ("{1,0}", "f32[1024,1024]{1,0} copy(w)", 0),
        ("{1,0:S(5)}", "f32[1024,1024]{0,1} copy(w)", 0),
    ],
    ids=["copy", "tiles", "transpose", "bitcast", "plain copy", "from the host"],
)
def test_which_copies_change_the_layout(layout, step, count):
    module = hloscope.loads(f"""HloModule m, is_scheduled=true
        ENTRY main {{
          w = f32[1024,1024]{layout} parameter(0)
          again = {step}
          ROOT y = f32[8] custom-call(again), custom_call_target="kernel"
        }}""")
    assert hloscope.check(module).ok
    assert len(found(module, "layout-copy")) == count
