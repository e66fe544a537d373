import pytest

from hloscope.analysis.target import Target
from hloscope.analysis.values.gpu_sharing import GpuSharing
from hloscope.formats.text.parser import parse_module

ADD = "add { a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b) }"
SQUARE, ROW = "f32[4,4]", "f32[1,4]"
PARAMETERS = f"p = {SQUARE} parameter(0)\n i = s32[] parameter(1)\n j = s32[] parameter(2)"
ROWS = "z = f32[] constant(0)\n r = f32[4] reduce(p, z), dimensions={1}, to_apply=add"
SLICE = f"s = {ROW} dynamic-slice(p, i, i), dynamic_slice_sizes={{1,4}}\n n = {ROW} negate(s)"


def module_with(user, body=""):
    callee = f"body {{ {PARAMETERS}\n {body} }}" if body else ""
    entry = f"x = {SQUARE} parameter(0)\n y = {SQUARE} parameter(1)\n k = s32[] parameter(2)"
    return parse_module(f"{ADD}\n{callee}\nENTRY main {{ {entry}\n ROOT user = {user} }}")


def may_alias(module, index=()):
    return GpuSharing().may_alias(module.instruction("x"), module.instruction("user"), index)


@pytest.mark.parametrize(
    ("shape", "body", "expected"),
    [
        ("s32[16]", "b = f32[16] bitcast(p)\n ROOT r = s32[16] convert(b)", True),
        ("bf16[4,4]", "ROOT r = bf16[4,4] convert(p)", False),
        (SQUARE, f"ROOT r = {SQUARE} transpose(p), dimensions={{1,0}}", False),
        (SQUARE, f"ROOT r = {SQUARE} copy(p)", False),
        (SQUARE, f"ROOT r = {SQUARE} iota(), iota_dimension=0", False),
        (SQUARE, f"{SLICE}\n ROOT r = {SQUARE} dynamic-update-slice(p, n, i, i)", True),
        (SQUARE, f"{SLICE}\n ROOT r = {SQUARE} dynamic-update-slice(p, n, j, i)", False),
    ],
)
def test_a_fusion_overwrites_what_it_reads_in_step(shape, body, expected):
    module = module_with(f"{shape} fusion(x, k, k), kind=kLoop, calls=body", body)
    assert may_alias(module) is expected


@pytest.mark.parametrize(("kind", "expected"), [("kInput", True), ("kLoop", False)])
def test_only_the_reduction_emitter_reduces_before_it_writes(kind, expected):
    shape = f"(f32[4], {SQUARE})"
    body = f"{ROWS}\n e = {SQUARE} exponential(p)\n ROOT t = {shape} tuple(r, e)"
    module = module_with(f"{shape} fusion(x, k, k), kind={kind}, calls=body", body)
    assert may_alias(module, (1,)) is expected


@pytest.mark.parametrize(("other", "expected"), [("negate", True), ("copy", False)])
def test_another_result_must_not_be_transposed(other, expected):
    shape = f"({SQUARE}, {SQUARE})"
    body = f"""y0 = {SQUARE} iota(), iota_dimension=0\n o = {SQUARE} {other}(y0)
        e = {SQUARE} exponential(p)\n s = {SQUARE} add(p, o)\n ROOT t = {shape} tuple(e, s)"""
    module = module_with(f"{shape} fusion(x, k, k), kind=kInput, calls=body", body)
    assert may_alias(module, (0,)) is expected


@pytest.mark.parametrize(
    ("operands", "beta", "index", "expected"),
    [
        ("y, y, x", "1", 0, True),
        ("y, y, x", "0.5", 0, True),
        ("y, y, x", "0", 0, False),
        ("y, y, x", "1", 1, False),
        ("x, y, x", "1", 0, False),
    ],
)
def test_a_product_may_accumulate_into_its_bias(operands, beta, index, expected):
    call = f'custom-call({operands}), custom_call_target="__cublas$lt$matmul"'
    module = module_with(f'({SQUARE}, s8[64]) {call}, backend_config={{"beta":{beta},"x":1}}')
    assert Target(module).platform == "gpu"
    assert may_alias(module, (index,)) is expected


def test_other_instructions():
    assert may_alias(module_with(f"{SQUARE} all-reduce(x), to_apply=add")) is True
    plain = module_with(f"{SQUARE} negate(x)")
    assert may_alias(plain) is None
    assert Target(plain).platform is None
