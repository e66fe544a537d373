"""What a call site demands of the insides of its callees: their threads, shardings and contents."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, CONDITIONAL, FUSION, WHILE, Opcode, opcodes
from hloscope.ir.verifier.faults import Fault, is_judged
from hloscope.ir.verifier.shardings import have_same_sharding
from hloscope.ir.walks import MAIN_THREAD, sites_calling, users_of

_IN_A_GROUP_OF_TRANSFERS: Final = opcodes("bitcast parameter recv send tuple")
_BESIDE_A_BARRIER: Final = opcodes("get-tuple-element parameter")


def looks_inside(opcode: Opcode) -> bool:
    """Return whether the opcode demands more of its callees than a signature."""
    return opcode is FUSION or opcode is WHILE or opcode is CONDITIONAL or opcode is ASYNC_START


def callee_faults(site: Instruction) -> Iterator[Fault]:
    """Check the callees of a site that `looks_inside` them, and has the right number of them."""
    opcode = site._opcode
    if opcode is ASYNC_START:
        yield from _wrapped_faults(site, site._callees[0])
        return
    thread = site.parent._thread
    for callee in dict.fromkeys(site._callees):
        if callee._thread != thread:
            calls = f"calls %{callee._name}, which is on '{callee._thread}'"
            yield Fault(site, f"is on the thread '{thread}', but {calls}")
    if opcode is FUSION:
        yield from _fused_faults(site, site._callees[0])
    else:
        yield from _sharding_faults(site)


def _fused_faults(fusion: Instruction, body: Computation) -> Iterator[Fault]:
    owner = next(site for site in sites_calling(body) if site._opcode is FUSION)
    if body.is_entry:
        yield Fault(fusion, f"fuses %{body._name}, which is the entry and so cannot be fused")
        return
    if owner is not fusion:
        yield Fault(fusion, f"shares %{body._name} with %{owner._name}, but needs its own")
        return
    root = body.root
    if root.user_count:
        user = next(iter(users_of(root)))
        yield Fault(root, f"is the root of a fusion, so nothing may use it, but %{user._name} does")
        return
    each = body._first
    while each is not None:
        if not each.user_count and each is not root and not each.has_side_effect:
            yield Fault(each, "is unused, but in a fusion all but the root needs a user")
        each = each._next


def _sharding_faults(site: Instruction) -> Iterator[Fault]:
    if site._opcode is WHILE:
        body, condition = site._callees
        peers = [site, body.root, *body._parameters[:1], *condition._parameters[:1]]
    else:
        peers = [site, *(branch.root for branch in site._callees)]
    peers = [each for each in peers if "sharding" in each._attributes and is_judged(each)]
    for each in peers[1:]:
        if not have_same_sharding(peers[0], each):
            names = f"%{peers[0]._name} and %{each._name}"
            yield Fault(site, f"needs one sharding for its value, but those of {names} differ")
            return


def _wrapped_faults(start: Instruction, wrapped: Computation) -> Iterator[Fault]:
    """On the main thread a start runs one instruction, or else a group of collectives."""
    starts = (site for site in sites_calling(wrapped) if site._opcode is ASYNC_START)
    if wrapped._thread != MAIN_THREAD or next(starts) is not start:
        return
    if "_collectives_group" in start._attributes.get("frontend_attributes", {}):
        return
    held = wrapped.instructions
    if all(each._opcode in _IN_A_GROUP_OF_TRANSFERS or not is_judged(each) for each in held):
        return
    for each in held:
        if each is not wrapped.root and each._opcode not in _BESIDE_A_BARRIER and is_judged(each):
            holds = f"which holds %{each._name}"
            only = "may hold only its root and parameters"
            yield Fault(start, f"runs %{wrapped._name} on the main thread, {holds} but {only}")
            return
