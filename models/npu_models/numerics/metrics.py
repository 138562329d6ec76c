"""How far two arrays are apart. Pearson sees no error of scale, so never use it alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import quietly

UNDEFINED_PEARSON = -2.0


@dataclass(frozen=True)
class Census:
    """Of the values that are not finite."""

    in_a: int
    in_b: int
    total: int
    first: int | None


def _flat(x: ArrayLike) -> Array:
    return np.asarray(x, np.float64).ravel()


def pearson(a: ArrayLike, b: ArrayLike) -> float:
    if not np.size(a) or census(a, b).total:
        return UNDEFINED_PEARSON
    alpha, beta = (x - x.mean() for x in (_flat(a), _flat(b)))
    spreads = alpha @ alpha, beta @ beta
    if not all(spreads):
        return float(not any(spreads))
    return float(alpha @ beta / np.sqrt(spreads[0] * spreads[1]))


@quietly
def max_abs_diff(a: ArrayLike, b: ArrayLike) -> float:
    """It skips a difference that is NaN, so read it beside the census."""
    return float(np.fmax.reduce(np.abs(_flat(a) - _flat(b)), initial=0))


def census(a: ArrayLike, b: ArrayLike) -> Census:
    in_a, in_b = (~np.isfinite(_flat(x)) for x in (a, b))
    counts, places = (int(in_a.sum()), int(in_b.sum())), np.flatnonzero(in_a | in_b)
    return Census(*counts, sum(counts), int(places[0]) if places.size else None)
