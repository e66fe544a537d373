"""Compiles a module for one of JAX's devices, and runs it on NumPy arrays.

jaxlib compiles only StableHLO, so the module must be one that converts to it: it takes at least
one array, gives a tuple of arrays, and has none of the operations that a compiler adds.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

from hloscope.errors import HloError
from hloscope.formats.jaxlib import worker
from hloscope.formats.text.printer import print_module
from hloscope.ir.module import Module
from hloscope.ir.walks import distinct_instructions
from hloscope.wording import printable

_NOISE = re.compile(r"^(?:[A-Z_]+: |<unknown>:0: |-:\d+:\d+: |error: |loc\(.*?\): )+")
_LONGEST_CAUSE = 400


def require_jax() -> Any:
    """Import JAX and return it, or say how to install it."""
    needed = "running a module needs JAX 0.10.2 or later: pip install -U jax"
    try:
        jax = import_module("jax")  # first, since it quietens the logs of jaxlib
        import_module("jaxlib._hlo")
    except ImportError:
        raise HloError(needed) from None
    return jax


def find_device(device: object) -> Any:
    """Return a `jax.Device`, given one, the name of a platform, or `None` for JAX's default."""
    jax = require_jax()
    chosen = jax.config.jax_default_device if device is None else device
    if isinstance(chosen, jax.Device):
        return chosen
    if not isinstance(chosen, str | None):
        raise HloError(f"device must be a jax.Device or a platform such as 'cpu', not {device!r}")
    try:
        return jax.local_devices(backend=chosen)[0]
    except RuntimeError as error:
        raise HloError(f"JAX has no such device: {_cause(error)}") from None


class Executable:
    """A compiled module. Calling it with a list of arrays gives a list of read-only arrays."""

    def __init__(self, module: Module, device: Any, compiler_options: Mapping[str, object]) -> None:
        self._name = module.name
        self._kernels = {
            each.custom_call_target: each.name
            for each in distinct_instructions(module)
            if each.custom_call_target
        }
        self._device = device
        jaxlib = import_module("jaxlib._jax")
        options = jaxlib.CompileOptions()
        options.env_option_overrides = list(compiler_options.items())
        assignment = import_module("numpy").array([[device.id]])
        options.device_assignment = jaxlib.DeviceAssignment.create(assignment)
        _load_kernels(self._kernels)
        try:
            program = jaxlib.mlir.hlo_to_stablehlo(
                worker.from_hlo_text(print_module(module).encode())
            )
            self.loaded = device.client.compile_and_load(program, [device], options)
        except (RuntimeError, ValueError, TypeError) as error:
            raise self._refusal("compile", error) from None

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        """Run the module, and wait for its results."""
        jax, numpy = import_module("jax"), import_module("numpy")
        try:
            with jax.enable_x64(True):  # for this thread and this block only
                placed = [jax.device_put(array, self._device) for array in arrays]
                return [numpy.asarray(result) for result in self.loaded.execute(placed)]
        except (RuntimeError, ValueError, TypeError) as error:
            raise self._refusal("run", error) from None

    def _refusal(self, verb: str, error: Exception) -> HloError:
        backend = f"XLA's {self._device.platform} backend"
        cause = _cause(error)
        blamed = [name for target, name in self._kernels.items() if f" {target} " in cause]
        what = f"the custom call %{blamed[0]} of {self._name}" if blamed else self._name
        return HloError(f"{backend} cannot {verb} {printable(what)}: {cause}")


def _load_kernels(targets: Iterable[str]) -> None:
    """Load LAPACK if it is called. JAX does so while lowering, and a call without it crashes."""
    if any(target.startswith(("lapack_", "blas_")) for target in targets):
        import_module("jaxlib.cpu._lapack").initialize()


def _cause(error: Exception) -> str:
    lines = [_NOISE.sub("", line.strip()) for line in str(error).splitlines()]
    return printable(" ".join([line for line in lines if line][:2])[:_LONGEST_CAUSE])
