import pytest

import hloscope

CALLEES = """
copying {
  p = f32[2] parameter(0)
  ROOT c = f32[2] copy(p)
}
slicing {
  q = f32[2] parameter(0)
  ROOT s = f32[2] slice(q), slice={[0:2]}
}
"""

LINE = 'metadata={source_file="a.py" source_line=2}'
MOVES = {
    "copy": f"TO = f32[2] copy(FROM), {LINE}",
    "copy-start": f"""TO.start = (f32[2], f32[2], u32[]) copy-start(FROM), {LINE}
        TO = f32[2] copy-done(TO.start), {LINE}""",
    "async copy": """TO.start = ((f32[2]), f32[2]) async-start(FROM), calls=copying
        TO = f32[2] async-done(TO.start)""",
    "async slice": """TO.start = ((f32[2]), f32[2]) async-start(FROM), calls=slicing
        TO.update = ((f32[2]), f32[2]) async-update(TO.start)
        TO = f32[2] async-done(TO.update)""",
}


def moved(how, source, target):
    return MOVES[how].replace("FROM", source).replace("TO", target)


def permute(before, after):
    (record,) = hloscope.collectives(f"""{CALLEES}
        ENTRY main {{
          w = f32[2] parameter(0), metadata={{op_name="params['w']"}}
          made = f32[2] negate(w), metadata={{source_file="a.py" source_line=1}}
          {before}
          arrived = f32[2] collective-permute(sent), source_target_pairs={{{{0,1}}}}
          {after}
          ROOT used = f32[2] abs(received), metadata={{source_file="a.py" source_line=3}}
        }}""").collectives
    return record


@pytest.mark.parametrize("how", MOVES)
def test_the_origin_is_found_through_a_move_whether_or_not_it_is_asynchronous(how):
    after = moved("copy", "arrived", "received")
    assert permute(moved(how, "w", "sent"), after).argument == "params['w']"
    assert permute(moved(how, "made", "sent"), after).made_at.line == 1


@pytest.mark.parametrize("how", ["copy", "copy-start"])
def test_a_copy_is_not_the_first_use(how):
    assert permute(moved("copy", "w", "sent"), moved(how, "arrived", "received")).used_at.line == 3
