"""Compiles the hot layers with mypyc. If that fails in any way, they install as plain Python.

Set HLOSCOPE_COMPILE=0 to skip compiling. Editable installs are never compiled.
"""

import os
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("src/hloscope")
HOT_LAYERS = ["ir", "analysis", "formats/text", "formats/proto"]
# These subclass or are what mypyc handles poorly: a Mapping and a dataclass with defaults.
LEFT_AS_PYTHON = ["ir/origin.py", "ir/views.py"]


def hot_files() -> list[str]:
    found = {path for layer in HOT_LAYERS for path in (PACKAGE / layer).glob("[!_]*.py")}
    return sorted(str(path) for path in found - {PACKAGE / name for name in LEFT_AS_PYTHON})


class CompileIfPossible(build_ext):
    """Runs mypyc only when a wheel is really built, not each time the metadata is read."""

    def run(self) -> None:
        self._remove_binaries()
        if self.editable_mode or os.environ.get("HLOSCOPE_COMPILE") == "0":
            return
        try:
            self._compile()
        except (Exception, SystemExit) as error:
            self._remove_binaries()
            print(f"hloscope is installed uncompiled, and slower: {error!r}", file=sys.stderr)

    def _compile(self) -> None:
        from mypyc.build import mypycify

        options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
        extensions = mypycify(
            [*options, f"--cache-dir={os.devnull}", *hot_files()],
            opt_level="2",
            debug_level="0",
            group_name="hloscope._compiled",
        )
        if os.name == "posix":  # lets the compiler inline one function of ours into another
            for extension in extensions:
                extension.extra_compile_args.append("-fno-semantic-interposition")
        builder = build_ext(Distribution({"ext_modules": extensions}))
        builder.build_lib = self.build_lib
        builder.build_temp = self.build_temp
        builder.ensure_finalized()
        builder.run()

    def _remove_binaries(self) -> None:
        """Those of an earlier or a failed build would shadow the source."""
        for path in list(Path(self.build_lib).rglob("*")):
            if path.suffix in (".so", ".pyd"):
                path.unlink()


class MayBeCompiled(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(cmdclass={"build_ext": CompileIfPossible}, distclass=MayBeCompiled)
