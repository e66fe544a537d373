"""The shapes of transfers."""

import pytest

import hloscope


@pytest.mark.parametrize("transfer", ["send(x, t)", "recv(t)"])
@pytest.mark.parametrize(
    ("written", "read"),
    [("u32[]{:S(2)}", "u32[]{:S(2)}"), ("u32[]", "u32[]"), ("s32[]{:S(2)}", "u32[]")],
)
def test_a_context_keeps_the_memory_space_that_a_tpu_gave_it(transfer, written, read):
    module = hloscope.loads(f"""ENTRY main {{
        x = f32[8] parameter(0)
        t = token[] after-all()
        ROOT start = (f32[8], {written}, token[]) {transfer}, channel_id=1, is_host_transfer=true
    }}""")
    assert str(module.entry.root.shape.elements[1]) == read
    facts = hloscope.facts(module, only="structure", rules="xla")["structure"]
    start = facts["computations"]["main"]["instructions"]["start"]
    assert start["shape"] == "(f32[8]{0}, u32[], token[])"
