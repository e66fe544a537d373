import math
import pickle
import random

import numpy as np
import pytest

from hloscope.errors import HloError
from hloscope.ir.syntax.attribute_table import decode
from hloscope.ir.syntax.scanner import TextError


def read(text):
    return decode("replica_groups", text)


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("{}", ()),
        ("{{0},{1,2}}", ((0,), (1, 2))),
        ("[2,2]<=[4]", ((0, 1), (2, 3))),
        ("[2,3]<=[3,2]T(1,0)", ((0, 2, 4), (1, 3, 5))),
        ("mesh['a'=2,'b'=2] {'a'}", ((0, 2), (1, 3))),
        ("mesh['a'=2,'b'=2] {'b','0'}", ((0, 2, 1, 3),)),
        ("mesh['a'=2,'b'=1] {'b'}", ((0,), (1,))),
        ("mesh['a'=8] {'a':(2)2}", ((0, 2), (1, 3), (4, 6), (5, 7))),
        ("mesh['a'=2,'b'=2], device_ids=(3,1,2,0) {'b'}", ((3, 1), (2, 0))),
        ("mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'b'}", ((0, 2), (1, 3))),
        ("maximal_mesh[device_id=5] {}", ((5,),)),
    ],
)
def test_every_form_gives_plain_groups(text, groups):
    value = read(text)
    assert pickle.loads(pickle.dumps(value)).groups == value.groups == groups
    assert (value.group_count, value.group_size) == (len(groups), max(map(len, groups), default=0))
    assert str(value) == text


def test_iotas_agree_with_numpy():
    chance = random.Random(1)
    for _ in range(100):
        sizes = [chance.randint(1, 4) for _ in range(chance.randint(2, 4))]
        order = chance.sample(range(len(sizes)), len(sizes))
        count = math.prod(sizes)
        text = f"[{sizes[0]},{count // sizes[0]}]<={sizes}T{tuple(order)}"
        expected = np.arange(count).reshape(sizes).transpose(order).reshape(sizes[0], -1)
        assert [list(group) for group in read(text).groups] == expected.tolist()


def test_equality_ignores_how_the_groups_are_written():
    assert len({read("{{0,1},{2,3}}"), read("[2,2]<=[4]"), read("mesh['a'=2,'b'=2] {'b'}")}) == 1
    assert read("[2,2]<=[4]") != read("[2,2]<=[2,2]T(1,0)")


def test_vast_groups_are_counted_but_not_listed():
    value = read("[1000000,1000000]<=[1000000000000]")
    assert value.group_count == 1_000_000
    with pytest.raises(HloError, match="too many"):
        _ = value.groups


@pytest.mark.parametrize("text", ["{0,1}", "[4]<=[4]", "[2,2]0,1,2,3", "mesh['a'=2] {'1'}"])
def test_refuses(text):
    with pytest.raises(TextError):
        read(text)
