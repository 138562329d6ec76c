"""Quotients and square roots, correctly rounded.

Newton's steps come within a dozen units of the answer, from below. The remainder is then small, so
the low 32 bits of an integer product give it exactly, and it decides the last unit.
"""

import math

from npu_models.vector.values import (
    INFINITY,
    SIGN,
    Operand,
    Value,
    int_add,
    int_multiply,
    int_subtract,
    is_ordinary,
    select,
    value,
    within,
)

UNIT = 2.0**23
SHORTFALL = 2.0**-21  # keeps an estimate below the answer, and so within 24 bits


def rough_reciprocal(x: Value, shortfall: float = 0.0) -> Value:
    """Good to 2 ulps, for a positive number far from both ends of the range."""
    y = int_subtract(0x7EF0_0000, x)  # negating the bits negates the logarithm, to within 7%
    for two in (2.0, 2.0, 2.0 - shortfall):
        y = y * (two - x * y)
    return y


def divide(dividend: Operand, divisor: Value) -> Value:
    a, b = value(dividend), divisor
    a_exponent, b_exponent = a.exponent(), b.exponent()
    a, b = a.scaled(int_subtract(0, a_exponent)), b.scaled(int_subtract(0, b_exponent))
    # It has the quotient's sign, and is the quotient if that is zero, infinite or NaN by rule.
    by_rule = a * select(b.equals(0.0) | abs(b).equals(INFINITY), b ^ INFINITY, b)
    a, b = abs(a), abs(b)
    doubled = a < b
    a, power = a + a * doubled, int_subtract(a_exponent, b_exponent).as_float() - doubled

    # A subnormal quotient has fewer places, and is rounded straight to those.
    lost = within(-126.0 - power, 0.0, 25.0)
    places, y = (23.0 - lost).as_integer(), rough_reciprocal(b, SHORTFALL)
    numerator, denominator = (a * UNIT).as_integer() << int_add(places, 2), (b * UNIT).as_integer()

    def four_remainders(units: Value) -> Value:
        return int_subtract(numerator, int_multiply(units, denominator) << 2)

    q = (a * y).scaled(places).rounded()
    q = q + (four_remainders(q.as_integer()).as_float() * y * 2.0**-25 - 0.5).rounded()
    units = q.as_integer()
    past_half = int_add(int_subtract(four_remainders(units), denominator << 1), units & 1)
    size = (q + (past_half.as_float() > 0.0)).scaled((power + lost - 23.0).as_integer())
    return select(is_ordinary(abs(by_rule)), size | (by_rule & SIGN), by_rule)


def reciprocal(x: Value) -> Value:
    return divide(1.0, x)


def sqrt(x: Value) -> Value:
    even = x.exponent() & ~1
    m = x.scaled(int_subtract(0, even))
    y, half = int_subtract(0x5F38_0000, m >> 1), m * 0.5
    for three_halves in (1.5, 1.5, 1.5 - SHORTFALL):
        y = y * (three_halves - half * y * y)
    square = (m * UNIT).as_integer() << 23

    def remainder(units: Value) -> Value:
        return int_subtract(square, int_multiply(units, units))

    q = (m * y * UNIT).rounded()
    q = q + (remainder(q.as_integer()).as_float() * y * 2.0**-24 - 0.5).rounded()
    units = q.as_integer()
    q = q + (int_subtract(remainder(units), units).as_float() > 0.0)
    root = q.scaled(int_subtract(even >> 1, 23))
    return select(is_ordinary(x), root, select(x < 0.0, math.nan, x))


def rsqrt(x: Value) -> Value:
    """The root and the quotient are each rounded."""
    return reciprocal(sqrt(x))
