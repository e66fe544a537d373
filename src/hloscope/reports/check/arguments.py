"""The findings about a program's arguments, and about arrays that should have been arguments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from hloscope.analysis.arguments import framework_of, is_captured
from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.replication import argument_shardings, replicated_arguments
from hloscope.analysis.sources import SourceLine, cached_sources, nearest_first
from hloscope.analysis.target import target_of
from hloscope.formats.argument_shardings import recorded_shardings
from hloscope.frameworks import EQUINOX_ARGUMENTS, Framework, tree_name
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT
from hloscope.ir.partial import program_arguments
from hloscope.ir.walks import instructions_with, users_of
from hloscope.reports.check.candidates import Candidate, candidate
from hloscope.reports.check.model import FindingKind
from hloscope.reports.check.thresholds import SEVERAL_UNUSED_LEAVES, SMALL_REPLICATED_LEAVES
from hloscope.reports.common.phrases import pytree_of
from hloscope.reports.common.thresholds import KIB, MIB
from hloscope.reports.common.totals import grouped
from hloscope.reports.dead import DeadReport
from hloscope.reports.donation import Argument, DonationReport, Status
from hloscope.wording import listing

_MOST_USERS = 4
_SMALLEST_CONSTANT = 4 * KIB
_SMALLEST_TO_SHARD = MIB
_LARGE_LEAF = 16 * MIB

_ON_UNUSED = {
    Framework.JAX: "Stop passing it. JAX drops such arguments itself, unless keep_unused=True.",
    Framework.PYTORCH: "Stop computing with the tensor, since no result depends on its values.",
    Framework.TENSORFLOW: "Stop passing it.",
}
_ON_UNUSABLE = dict.fromkeys(
    Framework, "Return an array of the same shape, type and sharding, or stop donating it."
) | {Framework.PYTORCH: "Keep the shape, type and sharding of a tensor that is updated in place."}
_ON_MISSED = {
    Framework.JAX: (
        "If the caller is done with the old ones, donate them: jax.jit(donate_argnums=...)."
    ),
    Framework.PYTORCH: (
        "PyTorch/XLA reuses the buffer of a tensor that is updated in place, as by add_() or"
        " copy_(), when torch_xla.sync() ends the step."
    ),
    Framework.TENSORFLOW: "Keep them in tf.Variables, which are updated in place.",
}
_ON_MISSED_BY_EQUINOX = (
    'If the caller is done with them all, donate them: eqx.filter_jit(donate="all").'
)
_ON_CONSTANT = dict.fromkeys(
    Framework,
    "Pass it as an argument. An array that a function closes over is compiled into the"
    " program, which slows compiling and keeps a second copy.",
) | {
    Framework.PYTORCH: (
        "Make it a tensor on the device before the step. A constant is compiled into the program,"
        " which slows compiling and keeps a second copy."
    )
}
_ON_CAPTURED = (
    "Pass it as an argument. JAX does not compile it into the program, but holds on to it with the"
    " compiled function, which cannot donate it, shard it by in_shardings or take a new one."
)
_WHICH_WAY = "XLA may gather it whole again if a product sums over the dimension that is cut."
_ON_REPLICATED = dict.fromkeys(Framework, f"Shard it over the devices. {_WHICH_WAY}") | {
    Framework.JAX: (
        "Shard it over the mesh, as by jax.device_put(w, NamedSharding(mesh, P(None, 'data')))."
        f" {_WHICH_WAY}"
    )
}


def unused_arguments(
    analyses: Analyses, unneeded: DeadReport, donated: DonationReport
) -> Iterator[Candidate]:
    """Find arguments that nothing reads, unless they are there to give an output their buffer."""
    unread = {item.position for item in unneeded.of_cause(FindingKind.UNUSED_ARGUMENT)}
    has_purpose = (Status.REUSED, Status.UNDECIDED)
    idle = [a for a in donated.arguments if a.position in unread and a.status not in has_purpose]
    advice = _ON_UNUSED[framework_of(analyses)]
    for tree in _by_tree(idle):
        message = f"Nothing needs {_arguments_text(tree)}."
        found = _about_arguments(FindingKind.UNUSED_ARGUMENT, tree, message, advice, ())
        yield found._replace(thresholds=SEVERAL_UNUSED_LEAVES) if len(tree) > 1 else found


def unusable_donations(analyses: Analyses, donated: DonationReport) -> Iterator[Candidate]:
    """Find donated arguments whose buffers no output takes."""
    advice = _ON_UNUSABLE[framework_of(analyses)]
    for tree in _by_tree(donated.with_status(Status.IN_VAIN)):
        message = f"Donating {_arguments_text(tree)} saves nothing: {tree[0].reason}."
        yield _about_arguments(FindingKind.UNUSABLE_DONATION, tree, message, advice, tree)


def missed_donation(analyses: Analyses, donated: DonationReport) -> Iterator[Candidate]:
    """Find the arguments whose next versions are returned, and which are not donated."""
    updated = [each for each in donated.arguments if each.is_missed]
    if not updated:
        return
    updated.sort(key=lambda each: -each.bytes)
    names = dict.fromkeys(tree_name(each.name) for each in updated)
    message = f"The program returns new versions of {listing(names)} beside the old ones."
    advice = (
        _ON_MISSED_BY_EQUINOX if EQUINOX_ARGUMENTS in names else _ON_MISSED[framework_of(analyses)]
    )
    yield _about_arguments(FindingKind.MISSED_DONATION, updated, message, advice, updated)


def replicated_arrays(analyses: Analyses, donated: DonationReport) -> Iterator[Candidate]:
    """Find arguments that every device holds whole. One that is cut at all shows a choice."""
    recorded, space = recorded_shardings(analyses.module), target_of(analyses).memory_space
    shardings = argument_shardings(analyses, recorded)
    copies = {
        position_text(position): count
        for position, count in replicated_arguments(analyses, recorded).items()
        if shardings[position].kind == "replicated" and space(position.shape.memory_space).is_main
    }
    whole = (a for a in donated.arguments if a.position in copies and a.bytes >= _SMALLEST_TO_SHARD)
    advice = _ON_REPLICATED[framework_of(analyses)]
    for tree in _by_tree(whole):
        message = (
            f"Each of {copies[tree[0].position]:,} devices holds all of {_arguments_text(tree)}."
        )
        found = _about_arguments(FindingKind.REPLICATED_ARRAY, tree, message, advice, tree)
        has_large_leaf = tree[0].bytes >= _LARGE_LEAF
        yield found if has_large_leaf else found._replace(thresholds=SMALL_REPLICATED_LEAVES)


def why_replicas_are_unknown(analyses: Analyses) -> str | None:
    """Return what hides how the arguments are sharded, if anything does."""
    module = analyses.module
    if not target_of(analyses).is_partitioned:
        return "the module is not partitioned yet, so its shardings may still change"
    has_shards = module.num_partitions > 1 and module.entry.parameters
    if has_shards and not argument_shardings(analyses, recorded_shardings(module)):
        return "the text does not say how the arguments are sharded; pass the proto"
    return None


def _by_tree(arguments: Iterable[Argument]) -> Iterable[list[Argument]]:
    """Group arguments by pytree, each group largest first. Nameless ones count as one tree."""
    largest_first = sorted(arguments, key=lambda each: -each.bytes)
    return grouped(largest_first, lambda each: pytree_of(each.name)).values()


def _arguments_text(tree: list[Argument]) -> str:
    first = tree[0]
    if len(tree) == 1:
        return f"the argument {first.name} (parameter {first.parameter}, {first.shape})"
    return f"the arguments {listing(each.name for each in tree)}"


def _about_arguments(
    kind: FindingKind,
    arguments: list[Argument],
    message: str,
    advice: str,
    located: Iterable[Argument],
) -> Candidate:
    size = sum(each.bytes for each in arguments)
    sources = (line for each in located for line in each.sources)
    return candidate(kind, size, message, advice, sources, (each.position for each in arguments))


def large_constants(analyses: Analyses) -> Iterator[Candidate]:
    """Find large arrays that are compiled into the program, or that JAX passes for a closure."""
    counts, kind = analyses.run_counts(), FindingKind.LARGE_CONSTANT
    advice = _ON_CONSTANT[framework_of(analyses)]
    for constant in instructions_with(analyses.module, CONSTANT):
        if constant.shape.bytes >= _SMALLEST_CONSTANT and counts.runs(constant) != 0:
            shape = constant.shape
            message = f"The constant %{constant.name} holds {shape.without_layout}."
            sources = cached_sources(analyses).first_of(_with_users(constant))
            yield candidate(kind, shape.bytes, message, advice, sources, [constant.name])
    for parameter in program_arguments(analyses.module):
        shape = parameter.shape
        if (
            shape.is_array
            and shape.bytes >= _SMALLEST_CONSTANT
            and is_captured(Position(parameter))
        ):
            message = (
                f"The function closes over {shape.without_layout},"
                f" which JAX passes as the hidden argument %{parameter.name}."
            )
            sources = _nearest_reader_line(analyses, parameter)
            yield candidate(kind, shape.bytes, message, _ON_CAPTURED, sources, [parameter.name])


def _nearest_reader_line(analyses: Analyses, parameter: Instruction) -> tuple[SourceLine, ...]:
    """Return the line that first reads an argument, behind the prefetches and tuples on the way."""
    lines = map(cached_sources(analyses), nearest_first(parameter, users_of))
    return next(filter(None, lines), ())[:1]


def _with_users(constant: Instruction) -> Iterator[Instruction]:
    """Yield a constant, a few of its users and a few of theirs, in search of a source line.

    A constant seldom has a line of its own, nor has the tuple that takes it into a loop.
    """
    yield constant
    users = list(islice(users_of(constant), _MOST_USERS))
    yield from users
    for user in users:
        yield from islice(users_of(user), _MOST_USERS)
