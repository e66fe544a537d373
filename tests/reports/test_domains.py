from hloscope import SourceLine, dumps, loads
from hloscope.passes import isolate_domains
from hloscope.reports.domains import domains

ROWS = "{devices=[2,1]<=[2]}"
COLUMNS = "{devices=[1,2]<=[2]}"

TEXT = f"""HloModule resharded, num_partitions=2
ENTRY main {{
  x = f32[8,8] parameter(0), sharding={ROWS}
  bias = f32[] parameter(1)
  y = f32[8,8] negate(x), sharding={ROWS}
  z = f32[8,8] abs(y), sharding={COLUMNS}, metadata={{source_file="net.py" source_line=12}}
  w = f32[8,8] broadcast(bias), dimensions={{}}, sharding={COLUMNS}
  ROOT out = (f32[8,8], f32[8,8], f32[8,8]) tuple(y, z, w), sharding={{{ROWS}, {COLUMNS}, {ROWS}}}
}}
"""


def test_shardings_alone_give_regions_and_edges():
    module = loads(TEXT)
    before = dumps(module)
    report = domains(module)
    assert dumps(module) == before
    assert report.is_isolated
    assert (report.regions[0].instructions, report.regions[0].sharding) == (("x", "y"), ROWS)
    # The tuple changes only the element whose sharding differs from its operand's.
    assert [(e.value, e.readers, e.before, e.after, e.bytes) for e in report.edges] == [
        ("y", ("z",), ROWS, COLUMNS, 256),
        ("w", ("out",), COLUMNS, ROWS, 256),
        ("bias", ("w",), None, COLUMNS, 4),
    ]
    assert report.edges[0].sources == (SourceLine("net.py", 12),)


def test_a_modules_own_boundaries_are_named():
    module = loads(TEXT)
    isolate_domains(module)
    report = domains(module)
    assert not report.is_isolated
    assert {module.instruction(edge.boundary).opcode.name for edge in report.edges} == {"domain"}
