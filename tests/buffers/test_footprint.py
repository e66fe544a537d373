"""Each kind of evidence against XLA's CPU compiler, and what happens when it is bad."""

import copy
import pickle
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


def step(x, w):
    return jnp.tanh(x @ w) @ w.T


def dump_step(folder, dtype="int8", donated=()):
    shapes = [jax.ShapeDtypeStruct(shape, dtype) for shape in ((64, 32), (32, 32))]
    options = {"xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": True}
    lowered = jax.jit(step, donate_argnums=donated).lower(*shapes)
    lowered.compile(compiler_options={"xla_dump_to": str(folder), **options})
    return only(folder, "*after_optimizations.txt")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"dtype": "int8"}, {"dtype": "int16"}),
        ({"dtype": "float32"}, {"dtype": "float32", "donated": 0}),
        ({"dtype": "float32", "donated": 0}, {"dtype": "float32"}),
    ],
)
def test_an_assignment_with_the_same_names_and_dimensions_may_be_stale(tmp_path, old, new):
    text, newer = dump_step(tmp_path / "old", **old), dump_step(tmp_path / "new", **new)
    shutil.copy(newer, text)
    with pytest.warns(HloWarning, match="ignoring the") as caught:
        report = memory(text)
    assert len(caught) == 2
    assert (report.exact, report.peak_bytes) == (False, memory(newer).peak_bytes)


CHAIN = """HloModule m, is_scheduled=true
ENTRY main {
  x = f32[2,4]{1,0} parameter(0)
  a = f32[2,4]{1,0} reverse(x), dimensions={0}
  b = f32[2,4]{1,0} reverse(a), dimensions={0}
  c = f32[2,4]{1,0} reverse(b), dimensions={0}
  ROOT d = f32[2,4]{1,0} add(c, b)
}"""
CHAIN_ASSIGNMENT = """BufferAssignment:
allocation 0: size 32, parameter 0, shape |f32[2,4]| at ShapeIndex {}:
 value: <0 x @0> (size=32,offset=0): f32[2,4]{1,0}
allocation 1: size 32, maybe-live-out:
 value: <4 d @0> (size=32,offset=0): f32[2,4]{1,0}
allocation 2: size 64, preallocated-temp:
 value: <1 a @0> (size=32,offset=0): f32[2,4]{1,0}
 value: <2 b @0> (size=32,offset=32): f32[2,4]{1,0}
 value: <3 c @0> (size=32,offset=0): f32[2,4]{1,0}

Total bytes used: 128 (128B)
HloLiveRange (max 5):
  InstructionSequence:
    0:x
    1:a
    2:b
    3:c
    4:d
  BufferLiveRange:
    a{}:1-2
    b{}:2-4
    c{}:3-4
  Live ranges at 2 (peak):
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a = f32[2,4]{1,0}", "a = f32[2,4]{0,1}", r"its %a is f32\[2,4\]\{1,0\}, but"),
        ("add(c, b)", "add(c, a)", "it frees %a at another step"),
        ("add(c, b)", "add(c, c)", "it frees %b at another step"),
        ("ROOT d", "e = f32[2,4] negate(x)\n ROOT d", "no place for %e"),
        (
            "c = f32[2,4]{1,0} reverse(b), dimensions={0}\n  ROOT d",
            "ROOT c = f32[2,4]{1,0} reverse(b), dimensions={0}\n  d",
            "differ on whether",
        ),
    ],
)
def test_any_difference_in_memory_shows_a_stale_assignment(tmp_path, old, new, cause):
    (tmp_path / "m-buffer-assignment.txt").write_text(CHAIN_ASSIGNMENT)
    (tmp_path / "m.txt").write_text(CHAIN)
    assert memory(tmp_path / "m.txt").exact
    (tmp_path / "m.txt").write_text(CHAIN.replace(old, new))
    with pytest.warns(HloWarning, match=cause):
        assert not memory(tmp_path / "m.txt").exact


def test_the_placeholder_for_live_ranges_is_as_no_file(dump):
    only(dump, PROTO).unlink()
    only(dump, RANGES).write_text(
        "HloLiveRange not available (finalized or constructed from proto)"
    )
    assert memory(dump).evidence == "assignment"


def repickled(module):
    return pickle.loads(pickle.dumps(module))


@pytest.mark.parametrize("copied", [repickled, copy.copy, copy.deepcopy, lambda m: m.clone()])
def test_a_copy_has_the_same_evidence_until_an_edit(compiled, dump, copied):
    for source in (dump, only(dump, "*after_optimizations.txt"), compiled[2]):
        module = load(source)
        assert memory(copied(copied(module))) == memory(module)
        twin = copied(module)
        twin.entry.root.rename("renamed")
        assert memory(twin).evidence == memory(copied(twin)).evidence == "schedule"
        assert memory(module).evidence != "schedule"


def test_a_pickle_needs_no_files(dump):
    module = load(only(dump, "*after_optimizations.txt"))
    stored = pickle.dumps(module)
    shutil.rmtree(dump)
    assert memory(pickle.loads(stored)).evidence == "proto"
    with pytest.warns(HloWarning, match="lacks a file"):
        assert memory(repickled(module)).evidence == "schedule"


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
