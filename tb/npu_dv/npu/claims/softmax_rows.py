"""Rows of logits that give a chosen exponential and sum, and in which an error shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from npu_dv.npu.claims.softmax_walk import WHOLE
from npu_dv.operators.operation import Operation
from npu_models import Softmax
from npu_models.compiler.packets import LONGEST_SOFTMAX
from npu_models.numerics.arrays import INT8, INT32, Array
from npu_models.numerics.fixed_point import wide
from npu_models.reference import softmax as reference

LARGEST = INT32[1]  # the maximum's exponential
FLAT_TOTAL = 2**28  # from here on, every result is the lowest
_SHIFT = 23  # 248 distances then count, each at most 1/8 below the last
_SEARCHED_WHOLES, _MOST_SEARCHED = 6, 12
_HALF_STEPS = 2 * np.arange(256) + 1


def term_of(exponential: ArrayLike) -> Array:
    return reference.row_sum(wide(exponential)[..., None])[..., 0]


def arguments_for(exponential: ArrayLike) -> Array:
    """The least whose exponentials are no smaller. Near 0, only one value in 32 is reached."""
    wanted = wide(exponential)
    low, high = np.full_like(wanted, INT32[0]), np.zeros_like(wanted)
    while (high - low > 1).any():
        enough = reference.exp(middle := (low + high) >> 1) >= wanted
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


@dataclass(frozen=True)
class Logit:
    """One logit, and what the others of its row must share with it."""

    multiplier: int
    shift: int
    distance: int
    maximum: int = INT8[1]

    @classmethod
    def with_argument(cls, argument: int, shift: int = _SHIFT) -> "Logit | None":
        distance = (-argument >> shift) + 1
        multiplier = ((-argument << 32 - shift) // distance + 1) // 2
        if not argument:
            distance, multiplier = 0, LARGEST
        if distance > 255 or multiplier > LARGEST:
            return None
        reached, counts = reference.scaled_distance(distance, multiplier, shift)
        return cls(multiplier, shift, distance) if counts and reached == argument else None

    @cached_property
    def exponentials(self) -> Array:
        """By distance."""
        distances = np.arange(self.maximum - INT8[0] + 1)
        return reference.exponentials(distances, self.multiplier, self.shift)

    @cached_property
    def _distances(self) -> dict[int, int]:
        """By their terms, the largest first."""
        terms = term_of(self.exponentials).tolist()
        return {term: terms.index(term) for term in sorted(terms, reverse=True) if term}

    @cached_property
    def _reached(self) -> list[int]:
        """Bit n of item k says whether k logits or fewer sum to n."""
        layers, mask = [1], (1 << _SEARCHED_WHOLES * WHOLE) - 1
        for _ in range(_MOST_SEARCHED):
            layers.append(layers[-1])
            for term in self._distances:
                layers[-1] |= layers[-2] << term & mask
        return layers

    def distances_that_sum_to(self, amount: int) -> list[int] | None:
        chosen, rest = [], amount
        for term, distance in self._distances.items():
            count, rest = divmod(rest, term)
            chosen += [distance] * min(count, LONGEST_SOFTMAX + 1)
        if amount >= 0 and not rest and len(chosen) <= LONGEST_SOFTMAX:
            return chosen
        # Taking the largest first fails where the row has no small terms.
        wholes = max(0, amount // WHOLE - _SEARCHED_WHOLES + 1)
        chosen, rest = [0] * wholes, amount - wholes * WHOLE
        if amount < 0 or not self._reached[-1] >> rest & 1:
            return None
        for layer in reversed(self._reached[:-1]):
            if not layer >> rest & 1:
                term = next(n for n in self._distances if n <= rest and layer >> rest - n & 1)
                chosen, rest = [*chosen, self._distances[term]], rest - term
        return chosen

    def row(self, total: int, before: int = 0) -> list[int] | None:
        """Distances with this sum. The terms of those before this logit sum to `before`."""
        rest = total - before - int(term_of(self.exponentials[self.distance]))
        if (head := self.distances_that_sum_to(before)) is None:
            return None
        peak = [0] * (0 not in (*head, self.distance))
        if (tail := self.distances_that_sum_to(rest - WHOLE * len(peak))) is None:
            return None
        row = [*head, self.distance, *peak, *tail]
        return row if len(row) <= LONGEST_SOFTMAX else None

    def operation(self, distances: Sequence[int]) -> Operation:
        logits = (self.maximum - np.array([distances])).astype(np.int8)
        return Operation(Softmax(self.multiplier, self.shift), (logits,))

    def rows_showing(self, wrong: int, sum_error: int, before: int = 0) -> Iterator[list[int]]:
        """If its exponential is taken to be `wrong`, and the sum is off by this much."""
        right = int(self.exponentials[self.distance])
        least = before + int(term_of(right))
        # A result changes where the exponential is an odd number of 512ths of the sum.
        edges = np.array([[right], [wrong], [LARGEST]]) // (8 * _HALF_STEPS)
        totals = np.unique(edges[..., None] + np.arange(-2, 3))
        totals = wide([least, least + WHOLE, *totals[totals >= least], 2**31 - WHOLE, 2**31])
        totals = totals[totals >= WHOLE]
        differs = _results(right, totals) != _results(wrong, totals + sum_error)
        for total in totals[differs.any(axis=0)].tolist():
            if (row := self.row(total, before)) is not None:
                yield row


def _results(exponential: int, totals: Array) -> Array:
    """Of that logit, of the maximum, and the fault."""
    _, results = reference.probabilities(wide([[exponential], [LARGEST]]), np.maximum(totals, 1))
    return np.vstack([results, reference.overflows(totals)])


def arguments_at_edges(total: int) -> Array:
    """Those next to which a result changes, in a row with this sum."""
    edges = (8 * total * _HALF_STEPS)[:, None] + np.arange(-12, 13)
    return wide([0, *np.unique(arguments_for(edges[edges <= LARGEST]))[::-1]])


def fits(argument: ArrayLike, total: ArrayLike) -> Array:
    """Whether the sum has room for that logit, and for the maximum."""
    return wide(total) >= term_of(reference.exp(argument)) + WHOLE * (wide(argument) != 0)
