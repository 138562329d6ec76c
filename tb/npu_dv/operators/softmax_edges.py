"""Finds softmax rows whose 8-bit results hang on the lowest bits of the 31-bit arithmetic."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Operation
from npu_models import Softmax
from npu_models.numerics.arrays import INT32, Array
from npu_models.numerics.fixed_point import rshift
from npu_models.reference.softmax import exponentials, probabilities


class Edges:
    """Rows of maxima and two lower logits, each at the multiplier where a result changes."""

    def __init__(
        self,
        draw: OperatorDraw,
        count: int,
        farthest: float,
        most_copies: int,
        most_maxima: int = 1,
    ) -> None:
        """`farthest` is how far below the maximum, as a real number, the lowest logit may lie."""
        self._draw, self._shift = draw, draw.integers(18, 23, count)
        self._distances = np.sort(draw.integers(1, 255, (2, count)), axis=0)
        # Many copies of a far logit let its exponential show through the sum.
        many = np.rint(most_copies ** draw.rng.random(count)).astype(np.int64)
        self._copies = np.stack([np.ones_like(many), many])
        self._maxima = np.maximum(
            1, draw.integers(1, most_maxima, count) >> draw.integers(0, 3, count)
        )
        reach = draw.rng.uniform(0.02, farthest, count) * 2.0 ** (57 - self._shift)
        high = np.minimum(reach / self._distances[1], INT32[1]).astype(np.int64)
        low = high - high // 4
        at_low = self._results(self._exponentials(low))
        while (high - low > 1).any():
            middle = (low + high) // 2
            same = (self._results(self._exponentials(middle)) == at_low).all(axis=0)
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        self._multipliers = np.stack([low, high])

    def _exponentials(self, multiplier: Array) -> Array:
        return exponentials(self._distances, multiplier, self._shift)

    def _results(self, lower: Array, nudge: int = 0) -> Array:
        total = nudge + self._maxima * 2**19 + (self._copies * rshift(lower, 12)).sum(axis=0)
        return probabilities(np.vstack([np.full_like(total, INT32[1]), lower]), total)[1]

    def both_sides(self) -> Iterator[Operation]:
        for row, side in np.ndindex(self._multipliers.T.shape):
            yield self._operation(side, row)

    def sharpest(self) -> Iterator[Operation]:
        """Those whose result an exponential that is one step off would change."""
        for side, step in enumerate((-1, 1)):
            lower = self._exponentials(self._multipliers[side])
            changes = (self._results(lower + step) != self._results(lower)).any(axis=0)
            yield from (self._operation(side, row) for row in np.flatnonzero(changes).tolist())

    def hanging_on_the_sum(self) -> Iterator[Operation]:
        """Those whose result a sum that is one too small would change."""
        for side, multiplier in enumerate(self._multipliers):
            lower = self._exponentials(multiplier)
            changes = (self._results(lower, -1) != self._results(lower)).any(axis=0)
            yield from (self._operation(side, row) for row in np.flatnonzero(changes).tolist())

    def _operation(self, side: int, row: int) -> Operation:
        top = self._draw.integer(self._distances[1, row] - 128, 127)
        logits = [
            *[top] * self._maxima[row],
            *np.repeat(top - self._distances[:, row], self._copies[:, row]),
        ]
        softmax = Softmax(self._multipliers[side, row], self._shift[row])
        return Operation(softmax, (self._draw.rng.permutation(logits).astype(np.int8)[None],))


def all_but_equal(draw: OperatorDraw, shift: int) -> Iterator[Operation]:
    """Rows in which the smallest differences show.

    512 equal logits give the lowest result, and all go up a step once one term is any smaller.
    """
    distance = draw.integer(max(1, 200 >> shift), 255)

    def is_smaller(multiplier: int) -> bool:
        return bool(rshift(exponentials(distance, multiplier, shift), 12) < 2**19)

    edge = bisect_left(range(INT32[1]), True, key=is_smaller)
    row = np.full((1, 512), 127, np.int8)
    row[0, draw.integer(0, 511)] = 127 - distance
    for multiplier in (edge - 1, edge):
        yield Operation(Softmax(multiplier, shift), (row,))
