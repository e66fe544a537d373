"""`forbid` with the target of a custom call, and the budget on allocated bytes."""

import jax
import pytest
from support.samples import EXAMPLE, hloscope_command

import hloscope
from hloscope import HloError, HloWarning

TARGETS = [
    "__cublas$gemm",
    "xla_python_cpu_callback",
    "xla_ffi_python_cpu_callback",
    "tpu_custom_call",
    "lapack_sgetrf_ffi",
    "TopK",
    "MoveToHost",
    "xla.gpu.triton",
]


def calling(target):
    return hloscope.loads(f"""HloModule m, is_scheduled=true
        ENTRY main {{
          x = f32[4] parameter(0)
          ROOT y = f32[4] custom-call(x), custom_call_target="{target}",
            metadata={{source_file="f.py" source_line=3}}
        }}""")


def rule(module, **limit):
    (found,) = hloscope.check(module, **limit).rules
    return found


@pytest.mark.parametrize("target", [*TARGETS, "Sharding"])
def test_a_target_is_named_bare(target):
    broken = rule(calling(target), forbid=target)
    assert (broken.outcome, broken.message) == ("broken", "found 1: %y")
    assert list(map(str, broken.sources)) == ["f.py:3"]
    passed = rule(calling("my_kernel"), forbid=target)
    assert (passed.outcome, passed.message) == ("passed", "found none among the calls of my_kernel")


@pytest.mark.parametrize(
    ("name", "target", "outcome"),
    [
        ("*callback", "xla_ffi_python_gpu_callback", "broken"),
        ("*callback", "callbacks", "passed"),
        ("host_callback", "xla_python_cpu_callback", "broken"),
        ("__cublas", "__cublas$gemm", "broken"),
        ("__cudnn$conv", "__cudnn$convForward", "passed"),
        ("custom-call:sort", "sort", "broken"),
        ("sort", "sort", "passed"),
        ("custom-call:Cholesky", "Cholesky", "broken"),
        ("custom-call:foo", "bar", "passed"),
        ("custom-call:a[0]", "a[0]", "broken"),
        ("mykernel", "mykernel", "broken"),
    ],
)
def test_other_spellings(name, target, outcome):
    assert rule(calling(target), forbid=name).outcome == outcome


@pytest.mark.parametrize(
    "name",
    [
        "cpoy",
        "psum",
        "all_gahter",
        "AllGather",
        "all gather",
        "SORT",
        "all-*",
        "*all_gather*",
        "stablehlo.all_gather",
        "%dot",
        "custom-call:",
        "",
    ],
)
def test_what_may_be_a_misspelt_opcode_is_refused(name):
    with pytest.raises(HloError, match=r"is not an opcode.*custom-call:TARGET"):
        hloscope.check(calling("my_kernel"), forbid=name)


def test_an_asynchronous_call_counts_once():
    module = hloscope.loads("""HloModule m, is_scheduled=true
        ENTRY main {
          x = f32[4] parameter(0)
          start = ((f32[4]), f32[4], s32[]) custom-call-start(x), custom_call_target="my_kernel"
          ROOT done = f32[4] custom-call-done(start)
        }""")
    assert rule(module, forbid="my_kernel").message.startswith("found 1: ")


def test_allocated_bytes_have_a_budget_of_their_own():
    report = hloscope.memory(EXAMPLE)
    peak, allocated = report.peak_bytes, report.allocated_bytes
    assert peak < allocated
    assert rule(EXAMPLE, max_allocated=allocated).outcome == "passed"
    assert rule(EXAMPLE, max_peak=allocated).outcome == "passed"
    with pytest.warns(HloWarning, match="XLA allocates .*, 1 B over; --max-allocated"):
        assert rule(EXAMPLE, max_peak=allocated - 1).outcome == "passed"
    assert hloscope.check(EXAMPLE, max_peak=peak, max_allocated=allocated).ok
    result = hloscope_command("check", EXAMPLE, "--max-allocated", allocated - 1)
    assert (result.exit_code, "1 B over" in result.stdout) == (1, True)


def test_allocated_bytes_are_not_guessed():
    with pytest.warns(HloWarning, match="buffer assignment"):
        assert rule(calling("my_kernel"), max_allocated="1GiB").outcome == "undecided"


def test_a_callback_is_known_by_the_name_that_jax_has_for_it():
    module = jax.jit(lambda x: jax.pure_callback(abs, x, x)).lower(1.0).compile()
    assert rule(module, forbid="pure_callback").outcome == "broken"
    assert rule(module, forbid="io_callback").outcome == "passed"
