"""Clicks through the views of the page."""

import pickle
import re

from playwright.sync_api import expect
from support.browser import TABS, card, first_cells, tab, view
from support.pages import MARKED_UP, MARKUP, MISSHAPEN, MLP, SHARDED

import hloscope
from hloscope.explorer import explore
from hloscope.wording import human_bytes


def test_one_selection_runs_through_every_view_and_back(visit):
    page = visit(MLP)
    largest = hloscope.summary(MLP).largest[0].name
    card(view(page, "overview"), "Largest results").get_by_title(f"%{largest}", exact=True).click()
    expect(view(page, "instruction").locator("h1")).to_have_text(f"%{largest}")
    for name in TABS[1:]:
        tab(page, name)
        expect(page).to_have_url(re.compile(f"#view={name.lower()}&at={largest}$"))
    for name in reversed(TABS[1:-1]):
        page.go_back()
        view(page, name.lower())
    expect(tab(page, "Code").locator(".selected .defined")).to_have_text(f"%{largest}")
    page.reload()
    expect(view(page, "code").locator(".selected .defined")).to_have_text(f"%{largest}")


def test_a_finding_leads_to_its_cause(visit):
    page = visit(hloscope.loads(MARKED_UP.replace("ROOT z", "z").replace("  x =", "  ROOT x =")))
    cause = page.locator(".finding .causes a.mono").first
    name = cause.inner_text()
    cause.click()
    expect(view(page, "instruction").locator("h1")).to_have_text(name)


def test_picking_a_moment_lists_what_is_alive_then(visit):
    lifetimes = hloscope.lifetimes(MLP)
    page = visit(MLP, "#view=memory")
    memory = view(page, "memory")
    expect(memory.locator(".summit")).to_have_text(
        f"peak {human_bytes(lifetimes.report.peak_bytes)}"
    )
    memory.locator(".plot").click(position={"x": 1, "y": 50})
    page.keyboard.press("ArrowRight")
    alive = lifetimes.alive_at(1)
    size = human_bytes(lifetimes.device_bytes[1])
    expect(memory.locator(".moment b")).to_have_text("Step 1")
    expect(card(memory, "Alive then")).to_contain_text(f"{len(alive)} buffers, {size}")
    memory.get_by_text("back to the peak").click()
    memory.get_by_role("link", name="scope", exact=True).click()
    group = next(each for each in lifetimes.report.by_scope if each.name.startswith("argument"))
    memory.locator(".frame", has_text=group.name).click()
    expect(card(memory, "Alive then")).to_contain_text(
        f"{human_bytes(group.bytes)} in {group.name}"
    )


def test_grouped_fusions_unfold_and_lead_to_their_code(visit):
    page = visit(MLP, "#view=calls")
    tree = card(view(page, "calls"), "Call tree")
    group = tree.locator(".row", has_text=re.compile(r"\d+ computations")).first
    group.get_by_label("fold").click()
    member = tree.locator(".row", has_text="fused_computation").first.locator(".callee")
    name = member.inner_text()
    member.click()
    expect(view(page, "code").locator(".opening", has_text=f"{name} {{")).to_be_in_viewport()
    tab(page, "Calls")
    expect(tree.locator(".selected .callee")).to_have_text(name)


def test_code_dims_the_dead_tints_domains_and_links_names(visit):
    page = visit(hloscope.loads(SHARDED), "#view=code&at=loop")
    code = view(page, "code")
    expect(code.locator(".selected .element.dead")).to_have_text("f32[512]{0}")
    expect(code.locator(".text.dead .defined")).to_have_text(["%y", "%own_y", "%spare", "%wasted"])
    expect(code.locator(".tinted[title*='device=0'] .defined").first).to_have_text("%x")
    code.locator(".selected").get_by_text("%start").click()
    page.keyboard.press("ArrowUp")
    expect(code.locator(".selected .defined")).to_have_text("%own_y")
    page.keyboard.press("Enter")
    expect(card(view(page, "instruction"), "Why it is dead")).to_contain_text("%loop{2}")


def test_an_element_has_its_value_buffer_and_chain(visit):
    module = hloscope.loads(SHARDED)
    page = visit(module, "#view=instruction&at=loop{1}")
    shown = view(page, "instruction")
    chain = hloscope.why(module, "loop{1}").chain[1:]
    expect(first_cells(card(shown, "Why it is live"))).to_have_text([each.reason for each in chain])
    expect(card(shown, "Values")).to_contain_text("phi")
    expect(card(shown, "Buffer")).to_contain_text("%summed")
    expect(card(shown, "Uses")).to_contain_text("%gathered")
    names = shown.locator(".node .title")
    expect(names.filter(has_text="%own_x")).to_have_count(1)
    expect(names.filter(has_text="%start")).to_have_count(0)
    shown.get_by_role("link", name="shown").click()
    shown.locator(".node", has_text="%start").click()
    expect(shown.locator("h1")).to_have_text("%start{1}")


def test_tables_sort(visit):
    page = visit(hloscope.loads(SHARDED))
    for name, column, order in [
        ("Collectives", "Out", ["%gathered", "%summed"]),
        ("Copies", "Size", ["%own_y", "%own_x"]),
    ]:
        shown = tab(page, name)
        for expected in (order, order[::-1]):
            shown.get_by_role("button", name=column, exact=True).click()
            expect(first_cells(shown)).to_have_text(expected)


def test_prefetches_are_listed_apart_from_copies(visit):
    module = hloscope.loads("""ENTRY main {
      w = f32[256]{0:T(256)} parameter(0)
      fetch = (f32[256]{0:T(256)S(1)}, f32[256]{0:T(256)}, u32[]) copy-start(w)
      near = f32[256]{0:T(256)S(1)} copy-done(fetch)
      ROOT y = f32[256]{0:T(256)} negate(near)
    }""")
    shown = tab(visit(module), "Copies")
    expect(shown.locator("h1")).to_have_text(re.compile("has no copies"))
    expect(shown).to_contain_text("moves 1.00 KiB between HBM and the chip, in 1 prefetch")
    expect(first_cells(shown)).to_have_text(["%fetch"])


def test_search_from_the_keyboard(visit):
    module = hloscope.load(MLP)
    every = [each for computation in module.computations for each in computation.instructions]
    dot = next(each for each in every if each.opcode == "dot" and each.source)
    page = visit(module)
    page.keyboard.type(f"/%{dot.name}\n")
    expect(view(page, "instruction").locator("h1")).to_have_text(f"%{dot.name}")
    shape, line = dot.shape.without_layout, f"{dot.source.file}:{dot.source.line}"
    for query in ("dot", f"dot {shape}", f"dot {line}"):
        page.keyboard.type(f"/{query}")
        page.keyboard.press("Shift+Enter")
        expect(view(page, "search").locator(".title p")).to_have_text(query)
        expect(view(page, "search").get_by_title(f"%{dot.name}", exact=True).first).to_be_visible()
    page.keyboard.type(f"/dot {line}0")
    expect(page.locator(".suggestions")).to_have_text("Nothing matches")


def test_a_long_module_with_a_hub_is_drawn_only_in_part(visit):
    steps = "\n".join(f"v{n + 1} = f32[] add(v{n}, v0)" for n in range(3000))
    module = hloscope.loads(f"HloModule long\nENTRY e {{ v0 = f32[] parameter(0)\n{steps} }}")
    page = visit(module, "#view=code&at=v2500")
    expect(page.locator(".line.selected .defined")).to_be_in_viewport()
    assert page.locator(".line").count() < 100
    page.goto(page.url.partition("#")[0] + "#view=instruction&at=v0&reach=10")
    expect(page.locator("#view-instruction .node.group")).to_contain_text("more users")
    assert page.locator("#view-instruction .node").count() <= 200


def test_markup_from_the_module_is_text(visit, tmp_path):
    dump = tmp_path / "<img src=x onerror=alert(1)>.hlo"
    dump.write_text(MARKED_UP)
    page = visit(dump, "#at=y")
    expect(view(page, "overview")).to_contain_text(dump.name)
    for name in TABS:
        shown = tab(page, name)
        if name in ("Memory", "Source", "Code", "Instruction"):
            expect(shown).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_markup_in_names_is_text(visit):
    # No reader lets such names through, and the page must not depend on that. A pickle does.
    placeholder = "n" * len(MARKUP)
    module = hloscope.loads(re.sub(r"\b(marked_up|main|y)\b", placeholder, MARKED_UP))
    page = visit(pickle.loads(pickle.dumps(module).replace(placeholder.encode(), MARKUP.encode())))
    expect(page).to_have_title(f"{MARKUP} · hloscope")
    page.keyboard.type("/onerror copy\n")
    expect(view(page, "instruction").locator("h1")).to_have_text(f"%{MARKUP}")
    for name in TABS:
        expect(tab(page, name)).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_a_module_that_cannot_be_analysed_still_has_its_code(visit):
    page = visit(hloscope.loads(MISSHAPEN))
    for name in ("Memory", "Instruction"):
        expect(tab(page, name)).to_contain_text("Not available")
    expect(tab(page, "Code")).to_contain_text("%loop = f32[3]{0} while(%x)")
    expect(tab(page, "Calls")).to_contain_text("%body")


def test_a_damaged_address_does_no_harm(visit):
    page = visit(MLP, "#view=memory&at=absent{9}&t=x&zoom=[&by=__proto__&space=9&sort-buffers=-")
    expect(page.locator("footer")).to_contain_text("This module has no %absent{9}")
    expect(view(page, "memory").locator(".moment")).to_contain_text("the peak")


def test_it_follows_the_colour_scheme(visit):
    page = visit(hloscope.loads(SHARDED))
    for scheme, colour in [("dark", "rgb(15, 18, 23)"), ("light", "rgb(245, 246, 248)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def test_it_works_inside_a_notebook(visit):
    page = visit(html=explore(MLP)._repr_html_())
    frame = page.frame_locator("iframe")
    expect(tab(frame, "Memory").locator(".summit")).to_contain_text("peak")
    assert "#" not in page.url
