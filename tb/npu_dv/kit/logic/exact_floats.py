"""Floats that are never rounded, such as those of `np.floor(x / 2**shift + 0.5)`, as integers.

A solver passes integer arithmetic far sooner than the same in float64. Each function here gives
None unless the bounds show that its result is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from npu_dv.kit.logic import floats, kinds
from npu_dv.kit.logic.float_formats import FloatFormat
from npu_dv.kit.logic.terms import (
    FALSE,
    TRUE,
    Term,
    absolute,
    constant,
    eq,
    ite,
    lt,
    maximum,
    minimum,
    ne,
)


class Exact(NamedTuple):
    """`whole` times two to `power`."""

    whole: Term
    power: Term
    sign: Term  # which a zero has too


_KNOWN: dict[tuple[Term, FloatFormat], Exact | None] = {}


def of_integer(x: Term) -> Exact:
    if x.kind is kinds.SHIFT_LEFT and x.args[0] is TRUE:
        return Exact(TRUE, x.args[1], FALSE)
    return Exact(x, FALSE, lt(x, 0))


def of_pattern(x: Term, format: FloatFormat) -> Exact | None:
    if (x, format) not in _KNOWN:
        _KNOWN[x, format] = _read(x, format)
    return _KNOWN[x, format]


def _read(x: Term, format: FloatFormat) -> Exact | None:
    if x.kind is kinds.ITE:
        a, b = (of_pattern(each, format) for each in x.args[1:])
        return a and b and Exact(*(ite(x.args[0], *pair) for pair in zip(a, b, strict=True)))
    if x.value is None or format.is_finite(x) is FALSE:
        return None
    whole, below = float(format.numbers(np.array([x.value], np.uint64))[0]).as_integer_ratio()
    twos = math.gcd(whole, 1 << whole.bit_length()).bit_length() - 1
    return Exact(constant(whole >> twos), constant(twos + 1 - below.bit_length()), format.sign(x))


def pattern(x: Exact, format: FloatFormat) -> Term | None:
    size = absolute(x.whole)
    fits = size.bits <= format.fraction_bits + 1 and x.power.hi + size.bits <= format.bias
    if not fits or x.power.lo < 1 - format.bias:
        return None
    result = floats.placed(x.sign, size, x.power, format)
    _KNOWN[result, format] = x
    return result


def _aligned(a: Exact, b: Exact) -> tuple[Term, Term]:
    return a.whole << maximum(a.power - b.power, 0), b.whole << maximum(b.power - a.power, 0)


def negative(x: Exact) -> Exact:
    return Exact(-x.whole, x.power, x.sign ^ 1)


def add(a: Exact, b: Exact) -> Exact:
    x, y = _aligned(a, b)
    return Exact(x + y, minimum(a.power, b.power), lt(x + y, 0) | a.sign & b.sign)


def multiply(a: Exact, b: Exact) -> Exact:
    return Exact(a.whole * b.whole, a.power + b.power, a.sign ^ b.sign)


def divide(a: Exact, b: Exact) -> Exact | None:
    return multiply(a, b._replace(power=-b.power)) if b.whole.value in (1, -1) else None


def floor(x: Exact) -> Exact:
    return Exact(x.whole << maximum(x.power, 0) >> maximum(-x.power, 0), FALSE, x.sign)


def ceil(x: Exact) -> Exact:
    return negative(floor(negative(x)))


def trunc(x: Exact) -> Exact:
    return Exact(ite(lt(x.whole, 0), ceil(x).whole, floor(x).whole), FALSE, x.sign)


def rint(x: Exact) -> Exact:
    halves = x._replace(power=x.power + 1)
    below, is_past_half = floor(halves).whole, ne(floor(halves).whole, ceil(halves).whole)
    return Exact((below >> 1) + (below & 1 & (is_past_half | below >> 1 & 1)), FALSE, x.sign)


def less(a: Exact, b: Exact) -> Term:
    return lt(*_aligned(a, b))


def equal(a: Exact, b: Exact) -> Term:
    return eq(*_aligned(a, b))


def extreme(a: Exact, b: Exact, is_least: bool, sign: Term) -> Exact:
    """With bounds that are as tight as a clip makes them."""
    return Exact(
        (minimum if is_least else maximum)(*_aligned(a, b)), minimum(a.power, b.power), sign
    )
