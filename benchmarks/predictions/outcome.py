"""Makes the change that a saving asks for, and measures how far the peak really falls."""

import importlib
import inspect
from typing import Any, NamedTuple

import hloscope
from benchmarks.predictions.case import CASES, Case, compiled


class Outcome(NamedTuple):
    """The old peak, its `fall`, and the saving of the case's kind, which is 0 if none is listed."""

    kind: str
    peak_bytes: int
    fall: int
    predicted: int
    names_the_change: bool

    @property
    def error(self) -> float:
        """By what share of the old peak the prediction is too high."""
        return (
            self.predicted - (self.fall if self.predicted else max(self.fall, 0))
        ) / self.peak_bytes

    @property
    def verdict(self) -> str:
        is_close = abs(self.error) <= (0.1 if self.kind == "donate" else 0.2)
        if not self.predicted:
            return "silent" if is_close else "missed"
        return "true" if is_close and self.names_the_change else "false"


def cases(*, with_nnx: bool = True) -> dict[str, Case]:
    for name in ("donate", "scans", "unrolled", "chunk", "others", *["flax_nnx"] * with_nnx):
        importlib.import_module(f"benchmarks.predictions.{name}")
    return CASES


def outcome(case: Case, devices: list[Any]) -> Outcome:
    before = hloscope.memory(compiled(case.build(False), devices))
    saving = next((each for each in before.savings if each.kind == case.kind), None)
    message = saving.message if saving else ""
    in_scan = "jax.lax.scan" in message and "in_scan" in inspect.signature(case.build).parameters
    changed = case.build(True, in_scan=True) if in_scan else case.build(True)
    fall = before.peak_bytes - hloscope.memory(compiled(changed, devices)).peak_bytes
    predicted = saving.bytes if saving else 0
    return Outcome(case.kind, before.peak_bytes, fall, predicted, case.target in message)
