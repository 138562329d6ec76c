"""numpy's ufuncs on integers, before their results wrap. Dtype `object` has Python's rules."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from npu_dv.kit.logic import terms
from npu_dv.kit.logic.terms import Term, between, constant, eq, ite, le, lt, ne, select, truth
from npu_dv.kit.symbolic.dtypes import OBJECT, DType, wrapped
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import certain, require

LONGEST_SHIFT = 4096
LARGEST_EXPONENT = 64

COMPARISONS: dict[Any, Callable[[Term, Term], Term]] = {
    np.less: lt,
    np.less_equal: le,
    np.greater: lambda a, b: lt(b, a),
    np.greater_equal: lambda a, b: le(b, a),
    np.equal: eq,
    np.not_equal: ne,
}


def sign(x: Term) -> Term:
    return ite(lt(x, 0), -1, lt(0, x))


def bit_length(x: Term) -> Term:
    size, length = terms.absolute(x), constant(0)
    for bit in range(size.hi.bit_length()):
        length = ite(lt(size, 1 << bit), length, bit + 1)
    return length


def bit_count(x: Term) -> Term:
    size = terms.absolute(x)
    return sum((terms.field(size, n, 1) for n in range(size.hi.bit_length())), constant(0))


def _product(a: Term, b: Term) -> Term:
    """A sign is no reason for a multiplier."""
    for unit, other in ((a, b), (b, a)):
        if unit.lo == -1 and 0 <= unit.hi <= 1:
            return ite(lt(unit, 0), -other, ite(eq(unit, 0), 0, other))
    return a * b


_PLAIN: dict[Any, Callable[..., Term]] = {
    **COMPARISONS,
    **dict.fromkeys((np.positive, np.conjugate, np.floor, np.ceil, np.trunc), lambda x: x),
    **dict.fromkeys((np.maximum, np.fmax), terms.maximum),
    **dict.fromkeys((np.minimum, np.fmin), terms.minimum),
    **dict.fromkeys((np.isnan, np.isinf), lambda x: terms.FALSE),
    np.isfinite: lambda x: terms.TRUE,
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: _product,
    np.negative: operator.neg,
    np.absolute: terms.absolute,
    np.sign: sign,
    np.square: lambda x: x * x,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.bitwise_count: bit_count,
    np.logical_not: terms.not_,
    np.logical_xor: lambda a, b: truth(a) ^ truth(b),
    np.fmod: lambda a, b: _product(sign(a), terms.absolute(a) % terms.absolute(b)),
}


def _divisor(dtype: DType, b: Term) -> Term:
    if dtype == OBJECT:
        require(ne(b, 0), ZeroDivisionError("integer division or modulo by zero"))
    return b


def _shift_left(dtype: DType, x: Term, amount: Term) -> Term:
    if dtype != OBJECT:
        last = 8 * dtype.itemsize - 1
        return ite(between(amount, 0, last), x << terms.minimum(amount, last), 0)
    require(le(0, amount), ValueError("negative shift count"))
    for longest in (64, LONGEST_SHIFT) if amount.hi > LONGEST_SHIFT else (LONGEST_SHIFT,):
        if certain(le(amount, longest)):
            return x << terms.minimum(amount, longest)
    raise CannotFollowError(f"a shift by over {LONGEST_SHIFT} bits", "narrow the amount's range")


def _shift_right(dtype: DType, x: Term, amount: Term) -> Term:
    if dtype == OBJECT:
        require(le(0, amount), ValueError("negative shift count"))
        return x >> amount
    return ite(lt(amount, 0), x >> 64, x >> amount)


def _power(dtype: DType, base: Term, exponent: Term) -> Term | None:
    require(le(0, exponent), ValueError("Integers to negative integer powers are not allowed."))
    if base.value and base.lo > 1 and base.lo.bit_count() == 1:
        doublings = terms.maximum(exponent, 0) * (base.lo.bit_length() - 1)
        return _shift_left(dtype, constant(1), doublings)
    if exponent.hi > LARGEST_EXPONENT:
        return None
    powers = [constant(1), base]
    while len(powers) <= exponent.hi:
        powers.append(wrapped(powers[-1], dtype) * base)
    return select(exponent, powers)


_TYPED: dict[Any, Callable[..., Any]] = {
    np.floor_divide: lambda dtype, a, b: a // _divisor(dtype, b),
    np.remainder: lambda dtype, a, b: a % _divisor(dtype, b),
    np.divmod: lambda dtype, a, b: (a // _divisor(dtype, b), a % b),
    np.invert: lambda dtype, x: x ^ 1 if dtype.kind == "b" else ~x,
    np.logical_and: lambda dtype, a, b: ite(a, b, 0) if dtype == OBJECT else terms.all_of(a, b),
    np.logical_or: lambda dtype, a, b: ite(a, a, b) if dtype == OBJECT else terms.any_of(a, b),
    np.left_shift: _shift_left,
    np.right_shift: _shift_right,
    np.power: _power,
}


def apply(ufunc: np.ufunc, dtype: DType, *operands: Term) -> tuple[Term, ...] | None:
    """None for a ufunc that has no rule here."""
    if ufunc in _PLAIN:
        return (_PLAIN[ufunc](*operands),)
    result = _TYPED[ufunc](dtype, *operands) if ufunc in _TYPED else None
    return (result,) if isinstance(result, Term) else result
