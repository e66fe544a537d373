"""XLA's enumerations: the name that HLO text gives to each number that a proto holds.

The text grammars and the proto reader share these. Error messages list the names in the
order in which they stand here.
"""

from __future__ import annotations

from typing import Final, TypeAlias

Names: TypeAlias = dict[int, str]


def numbered(names: str) -> Names:
    """Return the space-separated `names`, numbered from 0."""
    return dict(enumerate(names.split()))


ACCURACY_MODE: Final = numbered("default highest")
API_VERSION: Final = {
    1: "API_VERSION_ORIGINAL",
    2: "API_VERSION_STATUS_RETURNING",
    3: "API_VERSION_STATUS_RETURNING_UNIFIED",
    4: "API_VERSION_TYPED_FFI",
}
CONVOLUTION_KIND: Final = {1: "fprop", 3: "wgrad", 2: "dgrad", 0: "unset"}
CUSTOM_CALL_SCHEDULE: Final = numbered("SCHEDULE_NONE SCHEDULE_LATEST SCHEDULE_EARLIEST")
DOT_ALGORITHM: Final = numbered(
    """unset dot_any_f8_any_f8_f32 dot_any_f8_any_f8_f32_fast_accum dot_f16_f16_f16 dot_f16_f16_f32
    dot_bf16_bf16_bf16 dot_bf16_bf16_f32 dot_bf16_bf16_f32_x3 dot_bf16_bf16_f32_x6 dot_tf32_tf32_f32
    dot_tf32_tf32_f32_x3 dot_f32_f32_f32 dot_f64_f64_f64 dot_bf16_bf16_f32_x9 dot_bf16_bf16_fp8x3
    dot_bf16_bf16_fp8x4"""
)
FFT_TYPE: Final = numbered("FFT IFFT RFFT IRFFT")
PADDING_TYPE: Final = {1: "PADDING_VALID", 2: "PADDING_SAME", 0: "PADDING_INVALID"}
PRECISION: Final = numbered("default high highest")
RNG_ALGORITHM: Final = numbered("rng_default rng_three_fry rng_philox")
RNG_DISTRIBUTION: Final = {1: "rng_uniform", 2: "rng_normal", 0: "rng_invalid"}
SHARDING_REDUCTION: Final = numbered("sum max min")
TRANSPOSE: Final = {1: "NO_TRANSPOSE", 2: "TRANSPOSE", 3: "ADJOINT", 0: "TRANSPOSE_INVALID"}
