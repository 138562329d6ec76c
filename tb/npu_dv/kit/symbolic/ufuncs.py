"""Operators and ufuncs on arrays: numpy itself chooses the types."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import Term, all_of, le
from npu_dv.kit.symbolic import integers, reals
from npu_dv.kit.symbolic.array import Form, Partial, Symbolic, is_number, lift, plain, varies
from npu_dv.kit.symbolic.casting import as_array, cast
from npu_dv.kit.symbolic.dtypes import BOOL, FLOAT64, OBJECT, DType, each, fits, is_float, wrapped
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import certain, decide, require
from npu_models.numerics.arrays import Array

_WEAK = (Form.PYTHON, Form.EITHER)
_DIVISIONS = (np.true_divide, np.floor_divide, np.remainder, np.divmod)


def operate(ufunc: np.ufunc, python: Callable[..., Any], *inputs: Any) -> Any:
    """One of Python's operators."""
    if not all(is_number(x) or isinstance(x, list | tuple | range) for x in inputs):
        is_partial = any(isinstance(x, Partial | np.ma.MaskedArray) for x in inputs)
        return dispatch(ufunc, "__call__", *inputs) if is_partial else NotImplemented
    if not varies(inputs):
        return lift_arrays(python(*plain(inputs)))
    if any(isinstance(x, list | tuple) for x in inputs) and any(
        isinstance(x, Symbolic) and x.form is not Form.ARRAY for x in inputs
    ):
        return NotImplemented  # Python repeats a list, or refuses
    operands = [lift(x) for x in inputs]
    if any(x.form is not Form.PYTHON for x in operands):
        if ufunc is np.power:
            return call(ufunc, *operands, on_arrays=_power_of(*operands))
        return dispatch(ufunc, "__call__", *operands)
    return _in_python(ufunc, operands)


def _power_of_scalars(bases: Array, exponents: Array) -> Array:
    return np.array(list(map(operator.pow, bases, exponents)), bases.dtype)


def _power_by_one_number(bases: Array, exponents: Array) -> Array:
    return bases ** exponents[0].item()


def _power_of(base: Symbolic, exponent: Symbolic) -> Any:
    """`**` does not always use np.power's loop, whose last bit may be another."""
    if Form.ARRAY not in (base.form, exponent.form):
        return _power_of_scalars
    return _power_by_one_number if exponent.is_constant and not exponent.ndim else None


def lift_arrays(x: Any) -> Any:
    """So that symbolic values can be written into them."""
    if isinstance(x, tuple):
        return tuple(map(lift_arrays, x))
    return lift(x) if isinstance(x, np.ndarray) and is_number(x) else x


def _in_python(ufunc: Any, operands: list[Symbolic]) -> Any:
    is_real = ufunc is np.true_divide or any(is_float(x.dtype) for x in operands)
    if ufunc is np.power and not is_real and not certain(le(0, operands[1].term)):
        is_real = not decide(le(0, operands[1].term))
    if ufunc in _DIVISIONS:
        require(cast(operands[1], BOOL).term, ZeroDivisionError("division by zero"))
    is_logic = ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
    if is_real:
        if ufunc is np.true_divide or ufunc in integers.COMPARISONS:
            _require_exact_floats(operands)
        source = FLOAT64
    else:
        source = BOOL if is_logic and all(x.dtype == BOOL for x in operands) else OBJECT
    target = BOOL if ufunc in integers.COMPARISONS else source
    if is_real:
        ufunc.resolve_dtypes((source,) * ufunc.nin + (None,) * ufunc.nout)
    loop = (source,) * ufunc.nin + (target,) * ufunc.nout
    results = _looped(
        ufunc,
        loop,
        [cast(x, source).terms for x in operands],
        _power_of_scalars if ufunc is np.power else None,
    )
    return _one([Symbolic(wrapped(n.item(), target), target, Form.PYTHON) for n in results])


def _require_exact_floats(operands: Sequence[Symbolic]) -> None:
    """Python divides and compares its integers without rounding them to floats first."""
    for x in operands:
        if x.dtype == OBJECT and not all(map(reals.is_exact_float, x.terms.flat)):
            raise CannotFollowError("floats made of Python integers above 2^53", "use // and >>")


def _one(results: list[Symbolic]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _looped(
    ufunc: np.ufunc, loop: Sequence[DType], operands: list[Array], on_arrays: Any
) -> list[Array]:
    has_floats = any(map(is_float, loop))

    def one(*terms: Term) -> Any:
        results = None if has_floats else integers.apply(ufunc, loop[0], *terms)
        return iter(results or reals.apply(ufunc, tuple(loop), *terms, on_arrays=on_arrays))

    found = each(one, *operands)
    return [each(next, found) for _ in range(ufunc.nout)]


def _loop_of(ufunc: Any, operands: list[Symbolic], dtype: Any) -> tuple[DType, ...]:
    is_real = ufunc is np.true_divide or any(is_float(x.dtype) for x in operands)
    if ufunc in integers.COMPARISONS and not is_real:
        return OBJECT, OBJECT, BOOL  # numpy compares integers of any two types exactly

    def kind(x: Symbolic) -> Any:
        if x.form is Form.PYTHON and x.dtype != BOOL:
            return float if is_float(x.dtype) else int
        return FLOAT64 if is_real and x.dtype == OBJECT else x.dtype

    if is_real and any(x.form is Form.ARRAY and x.dtype == OBJECT for x in operands):
        _require_exact_floats(operands)
    free = (None,) * ufunc.nin
    options: Any = {} if dtype is None else {"signature": free + (np.dtype(dtype),) * ufunc.nout}
    return ufunc.resolve_dtypes((*map(kind, operands), *(None,) * ufunc.nout), **options)


def call(ufunc: np.ufunc, *inputs: Any, dtype: Any = None, on_arrays: Any = None) -> Any:
    operands = [lift(x) for x in inputs]
    loop = _loop_of(ufunc, operands, dtype)
    terms = [cast(x, own).terms for x, own in zip(operands, loop, strict=False)]
    results, either = [], any(x.form is Form.EITHER for x in operands)
    for found, target in zip(
        _looped(ufunc, loop, terms, on_arrays), loop[ufunc.nin :], strict=True
    ):
        form = Form.ARRAY if found.ndim else Form.SCALAR
        if either:
            form = _checked_both_ways(operands, found, target) or form
        results.append(
            Symbolic(each(functools.partial(wrapped, dtype=target), found), target, form)
        )
    return _one(results)


def _checked_both_ways(operands: list[Symbolic], found: Array, target: DType) -> Form | None:
    """It must not matter whether an operand is numpy's or Python's."""
    typed = [x.dtype for x in operands if x.form not in _WEAK and x.dtype != BOOL]
    if is_float(target):
        is_same = target == FLOAT64 and not any(is_float(n) and n != target for n in typed)
    else:
        narrow = [target, *typed] if target != BOOL else [target]
        is_same = certain(all_of(*(fits(term, n) for term in found.flat for n in narrow)))
    if not is_same or (typed and target not in (BOOL, FLOAT64, *typed)):
        raise CannotFollowError(
            "arithmetic on a value that is numpy's after one branch and Python's after another",
            "make it one or the other with int() or np.int64()",
        )
    return Form.EITHER if all(x.form in _WEAK for x in operands) else None


def reduce(
    ufunc: np.ufunc,
    x: Any,
    axis: Any = 0,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Symbolic:
    x = as_array(x)
    start = {} if initial is None else {"initial": lift(initial).example()}
    like = ufunc.reduce(x.example(), axis, dtype, keepdims=keepdims, **start)
    target = getattr(like, "dtype", x.dtype)
    axes = range(x.ndim) if axis is None or not x.ndim else np.atleast_1d(axis).tolist()
    x, first = cast(x, target), ufunc.identity if initial is None else initial
    if where is not True:
        x = np.where(
            where, x, as_array(first if ufunc.identity is None else ufunc.identity, target)
        )
    rows = np.moveaxis(x.terms, list(axes), range(len(axes))).reshape(-1, np.size(like))
    if is_float(target) and ufunc in (np.add, np.multiply):
        if initial is not None:
            raise CannotFollowError("a sum of floats with `initial`", "add it afterwards")
        terms = np.array([reals.folded(ufunc, target, column) for column in rows.T], object)
    else:
        parts = [Symbolic(row, target) for row in rows]
        if initial is not None or not parts:
            parts.insert(0, as_array(np.broadcast_to(as_array(first, target), rows.shape[1:])))
        terms = functools.reduce(functools.partial(call, ufunc), parts).terms
    form = Form.ARRAY if isinstance(like, np.ndarray) else Form.SCALAR
    return Symbolic(terms.reshape(np.shape(like)), target, form)


def accumulate(ufunc: np.ufunc, x: Any, axis: int = 0, dtype: Any = None) -> Symbolic:
    x = as_array(x)
    result = cast(x, ufunc.accumulate(x.example(), axis, dtype).dtype)
    rows = result.with_terms(np.moveaxis(result.terms, axis, 0))
    for n in range(1, len(rows)):
        rows[n, None] = call(ufunc, rows[n - 1, None], rows[n, None])
    return result


def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    return call(ufunc, a[(..., *(None,) * b.ndim)], b)


_METHODS: dict[str, Callable[..., Any]] = {
    "__call__": call,
    "reduce": reduce,
    "accumulate": accumulate,
    "outer": _outer,
}
_OPTIONS = {"axis", "dtype", "keepdims", "initial", "where"}


def dispatch(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    from npu_dv.kit.symbolic import functions, partial

    name = f"np.{ufunc.__name__}" + f".{method}" * (method != "__call__")
    out, casting = options.pop("out", None), options.pop("casting", "same_kind")
    where = options.pop("where", True) if method == "__call__" else True
    if method not in _METHODS or options.keys() - _OPTIONS or (where is not True and not out):
        raise CannotFollowError(f"{name} with {', '.join(options) or 'these arguments'}")
    if any(isinstance(x, Partial | np.ma.MaskedArray) for x in inputs):
        return partial.dispatch(ufunc, method, inputs, options, out)
    if not varies((inputs, options)):
        result = lift_arrays(getattr(ufunc, method)(*plain(inputs), **plain(options)))
    elif ufunc.signature:
        result = functions.dispatch(ufunc, *inputs, **options)
    else:
        result = _METHODS[method](ufunc, *inputs, **options)
    if not out:
        return result
    if len(out) > 1 or not isinstance(out[0], Symbolic):
        raise CannotFollowError(
            "a write in place to an array of constants",
            "write a = a + b for a += b, or make the array with np.zeros or np.array",
        )
    if not np.can_cast(lift(result).dtype, out[0].dtype, casting):
        raise TypeError(f"Cannot cast the output of {name} to {out[0].dtype}")
    out[0][...] = np.where(where, cast(lift(result), out[0].dtype), out[0])
    return out[0]
