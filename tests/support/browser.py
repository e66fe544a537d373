"""Opens pages in headless Chromium. Any console error or request fails a test.

Such tests are skipped where there is no Chromium, unless HLOSCOPE_REQUIRE_BROWSER is set.
"""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from hloscope.explorer import explore

TABS = [
    "Overview",
    "Memory",
    "Cost",
    "Source",
    "Calls",
    "Code",
    "Instruction",
    "Collectives",
    "Copies",
]
PATIENCE = 90_000  # milliseconds, for a busy machine

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def window():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        refuse = pytest.fail if os.environ.get("HLOSCOPE_REQUIRE_BROWSER") else pytest.skip
        refuse("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        flags += ["--disable-component-update", "--disable-sync", "--no-first-run"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(PATIENCE)
        yield page
        browser.close()


@contextmanager
def watched(page, own_address):
    errors = []
    listeners = {
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error.stack),
        "dialog": lambda dialog: errors.append(dialog.message) or dialog.dismiss(),
        "request": lambda it: it.url.startswith((own_address, "data:")) or errors.append(it.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert errors == []


@pytest.fixture
def visit(window, tmp_path):
    """Opens the explorer of a source, or else the given HTML."""
    path = tmp_path / "report.html"

    def opened(source=None, address="", *, html=None, width=1280, **options):
        path.write_text(html or explore(source, **options).html, encoding="utf-8")
        window.goto("about:blank")
        window.set_viewport_size({"width": width, "height": 800})
        window.goto(path.as_uri() + address)
        if html is None:
            window.wait_for_selector("main[data-ready]")
        return window

    with watched(window, path.as_uri()):
        yield opened


def tab(page, name):
    page.locator("header nav").get_by_text(name, exact=True).click()
    return view(page, name.lower())


def view(page, name):
    found = page.locator(f"#view-{name}")
    expect(found).to_be_visible()
    return found


def card(scope, title):
    return scope.locator(".card").filter(has=scope.page.locator("h2", has_text=title))


def first_cells(scope):
    return scope.locator(".rows .row > :first-child")


def column(scope, title):
    """The cells under a heading of the one table in `scope`."""
    place = scope.get_by_role("columnheader", include_hidden=True).all_text_contents().index(title)
    return scope.locator(f".rows .row > :nth-child({place + 1})")


def jump(page, address):
    page.goto(page.url.partition("#")[0] + address)
    return view(page, address.partition("view=")[2].partition("&")[0])


def painted(page):
    page.evaluate("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")
