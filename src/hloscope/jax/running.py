"""`run`: what a module computes, according to XLA."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from hloscope.errors import HloError
from hloscope.formats.jaxlib.execution import Executable, find_device
from hloscope.ir.module import Module
from hloscope.ir.opcodes import FUSION
from hloscope.ir.walks import distinct_instructions
from hloscope.jax.arrays import flat_arguments, nested
from hloscope.jax.portable import Portable
from hloscope.jax.runnable import require_runnable
from hloscope.jax.stages import staged


def run(
    module: object,
    *arrays: object,
    device: object = None,
    compiler_options: Mapping[str, object] | None = None,
) -> Any:
    """Run a module on XLA, and return NumPy arrays that are nested as its result is.

    `module` is anything that `load` takes. There is one argument for each parameter of the
    entry: an array, a number or a list, a tuple for a tuple, and `None` for a token. What JAX
    lowered or compiled takes the `jax.tree.leaves` of its function's arguments, and so does a
    module loaded from that, until its parameters are edited. Neither the module nor the arguments
    are changed. `device` is a `jax.Device` or a platform's name, and `compiler_options` are as
    for `jax.jit`. Each call compiles the module.
    """
    program = Program(module, device, compiler_options, arrays)
    results = program.results(program.arguments(arrays))
    return nested(program.original.entry.root.shape, (each.copy() for each in results))


class Program:
    """A module that can be run, with the device and the options to run it with.

    `given` are arguments like those that it will get, which tell whether they are its function's.
    """

    def __init__(
        self,
        source: object,
        device: object = None,
        options: object = None,
        given: Sequence[object] = (),
    ) -> None:
        self._device = find_device(device)
        self.original, self.is_taken = staged(source, given)
        require_runnable(self.original)
        self.portable = Portable(self.original)
        self._executable: Executable | None = None
        self._options = _checked_options(options)
        is_fused = any(each.opcode is FUSION for each in distinct_instructions(self.original))
        if is_fused and self.original.is_scheduled:  # each rounding that XLA left in it is meant
            self._options.setdefault("xla_allow_excess_precision", False)

    def arguments(self, given: Sequence[object]) -> list[Any]:
        """Return the arrays that the portable module takes for the user's arguments."""
        if self.is_taken is not None and len(given) == len(self.is_taken):
            given = list(compress(given, self.is_taken))
        return flat_arguments(self.original, given) or [False]

    def compile(self, module: Module | None = None) -> Executable:
        """Compile the portable module, or another that was made from it."""
        return Executable(module or self.portable.module, self._device, self._options)

    def results(self, arguments: list[Any]) -> list[Any]:
        """Run the module, and return the arrays of its result. It is compiled only once."""
        self._executable = self._executable or self.compile()
        count = sum(leaf.is_array for _, leaf in self.original.entry.root.shape.leaves())
        return self._executable(arguments)[:count]


def _checked_options(options: object) -> dict[str, object]:
    given = {} if options is None else options
    if not isinstance(given, Mapping) or not all(
        isinstance(key, str) and isinstance(value, str | int | float)
        for key, value in given.items()
    ):
        raise HloError(
            f"compiler_options must map XLA's flags to their values, and {options!r} does not"
        )
    return dict(given)
