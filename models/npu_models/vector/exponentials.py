"""The exponential, the logarithm, and the functions that are built on them."""

import math
from functools import cache

import numpy as np

from npu_models.vector.division import reciprocal, rough_reciprocal
from npu_models.vector.values import SIGN, Operand, Value, is_ordinary, select, within

# The first part has 15 bits, so its product with any exponent is exact.
LN2_HIGH = math.floor(math.log(2) * 2**15) / 2**15
LN2_LOW = math.log(2) - LN2_HIGH
HEAD = 0xFFFF_F000  # keeps 12 bits, so the product of two heads is exact
FAR = 140.0  # the exponential of anything further out is 0 or infinite


def exp(x: Value, extra: Operand = 0.0) -> Value:
    """Of x + extra, where `extra` holds what x had no bits for."""
    x = within(x, -FAR, FAR)
    k = ((x + extra) * math.log2(math.e)).rounded()
    high, low = x - k * LN2_HIGH, extra - k * LN2_LOW
    r = high + low
    tail = r * r * r.polynomial(*(1 / math.factorial(n) for n in range(2, 9)))
    head = high + 1.0
    return (head + ((1.0 - head) + high + (low + tail))).scaled(k.as_integer())


def _log_in_two_parts(x: Value) -> tuple[Value, Value]:
    """Together they have about 30 bits. log m = 2 atanh s, with s = (m - 1) / (m + 1)."""
    exponent = x.exponent().as_float()
    m = x.scaled((-exponent).as_integer())
    halved = m > math.sqrt(2)
    f, k = select(halved, m * 0.5, m) - 1.0, exponent + halved
    y = rough_reciprocal(f + 2.0)
    s_high, f_high = (f * y) & HEAD, f & HEAD
    twice = s_high + s_high
    s_low = (f - twice - s_high * f_high - s_high * (f - f_high)) * y
    s = s_high + s_low
    square = s * s
    tail = s * square * square.polynomial(*(2 / n for n in range(3, 13, 2)))
    whole = k * LN2_HIGH
    high = whole + twice
    return high, (whole - high) + twice + (k * LN2_LOW + (s_low + s_low + tail))


def _or_by_rule(x: Value, logarithm: Value) -> Value:
    by_rule = select(x.equals(0.0), -math.inf, select(x < 0.0, math.nan, x))
    return select(is_ordinary(x), logarithm, by_rule)


def log(x: Value) -> Value:
    high, low = _log_in_two_parts(x)
    return _or_by_rule(x, high + low)


def power(x: Value, y: Value) -> Value:
    """With the special cases of C's pow."""
    size = abs(x)
    high, low = _log_in_two_parts(size)
    logarithm = high + low
    head, y_head = logarithm & HEAD, y & HEAD
    rough = y * _or_by_rule(size, logarithm)
    near = abs(rough) < FAR - 1
    rest = (y - y_head) * head + y * (high - head + low)
    result = exp(select(near, y_head * head, rough), select(near, rest, 0.0))
    result = select(y.equals(0.0) | (size.equals(1.0) & y.equals(y)) | x.equals(1.0), 1.0, result)
    whole, half = y.rounded().equals(y), y * 0.5
    signed = select(whole ^ (whole & half.rounded().equals(half)), result ^ (x & SIGN), result)
    return select(is_ordinary(-x) & (whole ^ 1.0), math.nan, signed)


def sigmoid(x: Value) -> Value:
    return reciprocal(exp(-x) + 1.0)


def tanh(x: Value) -> Value:
    size = within(abs(x), 0.0, 10.0)
    square = size * size
    series = size + size * square * square.polynomial(-1 / 3, 2 / 15, -17 / 315, 62 / 2835)
    elsewhere = 1.0 - rough_reciprocal(exp(size + size) + 1.0) * 2.0
    return select(size < 0.3, series, elsewhere) | (x & SIGN)


@cache
def _erfc_factor() -> list[float]:
    """erfc(x) exp(x^2) from x = 1 to 4, in powers of x - 2.5."""
    factor = np.vectorize(lambda t: math.erfc(t + 2.5) * math.exp((t + 2.5) ** 2))
    fit = np.polynomial.Chebyshev.interpolate(factor, 11, (-1.5, 1.5))
    return list(map(float, fit.convert(kind=np.polynomial.Polynomial).coef))


def erf(x: Value) -> Value:
    size = within(abs(x), 0.0, 4.0)
    square = size * size
    terms = ((-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(10))
    series = size * square.polynomial(*(2 / math.sqrt(math.pi) * each for each in terms))
    elsewhere = 1.0 - exp(-square) * (size - 2.5).polynomial(*_erfc_factor())
    return select(size < 1.0, series, select(abs(x) < 4.0, elsewhere, size * 0.25)) | (x & SIGN)
