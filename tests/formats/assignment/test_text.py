import pytest

from hloscope.errors import ParseError
from hloscope.formats.assignment.model import AssignedValue
from hloscope.formats.assignment.text import read_assignment_text
from hloscope.ir.syntax.shape_reader import parse_shape
from hloscope.reports.memory import memory

ASSIGNMENT = """BufferAssignment:
allocation 0: size 32, page 0, parameter 0, shape |f32[8]| at ShapeIndex {}:
 value: <1 x @0> (size=32,offset=0): f32[8]{0}
allocation 1: size 4, thread-local:
 value: <2 lhs @0> (size=4,offset=0): f32[]
allocation 2: size 320, color 5, preallocated-temp:
 value: <3 pair{} @5> (size=16,offset=0): (f32[<=8]{0:S(5)}, s32[])
 value: <4 pair{0} (phi) @5> (size=36,offset=256): f32[<=8]{0:S(5)}
"""
RANGES = """HloLiveRange (max 2):
  InstructionSequence:
    0:x
    1:pair
  BufferLiveRange:
    x{}:0-2
    pair{0}:1-2
  Live ranges at 1 (peak):
    x{}: 32 bytes (cumulative: 32 bytes)
"""


def test_three_files_or_one():
    assignment = read_assignment_text(ASSIGNMENT, RANGES)
    parameter, arena = assignment.allocations
    assert (parameter.is_parameter, parameter.is_temporary) == (True, False)
    assert (arena.size, arena.memory_space, arena.clock) == (320, 5, ["x", "pair"])
    assert arena.values == [
        AssignedValue("pair", (), None, 0, 16),
        AssignedValue("pair", (0,), parse_shape("f32[<=8]{0:S(5)}"), 256, 36, (1, 2)),
    ]
    older = f"{ASSIGNMENT}\nTotal bytes used: 356 (356B)\n\nUsed values:\n<1 x @0>\n\n{RANGES}"
    assert read_assignment_text(older) == assignment
    assert read_assignment_text(older.replace("\n", "\r\n")) == assignment


@pytest.mark.parametrize(
    ("assignment", "ranges", "message"),
    [
        (ASSIGNMENT[:-40], RANGES, r"assignment.txt:8: expected an allocation or a value"),
        (ASSIGNMENT, "hello", r"live-range.txt: expected a line 'HloLiveRange"),
        (ASSIGNMENT, RANGES.replace("1-2", "1-9"), r":7: this range is outside"),
        (ASSIGNMENT, RANGES.replace("1:pair", "2:pair"), r":4: expected the next instruction"),
        (ASSIGNMENT, RANGES.partition("  Live ranges at")[0], "ends in the middle"),
    ],
)
def test_damage_is_named(assignment, ranges, message):
    with pytest.raises(ParseError, match=message):
        read_assignment_text(assignment, ranges)


def test_a_computation_that_the_async_shorthand_hides(tmp_path):
    files = {
        "": """HloModule m, is_scheduled=true
ENTRY main {
  x = f32[8] parameter(0)
  start = ((f32[8]), f32[8]) custom-call-start(x), custom_call_target="f"
  done = f32[8] custom-call-done(start)
  ROOT out = f32[1] slice(done), slice={[0:1]}
}""",
        "-buffer-assignment": """BufferAssignment:
allocation 0: size 32, parameter 0, shape |f32[8]| at ShapeIndex {}:
 value: <0 x @0> (size=32,offset=0): f32[8]{0}
allocation 1: size 4, maybe-live-out:
 value: <1 out @0> (size=4,offset=0): f32[1]{0}
allocation 2: size 32, preallocated-temp:
 value: <2 hidden.7 @0> (size=32,offset=0): f32[8]{0}
""",
        "-live-range": """HloLiveRange (max 6):
  InstructionSequence:
    0:x
    1:param.3
    2:hidden.7
    3:start
    4:done
    5:out
  BufferLiveRange:
    hidden.7{}:2-5
  Live ranges at 5 (peak):
""",
    }
    for suffix, text in files.items():
        (tmp_path / f"module_0000.m.cpu_after_optimizations{suffix}.txt").write_text(text)
    report = memory(tmp_path)
    assert (report.evidence, report.peak_bytes) == ("text", 68)
