"""The form of a program for the lanes, and its run as a numpy model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from npu_models.numerics.arrays import Array
from npu_models.vector.values import Value, value

VALUES_AT_ONCE = 1 << 15  # so that every step of a program stays in the processor's cache


@dataclass(frozen=True)
class Kernel:
    """`term` maps the operands. With `step`, the terms are folded in index order, from `start`."""

    term: Callable[..., Value]
    # In float64, of operands with a leading axis of terms. None where there is nothing to round.
    ideal: Callable[..., Array] | None = None
    start: tuple[float, ...] = ()
    step: Callable[..., tuple[Value, ...]] | None = None  # of the state and a term
    finish: Callable[..., Value] = lambda first, *_: first  # of the state

    def __call__(self, operands: Sequence[Array]) -> Array:
        """On the bits of fp32 operands that broadcast to [term, ...], for the result's."""
        terms, *shape = np.broadcast_shapes(*(x.shape for x in operands))
        if self.step is None:
            flat = [np.broadcast_to(x[0], shape).ravel() for x in operands]
            starts = range(0, math.prod(shape), VALUES_AT_ONCE)
            parts = ([Value(x[n : n + VALUES_AT_ONCE]) for x in flat] for n in starts)
            return np.concatenate([known(self.term(*part)) for part in parts]).reshape(shape)
        state, share = tuple(map(value, self.start)), -(-VALUES_AT_ONCE // math.prod(shape))
        for first in range(0, terms, share):
            some = (Value(x[first : first + share] if len(x) > 1 else x) for x in operands)
            for term in known(self.term(*some)):
                state = self.step(*state, Value(term))
        return np.broadcast_to(known(self.finish(*state)), shape)


def known(result: Value) -> Array:
    assert result.bits is not None
    return result.bits
