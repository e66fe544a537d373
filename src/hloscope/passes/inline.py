"""Replacing each `call` with the instructions that it calls: XLA's `CallInliner`.

Linear in input and output. A shared callee is finished before it is copied, so
its calls are inlined once. A callee with one call site is copied as it stands
and its calls are inlined where they land, so a deep chain is not copied once
per level.
"""

from __future__ import annotations

from hloscope import frameworks
from hloscope.collector import collector_paused
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL
from hloscope.ir.walks import prerequisites
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.constraints import (
    GROWTH_LIMIT,
    check_growth,
    follows_values,
    is_fused,
    is_in_flight,
    is_wrapped,
    owns_callee,
)
from hloscope.passes.common.edits import annotated, bypass
from hloscope.passes.common.shardings import fits_peers
from hloscope.passes.flatten import unshare

_FUSION_HINTS = ("MUST_FUSE", "MAXIMAL_FUSE", "mosaic_fusion_group")


@follows_values
def inline_calls(module: Module, *, limit: int = GROWTH_LIMIT) -> Changes:
    """Inline every `call` that can be, and remove the callees that this leaves uncalled.

    Inlined instructions keep their metadata and their order. Calls that mean
    more to the compiler than their body are left alone. If the module would gain
    more than `limit` instructions, this raises `EditError` and changes nothing.
    """
    check_growth("inlining", _growth(module, limit), limit)
    log = Log()
    revision = module.revision
    order = module.post_order()
    private = [computation for computation in order if _has_one_call(computation)]
    later = set(private)
    with collector_paused():
        # Private callees are still there at the end only if their call was left alone.
        for computation in [*[each for each in order if each not in later], *reversed(private)]:
            if computation._module is module:
                _inline_into(computation, log)
    if module.revision != revision:
        unshare(module, owns_callee, log)
    return log.result()


def marking(call: Instruction) -> str | None:
    """What marks a call as more than its body, so that its boundary must stay as it is."""
    hints = call.attributes.get("frontend_attributes", {})
    if "backend_config" in call.attributes:
        return "it has a backend config"
    if hints.get("inlineable") in ("false", "xla_late"):
        return "it is marked as not inlineable"
    if any(hint in hints for hint in _FUSION_HINTS):
        return "it marks a group to be fused"
    if "_xla_stream_annotation" in hints:
        return "it runs on a stream of its own"
    if any(name in call.called_computations[0].name for name in frameworks.SHARD_MAP_BODIES):
        return "the partitioner looks for it, as the body of a shard_map"
    if call.attributes._has_unknown:
        return "it has an attribute that hloscope does not know"
    return None


def _has_one_call(computation: Computation) -> bool:
    sites = computation._caller_sites
    return len(sites) == 1 and next(iter(sites)).opcode is CALL


def _is_plain_call(site: Instruction) -> bool:
    return site.opcode is CALL and marking(site) is None


def _growth(module: Module, limit: int) -> int:
    """How many instructions inlining would add, were every plain call inlined."""
    too_many = limit + module.instruction_count + 1
    body_sizes: dict[Computation, int] = {}
    total = 0
    for computation in module.post_order():
        size = computation.instruction_count - len(computation.parameters)
        for call in filter(_is_plain_call, computation._sites):
            callee = call.called_computations[0]
            sharded = sum("sharding" in each.attributes for each in (call, *callee.parameters))
            size += body_sizes[callee] - 1 + 2 * sharded
        for owner in filter(owns_callee, computation._sites):
            callee = owner.called_computations[0]
            size += body_sizes[callee] + len(callee.parameters)
        body_sizes[computation] = min(size, too_many)
        sites = computation._caller_sites
        if not sites or not all(_is_plain_call(site) or owns_callee(site) for site in sites):
            total += body_sizes[computation] + len(computation.parameters)
    return total - module.instruction_count


def _inline_into(computation: Computation, log: Log) -> None:
    pending = [site for site in reversed(computation._sites) if site.opcode is CALL]
    fused, wrapped = is_fused(computation), is_wrapped(computation)
    while pending:
        call = pending.pop()
        reason = "it is what an async-start wraps" if wrapped else _obstacle(call, fused)
        if reason:
            log.skip(call.name, reason)
        else:
            log.change("inlined", call.name, f"of %{call.called_computations[0].name}")
            pending += [twin for twin in reversed(_inline(call)) if twin.opcode is CALL]


def _obstacle(call: Instruction, fused: bool) -> str | None:
    callee = call.called_computations[0]
    root = callee.root
    if callee.thread != call.parent.thread:
        return "its callee runs on another thread"
    if is_in_flight(root) or any(map(is_in_flight, call.operands)):
        return "an asynchronous operation is in flight across it"
    if any(parameter.control_predecessors for parameter in callee.parameters):
        return "a parameter of its callee waits for a control predecessor"
    if fused and not all(bool(each.user_count) != (each is root) for each in callee.instructions):
        return "it would leave unused instructions in a fusion"
    number = root.parameter_number
    result = root if number is None or root.sharding is not None else call.operands[number]
    if call.sharding is None and not fits_peers(call, result.sharding):
        return "its result is sharded unlike the loop or conditional that returns it"
    return marking(call)


def _inline(call: Instruction) -> list[Instruction]:
    """Put a copy of the callee in the place of `call`, and return the copied instructions."""
    callee = call.called_computations[0]
    twins = {
        parameter: _sharded_like(parameter, operand, call)
        for parameter, operand in zip(callee.parameters, call.operands, strict=True)
    }
    originals = [each for each in callee.instructions if each not in twins]
    for original in originals:
        operands = [twins[operand] for operand in original.operands]
        twins[original] = twin = unchecked.insert_copy(original, operands, call)
        for predecessor in original.control_predecessors:
            twin.add_control_predecessor(twins[predecessor])
        if call._metadata and not twin._metadata:
            twin.set_attribute("metadata", call._metadata)
    copies = [twins[original] for original in originals]
    _relay_control(call, copies)
    result = twins[callee.root]
    if callee.root.parameter_number is None:
        for predecessor in call.control_predecessors:
            call.remove_control_predecessor(predecessor)  # the copies wait for it now
        sharding = call.attributes.text("sharding")
        if sharding and result.sharding is None and fits_peers(result, call.sharding):
            result.set_attribute("sharding", sharding)
    bypass(call, _sharded_like(call, result, call))
    if not callee._callers and callee is not callee.module.entry:
        callee.module.remove_computation(callee)
        for original, twin in zip(originals, copies, strict=True):
            twin.rename(original.name)
    return copies


def _sharded_like(model: Instruction, value: Instruction, before: Instruction) -> Instruction:
    """`value`, under the sharding that would otherwise be lost with `model`."""
    sharding = model.attributes.text("sharding")
    if sharding is None or model.sharding == value.sharding:
        return value
    return annotated(value, sharding, before)


def _relay_control(call: Instruction, copies: list[Instruction]) -> None:
    """Keep all of `copies` between the call's control predecessors and successors."""
    predecessors, successors = call.control_predecessors, call.control_successors
    if not predecessors and not successors:
        return
    inside = set(copies)
    for copy in copies:
        if inside.isdisjoint(prerequisites(copy)):
            for predecessor in predecessors:
                copy.add_control_predecessor(predecessor)
        if inside.isdisjoint((*copy.users, *copy.control_successors)):
            for successor in successors:
                successor.add_control_predecessor(copy)
