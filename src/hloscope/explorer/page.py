"""Joins the sections, the scripts and the style into one file that needs no network.

Text from the module is in the file only as base64, apart from the escaped title,
so nothing in it can be taken for markup.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import html
import json
import os
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template

from hloscope.collector import collector_paused
from hloscope.explorer.columns import Section
from hloscope.explorer.sections import sections
from hloscope.formats.saving import write_atomically
from hloscope.ir.partial import partial_note
from hloscope.reports.common.subject import analyses_of
from hloscope.wording import partial_warning, printable

_STATIC = files(__package__) / "static"
_COMPRESSION_LEVEL = 4  # higher ones take twice as long to save a twentieth


@dataclass(frozen=True)
class Explorer:
    """A finished page. A notebook shows it inline.

    `missing` gives the reason for each section that could not be computed.
    """

    module: str
    html: str = field(repr=False)
    missing: dict[str, str]
    partial: bool = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A failed write leaves the old file."""
        write_atomically(path, self.html)

    def _repr_html_(self) -> str:
        return (
            '<iframe title="hloscope" sandbox="allow-scripts" '
            'style="width: 100%; height: 760px; border: 1px solid #8884" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def explore(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> Explorer:
    """Build a module's explorer: one HTML page that opens offline. The module is not changed."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    blocks: list[str] = []
    missing: dict[str, str] = {}
    with collector_paused():
        for name, section in sections(analyses):
            blocks.append(f'<script type="text/plain" id="data-{name}">{_packed(section)}</script>')
            if "error" in section:
                missing[name] = section["error"]
    if (note := partial_note(loaded)) is not None:
        blocks.insert(0, f'<p class="banner">{html.escape(printable(partial_warning(note)))}</p>')
    return Explorer(loaded.name, _page(loaded.name, "\n".join(blocks)), missing, note is not None)


def _packed(section: Section) -> str:
    text = json.dumps(section, separators=(",", ":"), check_circular=False)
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
