"""What single instructions and control flow cost, by both sets of rules."""

import itertools
import random

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import hloscope
from hloscope import Cost, CostAnalysis, HloError, StaleAnalysisError, loads
from hloscope.analysis.cost.products import positions_on_input
from hloscope.ir.syntax.grammars_arrays import WindowDimension

ADD = "plus { a = f32[] parameter(0) b = f32[] parameter(1) ROOT ab = f32[] add(a, b) }\n"
DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"


def module_of(root, *shapes, before=""):
    parameters = "\n".join(f"p{n} = {shape} parameter({n})" for n, shape in enumerate(shapes))
    return loads(f"{ADD}{before}\nENTRY main {{\n{parameters}\nROOT r = {root}\n}}")


def both(module):
    return [CostAnalysis(module, rules=rules).total for rules in ("sound", "xla")]


PROGRAMS = {
    "layer": lambda x: jnp.tanh(x @ x.T).sum(0),
    "convolution": lambda x: lax.conv(x[None, None], x[None, None, :3, :5], (2, 1), "SAME"),
    "scan": lambda x: lax.scan(lambda c, row: (c + jnp.exp(row), c), x[0], x),
    "branch": lambda x: lax.cond(x[0, 0] > 0, lambda: x @ x.T @ x, lambda: jnp.sin(x)),
    "indexing": lambda x: x.at[jnp.argsort(x[:, 0])].add(x)[2:5],
    "pooling": jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (2, 2), (2, 2)).sum()),
    "spectrum": lambda x: jnp.fft.rfft2(x).real.cumsum(0),
    "solve": lambda x: jnp.linalg.cholesky(x @ x.T),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_xla_rules_give_what_jax_reports(name):
    lowered = jax.jit(PROGRAMS[name]).lower(jnp.ones((16, 24)))
    compiled = lowered.compile()
    theirs = compiled.cost_analysis()
    expected = [theirs.get(key, 0) for key in ("flops", "transcendentals", "bytes accessed")]
    ours = CostAnalysis(hloscope.load(compiled), rules="xla").total
    assert [ours.flops, ours.transcendentals] == expected[:2]
    # JAX 0.12 counts a few bytes fewer for each tuple.
    assert 0 <= ours.bytes_accessed - expected[2] <= (64 if jax.__version_info__ >= (0, 12) else 0)


@pytest.mark.parametrize(
    ("root", "shapes", "sound", "xla"),
    [
        (f"f32[2,5] dot(p0, p1), {DOT}", "f32[2,3] f32[3,5]", 60, 60),
        (f"c64[2,5] dot(p0, p1), {DOT}", "c64[2,3] c64[3,5]", 240, 60),
        (
            "f32[6,5] ragged-dot(p0, p1, p2), lhs_contracting_dims={1}, rhs_contracting_dims={1},"
            " lhs_ragged_dims={0}, rhs_group_dims={0}",
            "f32[6,3] f32[2,3,5] s32[2]",
            180,
            30,
        ),
        (
            f"f32[2,6,5] ragged-dot(p0, p1, p2), {DOT}, lhs_ragged_dims={{1}}",
            "f32[6,3] f32[3,5] s32[2]",
            180,
            360,
        ),
        ("bf16[8] convert(p0)", "f32[8]", 0, 8),
        ("f32[4] reduce(p0, p1), dimensions={0}, to_apply=plus", "f32[0,4] f32[]", 0, -4),
        ("f32[64,4] sort(p0), dimensions={1}, to_apply=less", "f32[64,4]", 512, 2048),
        ("c64[16,16] fft(p0), fft_type=FFT, fft_length={16,16}", "c64[16,16]", 10240, 32768),
        ("f32[4,2] triangular-solve(p0, p1), left_side=true", "f32[4,4] f32[4,2]", 32, 64),
        (
            "f32[8] reduce-window(p0, p1), window={size=8 pad=7_0}, to_apply=plus",
            "f32[8] f32[]",
            7,
            56,
        ),
        (
            "f32[4,8] reduce-window(p0, p1), window={size=1x15 pad=0_0x7_7}, to_apply=plus",
            "f32[4,8] f32[]",
            28,
            11,
        ),
    ],
)
def test_flops(root, shapes, sound, xla):
    less = "less { c = f32[] parameter(0) d = f32[] parameter(1)"
    less += " ROOT cd = pred[] compare(c, d), direction=LT }"
    assert [each.flops for each in both(module_of(root, *shapes.split(), before=less))] == [
        sound,
        xla,
    ]


def test_positions_on_input_agree_with_trying_each():
    rng = random.Random(0)
    for _ in range(2000):
        size, stride, base, dilation, inputs, outputs = (rng.randint(1, 6) for _ in range(6))
        low = rng.randint(-4, 8)
        pairs = itertools.product(range(outputs), range(size))
        places = [o * stride + k * dilation - low for o, k in pairs]
        expected = sum(at % base == 0 and 0 <= at // base < inputs for at in places)
        window = WindowDimension(size, stride, low, 0, base, dilation, False)
        assert positions_on_input(window, inputs, outputs) == expected, window


def loops(*trips):
    """Nested loops around a product of 16 flops. `None` is an unknown length."""
    text = f"c0 {{ x0 = f32[2,2] parameter(0) ROOT y0 = f32[2,2] dot(x0, x0), {DOT} }}\n"
    text += "test { s = f32[2,2] parameter(0) ROOT t = pred[] constant(true) }\n"
    for n, count in enumerate(trips, 1):
        config = (
            "" if count is None else f', backend_config={{"known_trip_count":{{"n":"{count}"}}}}'
        )
        text += f"c{n} {{ x{n} = f32[2,2] parameter(0)\n"
        text += f"ROOT y{n} = f32[2,2] while(x{n}), body=c{n - 1}, condition=test{config} }}\n"
    return loads(text)


def test_trip_counts_multiply():
    module = loops(5, 3)
    costs = CostAnalysis(module)
    assert [costs.of(module.instruction(f"y{n}")).flops for n in range(3)] == [16, 80, 240]
    assert both(module) == [Cost(240, 0, 15 * 48), Cost(16, 0, 48)]
    assert not costs.uncounted


def test_a_loop_of_unknown_length_is_listed_unless_it_never_runs():
    costs = CostAnalysis(loops(None, 3))
    assert (costs.total.flops, [each.name for each in costs.uncounted]) == (48, ["y1"])
    costs = CostAnalysis(loops(None, 0))
    assert (costs.total.flops, dict(costs.uncounted)) == (0, {})


def test_counts_stop_before_they_are_too_long_to_print():
    module = loops(*[10**18] * 2000)
    assert CostAnalysis(module).total.flops == 2**256
    assert hloscope.cost(module, chip="h100").is_lower_bound


def test_a_conditional_counts_as_its_costliest_branch():
    branches = f"""
    product {{ q = f32[2,2] parameter(0) ROOT qq = f32[2,2] dot(q, q), {DOT} }}
    curve {{ u = f32[2,2] parameter(0) ROOT uu = f32[2,2] sine(u) }}"""
    root = "f32[2,2] conditional(p0, p1, p1), branch_computations={curve, product}"
    module = module_of(root, "s32[]", "f32[2,2]", before=branches)
    assert both(module) == [Cost(16, 0, 48), Cost(16, 4, 48)]
    assert list(CostAnalysis(module).estimated) == [module.entry.root]


def test_what_xla_never_visits_costs_nothing_by_its_rules():
    module = module_of("f32[8] all-reduce(p0), to_apply=plus", "f32[8]")
    costs = [CostAnalysis(module, rules=rules) for rules in ("sound", "xla")]
    assert [each.of(module.instruction("ab")).flops for each in costs] == [1, 0]


@pytest.mark.filterwarnings("ignore::hloscope.HloWarning")
@pytest.mark.parametrize(
    ("root", "shape", "reason"),
    [
        ("f32[8] levitate(p0)", "f32[8]", "the unknown opcode levitate"),
        ("f32[?] sine(p0)", "f32[?]", "an array with no bound"),
        ('f32[8] custom-call(p0), custom_call_target="mine"', "f32[8]", "the custom call mine"),
    ],
)
def test_what_cannot_be_counted_is_listed(root, shape, reason):
    costs = CostAnalysis(module_of(root, shape))
    assert (costs.total.flops, list(costs.uncounted.values())) == (0, [reason])


def test_mistakes():
    module = loops(2)
    with pytest.raises(HloError, match="rules must be"):
        CostAnalysis(module, rules="gpu")
    costs = CostAnalysis(module)
    with pytest.raises(HloError, match="not in the module"):
        costs.of(loops(2).entry.root)
    module.entry.add("sine", "f32[2,2]", [module.entry.root])
    with pytest.raises(StaleAnalysisError):
        _ = costs.total
    with pytest.raises(HloError, match="cannot count the cost of %r"):
        CostAnalysis(module_of("f32[] dot(p0, p0), lhs_contracting_dims={5}", "f32[2]"))


def fusion(result, body, *shapes):
    parameters = " ".join(f"q{n} = {shape} parameter({n})" for n, shape in enumerate(shapes))
    operands = ", ".join(f"p{n}" for n in range(len(shapes)))
    root = f"{result} fusion({operands}), kind=kLoop, calls=fused"
    return module_of(root, *shapes, before=f"fused {{ {parameters}\n{body} }}")


GATHER = """gather(q0, q1), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
    index_vector_dim=1, slice_sizes={1,8}"""
SCATTER = """scatter(q0, q1, q2), update_window_dims={1}, inserted_window_dims={0},
    scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=plus"""


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (fusion("f32[2,8]", f"ROOT g = f32[2,8] {GATHER}", "f32[1000,8]", "s32[2]"), 64 + 8 + 64),
        (
            fusion("f32[99,8]", f"ROOT s = f32[99,8] {SCATTER}", "f32[99,8]", "s32[2]", "f32[2,8]"),
            3 * 64 + 8,
        ),
        (
            fusion(
                "f32[10,10]",
                "flat = f32[100] bitcast(q0) u = f32[100] dynamic-update-slice(flat, q1, q2)"
                " ROOT back = f32[10,10] bitcast(u)",
                *["f32[10,10]", "f32[4]", "s32[]"],
            ),
            16 + 4 + 16,
        ),
        (
            fusion(
                "f32[100]",
                "n = f32[100] negate(q0) ROOT u = f32[100] dynamic-update-slice(n, q1, q2)",
                *["f32[100]", "f32[4]", "s32[]"],
            ),
            400 + 16 + 4 + 400,
        ),
        (
            fusion(
                "f32[8,8]",
                "b = f32[8,8] broadcast(q0), dimensions={0} c = f32[8,8] broadcast(q0),"
                " dimensions={1} ROOT s = f32[8,8] add(b, c)",
                "f32[8]",
            ),
            32 + 256,
        ),
        (module_of("f32[8,3]{1,0:T(8,128)} sine(p0)", "f32[8,3]{1,0:T(8,128)}"), 2 * 4096),
        (module_of("f32[128]{0:T(128)S(1)} sine(p0)", "f32[128]{0:T(128)}"), 512),
        (module_of("f32[128]{0:S(1)} sine(p0)", "f32[128]"), 1024),  # not known to be a TPU's
        (module_of("f32[128]{0:S(5)} copy(p0)", "f32[128]"), 512),
        (module_of("f32[8] opt-barrier(p0)", "f32[8]"), 0),
        (module_of("f32[8] copy-done((f32[8], f32[8], u32[]) copy-start(p0))", "f32[8]"), 68),
    ],
)
def test_bytes_are_what_must_reach_main_memory(module, expected):
    assert CostAnalysis(module).total.bytes_accessed == expected
