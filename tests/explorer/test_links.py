"""Every link leads to what it promised."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import card, column, first_cells, jump, tab, view
from support.pages import BRANCHING, MLP, ON_TPU, SHARDED

import hloscope
from hloscope.wording import counted, human_bytes

WIDE = "\n".join(
    [
        "ENTRY main {",
        *(f"x{n} = f32[{n + 1}] parameter({n})" for n in range(20)),
        "packed = ({}) tuple({})".format(
            ", ".join(f"f32[{n + 1}]" for n in range(20)), ", ".join(f"x{n}" for n in range(20))
        ),
        "held = ({}) opt-barrier(packed)".format(", ".join(f"f32[{n + 1}]" for n in range(20))),
        *(
            f"e{n} = f32[{n + 1}] get-tuple-element(held), index={n}  y{n} = f32[{n + 1}] abs(e{n})"
            for n in range(20)
        ),
        "ROOT out = (f32[1], f32[4]) tuple(y0, y3) }",
    ]
)
STACKED = """HloModule m
FileNames 1 "train.py" 2 "layers.py"
FunctionNames 1 "step" 2 "dense"
FileLocations
  1 {file_name_id=1 function_name_id=1 line=90}
  2 {file_name_id=2 function_name_id=2 line=4}
StackFrames 1 {file_location_id=1 parent_frame_id=1} 2 {file_location_id=2 parent_frame_id=2}
ENTRY main {
  x = f32[8] parameter(0)
  ROOT y = f32[8] negate(x), metadata={stack_frame_id=2}
}"""


def boxes(shown):
    return sorted(shown.locator(".node .title").all_text_contents())


def labels(shown):
    return sorted(shown.locator(".edge text title").all_text_contents())


@pytest.mark.parametrize("source", [MLP, ON_TPU], ids=["cpu", "tpu"])
def test_what_holds_the_peak_narrows_memory_whatever_it_showed_before(visit, source):
    page = visit(source, "#view=overview&t=0&only=temporary&by=scope&space=1")
    for place, group in enumerate(hloscope.memory(source).by_source[:6]):
        card(tab(page, "Overview"), "What holds the peak").locator(".share a").nth(place).click()
        alive = card(view(page, "memory"), "Alive then")
        expect(alive).to_contain_text(
            f"{counted(group.count, 'buffer')}, {human_bytes(group.bytes)}"
        )
        expect(first_cells(alive).first).to_be_in_viewport()


def test_the_peaks_dot_leads_to_the_peaks_step(visit):
    def steps(first):
        return "\n".join(f"v{n + 1} = f32[] abs(v{n})" for n in range(first, first + 2000))

    text = f"""HloModule m, is_scheduled=true
    ENTRY e {{ v0 = f32[] parameter(0)\n{steps(0)}
      wide = f32[9999] broadcast(v2000), dimensions={{}}
      v2001 = f32[] custom-call(wide), custom_call_target="sum"\n{steps(2001)} }}"""
    time = f"Step {hloscope.memory(text).peak_at.time:,}"
    page = visit(text, "#view=overview&t=5")
    view(page, "overview").locator(".summit").click(position={"x": 1, "y": 1})
    memory = view(page, "memory")
    expect(memory.locator(".moment b")).to_have_text(time)
    memory.locator(".plot").click(position={"x": 9, "y": 90})
    expect(memory.locator(".moment b")).not_to_have_text(time)
    memory.locator(".summit").click(position={"x": 6, "y": 6})
    expect(memory.locator(".moment b")).to_have_text(time)


def test_a_live_range_leads_to_the_space_that_holds_the_value(visit):
    page = visit(ON_TPU, "#view=instruction&at=inner&space=main")
    column(card(view(page, "instruction"), "Values"), "Live range").get_by_role("link").click()
    expect(view(page, "memory").locator(".row.selected")).to_contain_text("%inner")


def test_the_live_range_of_a_phi_leads_to_its_buffer(visit):
    page = visit(SHARDED, "#view=instruction&at=state{2}")
    column(card(view(page, "instruction"), "Values"), "Live range").get_by_role("link").click()
    expect(view(page, "memory").locator(".row.selected")).to_contain_text("f32[512]")


def test_all_that_runs_beside_a_collective_is_one_click_away(visit):
    steps = "\n".join(f"v{n + 1} = f32[8] abs(v{n})" for n in range(5))
    text = f"""HloModule m, is_scheduled=true
    ENTRY e {{ v0 = f32[8] parameter(0)
      go = (f32[8], f32[8]) collective-permute-start(v0), source_target_pairs={{{{0,1}}}}
      {steps}
      there = f32[8] collective-permute-done(go)
      ROOT y = f32[8] add(there, v5) }}"""
    meanwhile = view(visit(text, "#view=collectives"), "collectives").locator(".causes")
    meanwhile.get_by_role("button", name="and 2 more").click()
    expect(meanwhile.get_by_role("link")).to_have_text([f"%v{n}" for n in range(1, 6)])


def test_a_link_does_not_scroll_the_notebook_around_the_page(visit):
    filler = '<div style="height: 2000px"></div>'
    page = visit(html=hloscope.explore(MLP)._repr_html_() + filler)
    frame = page.frame_locator("iframe")
    frame.locator(".share a").first.dispatch_event("click")
    assert view(frame, "memory").evaluate("(view) => view.scrollTop") > 0
    assert page.evaluate("scrollY") == 0


def test_an_element_has_its_own_neighbours_and_indices_on_its_edges(visit):
    page = visit(WIDE, "#view=instruction&at=held{3}&reach=3")
    shown = view(page, "instruction")
    assert boxes(shown) == ["%held{3}", "%out", "%x3", "%y3"]
    assert labels(shown) == ["{3}", "→{1}", "→{3}"]
    shown.get_by_role("link", name="shown").click()
    expect(shown.locator(".node")).to_have_count(6)
    assert boxes(shown) == ["%e3", "%held{3}", "%out", "%packed{3}", "%x3", "%y3"]


def test_a_box_that_counts_users_lists_them(visit):
    shown = view(visit(WIDE, "#view=instruction&at=held"), "instruction")
    shown.locator(".node", has_text="12 more users").click()
    listed = card(shown, "12 more users of %held")
    expect(first_cells(listed)).to_have_text([f"%y{n}" for n in range(8, 20)])
    expect(listed).to_be_in_viewport()


def test_what_a_line_leaves_out_is_one_click_away(visit):
    page = visit(WIDE, "#view=code&at=packed")
    for place, title in enumerate(["Values", "Operands"]):
        tab(page, "Code").locator(".selected").get_by_text("14 more").nth(place).click()
        expect(card(view(page, "instruction"), title).locator(".rows")).to_be_focused()


def test_more_callers_are_listed(visit):
    page = visit(BRANCHING, "#view=instruction&at=flipped")
    for name in ("Instruction", "Code"):
        tab(page, name).get_by_role("link", name="and 3 more").last.click()
        callers = card(view(page, "instruction"), "Callers of %shared")
        expect(first_cells(callers)).to_have_text([f"%out{n}" for n in range(4)])
        expect(callers).to_be_in_viewport()


def test_every_branch_is_shown(visit):
    shown = view(visit(BRANCHING, "#view=instruction&at=switch"), "instruction")
    titles = [f"Inside %branch{n} branch {n}" for n in range(4)]
    expect(shown.locator("h2", has_text="Inside")).to_have_text(titles)


def test_very_many_branches_are_listed(visit):
    names = [f"b{n}" for n in range(10)]
    text = "".join(f"{name} {{ ROOT {name}_in = s32[] parameter(0) }}\n" for name in names)
    text += f"""ENTRY e {{ i = s32[] parameter(0)
      ROOT s = s32[] conditional(i{", i" * 10}), branch_computations={{{", ".join(names)}}} }}"""
    shown = view(visit(text, "#view=instruction"), "instruction")
    expect(first_cells(card(shown, "Calls"))).to_have_text([f"%{name}" for name in names])


def test_dragging_from_a_box_scrolls_and_does_not_open_it(visit):
    page = visit(MLP, "#view=instruction&reach=10", width=700)
    shown = view(page, "instruction")
    name = shown.locator("h1").inner_text()
    target = shown.locator(".node:not(.focus, .group)").first
    target.hover()
    box, before = target.bounding_box(), shown.locator(".graph").evaluate("(g) => g.scrollLeft")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 60, box["y"] + box["height"] / 2, steps=6)
    page.mouse.up()
    assert shown.locator(".graph").evaluate("(g) => g.scrollLeft") < before
    assert "at=" not in page.url
    target.click()
    expect(shown.locator("h1")).not_to_have_text(name)


@pytest.mark.parametrize(
    ("query", "name", "opened"),
    [
        ("%open_body", "code", "%open_body {"),
        ("params['embed']", "instruction", "%x"),
        ("EMBED", "instruction", "%x"),
        ("loop{1}", "instruction", "%loop{1}"),
        ("%loop{}", "instruction", "%loop"),
    ],
)
def test_search_finds_computations_arguments_and_positions(visit, query, name, opened):
    page = visit(BRANCHING)
    page.keyboard.type(f"/{query}\n")
    found = view(page, name).locator("h1, .opening .text").get_by_text(opened, exact=True)
    expect(found).to_be_in_viewport()


def test_the_list_of_matches_has_computations_too(visit):
    shown = view(visit(BRANCHING, "#view=search&q=branch"), "search")
    expect(shown.locator("h1")).to_have_text("4 matches")
    expect(first_cells(card(shown, "Computations"))).to_have_text([re.compile("%branch")] * 4)


def test_a_line_further_up_the_stack_is_found_and_has_a_page(visit):
    page = visit(STACKED)
    for query, count in [("train.py:90", 1), ("train.py:9", 0), ("train.py", 1), ("ste", 0)]:
        shown = jump(page, f"#view=search&q={query}")
        expect(shown.locator(".title")).to_have_text(counted(count, "match", "matches") + query)
    jump(page, "#view=instruction&at=y").get_by_role("link", name="train.py:90").click()
    expect(first_cells(card(view(page, "source"), "Made by train.py:90"))).to_have_text(["%y"])


def test_a_lines_bytes_lead_to_its_buffers(visit):
    source = view(visit(ON_TPU, "#view=source&line=model.py:9"), "source")
    source.locator(".row.selected").get_by_role("link").click()
    alive = card(view(source.page, "memory"), "Alive then")
    expect(column(alive, "Buffer")).to_have_text(["%unnamed"])
