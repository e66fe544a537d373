"""Running a Python pass inside `jax.jit`, through `jax.extend.xla`.

Each compilation pays for reading the module from a proto and, if the pass
changed it, for reading it again, verifying the result and writing that back.
"""

from __future__ import annotations

import atexit
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Literal, Self, TypeAlias

from hloscope.analysis.equality import identical
from hloscope.edits.common import custom_fusions
from hloscope.edits.common.buffers import overwritten_inputs
from hloscope.errors import HloError, noted_warnings, warn
from hloscope.formats.jaxlib.bridge import to_proto_bytes
from hloscope.formats.proto.reader import read_proto
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import FUSION
from hloscope.ir.origin import BEFORE_SCHEDULING
from hloscope.ir.unchecked import set_origin
from hloscope.ir.verifier.regressions import KnownProblems
from hloscope.ir.verify import problems, verify
from hloscope.ir.walks import instructions_with
from hloscope.passes.changes import Changes
from hloscope.passes.scheduling.mark import remove_schedule_mark
from hloscope.wording import listing, printable

__all__ = ["Registration", "register"]

Pass: TypeAlias = Callable[[Module], Module | Changes | None]
Stage: TypeAlias = Literal["before_scheduling", "after_scheduling"]

_STAGES = {"before_scheduling": "PRE_SCHEDULER", "after_scheduling": "POST_SCHEDULER"}
_numbers = itertools.count()


class _Filter:
    """Picks the modules that `only` names, and tells the user if there was none."""

    def __init__(self, only: str | None) -> None:
        self._only = only
        self._seen: dict[str, None] = {}

    def admits(self, name: str) -> bool:
        self._seen[name] = None
        return self._only in (None, name)

    def warn_if_unmatched(self) -> None:
        if self._only is not None and self._only not in self._seen:
            names = sorted(self._seen, key=lambda name: str(self._only) not in name)
            warn(
                printable(
                    f"the pass never ran, since only={self._only!r} names no module that was "
                    f"compiled while it was registered. It was offered {listing(names) or 'none'}."
                )
            )


class Registration:
    """A pass that JAX runs until `remove` is called, or the `with` block ends."""

    def __init__(self, undo: Callable[[], object], check: Callable[[], None]) -> None:
        self._undo: Callable[[], object] | None = undo
        self._check = check
        atexit.register(check)  # for a pass that is never removed

    def remove(self) -> None:
        """Stop running the pass, and forget what was compiled with it.

        It warns if `only` named no module that was compiled.
        """
        if self._stop():
            self._check()

    def _stop(self) -> bool:
        """Stop running the pass, and return whether it was still registered."""
        if self._undo is None:
            return False
        self._undo()
        self._undo = None
        atexit.unregister(self._check)
        import_module("jax").clear_caches()
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._stop() and not any(exception):  # an error says why nothing was compiled
            self._check()


def register(
    function: Pass,
    *,
    stage: Stage = "before_scheduling",
    platforms: str | Sequence[str] | None = None,
    only: str | None = None,
) -> Registration:
    """Run `function` on each module that this process compiles from now on.

    It may edit the module it is given, or return another with the same
    signature. With `only`, it sees just the modules of that name, such as
    `"jit_step"`, and with `platforms` just those compiled for one of them, such
    as `"cpu"`. `stage` says whether it runs before or after XLA's scheduler; both
    come after fusion. JAX's caches are cleared, so that functions which were
    already compiled are compiled again.
    """
    if stage not in _STAGES:
        raise HloError(
            f"stage must be 'before_scheduling' or 'after_scheduling', not {stage!r}. To edit a "
            "module before optimization, load what JAX lowered and give it to hloscope.jax.run."
        )
    hooks = _hooks()
    jax = import_module("jax")
    if jax.config.jax_enable_compilation_cache and jax.config.jax_compilation_cache_dir:
        warn(
            "JAX's persistent compilation cache does not know about passes: a hit skips the pass, "
            "and a miss stores its result for runs without it. Turn the cache off."
        )
    hook = {
        "name": f"hloscope-{next(_numbers)}",
        "stage": hooks.PipelineStage[_STAGES[stage]],
        "platforms": platforms,
    }
    chosen = _Filter(only)
    hooks.register_hlo_module_transformation(lambda data: _rewrite(data, function, chosen), **hook)
    jax.clear_caches()
    return Registration(
        lambda: hooks.clear_hlo_module_transformation(**hook), chosen.warn_if_unmatched
    )


def _hooks() -> ModuleType:
    needed = "running a pass inside jax.jit needs JAX 0.10.2 or later: pip install -U jax"
    try:
        hooks = import_module("jax.extend.xla")
    except ImportError:
        raise HloError(needed) from None
    if not hasattr(hooks, "clear_hlo_module_transformation"):
        raise HloError(needed)
    return hooks


def apply_pass(function: Pass, module: Module) -> Module:
    """Run a user's pass, and return the module that it made or edited."""
    returned = function(module)
    if not isinstance(returned, Module | Changes | None):
        raise HloError(f"a pass must return a Module, Changes or None, not {returned!r}")
    return returned if isinstance(returned, Module) else module


def _rewrite(data: bytes, function: Pass, chosen: _Filter) -> bytes | None:
    """Run the pass on a serialized module. Return the new one, or `None` if nothing changed."""
    module = read_proto(data)
    if not chosen.admits(module.name):
        return None
    if not module.is_scheduled:  # so that a pass knows that XLA has inserted its copies
        set_origin(module, replace(module.origin, stage=BEFORE_SCHEDULING))
    revision = module.revision
    with noted_warnings() as noted:
        result = apply_pass(function, module)
    if result is module and module.revision == revision:
        return None
    original = read_proto(data)
    verify(result)
    if problems(result):  # which is rare, so only then is the input verified
        KnownProblems(original).require_no_new(result, "the pass")
    _require_inputs_intact(result, original)
    if _signature(result) != _signature(original):
        raise HloError(
            f"the pass changed the signature of {module.name} from {_signature(original)} to "
            f"{_signature(result)}, but JAX will still call it with the old one"
        )
    if not any(custom_fusions.RISK in each for each in noted):  # `rewrite` names its rule
        custom_fusions.warn_of_edits("the pass", _edited_custom_fusions(result, original))
    # Any module's order is a valid schedule, and XLA expects one exactly where it gave one.
    result.is_scheduled = original.is_scheduled
    remove_schedule_mark(result)  # XLA is about to finish compiling it
    return to_proto_bytes(result, isolated=False)


def _require_inputs_intact(result: Module, original: Module) -> None:
    """Refuse a result that writes to a constant or an argument, as XLA's verifier would not."""
    if written := overwritten_inputs(result):
        known = {each.name for each in overwritten_inputs(original)}
        for each in written:
            if each.name not in known:
                raise HloError(
                    f"the pass made the module overwrite the {each.opcode} %{each.name}. XLA has "
                    "inserted its copies already, so pass on a copy of it instead."
                )


def _edited_custom_fusions(result: Module, original: Module) -> list[Instruction]:
    """Return the custom fusions that XLA made and that now have another body."""
    bodies = {each.name: each.fused_computation for each in instructions_with(original, FUSION)}
    return [
        each
        for each in filter(custom_fusions.is_custom_fusion, instructions_with(result, FUSION))
        if each.name in bodies and not identical(each.fused_computation, bodies[each.name])
    ]


def _signature(module: Module) -> str:
    parameters = ", ".join(str(parameter.shape) for parameter in module.entry.parameters)
    return f"({parameters}) -> {module.entry.root.shape}"
