"""Rules by which a floating-point tensor may differ from the expected one.

Under each, an expected NaN is met by any NaN and by nothing else.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from npu_models.numerics import metrics
from npu_models.numerics.arrays import Array
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.floats import quietly


def bits_of(x: Array) -> Array:
    return x.view(f"u{x.itemsize}").astype(np.int64)


class Rule(ABC):
    @quietly
    def wrong(self, expected: Array, actual: Array) -> Array:
        """Which values break the rule. The two arrays have one shape and one type."""
        want, got = expected.astype(np.float64), actual.astype(np.float64)
        same = (bits_of(expected) == bits_of(actual)) | (np.isnan(want) & np.isnan(got))
        return ~(same | (~np.isnan(want) & ~np.isnan(got) & self._near(expected, actual)))

    @abstractmethod
    def _near(self, expected: Array, actual: Array) -> Array: ...

    def findings(self, expected: Array, actual: Array) -> str:
        return f"the largest difference is {metrics.max_abs_diff(expected, actual):.3g}"

    def __post_init__(self) -> None:
        for name, bound in vars(self).items():
            if (
                isinstance(bound, bool)
                or not isinstance(bound, int | float)
                or not 0 <= bound < 1e38
            ):
                raise ParameterError(f"{name} must be a finite number from 0 up, not {bound!r}")


@dataclass(frozen=True)
class Exact(Rule):
    """The same bits, so +0 is not -0."""

    def _near(self, expected: Array, actual: Array) -> Array:
        return np.zeros(expected.shape, bool)


@dataclass(frozen=True)
class Ulps(Rule):
    """The same sign, and bit patterns at most this far apart. A zero must be exact."""

    most: int

    def _near(self, expected: Array, actual: Array) -> Array:
        same_sign = np.signbit(expected.astype(float)) == np.signbit(actual.astype(float))
        apart = np.abs(bits_of(expected) - bits_of(actual))
        return same_sign & (apart <= self.most) & (expected.astype(float) != 0)


@dataclass(frozen=True)
class Tolerance(Rule):
    """Within either bound, reckoned in fp32. A zero or an infinity must be exact."""

    absolute: float = 0.0
    relative: float = 0.0

    def _near(self, expected: Array, actual: Array) -> Array:
        want = expected.astype(np.float32)
        difference = np.abs(want - actual.astype(np.float32))
        near = (difference <= self.absolute) | (difference <= self.relative * np.abs(want))
        return near & np.isfinite(want) & (want != 0)


@dataclass(frozen=True)
class Pearson(Rule):
    """A correlation cannot see an error of scale, so the largest difference is bounded too.

    Values that are not finite must be exact. If only the correlation fails, the value that
    differs most is the wrong one.
    """

    lowest: float
    largest_difference: float

    def _near(self, expected: Array, actual: Array) -> Array:
        want, got = expected.astype(np.float64), actual.astype(np.float64)
        finite = np.isfinite(want) & np.isfinite(got)
        differences = np.where(finite, np.abs(want - got), 0)
        near = finite & (differences <= self.largest_difference)
        if _correlation(expected, actual) < self.lowest:
            near &= differences < differences.max()
        return near

    def findings(self, expected: Array, actual: Array) -> str:
        census = metrics.census(expected, actual)
        return (
            f"Pearson is {_correlation(expected, actual):.7f}, "
            f"{super().findings(expected, actual)}; "
            f"not finite: {census.in_a} expected, {census.in_b} got"
        )


def _correlation(expected: Array, actual: Array) -> float:
    want, got = expected.astype(np.float64), actual.astype(np.float64)
    finite = np.isfinite(want) & np.isfinite(got)
    return metrics.pearson(want[finite], got[finite])
