"""Reads a module together with what JAX knows about calling it.

The module of a jitted function does not take the function's arguments. JAX leaves out those that
are not used, and newer versions put large constants that the function closes over ahead of the
rest. Where JAX does not say which, the module is taken as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from hloscope.builder.builder import Builder
from hloscope.edits.parameters import remove_parameter
from hloscope.errors import warn
from hloscope.formats.loading import load
from hloscope.ir.module import Module
from hloscope.ir.origin import JitCall


class Staged(NamedTuple):
    """A module, and for each leaf of its function's arguments whether it takes that, if known."""

    module: Module
    is_taken: tuple[bool, ...] | None = None


def staged(source: object, given: Sequence[object]) -> Staged:
    """Load a module to run on `given`. One from JAX gets back the constants of its function.

    A module that the user loaded also takes one argument for each of its parameters, and only
    that once they have been edited.
    """
    stages, module = import_module("jax").stages, load(source)
    call = module.origin.call
    if call is None or call.parameters != tuple(each.name for each in module.entry.parameters):
        return Staged(module)
    is_stage = isinstance(source, stages.Traced | stages.Lowered | stages.Compiled)
    if not is_stage and _are_parameters(given, call):
        return Staged(module)
    if call.constants:
        module = module.clone() if module is source else module
        _bind(module, call.constants)
    return Staged(module, call.is_taken)


def _are_parameters(given: Sequence[object], call: JitCall) -> bool:
    """Return whether these are the module's own arguments, and not those of its function."""
    if len(given) != len(call.parameters):
        return False
    if len(given) != len(call.is_taken) or not call.constants:
        return True
    # JAX added as many constants as it left out arguments, so only the shapes can tell.
    pairs = zip(given, call.constants, strict=False)
    if not all(isinstance(a, list) or getattr(a, "shape", None) == b.shape for a, b in pairs):
        return False
    warn(
        "the arguments fit both the function and its module, and are taken for the module's, "
        "which start with the function's large constants. To mean the function's, pass only "
        "those that it uses."
    )
    return True


def _bind(module: Module, values: Sequence[Any]) -> None:
    """Make constants of the first parameters, so that a search does not take a mask for input."""
    jax, numpy, entry = import_module("jax"), import_module("numpy"), module.entry
    for parameter, value in zip(entry.parameters, values, strict=False):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = numpy.asarray(jax.random.key_data(value) if is_key else value)
        constant = Builder(entry, before=parameter).constant(array, parameter.shape)
        parameter.replace_all_uses_with(constant)
    remove_parameter(entry, *range(len(values)))
