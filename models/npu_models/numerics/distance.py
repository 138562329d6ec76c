"""How far results in some format are from the ideal."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from npu_models.numerics import metrics
from npu_models.numerics.arrays import Array
from npu_models.numerics.floats import quietly


@dataclass(frozen=True)
class Distance:
    """The first three are over the values that are finite on both sides."""

    largest_difference: float
    ulps: float
    pearson: float
    not_finite: int
    unmatched: int  # of those, how many are not the ideal's own infinity or NaN


@quietly
def ulp(ideal: Array, dtype: Any) -> Array:
    """The spacing of a format's numbers around each value."""
    limits = ml_dtypes.finfo(dtype)
    size = np.maximum(np.abs(ideal), float(limits.smallest_normal))
    return np.ldexp(1.0, np.frexp(size)[1] - 1 - limits.nmant)


@quietly
def distance(actual: Array, ideal: Array) -> Distance:
    got, nearest = actual.astype(np.float64), ideal.astype(actual.dtype).astype(np.float64)
    finite = np.isfinite(got) & np.isfinite(nearest)
    matched = (got == nearest) | (np.isnan(got) & np.isnan(nearest))
    errors = np.abs(got - ideal)[finite]
    return Distance(
        float(errors.max(initial=0)),
        float((errors / ulp(ideal[finite], actual.dtype)).max(initial=0)),
        metrics.pearson(got[finite], ideal[finite]),
        int(np.count_nonzero(~finite)),
        int(np.count_nonzero(~finite & ~matched)),
    )
