"""Completes pieces into the computations of a valid module, in which the entry reaches them all."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hloscope.formats.pasted.excerpts.gaps import Gaps
from hloscope.formats.pasted.excerpts.operands import Names, defined, needs_first
from hloscope.formats.pasted.excerpts.pieces import Piece, Signature
from hloscope.formats.pasted.excerpts.signatures import callee_signature, chain_signatures
from hloscope.formats.pasted.excerpts.statements import (
    MARKED,
    Operand,
    Statement,
    parameter,
    stand_in,
)
from hloscope.ir.opcodes import CALLEE_LISTS, CallContext, Flow, Phase
from hloscope.ir.shape import Shape, tuple_shape

_NOTHING = tuple_shape([])
_FUSED_PARAMETER = re.compile(r"param_\d")
_FUSED_NAME = re.compile(r"fus(?:ed|ion)|^(?:wrapped_|triton_|all-reduce-scatter)")


@dataclass(frozen=True)
class Completed:
    """Whole computations, callees first. `knows_entry` says that the entry is the program's."""

    computations: list[Piece]
    knows_entry: bool


def complete(pieces: list[Piece], declared: Signature | None, gaps: Gaps) -> Completed:
    """Fill in what the pieces lack. `declared` is the entry's signature, if a header gives it."""
    return _Completion(pieces, gaps).run(declared)


class _Completion:
    def __init__(self, pieces: list[Piece], gaps: Gaps) -> None:
        self._pieces = pieces
        self._gaps = gaps
        self._names = Names(each.name for piece in pieces for each in piece.statements)
        self._computation_names = Names(piece.name for piece in pieces)
        self._by_name = {piece.name: piece for piece in reversed(pieces) if piece.name}
        self._parameter_shapes = {piece: _parameter_shapes(piece) for piece in pieces}
        self._called: set[Piece] = set()
        self._stubs: dict[tuple[str, Signature], Piece] = {}

    def run(self, declared: Signature | None) -> Completed:
        entry = next((each for each in self._pieces if each.is_entry), None)
        if entry is None and declared is not None:
            entry = Piece(self._pieces[-1].line, self._computation_names.new("main"))
            self._pieces.append(entry)
        knows_entry = entry is not None
        if entry is None:
            entry = self._made_up_entry()
        elif declared is not None:
            entry.signature = declared._replace(
                names=entry.signature.names if entry.signature else ()
            )
        for piece in self._pieces:
            piece.is_entry = piece is entry
            self._define(piece, as_parameters=piece is entry and not piece.name)
        others = [each for each in self._pieces if each is not entry]
        order = self._with_callees(needs_first([*others, entry], self._callees_of), entry)
        uncalled = [each for each in others if each not in self._called]
        fused = set(filter(_seems_fused, uncalled))
        for piece in order:
            self._close(piece)
        entry.statements[:0] = [s for each in uncalled for s in self._call_of(each, each in fused)]
        self._gaps.callers = len(uncalled)
        return Completed([*(each for each in order if each is not entry), entry], knows_entry)

    def _made_up_entry(self) -> Piece:
        """Return a piece of all the loose lines, or else the only computation that none calls."""
        loose = [each for each in self._pieces if not each.name]
        called = {callee for piece in self._pieces for callee in self._callees_of(piece)}
        tops = [each for each in self._pieces if each not in called]
        if not loose and len(tops) == 1 and not (tops[0].is_cut and _seems_fused(tops[0])):
            return tops[0]
        entry = Piece((loose or self._pieces)[-1].line)
        entry.statements = [each for piece in loose for each in piece.statements]
        self._pieces = [*(each for each in self._pieces if each.name), entry]
        return entry

    def _define(self, piece: Piece, *, as_parameters: bool) -> None:
        """Give a piece the parameters that its signature names, and define every operand."""
        if piece.is_cut and piece.signature is not None:
            self._add_parameters(piece, piece.signature)
        names = {each.name for each in piece.statements}
        for site in piece.statements:
            self._take_shapes_from_callee(site, names)
        piece.statements = defined(
            piece.statements, self._names, self._gaps, as_parameters=as_parameters
        )

    def _take_shapes_from_callee(self, site: Statement, defined_names: set[str]) -> None:
        """Give the absent operands of a call or a fusion the shapes of the callee's parameters."""
        absent = [o for o in site.operands if o.shape is None and o.name not in defined_names]
        if not absent or site.word.opcode.flow not in (Flow.CALL, Flow.FUSION):
            return
        for callee in self._callees_at(site):
            shapes = self._parameter_shapes[callee]
            for number, operand in enumerate(site.operands):
                if operand.name not in defined_names:
                    operand.shape = operand.shape or shapes.get(number)

    def _add_parameters(self, piece: Piece, signature: Signature) -> None:
        present = {each.parameter_number for each in piece.statements}
        names = dict(enumerate(signature.names))
        piece.statements[:0] = [
            parameter(piece.line, names.get(n) or f"{piece.name}.parameter_{n}", shape, n)
            for n, shape in enumerate(signature.parameters)
            if n not in present
        ]

    def _callees_of(self, piece: Piece) -> list[Piece]:
        return [callee for site in piece.statements for callee in self._callees_at(site)]

    def _callees_at(self, site: Statement) -> list[Piece]:
        lists = site.callees().values()
        return [self._by_name[name] for names in lists for name in names if name in self._by_name]

    def _with_callees(self, order: list[Piece], entry: Piece) -> list[Piece]:
        """Return the pieces with a stub before each call of a computation that is not there."""
        placed: dict[Piece, None] = {}
        for piece in order:
            chains = chain_signatures(piece.statements)
            for site in piece.statements:
                for key, names in site.callees().items():
                    if site.word.opcode.is_continuation:  # old text repeats the start's callee
                        del site.attributes[key]
                        continue
                    callees = []
                    for number, name in enumerate(names):
                        wanted = chains.get(site) or callee_signature(site, key, number)
                        callee = self._by_name.get(name)
                        if callee is None or callee is entry or callee not in placed:
                            callee = self._stub(site, name, wanted)
                            placed[callee] = None
                        elif callee.is_cut and callee.signature is None:
                            callee.signature = wanted
                            self._add_parameters(callee, wanted)
                        self._called.add(callee)
                        callees.append(f"%{callee.name}")
                    text = ", ".join(callees)
                    site.attributes[key] = f"{{{text}}}" if key in CALLEE_LISTS else text
            if piece.name:
                piece.name = self._computation_names.claim(piece.name)
            placed[piece] = None
        return list(placed)

    def _stub(self, site: Statement, name: str, signature: Signature) -> Piece:
        """Return a computation that reads all that it is given. Only a reducer is shared."""
        stub = self._stubs.get((name, signature))
        if stub is None or site.word.owner.flow is not Flow.COMPUTE:
            stub = Piece(site.line, self._computation_names.new(name), closer="}")
            self._add_parameters(stub, signature)
            result = stand_in(site.line, f"{stub.name}.result", signature.result, stub.statements)
            stub.statements.append(result)
            self._stubs[name, signature] = stub
            self._gaps.computations.append(stub.name)
        return stub

    def _close(self, piece: Piece) -> None:
        """Give a piece a name, one root, and a stand-in for any lines that it lacks."""
        statements = piece.statements
        roots = [each for each in statements if each.is_root]
        line = statements[-1].line if statements else piece.line
        if piece.is_cut and (piece.name or not piece.is_entry or not statements):
            lacks_root = not roots and (piece.name or not statements)
            result = piece.signature.result if lacks_root and piece.signature else _NOTHING
            missing = stand_in(line, self._names.new("missing"), result)
            statements.insert(len(statements) if lacks_root else 0, missing)
        for each in roots:
            each.is_root = False
        (roots or statements)[-1].is_root = True
        if piece.is_cut and piece.signature is None:
            parameters = [each for each in statements if each.parameter_number is not None]
            parameters.sort(key=lambda each: (each.attributes == MARKED, each.parameter_number))
            for number, each in enumerate(parameters):
                each.argument = str(number)
        piece.name = piece.name or self._computation_names.new("excerpt")

    def _call_of(self, callee: Piece, is_fused: bool) -> list[Statement]:
        """Return a stand-in for the missing caller of a computation, after those for its inputs."""
        line = callee.line
        parameters = [each for each in callee.statements if each.parameter_number is not None]
        parameters.sort(key=lambda each: each.parameter_number or 0)
        inputs = [stand_in(line, self._names.new(f"{p.name}.input"), p.shape) for p in parameters]
        shape = next(each.shape for each in callee.statements if each.is_root)
        called = f"%{callee.name}"
        link = {"kind": "kCustom", "calls": called} if is_fused else {"to_apply": called}
        name = self._names.new(f"{callee.name}.caller")
        opcode, operands = "fusion" if is_fused else "call", list(map(Operand.of, inputs))
        return [*inputs, Statement(line, name, shape, opcode, operands, {**link, **MARKED})]


def _parameter_shapes(piece: Piece) -> dict[int | None, Shape]:
    """Return the shapes by number. A parameter's own line has the layout, and a signature not."""
    shapes: dict[int | None, Shape] = {}
    shapes.update(enumerate(piece.signature.parameters if piece.signature else ()))
    return shapes | {each.parameter_number: each.shape for each in piece.statements}


def _seems_fused(piece: Piece) -> bool:
    """Whether to take a computation for a fusion's, whose values then need no memory.

    Lines without a name are, if they use names that XLA gives to the parameters of fusions, or
    if all of them could be fused.
    """
    if piece.name:
        return _FUSED_NAME.search(piece.name) is not None
    if any(_FUSED_PARAMETER.match(o.name) for each in piece.statements for o in each.operands):
        return True
    return not any(
        opcode.call_context is CallContext.CONTROL_FLOW
        or opcode.flow is Flow.FUSION
        or opcode.phase is not Phase.WHOLE
        or opcode.collective
        for opcode in (each.word.opcode for each in piece.statements)
    )
