"""Reading StableHLO and writing protos, with the real jaxlib."""

import sys
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import pytest
from jaxlib import _hlo
from support.protos import differences

from hloscope.errors import HloError, HloWarning, ParseError
from hloscope.formats.jaxlib import worker
from hloscope.formats.jaxlib.bridge import stablehlo_to_module, to_proto_bytes
from hloscope.formats.proto.reader import read_proto
from hloscope.formats.text.parser import parse_module

TABLE = "{" + ", ".join(map(str, range(100))) + "}"
TEXT = f"""HloModule m, replica_count=2, num_partitions=4,
  entry_computation_layout={{()->s32[100]{{0}}}}
ENTRY main {{
  table = s32[100] constant({TABLE})
  ROOT negated = s32[100] negate(table), metadata={{op_name="f/neg"}}
}}"""


def test_stablehlo_keeps_its_source_lines_and_partitions():
    mesh = jax.sharding.Mesh(jax.devices()[:4], ("x",))
    sharding = jax.NamedSharding(mesh, jax.P("x"))
    lowered = jax.jit(lambda x: jnp.sin(x), in_shardings=sharding).lower(jnp.ones(8))
    module = stablehlo_to_module(lowered.as_text(debug_info=True), file="f.mlir")
    assert module.entry.root.opcode == "sine"
    assert module.entry.root.source.stack[0].file.endswith("test_bridge.py")
    assert (module.num_partitions, module.origin.file) == (4, "f.mlir")


def test_bad_stablehlo_is_an_error_at_its_line():
    with pytest.raises(ParseError, match="cannot convert this StableHLO") as caught:
        stablehlo_to_module("module {\n  func.func @main( {", file="f.mlir")
    error = caught.value
    assert (error.file, error.line, error.excerpt) == ("f.mlir", 2, "  func.func @main( {")


def test_a_proto_keeps_large_constants_and_the_numbers_of_devices():
    module = parse_module(TEXT)
    data = to_proto_bytes(module)
    assert differences(read_proto(data), module) == []
    assert _hlo.HloModule.from_serialized_hlo_module_proto(data).name == "m"


def test_a_missing_value_is_not_made_up():
    with pytest.warns(HloWarning, match="left out the value of %table"):
        data = to_proto_bytes(parse_module(TEXT.replace(TABLE, "{...}")), isolated=False)
    assert read_proto(data).instruction("table").literal == "{...}"


def test_syntax_that_jaxlib_lacks_is_named():
    with pytest.warns(HloWarning):
        module = parse_module(TEXT.replace("negate(table)", "negate(table), gently=true"))
    with pytest.raises(HloError, match=r'attribute "gently" \(at %negated\).*upgrade jaxlib'):
        to_proto_bytes(module, isolated=False)


def test_a_crash_in_jaxlib_is_an_error(monkeypatch, tmp_path):
    (tmp_path / "worker.py").write_text("import os; os._exit(134)")
    monkeypatch.setattr(worker, "__file__", str(tmp_path / "worker.py"))
    with pytest.raises(HloError, match="crashed with status 134"):
        to_proto_bytes(parse_module(TEXT))


@pytest.mark.parametrize("jaxlib", [None, SimpleNamespace(__path__=[])], ids=["none", "too old"])
def test_without_jaxlib_the_error_says_what_to_install(jaxlib, monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxlib", jaxlib)
    monkeypatch.delitem(sys.modules, "jaxlib._hlo", raising=False)
    with pytest.raises(HloError, match=r"writing a proto needs jaxlib.*pip install"):
        to_proto_bytes(parse_module(TEXT))
    with pytest.raises(HloError, match=r"f\.mlir: reading StableHLO needs jaxlib"):
        stablehlo_to_module("module {}", file="f.mlir")
