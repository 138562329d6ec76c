"""numpy's functions on symbolic arrays. One that is not here is refused by its name."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import between, constant, ite, maximum, minimum
from npu_dv.kit.symbolic import aliases, bits, dtypes, reals, ufuncs
from npu_dv.kit.symbolic.array import Form, Partial, Symbolic, examples, lift, mapped, plain, varies
from npu_dv.kit.symbolic.casting import as_array, cast
from npu_dv.kit.symbolic.dtypes import BOOL, FLOAT64, OBJECT, each, is_float, wrapped
from npu_dv.kit.symbolic.ordering import ORDERING
from npu_dv.kit.symbolic.partial import Places
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import require

_numpy: Any = np
_MOVING = (
    "reshape ravel transpose swapaxes moveaxis rollaxis squeeze expand_dims atleast_1d atleast_2d "
    "atleast_3d broadcast_to flip fliplr flipud roll rot90 tile repeat split array_split hsplit "
    "vsplit diagonal delete resize copy"
)
_JOINING = "concatenate stack hstack vstack dstack column_stack"
_PRODUCTS = "dot matmul inner vdot vecdot outer tensordot einsum convolve correlate kron"
_UNCONJUGATED: dict[Any, Any] = {
    np.vdot: lambda a, b: _numpy.dot(a.ravel(), b.ravel()),
    np.vecdot: lambda a, b: (a * b).sum(-1),
    np.correlate: lambda a, b, mode="valid": np.convolve(a, b[::-1], mode),
}
_ASKING = "shape ndim size result_type can_cast isscalar iterable iinfo finfo"


def _named(names: str, rule: Callable[..., Any]) -> dict[Any, Callable[..., Any]]:
    return {getattr(np, n): functools.partial(rule, getattr(np, n)) for n in names.split()}


def _settled(options: Any) -> Any:
    """Shapes, axes and counts must be plain numbers, on each way."""
    return mapped(lambda n: n.__index__() if varies(n) else plain(n), options)


def _moved(function: Any, x: Any, *arguments: Any, **options: Any) -> Any:
    x = as_array(x)
    return mapped(x.with_terms, function(x.terms, *_settled(arguments), **_settled(options)))


def _joined(function: Any, parts: Any, *arguments: Any, dtype: Any = None, **options: Any) -> Any:
    parts = [as_array(part) for part in parts]
    dtype = dtype or np.result_type(*(part.dtype for part in parts))
    return Symbolic(function([cast(n, dtype).terms for n in parts], *arguments, **options), dtype)


def _product(function: Any, *arguments: Any, **options: Any) -> Symbolic:
    """Sums of products, which numpy can do on terms as on any objects."""
    count = len(arguments) if function is np.einsum else 2
    own = [x if isinstance(x, str) or n >= count else as_array(x) for n, x in enumerate(arguments)]
    if function is np.einsum and not isinstance(own[0], str):
        raise CannotFollowError("np.einsum with lists of axes", "name the axes in a string")
    like = function(*examples(own), **options)
    dtype = getattr(like, "dtype", OBJECT)
    options = {name: x for name, x in options.items() if name not in ("dtype", "optimize")}

    def operand(x: Any) -> Any:
        if not isinstance(x, Symbolic):
            return x
        terms = cast(x, dtype).terms
        return each(lambda term: reals.Unordered(term, dtype), terms) if is_float(dtype) else terms

    found = _UNCONJUGATED.get(function, function)(*map(operand, own), **options)
    terms = each(lambda n: wrapped(constant(n.term if hasattr(n, "term") else n), dtype), found)
    return Symbolic(terms, dtype, Form.ARRAY if isinstance(like, np.ndarray) else Form.SCALAR)


def _reduction(ufunc: np.ufunc, *, typed: bool = True) -> Callable[..., Any]:
    def with_dtype(a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
        return ufuncs.dispatch(ufunc, "reduce", a, axis=axis, dtype=dtype, **options)

    fixed = BOOL if ufunc in (np.logical_and, np.logical_or) else None
    return with_dtype if typed else lambda a, axis=None, **more: with_dtype(a, axis, fixed, **more)


def _running(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None) -> Symbolic:
    return ufuncs.accumulate(ufunc, as_array(a).ravel() if axis is None else a, axis or 0, dtype)


def where(condition: Any, a: Any, b: Any) -> Symbolic:
    a, b = lift(a), lift(b)
    dtype = np.where(True, examples(a), examples(b)).dtype
    parts = (cast(lift(condition), BOOL), cast(a, dtype), cast(b, dtype))
    return Symbolic(each(ite, *(part.terms for part in parts)), dtype)


def _select(conditions: Any, choices: Any, default: Any = 0) -> Symbolic:
    dtype = np.select(examples(conditions), examples(choices), examples(default)).dtype
    result = as_array(default, dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, as_array(choice, dtype), result)
    return result


def _choose(index: Any, choices: Any) -> Symbolic:
    index = as_array(index)
    for term in index.terms.flat:
        require(between(term, 0, len(choices) - 1), ValueError("invalid choice"))
    return _select([index == n for n in range(len(choices))], list(choices), choices[0])


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, out: Any = None, **named: Any) -> Any:
    if named.keys() - {"min", "max"}:
        raise CannotFollowError(f"np.clip with {', '.join(named)}")
    a, ends = as_array(a), [named.get("min", a_min), named.get("max", a_max)]
    ends = [end if end is None else lift(end) for end in ends]
    like = np.clip(a.example(), *examples(ends))
    dtype = getattr(like, "dtype", OBJECT)
    result = cast(a, dtype)
    for end, ufunc, rule in zip(ends, (np.maximum, np.minimum), (maximum, minimum), strict=True):
        if end is not None and is_float(dtype):
            result = ufuncs.call(ufunc, result, cast(end, dtype))
        elif end is not None:  # a Python integer beyond the type's own end is allowed
            result = cast(Symbolic(each(rule, result.terms, end.terms), OBJECT), dtype)
    if out is not None:
        return ufuncs.dispatch(np.positive, "__call__", result, out=(out,))
    return result if result.ndim else result.with_terms(result.term)


def _round(a: Any, decimals: int = 0) -> Any:
    a = as_array(a)
    if is_float(a.dtype) and not decimals:
        return np.rint(a)
    if a.dtype.kind not in "iu" or decimals < 0:
        raise CannotFollowError("np.round to decimal places, or of objects", "scale it first")
    return a[()].copy()


def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = as_array(a)
    if np.dtype(dtype or (a.dtype if is_float(a.dtype) else FLOAT64)) != FLOAT64:
        raise CannotFollowError("np.mean in any type but float64", "divide the sum")
    total = _numpy.sum(a, axis, FLOAT64, keepdims=keepdims)
    return total / (a.size // total.size)


def _take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, indices = as_array(a).ravel() if axis is None else as_array(a), as_array(indices, np.int64)
    axis = (axis or 0) % a.ndim
    if mode != "raise":
        length = a.shape[axis]
        indices = indices % length if mode == "wrap" else _clip(indices, 0, length - 1)
    return a[(*(slice(None),) * axis, indices)]


def _take_along_axis(a: Any, indices: Any, axis: int = -1) -> Any:
    a = as_array(a)
    index = list(np.indices(a.shape, sparse=True))
    index[axis] = indices
    return a[tuple(index)]


def _pad(a: Any, widths: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Symbolic:
    a, options = as_array(a), {"constant_values": -1} if mode == "constant" else {}
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise CannotFollowError(f"np.pad in mode {mode}")
    places = _numpy.pad(np.arange(a.size).reshape(a.shape), widths, mode, **options)
    return a.with_terms(np.append(a.terms, as_array(constant_values, a.dtype).terms)[places])


def _diff(a: Any, *, axis: int = -1) -> Any:
    a = as_array(a)
    later, earlier = (_take(a, np.arange(a.shape[axis] - 1) + n, axis) for n in (1, 0))
    return later != earlier if a.dtype == BOOL else later - earlier


def _nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = as_array(x)
    if not is_float(x.dtype):
        return x.copy()
    special = np.array([np.nan, np.inf, -np.inf], x.dtype)
    new = np.nan_to_num(special, nan=nan, posinf=posinf, neginf=neginf)
    return where(np.isnan(x), new[0], where(x == np.inf, new[1], where(x == -np.inf, new[2], x)))


def _array(x: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0) -> Symbolic:
    result = as_array(x, dtype)
    result = result.copy() if copy else result
    return result.reshape((1,) * (ndmin - result.ndim) + result.shape)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Symbolic:
    value = as_array(fill_value, dtype)
    return value.with_terms(np.broadcast_to(value.terms, _settled(shape)).copy())


def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Symbolic:
    a = as_array(a)
    return _full(a.shape if shape is None else shape, fill_value, dtype or a.dtype)


def _empty(shape: Any, dtype: Any = float) -> Symbolic:
    own = dtypes.known(dtype)
    term = aliases.unknown(own, "an element of np.empty that is never written", "use np.zeros")
    return _full(shape, Symbolic(term, own))


def _interpolated(x: Any, knots: Any, values: Any) -> Symbolic:
    if varies((knots, values)):
        raise CannotFollowError("np.interp between symbolic points", "write it in integers")
    interp = functools.partial(np.interp, xp=np.array(knots), fp=np.array(values))
    terms = cast(as_array(x), FLOAT64).terms
    return Symbolic(each(functools.partial(reals.of_array, interp, "np.interp"), terms), FLOAT64)


def _putmask(a: Any, mask: Any, values: Any) -> None:
    _copyto(a, _numpy.resize(as_array(values, a.dtype), a.shape), where=mask)


def _copyto(target: Any, source: Any, *, where: Any = True) -> None:
    ufuncs.dispatch(np.positive, "__call__", source, out=(target,), where=where)


_MAKING: dict[Any, Callable[..., Any]] = {
    np.array: _array,
    np.copy: _array,
    np.full: _full,
    np.zeros: lambda shape, dtype=float: _full(shape, 0, dtype),
    np.ones: lambda shape, dtype=float: _full(shape, 1, dtype),
    np.empty: _empty,
    np.full_like: _full_like,
    np.zeros_like: lambda a, dtype=None, *, shape=None: _full_like(a, 0, dtype, shape=shape),
    np.ones_like: lambda a, dtype=None, *, shape=None: _full_like(a, 1, dtype, shape=shape),
    np.empty_like: lambda a, dtype=None: _empty(np.shape(a), dtype or as_array(a).dtype),
}
# These may give a view, or write, so they are followed on constants too.
_SHARING: dict[Any, Callable[..., Any]] = {
    **_named(_MOVING, _moved),
    **dict.fromkeys((np.asarray, np.asanyarray), lambda a, dtype=None: as_array(a, dtype)),
    np.lib.stride_tricks.sliding_window_view: functools.partial(
        _moved, np.lib.stride_tricks.sliding_window_view
    ),
    np.ascontiguousarray: lambda a, dtype=None: _numpy.atleast_1d(as_array(a, dtype)),
    np.copyto: _copyto,
    np.putmask: _putmask,
    **_MAKING,
}
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **_SHARING,
    **ORDERING,
    **_named(_JOINING, _joined),
    **_named(_PRODUCTS, _product),
    **_named(_ASKING, lambda function, *a, **named: function(*examples(a), **examples(named))),
    **dict.fromkeys((np.max, np.amax), _reduction(np.maximum, typed=False)),
    **dict.fromkeys((np.min, np.amin), _reduction(np.minimum, typed=False)),
    **dict.fromkeys((np.round, np.around), _round),
    np.sum: _reduction(np.add),
    np.prod: _reduction(np.multiply),
    np.all: _reduction(np.logical_and, typed=False),
    np.any: _reduction(np.logical_or, typed=False),
    np.cumsum: functools.partial(_running, np.add),
    np.cumprod: functools.partial(_running, np.multiply),
    np.count_nonzero: lambda a, axis=None, **more: _numpy.sum(as_array(a, BOOL), axis, **more),
    np.ptp: lambda a, axis=None, **more: np.max(a, axis, **more) - np.min(a, axis, **more),
    np.array_equal: lambda a, b: np.shape(a) == np.shape(b) and np.all(as_array(a) == b).item(),
    np.isin: lambda a, options: (as_array(a)[..., None] == as_array(options).ravel()).any(-1),
    np.append: lambda a, b, axis=None: _joined(np.concatenate, (a, b), axis),
    np.broadcast_arrays: lambda *parts: tuple(
        _numpy.broadcast_to(as_array(n), np.broadcast(*examples(parts)).shape) for n in parts
    ),
    np.astype: lambda x, dtype: x.astype(dtype),
    np.where: lambda condition, *ways: where(condition, *ways) if ways else Places.of(condition),
    np.select: _select,
    np.choose: _choose,
    np.clip: _clip,
    np.fix: lambda x: np.trunc(x),
    np.mean: _mean,
    np.take: _take,
    np.take_along_axis: _take_along_axis,
    np.pad: _pad,
    np.diff: _diff,
    np.unpackbits: bits.unpacked,
    np.packbits: bits.packed,
    np.interp: _interpolated,
    np.nonzero: Places.of,
    np.nan_to_num: _nan_to_num,
}


@functools.cache
def _signature(rule: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(rule)


def _takes(rule: Callable[..., Any], arguments: Any, options: Any) -> bool:
    try:
        _signature(rule).bind(*arguments, **options)
    except TypeError:
        return False
    return True


def dispatch(function: Any, *arguments: Any, **options: Any) -> Any:
    if marked := [x for x in arguments if isinstance(x, Partial)]:
        return marked[0].__array_function__(function, (), arguments, options)  # type: ignore[attr-defined]
    rule, name = FUNCTIONS.get(function), f"np.{function.__name__}"
    is_followed = rule is not None and _takes(rule, arguments, options)
    is_shared = is_followed and (function in _SHARING or "out" in options)
    if not is_shared and not varies((arguments, options)):
        return ufuncs.lift_arrays(function(*plain(arguments), **plain(options)))
    if rule is None or not is_followed:
        what = f"{name} with these arguments" if rule else name
        raise CannotFollowError(what, "write it with other functions of numpy")
    return rule(*arguments, **options)
