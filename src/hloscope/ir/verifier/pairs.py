"""The rules that tie instructions to each other: starts to dones, and those of one channel."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from hloscope.ir.chains import next_steps
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ALL_REDUCE, RECV, SEND, Opcode, Phase, by_opcode
from hloscope.ir.verifier.faults import Fault
from hloscope.ir.walks import is_async_wrapped, users_of
from hloscope.wording import listing

# A pipelined transfer goes through a loop's state, hence the tuples. `all-gather-start` is in
# neither table, since only a newer XLA demands that it be paired.
_USERS: Final[dict[Opcode, tuple[str, ...]]] = by_opcode(
    {
        "all-reduce-start": ("all-reduce-done",),
        "async-start async-update": ("async-update", "async-done"),
        "collective-permute-start": ("collective-permute-done",),
        "copy-start": ("copy-done",),
        "recv": ("recv-done", "tuple"),
        "send": ("send-done", "tuple"),
    }
)
_OPERANDS: Final[dict[Opcode, tuple[str, ...]]] = by_opcode(
    {
        "all-reduce-done": ("all-reduce-start",),
        "collective-permute-done": ("collective-permute-start",),
        "copy-done": ("copy-start",),
        "recv-done": ("recv", "get-tuple-element"),
        "send-done": ("send", "get-tuple-element"),
    }
)


def pairing_problem(half: Instruction) -> str | None:
    """Check that a start has its one done, and that a done has its start."""
    opcode = half._opcode
    if opcode in _OPERANDS and half._operands:
        operand = half._operands[0]
        if operand._opcode.is_known and operand._opcode.name not in _OPERANDS[opcode]:
            wanted = listing(_OPERANDS[opcode], "or")
            return f"needs its operand to be {wanted}, but %{operand._name} is {operand._opcode}"
        return _host_problem(half, operand)
    if opcode not in _USERS or _is_wrapped_transfer(half):
        return None
    users = [user for user in users_of(half) if user.custom_call_target != "control_dep"]
    if not all(user._opcode.is_known for user in users):
        return None
    is_passed_on = opcode.is_async and len(next_steps(half)) == 1
    if len(users) == 1 and (is_passed_on or users[0]._opcode.name in _USERS[opcode]):
        return None
    found = listing([f"%{user._name} ({user._opcode})" for user in users]) if users else "none"
    return f"needs exactly one user, {listing(_USERS[opcode], 'or')}, but has {found}"


def _is_wrapped_transfer(start: Instruction) -> bool:
    parent = start.parent
    return start._opcode in (SEND, RECV) and parent.root is start and is_async_wrapped(parent)


def _host_problem(done: Instruction, start: Instruction) -> str | None:
    if start._opcode.phase is not Phase.START or "channel_id" not in start._attributes:
        return None
    wanted = start._attributes.get("is_host_transfer", False)
    if done._attributes.get("is_host_transfer", False) == wanted:
        return None
    return f"needs is_host_transfer={str(wanted).lower()}, as %{start._name} has"


def channel_faults(communicating: list[Instruction]) -> Iterator[Fault]:
    """Compare the host transfers of each channel, and the layout constraints of all-reduces."""
    first_on: dict[int, Instruction] = {}
    constrained: dict[bool, list[Instruction]] = {True: [], False: []}
    for each in communicating:
        opcode, attributes = each._opcode, each._attributes
        if opcode.is_continuation:
            continue
        if opcode.collective == ALL_REDUCE.name:
            constrained[attributes.get("constrain_layout", False)].append(each)
        elif attributes.get("is_host_transfer") and "channel_id" in attributes:
            first = first_on.setdefault(attributes["channel_id"], each)
            ours, theirs = _transfer(each), _transfer(first)
            if differences := [key for key in ours if ours[key] != theirs[key]]:
                shares = f"shares the host channel {attributes['channel_id']} with %{first._name}"
                yield Fault(each, f"{shares}, so it needs the same {listing(differences)}")
    fewer, more = sorted(constrained.values(), key=len)
    if fewer:
        differs = f"differs from %{more[0]._name} in constrain_layout"
        yield Fault(fewer[0], f"{differs}, on which all of a module's all-reduces must agree")


def _transfer(transfer: Instruction) -> dict[str, object]:
    attributes = transfer._attributes
    return {
        "opcode": transfer._opcode,
        "shapes": [each._shape for each in (transfer, *transfer._operands)],
        "frontend_attributes": dict(attributes.get("frontend_attributes", {})),
        "backend_config": "".join(str(attributes.get("backend_config", "")).split()),
    }
