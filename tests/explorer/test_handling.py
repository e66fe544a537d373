"""The page keeps the user's place, works from the keyboard, and can be read."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import card, column, first_cells, painted, tab, view
from support.page_checks import cut_off, too_faint
from support.pages import BRANCHING, MLP, ON_TPU, SHARDED, tpu_dump

import hloscope

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")

LONG_NAMES = re.sub(r"\b(own\d|summed)\b", r"bitcast_dynamic-update-slice_\1.123", BRANCHING)
LONG_NAMES = LONG_NAMES.replace("model.py", "src/modeling_flax_transformer.py")


def scrolled(locator, side="Top"):
    painted(locator.page)
    return locator.evaluate(f"(element) => element.scroll{side}")


def test_a_held_key_adds_nothing_to_the_history_and_does_not_stall(visit):
    steps = "\n".join(f"v{n + 1} = f32[] abs(v{n})" for n in range(400))
    page = visit(f"HloModule m, is_scheduled=true\nENTRY e {{ v0 = f32[] parameter(0)\n{steps} }}")
    hold = """(key) => { for (let n = 0; n < 300; n++)
      document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key })) }"""
    expect(tab(page, "Code").locator(".rows")).to_be_focused()
    page.evaluate(hold, "ArrowDown")
    expect(page).to_have_url(re.compile("at=v299$"))
    expect(page.locator(".line.selected .defined")).to_be_in_viewport()
    tab(page, "Memory").locator(".plot").click(position={"x": 0, "y": 90})
    page.evaluate(hold, "ArrowRight")
    expect(page.locator(".moment b")).to_have_text("Step 300")
    expect(page).to_have_url(re.compile("t=300"))
    for name in ("memory", "code", "overview"):
        page.go_back()
        view(page, name)


def test_the_step_the_grouping_and_the_sort_outlast_tabs_and_reloading(visit):
    page = visit(MLP, "#view=memory")
    memory = view(page, "memory")
    memory.locator(".plot").click(position={"x": 300, "y": 90})
    memory.get_by_role("link", name="scope", exact=True).click()
    memory.get_by_role("button", name="Buffer", exact=True).click()
    painted(page)
    step = memory.locator(".moment b").inner_text()
    names = column(memory, "Buffer").all_text_contents()
    assert names == sorted(names)
    for leave in (lambda: (tab(page, "Code"), tab(page, "Memory")), page.reload):
        leave()
        expect(memory.locator(".moment b")).to_have_text(step)
        expect(memory.locator(".choice [aria-current]").last).to_have_text("scope")
        expect(column(memory, "Buffer")).to_have_text(names)


def test_a_list_starts_from_its_top_when_its_contents_change_and_only_then(visit):
    page = visit(MLP, "#view=search&q=f32")
    rows = view(page, "search").locator(".rows").first
    rows.evaluate("(element) => { element.scrollTop = 600 }")
    rows.click(position={"x": 900, "y": 100})
    expect(page).to_have_url(re.compile("at="))
    assert scrolled(rows) == 600
    page.locator("footer").get_by_text("Clear").click()
    page.keyboard.type("/f32[")
    page.keyboard.press("Shift+Enter")
    expect(view(page, "search").locator(".title p")).to_have_text("f32[")
    assert scrolled(rows) == 0


def test_code_stays_where_it_was_scrolled_to_and_keys_start_there(visit):
    page = visit(MLP, "#view=code")
    lines = view(page, "code").locator(".rows")
    lines.evaluate("(element) => { element.scrollTop = 2200 }")
    tab(page, "Code")
    painted(page)
    page.keyboard.press("ArrowDown")
    expect(lines.locator(".selected")).to_be_in_viewport()
    assert abs(scrolled(lines) - 2200) < 50
    lines.evaluate("(element) => { element.scrollTop = 0 }")
    tab(page, "Memory")
    assert scrolled(tab(page, "Code").locator(".rows")) == 0


def test_back_returns_to_the_same_list_and_the_same_height(visit):
    page = visit(MLP, "#view=memory")
    rows = card(view(page, "memory"), "Alive then").locator(".rows")
    rows.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    shown = view(page, "instruction")
    user = first_cells(card(shown, "Users")).first.get_by_role("link")
    user.scroll_into_view_if_needed()
    height = scrolled(shown)
    user.click()
    assert scrolled(shown) == 0 < height
    page.go_back()
    assert scrolled(shown) == height
    page.go_back()
    expect(rows).to_be_focused()


def test_ctrl_k_in_code_only_goes_to_the_search_and_escape_comes_back(visit):
    page = visit(SHARDED, "#view=code&at=loop")
    lines = view(page, "code").locator(".rows")
    expect(lines).to_be_focused()
    page.keyboard.press("Control+k")
    expect(page.get_by_label("Search")).to_be_focused()
    page.keyboard.press("Escape")
    expect(lines).to_be_focused()
    expect(lines.locator(".selected .defined")).to_have_text("%loop")
    page.keyboard.press("k")
    expect(lines.locator(".selected .defined")).to_have_text("%start")


def test_a_search_hands_the_focus_to_what_it_opens(visit):
    page = visit(SHARDED)
    page.keyboard.type("/gathered\n")
    expect(view(page, "instruction")).to_be_focused()
    page.keyboard.type("/own_")
    page.keyboard.press("Shift+Enter")
    expect(view(page, "search").locator(".rows").first).to_be_focused()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(view(page, "instruction").locator("h1")).to_have_text("%own_x")


def test_folds_and_choices_keep_the_focus(visit):
    page = visit(BRANCHING, "#view=calls")
    tree = card(view(page, "calls"), "Call tree")
    fold = tree.locator(".row", has_text="%body").first.get_by_label("fold")
    fold.focus()
    page.keyboard.press("Enter")
    expect(fold).to_have_attribute("aria-expanded", "false")
    expect(fold).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(fold).to_have_attribute("aria-expanded", "true")
    choice = tab(page, "Memory").get_by_role("link", name="stack", exact=True)
    choice.focus()
    page.keyboard.press("Enter")
    expect(choice).to_have_attribute("aria-current", "true")
    expect(choice).to_be_focused()


def test_rows_are_chosen_by_key(visit):
    page = visit(BRANCHING)
    copies = tab(page, "Copies")
    for key, name in [("j", "own0"), ("ArrowDown", "own1"), ("End", "again"), ("k", "own3")]:
        page.keyboard.press(key)
        expect(copies.locator(".selected > :first-child")).to_have_text(f"%{name}")
        expect(card(copies, f"Why %{name} is there")).to_be_visible()
    page.keyboard.press("Enter")
    card(view(page, "instruction"), "Users").locator(".rows").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(view(page, "instruction").locator("h1")).to_have_text("%out3")


def test_the_end_of_a_long_line_can_be_scrolled_to(visit):
    page = visit(SHARDED, "#view=code&at=summed", width=700)
    lines = view(page, "code").locator(".rows")
    end = lines.locator(".selected").get_by_text("%sum", exact=True)
    expect(end).not_to_be_in_viewport()
    lines.hover()
    page.mouse.wheel(5000, 0)
    expect(end).to_be_in_viewport(ratio=1)


def test_sources_sort_by_their_line_numbers(visit):
    copies = view(visit(BRANCHING, "#view=copies"), "copies")
    copies.get_by_role("button", name="Source").click()
    expect(column(copies, "Source")).to_have_text([f"model.py:{n}" for n in (7, 98, 99, 100, 101)])
    expect(first_cells(copies).first).to_have_text("%again")


@pytest.mark.parametrize("width", [700, 960])
@pytest.mark.parametrize("source", [MLP, LONG_NAMES, ON_TPU], ids=["mlp", "long names", "tpu"])
def test_no_name_or_line_number_is_cut_off(visit, source, width):
    assert cut_off(visit(source, width=width)) == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(visit, window, scheme, tmp_path):
    window.emulate_media(color_scheme=scheme)
    assert too_faint(visit(hloscope.loads(SHARDED), "#at=wasted")) == []
    assert too_faint(visit(tpu_dump(tmp_path / "dump"), "#at=unnamed")) == []
