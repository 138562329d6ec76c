"""The requantizer's bench."""

import itertools
from dataclasses import replace

import numpy as np

from npu_dv.kit.bench.bench import Bench, Operations, int8_results, test
from npu_dv.kit.bench.case import Operation
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.operators.adapter import Fields
from npu_dv.operators.block_operators import RequantAfterFault
from npu_dv.operators.draw import Draw
from npu_models import NpuConfig, Requant
from npu_models.compiler.packets import int8, reserved
from npu_models.numerics.arrays import INT8, INT32, SHIFTS, Array
from npu_models.numerics.layout import Field, Lanes, Layout

LANE = (
    Field("acc", 32, signed=True),
    Field("multiplier", 31),
    Field("fault", 1),
    Field("shift", 6, signed=True),
    reserved(2),
)
USER = Layout(
    Field("lanes", 8),
    int8("zero_point"),
    int8("act_min"),
    int8("act_max"),
    Field("single_round", 1),
    reserved(15),
)
EVERY_SHIFT = np.arange(SHIFTS[0], SHIFTS[1] + 1)


def giving(products: Array, multiplier: Array, shift: Array) -> Array:
    """The accumulators whose high products are nearest to `products`."""
    acc = np.rint(products * 2.0**31 / np.maximum(multiplier, 1) / 2.0 ** np.maximum(shift, 0))
    return np.asarray(acc.clip(*INT32).astype(np.int64))


class RequantBench(Bench):
    name = "requant"
    packets_matter = False

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_requant",
            parameters={"LANES": config.lanes, "MULTIPLIERS": config.requant_lanes},
            input=Stream("s_axis", Layout(Lanes(config.lanes, *LANE)), USER),
            output=int8_results(config.lanes),
        )

    def fields(self, operation: Operation) -> Fields:
        requant, (acc, *faults) = operation.operator, operation.inputs
        fields = self.in_lanes(
            acc.shape,
            acc=acc,
            multiplier=requant.multiplier,
            shift=requant.shift,
            fault=faults[0] if faults else 0,
        )
        lowest, highest = requant.activation
        settings = {"zero_point": requant.zero_point, "act_min": lowest, "act_max": highest}
        # A described design has its one rounding built in.
        single = requant.rounding == "single" and not self.adapter
        return fields | settings | {"single_round": int(single)}

    def _channels(self, draw: Draw) -> int:
        return draw.integer(1, 3 * self.lanes)

    @test
    def random(self, draw: Draw) -> Operations:
        """Accumulators of every size, under scales that keep most results off the rails."""
        for _ in range(draw.size(40, 10)):
            spread = 2.0 ** draw.rng.uniform(2, 30, self._channels(draw))
            acc = draw.rng.normal(0, spread, (draw.integer(1, draw.size(200, 6)), spread.size))
            yield Operation(draw.requant(spread), (acc.clip(*INT32).astype(np.int64),))

    @test
    def ties(self, draw: Draw) -> Operations:
        """Both roundings at exactly one half and one step to either side, in both signs."""
        for _ in range(draw.size(10, 3)):
            shape = (draw.size(60, 4), self._channels(draw))
            multiplier, right = (
                draw.integers(2**30, 2**31 - 1, shape[1]),
                draw.integers(1, 30, shape[1]),
            )
            reach = np.minimum(100, 2 ** (30 - right))
            halves = (2 * draw.rng.integers(-reach, reach, shape) + 1) << (right - 1)
            acc = giving(halves + draw.integers(-1, 1, shape), multiplier, -right)
            yield Operation(Requant(multiplier, -right, draw.integer(-20, 20)), (acc,))

            # The product of two odd numbers, times 2^30, is a tie in the first rounding.
            power = draw.integers(0, 27, shape[1])
            multiplier = (2 * draw.integers(0, 7, shape[1]) + 1) << power
            acc = ((2 * draw.integers(-8, 7, shape) + 1) << (30 - power)).clip(*INT32)
            shift = -draw.integers(0, 1, shape[1])
            yield Operation(Requant(multiplier, shift, draw.integer(-20, 20)), (acc,))

    @test
    def single_rounding(self, draw: Draw) -> Operations:
        """TOSA's other rounding, at the same ties, and beat by beat in turn with the usual one."""
        if self.adapter:  # a described design has one rounding, which the other tests check
            return
        for each in itertools.chain(self.ties(draw), self.extremes(draw)):
            yield replace(each, operator=replace(each.operator, rounding="single"))
            yield Operation(each.operator, (each.inputs[0][:1],))

    @test
    def shifts(self, draw: Draw) -> Operations:
        """Every shift in every lane, with a multiplier that leaves the result in sight."""
        for turn in range(draw.size(self.lanes, 2)):
            shift = np.roll(EVERY_SHIFT, turn)
            room = 2.0 ** (31 - np.maximum(shift, 0)) - 1
            largest = np.minimum(2.0**31 - 1, np.maximum(2.0**8, 2.0 ** (37 - shift)))
            multiplier = (largest * draw.rng.uniform(0.05, 1, shift.size)).astype(np.int64)
            reach = np.minimum(room, 120 * 2.0 ** (31 - shift) / multiplier)
            acc = np.rint(draw.rng.uniform(-reach, reach, (draw.size(30, 2), shift.size)))
            yield Operation(Requant(multiplier, shift), (acc.astype(np.int64),))

    @test
    def rails(self, draw: Draw) -> Operations:
        """Results on, beside and far past each bound, under extreme zero points."""
        for zero_point in (*INT8, 0, draw.zero_point()):
            single = draw.integer(*INT8)
            for activation in (
                INT8,
                (draw.integer(-127, 0), draw.integer(1, 126)),
                (single, single),
            ):
                shape = (draw.size(40, 3), self._channels(draw))
                bounds = np.array(activation)[draw.integers(0, 1, shape)]
                far = draw.signs(shape) << draw.integers(8, 30, shape)
                acc = (
                    bounds
                    - zero_point
                    + draw.integers(-2, 2, shape)
                    + far * draw.integers(0, 1, shape)
                )
                halving = np.array([2**30]), np.array([0])
                yield Operation(
                    Requant(*halving, zero_point, activation), ((2 * acc).clip(*INT32),)
                )

    @test
    def extremes(self, draw: Draw) -> Operations:
        """The ends of every operand's range, against each other."""
        ends = np.array([INT32[0], INT32[0] + 1, -(2**30), -1, 0, 1, 2**30, INT32[1] - 1, INT32[1]])
        multipliers, shifts = np.meshgrid([0, 1, 2**30, 2**31 - 1], [-31, -30, -24, -1, 0])
        acc = np.repeat(ends[:, None], shifts.size, axis=1)
        for zero_point in (*INT8, 0):
            yield Operation(Requant(multipliers.ravel(), shifts.ravel(), zero_point), (acc,))

    @test
    def faults(self, draw: Draw) -> Operations:
        """Left shifts that just fit int32 and just do not, and faults from the MAC array."""
        for _ in range(draw.size(6, 2)):
            shift = draw.rng.permutation(np.arange(1, 31))
            shape = (draw.size(20, 3), shift.size)
            edge = (draw.signs(shape) << (31 - shift)) + draw.integers(-2, 1, shape)
            stray = draw.signs(shape) << draw.integers(0, 30, shape)
            acc = np.where(draw.integers(0, 2, shape), edge, stray)
            requant = Requant(draw.integers(0, 127, shift.size), shift)
            yield Operation(requant, (acc,))
            flags = (draw.integers(0, 3, shape) == 0).astype(np.int8)
            after = RequantAfterFault(requant.multiplier, draw.integers(-3, 1, shift.size))
            yield Operation(after, (acc, flags))
