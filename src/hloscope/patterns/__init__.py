"""Find instructions by patterns written like HLO, and rewrite them by rules.

>>> from hloscope import patterns
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   one = f32[] constant(1)
...   ones = f32[8] broadcast(one), dimensions={}
...   ROOT y = f32[8] multiply(ones, x)
... }''')
>>> @patterns.rule("multiply(x, 1)")
... def times_one(b, x):
...     return x
>>> print(patterns.rewrite(module, [times_one]))
replaced %y with %x by times_one
removed %ones
removed %one
"""

from hloscope.patterns.driver import rewrite
from hloscope.patterns.matching import Match, find, match
from hloscope.patterns.rules import Rule, rule

__all__ = ["Match", "Rule", "find", "match", "rewrite", "rule"]
