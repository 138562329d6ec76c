"""numpy's functions that sort and search, on integers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import Term, all_of, constant, ite, le, lt, maximum, minimum
from npu_dv.kit.symbolic.array import Form, Symbolic
from npu_dv.kit.symbolic.casting import as_array
from npu_dv.kit.symbolic.dtypes import INT64, is_float
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import certain


def _integers(x: Any, name: str) -> Symbolic:
    if is_float((x := as_array(x)).dtype):
        raise CannotFollowError(f"np.{name} of floats", "round them to integers first")
    return x


def _by_rows(x: Symbolic, axis: Any, function: Callable[[list[Term]], list[Term]]) -> Any:
    rows = x.terms.ravel() if axis is None else np.moveaxis(x.terms, axis, -1)
    found = [function(list(row)) for row in rows.reshape(-1, rows.shape[-1])]
    return np.moveaxis(np.array(found, object).reshape(*rows.shape[:-1], -1), -1, axis or 0)


def _first(function: Any, beats: Callable[[Term, Term], Term], keep: Any) -> Callable[..., Any]:
    def of_row(row: list[Term]) -> list[Term]:
        best, place = row[0], constant(0)
        for n, term in enumerate(row):
            best, place = keep(best, term), ite(beats(term, best), n, place)
        return [place]

    def rule(a: Any, axis: Any = None, *, keepdims: bool = False) -> Symbolic:
        a = _integers(a, function.__name__)
        shape = np.shape(function(a.example(), axis, keepdims=keepdims))
        terms = _by_rows(a, axis, of_row).reshape(shape)
        return Symbolic(terms, INT64, Form.ARRAY if shape else Form.SCALAR)

    return rule


def in_order(row: list[Term]) -> list[Term]:
    for step in range(len(row)):
        for n in range(step % 2, len(row) - 1, 2):
            row[n : n + 2] = minimum(*row[n : n + 2]), maximum(*row[n : n + 2])
    return row


def _sort(a: Any, axis: Any = -1, kind: Any = None) -> Symbolic:
    a = _integers(a, "sort")
    return a.with_terms(_by_rows(a, axis, in_order))


def _places_in_order(row: list[Term]) -> list[Term]:
    places = [constant(n) for n in range(len(row))]
    for step in range(len(row)):
        for n in range(step % 2, len(row) - 1, 2):
            swap = lt(row[n + 1], row[n])
            for own in (row, places):
                own[n : n + 2] = ite(swap, own[n + 1], own[n]), ite(swap, own[n], own[n + 1])
    return places


def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: bool = False) -> Symbolic:
    if not stable and kind not in ("stable", "mergesort"):
        raise CannotFollowError("np.argsort, whose order of ties may vary", 'give kind="stable"')
    return Symbolic(_by_rows(_integers(a, "argsort"), axis, _places_in_order), INT64)


def _median(a: Any, axis: Any = None) -> Any:
    a = _integers(a, "median")
    middle = _by_rows(a, axis, lambda row: in_order(row)[(len(row) - 1) // 2 : len(row) // 2 + 1])
    return a.with_terms(middle).mean(axis)


def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a, v = _integers(a, "searchsorted"), as_array(v)[..., None]
    if not certain(all_of(*map(le, a.terms[:-1], a.terms[1:]))):
        raise CannotFollowError("a search among values that may not be rising", "sort them first")
    return (a < v if side == "left" else a <= v).sum(-1)


ORDERING: dict[Any, Callable[..., Any]] = {
    np.argmax: _first(np.argmax, lambda a, b: lt(b, a), maximum),
    np.argmin: _first(np.argmin, lt, minimum),
    np.sort: _sort,
    np.argsort: _argsort,
    np.median: _median,
    np.searchsorted: _searchsorted,
    np.digitize: lambda x, bins, right=False: _searchsorted(bins, x, "left" if right else "right"),
}
