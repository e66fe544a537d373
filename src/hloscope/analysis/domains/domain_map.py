"""The regions that `domain` instructions separate: XLA's `HloDomainMap`.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] negate(x)
...   moved = f32[8] domain(y),
...     domain={kind="sharding", entry={maximal device=1}, exit={maximal device=0}}
...   ROOT z = f32[8] sine(moved)
... }''')
>>> for domain in hloscope.DomainMap(module).domains:
...     print([each.name for each in domain.instructions], domain.metadata)
['x', 'y'] {maximal device=0}
['z'] {maximal device=1}

A domain is a connected component over operand edges, once the `domain` instructions, its
*boundaries*, are taken out. One quick pass shows most computations to be a single domain. The
others take a backward pass with a union-find, and a forward pass that lists the members in order.
The time is close to linear in the operands.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from hloscope.analysis.base import Analysis
from hloscope.analysis.domains.metadata import DomainMetadata, sides_of
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import DOMAIN


@final
@mypyc_attr(acyclic=True)
class Domain:
    """Connected instructions of one computation, and the boundaries around them.

    As in XLA, a domain without instructions lies between two adjacent boundaries, and after a
    boundary that is a root.

    Attributes:
        computation: The computation that the domain is in.
        id: Its index in `DomainMap.domains`.
    """

    def __init__(self, computation: Computation, number: int) -> None:
        self.computation: Final = computation
        self.id: Final = number
        self._instructions: tuple[Instruction, ...] = ()
        self._enter: tuple[Instruction, ...] = ()
        self._exit: tuple[Instruction, ...] = ()
        self._metadata: DomainMetadata | None = None
        self._metadata_id = 0

    def __repr__(self) -> str:
        size = len(self._instructions)
        return f"<Domain {self.id} of %{self.computation._name} with {size} instructions>"

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """The members of the domain, each after all that it depends on."""
        return self._instructions

    @property
    def enter(self) -> tuple[Instruction, ...]:
        """The boundaries that are operands of a member: XLA's `enter_domains`."""
        return self._enter

    @property
    def exit(self) -> tuple[Instruction, ...]:
        """The boundaries whose operand is a member: XLA's `exit_domains`."""
        return self._exit

    @property
    def metadata(self) -> DomainMetadata | None:
        """What the first boundary in `enter`, or else in `exit`, says about this side of it.

        It is `None` for a domain without boundaries.
        """
        return self._metadata

    @property
    def metadata_id(self) -> int:
        """A number that the domains with equal metadata share. It is 0 for those without any."""
        return self._metadata_id


@final
class _Component:
    """A node of the union-find forest. Only the `domain` of a root is meaningful."""

    def __init__(self) -> None:
        self.merged_into: _Component | None = None
        self.domain: Domain | None = None

    def root(self) -> _Component:
        """Return the root of this node's tree, halving the path to it."""
        node = self
        while (parent := node.merged_into) is not None:
            node.merged_into = parent.merged_into or parent
            node = node.merged_into
        return node


@final
class DomainMap(Analysis):
    """The regions that `domain` instructions separate, in a module or in one computation.

    With a `kind`, a `domain` instruction of any other kind is an ordinary member.
    """

    def __init__(
        self, module_or_computation: Module | Computation, *, kind: str | None = None
    ) -> None:
        scope = module_or_computation
        super().__init__(scope if isinstance(scope, Module) else scope.module)
        self._kind = kind or ""
        self._only_computation = scope if isinstance(scope, Computation) else None
        self._domain_list: list[Domain] = []
        # The domain of each computation that is a single one, and the members of the others.
        self._single_domains: dict[Computation, Domain] = {}
        self._components: dict[Instruction, _Component] = {}
        self._metadata_ids: dict[DomainMetadata, int] = {}
        with collector_paused():
            for computation in scope.computations if isinstance(scope, Module) else (scope,):
                if _is_one_domain(computation):
                    domain = self._single_domains[computation] = self._new_domain(computation)
                    domain._instructions = computation.instructions
                else:
                    self._find_components(computation)
                    self._make_domains(computation)
            for domain in self._domain_list:
                self._set_metadata(domain)
        self._domains = tuple(self._domain_list)

    @property
    def domains(self) -> tuple[Domain, ...]:
        """Every domain, empty ones included, in the order of their ids."""
        self._check_fresh()
        return self._domains

    def is_boundary(self, inst: Instruction) -> bool:
        """Return whether `inst` is a `domain` instruction of the map's kind."""
        self._instruction_id(inst)
        return self._is_boundary(inst)

    def domain_of(self, inst: Instruction) -> Domain | None:
        """Return the domain that holds `inst`.

        It is `None` for a boundary, and for an instruction outside the map's computation.
        """
        self._instruction_id(inst)
        component = self._components.get(inst)
        return (
            self._single_domains.get(inst.parent) if component is None else component.root().domain
        )

    def domain_id(self, inst: Instruction) -> int | None:
        """Return the index of `domain_of(inst)` in `domains`, or `None` if it is in no domain."""
        domain = self.domain_of(inst)
        return None if domain is None else domain.id

    def in_same_domain(self, a: Instruction, b: Instruction) -> bool:
        """Return whether one domain holds both. A boundary shares none, even with itself."""
        domain = self.domain_of(a)
        return domain is self.domain_of(b) and domain is not None

    def metadata_id(self, inst: Instruction) -> int:
        """Return a number that instructions share if their domains have equal metadata.

        It is an error if the instruction is in no domain.
        """
        domain = self.domain_of(inst)
        if domain is not None:
            return domain._metadata_id
        if self._only_computation is not None and inst._parent is not self._only_computation:
            raise HloError(
                f"%{inst._name} is not in %{self._only_computation._name}, which this map covers"
            )
        raise HloError(f"%{inst._name} is a boundary between domains, so it has no metadata id")

    def _is_boundary(self, instruction: Instruction) -> bool:
        if instruction._opcode is not DOMAIN:
            return False
        return not self._kind or sides_of(instruction)[1].kind == self._kind

    def _find_components(self, computation: Computation) -> None:
        """Put each member in one component with its operands.

        Going backwards, a member inherits the component of a user, so few new ones are made.
        """
        components = self._components
        instruction = computation._last
        while instruction is not None:
            if not self._is_boundary(instruction):
                own = components.get(instruction)
                if own is None:
                    own = components[instruction] = _Component()
                own = own.root()
                for operand in instruction._operands:
                    other = components.get(operand)
                    if other is None:
                        if not self._is_boundary(operand):
                            components[operand] = own
                    elif other is not own and other.root() is not own:
                        other.root().merged_into = own
            instruction = instruction._previous

    def _make_domains(self, computation: Computation) -> None:
        """Make a domain of each component, numbered in the order of their first members."""
        members: dict[Domain, list[Instruction]] = {}
        boundaries: list[Instruction] = []
        for instruction in computation.instructions:
            if self._is_boundary(instruction):
                boundaries.append(instruction)
                self._add_empty_domains(instruction)
                continue
            component = self._components[instruction].root()
            if component.domain is None:
                component.domain = self._new_domain(computation)
                members[component.domain] = []
            members[component.domain].append(instruction)
        for domain, instructions in members.items():
            domain._instructions = tuple(instructions)
        self._add_boundaries(boundaries)

    def _add_boundaries(self, boundaries: list[Instruction]) -> None:
        """List each boundary as an exit of its operand's domain and an entry of its users' ones."""
        enters: dict[Domain, dict[Instruction, None]] = {}
        exits: dict[Domain, list[Instruction]] = {}
        for boundary in boundaries:
            if (before := self.domain_of(boundary._operands[0])) is not None:
                exits.setdefault(before, []).append(boundary)
            for user in boundary.users:
                if (after := self.domain_of(user)) is not None:
                    enters.setdefault(after, {})[boundary] = None
        for domain, entering in enters.items():
            domain._enter = tuple(entering)
        for domain, exiting in exits.items():
            domain._exit = tuple(exiting)

    def _add_empty_domains(self, boundary: Instruction) -> None:
        computation = boundary.parent
        if self._is_boundary(boundary._operands[0]):
            between = self._new_domain(computation)
            between._enter, between._exit = (boundary._operands[0],), (boundary,)
        if boundary is computation._root:
            self._new_domain(computation)._enter = (boundary,)

    def _new_domain(self, computation: Computation) -> Domain:
        domain = Domain(computation, len(self._domain_list))
        self._domain_list.append(domain)
        return domain

    def _set_metadata(self, domain: Domain) -> None:
        enter, exit = domain._enter, domain._exit
        if enter or exit:
            metadata = domain._metadata = sides_of(enter[0])[1] if enter else sides_of(exit[0])[0]
            ids = self._metadata_ids
            domain._metadata_id = ids.setdefault(metadata, len(ids) + 1)


def _is_one_domain(computation: Computation) -> bool:
    """Return whether there is no `domain` instruction, and just one instruction has no users."""
    unused: i64 = 0
    instruction = computation._first
    while instruction is not None:
        if instruction._opcode is DOMAIN:
            return False
        if instruction._only_user is None and not instruction._use_counts:
            unused += 1
        instruction = instruction._next
    return unused == 1
