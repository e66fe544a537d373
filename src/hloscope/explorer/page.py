"""Joins the sections, the scripts and the style into one file that needs no network.

Text from the module is in the file only as base64, apart from the escaped title and warnings,
so nothing in it can be taken for markup.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import html
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.resources import files
from string import Template
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.collector import collector_paused
from hloscope.errors import noted_warnings
from hloscope.explorer.columns import Section
from hloscope.explorer.packing import json_of
from hloscope.explorer.sections import Extras, sections
from hloscope.explorer.timing import Timing
from hloscope.formats.saving import write_atomically
from hloscope.ir.partial import partial_note
from hloscope.render.cells import cell_names_in
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.cost import cost
from hloscope.reports.cost.chips import chosen_chip
from hloscope.wording import partial_warning, printable

_STATIC = files(__package__) / "static"
_COMPRESSION_LEVEL = 2  # 4 takes over half as long again, and saves a hundredth


@dataclass(frozen=True)
class Explorer:
    """What `explore` returns: a finished web page. A notebook shows it inline."""

    module: str
    html: str = field(repr=False)
    """The whole page, with its scripts and its data."""
    missing: dict[str, str]
    """The reason for each section that could not be computed, by the section's name."""
    partial: bool = False
    """Whether the page rests on only a part of a module."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A failed write leaves the old file."""
        write_atomically(path, self.html)

    def _repr_html_(self) -> str:
        return (
            '<iframe title="hloscope" sandbox="allow-scripts" '
            'style="width: 100%; height: 760px; border: 1px solid #8884" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


class Rates(NamedTuple):
    """The options of `cost` that choose a chip."""

    chip: str | None
    flops_per_second: str | float | None
    bytes_per_second: str | float | None


def explore(
    source: object,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
    profile: object = None,
    chip: str | None = None,
    flops_per_second: str | float | None = None,
    bytes_per_second: str | float | None = None,
    source_text: bool = False,
) -> Explorer:
    """Build a module's explorer: one HTML page that opens offline. The module is not changed.

    `profile` is a trace of the module, which adds the measured time. A source that is a trace
    needs none. With either, the default module is the slowest. `chip` and the two rates are as for
    `cost`. With `source_text`, the page holds the user's files, for whoever gets the page.
    """

    def load(slowest: str | None) -> Analyses:
        return analyses_of(source, slowest if module is None else module, stage)

    rates = Rates(chip, flops_per_second, bytes_per_second)
    return page_of(load, source, profile, rates, source_text)


def page_of(
    load: Callable[[str | None], Analyses],
    source: object,
    trace: object,
    rates: Rates,
    source_text: bool,
) -> Explorer:
    """Return what `explore` does, for the module that `load` reads from `source`.

    `load` is told which module to take if the user chose none: the slowest in the trace, if any.
    """
    chosen_chip(*rates)  # refuses a mistake before any reading
    blocks: list[str] = []
    missing: dict[str, str] = {}
    with noted_warnings() as warnings, collector_paused():
        timing = Timing(source, trace)
        analyses = load(timing.slowest_module())
        module = analyses.module
        private = _folders(module.origin.file, source, trace)
        work = partial(cost, analyses, **rates._asdict())
        extras = Extras(work, timing.report_for(analyses), source_text)
        for name, section in sections(analyses, extras):
            if "error" in section:
                missing[name] = section["error"]
                section = {"error": private.sub("", section["error"])}
            blocks.append(f'<script type="text/plain" id="data-{name}">{_packed(section)}</script>')
    note = partial_note(module)
    banners = [*([] if note is None else [partial_warning(note)]), *dict.fromkeys(warnings)]
    if banners:
        texts = (html.escape(printable(private.sub("", each))) for each in banners)
        blocks.insert(0, f'<div class="banner">{"".join(f"<p>{t}</p>" for t in texts)}</div>')
    return Explorer(module.name, _page(module.name, "\n".join(blocks)), missing, note is not None)


def _folders(file: str | None, *sources: object) -> re.Pattern[str]:
    """Return a pattern for the folders of a module's file and its sources, which the page omits."""
    paths = [os.fsdecode(each) for each in sources if isinstance(each, str | os.PathLike)]
    paths = [file or "", *(each.rstrip("/" + os.sep) for each in paths if os.path.exists(each))]
    parents = {os.path.dirname(form) for each in paths for form in (each, os.path.normpath(each))}
    folders = sorted(parents - {""}, key=lambda each: (-len(each), each))
    return re.compile(rf"(?<![\w./])({'|'.join(map(re.escape, folders)) or '(?!)'})[/\\]")


def _packed(section: Section) -> str:
    text = json_of(section)
    for file, name in cell_names_in(text).items():
        text = text.replace(json.dumps(file)[1:-1], name)
    return _base64(gzip.compress(text.encode(), _COMPRESSION_LEVEL, mtime=0))


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _page(title: str, data: str) -> str:
    return Template(_static("page.html")).substitute(
        title=html.escape(printable(title)),
        # The same input must give the same file, and no input can hold its own hash.
        nonce=hashlib.sha256((ascii(title) + data).encode()).hexdigest()[:32],
        style=_static("theme.css") + _static("views.css"),
        imports=json.dumps({"imports": _script_addresses()}),
        data=data,
    )


def _script_addresses() -> dict[str, str]:
    """Return an import map with a `data:` URL for each script.

    Such a URL cannot resolve a relative import, so those are rewritten to go through the map.
    """
    addresses = {}
    for name in sorted(each.name for each in _STATIC.iterdir() if each.name.endswith(".js")):
        script = _static(name).replace(' from "./', ' from "hloscope/')
        script += f"//# sourceURL={name}\n"
        addresses[f"hloscope/{name}"] = f"data:text/javascript;base64,{_base64(script.encode())}"
    return addresses


def _static(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")
