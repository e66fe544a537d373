"""The builder's methods for opcodes that rearrange, cut, join or contract arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from hloscope.builder.core import Core, Operand, as_shape, integers, scalar_shape
from hloscope.errors import EditError, HloError
from hloscope.ir import drafts
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape, array_shape


class Arrays(Core):
    """Methods that rearrange, cut, join or contract arrays. Arguments have XLA's names."""

    def iota(self, shape: Shape | str, iota_dimension: int = 0, **attributes: Any) -> Instruction:
        """Return an array of this shape that counts from 0 along one dimension."""
        return self.op("iota", shape=as_shape(shape), iota_dimension=iota_dimension, **attributes)

    def broadcast(
        self,
        x: Operand,
        sizes: Iterable[int],
        dimensions: Iterable[int] | None = None,
        **attributes: Any,
    ) -> Instruction:
        """Repeat `x` to fill an array of these `sizes`.

        `dimensions` says where each dimension of `x` goes. By default they come last.
        """
        with self._one_edit():
            operand = self._operand(x)
            shape = _resized(operand, sizes)
            if dimensions is None:
                dimensions = range(shape.rank - operand.shape.rank, shape.rank)
            dimensions = integers(dimensions, "dimensions")
            bounded = {at for at, on in zip(dimensions, operand.shape.dynamic, strict=False) if on}
            dynamic = [at in bounded for at in range(shape.rank)]
            shape = array_shape(shape.element_type, shape.dimensions, dynamic=dynamic)
            return self._op(
                "broadcast", [operand], {"shape": shape, "dimensions": dimensions} | attributes
            )

    def reshape(self, x: Operand, sizes: Iterable[int], **attributes: Any) -> Instruction:
        """Return the elements of `x`, in row-major order, as an array of these `sizes`."""
        with self._one_edit():
            operand = self._operand(x)
            if any(operand.shape.dynamic) and "shape" not in attributes:
                raise EditError(
                    f"%{operand.name} has a dynamic dimension, so give shape= to say "
                    "which dimension of the result is dynamic"
                )
            return self._op("reshape", [operand], {"shape": _resized(operand, sizes)} | attributes)

    def transpose(self, x: Operand, dimensions: Iterable[int], **attributes: Any) -> Instruction:
        """Return an array whose dimension `i` is dimension `dimensions[i]` of `x`."""
        return self.op("transpose", x, dimensions=dimensions, **attributes)

    def reverse(self, x: Operand, dimensions: Iterable[int], **attributes: Any) -> Instruction:
        """Return `x` with the order of its elements reversed along these dimensions."""
        return self.op("reverse", x, dimensions=dimensions, **attributes)

    def slice(
        self,
        x: Operand,
        starts: Iterable[int],
        limits: Iterable[int],
        strides: Iterable[int] | None = None,
        **attributes: Any,
    ) -> Instruction:
        """Return the part of `x` from `starts` up to, and not including, `limits`."""
        first, last = integers(starts, "starts"), integers(limits, "limits")
        steps = [1] * len(first) if strides is None else integers(strides, "strides")
        if not len(first) == len(last) == len(steps):
            raise EditError("a slice needs as many limits and strides as starts")
        return self.op("slice", x, slice=list(zip(first, last, steps, strict=True)), **attributes)

    def dynamic_slice(
        self, x: Operand, starts: Sequence[Operand], sizes: Iterable[int], **attributes: Any
    ) -> Instruction:
        """Return the part of `x` of these `sizes` at `starts`, which has a scalar per dimension."""
        with self._one_edit():
            indices = self._same_type(listed(starts))
            return self.op("dynamic-slice", x, *indices, dynamic_slice_sizes=sizes, **attributes)

    def dynamic_update_slice(
        self, x: Operand, update: Operand, starts: Sequence[Operand], **attributes: Any
    ) -> Instruction:
        """Return `x` with `update` written at `starts`, which has one scalar per dimension."""
        with self._one_edit():
            inputs = self._same_type([x, update]) + self._same_type(listed(starts))
            return self.op("dynamic-update-slice", *inputs, **attributes)

    def concatenate(
        self, operands: Sequence[Operand], dimension: int = 0, **attributes: Any
    ) -> Instruction:
        """Join arrays along one dimension."""
        with self._one_edit():
            inputs = self._same_type(listed(operands))
            return self.op("concatenate", *inputs, dimensions=[dimension], **attributes)

    def pad(
        self, x: Operand, value: Operand, padding: Iterable[Sequence[int]] | str, **attributes: Any
    ) -> Instruction:
        """Pad `x` with a scalar. Each dimension has `(low, high)` or `(low, high, interior)`."""
        with self._one_edit():
            return self.op("pad", *self._same_type([x, value]), padding=padding, **attributes)

    def gather(
        self,
        x: Operand,
        indices: Operand,
        *,
        offset_dims: Iterable[int],
        collapsed_slice_dims: Iterable[int],
        start_index_map: Iterable[int],
        index_vector_dim: int,
        slice_sizes: Iterable[int],
        **attributes: Any,
    ) -> Instruction:
        """Return the slices of `x` that start at `indices`, as XLA's `gather` arranges them."""
        return self.op(
            "gather",
            x,
            indices,
            offset_dims=offset_dims,
            collapsed_slice_dims=collapsed_slice_dims,
            start_index_map=start_index_map,
            index_vector_dim=index_vector_dim,
            slice_sizes=slice_sizes,
            **attributes,
        )

    def dot(
        self, lhs: Operand, rhs: Operand, *, element_type: str | None = None, **attributes: Any
    ) -> Instruction:
        """Return the product of vectors or matrices, in `element_type` if that is given.

        For any other product give `lhs_contracting_dims` and `rhs_contracting_dims`, and
        `lhs_batch_dims` and `rhs_batch_dims` if it has them.
        """
        with self._one_edit():
            left, right = self._same_type([lhs, rhs])
            if not any(key.endswith("_dims") for key in attributes):
                if not {left.shape.rank, right.shape.rank} <= {1, 2}:
                    raise EditError(
                        f"a dot of {left.shape.without_layout} and {right.shape.without_layout} "
                        "needs lhs_contracting_dims and rhs_contracting_dims"
                    )
                attributes["lhs_contracting_dims"] = [left.shape.rank - 1]
                attributes["rhs_contracting_dims"] = [0]
            return self._contraction("dot", [left, right], element_type, attributes)

    def convolution(
        self,
        lhs: Operand,
        rhs: Operand,
        *,
        dim_labels: Sequence[str],
        window: Iterable[Any] | str | None = None,
        element_type: str | None = None,
        **attributes: Any,
    ) -> Instruction:
        """Convolve `lhs` with the kernel `rhs`, giving `element_type` if that is given.

        `dim_labels` says what each dimension is, as in `"b01f_01io->b01f"`. `window` is a list of
        sizes, such as `[3, 3]`, or HLO text, such as `"{size=3x3 pad=1_1x1_1}"`.
        """
        with self._one_edit():
            keywords = {"window": window, "dim_labels": dim_labels} | attributes
            return self._contraction(
                "convolution", self._same_type([lhs, rhs]), element_type, keywords
            )

    def custom_call(
        self, custom_call_target: str, *operands: Operand, shape: Shape | str, **attributes: Any
    ) -> Instruction:
        """Call the backend's function of this name on the operands. Its result has `shape`."""
        target = {"custom_call_target": custom_call_target, "shape": as_shape(shape)}
        return self._op("custom-call", operands, target | attributes)

    def _contraction(
        self,
        opcode: str,
        inputs: list[Instruction],
        element_type: str | None,
        keywords: dict[str, Any],
    ) -> Instruction:
        if element_type is not None and "shape" not in keywords:
            scalar_shape(element_type)
            usual = self._op(opcode, inputs, keywords).shape  # a draft, for its dimensions
            drafts.drop([self._drafts.pop()])
            keywords["shape"] = array_shape(element_type, usual.dimensions, dynamic=usual.dynamic)
        return self._op(opcode, inputs, keywords)


def listed(values: object) -> list[Any]:
    """Return the items of a list or a tuple, or any other value as the only item."""
    return list(values) if isinstance(values, list | tuple) else [values]


def _resized(x: Instruction, sizes: Iterable[int]) -> Shape:
    wanted = integers(sizes, "sizes")
    try:
        return array_shape(x.shape.element_type, wanted, dynamic=[False] * len(wanted))
    except HloError as error:
        raise EditError(f"cannot give %{x.name} the sizes {wanted}: {error}") from None
