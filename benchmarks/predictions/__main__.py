"""`python -m benchmarks.predictions [--gpu SPEC] [NAME]...`"""

import statistics
from collections import defaultdict
from pathlib import Path

import click
import jax
from jax.experimental import topologies

from benchmarks.predictions.case import DEVICES
from benchmarks.predictions.outcome import Outcome, cases, outcome
from benchmarks.timing import print_table


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(cases())))
@click.option(
    "--gpu",
    type=click.Path(exists=True, path_type=Path),
    help="Compile for the GPU that this file of XLA's target_config/specs describes.",
)
def main(names: tuple[str, ...], gpu: Path | None) -> None:
    """Compile each program with and without its change, and hold the fall to the prediction."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    devices = jax.devices()
    if gpu:
        options = {"target_config": gpu.read_text(), "topology": f"1x1x{DEVICES}"}
        devices = topologies.get_topology_desc("gpu", "cuda", **options).devices
    outcomes = {}
    for name in names or cases():
        try:
            outcomes[name] = outcome(cases()[name], devices)
        except jax.errors.JaxRuntimeError as error:
            print(f"XLA cannot compile {name}: {error}")
    print(f"JAX {jax.__version__}, {devices[0].device_kind}. Sizes are in MiB.\n")
    columns = ["program", "kind", "peak", "fall", "predicted", "error", "verdict"]
    print_table(columns, ([name, *_row(each)] for name, each in outcomes.items()))
    by_kind = defaultdict(list)
    for each in outcomes.values():
        by_kind[each.kind].append(each)
    print()
    columns = ["kind", "suggested", "true", "median error", "rightly silent", "missed"]
    print_table(columns, ([kind, *_summary(alike)] for kind, alike in by_kind.items()))


def _row(each: Outcome) -> list[object]:
    sizes = [size >> 20 for size in (each.peak_bytes, each.fall, each.predicted)]
    return [each.kind, *sizes, f"{each.error:+.0%}", each.verdict]


def _summary(alike: list[Outcome]) -> list[object]:
    verdicts = [each.verdict for each in alike]
    errors = [abs(each.error) for each in alike if each.predicted]
    median = f"{statistics.median(errors):.0%}" if errors else None
    return [len(errors), verdicts.count("true"), median, *map(verdicts.count, ("silent", "missed"))]


if __name__ == "__main__":
    main()
