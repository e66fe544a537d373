"""The page gives the reports' answers, with all their caveats."""

import re

import jax
import jax.numpy as jnp
import pytest
from playwright.sync_api import expect
from support.browser import card, column, first_cells, jump, tab, view
from support.page_checks import missing_caveats, missing_words
from support.pages import BRANCHING, MLP, ON_TPU, SHARDED, tpu_dump
from support.random_modules import random_module
from support.traces import kernel, plane, trace

import hloscope
from hloscope.wording import human_bytes, human_count, human_flops, human_seconds

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")

UNPARTITIONED = """HloModule m, num_partitions=2
ENTRY main {
  x = f32[1024] parameter(0), sharding={devices=[2]<=[2]}
  ROOT y = f32[1024] negate(x)
}"""
SOURCES = {
    "compiled": lambda _: hloscope.load(MLP),
    "unoptimized": lambda _: hloscope.load(MLP, stage="before"),
    "unpartitioned": lambda _: hloscope.loads(UNPARTITIONED),
    "unknown runs": lambda _: hloscope.loads(BRANCHING),
    "excerpt": lambda _: hloscope.loads("%b = f32[8] negate(f32[8] %a)"),
    "tpu": lambda folder: hloscope.load(tpu_dump(folder / "dump")),
}


def attend(q, k):
    scores = jnp.tanh(q @ k.T)
    return (scores * scores.T) @ k


def step(q, k):
    return attend(q, k).sum()


@pytest.fixture(scope="module")
def attention():
    rows = jax.ShapeDtypeStruct((4096, 16), "float32")
    return hloscope.load(jax.jit(jax.grad(step)).lower(rows, rows).compile())


@pytest.fixture
def timed(tmp_path):
    events = [kernel(op, a, b, program=("on_tpu", 7)) for op, a, b in EVENTS]
    path = tmp_path / "host.xplane.pb"
    path.write_bytes(trace(plane("/device:GPU:0", {"Stream #1": events})))
    return path


EVENTS = [("product", 0, 30), ("unnamed", 40, 50), ("inner", 50, 55), ("gone", 60, 70)]


@pytest.mark.parametrize("source", SOURCES)
def test_no_caveat_of_a_report_is_missing_from_its_view(visit, source, tmp_path):
    module = SOURCES[source](tmp_path)
    assert missing_caveats(visit(module), module) == []


def test_the_overview_of_an_unoptimized_module_promises_nothing(visit):
    overview = view(visit(UNPARTITIONED), "overview")
    for note in hloscope.memory(UNPARTITIONED).notes:
        expect(overview.locator(".caveats")).to_contain_text(note)
    expect(overview.locator(".caveats")).to_contain_text("XLA adds nearly all copies")
    expect(overview.locator(".tile", has_text="Copies")).to_contain_text("not compiled yet")
    expect(overview.locator(".tile", has_text="Collectives")).to_contain_text("not partitioned")
    expect(overview.locator(".tile", has_text="Peak")).to_contain_text(re.compile("about.*rough"))


def test_the_overview_of_an_excerpt_does_not_guess_its_stage(visit):
    overview = view(visit(SOURCES["excerpt"](None)), "overview")
    expect(overview.locator(".tile", has_text="Copies")).to_contain_text("in what is there")


def test_an_exact_peak_says_what_it_rests_on(visit):
    peak = view(visit(MLP), "overview").locator(".tile", has_text="Peak")
    expect(peak.locator(".detail")).to_have_text("exact: XLA's buffer assignment")


def test_each_space_is_shown_apart_and_against_the_capacity(visit, tmp_path):
    dump = tpu_dump(tmp_path / "dump")
    report = hloscope.memory(dump)
    memory = view(visit(dump, "#view=memory"), "memory")
    expect(memory.locator(".space").first).to_contain_text("of 15.75 GiB")
    assert len(report.spaces) > 2
    for space in (*report.spaces[1:], report.spaces[0]):
        memory.locator(".space", has_text=space.name).click()
        every = (*report.buffers, *report.host_buffers, *report.on_chip_buffers)
        held = [f"%{each.name}" for each in every if each.memory_space == space.memory_space]
        expect(column(card(memory, "Alive then"), "Buffer")).to_have_text(held)
        expect(card(memory, "Alive then").locator(".aside")).to_contain_text(
            f", {human_bytes(space.bytes)}"
        )
        expect(memory.locator(".summit")).to_contain_text(human_bytes(space.bytes))
    expect(card(memory, "Heavy tile padding")).to_contain_text(report.padding[0].causes[0])
    guessed = card(memory, "Alive then").locator(".row", has_text="%unnamed")
    expect(guessed.locator(".source")).to_have_text("near model.py:9")


def test_savings_are_in_memory_and_the_overview(visit, attention):
    report = hloscope.memory(attention)
    saving = report.savings[0]
    page = visit(attention)
    for name in ("Memory", "Overview"):
        shown = card(tab(page, name), "Savings").locator(".finding").first
        expect(shown).to_contain_text(saving.message)
        expect(shown).to_contain_text(f"≈ {human_bytes(saving.bytes)}")
        expect(shown).to_contain_text(f"peak of {human_bytes(report.peak_bytes - saving.bytes)}")


def test_flame_graphs_by_stack_have_the_reports_groups(visit, attention):
    page = visit(attention, "#view=memory&by=stack&cost-of=flops")
    for name, report, size in [
        ("Memory", hloscope.memory(attention), lambda group: human_bytes(group.bytes)),
        ("Cost", hloscope.cost(attention), lambda group: human_flops(group.flops)),
    ]:
        outer, inner = report.by_stack[:2]
        assert (outer.name, inner.name, inner.depth) == ("step", "attend", 1)
        shown = tab(page, name)
        for group in (outer, inner):
            title = f"{group.name}\n{group.sources[0]}\n{size(group)}, "
            frames = shown.locator(".frame").evaluate_all("(all) => all.map((each) => each.title)")
            assert any(each.startswith(title) for each in frames)


def test_cost_has_the_reports_groups_and_a_roofline(visit, tmp_path):
    dump = tpu_dump(tmp_path / "dump")
    report = hloscope.cost(dump)
    cost = view(visit(dump, "#view=cost"), "cost")
    expect(cost.locator("h1")).to_contain_text(f"at least {human_flops(report.flops)}")
    groups = card(cost, "Where it goes")
    for by in ("type", "source"):
        groups.get_by_role("link", name=by, exact=True).click()
        figures = [human_flops(each.flops) for each in getattr(report, f"by_{by}")]
        expect(column(groups, "FLOPs")).to_have_text(figures)
    roofline = card(cost, "Roofline")
    expect(roofline.locator(".rate")).to_have_text("f32: 197 TFLOP/s")
    expect(roofline.locator(".axis span").last).to_have_text("∞")  # %inner works in VMEM alone
    expect(roofline.locator(".dot")).to_have_count(2)
    roofline.get_by_title(re.compile("^%product")).click()
    expect(view(cost.page, "instruction").locator("h1")).to_have_text("%product")


def test_without_a_chip_the_roofline_says_how_to_get_one(visit):
    expect(card(view(visit(MLP, "#view=cost"), "cost"), "Roofline")).to_contain_text("--chip")


def test_measured_time_has_its_view_and_its_place_on_the_roofline(visit, timed):
    report = hloscope.profile(timed, ON_TPU)
    page = visit(ON_TPU, profile=timed, flops_per_second="100T", bytes_per_second="1TB")
    assert len(report.notes) > 1
    assert missing_words(page, report, "Time") == []
    time = view(page, "time")
    slowest = card(time, "Slowest instructions")
    expect(column(slowest, "Time")).to_have_text(["30.0 us", "10.0 us", "5.00 us"])
    expect(column(slowest, "Source").nth(1)).to_contain_text("near model.py")
    expect(card(time, "Unmatched")).to_contain_text("gone")
    rate = report.instructions[0].flops_per_second
    dot = time.locator(".dot[title^='%product']")
    assert human_count(rate, "FLOP/s") in dot.get_attribute("title")
    box = dot.bounding_box()
    above, below = (
        time.locator(".gridline", has_text=re.compile(f"^{n} TFLOP/s")).bounding_box()["y"]
        for n in (10, 1)
    )
    height = (below - box["y"] - box["height"] / 2) / (below - above)
    assert 10 ** (12 + height) == pytest.approx(rate, rel=0.05)
    line = jump(page, "#view=source&line=model.py:9").locator(".row.selected")
    expect(line).to_contain_text(human_seconds(report.by_source[0].seconds))
    expect(view(page, "source").locator(".caveats")).to_contain_text("may hold many executions")
    jump(page, "#view=instruction&at=inner").get_by_text("took 5.00 us").click()
    expect(slowest.locator(".selected")).to_be_in_viewport()


def test_each_line_has_its_figures_and_with_the_flag_its_text(visit, attention):
    sizes = {each.name: each.bytes for each in hloscope.memory(attention).by_source}
    work = next(each for each in hloscope.cost(attention).by_source if each.name in sizes)
    for has_text in (False, True):
        source = view(
            visit(attention, f"#view=source&line={work.name}", source_text=has_text), "source"
        )
        line = source.locator(".row.selected")
        expect(line).to_contain_text(human_bytes(sizes[work.name]) + human_flops(work.flops))
        assert ("jnp.tanh(q @ k.T)" in source.inner_text()) == has_text
        assert ("--source-text" in source.inner_text()) != has_text


def test_a_file_that_is_not_at_hand_is_said_to_be_so(visit):
    source = view(visit(ON_TPU, "#view=source", source_text=True), "source")
    expect(source).to_contain_text("the file was not at hand")


def test_bounds_are_shown_as_bounds(visit):
    page = visit(BRANCHING, "#view=instruction&at=own2")
    expect(view(page, "instruction").locator(".title p")).to_contain_text("runs at most 16 times")
    branch = tab(page, "Calls").locator(".rows .row", has_text="%branch2").first
    expect(branch).to_contain_text("≤ 16")
    copies = tab(page, "Copies")
    expect(copies.locator("h1")).to_contain_text("at least")
    expect(column(copies, "Runs")).to_have_text([*["≤ 16"] * 4, "unknown"])
    expect(column(copies, "In all")).to_have_text([*["≤ 4.00 KiB"] * 4, "256 B+"])
    collectives = tab(page, "Collectives")
    expect(column(collectives, "In all")).to_have_text(["512 B", "256 B+"])
    tile = collectives.locator(".tile", has_text="all-reduce")
    expect(tile).to_contain_text("at least 256 B1 in the code, at least 1 run")
    overview = tab(page, "Overview")
    for title in ("Copies", "Arithmetic"):
        expect(overview.locator(".tile", has_text=title)).to_contain_text("at least")


def test_collectives_have_their_shape_and_argument(visit):
    collectives = view(visit(BRANCHING, "#view=collectives"), "collectives")
    expect(column(collectives, "Shape")).to_have_text(["f32[128]", "f32[64]"])
    expect(column(collectives, "Argument").first).to_have_text("params['embed']")


@pytest.mark.parametrize("make", [lambda: hloscope.loads(SHARDED), lambda: random_module(3)])
def test_a_dead_position_has_the_readers_that_why_gives(visit, make):
    analyses = hloscope.Analyses(make())
    page = visit(analyses)
    reports = [hloscope.why(analyses, each) for each in analyses.liveness().dead_positions()]
    reports.sort(key=lambda each: -len(each.readers))
    assert reports[0].readers
    for report in reports[:8] + reports[-4:]:
        shown = jump(page, f"#view=instruction&at={report.position}")
        expect(shown.locator("h1")).to_have_text(f"%{report.position}")
        why = card(shown, "Why it is dead")
        expect(why.locator(".note")).to_have_text(report.reason)
        readers = report.readers[:12]
        expect(first_cells(why)).to_have_text([f"%{each.position}" for each in readers])
        for row, reader in zip(why.locator(".rows .row").all(), readers, strict=True):
            expect(row).to_contain_text(reader.reason)
        expect(shown).not_to_contain_text("No instruction")


@pytest.mark.parametrize(("text", "name"), [(SHARDED, "own_x"), (ON_TPU, "near")], ids=["", "tpu"])
def test_a_copys_page_has_its_cause(visit, text, name):
    copy = hloscope.why(text, name).copy
    shown = view(visit(text, f"#view=instruction&at={name}"), "instruction")
    expect(card(shown, f"Why %{copy.name} is there")).to_contain_text(copy.reason + copy.advice)


def test_numbers_are_written_as_in_the_terminal(visit):
    sizes = [0, 1023, 1024, 1152, 1664, 10_368, 102_912, 2**20 - 1, 3 * 2**39, 999_499, 999_500]
    written = visit(SHARDED).evaluate(
        """async (sizes) => {
          const { bytes, flops, seconds } = await import("hloscope/format.js");
          return sizes.map((size) => [bytes(size), flops(size), seconds(size / 2 ** 30)]);
        }""",
        sizes,
    )
    assert written == [[human_bytes(n), human_flops(n), human_seconds(n / 2**30)] for n in sizes]
