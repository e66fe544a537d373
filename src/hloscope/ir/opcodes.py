"""What hloscope knows about each opcode, as rows of one table.

Code that means one opcode compares by identity (`opcode is WHILE`), and code that means a class
of them asks for a role (`opcode.flow`, `opcode.effect`). The attributes that an opcode takes are in
`syntax.attribute_table`, and its rules and its shape are in `semantics`.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import Any, Final, NamedTuple, TypeVar, final

from hloscope.errors import EditError
from hloscope.wording import did_you_mean

_Row = TypeVar("_Row")

VARIADIC: Final = -1
"""The arity of an opcode that takes any number of operands."""


class CallContext(Enum):
    """How a computation is called: XLA's `CallContext`."""

    EMBEDDED = "embedded"
    """As part of one operation: a fusion body, a reducer, a comparator."""
    CONTROL_FLOW = "control_flow"
    """As a program of its own: a loop, a branch, a call."""
    BOTH = "both"
    """In one way by some callers, and in the other way by others."""
    NONE = "none"
    """Not at all: the opcode calls nothing, or nothing calls the computation."""

    def __str__(self) -> str:
        return self.value


class Flow(Enum):
    """How values pass through an instruction."""

    COMPUTE = auto()
    """It reads its operands and makes new values."""
    PARAMETER = auto()
    TUPLE = auto()
    ELEMENT = auto()
    """It picks one element of a tuple."""
    BITCAST = auto()
    COPY = auto()
    """A shallow copy: the top level is new, and the elements of a tuple pass through."""
    FORWARD = auto()
    """Operand 0 comes out unchanged."""
    CALL = auto()
    WHILE = auto()
    CONDITIONAL = auto()
    FUSION = auto()
    ASYNC_START = auto()
    ASYNC_UPDATE = auto()
    ASYNC_DONE = auto()


class Effect(Enum):
    """When an instruction has a side effect of its own."""

    NEVER = auto()
    ALWAYS = auto()
    COLLECTIVE = auto()
    """With a constrained layout, or with a channel id outside SPMD."""
    DECLARED = auto()
    """When `custom_call_has_side_effect` says so."""


class Phase(Enum):
    """Which part of an asynchronous operation an opcode is."""

    WHOLE = auto()
    START = auto()
    UPDATE = auto()
    DONE = auto()


class Reads(Enum):
    """How much of its operands an instruction uses, in the sense of XLA's `HloUse`."""

    ALL = auto()
    TOP = auto()
    """The top level only: an array, or a tuple's table but not its elements."""
    NOTHING = auto()


class InPlace(Enum):
    """Which operands an instruction must overwrite with its results."""

    NEVER = auto()
    FIRST = auto()
    SECOND = auto()
    EACH = auto()
    """Result `i` overwrites operand `i`."""
    SLICES = auto()
    """Operand 1, in the form of a permute that moves slices from one buffer into another."""
    DECLARED = auto()
    """What `output_to_operand_aliasing` says, and for a fusion also what its body does."""


class Forwarding(NamedTuple):
    """What one half of an asynchronous operation passes on.

    Its result at the index `into` is its operand at the index `out_of`. Several operands stand
    side by side under `into`.
    """

    into: tuple[int, ...]
    out_of: tuple[int, ...]
    regroups: bool = False
    """Whether a tuple at `into` is new, so that only its elements are passed on."""


class _Columns(NamedTuple):
    """What a row says beside its name. `Opcode` explains each column."""

    arity: int = VARIADIC
    min_operands: int = 0
    callee_attributes: tuple[str, ...] = ()
    call_context: CallContext = CallContext.NONE
    flow: Flow = Flow.COMPUTE
    effect: Effect = Effect.NEVER
    phase: Phase = Phase.WHOLE
    reads: Reads = Reads.ALL
    in_place: InPlace = InPlace.NEVER
    forwarding: Forwarding | None = None
    reusable_operand: int | None = None
    collective: str = ""
    is_elementwise: bool = False
    is_commutative: bool = False
    is_contraction: bool = False
    rearranges: bool = False
    has_fixed_shape: bool = False
    is_known: bool = True


@final
class Opcode:
    """What an instruction does, and the facts about that operation: XLA's `HloOpcode`.

    It equals its name, so `instruction.opcode == "while"` works.

    Attributes:
        name: The opcode as HLO text spells it, such as `"get-tuple-element"`.
        arity: How many operands it takes, or -1 (`VARIADIC`) if that varies.
        min_operands: How many operands a variadic opcode takes at least.
        callee_attributes: The attributes that name its callees: one for each, in XLA's
            order, or one that holds a list.
        call_context: How it calls other computations, if it does.
        flow: How values pass through it.
        effect: When it has a side effect of its own.
        phase: Which part of an asynchronous operation it is.
        reads: How much of its operands it uses.
        in_place: Which operands it must overwrite.
        forwarding: What it passes on, if it is one half of an asynchronous operation.
        reusable_operand: The one operand whose buffer the result may take over, if there is one.
        collective: The kind of collective that it is, starts or ends, or else the empty text.
        is_elementwise: Whether each element of the result depends only on the operands' same one.
        is_commutative: Whether its two operands may be swapped.
        is_contraction: Whether it sums products of its operands' elements, as a dot does.
        rearranges: Whether the result is all or part of operand 0, in another order, shape or type.
        has_fixed_shape: Whether XLA's parser infers its shape, whatever the text says.
        is_known: Whether hloscope knows it. One of a newer XLA is assumed to have side effects.
        is_continuation: Whether it is an update or a done, which goes on with what operand 0 began.
        is_async: Whether it is an `async-start`, an `async-update` or an `async-done`.
    """

    def __init__(self, name: str, _columns: _Columns | None = None) -> None:
        """Make the opcode of this name, as reading it would. Only the table passes `_columns`."""
        columns = _columns_of(name) if _columns is None else _columns
        self.name: Final = name
        self.arity: Final[int] = columns.arity
        self.min_operands: Final = columns.min_operands
        self.callee_attributes: Final = columns.callee_attributes
        self.call_context: Final[CallContext] = columns.call_context
        self.flow: Final = columns.flow
        self.effect: Final = columns.effect
        self.phase: Final = columns.phase
        self.reads: Final = columns.reads
        self.in_place: Final = columns.in_place
        self.forwarding: Final = columns.forwarding
        self.reusable_operand: Final = columns.reusable_operand
        self.collective: Final = columns.collective
        self.is_elementwise: Final[bool] = columns.is_elementwise
        self.is_commutative: Final[bool] = columns.is_commutative
        self.is_contraction: Final = columns.is_contraction
        self.rearranges: Final = columns.rearranges
        self.has_fixed_shape: Final = columns.has_fixed_shape
        self.is_known: Final[bool] = columns.is_known
        self.is_continuation: Final = self.phase is Phase.UPDATE or self.phase is Phase.DONE
        self.is_async: Final = self.flow in (Flow.ASYNC_START, Flow.ASYNC_UPDATE, Flow.ASYNC_DONE)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Opcode {self.name}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Opcode, str)) and self.name == str(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[object, ...]:
        return opcode_named, (self.name,)


_COLUMNS: Final[dict[str, _Columns]] = {}
_UNKNOWN: Final = _Columns(call_context=CallContext.EMBEDDED, effect=Effect.ALWAYS, is_known=False)


def _columns_of(name: str) -> _Columns:
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        raise EditError(f"{name!r} cannot be an opcode: use small letters, digits and '-'")
    return _COLUMNS.get(name, _UNKNOWN)


def _row(name: str, arity: int = VARIADIC, **columns: Any) -> Opcode:
    _COLUMNS[name] = _Columns(arity, **columns)
    return Opcode(name, _COLUMNS[name])


def _embedding(name: str, arity: int = VARIADIC, *keys: str, **columns: Any) -> Opcode:
    """Make a row whose callees, named by `keys` or else `to_apply`, are embedded."""
    keys = keys or ("to_apply",)
    return _row(name, arity, callee_attributes=keys, call_context=CallContext.EMBEDDED, **columns)


def _control(name: str, arity: int, flow: Flow, *keys: str, **columns: Any) -> Opcode:
    """Make a row whose callees, named by `keys`, run as control flow."""
    context = CallContext.CONTROL_FLOW
    return _row(name, arity, callee_attributes=keys, call_context=context, flow=flow, **columns)


def _async(name: str, arity: int, flow: Flow, phase: Phase, *keys: str) -> Opcode:
    return _control(name, arity, flow, *keys, phase=phase, in_place=InPlace.DECLARED)


def _transfer(name: str, arity: int, **columns: Any) -> Opcode:
    """Make the row of an opcode that moves data to or from another device or the host."""
    return _row(name, arity, effect=Effect.ALWAYS, has_fixed_shape=True, **columns)


def _collective(
    name: str, effect: Effect, arity: int = VARIADIC, reduces: bool = False, **columns: Any
) -> Opcode:
    """Make the row of a collective, whose name gives its kind and phase."""
    kind = name.removesuffix("-start").removesuffix("-done")
    phase = Phase.WHOLE if name == kind else Phase.START if name.endswith("-start") else Phase.DONE
    return _row(
        name,
        arity,
        callee_attributes=("to_apply",) if reduces else (),
        call_context=CallContext.EMBEDDED if reduces else CallContext.NONE,
        effect=effect,
        phase=phase,
        collective=kind,
        **columns,
    )


# A start may give `(operands, results, ...)`, and its done then takes the results out.
_KEEPS_OPERANDS: Final = Forwarding((0,), (), regroups=True)
_TAKES_RESULTS: Final = Forwarding((), (1,), regroups=True)

# These two list, by arity, the opcodes that need no other column.
_ELEMENTWISE: Final = {
    1: """abs acos acosh asin asinh atanh bitcast-convert cbrt ceil cosh cosine
        count-leading-zeros erf exp2 exponential exponential-minus-one floor imag is-finite log
        log-plus-one log2 logistic negate not popcnt real reduce-precision round-nearest-afz
        round-nearest-even rsqrt sign sine sinh sqrt tan tanh""",
    2: """atan2 compare complex divide power remainder shift-left shift-right-arithmetic
        shift-right-logical stochastic-convert subtract""",
    3: "clamp fma select",
}

_PLAIN: Final = {
    0: "constant iota partition-id replica-id",
    1: "broadcast cholesky fft get-dimension-size reverse rng-bit-generator shuffle topk",
    2: "gather pad",
    3: "batch-norm-training",
    5: "batch-norm-grad batch-norm-inference",
    VARIADIC: "concatenate",
}

_ROWS: Final = [
    *[_row(n, k, is_elementwise=True) for k, names in _ELEMENTWISE.items() for n in names.split()],
    *[
        _row(name, 2, is_elementwise=True, is_commutative=True)
        for name in ("add", "and", "maximum", "minimum", "mulhi", "multiply", "or", "xor")
    ],
    *[_row(n, k) for k, names in _PLAIN.items() for n in names.split()],
    *[
        _row(name, min_operands=2, is_contraction=True)
        for name in ("convolution", "dot", "dot-general")
    ],
    _row("ragged-dot", 3, is_contraction=True),
    _row("scaled-dot", 4, is_contraction=True),
    *[_row(name, 1, rearranges=True) for name in ("reshape", "slice", "transpose")],
    _row("convert", 1, is_elementwise=True, rearranges=True),
    _row("dynamic-slice", min_operands=1, rearranges=True),
    _row("dynamic-reshape", min_operands=1),
    _row("dynamic-update-slice", min_operands=2, in_place=InPlace.FIRST, reusable_operand=0),
    _row("set-dimension-size", 2, in_place=InPlace.FIRST, reusable_operand=0),
    _row("triangular-solve", 2, reusable_operand=1),
    _row("parameter", 0, flow=Flow.PARAMETER),
    _row("tuple", flow=Flow.TUPLE, reads=Reads.NOTHING),
    _row("get-tuple-element", 1, flow=Flow.ELEMENT, reads=Reads.TOP),
    _row("bitcast", 1, flow=Flow.BITCAST),
    _row("copy", 1, flow=Flow.COPY, reads=Reads.TOP, is_elementwise=True),
    _row("domain", 1, flow=Flow.FORWARD, reads=Reads.NOTHING),
    _row("opt-barrier", 1, flow=Flow.FORWARD),
    _row("add-dependency", 2, flow=Flow.FORWARD, has_fixed_shape=True),
    _row("after-all", has_fixed_shape=True),
    _row("copy-start", 1, phase=Phase.START, forwarding=Forwarding((1,), ())),
    _row("copy-done", 1, phase=Phase.DONE, forwarding=Forwarding((), (0,))),
    _transfer("send", 2, phase=Phase.START, forwarding=Forwarding((0,), ())),
    _transfer("send-done", 1, phase=Phase.DONE),
    _transfer("recv", 1, phase=Phase.START),
    _transfer("recv-done", 1, phase=Phase.DONE, forwarding=Forwarding((0,), (0,))),
    _transfer("infeed", 1),
    _transfer("outfeed", 2),
    _row("rng", effect=Effect.ALWAYS),
    _row("rng-get-and-update-state", 0, effect=Effect.ALWAYS),
    _control("call", VARIADIC, Flow.CALL, "to_apply"),
    _control("while", 1, Flow.WHILE, "body", "condition"),
    _control("conditional", VARIADIC, Flow.CONDITIONAL, "branch_computations"),
    _async("async-start", VARIADIC, Flow.ASYNC_START, Phase.START, "calls"),
    _async("async-update", VARIADIC, Flow.ASYNC_UPDATE, Phase.UPDATE),
    _async("async-done", 1, Flow.ASYNC_DONE, Phase.DONE),
    _embedding("fusion", VARIADIC, "calls", flow=Flow.FUSION, in_place=InPlace.DECLARED),
    _embedding("select-and-scatter", 3, "select", "scatter"),
    _embedding("scatter", min_operands=1, in_place=InPlace.EACH, reusable_operand=0),
    *[_embedding(name) for name in ("map", "reduce", "scan", "sort")],
    _embedding("reduce-window", min_operands=1),
    _row(
        "custom-call",
        callee_attributes=("called_computations",),
        call_context=CallContext.EMBEDDED,
        effect=Effect.DECLARED,
        in_place=InPlace.DECLARED,
    ),
    _collective("all-gather", Effect.COLLECTIVE),
    _collective("all-gather-start", Effect.ALWAYS, forwarding=_KEEPS_OPERANDS),
    _collective("all-gather-done", Effect.ALWAYS, 1, forwarding=_TAKES_RESULTS),
    _collective("all-reduce", Effect.COLLECTIVE, reduces=True),
    _collective("all-reduce-start", Effect.ALWAYS, reduces=True, in_place=InPlace.EACH),
    _collective("all-reduce-done", Effect.ALWAYS, 1, forwarding=Forwarding((), ())),
    _collective("all-to-all", Effect.COLLECTIVE),
    _collective("collective-broadcast", Effect.ALWAYS),
    _collective("collective-permute", Effect.COLLECTIVE, in_place=InPlace.SLICES),
    _collective(
        "collective-permute-start",
        Effect.ALWAYS,
        in_place=InPlace.SLICES,
        forwarding=_KEEPS_OPERANDS,
    ),
    _collective("collective-permute-done", Effect.ALWAYS, 1, forwarding=_TAKES_RESULTS),
    _collective("collective-reduce", Effect.COLLECTIVE, reduces=True),
    _collective("ragged-all-to-all", Effect.NEVER, 6, in_place=InPlace.SECOND),
    _collective("reduce-scatter", Effect.COLLECTIVE, reduces=True),
]

OPCODES: Final = {row.name: row for row in _ROWS}

CALLEE_LISTS: Final = ("branch_computations", "called_computations")
"""The callee attributes that hold any number of computations."""


def known_opcode(name: str) -> Opcode:
    """Return the opcode of this name, which must be in the table."""
    if name not in OPCODES:
        suggestion = did_you_mean(name, OPCODES, prefix="")
        raise EditError(f"'{name}' is not an opcode that hloscope knows.{suggestion}")
    return OPCODES[name]


def opcode_named(name: str) -> Opcode:
    """Return the row for `name`. An unknown opcode gets side effects and any callees."""
    return OPCODES.get(name) or Opcode(name, _UNKNOWN)


def opcodes(names: str) -> frozenset[Opcode]:
    """Return the opcodes that `names` lists, between spaces. A typo fails at import."""
    return frozenset([OPCODES[name] for name in names.split()])


def by_opcode(rows: dict[str, _Row]) -> dict[Opcode, _Row]:
    """Key a table by `Opcode`, given rows that each list their opcodes, between spaces.

    A typo, or an opcode with two rows, fails at import.
    """
    table: dict[Opcode, _Row] = {}
    for names, row in rows.items():
        for name in names.split():
            if OPCODES[name] in table:
                raise ValueError(f"{name} has two rows")
            table[OPCODES[name]] = row
    return table


# Rows that are singled out by identity, where no role would say more than the name.
ADD: Final = OPCODES["add"]
ALL_REDUCE: Final = OPCODES["all-reduce"]
ASYNC_DONE: Final = OPCODES["async-done"]
ASYNC_START: Final = OPCODES["async-start"]
ASYNC_UPDATE: Final = OPCODES["async-update"]
BITCAST: Final = OPCODES["bitcast"]
BITCAST_CONVERT: Final = OPCODES["bitcast-convert"]
BROADCAST: Final = OPCODES["broadcast"]
CALL: Final = OPCODES["call"]
COLLECTIVE_BROADCAST: Final = OPCODES["collective-broadcast"]
COMPARE: Final = OPCODES["compare"]
CONDITIONAL: Final = OPCODES["conditional"]
CONSTANT: Final = OPCODES["constant"]
CONVOLUTION: Final = OPCODES["convolution"]
COPY: Final = OPCODES["copy"]
COPY_DONE: Final = OPCODES["copy-done"]
COPY_START: Final = OPCODES["copy-start"]
CUSTOM_CALL: Final = OPCODES["custom-call"]
DOMAIN: Final = OPCODES["domain"]
DOT: Final = OPCODES["dot"]
DYNAMIC_SLICE: Final = OPCODES["dynamic-slice"]
DYNAMIC_UPDATE_SLICE: Final = OPCODES["dynamic-update-slice"]
FUSION: Final = OPCODES["fusion"]
GET_TUPLE_ELEMENT: Final = OPCODES["get-tuple-element"]
MAP: Final = OPCODES["map"]
PARAMETER: Final = OPCODES["parameter"]
RECV: Final = OPCODES["recv"]
REDUCE: Final = OPCODES["reduce"]
RNG: Final = OPCODES["rng"]
SCATTER: Final = OPCODES["scatter"]
SELECT: Final = OPCODES["select"]
SEND: Final = OPCODES["send"]
SLICE: Final = OPCODES["slice"]
SORT: Final = OPCODES["sort"]
SUBTRACT: Final = OPCODES["subtract"]
TRANSPOSE: Final = OPCODES["transpose"]
TUPLE: Final = OPCODES["tuple"]
WHILE: Final = OPCODES["while"]
