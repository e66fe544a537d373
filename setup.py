"""Compiles the hot layers with mypyc. If that fails in any way, they install as plain Python.

Set HLOSCOPE_COMPILE=0 to skip compiling. Editable installs are never compiled.
"""

import os
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("src/hloscope")
# The hot layers, each with its files that run rarely or once per distinct value.
# Compiling those would only make the install slower. And mypyc compares types exactly, so
# domain_metadata, which users subclass, must stay plain.
COLD_FILES = {
    "ir": "checks devices element_formats grammars_module origin replica_groups sharding "
    "sharding_reader snapshot surgery verify views",
    "analysis": "device_groups domain_metadata liveness_edges partitioning trip_counts",
    "analysis/diff": "",
    "analysis/graphs": "ancestors",
    "analysis/memory": "",
    "analysis/values": "routes",
    "formats/text": "fixed_shapes inference inference_arrays",
    "formats/proto": "attributes devices elements header literals reader schema sniff structured",
}


def hot_files() -> list[str]:
    return [
        str(path)
        for layer, cold in COLD_FILES.items()
        for path in sorted((PACKAGE / layer).glob("[!_]*.py"))
        if path.stem not in cold.split()
    ]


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
