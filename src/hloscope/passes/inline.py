"""Replace each `call` with the instructions that it calls, as XLA's `CallInliner` does.

>>> module = hloscope.loads('''
... f {
...   x = f32[] parameter(0)
...   ROOT y = f32[] negate(x)
... }
... ENTRY main {
...   a = f32[] parameter(0)
...   ROOT b = f32[] call(a), to_apply=f
... }''')
>>> print(hloscope.passes.inline_calls(module))
inlined %b of %f
>>> print(module.entry.root.to_text())
%y = f32[] negate(%a)

The time is linear in the input and the output. A shared callee is finished before it is
copied, so its calls are inlined once. A callee with one call site is copied as it stands,
and its calls are inlined in the caller, so a deep chain is not copied once per level.
"""

from __future__ import annotations

from hloscope.collector import collector_paused
from hloscope.edits.common.constraints import is_fused, is_in_flight, reason_to_keep_call
from hloscope.edits.common.shardings import fits_control_flow, sharding_of
from hloscope.edits.common.tuples import add_resharding, bypass
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL
from hloscope.ir.partial import is_stand_in
from hloscope.ir.semantics.control_flow import owns_callee
from hloscope.ir.walks import is_async_wrapped, only_site, prerequisites, sites_calling, sites_in
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.guards import GROWTH_LIMIT, check_growth, requires_consistent_shapes
from hloscope.passes.flatten import unshare_callees


@requires_consistent_shapes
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
    called_once = [computation for computation in order if _has_one_call(computation)]
    others = [computation for computation in order if not _has_one_call(computation)]
    with collector_paused():
        for computation in others:
            _inline_into(computation, log)
        for computation in reversed(called_once):
            # Unless it is the entry, it is still there only if its call was left alone.
            if computation.call_site_count or computation.is_entry:
                _inline_into(computation, log)
    if module.revision != revision:
        unshare_callees(module, owns_callee, log)
    return log.result()


def _has_one_call(computation: Computation) -> bool:
    """Return whether the computation has a single call site, and that is a `call`."""
    site = only_site(computation)
    return site is not None and site.opcode is CALL


def _is_plain_call(site: Instruction) -> bool:
    return site.opcode is CALL and reason_to_keep_call(site) is None


def _growth(module: Module, limit: int) -> int:
    """Return how many instructions inlining would add at most, or some number above `limit`."""
    too_many = limit + module.instruction_count + 1
    body_sizes: dict[Computation, int] = {}
    total = 0
    for computation in module.post_order():
        size = computation.instruction_count - computation.parameter_count
        for call in filter(_is_plain_call, sites_in(computation)):
            callee = call.called_computations[0]
            sharded = sum("sharding" in each.attributes for each in (call, *callee.parameters))
            size += body_sizes[callee] - 1 + 2 * sharded
        for owner in filter(owns_callee, sites_in(computation)):
            callee = owner.called_computations[0]
            size += body_sizes[callee] + callee.parameter_count
        body_sizes[computation] = min(size, too_many)
        sites = sites_calling(computation)
        if not sites or not all(_is_plain_call(site) or owns_callee(site) for site in sites):
            total += body_sizes[computation] + computation.parameter_count
    return total - module.instruction_count


def _inline_into(computation: Computation, log: Log) -> None:
    """Inline the calls in `computation`, and then the calls that those bring along."""
    pending = [site for site in sites_in(computation) if site.opcode is CALL][::-1]
    in_fusion, is_wrapped = is_fused(computation), is_async_wrapped(computation)
    while pending:
        call = pending.pop()
        if is_wrapped:
            log.skip(call.name, "it is what an async-start wraps")
        elif is_stand_in(call):
            log.skip(call.name, "it only stands in for a caller that is missing")
        elif reason := _reason_to_skip(call, in_fusion=in_fusion):
            log.skip(call.name, reason)
        else:
            log.change("inlined", call.name, f"of %{call.called_computations[0].name}")
            pending += [copy for copy in reversed(_inline(call)) if copy.opcode is CALL]


def _reason_to_skip(call: Instruction, *, in_fusion: bool) -> str | None:
    callee = call.called_computations[0]
    root = callee.root
    if callee.thread != call.parent.thread:
        return "its callee runs on another thread"
    if is_in_flight(root) or any(map(is_in_flight, call.operands)):
        return "an asynchronous operation is in flight across it"
    if any(parameter.control_predecessors for parameter in callee.parameters):
        return "a parameter of its callee waits for a control predecessor"
    if any(parameter.attributes.has_unknown for parameter in callee.parameters):
        return "a parameter of its callee has an attribute that hloscope does not know"
    if in_fusion and any(bool(each.user_count) == (each is root) for each in callee.instructions):
        return "it would leave unused instructions in a fusion"
    result = root if root.parameter_number is None else call.operand(root.parameter_number)
    if not call.shape.compatible(result.shape):
        return "its result has another precision than what its callee returns"
    sharding = sharding_of(root) or sharding_of(result)
    if "sharding" not in call.attributes and not fits_control_flow(call, sharding):
        return "its result is sharded unlike the loop or conditional that returns it"
    return reason_to_keep_call(call)


def _inline(call: Instruction) -> list[Instruction]:
    """Put a copy of the callee in the place of `call`, and return the copied instructions."""
    module = call.parent.module
    callee = call.called_computations[0]
    copy_of = {
        parameter: _sharded_like(parameter, operand, call)
        for parameter, operand in zip(callee.parameters, call.operands, strict=True)
    }
    originals = [each for each in callee.instructions if each not in copy_of]
    for original in originals:
        operands = [copy_of[operand] for operand in original.operands]
        copy_of[original] = copy = unchecked.insert_copy(original, operands, call)
        unchecked.inherit_metadata(copy, call)
        for predecessor in original.control_predecessors:
            copy.add_control_predecessor(copy_of[predecessor])
    copies = [copy_of[original] for original in originals]
    _inherit_control_edges(call, copies)
    result = copy_of[callee.root]
    if callee.root.parameter_number is None:
        for predecessor in call.control_predecessors:
            call.remove_control_predecessor(predecessor)  # the copies wait for it now
        _inherit_sharding(call, result)
    bypass(call, _sharded_like(call, result, call))
    if not callee.call_site_count and not callee.is_entry:
        module.remove_computation(callee)
        for original, copy in zip(originals, copies, strict=True):
            unchecked.inherit_name(copy, original)
    return copies


def _inherit_sharding(call: Instruction, result: Instruction) -> None:
    """Give the call's sharding to its inlined result, if that has none and may have this one."""
    text = call.attributes.text("sharding")
    is_needed = text is not None and "sharding" not in result.attributes
    if is_needed and fits_control_flow(result, sharding_of(call)):
        unchecked.set_attribute(result, "sharding", text)


def _sharded_like(old: Instruction, value: Instruction, before: Instruction) -> Instruction:
    """Return `value`, resharded if replacing `old` by it would lose the sharding of `old`."""
    text = old.attributes.text("sharding")
    if text is None or sharding_of(old) == sharding_of(value):
        return value
    return add_resharding(value, text, before)


def _inherit_control_edges(call: Instruction, copies: list[Instruction]) -> None:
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
