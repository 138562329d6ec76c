"""numpy's functions and casts for floats, on one element's term: its bit pattern.

What they cannot do raises NotImplementedError, which names the construct.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npu_dv.kit.logic import exact_floats as exactly
from npu_dv.kit.logic import floats
from npu_dv.kit.logic.exact_floats import Exact
from npu_dv.kit.logic.float_formats import FloatFormat, format_of, is_float
from npu_dv.kit.logic.terms import FALSE, TRUE, Term, absolute, ite, not_

Rule = Callable[..., Any]  # (the operands' format, *terms) -> a term, or a tuple of them


def cast(x: Term, source: np.dtype[Any], target: np.dtype[Any]) -> Term:
    """As `astype`, where either type is a float."""
    if not is_float(source):
        format = format_of(target)
        exact = exactly.pattern(exactly.of_integer(x), format)
        return floats.from_integer(x, format) if exact is None else exact
    format = format_of(source)
    if target.kind == "b":
        return not_(_equal(format, x, FALSE))
    known = exactly.of_pattern(x, format)
    if target.kind not in "iu":
        exact = known and exactly.pattern(known, format_of(target))
        return floats.converted(x, format, format_of(target)) if exact is None else exact
    if known:
        whole, ends = exactly.trunc(known).whole, np.iinfo(target)
        if ends.min <= whole.lo and whole.hi <= ends.max:
            return whole
    return floats.to_integer(x, format, target)


def _if_exact(function: Callable[..., Any], otherwise: Rule) -> Rule:
    def rule(format: FloatFormat, *operands: Term) -> Term:
        known = [exactly.of_pattern(each, format) for each in operands]
        result = function(*known) if all(known) else None
        if isinstance(result, Exact):
            result = exactly.pattern(result, format)
        return otherwise(format, *operands) if result is None else result

    return rule


def _operation(name: str, exact: Callable[..., Any]) -> Rule:
    return _if_exact(exact, partial(floats.operation, name))


_less = _if_exact(exactly.less, partial(floats.comparison, "less"))
_equal = _if_exact(exactly.equal, partial(floats.comparison, "equal"))
_at_most = _if_exact(
    lambda a, b: not_(exactly.less(b, a)), partial(floats.comparison, "less_equal")
)
_multiply = _if_exact(exactly.multiply, lambda format, a, b: floats.product(a, b, format))
_is_nan = _if_exact(lambda _: FALSE, FloatFormat.is_nan)
_sign = _if_exact(lambda x: x.sign, FloatFormat.sign)
_negative = _if_exact(exactly.negative, FloatFormat.negated)
_absolute = _if_exact(lambda x: Exact(absolute(x.whole), x.power, FALSE), FloatFormat.magnitude)


def _extreme(function: np.ufunc, format: FloatFormat, a: Term, b: Term) -> Term:
    """Of two zeros it gives the one that numpy does here, as IEEE 754 leaves that open."""
    known = [exactly.of_pattern(each, format) for each in (a, b)]
    is_least = function in (np.minimum, np.fmin)
    first = _less(format, *((a, b) if is_least else (b, a)))
    zeros = np.array([0.0, -0.0]).astype(format.dtype)
    keeps = np.signbit(function(zeros, zeros[::-1])) == np.signbit(zeros)
    first |= _equal(format, a, b) & ite(_sign(format, a), int(keeps[1]), int(keeps[0]))
    first |= _is_nan(format, a if function in (np.minimum, np.maximum) else b)
    if not (known[0] and known[1]):
        return ite(first, a, b)
    bounded = exactly.extreme(known[0], known[1], is_least, _sign(format, ite(first, a, b)))
    exact = exactly.pattern(bounded, format)
    return ite(first, a, b) if exact is None else exact


def _signum(format: FloatFormat, x: Term) -> Term:
    zero = ite(_sign(format, x), format.constant(np.sign(format.dtype.type(-0.0))), 0)
    one = ite(_sign(format, x), format.constant(-1), format.constant(1))
    return ite(_is_nan(format, x), x, ite(_equal(format, x, FALSE), zero, one))


def _ldexp(format: FloatFormat, x: Term, power: Term) -> Term:
    known = exactly.of_pattern(x, format)
    exact = known and exactly.pattern(known._replace(power=known.power + power), format)
    return floats.scaled(x, power, format) if exact is None else exact


def _power(format: FloatFormat, base: Term, exponent: Term) -> Term:
    """Any other is as accurate as the C library makes it, which no standard says."""
    if exponent is format.constant(2):
        return _multiply(format, base, base)
    known = exactly.of_pattern(exponent, format)
    if base is not format.constant(2) or not known or known.power.lo < 0:
        raise NotImplementedError("a power of floats, other than a square or 2 to an integer")
    return _ldexp(format, format.constant(1), exactly.floor(known).whole)


UFUNCS: dict[np.ufunc, Rule] = {
    np.add: _operation("add", exactly.add),
    np.subtract: _operation("subtract", lambda a, b: exactly.add(a, exactly.negative(b))),
    np.multiply: _multiply,
    np.divide: _operation("divide", exactly.divide),
    np.reciprocal: lambda format, x: UFUNCS[np.divide](format, format.constant(1), x),
    np.square: lambda format, x: _multiply(format, x, x),
    np.sqrt: partial(floats.operation, "sqrt"),
    np.power: _power,
    np.exp2: lambda format, x: _power(format, format.constant(2), x),
    np.rint: _operation("rint", exactly.rint),
    np.floor: _operation("floor", exactly.floor),
    np.ceil: _operation("ceil", exactly.ceil),
    np.trunc: _operation("trunc", exactly.trunc),
    np.ldexp: _ldexp,
    np.frexp: lambda format, x: floats.frexp(x, format),
    np.positive: lambda _, x: x,
    np.negative: _negative,
    np.absolute: _absolute,
    np.fabs: _absolute,
    np.copysign: lambda format, a, b: ite(
        _sign(format, b), _negative(format, _absolute(format, a)), _absolute(format, a)
    ),
    np.sign: _signum,
    np.signbit: _sign,
    np.isnan: _is_nan,
    np.isinf: _if_exact(lambda _: FALSE, FloatFormat.is_infinite),
    np.isfinite: _if_exact(lambda _: TRUE, FloatFormat.is_finite),
    np.less: _less,
    np.less_equal: _at_most,
    np.greater: lambda format, a, b: _less(format, b, a),
    np.greater_equal: lambda format, a, b: _at_most(format, b, a),
    np.equal: _equal,
    np.not_equal: lambda format, a, b: not_(_equal(format, a, b)),
    **{each: partial(_extreme, each) for each in (np.minimum, np.maximum, np.fmin, np.fmax)},
}
