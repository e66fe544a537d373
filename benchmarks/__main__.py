"""`python -m benchmarks [--suite NAME]... [FILE]...`"""

import importlib
import os
import pkgutil
import platform
import tempfile
from pathlib import Path

import click

import hloscope
from benchmarks import generate, load, suites

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--suite", "chosen", multiple=True, type=click.Choice(SUITES), help="[default: all]")
def main(files: tuple[Path, ...], chosen: tuple[str, ...]) -> None:
    """Time hloscope beside XLA on FILES, or on generated training steps."""
    form = "compiled" if hloscope.is_compiled() else "NOT compiled"
    machine = f"{platform.machine()}, {os.cpu_count()} cores"
    print(f"hloscope {hloscope.__version__}, {form}; Python {platform.python_version()}; {machine}")
    with tempfile.TemporaryDirectory() as folder:
        paths = list(files) or [_generated(Path(folder), layers) for layers in (200, 1000)]
        for name in chosen or SUITES:
            print(f"\n## {name}\n", flush=True)
            with load.watched():
                importlib.import_module(f"benchmarks.suites.{name}").run(paths)


def _generated(folder: Path, layers: int) -> Path:
    path = folder / f"generated_{layers}.hlo"
    path.write_text(generate.model(layers))
    return path


if __name__ == "__main__":
    main()
