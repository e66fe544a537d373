"""Builds hloscope, compiled if possible. Editable installs are never compiled.

HLOSCOPE_COMPILE=0 skips compiling, and HLOSCOPE_COMPILE=1 fails the build if compiling fails.
"""

import sys
from pathlib import Path

from setuptools import setup

sys.path.insert(0, str(Path(__file__).parent))

from buildtools.compiling import CompileIfPossible, MayBeCompiled

setup(cmdclass={"build_ext": CompileIfPossible}, distclass=MayBeCompiled)
