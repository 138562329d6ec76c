"""Floats. A step is only noted, until an integer or a result is made of it.

Then all the steps so far are done at once: by floats.py, or by running the real functions on
every value of the integers behind them. That follows np.tanh, which no standard defines.
"""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from npu_dv.kit.logic import exact_floats, kinds
from npu_dv.kit.logic.float_formats import format_of
from npu_dv.kit.logic.terms import FALSE, Kind, Term, between, ite, node, select, variable
from npu_dv.kit.logic.walking import ordered, substituted
from npu_dv.kit.symbolic import dtypes, floats, tables
from npu_dv.kit.symbolic.dtypes import FLOAT64, INT64, OBJECT, DType, each, is_float
from npu_dv.kit.symbolic.refusal import CannotFollowError, here
from npu_dv.kit.symbolic.ways import certain, is_following
from npu_models.numerics.arrays import Array

LARGEST_TABLE = 1 << 20
_BETTER_AS_TABLE = 1 << 16
_CHOICES = (kinds.CONSTANT, kinds.SELECT)
_REMEDY = (
    f"work in integers, or make it a function of at most {LARGEST_TABLE.bit_length() - 1} bits"
)


@dataclass(frozen=True)
class _Step:
    """Either rule may raise NotImplementedError."""

    key: Any
    sources: tuple[DType, ...]
    target: DType
    place: str
    on_arrays: Callable[..., Any] = field(compare=False)
    on_terms: Callable[..., Term] = field(compare=False)


def _never(*_: Any) -> Any:
    raise AssertionError("a step of floats has outlived `follow`")


STEP = Kind("step", _never)


def _step(key: Any, loop: Sequence[DType], operands: Sequence[Term], *rules: Any) -> Term:
    *sources, target = loop
    step = _Step(key, tuple(sources), target, here(), *rules)
    term = node(STEP, operands, *(dtypes.limits(target) or (-1, 1)), step)
    is_pending = is_float(target) and is_following() and any(n.value is None for n in operands)
    return term if is_pending else _done(term, target)


@functools.cache
def _is_pending(term: Term) -> bool:
    is_choice = term.kind in (kinds.ITE, kinds.SELECT)
    return term.kind is STEP or (is_choice and any(map(_is_pending, term.args[1:])))


def _sources(term: Term, dtype: DType) -> Sequence[DType]:
    return term.detail.sources if term.kind is STEP else (INT64, *[dtype] * (len(term.args) - 1))


def _walk(root: Term, dtype: DType) -> dict[tuple[Term, DType], bool]:
    """Each with its type, after its operands, and whether it is still to be done."""
    found: dict[tuple[Term, DType], bool] = {}
    pending = [(root, dtype, False)]
    while pending:
        term, own, is_ready = pending.pop()
        is_step = term.kind is STEP or (is_float(own) and _is_pending(term))
        if is_ready or not is_step:
            found[term, own] = is_step
        elif (term, own) not in found:
            pending.append((term, own, True))
            pending += [(*n, False) for n in zip(term.args, _sources(term, own), strict=True)]
    return found


def _run(steps: dict[Any, bool], leaves: dict[Any, Any], *, on_terms: bool) -> Any:
    made = dict(leaves)
    for term, dtype in (n for n, is_step in steps.items() if is_step):
        operands = [made[n] for n in zip(term.args, _sources(term, dtype), strict=True)]
        if term.kind is STEP:
            try:
                result = (term.detail.on_terms if on_terms else term.detail.on_arrays)(*operands)
            except NotImplementedError as error:
                raise CannotFollowError(str(error), _REMEDY, term.detail.place) from None
        elif term.kind is kinds.ITE:
            result = (ite if on_terms else np.where)(*operands)
        elif on_terms:
            result = select(operands[0], operands[1:])
        else:
            result = np.take_along_axis(np.stack(operands[1:]), operands[0][None], 0)[0]
        made[term, dtype] = result
    return result


_TABLES: dict[Any, Array] = {}


def _wired(step: tuple[Term, DType], places: dict[Any, int]) -> Any:
    term, dtype = step
    operands = zip(term.args, _sources(term, dtype), strict=True)
    return term.kind, term.detail, *(places[n] for n in operands)


def _tabulated(steps: dict[Any, bool], leaves: list[Any], keys: list[Term]) -> Term:
    """Each lane has the same table, so it is made once."""
    plain = {key: variable(f"key {n}", key.lo, key.hi) for n, key in enumerate(keys)}
    renamed = dict(zip(leaves, substituted([term for term, _ in leaves], plain), strict=True))
    places = {own: n for n, own in enumerate(steps)}
    shape = (
        *plain.values(),
        *(renamed[own] if own in renamed else _wired(own, places) for own in steps),
    )
    if shape not in _TABLES:
        columns = tables.columns([term for term, _ in leaves], keys)
        arrays = {n: dtypes.array_of(x, n[1]) for n, x in zip(leaves, columns, strict=True)}
        with np.errstate(all="ignore"):
            _TABLES[shape] = dtypes.numbers_of(_run(steps, arrays, on_terms=False))
    return tables.looked_up(keys, _TABLES[shape])


@functools.cache
def _done(root: Term, dtype: DType) -> Term:
    steps = _walk(root, dtype)
    leaves = [n for n, is_step in steps.items() if not is_step]
    plain = [term for term, _ in leaves]
    if all(term.value is not None for term in plain):
        with suppress(CannotFollowError):
            return _tabulated(steps, leaves, [])
    try:
        result = _run(steps, {n: n[0] for n in leaves}, on_terms=True)
    except CannotFollowError:
        if tables.size_of(keys := tables.keys_of(plain)) > LARGEST_TABLE:
            raise
        return _tabulated(steps, leaves, keys)
    has_floats = any(term.kind.lower for term in ordered(result, stopping=set(plain)))
    of_integers = all(n.kind in _CHOICES or not is_float(own) for n, own in leaves)
    if (
        has_floats
        and of_integers
        and tables.size_of(keys := tables.keys_of(plain)) <= _BETTER_AS_TABLE
    ):
        with suppress(CannotFollowError):
            return _tabulated(steps, leaves, keys)
    return result


def patterns(terms: Array, dtype: DType) -> Array:
    """With every step done."""
    if not is_float(dtype):
        return terms
    return each(lambda term: _done(term, dtype) if _is_pending(term) else term, terms)


def is_exact_float(integer: Term) -> bool:
    return certain(between(integer, -(2**53), 2**53))


def _lacking(construct: str) -> Callable[..., Any]:
    def rule(*_: Any) -> Any:
        raise NotImplementedError(construct)

    return rule


def cast(x: Term, source: DType, target: DType) -> Term:
    if source == OBJECT:  # Python rounds to a float64 first
        x = _cast(x, OBJECT, FLOAT64)
        return x if target == FLOAT64 else _cast(x, FLOAT64, target)
    return _cast(x, source, target)


def _cast(x: Term, source: DType, target: DType) -> Term:
    rules = (lambda n: n.astype(target)), (lambda n: floats.cast(n, source, target))
    return _step("cast", (source, target), (x,), *rules)


def _rule(ufunc: np.ufunc, dtype: DType) -> Callable[..., Any]:
    if ufunc not in floats.UFUNCS or not is_float(dtype):
        return _lacking(f"np.{ufunc.__name__} of so many values")
    return lambda *operands: floats.UFUNCS[ufunc](format_of(dtype), *operands)


def apply(
    ufunc: np.ufunc, loop: tuple[DType, ...], *operands: Term, on_arrays: Any = None
) -> tuple[Term, ...]:
    """A ufunc on floats, or any other that has no rule. `on_arrays` may stand in for it."""
    if OBJECT in loop:
        raise CannotFollowError(f"np.{ufunc.__name__} of Python's integers", "use int64")

    real = on_arrays or ufunc

    def output(at: int) -> Term:
        def taken(rule: Callable[..., Any]) -> Callable[..., Any]:
            return rule if ufunc.nout == 1 else lambda *own: rule(*own)[at]

        own = (*loop[: ufunc.nin], loop[ufunc.nin + at])
        return _step((real, at), own, operands, taken(real), taken(_rule(ufunc, loop[0])))

    return tuple(map(output, range(ufunc.nout)))


def _on_each(function: Callable[..., Any], dtype: DType, otherwise: Any) -> Callable[..., Array]:
    def one(*numbers: Any) -> Any:
        try:
            return function(*numbers)
        except (ValueError, OverflowError):  # on a way that is taken, the translation's check tells
            return otherwise

    return lambda *columns: np.array(list(map(one, *(n.tolist() for n in columns))), dtype)


def of_python(function: Callable[..., float], *operands: Term) -> Term:
    rules = (
        _on_each(function, FLOAT64, np.nan),
        _lacking(f"math.{function.__name__} of so many values"),
    )
    return _step(function, (FLOAT64,) * (len(operands) + 1), operands, *rules)


def of_array(function: Callable[[Array], Array], name: str, x: Term) -> Term:
    """It must work on each element alone."""
    return _step(function, (FLOAT64,) * 2, (x,), function, _lacking(f"{name} of so many values"))


def whole_of(function: Callable[[int], int], x: Term) -> Term:
    rules = _on_each(function, OBJECT, 0), _lacking(f"math.{function.__name__} of so many values")
    return _step(function, (OBJECT, OBJECT), (x,), *rules)


_ROUNDS = "sums or products of floats that round, as numpy may take them in any order"


def _exactly(ufunc: np.ufunc, dtype: DType, *operands: Term) -> Term:
    result = _rule(ufunc, dtype)(*operands)
    if not exact_floats.of_pattern(result, format_of(dtype)):
        raise NotImplementedError(_ROUNDS)
    return result


def _sum_of_terms(dtype: DType, *operands: Term) -> Term:
    add = functools.partial(_exactly, np.add, dtype)
    functools.reduce(add, map(_rule(np.absolute, dtype), operands))
    return functools.reduce(add, operands, FALSE)


def _sum_of_arrays(dtype: DType, *operands: Array) -> Array:
    rows = np.stack(operands).astype(FLOAT64)
    step = np.ldexp(1.0, np.frexp(abs(rows).sum(0))[1] - np.finfo(dtype).nmant - 1)
    if (rows % step != 0).any():
        raise NotImplementedError(_ROUNDS)
    return rows.sum(0).astype(dtype)


def folded(ufunc: np.ufunc, dtype: DType, operands: Sequence[Term]) -> Term:
    """A sum or a product of floats, if its order is of no account."""
    operands, loop = list(operands), (dtype,) * (len(operands) + 1)
    if ufunc is np.multiply:
        return functools.reduce(Unordered.__mul__, (Unordered(n, dtype) for n in operands)).term
    if len(operands) <= 2:
        return functools.reduce(lambda *n: apply(ufunc, (dtype,) * 3, *n)[0], operands, FALSE)
    rules = (functools.partial(rule, dtype) for rule in (_sum_of_arrays, _sum_of_terms))
    return _step("sum", loop, operands, *rules)


class Unordered:
    """A float within np.dot and its kin, which may fuse and reorder their steps."""

    def __init__(self, term: Term, dtype: DType, *more: Term) -> None:
        self.parts, self.dtype = (term, *more), dtype

    @property
    def term(self) -> Term:
        return folded(np.add, self.dtype, self.parts) if self.parts[1:] else self.parts[0]

    def __add__(self, other: Any) -> "Unordered":
        """Any other than one of these is the 0 from which numpy starts."""
        return Unordered(self.parts[0], self.dtype, *self.parts[1:], *getattr(other, "parts", ()))

    __radd__ = __add__

    def __mul__(self, other: "Unordered") -> "Unordered":
        rules = _lacking(_ROUNDS), functools.partial(_exactly, np.multiply, self.dtype)
        product = _step("product", (self.dtype,) * 3, (self.term, other.term), *rules)
        return Unordered(product, self.dtype)
