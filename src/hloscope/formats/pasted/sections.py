"""Groups the blocks of a pasted text into modules, and chooses the one to read."""

from __future__ import annotations

from dataclasses import dataclass, field

from hloscope.errors import ParseError, warn
from hloscope.formats.files.choosing import Option, pick
from hloscope.formats.pasted.blocks import Block, Kind
from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import INSTRUCTION, WORD
from hloscope.wording import listing, printable


@dataclass
class Section:
    """The blocks of one module, or of a piece of one."""

    blocks: list[Block] = field(default_factory=list)
    computations: set[str] = field(default_factory=set)
    has_entry: bool = False
    _words: set[str] = field(default_factory=set)
    _blocks_in_words: int = 0

    @property
    def lines(self) -> list[Line]:
        """The lines of all the blocks, in order."""
        return [line for block in self.blocks for line in block.lines]

    @property
    def name(self) -> str:
        """The name in the header, or else of the entry, or else of the last computation."""
        entries = (block for block in self.blocks if block.is_entry)
        first = self.blocks[0]
        return (first if self.has_header else next(entries, self.blocks[-1])).name or "unnamed"

    @property
    def has_header(self) -> bool:
        """Whether the section opens with an `HloModule` line."""
        return self.blocks[0].kind in (Kind.HEADER, Kind.MENTION)

    def add(self, block: Block) -> None:
        """Append a block, and note the computation that it defines."""
        self.blocks.append(block)
        if block.kind in (Kind.COMPUTATION, Kind.TAIL):
            self.computations.add(block.name)
            self.has_entry = self.has_entry or block.is_entry

    def continues_with(self, block: Block) -> bool:
        """Return whether the next block belongs to this module, as opposed to starting another."""
        if block.kind in (Kind.HEADER, Kind.MENTION):
            return False
        if not block.after_prose:
            return True
        if block.kind is Kind.TABLE:
            return not self.computations
        if block.name and block.name in self.computations:
            return False
        return not self.has_entry or (not block.is_entry and self._mentions(block.name))

    def _mentions(self, name: str) -> bool:
        for block in self.blocks[self._blocks_in_words :]:
            for line in block.lines:
                self._words.update(WORD.findall(line.text))
        self._blocks_in_words = len(self.blocks)
        return name in self._words


def group(blocks: list[Block]) -> tuple[list[Section], list[Block]]:
    """Group blocks into sections. Also return the stray instructions that are in none of them."""
    sections: list[Section] = []
    strays: list[Block] = []
    for block in blocks:
        current = sections[-1] if sections else None
        is_inside = current is not None and not block.after_prose
        if block.kind is Kind.ELISION:
            if current is not None and is_inside and not current.has_entry:
                current.add(block)
        elif block.kind is Kind.QUOTE or (block.kind is Kind.STRAY and not is_inside):
            strays.append(block)
        elif current is not None and current.continues_with(block):
            current.add(block)
        else:
            sections.append(Section())
            sections[-1].add(block)
    real = [each for each in sections if each.computations or each.blocks[0].kind is Kind.HEADER]
    return real, strays


def whole_modules(sections: list[Section]) -> list[Section]:
    """Return the sections that have a header or an entry, or all of them if none has."""
    return [each for each in sections if each.has_header or each.has_entry] or sections


def choose(
    sections: list[Section], strays: list[Block], wanted: str | int | None, file: str | None
) -> Section:
    """Return the section that `wanted` names among several modules, or else the only module.

    Unless the user chose a module, warn of any HLO that is left out.
    """
    modules = whole_modules(sections)
    options = [
        Option(
            f"{number}: {each.name} (line {each.blocks[0].lines[0].number})", (each.name,), number
        )
        for number, each in enumerate(modules, 1)
    ]
    if wanted is not None:
        return modules[pick(wanted, options, "module", file) if len(modules) > 1 else 0]
    if len(modules) > 1:
        labels = listing([option.label for option in options], most=8)
        raise ParseError(
            f"this text has {len(modules):,} modules; choose one by number or name with --module"
            f" (in Python, load(..., module=)): {labels}. `summary` and `check` also take --all,"
            " and `diff` compares each with the one before",
            file,
        )
    others = [block for each in sections if each is not modules[0] for block in each.blocks]
    _warn_of_unread(modules[0], [*strays, *others], file)
    return modules[0]


def _warn_of_unread(section: Section, others: list[Block], file: str | None) -> None:
    """Warn of HLO outside the section, unless it only quotes the section."""
    if not others:
        return
    known = {quotation_key(line.text) for line in section.lines}
    lines = (line for block in others for line in block.lines)
    unread = sorted({line.number for line in lines if quotation_key(line.text) not in known})
    if unread:
        place = f"{file}: " if file else ""
        where = f"line{'s' * (len(unread) > 1)} {listing(map(str, unread))}"
        message = f"{place}left out the HLO on {where}, which is outside the module {section.name}"
        warn(printable(message))


def quotation_key(text: str) -> str:
    """Return the part of a line that stays the same when it is quoted, perhaps shortened."""
    instruction = INSTRUCTION.search(text)
    return instruction["instruction"] if instruction else text.strip()
