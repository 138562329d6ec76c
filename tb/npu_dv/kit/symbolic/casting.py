"""From one type to another, and from lists to arrays, as numpy does it."""

from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import Term, all_of, field, join, wrap
from npu_dv.kit.symbolic import dtypes, reals
from npu_dv.kit.symbolic.aliases import entangle
from npu_dv.kit.symbolic.array import Form, Symbolic, examples, lift, mapped
from npu_dv.kit.symbolic.dtypes import INT64, OBJECT, DType, each, fits, is_float, wrapped
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import certain, require


def cast(x: Symbolic, dtype: Any) -> Symbolic:
    """A new array. Python's integers do not wrap, but raise."""
    source, target = x.dtype, dtypes.known(dtype)
    if source == target:
        return Symbolic(x.terms.copy(), target)
    if is_float(source) and target == OBJECT:
        raise CannotFollowError("floats in an array of objects", "use an array of floats")
    if is_float(source) or is_float(target):
        return Symbolic(each(lambda term: reals.cast(term, source, target), x.terms), target)
    if source == OBJECT and target.kind in "iu":
        inside = all_of(*(fits(term, target) for term in x.terms.flat))
        require(inside, OverflowError(f"a Python integer is out of bounds for {target}"))
    return Symbolic(each(lambda term: wrapped(term, target), x.terms), target)


def as_array(x: Any, dtype: Any = None) -> Symbolic:
    """np.asarray"""
    if isinstance(x, list | tuple | range):
        return assembled(x, dtype)
    x = lift(x)
    if dtype is None:
        dtype = _natural(x)
    return x if x.form is Form.ARRAY and x.dtype == dtype else cast(x, dtype)


def _natural(x: Symbolic) -> DType:
    if x.form is not Form.PYTHON or x.dtype != OBJECT:
        return x.dtype
    if x.is_constant:
        return np.asarray(x.concrete()).dtype
    if not certain(fits(x.term, INT64)):
        raise CannotFollowError(
            "an array made of a Python integer that may not fit int64", "give it dtype=object"
        )
    return INT64


def assembled(nested: Any, dtype: Any = None) -> Symbolic:
    """np.array of nested lists."""
    leaves: list[Symbolic] = []

    def gathered(x: Any) -> Symbolic:
        leaves.append(lift(x))
        return leaves[-1]

    nested = mapped(gathered, list(nested) if isinstance(nested, range) else nested)
    shape = np.array(examples(nested)).shape
    if dtype is None:
        dtype = np.result_type(*{_natural(n) for n in leaves} or [float])
    parts = [cast(leaf, dtype).terms.ravel() for leaf in leaves]
    return Symbolic(np.concatenate([np.empty(0, object), *parts]).reshape(shape), dtype)


def viewed(x: Symbolic, dtype: Any) -> Symbolic:
    """The same bytes as another type, the low byte first."""
    target, shape = dtypes.known(dtype), np.shape(x.example().view(dtype))
    if target == x.dtype:
        return Symbolic(x.terms.view(), target, x.form)
    if target.kind == "b" and not all(term.is_truth for term in x.terms.flat):
        raise CannotFollowError("a view of integers as booleans", "write x != 0")
    own, wanted = 8 * x.dtype.itemsize, 8 * target.itemsize
    pieces: list[Term] = list(reals.patterns(x.terms, x.dtype).flat)
    if wanted < own:
        pieces = [field(n, at, wanted) for n in pieces for at in range(0, own, wanted)]
    while own < wanted:
        pairs = zip(pieces[1::2], pieces[::2], strict=True)
        pieces, own = [join(wrap(high, own), low, own) for high, low in pairs], 2 * own
    terms = np.array([wrapped(piece, target) for piece in pieces], object).reshape(shape)
    result = Symbolic(terms, target, x.form)
    if x.form is Form.ARRAY:
        entangle(x, result)
    return result
