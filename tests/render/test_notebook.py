"""What Jupyter is given to display, and what a real kernel shows."""

import html
from types import SimpleNamespace
from xml.etree import ElementTree

import nbclient
import nbformat
import pytest
from support.pages import MARKED_UP, MARKUP, MLP, SHARDED, section
from support.random_modules import random_module

import hloscope
from hloscope.wording import human_bytes


def texts(displayed):
    return list(ElementTree.fromstring(displayed._repr_html_()).itertext())


def test_the_chart_marks_the_peak():
    report = hloscope.memory(MLP)
    chart = ElementTree.fromstring(report._repr_html_()).find("{*}svg")
    across = float(chart.find("{*}circle").get("cx")) / 560
    assert int(across * len(report.timeline)) == report.timeline.index(report.peak_bytes)
    assert human_bytes(report.peak_bytes) in chart.itertext()


CELLS = [
    "%env JAX_PLATFORMS=cpu\nimport jax, jax.numpy as jnp, hloscope",
    "def f(x):\n    y = jnp.tanh(x @ x.T)\n    return ((y * y.T) @ x).sum()",
    "compiled = jax.jit(jax.grad(f)).lower(jnp.ones((512, 8))).compile()\n"
    "hloscope.memory(compiled)",
    "print(hloscope.cost(compiled))",
    "[hloscope.memory(compiled), hloscope.cost(compiled)]",
    "hloscope.explore(compiled, source_text=True)",
    "assert hloscope.diff(compiled, compiled)",
]


def test_a_real_kernel_shows_digests_and_names_its_cells():
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    nbclient.NotebookClient(notebook, timeout=300).execute()
    shown, printed, listed, explored, warned = (cell.outputs[-1] for cell in notebook.cells[2:])
    for text in (*shown.data.values(), printed.text, listed.data["text/plain"]):
        assert "Cell In[2]:2" in text
        assert "y = jnp.tanh(x @ x.T)" in text
        assert "ipykernel_" not in text
        assert len(text) < 20_000
    assert "1.00 MiB" in shown.data["text/html"]
    assert "<svg" in shown.data["text/html"]
    page = SimpleNamespace(html=html.unescape(explored.data["text/html"]))
    assert dict(section(page, "files")["text"])["Cell In[2]"] == CELLS[1].split("\n")
    assert "`.same`" in warned.text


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
