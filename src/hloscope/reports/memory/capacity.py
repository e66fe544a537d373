"""Says how a peak compares with the memory that a device has, and how to fit in VMEM."""

from __future__ import annotations

from hloscope.wording import human_bytes

ON_SCOPED_VMEM = (
    "give the kernel smaller blocks, or raise the limit: vmem_limit_bytes in Pallas's"
    " CompilerParams, or LIBTPU_INIT_ARGS=--xla_tpu_scoped_vmem_limit_kib=N"
)
"""What to do about a kernel that runs out of scoped VMEM."""


def capacity_text(used_bytes: int, capacity_bytes: int, device: str | None = None) -> str:
    """Return a phrase such as `79% of the 15.75 GiB available on one TPU v5e`.

    Beyond the capacity it is `2.54 GiB more than the 15.75 GiB available`.
    """
    # XLA's errors give two decimals, and the user should recognize the figure.
    gibibytes = capacity_bytes / (1 << 30)
    size = f"{gibibytes:.2f} GiB" if 1 <= gibibytes < 1024 else human_bytes(capacity_bytes)
    available = f"the {size} available{f' on one {device}' if device else ''}"
    if used_bytes > capacity_bytes:
        return f"{human_bytes(used_bytes - capacity_bytes)} more than {available}"
    percent = 100 * used_bytes / max(capacity_bytes, 1)
    share = "under 1" if percent < 1 else "over 99" if percent > 99 else round(percent)
    return f"{share}% of {available}"
