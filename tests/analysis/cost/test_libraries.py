"""What custom calls cost."""

import itertools
import json

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import pallas

import hloscope
from hloscope import Cost, CostAnalysis, loads
from hloscope.analysis.cost.libraries.attention import _visible


def analysis(target, result, shapes, config="", attributes="", name="call"):
    lines = [f"p{n} = {shape} parameter({n})" for n, shape in enumerate(shapes.split())]
    operands = ", ".join(f"p{n}" for n in range(len(lines)))
    config = config if isinstance(config, str) else json.dumps(config)
    extras = "".join(
        f", {each}" for each in (attributes, config and f"backend_config={config}") if each
    )
    lines.append(
        f'ROOT {name} = {result} custom-call({operands}), custom_call_target="{target}"{extras}'
    )
    return CostAnalysis(loads("ENTRY main {\n" + "\n".join(lines) + "\n}"))


def flops(*arguments, **options):
    costs = analysis(*arguments, **options)
    assert not costs.uncounted
    return costs.total.flops


GEMM = {"gemm_backend_config": {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["1"]}}}


@pytest.mark.parametrize("target", ["__cublas$gemm", "__cublas$lt$matmul", "__cublas$lt$matmul$f8"])
@pytest.mark.parametrize(
    "config",
    [
        GEMM,
        json.dumps(json.dumps(GEMM)),
        {"dotDimensionNumbers": {"lhsContractingDimensions": [1]}},
    ],
)
def test_cublas_leaves_its_workspace_out(target, config):
    costs = analysis(target, "(f32[7,2,5], s8[4096])", "f32[7,3,2] f32[7,3,5]", config)
    assert costs.total == Cost(2 * 7 * 2 * 5 * 3, 0, 4 * (70 + 42 + 105))


def test_cublas_without_its_config():
    assert flops("__cublas$gemm", "f32[2,5]", "f32[3,2] f32[5,3]") == 60
    costs = analysis("__cublas$gemm", "f32[7,2,5]", "f32[7,3,2] f32[7,3,5]")
    assert list(costs.uncounted.values()) == ["no dot_dimension_numbers in its backend_config"]


def test_cudnn_convolutions_cost_what_the_opcode_does():
    image, kernel, result = "f32[2,9,4]", "f32[6,3,2]", "f32[2,5,6]"
    window = "window={size=3 stride=2 pad=1_1}, dim_labels=b0f_o0i->b0f, feature_group_count=2"
    plain = loads(
        f"ENTRY e {{ x = {image} parameter(0) k = {kernel} parameter(1)"
        f" ROOT y = {result} convolution(x, k), {window} }}"
    )
    expected = CostAnalysis(plain, rules="xla").total.flops
    for kind, gives, takes in [
        ("Forward", result, f"{image} {kernel}"),
        ("BiasActivationForward", result, f"{image} {kernel} f32[6]"),
        ("BackwardInput", image, f"{result} {kernel}"),
        ("BackwardFilter", kernel, f"{image} {result}"),
    ]:
        assert flops(f"__cudnn$conv{kind}", f"({gives}, u8[0])", takes, "", window) == expected


@pytest.mark.parametrize(
    ("left", "config"),
    [
        ("f32[4,2,3]", {"transpose_a": False}),
        ("f32[4,3,2]", {"transpose_a": True}),
        ("f32[3,4,2]", {"lhs": {"tensor": {"dimensions": ["2", "3", "1"]}}}),
    ],
)
def test_onednn_products(left, config):
    assert flops("__onednn$matmul", "f32[4,2,5]", f"{left} f32[64]", config) == 2 * 40 * 3


@pytest.mark.parametrize("offset", [0, 1])
def test_onednn_convolutions(offset):
    data = {"data": {"feature_dim": "2", "spatial_dims": [1 + offset]}}
    window = {"pad_left": [1 + offset], "strides": [2 + offset], "window_dilations": [1 + offset]}
    kernel = {"filter": {"input_feature_dim": "1", "spatial_dims": [offset], "shape": []}}
    config = {"input": data, "kernel": kernel, "output": data, "window": window}
    # Of the 15 pairs of positions, one at each end meets the padding.
    expected = 2 * 2 * 4 * 6 * 13
    assert flops("__onednn$convolution", "f32[2,5,6]", "f32[2,9,4] f32[3,4,6]", config) == expected


def test_visible_scores_agree_with_trying_each():
    for queries, keys, before, after in itertools.product(
        [1, 4, 7], [1, 4, 7], [0, 2, 7], [0, 3, 7]
    ):
        pairs = itertools.product(range(queries), range(keys))
        assert _visible(queries, keys, before, after) == sum(
            -before <= k - q <= after for q, k in pairs
        )


@pytest.mark.parametrize(
    ("mask", "number", "window", "scores"),
    [("NO_MASK", 0, 0, 64), ("CAUSAL", 2, 0, 36), ("CAUSAL", 2, 3, 21)],
)
def test_attention_counts_the_scores_that_are_not_masked(mask, number, window, scores):
    shape = {"dimensions": ["2", "4", "8", "8"]}
    cudnn = {"intermediate_tensor_shape": shape, "mask_type": mask, "sliding_window_length": window}
    engine = (
        f"{{attn_heads = 4 : i64, input_batch = 2 : i64, kv_max_seqlen = 8 : i64,"
        " q_max_seqlen = 8 : i64, qk_head_dim = 16 : i64, v_head_dim = 32 : i64,"
        f" mask_type = {number} : i64, window_size_left = {window - 1} : i64}}"
    )
    arrays = "(bf16[2,4,8,32], u8[0])", "bf16[2,8,4,16] bf16[2,8,2,16] bf16[2,8,2,32]"
    forward, backward = (2 * 8 * scores * sizes for sizes in (16 + 32, 3 * 16 + 2 * 32))
    assert flops("__cudnn$fmhaSoftmax", *arrays, cudnn) == forward
    assert flops("__cudnn$fmhaSoftmaxBackward", *arrays, cudnn) == backward
    assert flops("te_fused_attn_forward_ffi", *arrays, engine) == forward
    assert flops("te_fused_attn_backward_ffi", *arrays, engine) == backward


def test_the_tpu_compilers_own_attention():
    arguments = "tpu_custom_call", "f32[8,4]", "f32[8,16] f32[16,4]"
    assert flops(*arguments, name="online-softmax.1") == 2 * 8 * 16 * 4
    assert list(analysis(*arguments).uncounted.values()) == ["a kernel with no cost_estimate"]


@pytest.mark.parametrize("platform", ["cpu", "cuda", "rocm"])
@pytest.mark.parametrize(
    ("function", "shape", "expected", "is_estimate"),
    [
        (lambda a: jax.lax.linalg.cholesky(a, symmetrize_input=False), (2, 60, 60), 144_000, False),
        (jax.lax.linalg.lu, (60, 60), 144_000, False),
        (lambda a: jnp.linalg.qr(a), (120, 60), 2 * (2 * 120 * 60**2 - 144_000), False),
        (lambda a: jnp.linalg.eigh(a), (60, 60), 9 * 60**3, True),
        (lambda a: jnp.linalg.svd(a, compute_uv=False), (60, 60), 8 * 60**3 // 3, True),
        (lambda a: jnp.linalg.svd(a), (60, 60), 21 * 60**3, True),
    ],
)
def test_factorizations(platform, function, shape, expected, is_estimate):
    traced = jax.jit(function).trace(jnp.ones(shape))
    costs = CostAnalysis(hloscope.load(traced.lower(lowering_platforms=(platform,))))
    assert expected <= costs.total.flops <= 1.3 * expected
    assert (bool(costs.estimated), dict(costs.uncounted)) == (is_estimate, {})


def test_a_triangular_solve_costs_the_same_in_any_form():
    shapes = "f32[2,4,4] f32[2,4,3]"
    assert flops("lapack_strsm_ffi", "f32[2,4,3]", shapes) == 2 * 4 * 4 * 3
    assert flops("blas_strsm", "f32[2,4,3]", f"s32[] s32[] {shapes}") == 2 * 4 * 4 * 3
    assert flops("__cublas$triangularSolve", "(f32[2,4,3], s8[0])", shapes) == 2 * 4 * 4 * 3


def test_a_pallas_kernel_is_taken_at_its_word():
    def double(x, out):
        out[...] = 2 * x[...]

    x = jnp.ones((8, 128))
    estimate = pallas.CostEstimate(flops=12345, transcendentals=67, bytes_accessed=890)
    call = pallas.pallas_call(double, out_shape=jax.typeof(x), cost_estimate=estimate)
    lowered = jax.jit(call).trace(x).lower(lowering_platforms=("tpu",))
    costs = CostAnalysis(hloscope.load(lowered))
    assert costs.total == Cost(12345, 67, 890)
    assert list(costs.estimated.values()) == ["a kernel, by its cost_estimate"]


@pytest.mark.parametrize("quote", ["\\22", '\\"'])
def test_a_mosaic_gpu_kernel_has_its_estimate_in_a_string(quote):
    config = '{cost_estimate_json = "{_flops_: 12, _bytes_accessed_: 34}"}'
    config = config.replace("{_", "{" + quote).replace("_:", quote + ":").replace(" _", " " + quote)
    assert analysis("mosaic_gpu_v2", "f32[8]", "f32[8]", config).total == Cost(12, 0, 34)


def test_of_an_unknown_call_only_the_new_results_count():
    aliasing = "output_to_operand_aliasing={{0}: (0, {})}"
    costs = analysis("mine", "(f32[1000], f32[8])", "f32[1000]", "", aliasing)
    assert costs.total == Cost(0, 0, 32)


@pytest.mark.parametrize("target", ["lapack_spotrf_ffi", "__cudnn$convForward", "__cublas$gemm"])
def test_a_known_call_in_an_odd_form_is_not_guessed_at(target):
    result = "f32[2,2,2]" if "gemm" in target else "f32[8]"
    assert analysis(target, result, "f32[8] f32[8]").uncounted
    assert analysis(target, result, "").uncounted


@pytest.mark.parametrize("target", ["Sharding", "xla.sdy.FuncResultSharding", "MoveToHost"])
def test_annotations_are_free(target):
    costs = analysis(target, "f32[8]", "f32[8]")
    assert (costs.total, dict(costs.uncounted)) == (Cost(0, 0, 0), {})
