"""How a value of each of numpy's types stands as a term. A float's is its bit pattern."""

from typing import Any, TypeAlias

import numpy as np

from npu_dv.kit.logic.terms import Term, between, constant, truth, wrap
from npu_dv.kit.symbolic.refusal import CannotFollowError
from npu_models.numerics.arrays import Array

DType: TypeAlias = np.dtype[Any]
BOOL, INT64, FLOAT64, OBJECT = map(np.dtype, (bool, np.int64, np.float64, object))


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or "float" in dtype.name


def known(dtype: Any) -> DType:
    found: DType = np.dtype(dtype)
    if not (found.kind in "biuO" or is_float(found)) or found.itemsize > 8 or not found.isnative:
        raise CannotFollowError(f"values of type {found}", "use integers, booleans or floats")
    return found


def limits(dtype: DType) -> tuple[int, int] | None:
    """Of its terms. Python's integers have none."""
    if dtype.kind in "bO":
        return (0, 1) if dtype.kind == "b" else None
    lowest = -(1 << 8 * dtype.itemsize - 1) if dtype.kind == "i" else 0
    return lowest, lowest + (1 << 8 * dtype.itemsize) - 1


def fits(term: Term, dtype: DType) -> Term:
    return between(term, *(limits(dtype) or (term.lo, term.hi)))


def wrapped(term: Term, dtype: DType) -> Term:
    if dtype.kind in "bO":
        return truth(term) if dtype.kind == "b" else term
    return wrap(term, 8 * dtype.itemsize, dtype.kind == "i")


def each(function: Any, *terms: Any) -> Array:
    """Element by element, with broadcasting."""
    arrays = np.broadcast_arrays(*(np.asarray(n, object) for n in terms))
    result = np.empty(arrays[0].size, object)
    result[:] = list(map(function, *(array.flat for array in arrays)))
    return result.reshape(arrays[0].shape)


def numbers_of(array: Array) -> Array:
    """The numbers that its terms are."""
    return array.view(f"u{array.dtype.itemsize}") if is_float(array.dtype) else array


def terms_of(array: Array) -> Array:
    return each(constant, numbers_of(array))


def array_of(numbers: Any, dtype: DType) -> Array:
    """The inverse of `numbers_of`."""
    array = numbers if isinstance(numbers, np.ndarray) else np.array(numbers, object)
    return (
        array.astype(f"u{dtype.itemsize}").view(dtype) if is_float(dtype) else array.astype(dtype)
    )
