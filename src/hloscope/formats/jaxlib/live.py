"""Reads modules from the objects of a running JAX or TensorFlow program.

Objects are known by their methods, so neither framework is imported here. They are
read through protos, which have the constants and stack frames that text may lack.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from hloscope.errors import HloError
from hloscope.formats.jaxlib.bridge import set_device_counts, stablehlo_to_module
from hloscope.formats.proto.reader import platform_named, proto_companions, read_proto
from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.origin import FINAL_STAGE, FIRST_STAGE, Companion, JitCall, Origin
from hloscope.wording import printable

_WRAPPED_STAGES = ("compiled", "lowered", "traced")
_DEEPEST_WRAPPING = 4


def read_live(obj: object, *, strict: bool = False) -> Module | None:
    """Return the module of a live object, or `None` if it is not of a kind that has one."""
    obj = _unwrapped(obj)
    read = _reader(obj)
    if read is None:
        return None
    try:
        return read(obj, strict)
    except (RuntimeError, ValueError, TypeError, AttributeError) as error:
        cause = str(error).strip().partition("\n")[0]
        message = f"cannot get HLO out of this {type(obj).__name__}: {cause}"
        raise HloError(printable(message)) from error


def _unwrapped(obj: object) -> object:
    """Return the stage of JAX's that a library's wrapper holds, as Equinox's and Flax's do."""
    inner = obj
    for _ in range(_DEEPEST_WRAPPING):
        held = (getattr(inner, name, None) for name in _WRAPPED_STAGES)
        inner = next((each for each in held if each is not None), None)
        if _reader(inner) in (_compiled, _lowered, _traced):
            obj = inner
    return obj


def _reader(obj: Any) -> Callable[[Any, bool], Module] | None:
    if getattr(obj, "__name__", None) == "compiler_ir_generator":
        return _tensorflow_function
    for methods, read in _READERS:
        if all(hasattr(type(obj), method) for method in methods.split()):
            return read
    return None


def _compiled(compiled: Any, strict: bool) -> Module:
    module = _executable(compiled.runtime_executable(), strict, _device_of(compiled))
    unchecked.set_origin(module, replace(module.origin, call=_call_of(compiled, module)))
    return module


def _call_of(stage: Any, module: Module) -> JitCall | None:
    """Return what a `Lowered` or a `Compiled` passes to its module, if that can be told.

    JAX has no public way to ask. Its numbers count the constants and then the arguments.
    """
    holder = getattr(stage, "_lowering", None)
    kept = getattr(holder, "compile_args", {}).get("kept_var_idx")
    if holder is None:
        holder = getattr(stage, "_params", None)
        kept = getattr(getattr(holder, "executable", None), "_kept_var_idx", None)
    if kept is None or len(kept) != module.entry.parameter_count:
        return None
    constants = getattr(holder, "const_args", ())
    return JitCall(
        tuple(each.name for each in module.entry.parameters),
        tuple(each for number, each in enumerate(constants) if number in kept),
        tuple(len(constants) + number in kept for number in range(stage.in_tree.num_leaves)),
    )


def _device_of(compiled: Any) -> Any:
    """Return a device that holds an argument or a result, if the shardings name any."""
    with suppress(RuntimeError, ValueError, TypeError, AttributeError):
        for side in ("out", "in"):
            tree, shardings = (getattr(compiled, side + end) for end in ("_tree", "put_shardings"))
            for sharding in filter(None, tree.flatten_up_to(shardings)):
                return min(sharding.device_set, key=lambda device: device.id)
    return None


def _executable(executable: Any, strict: bool, device: Any = None) -> Module:
    """Read an executable. One that was built for absent hardware has no `client`."""
    modules = executable.hlo_modules()
    if len(modules) != 1:
        raise HloError(f"this executable has {len(modules)} modules; load one of its hlo_modules()")
    data = modules[0].as_serialized_hlo_module_proto()
    module = read_proto(data, strict=strict)
    platform = platform_named(getattr(getattr(executable, "client", device), "platform", ""))
    companions = proto_companions(module, data, _assignment(executable))
    if kind := getattr(device, "device_kind", ""):
        companions[Companion.DEVICE_KIND] = partial(bytes, kind.encode())
    unchecked.set_origin(module, Origin(None, FINAL_STAGE, platform, module.revision, companions))
    return module


def _assignment(executable: Any) -> bytes:
    """Return the serialized buffer assignment, which not every backend or version offers."""
    try:
        return bytes(executable.get_compiled_memory_stats().serialized_buffer_assignment_proto)
    except (RuntimeError, AttributeError):
        return b""


def _traced(traced: Any, strict: bool) -> Module:
    return _lowered(traced.lower(), strict)


def _lowered(lowered: Any, strict: bool) -> Module:
    module = _computation(lowered.compiler_ir("hlo"), strict)
    set_device_counts(module, _attributes_text(lowered.compiler_ir("stablehlo")))
    # JAX has no public way to ask a lowering for its platform. Without one, it stays unknown.
    platforms: Any = getattr(getattr(lowered, "_lowering", None), "_platforms", None) or ()
    platform = platform_named(platforms[0]) if len(platforms) == 1 else None
    call = _call_of(lowered, module)
    unchecked.set_origin(module, Origin(None, FIRST_STAGE, platform, module.revision, call=call))
    return module


def _computation(computation: Any, strict: bool) -> Module:
    """Read an `XlaComputation` by way of an `HloModule`, which has the names of JAX's own text."""
    return _hlo_module(computation.as_hlo_module(), strict)


def _hlo_module(hlo_module: Any, strict: bool) -> Module:
    return read_proto(hlo_module.as_serialized_hlo_module_proto(), strict=strict)


def _exported(exported: Any, strict: bool) -> Module:
    return stablehlo_to_module(exported.mlir_module())


def _mlir_module(mlir_module: Any, strict: bool) -> Module:
    bytecode = io.BytesIO()
    mlir_module.operation.write_bytecode(bytecode)
    module = stablehlo_to_module(bytecode.getvalue())
    set_device_counts(module, _attributes_text(mlir_module))
    unchecked.set_origin(module, Origin(revision=module.revision))
    return module


def _attributes_text(mlir_module: Any) -> str:
    attributes = mlir_module.operation.attributes
    names = ("mhlo.num_partitions", "mhlo.num_replicas")
    return ", ".join([f"{name} = {attributes[name]}" for name in names if name in attributes])


def _message(message: Any, strict: bool) -> Module:
    return read_proto(message.SerializeToString(), strict=strict)


def _tensorflow_function(compiler_ir: Any, strict: bool) -> Module:
    """Read what `experimental_get_compiler_ir(*args)` returns, at its optimized stage."""
    module = read_proto(compiler_ir(stage="optimized_hlo_proto_serialized"), strict=strict)
    unchecked.set_origin(module, replace(module.origin, stage=FINAL_STAGE))
    return module


_READERS: tuple[tuple[str, Callable[[Any, bool], Module]], ...] = (
    ("runtime_executable", _compiled),
    ("hlo_modules", _executable),
    ("compiler_ir", _lowered),
    ("lower jaxpr", _traced),
    ("as_hlo_module", _computation),
    ("as_serialized_hlo_module_proto", _hlo_module),
    ("mlir_module", _exported),
    ("operation context", _mlir_module),
    ("SerializeToString", _message),
)
