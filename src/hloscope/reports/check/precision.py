"""The finding about products in f32 in a model that otherwise computes in narrower types.

Only the forward pass is judged. The gradient of a narrow product that accumulates in f32 has an
f32 input, and optimizers multiply in f32 on purpose.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hloscope.analysis.arguments import framework_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.attribution import FORWARD, OTHER, CostAttribution
from hloscope.analysis.cost.libraries.table import is_product
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import SAME_DATA, walk_back
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import target_of
from hloscope.frameworks import Framework, is_cast
from hloscope.ir.element_formats import FLOAT_FORMATS
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import OPCODES
from hloscope.ir.origin import FIRST_STAGE
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.ir.walks import (
    all_instructions,
    enclosing_fusion,
    module_order,
    op_name_of,
    operands_of,
)
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.check.shapes import distinct_shapes
from hloscope.wording import percent

_LEAST_PERCENT_WIDE = 20
_LEAST_PERCENT_NARROW = 30
_MOST_STEPS = 48
_CONVERT = OPCODES["convert"]
_NARROW = frozenset(each for each in FLOAT_FORMATS if ELEMENT_BITS[each] < 32)

_CAST = (
    "Cast both inputs to the narrow type. One f32 weight, scale, bias or mask is enough to widen"
    " all that is computed from it."
)
_ADVICE = dict.fromkeys(Framework, _CAST) | {
    Framework.JAX: f"{_CAST} To accumulate in f32, pass preferred_element_type=jnp.float32."
}


class _Product(NamedTuple):
    """A product with all its runs. `narrow_type` is one that an input has, or is widened from."""

    instruction: Instruction
    site: Instruction
    line: SourceLine | None
    flops: int
    is_wide: bool
    narrow_type: str | None


def wide_products(analyses: Analyses) -> Iterator[Candidate]:
    """Find f32 products that are much of the work of a narrow model."""
    module = analyses.module
    if module.is_partial or why_types_are_unknown(analyses):
        return
    if not any(each.element_type in _NARROW for each in analyses.get(distinct_shapes)):
        return
    instructions = list(filter(is_product, all_instructions(module)))
    if not any(map(_has_f32_input, instructions)):
        return
    products = _forward_products(analyses, instructions)
    total = sum(each.flops for each in products)
    narrow_type = _usual_narrow_type(products, total)
    if narrow_type is None:
        return
    wide = [each for each in products if each.is_wide]
    flops, last = sum(each.flops for each in wide), products[-1]
    # The last product makes the logits, which are usually in f32 on purpose.
    excused = last.flops if last.is_wide and 2 * last.flops < total else 0
    if 100 * (flops - excused) < _LEAST_PERCENT_WIDE * total:
        return
    inputs = [operands_of(each.instruction)[:2] for each in wide]
    message = (
        f"{percent(flops, total)} of the FLOPs of the model's products are in f32, though it"
        f" otherwise uses {narrow_type}. The first, %{wide[0].instruction.name},"
        f" multiplies {' by '.join(each.shape.without_layout for each in inputs[0])}."
    )
    yield candidate(
        FindingKind.WIDE_PRODUCT,
        sum(each.shape.data_bytes for pair in inputs for each in pair),
        message,
        _ADVICE[framework_of(analyses)],
        (each.line for each in wide if each.line),
        (each.instruction.name for each in wide),
    )


def why_types_are_unknown(analyses: Analyses) -> str | None:
    """Return what hides the types in which the user wrote the products, if anything does."""
    if target_of(analyses).platform == "tpu" and _has_had_passes(analyses):
        return "a TPU's compiler picks the types of a product's inputs; check the lowered module"
    return None


def _has_had_passes(analyses: Analyses) -> bool:
    """Whether a module is compiled, or was dumped on the way there."""
    is_midway = analyses.module.origin.stage not in (None, FIRST_STAGE)
    return is_midway or bool(target_of(analyses).is_optimized)


def _usual_narrow_type(products: list[_Product], total: int) -> str | None:
    """Return the model's type, if many products are narrow or most have a narrow input."""
    by_type: Counter[str] = Counter()
    for each in products:
        if each.narrow_type:
            by_type[each.narrow_type] += each.flops
    narrow = sum(each.flops for each in products if each.narrow_type and not each.is_wide)
    is_narrow = 100 * narrow > _LEAST_PERCENT_NARROW * total or 2 * by_type.total() > total
    return by_type.most_common(1)[0][0] if is_narrow else None


def _has_f32_input(product: Instruction) -> bool:
    """A product that names an algorithm rounds its inputs as the user chose."""
    types = [each.shape.element_type for each in operands_of(product)[:2]]
    return "f32" in types and "algorithm" not in product.attributes


def _forward_products(analyses: Analyses, instructions: list[Instruction]) -> list[_Product]:
    """Return those of the forward pass in the module's order, or all if names tell of no pass."""
    attribution = analyses.get(CostAttribution)
    found: dict[str, list[_Product]] = {FORWARD: [], OTHER: []}
    for product in instructions:
        site = product
        while fusion := enclosing_fusion(site):
            site = fusion
        for context, runs in attribution.contexts.of.get(site.parent, {}).items():
            place = attribution.main_place(product if op_name_of(product) else site, context)
            if place.direction in found:
                flops = runs * attribution.costs.of(product).flops
                types = _types(analyses, product)
                found[place.direction].append(_Product(product, site, place.line, flops, *types))
    return sorted(found[FORWARD] or found[OTHER], key=lambda each: module_order(each.site))


def _types(analyses: Analyses, product: Instruction) -> tuple[bool, str | None]:
    """Return whether the user wrote a product in f32, and the narrow type behind an input."""
    inputs = operands_of(product)[:2]
    widenings = list(filter(None, map(_widening, inputs)))
    behind = (each.shape.element_type for each in (*inputs, *(w.operand(0) for w in widenings)))
    narrow_type = next((each for each in behind if each in _NARROW), None)
    # The CPU's compiler widens narrow products itself. For bf16 its conversions have no op name.
    # For other types they are on both inputs, and may have borrowed a name.
    names = [op_name_of(each) for each in widenings]
    are_borrowed = narrow_type != "bf16" and len(names) == 2 and not all(map(is_cast, names))
    is_compilers = "" in names or are_borrowed
    is_cpus = is_compilers and _has_had_passes(analyses) and target_of(analyses).platform != "gpu"
    return _has_f32_input(product) and not is_cpus, narrow_type


def _widening(operand: Instruction) -> Instruction | None:
    """Return the nearest conversion from a narrow type, if an array has only been moved since."""
    walk = walk_back(Position(operand), follow=SAME_DATA, limit=_MOST_STEPS)
    steps = (each.position.instruction for each in walk.visited)
    conversions = (each for each in steps if each.opcode is _CONVERT)
    return next((c for c in conversions if c.operand(0).shape.element_type in _NARROW), None)
