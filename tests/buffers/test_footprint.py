"""Each kind of evidence against XLA's CPU compiler, and what happens when it is bad."""

import random
import shutil
import warnings

import jax
import jax.numpy as jnp
import pytest

from hloscope.errors import HloWarning
from hloscope.formats.loading import load
from hloscope.formats.proto.schema import message_class
from hloscope.reports.memory import memory

ASSIGNMENT, RANGES, PROTO = "*-buffer-assignment.txt", "*-live-range.txt", "*after_opt*.hlo.pb"


def train(weights, x):
    def loss(weights):
        h, _ = jax.lax.scan(lambda h, w: (jnp.tanh(h @ w), None), x, weights)
        return jnp.sum(h * h)

    return weights - 0.1 * jax.grad(loss)(weights)


def branch(weights, x):
    wide = jax.lax.cond(x[0, 0] > 0, lambda: x @ x.T, lambda: jnp.outer(x[:, 0], x[:, 1]))
    return jnp.cumsum(wide, axis=0), weights * 2


def compile_into(folder, function, rows=48):
    lowered = jax.jit(function, donate_argnums=0).lower(jnp.ones((3, 16, 16)), jnp.ones((rows, 16)))
    options = {"xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": True}
    return lowered.compile(compiler_options={"xla_dump_to": str(folder), **options})


@pytest.fixture(scope="module", params=[train, branch])
def compiled(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    return request.param, folder, compile_into(folder, request.param)


@pytest.fixture
def dump(compiled, tmp_path):
    return shutil.copytree(compiled[1], tmp_path / "dump")


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def replayed_peak(folder):
    """XLA's definition, followed to the letter."""
    data = message_class("HloProto").FromString(only(folder, PROTO).read_bytes()).buffer_assignment
    proto = message_class("BufferAssignmentProto").FromString(data)
    sizes = {buffer.id: buffer.size for buffer in proto.logical_buffers}
    held = most = sum(
        max(sizes[each.logical_buffer_id] for each in allocation.assigned)
        for allocation in proto.buffer_allocations
        if allocation.is_entry_computation_parameter
        or allocation.is_constant
        or allocation.maybe_live_out
    )
    roots, holders = {}, dict.fromkeys(sizes, 0)
    for event in (event for trace in proto.heap_simulator_traces for event in trace.events):
        if event.kind == 1:
            root = roots.pop(event.buffer_id)
            holders[root] -= 1
            held -= 0 if holders[root] else sizes[root]
        else:
            root = event.share_with_canonical_id if event.kind == 2 else event.buffer_id
            root = roots[event.buffer_id] = roots.get(root, root)
            held += 0 if holders[root] else sizes[root]
            holders[root] += 1
        most = max(most, held)
    return most


def test_each_kind_of_evidence_gives_xlas_peak(dump):
    truth = replayed_peak(dump)
    reports = [memory(only(dump, PROTO)), memory(dump)]
    for pattern in (PROTO, RANGES, ASSIGNMENT):
        only(dump, pattern).unlink()
        reports.append(memory(dump))
    assert [(each.evidence, each.exact, each.peak_bytes) for each in reports] == [
        ("proto", True, truth),
        ("proto", True, truth),
        ("text", True, truth),
        ("assignment", False, truth),
        ("schedule", False, truth),
    ]


def test_a_cpu_executable_has_no_heap_trace(compiled):
    _, folder, executable = compiled
    report = memory(executable)
    assert (report.evidence, report.exact) == ("assignment", False)
    assert report.peak_bytes == replayed_peak(folder)
    stats = executable.memory_analysis()
    (space,) = report.spaces
    assert space.arguments == stats.argument_size_in_bytes
    assert space.outputs == stats.output_size_in_bytes - stats.alias_size_in_bytes
    assert report.allocated_bytes == space.bytes - space.temporaries + stats.temp_size_in_bytes
    temporary = next(buffer for buffer in report.buffers if buffer.kind == "temporary")
    assert temporary.sources[0].file.endswith("test_footprint.py")
    assert {b.label for b in report.buffers if b.kind == "argument"} == {"weights", "x"}


def test_an_edit_or_a_request_leaves_the_assignment_behind(dump):
    module = load(dump)
    assert memory(module, estimate=True).evidence == "schedule"
    module.entry.root.rename("renamed")
    assert memory(module).evidence == "schedule"


def test_the_files_of_another_compilation_are_not_believed(compiled, dump, tmp_path):
    truth = replayed_peak(dump)
    compile_into(tmp_path / "other", compiled[0], rows=96)
    for pattern in (PROTO, ASSIGNMENT, RANGES):
        shutil.copy(only(tmp_path / "other", pattern), only(dump, pattern))
    with pytest.warns(HloWarning, match="ignoring the") as caught:
        report = memory(only(dump, "*after_optimizations.txt"))
    assert len(caught) == 2
    assert (report.evidence, report.peak_bytes) == ("schedule", truth)


@pytest.mark.parametrize("pattern", [ASSIGNMENT, RANGES])
def test_text_with_lines_missing_never_gives_a_wrong_exact_figure(dump, pattern):
    truth = replayed_peak(dump)
    only(dump, PROTO).unlink()
    module = load(dump)
    path = only(dump, pattern)
    text = path.read_text()
    lines = text.splitlines(keepends=True)
    rng = random.Random(0)
    damaged = [text[: rng.randrange(len(text))] for _ in range(8)]
    damaged += ["".join(lines[:n] + lines[n + 1 :]) for n in rng.sample(range(len(lines)), 24)]
    refused = 0
    for version in ["", "\0\1", *damaged]:
        path.write_text(version)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", HloWarning)
            report = memory(module)
        assert report.peak_bytes == truth
        assert bool(caught) == (report.evidence == "schedule")
        refused += bool(caught)
    assert refused > 2


def test_a_damaged_proto_falls_back_to_the_text(dump):
    path = only(dump, PROTO)
    proto = message_class("HloProto").FromString(path.read_bytes())
    proto.buffer_assignment = proto.buffer_assignment[:-3]
    path.write_bytes(proto.SerializeToString())
    with pytest.warns(HloWarning, match="not a valid BufferAssignmentProto"):
        assert memory(only(dump, "*after_optimizations.txt")).evidence == "text"
