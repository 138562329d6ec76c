"""Reading and writing by indices that are symbolic themselves."""

import itertools
import math
import operator
from typing import Any

import numpy as np

from npu_dv.kit.logic.terms import Term, all_of, between, eq, ite, lt, select, wrap
from npu_dv.kit.symbolic import partial
from npu_dv.kit.symbolic.aliases import entangle, written
from npu_dv.kit.symbolic.array import Form, Partial, Symbolic, lift, plain, varies
from npu_dv.kit.symbolic.casting import as_array
from npu_dv.kit.symbolic.dtypes import BOOL, each, is_float
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_dv.kit.symbolic.ways import require
from npu_models.numerics.arrays import Array, Shape


def place_in(index: Term, length: int) -> Term:
    """Counted from the start."""
    error = IndexError(f"an index is out of bounds for a length of {length}")
    require(between(index, -length, length - 1), error)
    if index.lo < 0 and length > 1 and length.bit_count() == 1:
        return wrap(index, length.bit_length() - 1)
    return ite(lt(index, 0), index + length, index)


def _parts(index: Any) -> list[Any]:
    """Each is plain, or a Symbolic that varies."""

    def part(x: Any) -> Any:
        if isinstance(x, slice):
            ends = (x.start, x.stop, x.step)
            return slice(*(n if n is None else operator.index(n) for n in ends))
        return lift(x) if varies(x) else plain(x)

    if isinstance(index, partial.Places):
        index = index.marks
    return [part(x) for x in (index if isinstance(index, tuple) else (index,))]


def _axes_taken(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    is_mask = not isinstance(part, slice | Symbolic) and np.asarray(part).dtype == BOOL
    return np.ndim(part) if is_mask else 1


def _located(shape: Shape, parts: list[Any]) -> tuple[Any, list[tuple[Array, int, int]]]:
    """Each element's place were the symbolic indices 0; and their terms, lengths and strides."""
    zeros = [np.zeros(n.shape, int)[()] if isinstance(n, Symbolic) else n for n in parts]
    starts = np.arange(math.prod(shape)).reshape(shape)[tuple(zeros)]
    axis, moving, spare = 0, [], len(shape) - sum(map(_axes_taken, parts))
    for at, part in enumerate(parts):
        if isinstance(part, Symbolic):
            if is_float(part.dtype) or (part.dtype == object and part.form is Form.ARRAY):
                raise IndexError("arrays used as indices must be of integer (or boolean) type")
            places = each(lambda term, length=shape[axis]: place_in(term, length), part.terms)
            along = places.reshape(-1, *(1,) * (len(shape) - axis - 1))
            spread = np.broadcast_to(along, (*shape[:axis], part.size, *shape[axis + 1 :]))
            own = np.arange(part.size).reshape(part.shape)[()]
            terms = spread[(*zeros[:at], own, *zeros[at + 1 :])]
            moving.append((terms, shape[axis], math.prod(shape[axis + 1 :])))
        axis += spare if part is Ellipsis else _axes_taken(part)
    return starts, moving


def _mask_among(parts: list[Any]) -> Symbolic | None:
    masks = [n for n in parts if isinstance(n, Symbolic) and n.dtype == BOOL]
    is_whole = all(n is Ellipsis or (isinstance(n, slice) and n == slice(None)) for n in parts[1:])
    if masks and not is_whole:
        raise CannotFollowError("a mask among other indices", "use np.where")
    return masks[0] if masks else None


def read(x: Symbolic, index: Any) -> Any:
    if x.form is Form.PYTHON:
        raise TypeError("a number is not subscriptable")
    if isinstance(index, partial.Chosen):
        return index.changed(x.__getitem__)
    parts = _parts(index)
    if not any(isinstance(part, Symbolic) for part in parts):
        return x.with_terms(x.terms[tuple(parts)])
    if (mask := _mask_among(parts)) is not None:
        return partial.Chosen.of(x, mask)
    (starts, moving), flat = _located(x.shape, parts), x.terms.ravel()

    def chosen(start: int, *places: Term) -> Term:
        _, length, stride = moving[-len(places)]
        if len(places) == 1:
            return select(places[0], flat[start : start + length * stride : stride].tolist())
        return select(places[0], [chosen(start + n * stride, *places[1:]) for n in range(length)])

    terms = each(chosen, starts, *(n[0] for n in moving))
    result = x.with_terms(terms if isinstance(starts, np.ndarray) else terms.item())
    if result.ndim and not any(n.ndim for n in parts if isinstance(n, Symbolic)):
        entangle(x, result)  # numpy gives a view
    return result


def write(x: Symbolic, index: Any, value: Any) -> None:
    if x.form is not Form.ARRAY:
        raise TypeError("a number does not support item assignment")
    parts = _parts(index)
    if (mask := _mask_among(parts)) is not None:
        x.terms[...] = partial.Chosen.of(x, mask).replaced(value).terms
    elif isinstance(value, Partial):
        lift(value)
    elif not any(isinstance(part, Symbolic) for part in parts):
        terms = as_array(value, x.dtype).terms
        is_one = isinstance(x.terms[tuple(parts)], Term)
        x.terms[tuple(parts)] = terms.item() if is_one else terms
    else:
        _scatter(x, parts, as_array(value, x.dtype).terms)
    written(x.terms)


def _scatter(x: Symbolic, parts: list[Any], values: Array) -> None:
    """Of two writes to one place, the later stays."""
    (starts, moving), flat = _located(x.shape, parts), x.terms.flatten()

    def put(start: int, value: Term, *places: Term) -> None:
        for numbers in itertools.product(*(range(length) for _, length, _ in moving)):
            at = start + sum(n * stride for n, (_, _, stride) in zip(numbers, moving, strict=True))
            flat[at] = ite(all_of(*map(eq, places, numbers)), value, flat[at])

    each(put, starts, np.broadcast_to(values, np.shape(starts)), *(n[0] for n in moving))
    x.terms[...] = flat.reshape(x.shape)
