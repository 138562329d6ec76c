"""Python's own functions on symbolic numbers, and the `math` module's."""

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import maximum, minimum
from npu_dv.kit.symbolic import reals
from npu_dv.kit.symbolic.array import Form, Symbolic, lift, varies
from npu_dv.kit.symbolic.casting import cast
from npu_dv.kit.symbolic.dtypes import BOOL, FLOAT64, INT64, OBJECT, is_float, wrapped
from npu_dv.kit.symbolic.merging import merged, one_of
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import certain

_REAL_FUNCTIONS = "exp expm1 log log2 log10 log1p sqrt tanh erf erfc sin cos tan atan sinh cosh"


def _number(x: Any, dtype: Any) -> Symbolic:
    return Symbolic(cast(lift(x), dtype).term, dtype, Form.PYTHON)


def to_int(x: Any) -> Symbolic:
    if is_float((x := lift(x)).dtype):
        if not certain((abs(_number(x, FLOAT64)) < 2.0**63).term):
            raise CannotFollowError("int() of a float that may be NaN, or 2^63 or more", "clip it")
        x = cast(x, INT64)
    return _number(x, OBJECT)


def to_bool(x: Any) -> Any:
    if not isinstance(x, Symbolic) or not varies(x):
        return bool(x)
    bool(x.example())
    return _number(x, BOOL)


def _whole(ufunc: np.ufunc, x: Symbolic) -> Symbolic:
    return to_int(ufunc(x) if is_float(x.dtype) else x)


def rounded(x: Symbolic, digits: Any = None) -> Symbolic:
    if digits is not None:
        raise CannotFollowError("round() to decimal places", "scale it first")
    return _whole(np.rint, x)


def _extreme(function: Any, *values: Any, **options: Any) -> Any:
    """min or max, which give the first of equals."""
    values = tuple(values[0]) if len(values) == 1 else values
    if options or not varies(values):
        return merged(functools.partial(function, values, **options))
    if not all(isinstance(x, Symbolic | int | float | np.generic) for x in values):
        return merged(functools.partial(function, values))
    best = values[0]
    for x in values[1:]:
        a, b = lift(best), lift(x)
        best = one_of(lift(x > best if function is max else x < best).term, x, best)
        if isinstance(best, Symbolic) and not is_float(best.dtype):
            term = (maximum if function is max else minimum)(a.term, b.term)
            best = Symbolic(term, best.dtype, best.form)
    return best


def _any(values: Any, *, wanted: bool = True) -> Any:
    found: Any = False
    for x in values:
        found = found | (to_bool(x) == wanted)
        if not varies(found) and found:
            return wanted
    return found == wanted


def _real(function: Callable[..., float], *operands: Any) -> Symbolic:
    terms = (_number(x, FLOAT64).term for x in operands)
    return Symbolic(reals.of_python(function, *terms), FLOAT64, Form.PYTHON)


def _by_ufunc(ufunc: np.ufunc, x: Any, *more: Any) -> Symbolic:
    return _number(ufunc(_number(x, FLOAT64), *more), FLOAT64)


def _of_its_type(question: Any, x: Any, *more: Any) -> Any:
    if not isinstance(x, Symbolic):
        return question(x, *more)
    answer = question(x.example(), *more)
    if x.form is Form.EITHER and question(x.example().item(), *more) != answer:
        raise CannotFollowError("the type of a value that has another after each branch")
    return answer


class _Binary:
    """What bin() gives, of which only the ones can be counted."""

    def __init__(self, x: Symbolic) -> None:
        self.x = x

    def count(self, digit: str) -> Any:
        if digit != "1":
            raise CannotFollowError("the digits of bin()", "use shifts and masks")
        return to_int(self.x).bit_count()


def _of_c(dtype: Any, x: Any) -> Any:
    return SimpleNamespace(value=Symbolic(wrapped(to_int(x).term, dtype), OBJECT, Form.PYTHON))


def _text(*_: Any, **__: Any) -> str:
    raise CannotFollowError("a number turned into text", "use shifts and masks")


# For calls with an argument that varies
ON_SYMBOLS: dict[Any, Callable[..., Any]] = {
    int: to_int,
    operator.index: to_int,
    bool: to_bool,
    float: lambda x: _number(x, FLOAT64),
    bin: _Binary,
    **{
        getattr(ctypes, f"c_{name}{bits}"): functools.partial(_of_c, np.dtype(f"{name}{bits}"))
        for name in ("int", "uint")
        for bits in (8, 16, 32, 64)
    },
    **dict.fromkeys((str, format, hex, np.binary_repr), _text),
    print: lambda *_, **__: None,
    math.floor: functools.partial(_whole, np.floor),
    math.ceil: functools.partial(_whole, np.ceil),
    math.trunc: functools.partial(_whole, np.trunc),
    math.fabs: functools.partial(_by_ufunc, np.absolute),
    math.copysign: lambda x, y: _by_ufunc(np.copysign, x, _number(y, FLOAT64)),
    math.ldexp: lambda x, n: _by_ufunc(np.ldexp, x, cast(lift(n), INT64)),
    math.isqrt: lambda x: Symbolic(reals.whole_of(math.isqrt, x.term), OBJECT, Form.PYTHON),
    **{
        getattr(math, name): functools.partial(_real, getattr(math, name))
        for name in (*_REAL_FUNCTIONS.split(), "pow")
    },
}
# For any call, as what an iterator holds is not seen before
ALWAYS: dict[Any, Callable[..., Any]] = {
    min: functools.partial(_extreme, min),
    max: functools.partial(_extreme, max),
    any: _any,
    all: functools.partial(_any, wanted=False),
    isinstance: functools.partial(_of_its_type, isinstance),
    type: functools.partial(_of_its_type, type),
}
