"""A program that can be compiled with and without one change."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

DEVICES = 4


class Program(NamedTuple):
    """A function and its arguments' shapes.

    With `split`, it runs on several devices. The arguments of those numbers are sharded along
    their first dimension, those in `split_columns` along their last, and the others are replicated.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    donate: tuple[int, ...] = ()
    split: tuple[int, ...] = ()
    split_columns: tuple[int, ...] = ()
    keep_unused: bool = False


class Case(NamedTuple):
    """`build(True)` makes the change that a saving of `kind` asks for when it names `target`.

    If the saving also asks for a `scan`, that is `build(True, in_scan=True)`.
    """

    kind: str
    target: str
    build: Callable[..., Program]


CASES: dict[str, Case] = {}


def case(kind: str, target: str) -> Callable[[Callable[..., Program]], None]:
    def register(build: Callable[..., Program]) -> None:
        CASES[build.__name__] = Case(kind, target, build)

    return register


def array(*shape: int, dtype: str = "float32") -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype)


def compiled(program: Program, devices: list[Any]) -> jax.stages.Compiled:
    mesh = Mesh(np.array(devices[: DEVICES if program.split else 1]), "data")

    def placed(leaf: Any, number: int) -> jax.ShapeDtypeStruct:
        spec = PartitionSpec("data") if number in program.split else PartitionSpec()
        if number in program.split_columns:
            spec = PartitionSpec(*[None] * (leaf.ndim - 1), "data")
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=NamedSharding(mesh, spec))

    arguments = [
        jax.tree.map(partial(placed, number=number), tree)
        for number, tree in enumerate(program.arguments)
    ]
    jitted = jax.jit(
        program.function, donate_argnums=program.donate, keep_unused=program.keep_unused
    )
    return jitted.lower(*arguments).compile()
