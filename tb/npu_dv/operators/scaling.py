"""Scales and accumulators within a requantizer's limits that give chosen results."""

import numpy as np

from npu_dv.kit.bench.draw import Draw
from npu_dv.operators.limits import Limits, nearest_activation, nearest_scale
from npu_dv.operators.operation import Operation
from npu_models import Requant
from npu_models.numerics.arrays import INT8, SHIFTS, Array, Shape
from npu_models.numerics.fixed_point import wide


class Scaling:
    def __init__(self, limits: Limits, *, faults: bool) -> None:
        self._limits, self._faults = limits, faults
        self.accs, self.multipliers, self.zero_points = map(
            limits, ("acc", "multiplier", "zero_point")
        )
        lowest, highest = limits("shift")
        self.shifts = max(lowest, SHIFTS[0]), min(highest, SHIFTS[1])
        self.acc_bits = max(-self.accs[0] - 1, self.accs[1], 1).bit_length()

    def zero_point(self, draw: Draw, wanted: int) -> int:
        lowest, highest = self.zero_points
        return wanted if lowest <= wanted <= highest else draw.integer(lowest, highest)

    def requant(self, reals: Array, zero_point: int, activation: tuple[int, int] = INT8) -> Requant:
        bounds = nearest_activation(activation, self._limits)
        return Requant(*nearest_scale(reals, self.multipliers, self.shifts), zero_point, bounds)

    def _room(self, requant: Requant) -> tuple[Array, Array]:
        """The accumulators that the design takes, and whose left shift stays in int32."""
        room = 1 << 31 - np.maximum(requant.shift, 0)
        return np.clip(-room, *self.accs), np.clip(room - 1, *self.accs)

    def on(self, requant: Requant, acc: Array) -> Operation:
        return Operation(
            requant, (wide(acc.clip(*(self.accs if self._faults else self._room(requant)))),)
        )

    def giving(self, requant: Requant, scaled: Array) -> Operation:
        """With the accumulators that come nearest to these values, before the zero point."""
        return self.on(requant, np.rint(scaled / _real(requant)).clip(*self._room(requant)))

    def in_sight(self, draw: Draw, requant: Requant, shape: Shape) -> Array:
        """Scaled values that some accumulator gives, and that are off the rails if any is."""
        lowest, highest = (end * _real(requant) for end in self._room(requant))
        least, most = (
            np.clip(bound - requant.zero_point, lowest, highest) for bound in (-120, 120)
        )
        return draw.rng.uniform(least, most, shape)

    def shift_ties(self, draw: Draw, shape: Shape) -> Operation:
        """The high product is halfway between two multiples of the right shift's step."""
        top, channels = self.multipliers[1], shape[1]
        multiplier = draw.integers(max(self.multipliers[0], (top + 1) // 2), top, channels)
        product_bits = self.acc_bits + top.bit_length() - 31
        shift = (-draw.integers(1, max(1, product_bits - 1), channels)).clip(*self.shifts)
        requant = Requant(multiplier, shift, self.zero_point(draw, draw.integer(-20, 20)))
        halves = np.floor(self.in_sight(draw, requant, shape)) + 0.5
        return self.giving(
            requant, halves + draw.integers(-1, 1, shape) * 2.0 ** np.minimum(shift, 0)
        )

    def product_ties(self, draw: Draw, shape: Shape, *, whole: bool) -> Operation:
        """The product's low bits are exactly a half: those of the first rounding, or else all."""
        (fewest, most), channels = self.multipliers, shape[1]
        # Two odd numbers, each with enough zeros below it. So neither may have many other bits.
        least_zeros, most_zeros = max(0, fewest.bit_length() - 4), max(0, most.bit_length() - 1)
        if whole:
            dropped = draw.integers(
                least_zeros + 1, most_zeros + max(1, self.acc_bits - 3), channels
            )
            shift = (31 - dropped).clip(*self.shifts)
        else:
            shift = (-draw.integers(0, 1, channels)).clip(*self.shifts)
        dropped = 31 - (shift if whole else np.maximum(shift, 0))
        lowest = (dropped - self.acc_bits + 3).clip(least_zeros, max(least_zeros, most_zeros))
        zeros = draw.rng.integers(
            lowest, np.maximum(lowest, np.minimum(dropped - 1, most_zeros)) + 1
        )
        steps = (2 * draw.integers(0, 7, channels) + 1).clip(-(-fewest >> zeros), most >> zeros)
        multiplier = (steps << zeros).clip(fewest, most)
        zeros = np.frexp(multiplier & -multiplier)[1] - 1
        unit = 1 << (dropped - 1 - zeros).clip(0, 31)
        requant = Requant(multiplier, shift, self.zero_point(draw, draw.integer(-20, 20)))
        odd = wide(self.in_sight(draw, requant, shape) / _real(requant) / unit) | 1
        beside = draw.integers(-1, 1, shape) * draw.integers(0, 1, shape)
        return self.on(requant, (odd * unit + beside).clip(*self._room(requant)))


def _real(requant: Requant) -> Array:
    return np.maximum(requant.multiplier, 1) * 2.0 ** (requant.shift - 31)
