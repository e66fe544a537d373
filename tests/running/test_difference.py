import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support.programs import arguments, program

import hloscope
from hloscope import HloError, passes
from hloscope.ir.walks import all_instructions
from hloscope.jax import first_difference
from hloscope.jax.arrays import dtype_of
from hloscope.jax.running import Program
from hloscope.jax.search import scanning

X = np.float32([0, 0.5, 1, 2])
QUICKLY = {"xla_backend_optimization_level": 0}


def lowered(function, *arrays):
    return hloscope.load(jax.jit(function).lower(*arrays))


def compare(first, second, *arrays, **options):
    modules = lowered(first, *arrays), lowered(second, *arrays)
    return first_difference(*modules, *arrays, compiler_options=QUICKLY, **options)


def swap(opcode, other):
    def rewrite(module):
        for old in [each for each in all_instructions(module) if each.opcode == opcode]:
            old.parent.replace(old, old.parent.add(other, old.shape, old.operands))

    return rewrite


def test_the_instruction_that_a_pass_got_wrong():
    module = lowered(lambda x: jnp.exp(jnp.sin(jnp.tanh(x)) + x), X)
    text = hloscope.dumps(module)
    found = first_difference(module, swap("sine", "tan"), X)
    old = module.instruction(found.instruction)
    assert (old.opcode, found.other.opcode, found.index, found.count) == ("sine", "tan", (1,), 3)
    assert (found.source.file, found.source.line) == (__file__, old.source.line)
    given = np.tanh(X[1])
    values = [found.value, found.other.value, found.operands[0].value]
    assert values == pytest.approx([np.sin(given), np.tan(given), given])
    assert (found.reaches_result, found.notes) == (True, ())
    assert pickle.loads(pickle.dumps(found)) == found
    assert f"In the second run %{found.other.instruction}[1] is 0.498" in str(found)
    assert hloscope.dumps(module) == text


def test_a_changed_constant_is_blamed_on_what_uses_it():
    found = compare(lambda x: jnp.sin(x * 2), lambda x: jnp.sin(x * 3), X)
    assert (found.opcode, found.operands[1].value, found.other.operands[1].value) == (
        "multiply",
        2,
        3,
    )


def test_data_that_is_moved_another_way():
    found = compare(lambda x: jnp.sin(x[:2]), lambda x: jnp.sin(x[1:3]), X)
    assert found.opcode == "slice"


def test_a_sound_rewrite_is_no_difference_and_hides_none():
    def first(x):
        return jnp.sin((x + x * x) + jnp.cos(x)) / 4

    def second(x, wave=jnp.sin):
        return wave((x * x + jnp.cos(x)) + x) * 0.25

    assert compare(first, second, X) is None
    assert compare(first, lambda x: second(x, jnp.tanh), X).opcode == "sine"


def test_an_unrolled_loop_is_no_difference():
    def loop(unroll):
        return lambda x: lax.fori_loop(0, 6, lambda _, c: jnp.sin(c), x, unroll=unroll)

    assert compare(loop(1), loop(2), X) is None


def test_a_loop_that_stops_earlier():
    def loop(limit):
        return lambda x: lax.while_loop(lambda c: c < limit, lambda c: c + 1, x)

    found = compare(loop(9), loop(6), X[0])
    assert (found.opcode, found.iterations, found.value) == ("compare", (6,), True)


@pytest.mark.parametrize("tape", [1 << 13, 1 << 8])
def test_the_first_iteration_of_nested_loops_although_the_results_agree(tape, monkeypatch):
    monkeypatch.setattr(scanning, "_TAPE_WORDS", tape)

    def f(table):
        def row(_, values):
            return lax.scan(lambda _, x: (abs(x) * 2, None), values[0], values)[0], None

        return lax.scan(row, np.zeros(4, "f"), table)[0]

    table = np.ones((50, 40, 4), np.float32)
    table[41, 3, 0] = table[37, 29, 2] = -1
    found = first_difference(lowered(f, table), swap("abs", "round-nearest-even"), table)
    assert (*found.iterations, *found.index) == tuple(np.argwhere(table < 0)[0])
    assert (found.value, found.other.value, found.reaches_result) == (1, -1, False)


def test_an_error_that_grows_is_found_when_it_passes_the_tolerance(monkeypatch):
    monkeypatch.setattr(scanning, "_TAPE_WORDS", 1 << 11)

    def grow(rate):
        return lambda x: lax.fori_loop(0, 10_000, lambda _, c: c * rate, x)

    rates = np.float32([1.001, 1.0010002])
    state, expected = np.float32([1, 1]), -1
    while abs(float(state[1]) - float(state[0])) <= 1e-3 * float(state[0]):
        state, expected = state * rates, expected + 1
    found = compare(grow(rates[0]), grow(rates[1]), X[2], rtol=1e-3)
    assert (found.iterations, found.value, found.other.value) == ((expected,), *state)


@pytest.mark.parametrize("kind", ["s4", "f4e2m1fn", "bf16", "f64", "c128"])
def test_each_type_is_recorded_exactly(kind):
    text = f"""
    branch {{ p = {kind}[2] parameter(0)\n ROOT y = {kind}[2] add(p, p) }}
    ENTRY main {{
      x = {kind}[2] parameter(0)
      i = s32[] parameter(1)
      ROOT c = {kind}[2] conditional(i, x), branch_computations={{branch}}
    }}"""
    x = np.array([0, 1 + 2j if kind[0] == "c" else 1], dtype_of(kind))
    found = first_difference(text, swap("add", "multiply"), x, 0, rtol=0)
    number = x.tolist()[1]
    assert (found.instruction, found.index) == ("y", (1,))
    assert (found.value, found.other.value) == (number * 2, number**2)


def test_tolerances():
    def scaled(factor, **options):
        return compare(lambda x: x * 1e-9, lambda x: x * (1e-9 * factor), X, **options)

    assert scaled(1 + 1e-6) is None
    assert scaled(1 + 1e-6, rtol=0).opcode == "multiply"
    assert scaled(2).opcode == "multiply"
    assert scaled(2, atol=1e-8) is None
    assert compare(lambda x: jnp.log(x - 1), lambda x: jnp.log(x + -1), X, rtol=0) is None
    assert compare(lambda x: 1 / x, lambda x: 1 / (x + 1e-30), X, rtol=0.1).value == np.inf


def test_two_sets_of_options():
    x = np.float32([np.nan, 1, 2, np.nan, 3, 4])
    module = lowered(lambda x: jnp.sin(jnp.maximum(x, x[::-1])), x)
    options = [{"xla_cpu_enable_fast_min_max": flag} for flag in (False, True)]
    found = first_difference(module, module, x, compiler_options=options)
    assert (found.opcode, np.isnan(found.value)) == ("maximum", True)
    assert found.other.value == np.fmax(x, x[::-1])[found.index]


def test_two_devices():
    module = lowered(jnp.sin, X)
    assert first_difference(module, module, X, device=jax.devices()[1:3]) is None


def test_what_was_wrongly_hoisted_out_of_a_loop():
    def inside(x):
        return lax.fori_loop(0, 5, lambda i, c: c * 2 + jnp.sin(jnp.maximum(x, i // 3)), x)

    def hoisted(x):
        wave = jnp.sin(jnp.maximum(x, x.min()))
        return lax.fori_loop(0, 5, lambda _, c: c * 2 + wave, x)

    found = compare(inside, hoisted, X)
    assert (found.opcode, found.iterations, found.index) == ("convert", (3,), ())
    assert (found.other.opcode, found.other.iterations) == ("reduce", ())


def test_it_says_when_the_difference_is_older_than_what_could_be_paired():
    found = compare(lambda x: jnp.sin(jnp.cos(x)), lambda x: jnp.sin(x), X)
    assert found.opcode == "sine"
    assert "no operand equal to %cos" in str(found)


def test_results_in_another_order_say_that_no_instruction_is_to_blame():
    found = compare(lambda x, y: (x, y), lambda x, y: (y, x), X, X + 1)
    assert (found.value, found.other.value) == (0, 1)
    assert "where the difference comes out" in str(found)


def test_it_says_when_watching_makes_the_difference_go_away(monkeypatch):
    results = iter([[X], [X + 1]])
    monkeypatch.setattr(Program, "results", lambda *_: next(results))
    found = compare(lambda x: jnp.sin(x) + 1, lambda x: jnp.sin(x) + 1, X)
    assert (found.opcode, found.value, found.other.value) == ("add", 0, 1)
    assert "With their values watched, the two runs agree" in str(found)


def test_a_module_agrees_with_its_compiled_form():
    def f(x):
        return lax.scan(lambda c, row: (jnp.tanh(c.T @ x + row), c.sum(0)), x, x)

    x = np.float32(np.random.default_rng(0).normal(size=(3, 3)))
    assert first_difference(lowered(f, x), jax.jit(f).lower(x).compile(), x) is None


def test_the_passes_make_no_difference():
    def all_passes(module):
        passes.inline_calls(module)
        passes.remove_dead_loop_state(module)
        return passes.schedule(module)

    module = program(1)
    assert first_difference(module, all_passes, *arguments(module, 1)[0]) is None


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (lambda module: 3, {}, "a pass must return"),
        ("ENTRY e { ROOT x = f32[3] parameter(0) }", {}, r"same arrays.*\(f32\[3\]\) ->"),
        (passes.schedule, {"rtol": -1}, "rtol must be"),
        (passes.schedule, {"atol": "1"}, "atol must be"),
        (passes.schedule, {"device": ["cpu"]}, "a pair"),
        (X, {}, "cannot load"),
    ],
)
def test_bad_arguments(other, options, message):
    with pytest.raises(HloError, match=message):
        first_difference(lowered(jnp.sin, X), other, X, **options)
