"""What Jupyter is given to display."""

from xml.etree import ElementTree

import pytest
from support.pages import MARKED_UP, MARKUP, MLP, SHARDED
from support.random_modules import random_module

import hloscope
from hloscope.wording import human_bytes


def texts(displayed):
    return list(ElementTree.fromstring(displayed._repr_html_()).itertext())


@pytest.mark.parametrize(
    "report", ["summary", "memory", "lifetimes", "calls", "dead", "domains", "collectives"]
)
def test_each_report_is_a_table_that_names_the_module(report):
    assert any(
        "sharded" in text for text in texts(getattr(hloscope, report)(hloscope.loads(SHARDED)))
    )


def test_sizes_have_units_and_long_lists_are_cut():
    report = hloscope.memory(MLP)
    shown = texts(report)
    assert human_bytes(report.peak_bytes) in shown
    assert f"buffers (the first 10 of {len(report.buffers)})" in shown


def test_markup_in_a_report_is_text():
    assert f"{MARKUP}:3" in texts(hloscope.memory(hloscope.loads(MARKED_UP)))


def test_the_call_graph_is_a_picture_with_its_fusions_grouped():
    assert {"%main", "%body", "%sum"} < set(texts(hloscope.CallGraph(hloscope.loads(SHARDED))))
    assert any(
        text.endswith(" by fusion") for text in texts(hloscope.CallGraph(hloscope.load(MLP)))
    )


@pytest.mark.parametrize("seed", range(10))
def test_no_two_boxes_overlap(seed):
    picture = ElementTree.fromstring(hloscope.CallGraph(random_module(seed))._repr_html_())
    corners = [box.get("transform") for box in picture.findall("{*}g")]
    assert len(set(corners)) == len(corners) > 0


def test_a_deep_call_graph_is_drawn_in_part():
    text = "HloModule deep\nc0 { ROOT k0 = f32[] constant(0) }\n"
    text += "".join(
        f"c{n + 1} {{ ROOT k{n + 1} = f32[] call(), to_apply=c{n} }}\n" for n in range(99)
    )
    assert "Only part of the 100 computations" in texts(hloscope.CallGraph(hloscope.loads(text)))
