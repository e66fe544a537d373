"""`cost`: the totals, their groups and the roofline, and the FLOPs in `diff` and `check`."""

import inspect
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from support.samples import EXAMPLE, hloscope_command
from support.traces import plane, trace

import hloscope
from hloscope import HloError, HloWarning, cost
from hloscope.reports.cost.chips import CHIPS, chip_of_device, flops_per_second

BATCH, LENGTH, WIDTH, HEADS, LAYERS = 2, 128, 512, 4, 4
GROUPINGS = ("source", "function", "scope", "type", "direction")


def attention(w, x):
    q, k, v = jnp.split((x @ w["qkv"]).reshape(BATCH, LENGTH, HEADS, -1), 3, -1)
    weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v).reshape(x.shape) @ w["out"]


def mlp(w, x):
    return jax.nn.gelu(x @ w["up"]) @ w["down"]


def block(x, w):
    with jax.named_scope("attention"):
        x = x + attention(w, x)
    return x + mlp(w, x), None


def scanned(weights, x, layer=block):
    return jax.lax.scan(layer, x, weights)[0].sum()


def unrolled(weights, x):
    for n in range(LAYERS):
        x, _ = block(x, {name: each[n] for name, each in weights.items()})
    return x.sum()


def lowered(loss):
    sizes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    weights = {k: jnp.zeros((LAYERS, a * WIDTH, b * WIDTH)) for k, (a, b) in sizes.items()}
    return jax.jit(jax.value_and_grad(loss, (0, 1))).lower(
        weights, jnp.zeros((BATCH, LENGTH, WIDTH))
    )


TOKENS = BATCH * LENGTH
FORWARD = LAYERS * TOKENS * (2 * 12 * WIDTH**2 + 4 * LENGTH * WIDTH)


@pytest.fixture(scope="module", params=["lowered", "compiled"])
def stage(request):
    return lambda loss: lowered(loss) if request.param == "lowered" else lowered(loss).compile()


def named(groups):
    return {each.name: each for each in groups}


def test_a_transformer_costs_its_formula_scanned_or_unrolled(stage):
    looped, flat = cost(stage(scanned)), cost(stage(unrolled))
    assert looped.flops == pytest.approx(flat.flops, rel=0.01)
    assert looped.flops == pytest.approx(3 * FORWARD, rel=0.02)
    assert not looped.is_lower_bound
    for report in (looped, flat):
        directions, functions = named(report.by_direction), named(report.by_function)
        assert directions["forward"].flops == pytest.approx(FORWARD, rel=0.02)
        assert directions["backward"].flops == pytest.approx(2 * FORWARD, rel=0.02)
        assert functions["mlp"].flops == pytest.approx(
            3 * LAYERS * TOKENS * 16 * WIDTH**2, rel=0.02
        )
        assert functions["mlp"].backward_flops == pytest.approx(
            functions["mlp"].flops / 1.5, rel=0.02
        )
        in_scope = sum(each.flops for each in report.by_scope if "attention" in each.name)
        assert in_scope == pytest.approx(functions["attention"].flops, rel=0.01)
        assert report.by_source[0].sources[0].line == inspect.getsourcelines(mlp)[1] + 1
        assert report.recomputed_share == 0
        for by in GROUPINGS:
            groups = getattr(report, f"by_{by}")
            for figure in ("flops", "transcendentals", "bytes_accessed"):
                assert sum(getattr(each, figure) for each in groups) == getattr(report, figure)


def test_what_a_checkpoint_recomputes(stage):
    report = cost(stage(lambda weights, x: scanned(weights, x, jax.checkpoint(block))))
    again = FORWARD - LAYERS * TOKENS * 8 * WIDTH**2  # the last product is not needed again
    assert report.recomputed_share == pytest.approx(again / (3 * FORWARD + again), rel=0.02)


def test_a_shared_function_is_charged_to_each_caller():
    square = jax.jit(jnp.matmul)

    def twice(x):
        once = square(x, x)
        return jax.lax.fori_loop(0, 3, lambda _, y: square(y, y), once)

    first = inspect.getsourcelines(twice)[1] + 1
    groups = cost(jax.jit(twice).lower(jnp.ones((64, 64)))).by_source[:2]
    assert [(each.sources[0].line, each.flops // 64**3) for each in groups] == [
        (first + 1, 6),
        (first, 2),
    ]


def test_calls_that_double_at_each_level_are_still_counted():
    text = "c0 { x0 = f32[8] parameter(0) ROOT y0 = f32[8] add(x0, x0) }"
    for n in range(1, 61):
        text += f"""\nc{n} {{ x{n} = f32[8] parameter(0)
          a{n} = f32[8] call(x{n}), to_apply=c{n - 1}, metadata={{op_name="a{n}"}}
          ROOT b{n} = f32[8] call(a{n}), to_apply=c{n - 1}, metadata={{op_name="b{n}"}} }}"""
    report = cost(text)
    assert report.flops == sum(each.flops for each in report.by_scope) == 8 * 2**60
    assert "too many chains of calls" in report.notes[-1]


def at(line):
    return f'metadata={{source_file="m.py" source_line={line}}}'


TWO_LINES = f"""HloModule m, is_scheduled=true
ENTRY main {{
  x = bf16[1000,1000] parameter(0)
  y = f32[1000,1000] dot(x, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}, {at(1)}
  moved = f32[1000,1000] copy(y)
  ROOT z.remat = f32[1000,1000] negate(moved), {at(2)}
}}"""


def test_the_roofline():
    report = cost(TWO_LINES, flops_per_second="1T", bytes_per_second="10G")
    rows = [(each.name, each.bound, each.least_seconds) for each in report.by_source]
    # The product takes 2 ms, and the copy and the negation each move 8 MB.
    assert rows == [("m.py:1", "arithmetic", 0.002), ("m.py:2", "memory", pytest.approx(0.0016))]
    assert (report.least_seconds, report.bound) == (pytest.approx(0.0036), "arithmetic")
    assert [(each.name, each.flops) for each in report.by_type] == [("bf16", 2e9), ("f32", 1e6)]
    assert [each.name for each in report.instructions if each.is_source_inferred] == ["moved"]
    assert named(report.by_direction)["recomputed"].flops == 1e6
    assert cost(TWO_LINES).least_seconds is None
    assert pickle.loads(pickle.dumps(report)) == report


def test_an_asynchronous_copy_runs_meanwhile():
    text = TWO_LINES.replace("moved = f32[1000,1000] copy(y)", """
      start = (f32[1000,1000], f32[1000,1000], u32[]) copy-start(y)
      moved = f32[1000,1000] copy-done(start)""")  # fmt: skip
    report = cost(text, flops_per_second=1e12, bytes_per_second=1e10)
    assert report.least_seconds == pytest.approx(0.0028)
    assert named(report.by_source)["m.py:2"].least_seconds == pytest.approx(0.0016, rel=1e-3)


@pytest.mark.parametrize(
    ("device", "name"),
    [
        ("TPU v5 lite", "v5e"),
        ("TPU v5", "v5p"),
        ("TPU v6 Lite", "v6e"),
        ("TPU7x", "7x"),
        ("tpu-v4", "v4"),
        ("H100", "h100"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA H100 PCIe", "h100-pcie"),
        ("NVIDIA A100-SXM4-40GB", "a100-40gb"),
        ("NVIDIA GB200", "gb200"),
        ("AMD Instinct MI300X", "mi300x"),
        ("NVIDIA H100 NVL", None),
        ("NVIDIA GH200 480GB", None),
    ],
)
def test_chips_by_name(device, name):
    assert getattr(chip_of_device(device), "name", None) == name


def test_rates_by_type():
    h100, v5e = chip_of_device("h100"), chip_of_device("v5e")
    types = ("bf16", "f16", "f32", "c64", "f8e4m3fn", "u8", "f4e2m1fn")
    assert [flops_per_second(h100, each) / 989.2e12 for each in types] == pytest.approx(
        [1, 1, 0.5, 0.5, 2, 2, 2]
    )
    assert [flops_per_second(v5e, each) / 197e12 for each in types] == pytest.approx(
        [1, 1, 1, 1, 1, 2, 1]
    )
    assert all(chip_of_device(name).name == name for name in CHIPS)


def test_the_chip_comes_from_the_source():
    def profile_of(device):
        return trace(plane("/device:GPU:0", stats={"gpu_device_name": device}), jit_f=TWO_LINES)

    assert cost(profile_of("NVIDIA H200")).chip.name == "h200"
    assert cost(profile_of("NVIDIA H200"), chip="v4").chip.name == "v4"
    with pytest.warns(HloWarning, match="rates of the Quantum 9 are not known"):
        assert cost(profile_of("Quantum 9")).chip is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chip": "h1000"}, "Did you mean h100"),
        ({"flops_per_second": "1T"}, "either a chip, or both"),
        ({"chip": "h100", "flops_per_second": 1, "bytes_per_second": 1}, "either a chip, or both"),
        ({"flops_per_second": "fast", "bytes_per_second": 1}, "cannot read the FLOPs 'fast'"),
        ({"flops_per_second": 0, "bytes_per_second": 1}, "above 0"),
    ],
)
def test_a_mistaken_chip(options, message):
    with pytest.raises(HloError, match=message):
        cost(TWO_LINES, **options)


def sharded():
    sharding = NamedSharding(Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows"))
    x = jax.ShapeDtypeStruct((512, 64), jnp.float32, sharding=sharding)
    return jax.jit(jnp.matmul).lower(x, np.ones((64, 64), "float32"))


def test_figures_are_per_device_once_the_module_is_partitioned():
    whole, part = cost(sharded()), cost(sharded().compile())
    assert (whole.flops, whole.is_partitioned) == (8 * part.flops, False)
    assert "not those of one device" in whole.notes[0]
    assert part.is_partitioned


def with_callback():
    return jax.jit(lambda x: jax.pure_callback(np.sin, x, x @ x)).lower(jnp.ones((8, 8))).compile()


def test_a_lower_bound_says_so(tmp_path):
    report = cost(with_callback())
    assert (report.flops, report.is_lower_bound) == (1024, True)
    assert [each.reason for each in report.uncounted] == ["a callback into Python"]
    hloscope.save(hloscope.load(with_callback()), tmp_path / "m.hlo")
    text = hloscope_command("cost", tmp_path / "m.hlo").stdout
    assert "computes at least 1.02 kFLOP" in text
    assert "a callback into Python" in text


@pytest.mark.parametrize("by", GROUPINGS)
def test_the_command(by):
    text = hloscope_command("cost", EXAMPLE, "--by", by, "--chip", "v5e").stdout
    assert f"By {by}, slowest first" in text
    assert "jax/_src/tpu_info.py" in text
    assert getattr(cost(EXAMPLE, chip="v5e"), f"by_{by}")[0].name[:20] in text


def test_diff_has_the_flops(tmp_path):
    smaller = TWO_LINES.replace("1000", "500")
    report = hloscope.diff(TWO_LINES, smaller)
    assert (report.before.flops, report.after.flops) == (2_001_000_000, 250_250_000)
    for name, text in (("a", TWO_LINES), ("b", smaller)):
        (tmp_path / name).write_text(text)
    lines = hloscope_command("diff", tmp_path / "a", tmp_path / "b").stdout.splitlines()
    assert " ".join(lines[3].split()) == "FLOPs 2.00 GFLOP 250 MFLOP -1.75 GFLOP"


@pytest.mark.parametrize("limit", [2_001_000_000, "2.1G", "3 GFLOP", "1e10", 2.5e9, "1EFLOP"])
def test_a_budget_that_holds(limit):
    assert hloscope.check(TWO_LINES, max_flops=limit).ok


def test_a_budget_that_is_broken():
    (rule,) = hloscope.check(TWO_LINES, max_flops="2G").rules
    assert (rule.outcome, str(rule.sources[0])) == ("broken", "m.py:1")
    assert "1.00 MFLOP over" in rule.message
    assert hloscope_command("check", EXAMPLE, "--max-flops", "1k").exit_code == 1
    assert hloscope_command("check", EXAMPLE, "--max-flops", "1P").exit_code == 0
    assert hloscope_command("check", EXAMPLE, "--max-flops", "1GiB").exit_code == 2


def test_a_budget_that_cannot_be_judged():
    assert hloscope.check(with_callback(), max_flops=1000).rules[0].outcome == "broken"
    with pytest.warns(HloWarning, match="leaves out .* .a callback into Python"):
        assert hloscope.check(with_callback(), max_flops="1T").rules[0].outcome == "undecided"
    with pytest.warns(HloWarning, match="before it is split among devices"):
        assert hloscope.check(sharded(), max_flops="1M").rules[0].outcome == "undecided"
    assert hloscope.check(sharded().compile(), max_flops="1M").ok


def power(x, trips=100, every=1):
    def step(i, y):
        return y @ x if every == 1 else jax.lax.cond(i % every == 0, lambda: y @ x, lambda: y)

    return jax.lax.fori_loop(0, trips, step, x)


def test_figures_that_are_not_exact_say_so_everywhere(tmp_path):
    x = jnp.ones((100, 100))
    forms = {
        "exact": jax.jit(power).lower(x),
        "unknown": jax.jit(power).lower(x, 100),
        "seldom": jax.jit(power, static_argnames="every").lower(x, every=50),
    }
    for name, each in forms.items():
        hloscope.save(hloscope.load(each.compile()), tmp_path / name)

    def said(command, *names, options=()):
        result = hloscope_command(command, *(tmp_path / name for name in names), *options)
        return " ".join(result.stdout.split())

    assert "FLOPs 200 MFLOP at least 2.00 MFLOP unknown" in said("diff", "exact", "unknown")
    assert "FLOPs 200 MFLOP about 200 MFLOP unknown" in said("diff", "exact", "seldom")
    assert "computes about 200 MFLOP" in said("cost", "seldom")
    verdict = said("check", "seldom", options=["--max-flops", "10M"])
    assert "computes about 200 MFLOP" in verdict
    assert "counted as its costliest branch" in verdict


def test_a_lambda_has_a_direction():
    report = cost(jax.jit(lambda x: x @ x).lower(jnp.ones((8, 8))))
    assert [each.name for each in report.by_direction] == ["forward"]
