"""Compiles the hot layers with mypyc. If that fails in any way, they install as plain Python."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Distribution, Extension
from setuptools.command.build_ext import build_ext

from buildtools.docstrings import with_docstrings
from buildtools.stubs import stub_of

SOURCE = Path("src")
PACKAGE = SOURCE / "hloscope"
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
# CPython's "trashcan" defers freeing a deeply nested object, and notes that in the object's header
# for the cycle collector. mypyc uses it for `acyclic` classes too, which have no such header, so
# it would overwrite their neighbours. Theirs are the functions that do not first untrack `self`.
TRASHCAN_WITHOUT_HEADER = re.compile(
    r"^\{\n +CPy_TRASHCAN_BEGIN.*\n(.*\n.*\n) +CPy_TRASHCAN_END.*\n", re.MULTILINE
)


def hot_files() -> list[Path]:
    """The files to compile: the hot ones in pyproject.toml and those below them, less the cold."""
    layers = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["tool"]["hloscope"]
    hot = [PACKAGE / name for name in layers["hot"]]
    found = {path for path in PACKAGE.rglob("[!_]*.py") if any(map(path.is_relative_to, hot))}
    return sorted(found - {PACKAGE / name for name in layers["cold"]})


def source_of(module: str) -> str:
    return SOURCE.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")


class BuildInParallel(build_ext):
    """Compiles what mypyc generated: one large library, and a small shim for each module."""

    def build_extension(self, extension: Extension) -> None:
        if extension.name.startswith(LIBRARY):
            is_unix = self.compiler.compiler_type == "unix"
            for source in map(Path, extension.sources):
                text = with_docstrings(source.read_text(encoding="utf-8"), source_of)
                text = TRASHCAN_WITHOUT_HEADER.sub(r"{\n\1", text)
                if is_unix:
                    text = TOP_LEVEL.sub(NOT_OPTIMIZED, SCANNER_STEP.sub(INLINED, text))
                source.write_text(text, encoding="utf-8")
            if is_unix:
                flags = [*UNIX_FLAGS, *filter(self._can_link_with, [PARALLEL_FLAG])]
                extension.extra_compile_args = [*extension.extra_compile_args, *flags]
                extension.extra_link_args = [*extension.extra_link_args, *flags]
        super().build_extension(extension)

    def _can_link_with(self, flag: str) -> bool:
        with TemporaryDirectory() as folder:
            Path(folder, "probe.c").write_text("int probe(void) { return 0; }\n")
            command = [*self.compiler.linker_so, flag, "probe.c", "-o", "probe.so"]
            return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


class CompileIfPossible(build_ext):
    """Runs mypyc only when a wheel is really built, not each time the metadata is read."""

    def run(self) -> None:
        self._remove_outputs()
        wanted = os.environ.get("HLOSCOPE_COMPILE")
        if self.editable_mode or wanted == "0":
            return
        try:
            self._compile()
            self._write_stubs()
        except (Exception, SystemExit) as error:
            if wanted == "1":
                raise
            self._remove_outputs()
            print(f"hloscope is installed uncompiled, and slower: {error!r}", file=sys.stderr)

    def _compile(self) -> None:
        from mypyc.build import mypycify

        options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
        extensions = mypycify(
            [*options, f"--cache-dir={os.devnull}", *map(str, hot_files())],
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

    def _write_stubs(self) -> None:
        for path in hot_files():
            stub = Path(self.build_lib, path.relative_to(SOURCE)).with_suffix(".pyi")
            stub.write_text(stub_of(path.read_text(encoding="utf-8")), encoding="utf-8")

    def _remove_outputs(self) -> None:
        """Those of an earlier or a failed build would shadow the source."""
        for path in list(Path(self.build_lib).rglob("*")):
            if path.suffix in (".so", ".pyd", ".pyi") and path.stem != "__init__":
                path.unlink()


class MayBeCompiled(Distribution):
    def has_ext_modules(self) -> bool:
        return True
