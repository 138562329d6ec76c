"""What rewritten code calls: for each call, index and branch, the way to follow it."""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Hashable
from enum import Enum
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, TypeGuard
from unittest import mock

import numpy as np

from npu_dv.kit.bench.user_code import is_theirs
from npu_dv.kit.logic.terms import select
from npu_dv.kit.symbolic import functions, indexing, python
from npu_dv.kit.symbolic.array import (
    Form,
    Symbolic,
    is_number,
    lift,
    mapped,
    plain,
    symbolics_in,
    varies,
)
from npu_dv.kit.symbolic.casting import as_array, cast
from npu_dv.kit.symbolic.merging import common_type
from npu_dv.kit.symbolic.merging import merged as merged
from npu_dv.kit.symbolic.partial import MASKING, Masked
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.rewriting import rewritten
from npu_dv.kit.symbolic.ways import Impossible, current

NOT_THEIRS = (CannotFollowError, Impossible)  # which no `except` of followed code may take
_OURS = ("npu_dv.kit.symbolic", "npu_dv.kit.logic")
_LIBRARIES = {"numpy", "ml_dtypes", *sys.stdlib_module_names}
# These of the libraries only pass their arguments on.
_PASSING = {("dataclasses", "replace"), ("dataclasses", "_replace"), ("contextlib", "inner")}
_PASSING.add(("numpy._core._ufunc_config", "inner"))
_LARGEST_LIFTED = 1 << 12
_MOST_PLAIN_TURNS = 1000
_NO_TEST = object()


def part(statements: Callable[..., Any], test: Any = _NO_TEST) -> Any:
    if test is _NO_TEST:
        return merged(statements)
    test = python.to_bool(test)
    return merged(functools.partial(statements, test)) if varies(test) else statements(test)


def turn(body: Any) -> Any:
    """One of a loop's. To go on with the next is one way, however it comes about."""

    def run() -> Any:
        outcome = body()
        return ("next", None) if outcome[0] == "continue" else outcome

    state, code = current(), body.__code__
    if (turns := state.plain_turns.get(code, 0)) > _MOST_PLAIN_TURNS:
        return run()  # a long loop that only makes a table need not save its state each time
    runs, outcome = state.runs, merged(run)
    state.plain_turns[code] = turns + 1 if runs == state.runs else -math.inf
    return outcome


def is_constant(x: Any, wanted: bool) -> Any:
    """x is True, or x is False"""
    if not isinstance(x, Symbolic) or x.dtype != bool or x.form in (Form.ARRAY, Form.SCALAR):
        return x is wanted
    if x.form is Form.EITHER:
        raise CannotFollowError(f"`is {wanted}` of a bool that may be numpy's", "use == instead")
    return x == wanted


def negated(x: Any) -> Any:
    return python.to_bool(x) ^ True


class _Indexed:
    def __init__(self, x: Any) -> None:
        self.x = x

    def __getitem__(self, index: Any) -> Any:
        x = self.x
        if not varies(index):
            return x[plain(index)]
        if isinstance(x, np.ndarray):
            return (Masked.of(x) if isinstance(x, np.ma.MaskedArray) else lift(x))[index]
        if isinstance(index, Symbolic) and not isinstance(x, dict):
            index.example().__index__()
            if (chosen := _selected(indexing.place_in(index.term, len(x)), list(x))) is not None:
                return chosen
        return merged(lambda: x[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(self.x, np.ndarray):
            write = functools.partial(self.x.__setitem__, index, value)
            return merged(write) if varies(index) else write()
        if varies((index, value)):
            raise CannotFollowError(
                "a write of a symbolic value into an array of constants",
                "make that array with np.zeros, np.full or np.array",
            )
        self.x[plain(index)] = plain(value)
        return None

    def __delitem__(self, index: Any) -> None:
        del self.x[index]


def _selected(place: Any, options: list[Any]) -> Any:
    """Of numbers, or of rows of them. A row is a tuple, as a write to it would be lost."""
    if all(isinstance(n, list | tuple) and len(n) == len(options[0]) for n in options):
        columns = [_selected(place, list(column)) for column in zip(*options, strict=True)]
        return None if any(column is None for column in columns) else tuple(columns)
    if not all(is_number(n) and not isinstance(n, Enum) for n in options):
        return None
    lifted = [lift(option) for option in options]
    if not (common := common_type(lifted)) or lifted[0].form is Form.ARRAY:
        return None
    return Symbolic(select(place, [cast(n, common[0]).term for n in lifted]), *common)


def indexed(x: Any) -> Any:
    return _Indexed(x) if isinstance(x, np.ndarray | list | tuple | dict | bytes | range) else x


def _vectorized(own: np.vectorize, *arguments: Any) -> Any:
    if own.signature or own.excluded:
        raise CannotFollowError("np.vectorize with a signature, or with excluded arguments")
    arrays = functions.dispatch(np.broadcast_arrays, *arguments)
    rows = zip(*(array.ravel().tolist() for array in arrays), strict=True)
    results = [callee(own.pyfunc)(*row) for row in rows]
    dtype = own.otypes[0] if own.otypes else as_array(results[0]).dtype
    return as_array(results, dtype).reshape(arrays[0].shape)


def _along_axis(function: Any, axis: int, array: Any, *arguments: Any) -> Any:
    rows = functions.dispatch(np.moveaxis, array, axis, -1)
    found = as_array(
        [callee(function)(row, *arguments) for row in rows.reshape(-1, rows.shape[-1])]
    )
    shaped = found.reshape(rows.shape[:-1] + found.shape[1:])
    added = range(found.ndim - 1)
    return np.moveaxis(
        shaped, [rows.ndim - 1 + n for n in added], [axis % rows.ndim + n for n in added]
    )


def _piecewise(x: Any, conditions: Any, rules: Any) -> Any:
    x, conditions = as_array(x), list(conditions)
    result = functions.dispatch(np.zeros_like, x)
    if len(rules) == len(conditions) + 1:
        conditions.append(~as_array(conditions, bool).any(0))
    for condition, rule in zip(conditions, rules, strict=True):
        result[condition] = callee(rule)(x[condition]) if callable(rule) else rule
    return result


def _from_iterator(values: Any, dtype: Any, count: int = -1) -> Symbolic:
    return as_array(values if count < 0 else values[:count], dtype)


_ALWAYS: dict[Any, Callable[..., Any]] = {
    **python.ALWAYS,
    **MASKING,
    map: lambda function, *rows: map(callee(function), *rows),
    functools.reduce: lambda function, *rest: functools.reduce(callee(function), *rest),
}
_ON_SYMBOLS: dict[Any, Any] = {
    **python.ON_SYMBOLS,
    np.apply_along_axis: _along_axis,
    np.fromiter: _from_iterator,
    np.piecewise: _piecewise,
    np.ndenumerate: lambda x: zip(np.ndindex(x.shape), x.flat, strict=True),
}


def _is_followed(function: Any) -> TypeGuard[FunctionType]:
    if not isinstance(function, FunctionType):
        return False
    module, code = function.__globals__.get("__name__", ""), function.__code__
    if (module, code.co_name) in _PASSING or is_theirs(code.co_filename):
        return True
    return not module.startswith(_OURS) and module.partition(".")[0] not in _LIBRARIES


def _follow_members(kind: Any) -> None:
    """Operators, properties and __post_init__ are called where no rewritten code sees it."""
    state, runtime = current(), sys.modules[__name__]
    for owner in (each for each in kind.__mro__ if each not in state.patched):
        state.patched.add(owner)
        for name, member in list(vars(owner).items()):
            if isinstance(member, property) and _is_followed(member.fget):
                new: Any = member.getter(rewritten(member.fget, runtime))
            elif name.startswith("__") and _is_followed(member):
                new = rewritten(member, runtime)
            else:
                continue
            state.patches.enter_context(mock.patch.object(owner, name, new))


def _constructed(kind: Any, *arguments: Any, **options: Any) -> Any:
    _follow_members(kind)
    callee(kind.__init__)(made := object.__new__(kind), *arguments, **options)
    return made


def _in_ways(function: Any, /, *arguments: Any, **options: Any) -> Any:
    return merged(functools.partial(function, *arguments, **options))


def callee(function: Any) -> Any:
    """What is called in a function's place."""
    if isinstance(function, MethodType):
        return functools.partial(callee(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if isinstance(function, Hashable) and function in _ALWAYS:
        return _ALWAYS[function]
    if _is_followed(function):
        return functools.partial(_in_ways, rewritten(function, sys.modules[__name__]))
    if (getattr(function, "__module__", None) or "").startswith(_OURS):
        return function
    own = inspect.getattr_static(type(function), "__call__", None)
    if _is_followed(own):
        return functools.partial(callee(own), function)
    is_plain = own is vars(type)["__call__"] and function.__new__ is object.__new__
    if is_plain and _is_followed(function.__init__):
        return functools.partial(_constructed, function)
    return functools.partial(_native, function)


def _is_new(result: Any, given: Any) -> bool:
    """Whether it is a small array that nothing else shares, to which symbols may be written."""
    if type(result) is not np.ndarray or not is_number(result) or result.size > _LARGEST_LIFTED:
        return False
    if result.dtype == object and not all(isinstance(each, int) for each in result.flat):
        return False
    shared: list[bool] = []
    mapped(
        lambda x: shared.append(isinstance(x, np.ndarray) and np.may_share_memory(x, result)), given
    )
    return result.flags.writeable and not any(shared)


def _native(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """A function of numpy or of Python itself."""
    given, key = (arguments, options), function if isinstance(function, Hashable) else None
    owner = function.__self__ if isinstance(function, BuiltinMethodType) else None
    is_numpys = (getattr(function, "__module__", None) or "").startswith("numpy")
    if key is np.fromiter:
        arguments = (list(arguments[0]), *arguments[1:])
        given = arguments, options
    if next(symbolics_in(given), None) is None:
        if key in (np.empty, np.empty_like):
            return functions.dispatch(function, *arguments, **options)
        result = function(*arguments, **options)
        is_numpys = is_numpys or isinstance(owner, np.ndarray)
        return lift(result) if is_numpys and _is_new(result, (owner, given)) else result
    if isinstance(owner, np.ndarray | np.generic):
        own = lift(owner)
        own.terms.flags.writeable = False
        return getattr(own, function.__name__)(*arguments, **options)
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        lists = [
            lift(x) if isinstance(x, list | tuple) and not n else x for n, x in enumerate(arguments)
        ]
        return function(*lists, **options)
    if key in _ON_SYMBOLS or isinstance(function, np.vectorize):
        if not varies(given):
            return function(*plain(arguments), **plain(options))
        return _ON_SYMBOLS.get(key, functools.partial(_vectorized, function))(*arguments, **options)
    if isinstance(function, type) and issubclass(function, np.generic):
        return as_array(arguments[0], function)[()]
    if is_numpys:
        return functions.dispatch(function, *arguments, **options)
    if hasattr(function, "cache_info"):
        return callee(function.__wrapped__)(*arguments, **options)
    return _in_ways(function, *arguments, **options)
