"""What hloscope knows about each opcode, as rows of one table.

Analyses ask a row for a role (`opcode.flow`, `opcode.effect`) and keep no lists
of names. The attributes that an opcode takes are in `attribute_table`.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import Final, final

VARIADIC: Final = -1
"""The arity of an opcode that takes any number of operands."""


class CallContext(Enum):
    """How a computation is called: XLA's `CallContext`."""

    EMBEDDED = "embedded"
    """As part of one operation: a fusion body, a reducer, a comparator."""
    CONTROL_FLOW = "control_flow"
    """As a program of its own: a loop, a branch, a call."""
    BOTH = "both"
    NONE = "none"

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


@final
class Opcode:
    """One row of the table. It equals its name, so `instruction.opcode == "while"` works."""

    def __init__(
        self,
        name: str,
        arity: int = VARIADIC,
        *,
        callee_attributes: tuple[str, ...] = (),
        call_context: CallContext = CallContext.NONE,
        flow: Flow = Flow.COMPUTE,
        effect: Effect = Effect.NEVER,
        phase: Phase = Phase.WHOLE,
        collective: str = "",
        is_elementwise: bool = False,
        is_known: bool = True,
    ) -> None:
        self.name: Final = name
        self.arity: Final = arity
        # One attribute per callee, in XLA's slot order, or one that holds a list.
        self.callee_attributes: Final = callee_attributes
        self.call_context: Final = call_context
        self.flow: Final = flow
        self.effect: Final = effect
        self.phase: Final = phase
        # The kind of collective that this is, starts or ends.
        self.collective: Final = collective
        self.is_elementwise: Final = is_elementwise
        self.is_known: Final = is_known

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


def _embedding(name: str, arity: int = VARIADIC, *keys: str, flow: Flow = Flow.COMPUTE) -> Opcode:
    keys = keys or ("to_apply",)
    return Opcode(name, arity, callee_attributes=keys, call_context=CallContext.EMBEDDED, flow=flow)


def _control(name: str, arity: int, flow: Flow, *keys: str, phase: Phase = Phase.WHOLE) -> Opcode:
    context = CallContext.CONTROL_FLOW
    return Opcode(name, arity, callee_attributes=keys, call_context=context, flow=flow, phase=phase)


def _collective(name: str, effect: Effect, arity: int = VARIADIC, reduces: bool = False) -> Opcode:
    kind = name.removesuffix("-start").removesuffix("-done")
    phase = Phase.WHOLE if name == kind else Phase.START if name.endswith("-start") else Phase.DONE
    return Opcode(
        name,
        arity,
        callee_attributes=("to_apply",) if reduces else (),
        call_context=CallContext.EMBEDDED if reduces else CallContext.NONE,
        effect=effect,
        phase=phase,
        collective=kind,
    )


_ELEMENTWISE: Final = {
    1: """abs acos acosh asin asinh atanh bitcast-convert cbrt ceil convert cosh cosine
        count-leading-zeros erf exponential exponential-minus-one floor imag is-finite log
        log-plus-one logistic negate not popcnt real reduce-precision round-nearest-afz
        round-nearest-even rsqrt sign sine sinh sqrt tan tanh""",
    2: """add and atan2 compare complex divide maximum minimum mulhi multiply or power remainder
        shift-left shift-right-arithmetic shift-right-logical stochastic-convert subtract xor""",
    3: "clamp select",
}

_PLAIN: Final = {
    0: "constant iota partition-id replica-id",
    1: """broadcast cholesky fft get-dimension-size reshape reverse rng-bit-generator slice topk
        transpose""",
    2: "convolution dot gather pad set-dimension-size triangular-solve",
    3: "batch-norm-training ragged-dot",
    4: "scaled-dot",
    5: "batch-norm-grad batch-norm-inference",
    VARIADIC: "after-all concatenate dynamic-reshape dynamic-slice dynamic-update-slice",
}

_ROWS: Final = [
    *[Opcode(n, k, is_elementwise=True) for k, names in _ELEMENTWISE.items() for n in names.split()],
    *[Opcode(n, k) for k, names in _PLAIN.items() for n in names.split()],
    Opcode("parameter", 0, flow=Flow.PARAMETER),
    Opcode("tuple", flow=Flow.TUPLE),
    Opcode("get-tuple-element", 1, flow=Flow.ELEMENT),
    Opcode("bitcast", 1, flow=Flow.BITCAST),
    Opcode("copy", 1, flow=Flow.COPY, is_elementwise=True),
    Opcode("domain", 1, flow=Flow.FORWARD),
    Opcode("opt-barrier", 1, flow=Flow.FORWARD),
    Opcode("add-dependency", 2, flow=Flow.FORWARD),
    Opcode("copy-start", 1, phase=Phase.START),
    Opcode("copy-done", 1, phase=Phase.DONE),
    Opcode("send", 2, effect=Effect.ALWAYS, phase=Phase.START),
    Opcode("send-done", 1, effect=Effect.ALWAYS, phase=Phase.DONE),
    Opcode("recv", 1, effect=Effect.ALWAYS, phase=Phase.START),
    Opcode("recv-done", 1, effect=Effect.ALWAYS, phase=Phase.DONE),
    Opcode("infeed", 1, effect=Effect.ALWAYS),
    Opcode("outfeed", 2, effect=Effect.ALWAYS),
    Opcode("rng", effect=Effect.ALWAYS),
    Opcode("rng-get-and-update-state", 0, effect=Effect.ALWAYS),
    _control("call", VARIADIC, Flow.CALL, "to_apply"),
    _control("while", 1, Flow.WHILE, "body", "condition"),
    _control("conditional", VARIADIC, Flow.CONDITIONAL, "branch_computations"),
    _control("async-start", VARIADIC, Flow.ASYNC_START, "calls", phase=Phase.START),
    _control("async-update", VARIADIC, Flow.ASYNC_UPDATE, phase=Phase.UPDATE),
    _control("async-done", 1, Flow.ASYNC_DONE, phase=Phase.DONE),
    _embedding("fusion", VARIADIC, "calls", flow=Flow.FUSION),
    _embedding("select-and-scatter", 3, "select", "scatter"),
    *[_embedding(name) for name in ("map", "reduce", "reduce-window", "scan", "scatter", "sort")],
    Opcode(
        "custom-call",
        callee_attributes=("called_computations",),
        call_context=CallContext.EMBEDDED,
        effect=Effect.DECLARED,
    ),
    _collective("all-gather", Effect.COLLECTIVE),
    _collective("all-gather-start", Effect.ALWAYS),
    _collective("all-gather-done", Effect.ALWAYS, 1),
    _collective("all-reduce", Effect.COLLECTIVE, reduces=True),
    _collective("all-reduce-start", Effect.ALWAYS, reduces=True),
    _collective("all-reduce-done", Effect.ALWAYS, 1),
    _collective("all-to-all", Effect.COLLECTIVE),
    _collective("collective-broadcast", Effect.ALWAYS),
    _collective("collective-permute", Effect.COLLECTIVE),
    _collective("collective-permute-start", Effect.ALWAYS),
    _collective("collective-permute-done", Effect.ALWAYS, 1),
    _collective("ragged-all-to-all", Effect.NEVER, 6),
    _collective("reduce-scatter", Effect.COLLECTIVE, reduces=True),
]

OPCODES: Final = {row.name: row for row in _ROWS}

CALLEE_LISTS: Final = ("branch_computations", "called_computations")
"""The callee attributes that hold any number of computations."""


def opcode_named(name: str) -> Opcode:
    """The row for `name`. An unknown opcode gets the worst case: effects, and any callees."""
    row = OPCODES.get(name)
    if row is None:
        return Opcode(name, call_context=CallContext.EMBEDDED, effect=Effect.ALWAYS, is_known=False)
    return row


# Rows that are singled out by identity, where no role would say more than the name.
ASYNC_DONE: Final = OPCODES["async-done"]
ASYNC_START: Final = OPCODES["async-start"]
ASYNC_UPDATE: Final = OPCODES["async-update"]
CALL: Final = OPCODES["call"]
CONDITIONAL: Final = OPCODES["conditional"]
CONSTANT: Final = OPCODES["constant"]
COPY: Final = OPCODES["copy"]
CUSTOM_CALL: Final = OPCODES["custom-call"]
DOMAIN: Final = OPCODES["domain"]
FUSION: Final = OPCODES["fusion"]
GET_TUPLE_ELEMENT: Final = OPCODES["get-tuple-element"]
PARAMETER: Final = OPCODES["parameter"]
TUPLE: Final = OPCODES["tuple"]
WHILE: Final = OPCODES["while"]
