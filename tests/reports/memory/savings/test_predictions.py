"""A sample of the benchmark's programs: each change is made, and the program compiled again."""

import jax
import pytest
from support.flax_nnx import case_named

from benchmarks.predictions.outcome import outcome

SUGGESTED = [
    "sgd_small_batch",
    "adam_equinox_mlp",
    "decode_cache",
    "frozen_weights_with_adapters",
    "scanned_mlp",
    "scanned_in_bf16",
    "long_scan_of_carries",
    "best_matches",
    "replicated_table_in_training",
    "scanned_equinox_gru",
    "linen_lstm",
    "unrolled_nnx_transformer",
    "inline_python_loop",
    "one_checkpoint_around_everything",
    "cross_entropy_logits",
    "equinox_rays",
    "replicated_adam",
    "replicated_decoder_weights",
    "replicated_scanned_layers",
    "weights_in_the_wrong_order",
    "unused_argument",
]
LEAPFROG = pytest.param(
    "leapfrog",
    marks=pytest.mark.skipif(
        jax.__version_info__ >= (0, 12, 2),
        reason="XLA now orders the copies so that donating saves one array, which is not predicted",
    ),
)


@pytest.mark.parametrize("name", SUGGESTED)
def test_the_prediction_comes_true(name):
    found = outcome(case_named(name), jax.devices())
    assert found.verdict == "true", found
    assert found.fall > found.peak_bytes / 10


@pytest.mark.parametrize("name", ["sgd_activations_in_outputs", LEAPFROG, "max_pool_convnet"])
def test_a_change_that_saves_nothing_is_not_suggested(name):
    found = outcome(case_named(name), jax.devices())
    assert (found.predicted, found.verdict) == (0, "silent"), found
