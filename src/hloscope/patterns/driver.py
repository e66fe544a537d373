"""`rewrite`: applies rules until none applies, as MLIR's greedy driver does.

A sweep tries every instruction, callees and operands first. After a rewrite it also tries what
was added, and the instructions near enough for a pattern to see the change. That finds all that
patterns can see, at a cost linear in the module and in what the rewrites touch. A rule's function
may look further, so sweeps repeat until one changes nothing, which is usually the second.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple

from hloscope.builder import Builder
from hloscope.edits.common.buffers import FixedBuffers
from hloscope.edits.common.constraints import is_fused
from hloscope.edits.common.custom_fusions import custom_fusions_around, warn_of_edits
from hloscope.edits.common.effects import Effects
from hloscope.errors import EditError, HloError
from hloscope.ir.computation import Computation
from hloscope.ir.editing import preconditions
from hloscope.ir.editing.additions import Additions
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Opcode
from hloscope.ir.partial import open_computations
from hloscope.ir.walks import is_async_wrapped, users_of
from hloscope.passes.changes import Changes, Log
from hloscope.patterns.convergence import Convergence
from hloscope.patterns.matching import captures_taken, require_scope
from hloscope.patterns.nodes import State
from hloscope.patterns.reader import Pattern, read_pattern
from hloscope.patterns.replacement import Replacement, discard
from hloscope.patterns.rules import Rule
from hloscope.patterns.worklist import Worklist

_FEW_USERS = 2
"""With no more users than this, a change in their number is followed up within the sweep."""


def rewrite(
    scope: Module | Computation,
    rules: Rule | Iterable[Rule],
    *,
    once: bool = False,
    limit: int | None = None,
) -> Changes:
    """Rewrite a module, or one computation without its callees, until no rule applies.

    The first rule that gives a replacement wins, and what that leaves dead is removed. With
    `once=True`, each instruction that is there at the start is tried once, and nothing else is.
    A rule that rewrites inside a custom fusion is warned about, since its library may then fail.

    Rules that do not converge raise `EditError`: when they go round in a circle, or after `limit`
    rewrites, by default 10,000 and 10 for each instruction. After any error the module is valid,
    and holds the rewrites that came before.
    """
    require_scope(scope)
    if limit is not None and not (isinstance(limit, int) and limit >= 0):
        raise HloError(f"limit must be a number of rewrites, not {limit!r}")
    convergence = Convergence(scope.instruction_count, limit)
    return _Driver(scope, _prepared(rules), convergence, once=once).run()


class _Prepared(NamedTuple):
    """A rule, with what has to be worked out for it only once."""

    rule: Rule
    pattern: Pattern
    opcodes: frozenset[Opcode] | None
    arguments: tuple[str, ...]


def _prepared(rules: object) -> list[_Prepared]:
    prepared = []
    for rule in rules if isinstance(rules, Iterable) else [rules]:
        if not isinstance(rule, Rule):
            raise HloError(f"expected rules made with @patterns.rule, not {type(rule).__name__}")
        pattern = read_pattern(rule.pattern)
        arguments = captures_taken(rule.function, pattern, takes_builder=True)
        prepared.append(_Prepared(rule, pattern, pattern.node.opcodes(), arguments))
    return prepared


class _Driver:
    """One run of `rewrite`."""

    def __init__(
        self,
        scope: Module | Computation,
        rules: list[_Prepared],
        convergence: Convergence,
        *,
        once: bool,
    ) -> None:
        self._scope = scope
        self._module = scope if isinstance(scope, Module) else scope.module
        self._rules = rules
        self._convergence = convergence
        self._once = once
        self._depth = max([each.pattern.depth for each in rules], default=0)
        self._rules_by_opcode: dict[Opcode, list[_Prepared]] = {}
        self._incomplete = set(open_computations(self._module))
        self._effects = Effects()
        self._fixed = FixedBuffers(self._module)
        self._log = Log()
        self._edited: dict[str, set[Computation]] = {}  # by the name of the rule
        # Each of these two looks at every call site.
        self._is_fused = functools.cache(is_fused)
        self._is_wrapped = functools.cache(is_async_wrapped)
        # These two belong to one sweep.
        self._worklist = Worklist(())
        self._skipped: list[tuple[Instruction, str]] = []

    def run(self) -> Changes:
        """Sweep until nothing changes."""
        while self._sweep() and not self._once:
            pass
        for instruction, reason in self._skipped:
            if self._is_present(instruction):
                self._log.skip(instruction.name, reason)
        for name, computations in self._edited.items():
            warn_of_edits(f"the rule {name}", custom_fusions_around(computations))
        return self._log.result()

    def _is_present(self, instruction: Instruction) -> bool:
        return self._module.find(instruction.name) is instruction

    def _sweep(self) -> bool:
        """Try every instruction, and return whether any was rewritten."""
        scope = self._scope
        computations = scope.post_order() if isinstance(scope, Module) else [scope]
        self._worklist = Worklist(each for c in computations for each in c.instructions)
        self._skipped = []
        has_changed = False
        while self._worklist:
            instruction, levels = self._worklist.take()
            if not self._is_present(instruction):
                continue
            if self._try_rules(instruction):
                has_changed = True
            elif levels:
                for user in users_of(instruction):
                    self._worklist.put(user, levels - 1)
        return has_changed

    def _try_rules(self, instruction: Instruction) -> bool:
        """Try each way in which each rule matches, and return whether one was applied."""
        opcode = instruction.opcode
        rules = self._rules_by_opcode.get(opcode)
        if rules is None:
            rules = [each for each in self._rules if each.opcodes is None or opcode in each.opcodes]
            self._rules_by_opcode[opcode] = rules
        for prepared in rules:
            for state in prepared.pattern.node.solve(instruction, State({})):
                if self._try_match(prepared, instruction, state):
                    return True
        return False

    def _try_match(self, prepared: _Prepared, old: Instruction, state: State) -> bool:
        additions, name = Additions(self._module), prepared.rule.name
        replacement = None
        try:
            replacement = self._propose(prepared, old, state, additions)
        except Exception as error:
            error.add_note(f"while the rule {name} was rewriting %{old.name}")
            raise
        finally:
            if replacement is None:
                discard(self._module, additions, keep=lambda _: False)
        if replacement is None:
            return False
        self._edited.setdefault(name, set()).add(old.parent)
        users = old.users
        callees = additions.computations() if self._scope is self._module else []
        inner = [each for callee in reversed(callees) for each in callee.instructions]
        relieved = replacement.apply(name, self._log)
        if not self._once:
            self._worklist.put_first(inner + replacement.added)
            for user in users:
                self._worklist.put(user, max(self._depth - 1, 0))
            for operand in relieved:
                if operand.user_count <= _FEW_USERS:
                    self._worklist.put(operand, self._depth)
        return True

    def _propose(
        self, prepared: _Prepared, old: Instruction, state: State, additions: Additions
    ) -> Replacement | None:
        """Run a rule's function, and return its replacement if there is one that can be made."""
        rule, computation = prepared.rule, old.parent
        builder = Builder(computation, like=old, before=old)
        new = rule.function(builder, **{name: state.captures[name] for name in prepared.arguments})
        if new is None or new is old:
            return None
        if not isinstance(new, Instruction):
            raise EditError(f"a rule returns an Instruction or None, not {type(new).__name__}")
        preconditions.require_parent(old)
        preconditions.require_member(computation, new)
        discard(self._module, additions, keep=lambda each: each is new or self._matters(each))
        replacement = Replacement(
            old, new, state.opened(), additions, self._effects, replaces_effects=rule.effects
        )
        if computation in self._incomplete:
            reason: str | None = "its computation lacks instructions, which may use it"
        elif self._is_wrapped(computation):
            reason = "it is in an asynchronous computation, which must stay one operation"
        else:
            reason = replacement.obstacle(self._fixed, is_fused=self._is_fused(computation))
        if reason is not None:
            self._skipped.append((old, f"{rule.name} matches, but {reason}"))
            return None
        self._fixed.pass_on(old, new)
        self._convergence.count(rule.name, old, new if additions.is_new(new) else None)
        return replacement

    def _matters(self, unused: Instruction) -> bool:
        """Return whether a rule can have meant to add an instruction that nothing uses."""
        return bool(unused.control_successors) or self._effects.of(unused)
