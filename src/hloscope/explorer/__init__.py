"""One offline web page that shows a module's reports, code and analyses.

Python computes every answer and packs the answers into named sections. The scripts in
`static` only look them up and draw them.
"""

from hloscope.explorer.page import Explorer, explore

__all__ = ["Explorer", "explore"]
