"""The peak rates of accelerators, each with its source, and the choice of one."""

from __future__ import annotations

import re
from typing import NamedTuple

from hloscope.errors import HloError
from hloscope.formats.sizes import parse_flops, parse_size
from hloscope.ir.element_formats import COMPLEX_PARTS, is_integer
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.reports.common.choices import one_of
from hloscope.reports.cost.model import Chip

_JAX = "JAX 0.12's jax/_src/tpu_info.py"
_XLA = "XLA's xla/backends/gpu/target_config/specs/{}.txtpb"
_XPROF_NVIDIA = f"XProf's xprof/utils/cuda_type_utils.cc, at the clock and bandwidth in {_XLA}"
_XPROF_AMD = "XProf's xprof/utils/rocm_type_utils.cc, and the bandwidth in Vultr's ROCm cookbook"


class _Row(NamedTuple):
    """One device. Rates are dense, in TFLOP/s and TB/s. `names` matches what drivers call it."""

    names: str
    flops: dict[str, float]
    bandwidth: float
    source: str


def _nvidia(bf16: float, f64: float, *, f4: bool = False) -> dict[str, float]:
    """From Hopper on, the tensor cores take 8 bits at twice the rate, and TF32 at half of it."""
    narrowest = {"f4": 4 * bf16} if f4 else {}
    return {"bf16": bf16, "f32": bf16 / 2, "f64": f64, "f8": 2 * bf16, "s8": 2 * bf16, **narrowest}


_A100 = {"bf16": 311.9, "f32": 155.9, "f64": 19.5, "s8": 623.7}
_CDNA3 = {"bf16": 1307.4, "f32": 653.7, "f64": 163.4, "f8": 2614.9, "s8": 2614.9}

# JAX sees each core of a v2, a v3 and a 7x as a device, so those have half of their chip's rates.
CHIPS = {
    "v2": _Row("TPU v2", {"bf16": 23}, 0.358, _JAX),
    "v3": _Row("TPU v3", {"bf16": 70}, 0.4125, _JAX),
    "v4": _Row("TPU v4", {"bf16": 275}, 1.23, _JAX),
    "v5e": _Row("TPU v5(e| lite)", {"bf16": 197, "s8": 394, "s4": 788}, 0.82, _JAX),
    "v5p": _Row("TPU v5p?", {"bf16": 459, "s8": 918, "s4": 1840}, 2.46, _JAX),
    "v6e": _Row("TPU v6(e| lite)", {"bf16": 920, "s8": 1840, "s4": 3680}, 1.64, _JAX),
    "7x": _Row("TPU ?7x", {"bf16": 1155, "f8": 2300}, 3.7, _JAX),
    "a100-40gb": _Row(".*A100.*40GB.*", _A100, 1.555, _XPROF_NVIDIA.format("a100_sxm_40")),
    "a100": _Row(".*A100.*80GB.*", _A100, 2.039, _XPROF_NVIDIA.format("a100_sxm_80")),
    "h100": _Row(".*H100 80GB HBM3", _nvidia(989.2, 66.9), 3.352, _XLA.format("h100_sxm")),
    "h100-pcie": _Row(".*H100 PCIe", _nvidia(757.2, 51.2), 2.039, _XLA.format("h100_pcie")),
    "h200": _Row(".* H200( 141GB.*)?", _nvidia(989.2, 66.9), 4.8, _XLA.format("h200")),
    "b200": _Row(".* B200", _nvidia(2225.2, 37.2, f4=True), 7.672, _XLA.format("b200")),
    "gb200": _Row(".* GB200", _nvidia(2398.1, 40.1, f4=True), 7.928, _XLA.format("gb200")),
    "mi300x": _Row(".*MI300X", _CDNA3, 5.3, _XPROF_AMD),
    "mi325x": _Row(".*MI325X", _CDNA3, 6.0, _XPROF_AMD),
}


def chip_of_device(device: str) -> Chip | None:
    """Return the chip with this short name, or that a driver or a dump calls so."""
    for name, row in CHIPS.items():
        if re.fullmatch(f"(tpu[-_ ]?|nvidia )?{name}|{row.names}", device.strip(), re.IGNORECASE):
            rates = {kind: rate * 1e12 for kind, rate in row.flops.items()}
            return Chip(name, rates, row.bandwidth * 1e12, row.source)
    return None


def chosen_chip(
    name: str | None, flops_per_second: str | float | None, bytes_per_second: str | float | None
) -> Chip | None:
    """Return the chip that the user describes by its name or by two rates, if they do."""
    if flops_per_second is None and bytes_per_second is None:
        return None if name is None else chip_of_device(str(name)) or _misspelt(str(name))
    if name is not None or flops_per_second is None or bytes_per_second is None:
        raise HloError("give either a chip, or both its FLOPs and its bytes per second")
    flops = parse_flops(flops_per_second)
    # Rates are decimal, so a bare `T` means `TB` here, as it does for the FLOPs.
    bandwidth = parse_size(
        re.sub(r"(?i)(?<=[kmgtp])$", "B", str(bytes_per_second).removesuffix("/s"))
    )
    if not flops or not bandwidth:
        raise HloError("a chip's rates must be above 0")
    return Chip("the given chip", {"bf16": float(flops)}, float(bandwidth), "the rates given")


def flops_per_second(chip: Chip, element_type: str) -> float:
    """Return a chip's best rate for a type. One that has no rate of its own is widened."""
    element_type = COMPLEX_PARTS.get(element_type, element_type)
    family, bits = "s" if is_integer(element_type) else "f", ELEMENT_BITS.get(element_type, 16)
    widths = (4, 8) if bits <= 4 else (8,) if bits <= 8 else (bits,)
    rates = (chip.flops_per_second.get(f"{family}{width}") for width in widths)
    return next(filter(None, rates), chip.flops_per_second["bf16"])


def _misspelt(name: str) -> Chip | None:
    return chip_of_device(one_of(CHIPS, name.lower(), "a chip that hloscope knows"))
