"""Functions, stacks, own packages and labels, on the layers and transforms that people use."""

import pickle
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from click.testing import CliRunner
from flax import linen
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from support.flax_nnx import import_nnx

import hloscope
from hloscope import HloError, HloWarning, cost, lifetimes, memory
from hloscope.cli.commands.cost import command as cost_command
from hloscope.cli.commands.memory import command as memory_command

ROWS, WIDTH, LAYERS = 256, 32, 3
PRODUCT = 2 * ROWS * WIDTH**2
X = jax.ShapeDtypeStruct((ROWS, WIDTH), "float32")


def nnx_loss(state, x, merge):
    y = merge(state)(x)
    return (y**2).mean()


def compile_nnx(transform):
    nnx = import_nnx()

    def build(rngs):
        linear = partial(nnx.Linear, WIDTH, WIDTH, rngs=rngs)
        return nnx.Sequential(linear(), nnx.LayerNorm(WIDTH, rngs=rngs), linear())

    graph, state = nnx.split(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
    loss = partial(nnx_loss, merge=partial(nnx.merge, graph))
    return jax.jit(transform(loss)).lower(state, X).compile()


class Block(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        return jnp.tanh(linen.Dense(WIDTH)(x)), None


SCANNED = linen.scan(
    linen.remat(Block), variable_axes={"params": 0}, split_rngs={"params": True}, length=LAYERS
)()


def linen_loss(params, x):
    return SCANNED.apply(params, x, None)[0].sum()


def equinox_loss(model, x):
    return jax.vmap(model)(x).var()


@pytest.fixture(scope="module")
def sequential():
    return hloscope.load(compile_nnx(jax.grad))


@pytest.fixture(scope="module", params=["lowered", "compiled"])
def scanned(request):
    params = jax.eval_shape(SCANNED.init, jax.random.key(0), X, None)
    lowered = jax.jit(jax.grad(linen_loss)).lower(params, X)
    return hloscope.load(lowered if request.param == "lowered" else lowered.compile())


def paths(tree):
    """Return each group of a tree under the names of the calls that lead to it."""
    found, path = [], []
    for group in tree:
        path[group.depth :] = [group.name]
        found.append((tuple(path), group))
    return found


def test_layers_show_under_the_line_that_calls_them(sequential):
    report, work = memory(sequential), cost(sequential)
    functions = {each.name: each for each in work.by_function}
    assert set(functions) <= {"Linear.__call__", "LayerNorm.__call__", "nnx_loss", ""}
    assert functions["Linear.__call__"].flops == pytest.approx(5 * PRODUCT, rel=0.05)
    assert functions["Linear.__call__"].sources[0].function == "nnx_loss"
    for tree in (report.by_stack, work.by_stack):
        assert ("nnx_loss", "Sequential.__call__", "LayerNorm.__call__") in dict(paths(tree))
    assert {each.function for each in report.buffers} >= {"Linear.__call__", "LayerNorm.__call__"}
    assert "argument state" in [each.name for each in report.by_function]
    assert "The peak by function" in str(report)
    assert "--own PACKAGE" in str(report)


def test_a_tree_adds_up(scanned):
    report, work = memory(scanned), cost(scanned)
    for whole, figure, total in [(report, "bytes", report.peak_bytes), (work, "flops", work.flops)]:
        assert sum(getattr(each, figure) for each in whole.by_function) == total
        left = [total]  # what the callers on the way have not yet shared out
        for group in whole.by_stack:
            left[group.depth] -= getattr(group, figure)
            left[group.depth + 1 :] = [getattr(group, figure)]
            assert min(left) >= 0
        assert left[0] == 0


def test_transforms_and_repeated_frames_are_left_out(scanned):
    (found,) = (p for p, g in paths(cost(scanned).by_stack) if g.name == "Dense.__call__")
    assert found == ("linen_loss", "Block.__call__", "Dense.__call__")


def test_what_a_scan_stacks_is_labelled_so(scanned):
    labels = {(b.shape.partition("{")[0], b.label) for b in lifetimes(scanned).buffers}
    assert (f"f32[{LAYERS},{WIDTH},{WIDTH}]", "stacked gradient") in labels
    saved = {label for shape, label in labels if shape == f"f32[{LAYERS},{ROWS},{WIDTH}]"}
    assert any(label.startswith("stacked") for label in saved)
    assert "stacked gradient" not in saved


def test_an_inner_jit_belongs_to_the_layer_that_calls_it():
    model = eqx.nn.MLP(WIDTH, WIDTH, WIDTH, 1, key=jax.random.key(0))
    step = eqx.filter_jit(eqx.filter_grad(equinox_loss))
    work = cost(step.lower(model, jnp.ones(X.shape)).lowered)
    assert {path for path, group in paths(work.by_stack) if group.flops} == {
        ("equinox_loss",),
        ("equinox_loss", "MLP.__call__"),
        ("equinox_loss", "MLP.__call__", "Linear.__call__"),
    }


def test_a_gathered_weight_has_its_name():
    rows = NamedSharding(Mesh(np.array(jax.devices()), ("d",)), PartitionSpec("d"))
    weight, x = (jax.ShapeDtypeStruct((n, 64), "float32", sharding=rows) for n in (64, 1024))
    compiled = jax.jit(lambda weight, x: jnp.tanh(x @ weight)).lower(weight, x).compile()
    (whole,) = (b for b in memory(compiled).buffers if b.shape.startswith("f32[64,64]"))
    assert whole.label == "gathered weight"


def test_each_part_of_a_combined_collective_has_its_own_label():
    module = hloscope.loads("""HloModule m, is_scheduled=true
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT ab = f32[] add(a, b) }
    ENTRY main {
      v = f32[2] parameter(0), metadata={op_name="v"}
      w = f32[3] parameter(1), metadata={op_name="w"}
      start = ((f32[2], f32[3]), (f32[4], f32[6])) all-gather-start(v, w), dimensions={0},
        replica_groups={{0,1}}
      done = (f32[4], f32[6]) all-gather-done(start)
      p = f32[4] get-tuple-element(done), index=0
      q = f32[6] get-tuple-element(done), index=1
      ROOT r = (f32[2], f32[3]) reduce-scatter(p, q), dimensions={0}, replica_groups={{0,1}},
        to_apply=sum, metadata={op_name="jit(f)/(a/dot_general:b/reduce_sum)"}
    }""")
    found = {(b.bytes, b.scope, b.label) for b in lifetimes(module).buffers}
    assert found >= {(16, "", "gathered v"), (24, "", "gathered w")}
    assert found >= {(8, "jit(f)/a", "dot_general"), (12, "jit(f)/b", "reduce_sum")}


@pytest.mark.parametrize("own", ["flax", ["flax.nnx.nn.linear"], "flax.nnx.nn, flax.nnx.helpers"])
def test_own_packages_give_their_lines_for_that_call_alone(sequential, own):
    analyses = hloscope.Analyses(sequential)
    before = cost(analyses), memory(analyses)
    for source in (sequential, analyses, hloscope.dumps(sequential)):
        assert "linear.py:" in cost(source, own=own).by_source[0].name
        for report in (memory(source, own=own), lifetimes(source, own=own).report):
            assert any("linear.py:" in each.name for each in report.by_source)
    assert memory(sequential, own=own).evidence == before[1].evidence
    assert (cost(sequential), memory(sequential)) == before


INSTALLED = """HloModule m

ENTRY %main (x: f32[8]) -> f32[8] {
  %x = f32[8]{0} parameter(0)
  ROOT %y = f32[8]{0} negate(%x), metadata={source_file="/e/site-packages/flax/a.py" source_line=3}
}
"""


def test_own_packages_stay_with_a_module_and_out_of_its_text():
    plain, owned = hloscope.load(INSTALLED), hloscope.load(INSTALLED, own="flax")
    assert not plain.entry.root.source.is_user
    for module in (owned, owned.clone(), pickle.loads(pickle.dumps(owned))):
        assert module.entry.root.source.is_user
        assert hloscope.dumps(module) == hloscope.dumps(plain)


@pytest.mark.parametrize("name", ["fla", "e", "a", "flax.b"])
def test_a_package_with_no_frame_is_warned_of(name):
    with pytest.warns(HloWarning, match=f"no stack frame of m is in the package {name}$"):
        assert not hloscope.load(INSTALLED, own=name).entry.root.source.is_user


@pytest.mark.parametrize("name", ["", "src/model", "flax,", ".flax"])
def test_what_is_no_name_is_refused(name):
    with pytest.raises(HloError, match="is not a package"):
        memory(INSTALLED, own=name)


@pytest.mark.parametrize("command", [memory_command, cost_command])
def test_the_terminal_breaks_one_line_down_and_shows_its_text(command, sequential, tmp_path):
    hloscope.save(sequential, tmp_path / "m.hlo")

    def run(*options):
        return CliRunner().invoke(command, [str(tmp_path / "m.hlo"), *options]).output

    assert "y = merge(state)(x)" in run()
    assert "y = merge" not in run("--json")
    assert "LayerNorm.__call__" in run()
    assert "      LayerNorm.__call__" in run("--by", "stack")
    assert "LayerNorm" not in run("--by", "stack", "--top", "2")
    assert "normalization.py:" in run("--own", "flax")


def test_every_layer_of_an_own_package_has_its_line():
    report = cost(compile_nnx(lambda loss: loss), own="flax")
    outer = [each for each in report.by_stack if each.name == "Sequential.__call__"]
    assert outer
    assert all(each.sources for each in outer)
