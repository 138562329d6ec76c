"""The kinds of term, each with its meaning on arrays of numbers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from npu_models.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Kind:
    """Each function takes the term and then its arguments. A kind from elsewhere has a `lower`."""

    name: str
    evaluate: Callable[..., Any]
    lower: Callable[..., Any] | None = None  # (solver, term, *terms) -> a vector of term.bits
    c: Callable[..., str] | None = None  # (term, *expressions) -> an expression

    def __repr__(self) -> str:
        return self.name


def _plain(name: str, function: Callable[..., Any]) -> Kind:
    return Kind(name, lambda _, *arguments: function(*arguments))


def _unless_by_zero(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda a, b: np.where(b == 0, 0, function(a, np.where(b == 0, 1, b)))


def _wrap(term: Any, x: Array) -> Array:
    bits, signed = term.detail
    if x.dtype != object and bits >= 63:
        x = x.astype(object)
    low = x & (1 << bits) - 1
    return low - (low >> bits - 1 << bits) if signed else low


def _select(_: Any, index: Array, *options: Array) -> Array:
    index, *rows = np.broadcast_arrays(index, *options)
    return np.take_along_axis(np.stack(rows), index.astype(np.int64)[None], axis=0)[0]


CONSTANT = Kind("constant", lambda term: term.lo)
VARIABLE = Kind("variable", lambda term: min(max(0, term.lo), term.hi))  # where none is given
ADD = _plain("add", operator.add)
SUBTRACT = _plain("subtract", operator.sub)
MULTIPLY = _plain("multiply", operator.mul)
DIVIDE = _plain("divide", _unless_by_zero(operator.floordiv))
REMAINDER = _plain("remainder", _unless_by_zero(operator.mod))
AND = _plain("and", operator.and_)
OR = _plain("or", operator.or_)
XOR = _plain("xor", operator.xor)
INVERT = _plain("invert", operator.invert)
SHIFT_LEFT = _plain("shift left", operator.lshift)
SHIFT_RIGHT = _plain("shift right", operator.rshift)
DROP = Kind("drop", lambda term, x: x >> term.detail[0])  # detail: how many low bits go
WRAP = Kind("wrap", _wrap)  # detail: bits, signed
JOIN = Kind("join", lambda term, high, low: high << term.detail[0] | low)  # detail: low's bits
LESS = _plain("less", operator.lt)
EQUAL = _plain("equal", operator.eq)
ITE = _plain("ite", lambda condition, a, b: np.where(condition != 0, a, b))
SELECT = Kind("select", _select)  # the index, and then the options
