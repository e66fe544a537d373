"""Which arguments several devices hold copies of, in each form that a compiled module comes in."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import hloscope
from hloscope.analysis.arguments import argument_text
from hloscope.analysis.replication import replicated_arguments
from hloscope.formats.argument_shardings import recorded_shardings


def copies(source):
    module = hloscope.load(source) if not isinstance(source, hloscope.Module) else source
    found = replicated_arguments(hloscope.Analyses(module), recorded_shardings(module))
    return {argument_text(position): count for position, count in found.items()}


def lowered():
    mesh = Mesh(np.array(jax.devices()).reshape(4, 2), ("data", "model"))

    def array(*spec):
        sharding = NamedSharding(mesh, PartitionSpec(*spec))
        return jax.ShapeDtypeStruct((16, 16), jnp.float32, sharding=sharding)

    step = jax.jit(lambda whole, columns, rows, tiles: rows @ whole @ columns + tiles)
    return step.lower(array(), array(None, "model"), array("data"), array("data", "model"))


EXPECTED = {"whole": 8, "columns": 4, "rows": 2}


@pytest.mark.parametrize("uses_shardy", [True, False])
def test_a_compiled_function_tells_whole_and_partial_copies(uses_shardy):
    before = jax.config.jax_use_shardy_partitioner
    jax.config.update("jax_use_shardy_partitioner", uses_shardy)
    try:
        assert copies(lowered().compile()) == EXPECTED
    finally:
        jax.config.update("jax_use_shardy_partitioner", before)


def test_a_dump_tells_them_by_its_text_or_by_the_proto_beside_it(tmp_path):
    formats = {"xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": True}
    lowered().compile(compiler_options={"xla_dump_to": str(tmp_path), **formats})
    assert copies(tmp_path) == EXPECTED
    (proto,) = tmp_path.glob("*after_optimizations.hlo.pb")
    assert copies(proto) == EXPECTED


def test_nothing_is_said_before_partitioning_or_of_one_device():
    assert copies(lowered()) == {}
    assert copies(jax.jit(jnp.sin).lower(jnp.zeros(8)).compile()) == {}


def test_each_array_of_a_tuple_counts_and_the_tiles_tell_a_lost_number_of_devices():
    module = hloscope.loads("""
        ENTRY main_spmd {
          ROOT p = (f32[8], (), f32[2], token[], f32[8]) parameter(0), sharding={
            {replicated}, {replicated}, {devices=[4]<=[4]}, {replicated}, {maximal device=0}}
        }""")
    assert copies(module) == {"%p{0}": 4}
