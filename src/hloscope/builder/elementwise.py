"""The builder's methods for opcodes that work element by element."""

from __future__ import annotations

from typing import Any

from hloscope.builder.core import Core, Operand, scalar_shape
from hloscope.ir.instruction import Instruction


class Elementwise(Core):
    """Numbers take the type of the other operands, and scalars are broadcast to their size."""

    def abs(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the absolute value of each element."""
        return self.op("abs", x, **attributes)

    def acos(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the inverse cosine of each element."""
        return self.op("acos", x, **attributes)

    def acosh(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the inverse hyperbolic cosine of each element."""
        return self.op("acosh", x, **attributes)

    def asin(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the inverse sine of each element."""
        return self.op("asin", x, **attributes)

    def asinh(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the inverse hyperbolic sine of each element."""
        return self.op("asinh", x, **attributes)

    def atanh(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the inverse hyperbolic tangent of each element."""
        return self.op("atanh", x, **attributes)

    def cbrt(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the cube root of each element."""
        return self.op("cbrt", x, **attributes)

    def ceil(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the ceiling of each element."""
        return self.op("ceil", x, **attributes)

    def cosh(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the hyperbolic cosine of each element."""
        return self.op("cosh", x, **attributes)

    def cosine(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the cosine of each element."""
        return self.op("cosine", x, **attributes)

    def count_leading_zeros(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the number of leading zero bits of each element."""
        return self.op("count-leading-zeros", x, **attributes)

    def erf(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the error function of each element."""
        return self.op("erf", x, **attributes)

    def exponential(self, x: Operand, **attributes: Any) -> Instruction:
        """Return e to the power of each element."""
        return self.op("exponential", x, **attributes)

    def exponential_minus_one(self, x: Operand, **attributes: Any) -> Instruction:
        """Return one less than e to the power of each element."""
        return self.op("exponential-minus-one", x, **attributes)

    def floor(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the floor of each element."""
        return self.op("floor", x, **attributes)

    def imag(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the imaginary part of each element."""
        return self.op("imag", x, **attributes)

    def is_finite(self, x: Operand, **attributes: Any) -> Instruction:
        """Return whether each element is neither a NaN nor an infinity."""
        return self.op("is-finite", x, **attributes)

    def log(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the natural logarithm of each element."""
        return self.op("log", x, **attributes)

    def log_plus_one(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the natural logarithm of one more than each element."""
        return self.op("log-plus-one", x, **attributes)

    def logistic(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the logistic function of each element."""
        return self.op("logistic", x, **attributes)

    def negate(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the negative of each element."""
        return self.op("negate", x, **attributes)

    def not_(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the logical or bitwise complement of each element."""
        return self.op("not", x, **attributes)

    def popcnt(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the number of set bits of each element."""
        return self.op("popcnt", x, **attributes)

    def real(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the real part of each element."""
        return self.op("real", x, **attributes)

    def round_nearest_afz(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the nearest integer, with ties away from zero, to each element."""
        return self.op("round-nearest-afz", x, **attributes)

    def round_nearest_even(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the nearest integer, with ties to even, to each element."""
        return self.op("round-nearest-even", x, **attributes)

    def rsqrt(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the reciprocal square root of each element."""
        return self.op("rsqrt", x, **attributes)

    def sign(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the sign of each element."""
        return self.op("sign", x, **attributes)

    def sine(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the sine of each element."""
        return self.op("sine", x, **attributes)

    def sinh(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the hyperbolic sine of each element."""
        return self.op("sinh", x, **attributes)

    def sqrt(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the square root of each element."""
        return self.op("sqrt", x, **attributes)

    def tan(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the tangent of each element."""
        return self.op("tan", x, **attributes)

    def tanh(self, x: Operand, **attributes: Any) -> Instruction:
        """Return the hyperbolic tangent of each element."""
        return self.op("tanh", x, **attributes)

    def add(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x + y`."""
        return self.op("add", x, y, **attributes)

    def and_(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x & y`."""
        return self.op("and", x, y, **attributes)

    def atan2(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return the inverse tangent of `x / y`, in the quadrant that their signs give."""
        return self.op("atan2", x, y, **attributes)

    def complex(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return the complex number `x + yi`."""
        return self.op("complex", x, y, **attributes)

    def divide(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x / y`, which for integers rounds towards zero."""
        return self.op("divide", x, y, **attributes)

    def maximum(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return the greater of `x` and `y`."""
        return self.op("maximum", x, y, **attributes)

    def minimum(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return the lesser of `x` and `y`."""
        return self.op("minimum", x, y, **attributes)

    def multiply(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x * y`."""
        return self.op("multiply", x, y, **attributes)

    def or_(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x | y`."""
        return self.op("or", x, y, **attributes)

    def power(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x ** y`."""
        return self.op("power", x, y, **attributes)

    def remainder(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return the remainder of `x / y`, which has the sign of `x`."""
        return self.op("remainder", x, y, **attributes)

    def shift_left(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x << y`."""
        return self.op("shift-left", x, y, **attributes)

    def shift_right_arithmetic(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x >> y`, shifting in the sign bit."""
        return self.op("shift-right-arithmetic", x, y, **attributes)

    def shift_right_logical(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x >> y`, shifting in zeros."""
        return self.op("shift-right-logical", x, y, **attributes)

    def subtract(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x - y`."""
        return self.op("subtract", x, y, **attributes)

    def xor(self, x: Operand, y: Operand, **attributes: Any) -> Instruction:
        """Return `x ^ y`."""
        return self.op("xor", x, y, **attributes)

    def compare(self, x: Operand, y: Operand, direction: str, **attributes: Any) -> Instruction:
        """Compare each pair of elements. `direction` is `EQ`, `NE`, `LT`, `LE`, `GT` or `GE`."""
        return self.op("compare", x, y, direction=direction, **attributes)

    def select(
        self, pred: Operand, on_true: Operand, on_false: Operand, **attributes: Any
    ) -> Instruction:
        """Return the elements of `on_true` where `pred` holds, and of `on_false` elsewhere."""
        return self.op("select", pred, on_true, on_false, **attributes)

    def clamp(self, low: Operand, x: Operand, high: Operand, **attributes: Any) -> Instruction:
        """Return `x`, raised to at least `low` and lowered to at most `high`."""
        return self.op("clamp", low, x, high, **attributes)

    def copy(self, x: Operand, **attributes: Any) -> Instruction:
        """Return a copy of `x`. Give `shape=` for another layout."""
        return self.op("copy", x, **attributes)

    def convert(self, x: Operand, element_type: str, **attributes: Any) -> Instruction:
        """Return the values of `x` in another type, such as `"bf16"`."""
        return self._op("convert", [x], attributes, scalar_shape(element_type))

    def bitcast_convert(self, x: Operand, element_type: str, **attributes: Any) -> Instruction:
        """Return the bits of `x` as another type. Another width adds or drops a last dimension."""
        return self._op("bitcast-convert", [x], attributes, scalar_shape(element_type))

    def reduce_precision(
        self, x: Operand, exponent_bits: int, mantissa_bits: int, **attributes: Any
    ) -> Instruction:
        """Return `x`, in its own type, rounded to a format with so many bits."""
        bits = {"exponent_bits": exponent_bits, "mantissa_bits": mantissa_bits}
        return self._op("reduce-precision", [x], bits | attributes)
