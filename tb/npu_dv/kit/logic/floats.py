"""IEEE 754 arithmetic on terms, each of which is a float's bit pattern.

A format that SMT's theory lacks is computed in float32 and then narrowed, as ml_dtypes does it.
"""

from typing import Any

import numpy as np

from npu_dv.kit.logic import float_kinds as kinds
from npu_dv.kit.logic.evaluation import dtype_of
from npu_dv.kit.logic.float_formats import FLOAT32, FloatFormat
from npu_dv.kit.logic.kinds import Kind
from npu_dv.kit.logic.terms import (
    Term,
    constant,
    ite,
    le,
    maximum,
    minimum,
    node,
    not_,
)

PRECISION = 53  # the most bits of a significand that `placed` takes


def _made(kind: Kind, args: tuple[Term, ...], lo: int, hi: int, *detail: Any) -> Term:
    term = node(kind, args, lo, hi, detail)
    if any(each.value is None for each in args):
        return term
    return constant(kind.evaluate(term, *(np.array([n.lo], dtype_of(n)) for n in args))[0])


def _float(kind: Kind, args: tuple[Term, ...], format: FloatFormat, *detail: Any) -> Term:
    return _made(kind, args, 0, (1 << format.bits) - 1, format, *detail)


def _working(format: FloatFormat) -> FloatFormat:
    return format if format.in_theory else FLOAT32


def _origin(x: Term, format: FloatFormat) -> tuple[Term, FloatFormat]:
    """The same number before it was widened."""
    while x.kind is kinds.CONVERSION and x.detail[0] is format and format.holds(x.detail[1]):
        x, format = x.args[0], x.detail[1]
    return x, format


def converted(x: Term, source: FloatFormat, target: FloatFormat) -> Term:
    x, source = _origin(x, source)
    if source is target:
        return x
    if not (source.in_theory and target.in_theory) and FLOAT32 not in (source, target):
        x, source = converted(x, source, FLOAT32), FLOAT32
    return _float(kinds.CONVERSION, (x,), target, source)


def from_integer(x: Term, format: FloatFormat) -> Term:
    if x.is_truth:
        return ite(x, format.constant(1), 0)
    if max(x.bits, x.signed_bits * (x.lo < 0)) > 64:
        raise NotImplementedError("a float of an integer of over 64 bits")
    return converted(_float(kinds.FROM_INTEGER, (x,), _working(format)), _working(format), format)


def to_integer(x: Term, format: FloatFormat, dtype: Any) -> Term:
    """Towards zero. NaN, and a number that the type cannot hold, may give anything."""
    ends, x = np.iinfo(dtype), converted(x, format, _working(format))
    return _made(kinds.TO_INTEGER, (x,), ends.min, ends.max, _working(format), ends.dtype.name)


def operation(name: str, format: FloatFormat, *operands: Term) -> Term:
    """add, subtract, multiply, divide, sqrt, rint, floor, ceil or trunc, as the theory has it."""
    working = _working(format)
    wide = tuple(converted(each, format, working) for each in operands)
    return converted(_float(kinds.OPERATION, wide, working, name), working, format)


def comparison(name: str, format: FloatFormat, a: Term, b: Term) -> Term:
    """less, less_equal or equal."""
    wide = tuple(converted(each, format, _working(format)) for each in (a, b))
    return _made(kinds.COMPARISON, wide, 0, 1, _working(format), name)


def placed(sign: Term, significand: Term, exponent: Term, format: FloatFormat) -> Term:
    """The significand times two to the exponent, rounded once."""
    working = _working(format)
    # Beyond these the result is zero, or infinite.
    lowest = -working.bias - working.fraction_bits - significand.bits
    exponent = minimum(maximum(exponent, lowest), working.bias + 1)
    size = _float(kinds.PLACED, (significand, exponent), working)
    return converted(working.signed(sign, size), working, format)


def product(a: Term, b: Term, format: FloatFormat) -> Term:
    """As `operation` multiplies, but by one integer multiplier, which RTL can be seen to share."""
    (x, first), (y, second) = _origin(a, format), _origin(b, format)
    (x_size, x_exponent), (y_size, y_exponent) = first.parts(x), second.parts(y)
    if x_size.bits + y_size.bits > PRECISION or (a.value, b.value) != (None, None):
        return operation("multiply", format, a, b)
    sign, finite = first.sign(x) ^ second.sign(y), first.is_finite(x) & second.is_finite(y)
    rounded = placed(sign, x_size * y_size, x_exponent + y_exponent, format)
    undefined = first.is_nan(x) | second.is_nan(y) | first.is_zero(x) | second.is_zero(y)
    special = ite(
        undefined, _nan_of("multiply", format, a, b), format.signed(sign, format.too_large)
    )
    return ite(finite, rounded, special)


def _nan_of(name: str, format: FloatFormat, *operands: Term) -> Term:
    return _float(kinds.NAN_OF, operands, format, name)


def scaled(x: Term, power: Term, format: FloatFormat) -> Term:
    """As ldexp."""
    significand, exponent = format.parts(x)
    result = placed(format.sign(x), significand, exponent + power, format)
    special = ite(format.is_nan(x), _nan_of("add", format, x, x), x)
    return ite(format.is_finite(x), result, special)


def frexp(x: Term, format: FloatFormat) -> tuple[Term, Term]:
    significand, exponent = format.parts(x)
    length = constant(0)
    for place in range(format.fraction_bits + 1):
        length = ite(le(1 << place, significand), place + 1, length)
    power = ite(format.is_finite(x) & not_(format.is_zero(x)), exponent + length, 0)
    return scaled(x, -power, format), power
