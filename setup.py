"""Compiles the hot layers with mypyc. If that fails in any way, they install as plain Python.

Set HLOSCOPE_COMPILE=0 to skip compiling. Editable installs are never compiled.
"""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("src/hloscope")
LIBRARY = "hloscope._compiled"

UNIX_FLAGS = [
    "-fno-semantic-interposition",  # lets the compiler inline one function of ours into another
    "-Wno-misleading-indentation",  # this one warning takes gcc 50 s on the generated C
    "-Wno-unknown-attributes",  # clang ignores `NOT_OPTIMIZED`
]
# mypyc writes one C file. Link-time optimization splits its code generation over every core.
PARALLEL_FLAG = "-flto=auto"
# A module's top level runs once, on import. It is a quarter of the C, and not worth optimizing.
TOP_LEVEL = re.compile(r"^(?=char CPyDef_\w+__top_level__\(void\) \{)", re.MULTILINE)
NOT_OPTIMIZED = '__attribute__((optimize("O0"))) '
# The parser makes dozens of these calls for each line. Inlining them saves 4% of its work.
SCANNER_STEP = re.compile(
    r"^(?=\w+ CPyDef_\w+Scanner___(?:at|peek|accept_code)\(.*\) \{)", re.MULTILINE
)
INLINED = "__attribute__((always_inline)) inline "


def hot_files() -> list[str]:
    """The files to compile: the hot ones in pyproject.toml and those below them, less the cold."""
    layers = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["tool"]["hloscope"]
    hot = [PACKAGE / name for name in layers["hot"]]
    found = {path for path in PACKAGE.rglob("[!_]*.py") if any(map(path.is_relative_to, hot))}
    return sorted(map(str, found - {PACKAGE / name for name in layers["cold"]}))


class BuildInParallel(build_ext):
    """Compiles what mypyc generated: one large library, and a small shim for each module."""

    def build_extension(self, extension: Extension) -> None:
        if self.compiler.compiler_type == "unix" and extension.name.startswith(LIBRARY):
            parallel = [PARALLEL_FLAG] if self._can_link_with(PARALLEL_FLAG) else []
            extension.extra_compile_args = [*extension.extra_compile_args, *UNIX_FLAGS, *parallel]
            extension.extra_link_args = [*extension.extra_link_args, *UNIX_FLAGS, *parallel]
            for source in map(Path, extension.sources):
                text = SCANNER_STEP.sub(INLINED, source.read_text(encoding="utf-8"))
                source.write_text(TOP_LEVEL.sub(NOT_OPTIMIZED, text), encoding="utf-8")
        super().build_extension(extension)

    def _can_link_with(self, flag: str) -> bool:
        with TemporaryDirectory() as folder:
            Path(folder, "probe.c").write_text("int probe(void) { return 0; }\n")
            command = [*self.compiler.linker_so, flag, "probe.c", "-o", "probe.so"]
            return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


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
            group_name=LIBRARY,
        )
        builder = BuildInParallel(Distribution({"ext_modules": extensions}))
        builder.build_lib = self.build_lib
        builder.build_temp = self.build_temp
        builder.parallel = True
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
