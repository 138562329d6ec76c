"""Expressions over a lane's operations, in which each program is written once.

On known bits an operation is carried out at once, which makes the program a numpy model. On an
operand that is not known it is recorded, for the assembler.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import f32, quietly
from npu_models.vector.formats import Format
from npu_models.vector.instructions import Code
from npu_models.vector.lanes import operate

SIGN, INFINITY = 0x8000_0000, 0x7F80_0000
# A Python float stands for an fp32 number, and an int for 32 bits.
Operand: TypeAlias = "Value | float"


@dataclass(frozen=True, eq=False)
class Value:
    """Arithmetic operators are fp32's, and a comparison gives 1.0 or 0.0."""

    bits: Array | None = None
    code: Code = Code.LOAD
    operands: tuple["Value", ...] = ()
    format: Format = Format.FP32

    def __add__(self, other: Operand) -> "Value":
        return apply(Code.ADD, self, other)

    def __sub__(self, other: Operand) -> "Value":
        return apply(Code.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> "Value":
        return apply(Code.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> "Value":
        return apply(Code.MULTIPLY, self, other)

    def __lt__(self, other: Operand) -> "Value":
        return apply(Code.LESS, self, other)

    def __gt__(self, other: Operand) -> "Value":
        return apply(Code.LESS, other, self)

    def __and__(self, other: Operand) -> "Value":
        return apply(Code.AND, self, other)

    def __or__(self, other: Operand) -> "Value":
        return apply(Code.OR, self, other)

    def __xor__(self, other: Operand) -> "Value":
        return apply(Code.XOR, self, other)

    def __lshift__(self, other: Operand) -> "Value":
        return apply(Code.SHIFT_LEFT, self, other)

    def __rshift__(self, other: Operand) -> "Value":
        return apply(Code.SHIFT_RIGHT, self, other)

    def __neg__(self) -> "Value":
        return self ^ SIGN

    def __abs__(self) -> "Value":
        return self & ~SIGN

    def equals(self, other: Operand) -> "Value":
        return apply(Code.EQUAL, self, other)

    def rounded(self) -> "Value":
        return apply(Code.ROUND, self)

    def exponent(self) -> "Value":
        """An integer: floor(log2 |x|), or 0 if there is none."""
        return apply(Code.EXPONENT, self)

    def scaled(self, power: Operand) -> "Value":
        return apply(Code.SCALE, self, power)

    def as_integer(self) -> "Value":
        return self.narrowed(Format.INT32)

    def as_float(self) -> "Value":
        return self.widened(Format.INT32)

    def narrowed(self, format: Format) -> "Value":
        return apply(Code.NARROW, self, format=format)

    def widened(self, format: Format) -> "Value":
        return apply(Code.WIDEN, self, format=format)

    def polynomial(self, *coefficients: float) -> "Value":
        """The constant term comes first."""
        *lower, second, highest = coefficients
        total = self * highest + second
        for coefficient in reversed(lower):
            total = total * self + coefficient
        return total


@quietly
def value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, float):
        return Value(np.array([operand]).astype(f32).view(np.uint32))
    return Value(np.array([operand % 2**32], np.uint32))


def apply(code: Code, *given: Operand, format: Format = Format.FP32) -> Value:
    operands = tuple(map(value, given))
    known = [each.bits for each in operands if each.bits is not None]
    if len(known) == len(operands):
        return Value(operate(code, format, *known))
    return Value(None, code, operands, format)


def select(condition: Operand, then: Operand, otherwise: Operand) -> Value:
    """`then` where any bit of the condition is set."""
    return apply(Code.SELECT, then, otherwise, condition)


def int_add(a: Operand, b: Operand) -> Value:
    return apply(Code.INT_ADD, a, b)


def int_subtract(a: Operand, b: Operand) -> Value:
    return apply(Code.INT_SUBTRACT, a, b)


def int_multiply(a: Operand, b: Operand) -> Value:
    """The low 32 bits of the product of each one's low 24."""
    return apply(Code.INT_MULTIPLY, a, b)


def within(x: Value, lowest: float, highest: float) -> Value:
    """A NaN stays one."""
    return select(x < lowest, lowest, select(x > highest, highest, x))


def is_ordinary(x: Value) -> Value:
    """Positive and finite."""
    return (x > 0.0) & (x < INFINITY)
