"""Each dumped proto against the text that XLA dumped beside it."""

from support.protos import differences

from hloscope.formats.proto.reader import read_proto
from hloscope.formats.text.parser import parse_module


def test_a_proto_and_its_text_twin_give_the_same_module(dumps_folder):
    compared = 0
    for path in sorted(dumps_folder.glob("*/*optimizations.hlo.pb")):
        twin = path.with_name(path.name.replace(".hlo.pb", ".txt"))
        if twin.exists():
            module = read_proto(path.read_bytes(), strict=True)
            assert differences(module, parse_module(twin.read_text())) == [], path
            compared += 1
    assert compared > 100
