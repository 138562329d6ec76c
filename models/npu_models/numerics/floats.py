"""Number formats, as what storing and loading do to a float32."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike

from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError

f32 = np.float32
# Infinities and NaN are results like any other.
quietly = np.errstate(all="ignore")


def single(x: ArrayLike) -> Array:
    return np.asarray(x, f32)


def chop(x: ArrayLike, bits: int) -> Array:
    """Clears the lowest bits of the pattern."""
    return np.asarray(single(x).view(np.uint32) >> bits << bits).view(f32)


def away(x: ArrayLike, bits: int) -> Array:
    """To the nearest value that has those bits clear, ties away from zero."""
    raised = np.asarray(single(x).view(np.uint32) + np.uint32(1 << bits - 1)).view(f32)
    return np.where(np.isfinite(x), chop(raised, bits), single(x))


@quietly
def to_bf16(x: ArrayLike) -> Array:
    """To nearest, ties to even."""
    return single(x).astype(ml_dtypes.bfloat16).astype(f32)


@quietly
def exp(x: Array) -> Array:
    return single(np.exp(np.asarray(x, np.float64)))


def in_order_sum(x: Array) -> Array:
    """Along the last axis, from +0, rounding after each term; np.sum would add pairwise."""
    return np.cumsum(x, axis=-1)[..., -1:] + x.dtype.type(0)


@dataclass(frozen=True)
class Format:
    store: Callable[[ArrayLike], Array] = single
    load: Callable[[ArrayLike], Array] = single

    def round_trip(self, x: ArrayLike) -> Array:
        return self.load(self.store(x))


EXACT = Format()
FORMATS = {
    "bf16": Format(store=to_bf16),
    "tf32": Format(load=partial(chop, bits=13)),
    "exact": EXACT,
}


def require_one_of(what: str, name: str, known: tuple[str, ...]) -> str:
    if name not in known:
        raise ParameterError(f"{what} is one of {', '.join(known)}, not {name!r}")
    return name


def format_named(name: str) -> Format:
    return FORMATS[require_one_of("a format", name, tuple(FORMATS))]
