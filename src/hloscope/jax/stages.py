"""Reads a module together with what JAX knows about calling it.

The module of a jitted function does not take the function's arguments. JAX leaves out those that
are not used, and newer versions put large constants that the function closes over ahead of the
rest. Where JAX does not say which, the module is taken as it is.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

from hloscope.builder.builder import Builder
from hloscope.edits.parameters import remove_parameter
from hloscope.formats.jaxlib.live import hidden_arguments
from hloscope.formats.loading import load
from hloscope.ir.module import Module


class Staged(NamedTuple):
    """A module, and for each leaf of its function's arguments whether it takes that, if known."""

    module: Module
    is_taken: tuple[bool, ...] | None = None


def staged(source: Any) -> Staged:
    """Load a module. One that JAX lowered or compiled gets back the constants of its function."""
    jax = import_module("jax")
    if isinstance(source, jax.stages.Traced):
        source = source.lower()
    module = load(source)
    constants, kept = hidden_arguments(source)
    if kept is None or len(kept) != module.entry.parameter_count:
        return Staged(module)
    if bound := [each for number, each in enumerate(constants) if number in kept]:
        _bind(module, bound)
    count = len(jax.tree.leaves(source.args_info))
    return Staged(module, tuple(len(constants) + number in kept for number in range(count)))


def _bind(module: Module, values: list[Any]) -> None:
    """Make constants of the first parameters, so that a search does not take a mask for input."""
    jax, numpy, entry = import_module("jax"), import_module("numpy"), module.entry
    for parameter, value in zip(entry.parameters, values, strict=False):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = numpy.asarray(jax.random.key_data(value) if is_key else value)
        constant = Builder(entry, before=parameter).constant(array, parameter.shape)
        parameter.replace_all_uses_with(constant)
    remove_parameter(entry, *range(len(values)))
