"""Compares each graph of a source with the one before, to show why a step compiled again.

Only a few modules are held at a time. A long run repeats a few graphs letter for letter,
and each distinct pair of those is compared once.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from hloscope.analysis.diff.comparison import compare
from hloscope.analysis.diff.labels import Labels
from hloscope.errors import HloError
from hloscope.formats.dump.listing import Dump, module_options
from hloscope.formats.dump.model import DumpedModule, Stage
from hloscope.formats.files.choosing import matching
from hloscope.formats.files.locating import locate
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.folder import list_dump
from hloscope.ir.module import Module
from hloscope.ir.partial import partial_note
from hloscope.reports.diff.graphs import GraphHistoryReport, GraphStep, reasons_for
from hloscope.reports.diff.modules import fingerprint

_MOST_HELD = 3
_NUMBERING = re.compile(r"\.\d+$")  # PyTorch/XLA's count of instructions: SyncTensorsGraph.104


def graph_history(
    source: str | os.PathLike[str],
    *,
    module: str | None = None,
    stage: str | int | None = None,
    payloads: bool = True,
    strict: bool = False,
    partial: bool = False,
) -> GraphHistoryReport:
    """Say how each graph in a file, a dump or a profile differs from the one before it.

    This shows why a step compiled again. A graph is compared with the latest one of the same
    function or, if a text has none, with the one just above it. A dump's modules are taken at
    their first stage or at `stage`, and `module` keeps only those that it matches. `payloads` is
    as for `diff`, and `strict` and `partial` are as for `load`.
    """
    root = locate(source)
    pairs = _pairs(list_dump(root), module, stage, is_text=not root.is_dump())
    return _Comparer(payloads, strict, partial).history(pairs)


class _Graph:
    """One module of the source, at the stage to compare."""

    def __init__(self, module: DumpedModule, stage: str | int | None) -> None:
        self.label = module.label
        self.stage: Stage = module.stage("first" if stage is None else stage)
        self.function = (_NUMBERING.sub("", module.name), self.stage.name)
        # Files that hold their own bytes are equal if those are.
        self.content = self.stage.file


def _pairs(
    dump: Dump, wanted: str | None, stage: str | int | None, *, is_text: bool
) -> list[tuple[_Graph | None, _Graph]]:
    """Pair each graph with the one before. Outside a text, functions with one are left out."""
    modules = dump.modules
    if wanted is not None:
        found = matching(wanted, module_options(modules))
        modules = tuple(modules[index] for index in found) or (dump.module(wanted),)
    latest: dict[tuple[str, str], _Graph] = {}
    pairs: list[tuple[_Graph | None, _Graph]] = []
    for graph in (_Graph(each, stage) for each in modules):
        above = pairs[-1][1] if pairs and is_text else None
        pairs.append((latest.get(graph.function, above), graph))
        latest[graph.function] = graph
    followed = {before for before, _ in pairs}
    return [(before, graph) for before, graph in pairs if is_text or before or graph in followed]


class _Comparer:
    """Loads and compares graphs, and remembers what it found by their contents."""

    def __init__(self, payloads: bool, strict: bool, partial: bool) -> None:
        self._payloads = payloads
        self._options = {"strict": strict, "partial": partial}
        self._held: dict[StoredFile, Module] = {}
        self._fingerprints: dict[StoredFile, str] = {}
        self._compared: dict[tuple[StoredFile, StoredFile], GraphStep] = {}
        self._notes: dict[str, str] = {}

    def history(self, pairs: Sequence[tuple[_Graph | None, _Graph]]) -> GraphHistoryReport:
        """Compare each pair. In place of a graph that cannot be read stands the one before it."""
        steps = []
        first_with: dict[str, str] = {}
        replaced: dict[_Graph | None, _Graph | None] = {}
        for before, graph in pairs:
            before = replaced.get(before, before)
            try:
                first = first_with.setdefault(self._fingerprint(graph), graph.label)
            except HloError as error:
                steps.append(GraphStep(graph.label, error=str(error)))
                replaced[graph] = before
                continue
            step = self._step(before, graph) if before else GraphStep(graph.label)
            steps.append(replace(step, same_as=None if first == graph.label else first))
        same = not any(step.error or step.reasons for step in steps)
        note = "; ".join(f"{label}: {note}" for label, note in self._notes.items())
        return GraphHistoryReport(same, tuple(steps), partial=bool(note), partial_note=note or None)

    def _fingerprint(self, graph: _Graph) -> str:
        if graph.content not in self._fingerprints:
            module = self._module(graph)
            self._fingerprints[graph.content] = fingerprint(module, payloads=self._payloads)
            if note := partial_note(module):
                self._notes[graph.label] = note
        return self._fingerprints[graph.content]

    def _step(self, before: _Graph, graph: _Graph) -> GraphStep:
        key = (before.content, graph.content)
        if key not in self._compared:
            old, new = self._module(before), self._module(graph)
            labels = Labels(payloads=self._payloads)
            found = compare(old, new, labels)
            reasons = reasons_for(old, new, found, labels)
            uncompared = tuple(each.name for each in found.uncompared)
            self._compared[key] = GraphStep("", None, not reasons, None, reasons, uncompared)
        return replace(self._compared[key], module=graph.label, previous=before.label)

    def _module(self, graph: _Graph) -> Module:
        module = self._held.pop(graph.content, None) or graph.stage.load(**self._options)
        self._held[graph.content] = module
        if len(self._held) > _MOST_HELD:
            del self._held[next(iter(self._held))]
        return module
