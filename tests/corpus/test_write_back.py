"""Each distinct attribute in the corpus can be written back, and means the same to XLA."""

import json
import lzma

import pytest
from jaxlib import _hlo

from hloscope import EditError, HloError, dumps, load, loads
from hloscope.ir.walks import distinct_instructions

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")


def as_xla_prints(text):
    try:
        return _hlo.hlo_module_from_text(text).to_string()
    except RuntimeError:  # this version of XLA is too old for it, or too new
        return None


def write_back(module, seen):
    """Write back the values that are not in `seen`, and return whether any is spelled anew."""
    is_respelled = False
    for owner in (module, *distinct_instructions(module)):
        before = owner.attributes
        for key in before:
            if (key, before.text(key)) in seen:
                continue
            seen.add((key, before.text(key)))
            try:
                value = before[key]
            except HloError:
                continue
            try:
                owner.set_attribute(key, value)
            except EditError:  # then the module is at fault, and its own text is refused too
                with pytest.raises(EditError, match="is not the signature"):
                    owner.set_attribute(key, before.text(key))
            assert owner.attributes[key] == value
            is_respelled |= owner.attributes.text(key) != before.text(key)
        if owner is not module:
            metadata = owner.metadata
            owner.set_attribute("metadata", metadata)
            assert owner.metadata == metadata
    return is_respelled


def test_the_modules_of_xlas_tests(corpus):
    seen, compared = set(), 0
    for path in sorted(corpus.glob("xla-tests/*.jsonl.xz")):
        with lzma.open(path, "rt") as lines:
            cases = [case for case in map(json.loads, lines) if case.get("verified")]
        for case in cases:
            module = loads(case["hlo"])
            before = dumps(module)
            if write_back(module, seen) and (printed := as_xla_prints(before)):
                assert as_xla_prints(dumps(module)) == printed, case["name"]
                compared += 1
    assert len(seen) > 3000
    assert compared > 300


def test_real_dumps(dumps_folder, tpu_folder):
    seen = set()
    for folder in (dumps_folder, tpu_folder):
        for path in sorted(folder.rglob("*after_optimizations.txt")):
            if 0 < path.stat().st_size < 1_000_000:
                module = load(path)
                if write_back(module, seen):
                    assert dumps(loads(dumps(module))) == dumps(module)
    assert len(seen) > 1000
