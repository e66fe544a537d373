import hloscope
from hloscope.analysis.sources import SourceFinder

TEXT = """
fused {
  p = f32[8] parameter(0)
  a = f32[8] negate(p), metadata={source_file="u.py" source_line=1}
  ROOT b = f32[8] abs(a), metadata={source_file="u.py" source_line=2}
}
ENTRY main {
  x = f32[8] parameter(0)
  ROOT y = f32[8] fusion(x), kind=kLoop, calls=fused, metadata={source_file="u.py" source_line=2}
}"""


def test_an_own_line_is_not_taken_for_a_borrowed_one_that_equals_it():
    p, a, b = hloscope.loads(TEXT).computation("fused").instructions
    finder = SourceFinder()
    assert [each.line for each in finder.first_of([p])] == [2]
    assert [each.line for each in finder.first_of([p, a, b])] == [1, 2]
    assert [each.line for each in finder.first_of([p, a])] == [1]
