"""The explorer's size, and how soon it opens and answers in headless Chromium."""

import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.timing import print_table
from hloscope.explorer import explore
from hloscope.formats.loading import load

_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
_TABS = ("memory", "calls", "code", "cost", "source", "instruction", "collectives", "copies")
_CLICKS = [
    # With nothing selected the Instruction view shows the entry's root, the widest there is.
    *(f"header nav [href*='view={view}']" for view in (*_TABS, "overview")),
    "#view-overview .share a",
    "#view-memory .choice [href*='by=stack']",
    "#view-overview .rows a.mono",
    "#view-instruction .choice [href*='reach=10']",
    "#view-instruction .node:not(.focus, .group)",
    *(f"header nav [href*='view={view}']" for view in _TABS[:3]),
]
_SEARCHES = ("f", "fusion", "f32[", "add f32 .py", "no such thing")

# Each resolves with the milliseconds until the answer has been painted.
_PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));"
_OPENED = f"""async () => {{
  while (!document.querySelector("main[data-shown]")) await new Promise((go) => setTimeout(go, 5));
  {_PAINTED}
  return performance.now();
}}"""
_CLICK = f"""async (selector) => {{
  const start = performance.now();
  const click = new MouseEvent("click", {{ bubbles: true, cancelable: true }});
  document.querySelector(selector).dispatchEvent(click);
  while (document.querySelector("main").dataset.shown !== location.hash) {{
    await new Promise((go) => setTimeout(go));
  }}
  {_PAINTED}
  return performance.now() - start;
}}"""
_SEARCH = f"""async (query) => {{
  const input = document.querySelector(".search input");
  input.focus();
  const start = performance.now();
  input.value = query;
  input.dispatchEvent(new Event("input"));
  {_PAINTED}
  return performance.now() - start;
}}"""


def run(files: list[Path]) -> None:
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        print("There is no Chromium on PATH.")
        return
    print("Making is in CPU seconds. The browser's times are wall time and, in brackets, the CPU")
    print("time of the page's main thread, which a busy machine does not stretch.\n")
    columns = ["module", "instructions", "making", "MB", "overview ms", "all views ms"]
    columns += ["slowest click ms", "slowest search ms"]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        page = browser.new_page(viewport={"width": 1360, "height": 820})
        print_table(columns, (_measured(file, page, Path(folder)) for file in files))


def _measured(file: Path, page: Page, folder: Path) -> list[object]:
    module = load(file)
    path = folder / f"{file.stem}.html"
    start = time.process_time()
    explore(module).save(path)
    making = time.process_time() - start
    size = path.stat().st_size / 1e6
    return [file.stem, f"{module.instruction_count:,}", making, size, *_latencies(page, path)]


def _latencies(page: Page, path: Path) -> list[str]:
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    def slowest(script: str, arguments: Iterable[str]) -> str:
        walls, cpus = [], []
        for argument in arguments:
            before = busy()
            walls.append(page.evaluate(script, argument))
            cpus.append(busy() - before)
        return f"{max(walls):.0f} ({max(cpus):.0f})"

    page.goto(path.as_uri(), wait_until="commit")
    opened = f"{page.evaluate(_OPENED):.0f} ({busy():.0f})"
    page.wait_for_selector("main[data-ready]")
    ready = f"{page.evaluate('performance.now()'):.0f} ({busy():.0f})"
    return [opened, ready, slowest(_CLICK, _CLICKS), slowest(_SEARCH, _SEARCHES)]
