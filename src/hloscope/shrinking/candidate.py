"""Builds the module that a plan describes, callees first, and leaves the original as it is.

The time is linear in the computations of which anything is kept.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

from hloscope.ir import unchecked
from hloscope.ir.chains import chain_start
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    CONDITIONAL,
    FUSION,
    GET_TUPLE_ELEMENT,
    PARAMETER,
    TUPLE,
    WHILE,
    CallContext,
)
from hloscope.ir.origin import OUTDATED
from hloscope.ir.shape import Index
from hloscope.ir.verify import shape_error
from hloscope.ir.walks import control_flow_callees, first_site
from hloscope.shrinking import calls, loops
from hloscope.shrinking.body import Body
from hloscope.shrinking.draft import Namer
from hloscope.shrinking.header import renumber_header
from hloscope.shrinking.plan import Plan
from hloscope.shrinking.survey import argument_for, with_callees


def build(plan: Plan, taken: Container[str]) -> Module:
    """Return the candidate. `taken` has the names of the input, which nothing new may have."""
    return _Builder(plan, Namer(taken)).build()


class _Builder:
    def __init__(self, plan: Plan, namer: Namer) -> None:
        self.plan = plan
        self.namer = namer
        self.bodies: dict[Computation, Body] = {}
        self._empty_reducers: dict[tuple[str, ...], Body] = {}
        self._strays: list[Instruction] = []  # lifted parameters that only the entry can take

    def build(self) -> Module:
        plan, old = self.plan, self.plan.survey.module
        for computation in plan.survey.post_order:
            if computation in plan.callers and not computation.is_entry:
                self.bodies[computation] = self._shared(computation) or self._written(computation)
        entry = self.bodies[old.entry] = self._written(old.entry)
        for parameter in self._strays:
            entry.add_input(parameter)
        (root,), loose_count = calls.finish_results([entry])
        calls.finish_parameters(entry, root)

        new = Module(old.name)
        for body in dict.fromkeys(self.bodies.values()):
            unchecked.adopt(new, body.draft.computation)
            _copy_control_edges(body)
        unchecked.finish_module(
            new,
            entry.draft.computation,
            old.attributes,
            frames=None,
            is_scheduled=old.is_scheduled,
            shape_error=shape_error(old) or "",
        )
        unchecked.share_frames(new, old)
        unchecked.set_origin(new, replace(old.origin, revision=OUTDATED))
        _renumber_header(new, entry, loose_count)
        return new

    def _shared(self, computation: Computation) -> Body | None:
        """Return one body for all the reducers of a signature of which nothing is kept."""
        sites = self.plan.callers[computation]
        is_reducer = bool(sites) and all(
            site.opcode.call_context is CallContext.EMBEDDED and site.opcode is not FUSION
            for site in sites
        )
        if not (is_reducer and self.plan.style.is_bare and self.plan.is_empty(computation)):
            return None
        ends = (*computation.parameters, computation.root)
        signature = (self.plan.threads[computation], *(each.shape.without_layout for each in ends))
        if signature not in self._empty_reducers:
            self._empty_reducers[signature] = self._written(computation)
        return self._empty_reducers[signature]

    def _written(self, computation: Computation) -> Body:
        """Copy what is kept. If the signature may change, the caller finishes the computation."""
        plan, sites = self.plan, self.plan.callers[computation]
        loop = sites[0] if sites and sites[0] in plan.states else None
        is_body = loop is not None and loop.while_body is computation
        takes_inputs = is_body or computation in plan.results
        body = Body(plan, computation, self.namer, takes_inputs=takes_inputs)
        if loop is not None:
            loops.open_state(body, loop)
        for each in self._instructions(computation):
            if each in body.copies or each in plan.postponed:
                pass
            elif each.opcode is PARAMETER:
                self._copy_parameter(body, each)
            elif each in plan.kept:
                self._copy(body, each)
            elif each.called_computations or each.opcode is ASYNC_DONE:
                self._forward(body, each, _result_of_lifted(plan, each))
            body.passed(each)
        if loop is None and not takes_inputs:
            parameters = [body.copies[each] for each in computation.parameters]
            body.draft.finish(parameters, self._fixed_root(body))
        return body

    def _instructions(self, computation: Computation) -> Iterator[Instruction]:
        lifted = self.plan.lifted
        yield from with_callees(computation, lifted)
        if computation.is_entry:
            for each in self.plan.survey.post_order:
                if each in lifted and not each.call_site_count:
                    yield from with_callees(each, lifted)

    def _fixed_root(self, body: Body) -> Instruction:
        computation = body.original
        for site in self.plan.callers[computation]:
            if site.opcode is WHILE and not self.plan.has_control(site):
                if site.while_condition is computation:
                    return loops.stop_at_once(body)
                return body.find(computation.root) or body.copies[computation.parameter(0)]
        return body.value(computation.root)

    def _copy_parameter(self, body: Body, parameter: Instruction) -> None:
        is_kept = parameter in self.plan.kept
        if parameter.parent is body.original:
            if not body.takes_inputs:
                body.copy(parameter, [])
            elif is_kept:
                body.add_input(parameter)
            return
        if is_kept and self.plan.style.is_bare:
            if body.may_take(parameter.shape):
                body.add_input(parameter)
                return
            if not parameter.shape.is_tuple:
                self._strays.append(parameter)
        if (site := first_site(parameter.parent)) is not None:
            self._forward(body, parameter, argument_for(parameter, site))

    def _forward(self, body: Body, dropped: Instruction, source: Instruction | None) -> None:
        if source is not None and source.shape.compatible(dropped.shape):
            body.forwards[dropped] = source

    def _copy(self, body: Body, original: Instruction) -> None:
        plan, opcode = self.plan, original.opcode
        callees = [self.bodies[callee] for callee in plan.callees(original)]
        is_regular = original not in plan.survey.irregular
        if original in plan.states:
            loops.copy_loop(body, original, *callees)
        elif callees and callees[0].original in plan.results:
            calls.copy_site(body, original, callees)
        elif opcode is GET_TUPLE_ELEMENT and is_regular:
            _copy_element(body, original)
        elif (
            opcode is TUPLE
            and is_regular
            and not (plan.style.keeps_shapes or plan.is_read(original))
        ):
            found = {n: body.find(operand) for n, operand in enumerate(original.operands)}
            left = {n: value for n, value in found.items() if value is not None}
            body.copy_tuple(original, list(left.values()), list(left))
        else:
            operands = original.operands
            if opcode is CONDITIONAL:
                operands = (operands[0], *(operands[n + 1] for n in plan.branches(original)))
            values = [body.value(operand) for operand in operands]
            copy = body.copy(original, values, [each.draft.computation for each in callees])
            if opcode is WHILE and "backend_config" in copy.attributes:
                sites = plan.callers[original.while_condition]
                if not all(plan.has_control(site) for site in sites if site.opcode is WHILE):
                    loops.forget_trip_count(copy)


def _copy_element(body: Body, element: Instruction) -> None:
    """Copy a `get-tuple-element`. Without its tuple it is dropped too, unless the style is bare."""
    source, number = element.operand(0), element.tuple_index or 0
    whole = body.find(source)
    if whole is not None:
        body.copy(element, [whole])
    elif number in body.moved.get(source, ()):
        body.copy_element(element, body.copies[source], body.moved[source][number])
    elif body.plan.style.is_bare:
        body.copy_element(element, body.draft.tuple([body.value(source, (number,))]), 0)


def _result_of_lifted(plan: Plan, site: Instruction) -> Instruction | None:
    """Return what a dropped site now stands for: its lifted body's root, or a loop's operand."""
    if site.opcode is ASYNC_START:
        return None
    start = chain_start(site)
    callees = start.called_computations[:1] if site.opcode in (FUSION, WHILE) else None
    for callee in callees or control_flow_callees(start):
        if callee in plan.lifted and first_site(callee) is start:
            return callee.root
    return site.operand(0) if site.opcode is WHILE else None


def _copy_control_edges(body: Body) -> None:
    for original, copy in body.copies.items():
        for predecessor in original.control_predecessors:
            earlier = body.copies.get(predecessor)
            if earlier is None or not all(map(unchecked.is_placed, (earlier, copy))):
                continue
            if earlier.comes_before(copy):
                copy.add_control_predecessor(earlier)


def _renumber_header(new: Module, entry: Body, loose_count: int) -> None:
    indices = entry.plan.results[entry.original]
    places = {index: place for place, index in enumerate(indices)}

    def output(index: Index) -> Index | None:
        if indices == [()]:
            return (0, *index) if loose_count else index
        return (places[index[:1]], *index[1:]) if index[:1] in places else None

    numbers = {
        old.instruction.parameter_number or 0: parameter.parameter_number or 0
        for parameter, old in entry.inputs.items()
        if old is not None
    }
    renumber_header(new, entry.plan.survey.module, numbers, output)
