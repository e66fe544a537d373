"""Real dumps, cut short: what is kept is true, and no budget that the program meets is broken."""

import random

import pytest
from support.excerpts import cut

import hloscope
from hloscope.ir.verify import verify

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")


def test_parts_of_tpu_dumps(tpu_folder):
    paths = sorted(tpu_folder.glob("*/*.after_optimizations.txt"))
    texts = [path.read_text() for path in paths if path.stat().st_size < 80_000]
    assert len(texts) > 10
    rng = random.Random(0)
    for text in texts:
        whole = hloscope.loads(text)
        peak = hloscope.memory(whole).peak_bytes
        dead = set(hloscope.dead(whole).positions)
        code = text[text.index("\n%") if "\n%" in text else 0 :]
        for part in (text[: len(text) * 9 // 10], cut(text, rng), cut(code, rng)):
            if part.count(" = ") < 3:
                continue
            module = hloscope.loads(part, partial=True)
            hloscope.verify(module)
            verify(module, semantics=True)
            if module.is_partial:
                assert set(hloscope.dead(module).positions) <= dead
                assert hloscope.check(module, max_peak=peak).rules[0].outcome == "undecided"
