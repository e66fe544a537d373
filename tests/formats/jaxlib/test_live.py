"""Modules from the objects of a running JAX."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.protos import differences, proto_of

from hloscope.errors import HloError
from hloscope.formats.jaxlib.live import read_live
from hloscope.formats.proto.schema import message_class
from hloscope.formats.text.parser import parse_module
from hloscope.ir.origin import Companion
from hloscope.ir.verify import verify

WEIGHTS = np.arange(64, dtype=np.float32) ** 2


def step(x):
    return jax.lax.fori_loop(0, 3, lambda _, y: jnp.tanh(y * WEIGHTS), x).sum()


@pytest.fixture(scope="module")
def traced():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:4], ("x",)), jax.P("x"))
    return jax.jit(step, in_shardings=sharding).trace(jax.ShapeDtypeStruct((64,), "float32"))


@pytest.fixture(scope="module")
def compiled(traced):
    return traced.lower().compile()


def with_opcode(module, opcode):
    return [i for c in module.computations for i in c.instructions if i.opcode == opcode]


def assert_is_step(module):
    verify(module)
    (tanh,) = with_opcode(module, "tanh")
    frame = tanh.source.stack[0]  # `source` itself passes over any folder named jaxlib
    assert frame.file.endswith("test_live.py")
    assert frame.line == step.__code__.co_firstlineno + 1
    assert any("3844, 3969" in each.literal for each in with_opcode(module, "constant"))


def test_lowered(traced):
    for module in (read_live(traced), read_live(traced.lower(), strict=True)):
        assert_is_step(module)
        assert module.num_partitions == 4
        assert (module.origin.stage, module.origin.platform) == ("before_optimizations", "cpu")


def test_compiled(compiled):
    module = read_live(compiled, strict=True)
    assert_is_step(module)
    assert (module.is_scheduled, module.num_partitions) == (True, 4)
    assert (module.origin.stage, module.origin.platform) == ("after_optimizations", "cpu")
    assert module.origin.revision == module.revision
    data = module.origin.companions[Companion.ASSIGNMENT_PROTO]()
    assert message_class("BufferAssignmentProto").FromString(data).buffer_allocations


def test_the_text_of_compiled_is_the_same_module(compiled):
    assert differences(read_live(compiled), parse_module(compiled.as_text())) == []


def test_jaxlibs_own_objects(traced, compiled):
    executable = compiled.runtime_executable()
    for source in (traced.lower().compiler_ir("hlo"), executable, executable.hlo_modules()[0]):
        assert_is_step(read_live(source))


def test_an_mlir_module(traced):
    module = read_live(traced.lower().compiler_ir())
    assert_is_step(module)
    assert module.num_partitions == 4


def test_an_exported_function():
    assert_is_step(read_live(jax.export.export(jax.jit(step))(WEIGHTS)))


def test_a_protobuf_message():
    message = message_class("HloProto")(hlo_module=proto_of("main { c = s32[] constant(1) }"))
    assert read_live(message).entry.root.literal == "1"


def test_tensorflows_callable_is_asked_for_its_optimized_proto():
    def compiler_ir_generator(stage="hlo", device_name=None):
        if stage != "optimized_hlo_proto_serialized":
            raise ValueError(stage)
        return proto_of("main { c = s32[] constant(1) }")

    assert read_live(compiler_ir_generator).origin.stage == "after_optimizations"


def test_a_failure_inside_the_framework_is_an_hlo_error():
    class Broken:
        def runtime_executable(self):
            raise RuntimeError("UNIMPLEMENTED\nand a long trace")

    with pytest.raises(HloError, match=r"out of this Broken: UNIMPLEMENTED$"):
        read_live(Broken())


@pytest.mark.parametrize("other", [None, 3, step, jax.jit(step), WEIGHTS, jax.stages.Lowered])
def test_other_objects_are_passed_over(other):
    assert read_live(other) is None


def test_an_executable_for_absent_hardware(compiled):
    class Executable:  # as jaxlib's, which has no client
        def hlo_modules(self):
            return compiled.runtime_executable().hlo_modules()

        def get_compiled_memory_stats(self):
            return SimpleNamespace(serialized_buffer_assignment_proto=b"")

    class Compiled:
        chip = SimpleNamespace(id=0, platform="tpu", device_kind="TPU v5 lite")
        output_shardings = (None, SimpleNamespace(device_set=[chip]))
        out_tree = jax.tree.structure((0, 0))
        runtime_executable = Executable

    module = read_live(Compiled(), strict=True)
    assert_is_step(module)
    assert (module.origin.stage, module.origin.platform) == ("after_optimizations", "tpu")
    assert module.origin.companions[Companion.DEVICE_KIND]() == b"TPU v5 lite"
    assert read_live(Executable()).origin.platform is None


def test_lowered_for_absent_hardware():
    lowered = jax.jit(step).trace(WEIGHTS).lower(lowering_platforms=("tpu",))
    assert read_live(lowered).origin.platform == "tpu"


def test_wrappers_of_other_libraries(traced, compiled):
    stages = {"traced": traced, "lowered": traced.lower(), "compiled": compiled}
    for name, stage in stages.items():
        wrapper = SimpleNamespace(**{name: stage})
        for source in (wrapper, SimpleNamespace(**{name: wrapper})):
            module = read_live(source)
            assert_is_step(module)
            assert module.num_partitions == 4
    assert read_live(SimpleNamespace(compiled=True)) is None
