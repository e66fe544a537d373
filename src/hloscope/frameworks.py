"""The conventions of JAX, TensorFlow, PyTorch/XLA and Shardy: what their names and paths mean.

HLO has no field for an argument's Python name or for the backward pass. The frameworks
write such things into op names, module names and attributes, and only this file knows how.
It works on text alone, so every layer can ask it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import Final

SHARDING_CONSTRAINT_TARGET: Final = "Sharding"
"""The target of the custom call that states the sharding of its one operand."""

SHARDY_SHARDING: Final = "xla.sdy.sharding"
"""The frontend attribute that holds a sharding in Shardy's notation."""

NO_SOURCE_FILE: Final = "-"
"""The file name in a stack frame that MLIR made up for StableHLO text without locations."""

SHARD_MAP_BODIES: Final = ("shmap_body", "xla.sdy.manual_computation_body")
"""What the name of a `shard_map`'s body contains."""

EQUINOX_ARGUMENTS: Final = "dynamic_nodonate"
"""The one pytree in which `eqx.filter_jit` passes all the arguments that it does not donate."""

CALLBACK_TARGET: Final = r"xla_(ffi_)?(partitioned_)?python_\w+_callback"
"""A pattern for the targets of the custom calls into Python, on a CPU or a GPU."""

_GSPMD_BOUNDARIES: Final = ("SPMDFullToShardShape", "SPMDShardToFullShape")
_ANNOTATION_TARGETS: Final = (SHARDING_CONSTRAINT_TARGET, *_GSPMD_BOUNDARIES)
_SHARDY_TARGET_PREFIX: Final = "xla.sdy."
_SHARD_MAP_BOUNDARIES: Final = ("xla.sdy.GlobalToLocalShape", "xla.sdy.LocalToGlobalShape")

_BACKWARD: Final = "transpose(jvp("
_RECOMPUTED: Final = "rematted_computation"
_TORCH_ARGUMENT: Final = "xla__device_data"
_TORCH_MODULES: Final = ("SyncTensorsGraph", "IrToHlo")
_TENSORFLOW_ARGUMENT: Final = "XLA_Args"
_NUMBERED_PARAMETER: Final = re.compile(r"Arg_\d+(?:\.\d+)?")

# A package's name alone is not enough: people keep their own scripts in a folder called jax.
_FRAMEWORK: Final = re.compile(
    r"""(?:^|/)(?:
        jax/(?:_src|experimental|example_libraries|interpreters|lax|nn|numpy|scipy)/ | jaxlib/
      | flax/(?:core|linen|nnx|training)/ | (?:optax|haiku|chex|orbax)/(?:_src|contrib)/
      | optax/(?:losses|schedules|transforms|tree|tree_utils)/ | equinox/(?:_|nn/|internal/)
      | tensorflow/python/ | (?:tf_)?keras/src/ | absl/(?:app\.py|testing/) | _pytest/
      | torch/(?:_|(?:amp|ao|autograd|backends|compiler|cuda|distributed|distributions|export|fft
                     |func|fx|jit|linalg|masked|nested|nn|optim|signal|sparse|special|utils)/
                |(?:functional|library|overrides|random|serialization|storage)\.py)
      | torch_xla/(?:_|(?:amp|core|debug|distributed|experimental|utils)/
                    |(?:runtime|stablehlo|torch_xla)\.py)
      | (?:site|dist)-packages>?/(?:jax|flax|optax|haiku|equinox|tensorflow|keras|torch|torch_xla)/
      | (?:lib/python3[.0-9]*|Python3\d+/Lib)/(?!site-packages|dist-packages)
    ) | ^<(?:frozen\ |eval_with_key>)""",
    re.VERBOSE,
)
# The files of the frameworks that do a model's work, as opposed to transforming or calling it.
_LAYERS: Final = re.compile(
    r"""(?:^|/)(?:
        flax/(?:nnx/(?:nn/|helpers|training/)|training/
               |linen/(?!(?:module|transforms|partitioning|spmd|summary)\.py))
      | equinox/nn/ | optax/(?!_src/base\.py|transforms/_combining\.py|tree)
      | haiku/_src/(?!(?:base|layer_stack|lift|module|multi_transform|stateful|transform)\.py)
      | keras/src/(?:activations|losses|optimizers|layers/(?!layer\.py))
      | jax/(?:example_libraries|experimental/pallas/ops)/
      | torch/(?:nn/functional|nn/modules/(?!module\.py)|optim/(?!optimizer\.py)|autograd/__init__)
    )""",
    re.VERBOSE,
)
_ANONYMOUS_TAIL: Final = re.compile(r"(?:\.<\w+>)+$")
_PRIVATE_OR_ANONYMOUS: Final = re.compile(r"_(?!_)|<")
_LAYER_METHODS: Final = ("", "__call__", "call", "forward")
_INSTALLED: Final = re.compile(r"(?:site|dist)-packages>?/")
_TRANSFORMED_CALL: Final = re.compile(r"(?:\w+\()+([^()]+)\)+")
_OUTERMOST_CALL: Final = re.compile(r"(jit|pjit|pmap)\((\w+)\)/")
_REMAT_SUFFIX: Final = re.compile(r"\.remat(?:\d*|_((?:un)?compressed))(?=\.|$)")
_COMBINED: Final = re.compile(r"(?<![^/])\((.*)\)$", re.DOTALL)
_SCANS_UPDATE: Final = "while/body/jit(dynamic_update_index_in_dim)/dynamic_update_slice"
_CALLBACK_HANDLER: Final = re.compile(r'_xla_host_transfer_handler_name="(pjrt|tf)_rendezvous"')
_LOOP: Final = re.compile(r"\bwhile(?:_\d+)?\b")  # TensorFlow numbers its loops
_CHECKPOINTS: Final = {
    "flax/nnx/": "nnx.remat",
    "flax/linen/": "nn.remat",
    "equinox/": "eqx.filter_checkpoint",
    "haiku/": "hk.remat",
}
_PYTREE_ROOT: Final = re.compile(r"[^\[.{]*")
_PYTREE_STEP: Final = re.compile(r"\[[^\]]*\]|\.[^.\[]+")


class Framework(Enum):
    """What made a module, and so in whose terms to give advice."""

    JAX = auto()
    PYTORCH = auto()
    TENSORFLOW = auto()


def framework_of(module_name: str, argument_op_names: Iterable[str]) -> Framework:
    """Tell the framework by a module's name or its parameters' op names. The default is JAX."""
    if module_name.startswith(_TORCH_MODULES):
        return Framework.PYTORCH
    for op_name in argument_op_names:
        if op_name.endswith(_TORCH_ARGUMENT):
            return Framework.PYTORCH
        if op_name == _TENSORFLOW_ARGUMENT:
            return Framework.TENSORFLOW
    return Framework.JAX


class Code(IntEnum):
    """Whose code a file holds, from the nearest to the user to the farthest."""

    OWN = 0
    INSTALLED = 1
    FRAMEWORK = 2


@lru_cache(maxsize=4096)
def whose_code(file: str, own: tuple[str, ...] = ()) -> Code:
    """Tell whether a file is the user's, an installed package's, or part of a framework.

    The packages in `own` are the user's, wherever they are.
    """
    if any(is_in_package(file, package) for package in own):
        return Code.OWN
    path = file.replace("\\", "/")
    if not path or _FRAMEWORK.search(path):
        return Code.FRAMEWORK
    return Code.INSTALLED if _INSTALLED.search(path) else Code.OWN


def is_in_package(file: str, package: str) -> bool:
    """Whether a file is part of a package or a module, such as `flax.nnx`."""
    *outside, path = _INSTALLED.split(file.replace("\\", "/"))
    path, part = f"/{path.removesuffix('.py')}/", f"/{package.replace('.', '/')}/"
    return path.startswith(part) if outside else part in path


def named_function(function: str) -> str:
    """Return a function's name or, for a lambda or a comprehension, that of the one around it."""
    return _ANONYMOUS_TAIL.sub("", function)


def is_layer_call(function: str) -> bool:
    """Whether a function is the method that applies a layer."""
    return function.rpartition(".")[2] in _LAYER_METHODS


def short_name(function: str) -> str:
    """Return a function's name without those of the functions that it is defined in."""
    return function.rpartition("<locals>.")[2]


@lru_cache(maxsize=4096)
def layer_name(file: str, function: str) -> str | None:
    """Return what a framework's function is known as, or `None` if users need not know of it.

    Layers, losses and optimizers have names, but not their private helpers. A method that comes
    without its class takes its file's name, as in `linear.forward`.
    """
    path = file.replace("\\", "/")
    name = function.partition(".<locals>")[0]
    if not _LAYERS.search(path) or _PRIVATE_OR_ANONYMOUS.match(name.rpartition(".")[2]):
        return None
    stem = path.rpartition("/")[2].removesuffix(".py")
    return f"{stem}.{name or 'py'}" if name in _LAYER_METHODS else name


@lru_cache(maxsize=4096)
def function_and_file(source_file: str) -> tuple[str, str]:
    """Split PyTorch/XLA's `forward@model.py` in two. For other frameworks the function is empty."""
    function, _, file = source_file.partition("@")
    is_folder = "/" in function or "\\" in function
    return (function, file) if file and not is_folder else ("", source_file)


def argument_name(op_name: str) -> str | None:
    """Return the Python expression, such as `params['w']`, that a parameter's op name records.

    The answer is `None` for TensorFlow and PyTorch/XLA, which give all parameters one op name.
    """
    name = op_name.replace("\\'", "'")
    return None if name in ("", _TENSORFLOW_ARGUMENT) or name.endswith(_TORCH_ARGUMENT) else name


def is_jitted(module_name: str) -> bool:
    """Whether a module has the name that `jax.jit` gives."""
    return module_name.startswith("jit_")


def is_numbered_parameter(name: str) -> bool:
    """Whether a parameter has the name, such as `Arg_0.1`, that XLA gives to one with none."""
    return _NUMBERED_PARAMETER.fullmatch(name) is not None


def predates_captures(op_name: str) -> bool:
    """Whether an op name is from a JAX so old that a nameless argument can only be a residual."""
    return "/jit(main)/" in op_name


def tree_name(name: str) -> str:
    """Return the pytree that a leaf is part of: `params` for `params['w']`.

    A nameless argument, written as `%position`, is returned as it is.
    """
    match = None if name.startswith("%") else _PYTREE_ROOT.match(name)
    return match[0] if match and match[0] else name


def tree_steps(name: str) -> list[str]:
    """Return the steps from a pytree to a leaf: `['w']` and `[0]` for `params['w'][0]`."""
    return _PYTREE_STEP.findall(name)


@lru_cache(maxsize=256)
def combined_op_names(op_name: str) -> tuple[str, ...]:
    """Return the op names of the collectives that XLA combined as `scope/(a:b)`, or the one."""
    match = _COMBINED.search(op_name) if op_name.endswith(")") and ":" in op_name else None
    if match is None:
        return (op_name,)
    return tuple(op_name[: match.start()] + each for each in match[1].split(":"))


@lru_cache(maxsize=4096)
def scope_and_operation(op_name: str) -> tuple[str, str]:
    """Split an op name at its last slash: `jit(f)/layer` and `tanh` for `jit(f)/layer/tanh`."""
    # Merged instructions list several names, and old versions end a name in its parameters.
    path = combined_op_names(op_name)[0].partition(";")[0].partition("[")[0]
    scope, _, operation = path.rpartition("/")
    call = _TRANSFORMED_CALL.fullmatch(operation)  # such as jvp(relu), whose parts have no names
    return (path, call[1]) if call else (scope, operation)


def is_backward(op_name: str) -> bool:
    """Whether an op name or a scope is part of the backward pass."""
    return _BACKWARD in op_name


def is_named_by_jax(op_name: str) -> bool:
    """Whether an op name is one of JAX's, which say what is part of a gradient."""
    return op_name.startswith(("jit(", "pjit(", "pmap("))


def is_differentiated(op_name: str) -> bool:
    """Whether an op name lies inside `grad` or the like, in either pass."""
    return "jvp(" in op_name


def is_recomputed(op_name: str) -> bool:
    """Whether an op name is part of what a `checkpoint` computes again."""
    return _RECOMPUTED in op_name


def is_recomputed_per_trip(op_name: str) -> bool:
    """Whether an op name is part of a `checkpoint` that lies inside a differentiated loop."""
    backward = op_name.partition(_BACKWARD)[2]
    return is_in_loop(backward.rpartition(_RECOMPUTED)[0])


def is_forward(op_name: str) -> bool:
    """Whether an op name is in a gradient's forward pass, or in a checkpoint's repeat of it."""
    return is_recomputed(op_name) or (is_differentiated(op_name) and not is_backward(op_name))


def is_in_checkpoint(op_name: str) -> bool:
    """Whether an op name is part of the backward pass of a `checkpoint`, recomputing or not."""
    return "/checkpoint/" in op_name


def checkpoint_name(files: Iterable[str]) -> str:
    """Return `jax.checkpoint`, with its form for the modules of the first library among files."""
    paths = (file.replace("\\", "/") for file in files)
    own = next((name for p in paths for part, name in _CHECKPOINTS.items() if part in p), None)
    return "jax.checkpoint" if own is None else f"jax.checkpoint (for a module, {own})"


def is_cast(op_name: str) -> bool:
    """Whether an op name is that of `astype` or of a promotion."""
    return op_name.endswith("convert_element_type")


def is_convolution(op_name: str) -> bool:
    """Whether an op name is that of a convolution."""
    return "conv_general_dilated" in op_name


def works_row_by_row(op_name: str) -> bool:
    """Whether an op name is that of a search or a sort, which a backend may leave to a library."""
    return scope_and_operation(op_name)[1] in ("top_k", "approx_top_k", "sort")


def is_callback_target(target: str) -> bool:
    """Whether a custom call with this target calls into Python."""
    return re.fullmatch(CALLBACK_TARGET, target) is not None


def is_callback_transfer(frontend_attributes: str) -> bool:
    """Whether a TPU's transfer with these attributes serves a callback, and not other slices."""
    return _CALLBACK_HANDLER.search(frontend_attributes) is not None


def rematerialization(name: str) -> str | None:
    """Return what XLA's `HloRematerialization` made an instruction of this name do, if anything.

    That is "recomputed", "compressed" or "uncompressed".
    """
    suffixes = _REMAT_SUFFIX.findall(name) if ".remat" in name else []
    return (suffixes[-1] or "recomputed") if suffixes else None


def within(caller: str, op_name: str) -> str:
    """Return the whole op name of an instruction, given that of the call that reaches it.

    In a jitted function that another calls, op names start afresh until XLA inlines it.
    """
    is_whole = op_name.partition("/")[0] == caller.partition("/")[0]
    return op_name if is_whole or not caller else f"{caller}/{op_name}"


def is_in_loop(op_name: str) -> bool:
    """Whether an op name lies in a `scan` or a `while_loop`."""
    return _LOOP.search(op_name) is not None


def updates_in_loop(op_name: str) -> bool:
    """Whether an op name is that of a `dynamic_update_slice` in a loop, as `scan` stacks with."""
    return is_in_loop(op_name) and scope_and_operation(op_name)[1] == "dynamic_update_slice"


def is_scans_update(op_name: str) -> bool:
    """Whether an op name alone shows that a `scan` stacks a result here."""
    return is_differentiated(op_name) and op_name.endswith(_SCANS_UPDATE)


def stacks_gradients(op_name: str) -> bool:
    """Whether what a `scan` stacks under this op name are gradients of the arrays scanned over."""
    return is_backward(op_name) and not is_recomputed(op_name)


def is_sharding_constraint(op_name: str, name: str) -> bool:
    """Whether an instruction stands for `with_sharding_constraint`, by its op name or its name."""
    operation = op_name.partition("[")[0].rpartition("/")[2]
    return (operation or name).startswith("sharding_constraint")


def is_sharding_annotation(target: str) -> bool:
    """Whether a custom call with this target only tells the partitioner about shardings."""
    return target in _ANNOTATION_TARGETS or target.startswith(_SHARDY_TARGET_PREFIX)


def is_shard_map_boundary(target: str) -> bool:
    """Whether a custom call with this target turns whole arrays into Shardy's shards, or back."""
    return target in _SHARD_MAP_BOUNDARIES


def enters_or_leaves_shard_map(target: str) -> bool:
    """Whether a custom call with this target is a boundary of a `shard_map`, Shardy's or not."""
    return target in _GSPMD_BOUNDARIES or is_shard_map_boundary(target)


def shardy_reduction(op_type: str, op_name: str) -> str | None:
    """Return the reduction that Shardy noted in the metadata of an unreduced sharding, if any."""
    if op_type != "sdy::reduction_op":
        return None
    return op_name.lower() if op_name in ("MAX", "MIN") else "sum"


def shardy_splits(sharding: str) -> bool:
    """Whether a sharding in Shardy's notation names a mesh axis, and so cuts an array up."""
    return '{"' in sharding


def module_name(op_name: str) -> str:
    """Return the name that JAX gives the module of an op name: `jit_f` for `jit(f)/tanh`, or ""."""
    call = _OUTERMOST_CALL.match(op_name)
    return f"{call[1]}_{call[2]}" if call else ""
