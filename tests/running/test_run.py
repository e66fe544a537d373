import subprocess
import sys

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hloscope
from hloscope import HloError
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.jax import run
from hloscope.jax.arrays import dtype_of

X = np.float32([1, 2, 3, 4])


def entry(*lines, header="", before=""):
    return "\n".join([f"HloModule m{header}", before, "ENTRY main {", *lines, "}"])


def identity(shape):
    return entry(f"ROOT x = {shape} parameter(0)")


def test_arguments_and_results_are_nested_as_their_shapes():
    text = entry(
        "a = (f32[4], (token[], s32[]), ()) parameter(0)",
        "b = pred[] parameter(1)",
        "ROOT t = (pred[], (f32[4], (token[], s32[]), ())) tuple(b, a)",
    )
    flag, (x, (token, n), empty) = run(text, (X, (None, 7), ()), True)
    assert (flag.dtype, flag, x.tolist(), token, n, empty) == (bool, True, [*X], None, 7, ())
    assert isinstance(n, np.ndarray)


def test_a_module_may_take_or_give_nothing():
    a, (b, c) = run(entry("ROOT c = (f32[], (pred[2], c64[])) constant((1.5, ({1,0}, (1,-2))))"))
    assert (a, b.tolist(), c) == (1.5, [True, False], 1 - 2j)
    assert run(entry("ROOT t = () tuple()")) == ()
    assert run(entry("ROOT t = token[] after-all()")) is None


@pytest.mark.parametrize("kind", ["s4", "s64", "f4e2m1fn", "f8e4m3fn", "bf16", "f64", "c128"])
def test_every_type_comes_back_as_it_went_in(kind):
    given = np.array([0, 1, 3], dtype_of(kind))
    result = run(identity(f"{kind}[3]"), given)
    assert (result.dtype, result.tolist()) == (given.dtype, given.tolist())
    assert run(identity(f"{kind}[3]"), [0, 1, 3]).tolist() == given.tolist()


def test_numpy_has_the_types_of_xla():
    for kind in ELEMENT_BITS.keys() - {"token", "opaque", "pred", "s1", "u1"}:
        limits = ml_dtypes.iinfo if kind[0] in "su" else ml_dtypes.finfo
        assert limits(dtype_of(kind)).bits * (1 + (kind[0] == "c")) == ELEMENT_BITS[kind]


def test_64_bits_are_exact_and_the_flag_stays():
    text = entry(
        "n = u64[2] parameter(0)",
        "x = f64[] parameter(1)",
        "s = f64[] add(x, x)",
        "ROOT t = (u64[2], f64[]) tuple(n, s)",
    )
    n, x = run(text, [1, 2**64 - 1], 0.1)
    assert (n.tolist(), x.item()) == ([1, 2**64 - 1], 0.2)
    assert jnp.asarray(0.1).dtype == np.float32


def test_the_module_and_donated_arguments_are_left_alone():
    module = hloscope.load(jax.jit(lambda x: x + 1, donate_argnums=0).lower(X).compile())
    text, on_host, on_device = hloscope.dumps(module), X.copy(), jnp.asarray(X)
    assert "input_output_alias" in text
    for given in (on_host, on_device):
        assert_array_equal(run(module, given), X + 1)
        assert_array_equal(given, [1, 2, 3, 4])
    assert hloscope.dumps(module) == text
    run(identity("f32[4]"), on_host)[0] = 9
    assert on_host[0] == 1


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ("f32[4]", [], r"takes 1 argument \(f32\[4\] %\w+\), but was given 0"),
        ("f32[4]", [X[:3]], r"argument 0 \(%x\) must be f32\[4\], but it has the shape \[3\]"),
        ("f32[4]", [1.0], r"has the shape \[\]"),
        ("f32[]", [np.array(0.1)], "float64 values that float32 cannot hold"),
        ("f32[]", [2**24 + 1], "cannot hold"),
        ("f64[]", [np.int64(2**53 + 1)], "cannot hold"),
        ("f32[]", [1e300], "cannot hold"),
        ("f4e2m1fn[]", [100.0], "cannot hold"),
        ("f32[]", [1j], "cannot hold"),
        ("s32[]", [1.5], "cannot hold"),
        ("s32[]", [float("nan")], "cannot hold"),
        ("s32[]", [2**31], "cannot hold"),
        ("u32[]", [np.int32(-1)], "cannot hold"),
        ("s4[]", [8], "cannot hold"),
        ("pred[]", [2], "cannot hold"),
        ("bf16[]", [np.float32(1.001)], "cannot hold"),
        ("f32[]", ["1"], "not of numbers"),
        ("s32[]", [None], "not of numbers"),
        ("f32[2,2]", [[[1, 2], [3]]], "must be f32"),
        ("(f32[], f32[])", [(1,)], "a tuple of 2 values"),
        ("(f32[], (s32[]))", [(1, (X,))], r"%x\{1,0\}"),
        ("token[]", [1], "pass None"),
    ],
)
def test_an_argument_that_does_not_fit_is_refused(shape, arguments, message):
    with pytest.raises(HloError, match=message):
        run(identity(shape), *arguments)


def test_an_argument_of_another_type_is_taken_if_no_value_changes():
    assert run(identity("f32[2]"), np.array([0.5, np.inf])).tolist() == [0.5, np.inf]
    assert run(identity("f32[2]"), np.array([0.5, 2], ml_dtypes.bfloat16)).tolist() == [0.5, 2]
    assert run(identity("f32[]"), 0.1) == np.float32(0.1)
    assert run(identity("u32[2]"), jax.random.key(5)).tolist() == [0, 5]


ADD = "sum { a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b) }"


@pytest.mark.parametrize(
    ("line", "header", "message"),
    [
        ("f32[4] constant({...})", "", "%y has a value that the dump left out"),
        ("s32[3] add(x, x)", "", "not valid"),
        ('f32[4] custom-call(x), custom_call_target="nowhere"', "", "custom call %y.*nowhere"),
        ("f32[4] all-reduce(x), to_apply=sum", ", replica_count=2", "%y .*needs 2 devices"),
        ("f32[4] all-reduce(x), replica_groups={{0,1}}, to_apply=sum", "", "%y .*a collective"),
        ("u32[] partition-id()", ", num_partitions=4", "needs 4 devices"),
        ("token[] outfeed(x, t), outfeed_shape=f32[4]", "", "exchanges data"),
    ],
)
def test_a_module_that_cannot_run_is_refused(line, header, message):
    lines = ["x = f32[4] parameter(0)", "t = token[] after-all()", f"ROOT y = {line}"]
    with pytest.raises(HloError, match=message):
        run(entry(*lines, header=header, before=ADD), X)


def test_a_valid_module_that_xla_would_abort_on_is_refused():
    lines = ["x = s8[] parameter(0)", "ROOT y = s8[4] rng(x, x), distribution=rng_uniform"]
    with pytest.raises(HloError, match="random numbers of s8"):
        run(entry(*lines), 1)


def test_an_excerpt_and_a_callback_are_refused():
    with pytest.raises(HloError, match="only part of a module"):
        run("%y = f32[4] negate(f32[4] %x)\n%z = f32[4] negate(%y)", X)
    with pytest.raises(HloError, match="calls back into"):
        run(jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(X), X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "abacus"}, "no such device"),
        ({"device": 0}, "must be a jax.Device"),
        ({"compiler_options": {"no_such_flag": 1}}, "no_such_flag"),
        ({"compiler_options": "fast"}, "must map"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(HloError, match=message):
        run(identity("f32[4]"), X, **options)


def test_importing_needs_no_jax_and_running_says_that_it_does():
    script = f"""
import sys
import hloscope.jax
assert not {{"jax", "jaxlib", "numpy"}} & sys.modules.keys()
sys.modules["jax"] = None
hloscope.jax.run({identity("f32[]")!r}, 1.0)
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "HloError: running a module needs JAX" in errors


def test_what_jax_lowered_and_compiled_gives_what_jax_gives():
    def step(state, row):
        state = jax.lax.cond(row.sum() > 0, lambda s: jnp.tanh(s @ s), lambda s: s.T * 2, state)
        return state, state.sum(0)

    @jax.jit
    def program(x, w):
        state, sums = jax.lax.scan(step, w, x)
        narrow = x.astype(jnp.bfloat16) @ w.astype(jnp.bfloat16) * 3
        return state, jnp.sort(sums.T, 0).ravel(), jnp.linalg.inv(w), narrow.astype(jnp.float32)

    chance = np.random.default_rng(0)
    x, w = chance.normal(size=(5, 4)).astype("f"), chance.normal(size=(4, 4)).astype("f")
    lowered = program.lower(x, w)
    for source in (lowered, lowered.compile().as_text()):
        for found, expected in zip(run(source, x, w), program(x, w), strict=True):
            assert_allclose(found, expected, rtol=1e-6)


def test_scheduling_a_module_changes_no_rounding():
    f = jax.jit(lambda x: (x.astype(jnp.bfloat16) * 3).astype(jnp.float32) + x)
    module = hloscope.load(f.lower(X))
    hloscope.passes.schedule(module)
    assert_array_equal(run(module, X / 7), f(X / 7))


def test_a_sharded_program_runs_whole_until_it_is_partitioned():
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:4], "i"), jax.P("i"))
    total = jax.jit(
        lambda x: jax.lax.with_sharding_constraint(x * 2, rows).sum(), in_shardings=rows
    )
    assert run(total.lower(X), X, device=jax.devices()[2]) == 20
    with pytest.raises(HloError, match="needs 4 devices"):
        run(total.lower(X).compile(), X[:1])


def test_a_shard_map_runs_only_if_it_has_one_device():
    def lowered(devices):
        mesh = jax.sharding.Mesh(jax.devices()[:devices], "i")
        shards = jax.shard_map(
            lambda x: x - x.min(), mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i")
        )
        return jax.jit(shards).lower(X)

    assert_array_equal(run(lowered(1), X), X - 1)
    with pytest.raises(HloError, match="needs 2 devices"):
        run(lowered(2), X)


def test_what_a_compiler_adds_changes_no_value():
    text = entry(
        "x = f32[4]{0:T(256)} parameter(0), sharding={replicated}",
        "s = (f32[4]{0:S(1)}, f32[4], u32[]) copy-start(x)",
        "c = f32[4]{0:S(1)} copy-done(s)",
        "a = ((f32[4]), f32[4], u32[]) async-start(c), calls=wrapped",
        "u = ((f32[4]), f32[4], u32[]) async-update(a)",
        "n = f32[4] async-done(u)",
        "r = f32[4] all-reduce-start(n), to_apply=sum",
        "d = f32[4] all-reduce-done(r)",
        'm = f32[4] domain(d), domain={kind="sharding", entry={replicated}, exit={replicated}}',
        "t = token[] after-all()",
        "k = f32[4] add-dependency(m, t)",
        "h = bf16[4] copy(k)",
        'ROOT f = f32[4] fusion(h, x), kind=kCustom, calls=fused, backend_config={"kind":"gpu"}',
        header=", is_scheduled=true",
        before=ADD
        + "\nwrapped { p = f32[4] parameter(0)\n ROOT q = f32[4] negate(p) }"
        + "\nfused { v = bf16[4] parameter(0)\n w = f32[4] parameter(1)\n"
        + "ROOT z = f32[4] multiply(v, w) }",
    )
    x = X + np.float32(0.001)
    assert_array_equal(run(text, x), -X * x)


def offsets(shape):
    """Where each element lies in memory, by XLA's definition of a layout and its tiles."""
    found = np.zeros(shape.dimensions, int)
    order = shape.layout.minor_to_major[::-1]
    for index in np.ndindex(*shape.dimensions):
        place = [(index[axis], shape.dimensions[axis]) for axis in order]
        for tile in shape.layout.tiles:
            outer, inner = place[: -len(tile)], list(zip(place[-len(tile) :], tile, strict=True))
            place = outer + [(i // t, -(-n // t)) for (i, n), t in inner]
            place += [(i % t, t) for (i, _), t in inner]
        found[index] = np.ravel_multi_index(*zip(*place, strict=True))
    return found


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("s32[2,3]{1,0}", "s32[3,2]{0,1}"),
        ("s32[2,3]{0,1}", "s32[6]{0}"),
        ("s32[2,3,4]{1,0,2}", "s32[6,2,2]{0,2,1}"),
        ("s32[4,4]{1,0:T(2,2)}", "s32[16]{0}"),
        ("s32[3,5]{1,0:T(2,4)}", "s32[5,1,3]{0,2,1:T(2,4)}"),
        ("s32[2,4,4]{2,1,0}", "s32[8,4]{1,0:T(4,2)(2,1)}"),
    ],
)
def test_a_bitcast_reads_memory(source, target):
    before, after = hloscope.parse_shape(source), hloscope.parse_shape(target)
    x = np.arange(1, before.element_count + 1, dtype=np.int32).reshape(before.dimensions)
    memory = np.zeros(100, np.int32)
    memory[offsets(before)] = x
    text = entry(f"x = {source} parameter(0)", f"ROOT y = {target} bitcast(x)")
    assert_array_equal(run(text, x), memory[offsets(after)])


@pytest.mark.parametrize(("kind", "size"), [("s32", 4), ("u8", 16), ("u64", 2)])
def test_a_bitcast_may_change_the_type(kind, size):
    text = entry("x = f32[2,2]{0,1} parameter(0)", f"ROOT y = {kind}[{size}] bitcast(x)")
    assert_array_equal(run(text, X.reshape(2, 2)), X[[0, 2, 1, 3]].view(dtype_of(kind)))


def test_a_total_order_is_kept():
    text = entry(
        "x = f32[2] parameter(0)",
        "y = f32[2] parameter(1)",
        "ROOT c = pred[2] compare(x, y), direction=LT, order=TOTAL",
    )
    assert run(text, [-0.0, 1.0], [0.0, np.nan]).tolist() == [True, True]


def test_calls_may_nest_deeper_than_pythons_stack():
    callees = ["c0 { ROOT p0 = f32[4] parameter(0) }"] + [
        f"c{n} {{ p{n} = f32[4] parameter(0)\n ROOT r{n} = f32[4] call(p{n}), to_apply=c{n - 1} }}"
        for n in range(1, 2000)
    ]
    lines = ["x = f32[4] parameter(0)", "ROOT y = f32[4] call(x), to_apply=c1999"]
    assert_array_equal(run(entry(*lines, before="\n".join(callees)), X), X)
