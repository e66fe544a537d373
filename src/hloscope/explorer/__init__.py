"""One offline web page that shows a module's reports, code and analyses.

Python works everything out and packs it into sections. The scripts in `static`
look answers up in those and draw them.
"""

from hloscope.explorer.page import Explorer, explore

__all__ = ["Explorer", "explore"]
