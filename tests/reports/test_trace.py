import json
import pickle

import pytest
from click.testing import CliRunner
from support import slow_values
from support.random_modules import random_module

from hloscope.analysis.position import Position, position_text
from hloscope.cli.commands.trace import command
from hloscope.formats.text.parser import parse_module
from hloscope.reports.trace import trace

SHARED = """
HloModule shared

pass {
  x = f32[] parameter(0)
  made = f32[] negate(x), metadata={source_file="model.py" source_line=7}
  ROOT both = (f32[], f32[], f32[]) tuple(x, made, made)
}

ENTRY main {
  a = f32[] parameter(0), metadata={op_name="weights"}
  b = f32[] parameter(1)
  first = (f32[], f32[], f32[]) call(a), to_apply=pass
  second = (f32[], f32[], f32[]) call(b), to_apply=pass
  a.out = f32[] get-tuple-element(first), index=0
  b.out = f32[] get-tuple-element(second), index=0
  a.made = f32[] get-tuple-element(first), index=2
  b.made = f32[] get-tuple-element(second), index=2
  a.read = f32[] add(a.out, a.made)
  b.read = f32[] add(b.out, b.made)
  ROOT out = (f32[], f32[]) tuple(b.read, a.out)
}
"""

STATE = "(pred[], f32[], f32[], f32[])"
LOOPS = f"""
HloModule loops

same {{ ROOT it = f32[] parameter(0) }}

condition {{
  seen = {STATE} parameter(0)
  ROOT go = pred[] get-tuple-element(seen), index=0
}}

idle {{ ROOT untouched = {STATE} parameter(0) }}

body {{
  state = {STATE} parameter(0)
  inner = {STATE} while(state), condition=condition, body=idle
  flag = pred[] get-tuple-element(inner), index=0
  kept = f32[] get-tuple-element(inner), index=1
  sum = f32[] get-tuple-element(inner), index=2
  kept.again = f32[] call(kept), to_apply=same
  next = f32[] add(sum, kept)
  next.again = f32[] call(next), to_apply=same
  ROOT again = {STATE} tuple(flag, kept.again, next.again, sum)
}}

ENTRY main {{
  on = pred[] parameter(0)
  a = f32[] parameter(1)
  b = f32[] parameter(2)
  zero = f32[] constant(0)
  start.a = {STATE} tuple(on, a, zero, zero)
  start.b = {STATE} tuple(on, b, zero, zero)
  loop.b = {STATE} while(start.b), condition=condition, body=body
  ROOT loop.a = {STATE} while(start.a), condition=condition, body=body
}}
"""


def positions(rows):
    return [row.position for row in rows]


def readers(report):
    return {read.name: read.operands for read in report.reads}


def test_a_value_comes_out_at_the_site_that_it_went_in_by():
    report = trace(parse_module(SHARED), "a.out")
    assert [(origin.position, origin.argument) for origin in report.origins] == [("a", "weights")]
    assert readers(report) == {"made": (0,), "a.read": (0,)}
    assert report.outputs == ("out{1}",)
    assert str(report.reads[0].sources[0]) == "model.py:7"
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_value_made_in_a_shared_callee_leaves_by_every_result_of_its_own_site():
    report = trace(parse_module(SHARED), "second{1}")
    assert (positions(report.origins), readers(report)) == (["made"], {"b.read": (1,)})


def test_a_position_in_a_shared_callee_stands_for_all_calls():
    report = trace(parse_module(SHARED), "x")
    assert positions(report.origins) == ["a", "b"]
    assert set(readers(report)) == {"made", "a.read", "b.read"}


def test_loop_state_through_shared_bodies_inner_loops_and_calls():
    report = trace(parse_module(LOOPS), "loop.a")
    states = {
        state.position: (positions(state.initial), state.changes, positions(state.updates))
        for state in report.loops
    }
    assert states["loop.a{1}"] == (["a"], False, [])
    assert states["loop.a{2}"] == (["zero"], True, ["next"])
    assert states["loop.a{3}"] == (["zero"], True, ["loop.a{2}"])
    assert states["inner{2}"] == (["loop.b{2}", "loop.a{2}"], False, [])
    assert positions(trace(parse_module(LOOPS), "loop.a{1}").origins) == ["a"]


def test_a_loop_reads_what_its_condition_returns():
    assert readers(trace(parse_module(LOOPS), "on")) == {"inner": (), "loop.a": (), "loop.b": ()}


def test_a_fusion_is_one_reader_named_by_the_line_that_takes_the_operand():
    module = parse_module("""
        fused {
          p = f32[] parameter(0)
          q = f32[] negate(p), metadata={source_file="model.py" source_line=1}
          ROOT r = f32[] abs(q), metadata={source_file="model.py" source_line=2}
        }
        ENTRY main {
          a = f32[] parameter(0)
          ROOT f = f32[] fusion(a), kind=kLoop, calls=fused
        }""")
    (read,) = trace(module, "a").reads
    assert (read.name, [source.line for source in read.sources]) == ("f", [1, 2])
    assert positions(trace(module, "p").origins) == ["a"]
    assert trace(module, "r").outputs == ("f",)


def test_a_ladder_of_shared_calls_is_walked_once():
    lines = ["f0 { ROOT x = f32[] parameter(0) }"]
    for n in range(1, 1200):
        call = f"to_apply=f{n - 1}"
        lines += [f"f{n} {{ x = f32[] parameter(0)", f"y = f32[] call(x), {call}"]
        lines += [f"ROOT z = f32[] call(y), {call} }}"]
    module = parse_module("\n".join(lines))
    assert positions(trace(module, module.entry.root).origins) == [module.entry.parameters[0].name]


def slow_origins(place):
    """Walk back with the whole call stack in hand. The place must be in the entry."""
    found, seen, pending = set(), set(), [(place, ())]
    while pending:
        state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        (instruction, index), stack = state
        if instruction.opcode == "parameter" and stack:
            for argument in slow_values.arguments(stack[-1], instruction):
                is_inside = argument.parent is not stack[-1].parent
                pending.append(((argument, index), stack if is_inside else stack[:-1]))
            continue
        site = instruction.operands[0] if instruction.opcode == "async-done" else instruction
        sources = slow_values.sources(instruction, index)
        pending += [(s, stack if s[0].parent is site.parent else (*stack, site)) for s in sources]
        if not sources:
            found.add((instruction, index))
    return found


@pytest.mark.parametrize("seed", range(12))
def test_origins_and_reads_agree_with_the_slow_twin(seed):
    module = random_module(seed)
    entry = module.entry
    origins = {
        (instruction, index): slow_origins((instruction, index))
        for instruction, index in slow_values.places(module)
        if instruction.parent is entry and not instruction.shape.subshape(index).is_tuple
    }
    for place in list(origins)[::3]:
        report = trace(module, Position(*place))
        assert set(positions(report.origins)) == {
            position_text(Position(*origin)) for origin in origins[place]
        }
    for parameter in entry.parameters:
        reads = readers(trace(module, parameter))
        for user in entry.instructions:
            if user.opcode.is_elementwise and not user.shape.is_tuple:
                holders = [(parameter, ()) in origins[operand, ()] for operand in user.operands]
                assert reads.get(user.name, ()) == tuple(n for n, it in enumerate(holders) if it)


def test_command(tmp_path):
    path = tmp_path / "loops.hlo"
    path.write_text(LOOPS)
    shown = CliRunner().invoke(command, [str(path), "loop.a{1}"]).output
    assert "never changes" in shown
    assert "Returned as %loop.a{1}." in shown
    data = json.loads(CliRunner().invoke(command, [str(path), "%a", "--json"]).output)
    assert [read["name"] for read in data["reads"]] == ["next"]
