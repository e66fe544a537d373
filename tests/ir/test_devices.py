"""An order's key is equal exactly when its devices are, however either was written."""

import random

import numpy as np
import pytest

from hloscope.errors import HloError
from hloscope.ir.devices import DeviceOrder, device_ids, devices_key, transposed


def random_order(chance, size):
    """Return an order, and its devices as NumPy works them out."""
    order, ids = DeviceOrder(size), np.arange(size)
    for _ in range(chance.randrange(3)):
        dimensions = [size]
        for _ in range(chance.randrange(4)):
            factor = chance.choice([n for n in range(1, size + 1) if dimensions[-1] % n == 0])
            dimensions[-1:] = factor, dimensions[-1] // factor
        permutation = chance.sample(range(len(dimensions)), len(dimensions))
        order = transposed(order, tuple(dimensions), tuple(permutation))
        ids = ids.reshape(dimensions).transpose(permutation).ravel()
    return order, ids


@pytest.mark.parametrize("size", [1, 6, 16, 36])
def test_keys_and_devices_correspond(size):
    chance, by_key = random.Random(size), {}
    for _ in range(500):
        order, ids = random_order(chance, size)
        unordered = chance.choice([n for n in (1, 1, 2, 3, 4) if size % n == 0])
        expected = tuple(np.sort(ids.reshape(-1, unordered)).ravel().tolist())
        assert device_ids(order, unordered) == expected
        key = devices_key(order, unordered)
        assert key == devices_key(DeviceOrder(size, expected))
        assert by_key.setdefault(key, expected) == expected


def test_lists_that_are_no_iota_keep_their_own_keys():
    lists = [
        (0,),
        (1,),
        (0, 0),
        (0, 1),
        (0, 2),
        (0, -1),
        (1, 0),
        (0, 1, 1),
        (0, 1, 1, 2),
        (0, 1, 3),
    ]
    assert len({devices_key(DeviceOrder(len(ids), ids)) for ids in lists}) == len(lists)


def test_a_huge_iota_has_a_key_unless_it_is_reshaped_across_its_dimensions():
    order = transposed(DeviceOrder(3 << 40), (3, 1 << 40), (1, 0))
    assert devices_key(transposed(order, (1 << 40, 3), (1, 0))) == devices_key(DeviceOrder(3 << 40))
    with pytest.raises(HloError, match="too many to compare"):
        devices_key(transposed(order, (3, 1 << 40), (1, 0)))
