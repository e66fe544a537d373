"""What is worked out for one instruction must be reused only where it holds."""

import hloscope

REDUCERS = """
add { a = f32[] parameter(0)  b = f32[] parameter(1)  s = f32[] add(a, b) }
slow { c = f32[] parameter(0)  d = f32[] parameter(1)  e = f32[] add(c, d)  t = f32[] tanh(e) }
integers { i = s32[] parameter(0)  j = s32[] parameter(1)  k = s32[] add(i, j) }
"""


def module_of(*lines, computations=REDUCERS):
    entry = ["x = f32[8] parameter(0)", "zero = f32[] constant(0)", *lines]
    return hloscope.loads("\n".join([computations, "ENTRY main {", *entry, "}"]))


def reduce(name, reducer):
    return f"{name} = f32[] reduce(x, zero), dimensions={{0}}, to_apply={reducer}"


def test_the_verifier_tells_apart_operands_and_callees():
    module = module_of(
        "few = f32[4] constant({1, 2, 3, 4})",
        "good = f32[8] add(x, x)",
        "short = f32[8] add(x, few)",
        "short_again = f32[8] add(x, few)",
        reduce("sum", "add"),
        reduce("mixed", "integers"),
    )
    found = [each.instruction for each in hloscope.problems(module)]
    assert found == ["short", "short_again", "mixed"]


def test_each_fusion_is_looked_into_though_they_look_alike():
    bodies = """
    clean { p = f32[8] parameter(0)  n = f32[8] negate(p) }
    littered { q = f32[8] parameter(0)  unused = f32[8] sine(q)  ROOT m = f32[8] negate(q) }
    """
    fusions = [f"f_{c} = f32[8] fusion(x), kind=kLoop, calls={c}" for c in ("clean", "littered")]
    module = module_of(*fusions, computations=bodies)
    assert [each.instruction for each in hloscope.problems(module)] == ["unused"]


def test_a_cost_depends_on_the_callee_and_on_being_fused():
    body = "fused { p = f32[8] parameter(0)  inside = f32[8] negate(p) }"
    module = module_of(
        "f = f32[8] fusion(x), kind=kLoop, calls=fused",
        "outside = f32[8] negate(x)",
        reduce("sum", "add"),
        reduce("bent", "slow"),
        computations=REDUCERS + body,
    )
    costs = hloscope.CostAnalysis(module)
    inside, outside, plain, bent = (
        costs.of(module.instruction(name)) for name in ("inside", "outside", "sum", "bent")
    )
    assert (inside.bytes_accessed, outside.bytes_accessed) == (0, 64)
    assert (plain.transcendentals, bent.transcendentals) == (0, 7)


def test_each_uncountable_instruction_is_listed():
    module = module_of("u = f32[?] parameter(1)", "v = f32[?] negate(u)", "w = f32[?] negate(u)")
    assert [each.name for each in hloscope.CostAnalysis(module).uncounted] == ["v", "w"]


def test_xla_sizes_a_packed_constant_otherwise_than_another_operand():
    module = module_of(
        "k = s4[2]{0:E(4)} constant({1, 2})",
        "first = s4[2]{0:E(4)} negate(k)",
        "second = s4[2]{0:E(4)} negate(first)",
    )
    costs = hloscope.CostAnalysis(module, rules="xla")
    sizes = [costs.of(module.instruction(name)).bytes_accessed for name in ("first", "second")]
    assert sizes == [3, 2]
