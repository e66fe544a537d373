"""What to try about a copy, given its cause, where it runs and what made the module."""

from __future__ import annotations

from hloscope.analysis.arguments import framework_of, is_captured
from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.causes import CopyExplanation
from hloscope.analysis.copies.find import BufferCopy, only_call
from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.copies.updates import Updates
from hloscope.analysis.position import Position
from hloscope.analysis.target import target_of
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.frameworks import Framework
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, WHILE
from hloscope.ir.walks import first_site, is_entry_parameter, users_of
from hloscope.reports.copies.library_loops import LibraryLoops

_MOST_CALLS = 8

_ANYWHERE = {
    CopyCause.LAYOUT: "Order the array's dimensions as its consumer wants them, where it is made.",
    CopyCause.LOOP_STATE: (
        "Keep each array in its place in the carry, or unroll until it comes back."
    ),
    CopyCause.DONATED_ELSEWHERE: "Return the arrays in the order in which they are donated.",
    CopyCause.BRANCH: "Update the array outside the conditional, and select only what changes.",
}
_DONATE = "Donate the argument, if the caller is done with it and a result fits it."
_PASS_AND_DONATE = "Pass the array as an argument, which can be donated. A captured one cannot."
_UPDATE_IN_PLACE = "Update the tensor in place, if its old value is not needed after the step."
_DROP_GRADIENTS = (
    "Every tensor that is alive at torch_xla.sync() is a result, and may be given the buffer of a"
    " weight that is still read. Drop those that you do not need first, as zero_grad() does."
)
_UNROLL = "Unrolling the loop by two can let the array alternate between buffers."
_LEAVE_BRANCH = (
    "Every branch must return the array in the same buffer. Compute it outside the conditional,"
    " or let each branch return only what changes."
)
_NO_GAIN = (
    "Donating this argument saves nothing, since its next version cannot be computed in place."
    " Without the donation there is no copy."
)
_IN_JAX = "The loop that makes this copy is inside a function of JAX's, which you cannot edit."
_REGIONS = "--xla_cpu_copy_insertion_use_region_analysis=true"
_SELECT_THE_PART = (
    "A select chooses between the whole old array and the updated one. Select only the part that"
    " changes, and write that part every time."
)
_BATCHED = (
    " vmap adds such a select to a while_loop or a cond whose predicate differs along the batch:"
    " give the loop one trip count for the whole batch, or use lax.map."
)


def advice_on(
    analyses: Analyses, copy: BufferCopy, explanation: CopyExplanation, original: Position
) -> str:
    """Return what may remove a copy of `original`, or nothing if there is no known remedy."""
    cause, framework = explanation.cause, framework_of(analyses)
    around = _control_flow_around(copy.site)
    loop = around if around is not None and around.opcode is WHILE else None
    if loop and framework is Framework.JAX and analyses.get(LibraryLoops).is_jaxs(loop):
        return _IN_JAX + (_regions_hint(analyses) if cause is CopyCause.CONFLICT else "")
    if analyses.get(Updates).is_selected_whole(copy, explanation):
        return _SELECT_THE_PART + (_BATCHED if framework is Framework.JAX else "")
    if cause is CopyCause.NOT_DONATED:
        if framework is Framework.PYTORCH:
            return _UPDATE_IN_PLACE
        return _PASS_AND_DONATE if is_captured(original) else _DONATE
    if cause is CopyCause.CONFLICT:
        return _on_conflict(analyses, copy)
    if cause is CopyCause.OWN_OPERAND:
        if around is None:
            is_chosen = framework is not Framework.PYTORCH
            return _NO_GAIN if is_chosen and _serves_donation(analyses, copy, original) else ""
        return _UNROLL if loop else _LEAVE_BRANCH
    if cause is CopyCause.DONATED_ELSEWHERE and framework is Framework.PYTORCH:
        return ""  # The order of the results is not the user's to choose.
    return _ANYWHERE.get(cause, "")


def _on_conflict(analyses: Analyses, copy: BufferCopy) -> str:
    if analyses.run_counts().in_loop(copy.site):
        advice = "Read only the updated array, and carry over what you need of the old one."
    elif framework_of(analyses) is Framework.PYTORCH:
        advice = _DROP_GRADIENTS
    else:
        advice = "Read only the updated array, or make the update depend on what is read first."
    return advice + _regions_hint(analyses)


def _regions_hint(analyses: Analyses) -> str:
    return f" On CPU, also try {_REGIONS}." if target_of(analyses).platform in ("cpu", None) else ""


def _serves_donation(analyses: Analyses, copy: BufferCopy, original: Position) -> bool:
    """Whether a copy saves a donated argument, or fills the output that takes its buffer."""
    buffers = analyses.get(_donated_buffers)
    at = analyses.aliasing().buffers_at
    is_saved = is_entry_parameter(original.instruction) and not buffers.isdisjoint(at(*original))
    is_last = copy.site.parent.root in (copy.site, *users_of(copy.site))
    return is_saved or (is_last and not buffers.isdisjoint(at(*copy.result)))


def _donated_buffers(analyses: Analyses) -> set[Buffer]:
    at = analyses.aliasing().buffers_at
    return {buffer for _, argument in donations(analyses.module) for buffer in at(*argument)}


def _control_flow_around(instruction: Instruction) -> Instruction | None:
    """Return the innermost loop or conditional that runs an instruction, if any."""
    for _ in range(_MOST_CALLS):
        call = only_call(instruction.parent)
        if call is None:
            break
        instruction = call
    site = first_site(instruction.parent)
    return site if site is not None and site.opcode in (WHILE, CONDITIONAL) else None
