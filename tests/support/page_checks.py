"""What must hold of the page of any module, as the browser shows it."""

import warnings

from support.browser import TABS, painted, tab

import hloscope
from hloscope.render.output import PLAIN, Output
from hloscope.render.views import render

_REPORTS = {
    "Overview": hloscope.check,
    "Memory": hloscope.memory,
    "Cost": hloscope.cost,
    "Calls": hloscope.calls,
    "Collectives": hloscope.collectives,
    "Copies": hloscope.copies,
}
# How to ask the command for more. The page has all rows, and its own words on a missing chip.
_HINTS = (
    "--by stack shows",
    "--top N",
    "--full",
    "With --chip",
    "--compile shows",
    "--module chooses",
)

_CUT_OFF = """(view) => [...view.querySelectorAll(".row > *, .share > *, .line > *")]
  .filter((cell) => cell.querySelector("a.mono, a.source") || cell.matches(".number"))
  .filter((cell) => cell.checkVisibility() && cell.scrollWidth > cell.clientWidth)
  .map((cell) => cell.textContent)"""

# WCAG's ratio, with each colour laid over those of the elements around it.
_FAINT = """(root) => {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) {
      context.fillStyle = colour;
      context.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...context.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte < 11 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return [...root.querySelectorAll("*")].flatMap((element) => {
    const hasText = [...element.childNodes].some((node) => node.nodeValue?.trim());
    if (!hasText || !element.checkVisibility()) return [];
    const styles = [];
    for (let each = element; each; each = each.parentElement) {
      const isBeside = each !== element && each.matches(".summit"); // a label beside its dot
      if (!isBeside) styles.unshift(getComputedStyle(each));
    }
    const behind = styles.map((style) => style.backgroundColor);
    const colour = styles.at(-1)[element instanceof SVGElement ? "fill" : "color"];
    const opacity = styles.reduce((product, style) => product * style.opacity, 1);
    const ink = `color-mix(in srgb, ${colour} ${100 * opacity}%, transparent)`;
    const ratio = luminance([...behind, ink]) / luminance(behind);
    return Math.max(ratio, 1 / ratio) < 4.5 ? [`${element.textContent}: ${ratio}`] : [];
  });
}"""


class _Prose(Output):
    """Every sentence that the terminal prints, whether or not its view calls it a caveat."""

    def __init__(self):
        super().__init__(top=3)
        self.lines = []

    def line(self, text="", style=PLAIN):
        self.lines.append(text.strip().removesuffix(":"))

    def _ignore(self, *_):
        pass

    heading = verbatim = whole_table = chart = _ignore


def missing_words(page, report, name):
    """The sentences of the terminal and the reasons in the report that a view does not show."""
    prose = _Prose()
    render(report, prose)
    doubts = (*getattr(report, "uncounted", ())[:3], *getattr(report, "estimated", ())[:3])
    wanted = [*prose.lines, *getattr(report, "notes", ()), *(each.reason for each in doubts)]
    shown = tab(page, name)
    painted(page)
    text = page.locator("body").inner_text().lower()
    for _ in range(3 if name == "Copies" else 0):  # each copy is explained when it is chosen
        shown.page.keyboard.press("ArrowDown")
        painted(page)
        text += shown.inner_text().lower()
    wanted = [line.partition(": ")[2] if line.startswith("%") else line for line in wanted]
    return [w for w in wanted if w.lower() not in text and not any(h in w for h in _HINTS)]


def missing_caveats(page, module):
    """All that the commands say or warn of, and the page of the module does not."""
    missing = []
    for name, ask in _REPORTS.items():
        with warnings.catch_warnings(record=True, action="always") as caught:
            report = ask(module)
        missing += missing_words(page, report, name)
        text = page.locator("body").inner_text()
        missing += [each.message for each in caught if str(each.message) not in text]
    return missing


def cut_off(page):
    """The names, lines and numbers that do not fit their cells, in any view."""
    found = []
    for name in TABS:
        shown = tab(page, name)
        painted(page)
        found += shown.evaluate(_CUT_OFF)
        if shown.evaluate("(view) => view.scrollWidth > view.clientWidth"):
            found.append(f"the view {name}")
    return found


def too_faint(page):
    """The texts with a contrast under 4.5:1, in any view."""
    found = []
    for name in TABS:
        tab(page, name)
        painted(page)
        found += page.locator("body").evaluate(_FAINT)
    return found
