"""What the frameworks' metadata says about arguments."""

import pytest

import hloscope
from hloscope.analysis.arguments import argument_text, framework_of, is_captured
from hloscope.frameworks import Code, Framework, whose_code


def module_with(names, op_names, root="", module="jit_f"):
    parameters = "\n".join(
        f'{name} = f32[8] parameter({n}), metadata={{op_name="{op_name}"}}'
        for n, (name, op_name) in enumerate(zip(names, op_names, strict=True))
    )
    result = f"ROOT y = f32[8] add({names[0]}, {names[-1]}), metadata={{{root}}}"
    return hloscope.loads(f"HloModule {module}\nENTRY main {{\n{parameters}\n{result}\n}}")


def arguments(module):
    return [hloscope.Position(each) for each in module.entry.parameters]


@pytest.mark.parametrize(
    ("names", "op_names", "root", "expected"),
    [
        (["Arg_0.1", "x.1"], ["", "x"], "", [True, False]),
        (["param.1", "param.2"], ["", "x"], "", [True, False]),
        (["Arg_0.1", "x.1"], ["", ""], "", [True, False]),
        # What jax.linearize(jax.jit(f)) compiles in JAX 0.6
        (["Arg_0.1", "Arg_1.2"], ["", "x"], 'op_name="jit(f)/jit(main)/add"', [False, False]),
        # What jax.grad(jax.jit(f)) compiles, though f closes over nothing
        (["Arg_0.1", "Arg_1.1"], ["", ""], 'op_name="jit(f)/add" stack_frame_id=1', [False, False]),
        (["Arg_0.1", "Arg_1.2"], ["", ""], "", [False, False]),
        (["param.1", "param.2"], ["", ""], "", [False, False]),
    ],
)
def test_captured_arrays(names, op_names, root, expected):
    assert list(map(is_captured, arguments(module_with(names, op_names, root)))) == expected


def test_pytorch_names_no_argument():
    module = module_with(["p0.1", "p1.2"], ["xla__device_data", "Net/xla__device_data"], "", "m")
    assert list(map(argument_text, arguments(module))) == ["%p0.1", "%p1.2"]
    assert framework_of(hloscope.Analyses(module)) is Framework.PYTORCH


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("/opt/pytorch/torch/functional.py", Code.FRAMEWORK),
        ("/src/pytorch/torch/distributed/fsdp/api.py", Code.FRAMEWORK),
        ("torch_xla/torch_xla.py", Code.FRAMEWORK),
        ("/src/xla/torch_xla/experimental/scan.py", Code.FRAMEWORK),
        ("<eval_with_key>.3", Code.FRAMEWORK),
        ("/home/me/torch/train.py", Code.OWN),
    ],
)
def test_pytorchs_files_are_not_the_users(file, expected):
    assert whose_code(file) is expected
