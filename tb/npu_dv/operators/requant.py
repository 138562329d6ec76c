"""The requantizer's bench."""

import itertools
from dataclasses import replace
from functools import cached_property

import numpy as np

from npu_dv.kit.bench.tests import Skip, test
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.block_operators import RequantAfterFault
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_dv.operators.scaling import Scaling
from npu_models import Requant
from npu_models.compiler.packets import int8, reserved
from npu_models.numerics.arrays import INT8
from npu_models.numerics.fixed_point import wide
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


class RequantBench(OperatorBench):
    name = "requant"
    takes = Layout(Lanes(2, *LANE), *USER.arguments)
    packets_matter = False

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

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling(self.limits, faults=self.reports_faults)

    def _channels(self, draw: OperatorDraw) -> int:
        return draw.integer(1, 3 * self.lanes)

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Accumulators of every size, under scales that keep most results off the rails."""
        scaling = self._scaling
        for _ in range(draw.size(40, 10)):
            spread = 2.0 ** draw.rng.uniform(2, max(2, scaling.acc_bits - 1), self._channels(draw))
            usual = draw.requant(spread)
            requant = scaling.requant(
                usual.multiplier * 2.0 ** (usual.shift - 31),
                scaling.zero_point(draw, usual.zero_point),
                usual.activation,
            )
            shape = (draw.integer(1, draw.size(200, 6)), spread.size)
            middle = np.clip(requant.zero_point, -60, 60) - requant.zero_point
            yield scaling.giving(
                requant, draw.rng.normal(middle, draw.rng.uniform(15, 50, spread.size), shape)
            )

    @test
    def ties(self, draw: OperatorDraw) -> Operations:
        """Each rounding at exactly one half and one step to either side, in both signs."""
        for _ in range(draw.size(10, 3)):
            shape = (draw.size(60, 4), self._channels(draw))
            yield self._scaling.shift_ties(draw, shape)
            yield self._scaling.product_ties(draw, shape, whole=False)
            yield self._scaling.product_ties(draw, (draw.size(20, 4), shape[1]), whole=True)

    @test
    def single_rounding(self, draw: OperatorDraw) -> Operations:
        """TOSA's other rounding, at the same ties, and beat by beat in turn with the usual one."""
        if self.adapter:
            raise Skip("the design has one rounding, which the other tests check")
        for each in itertools.chain(self.ties(draw), self.extremes(draw)):
            yield replace(each, operator=replace(each.operator, rounding="single"))
            yield Operation(each.operator, (each.inputs[0][:1],))

    @test
    def shifts(self, draw: OperatorDraw) -> Operations:
        """Every shift in every lane, with a multiplier that leaves the result in sight."""
        scaling = self._scaling
        for turn in range(draw.size(self.lanes, 2)):
            shift = np.roll(np.arange(scaling.shifts[0], scaling.shifts[1] + 1), turn)
            largest = np.minimum(scaling.multipliers[1], np.maximum(2.0**8, 2.0 ** (37 - shift)))
            multiplier = wide(largest * draw.rng.uniform(0.05, 1, shift.size)).clip(
                *scaling.multipliers
            )
            requant = Requant(multiplier, shift, scaling.zero_point(draw, 0))
            yield scaling.giving(
                requant, scaling.in_sight(draw, requant, (draw.size(30, 2), shift.size))
            )

    @test
    def rails(self, draw: OperatorDraw) -> Operations:
        """Results on, beside and far past each bound, under extreme zero points."""
        scaling = self._scaling
        for zero_point in (
            *scaling.zero_points,
            *(scaling.zero_point(draw, n) for n in (0, draw.zero_point())),
        ):
            single = draw.integer(*INT8)
            for activation in (
                INT8,
                (draw.integer(-127, 0), draw.integer(1, 126)),
                (single, single),
            ):
                shape = (draw.size(40, 3), self._channels(draw))
                requant = scaling.requant(np.array([0.5]), zero_point, activation)
                bounds = np.array(requant.activation)[draw.integers(0, 1, shape)]
                far = (draw.signs(shape) << draw.integers(8, 30, shape)) * draw.integers(
                    0, 1, shape
                )
                yield scaling.giving(
                    requant, bounds - zero_point + draw.integers(-2, 2, shape) + far
                )

    @test
    def extremes(self, draw: OperatorDraw) -> Operations:
        """The ends of every operand's range, against each other."""
        scaling = self._scaling
        (lowest, highest), top = scaling.accs, scaling.multipliers[1]
        ends = np.array(
            [lowest, lowest + 1, lowest // 2, -1, 0, 1, (highest + 1) // 2, highest - 1, highest]
        )
        multipliers, shifts = np.meshgrid(
            np.unique(np.clip([0, 1, (top + 1) // 2, top], *scaling.multipliers)),
            np.unique(np.clip([-31, -30, -24, -1, 0], *scaling.shifts)),
        )
        acc = np.repeat(ends[:, None], shifts.size, axis=1)
        for zero_point in dict.fromkeys((*scaling.zero_points, scaling.zero_point(draw, 0))):
            yield scaling.on(Requant(multipliers.ravel(), shifts.ravel(), zero_point), acc)

    @test
    def faults(self, draw: OperatorDraw) -> Operations:
        """Left shifts that just fit int32 and just do not, and faults from the MAC array."""
        self.require_faults()
        scaling, hands_in = self._scaling, self.can("fault", 1)
        if scaling.shifts[1] < 1 and not hands_in:
            raise Skip("the design has neither a left shift nor a `fault` input")
        for _ in range(draw.size(6, 2)):
            shift = draw.rng.permutation(np.arange(1, 31)).clip(*scaling.shifts)
            shape = (draw.size(20, 3), shift.size)
            edge = (draw.signs(shape) << (31 - shift.clip(1))) + draw.integers(-2, 1, shape)
            stray = draw.signs(shape) << draw.integers(0, 30, shape)
            multiplier = draw.integers(0, 127, shift.size).clip(*scaling.multipliers)
            plain = scaling.on(
                Requant(multiplier, shift), np.where(draw.integers(0, 2, shape), edge, stray)
            )
            yield plain
            if hands_in:
                flags = (draw.integers(0, 3, shape) == 0).astype(np.int8)
                after = RequantAfterFault(
                    multiplier, draw.integers(-3, 1, shift.size).clip(*scaling.shifts)
                )
                yield Operation(after, (*plain.inputs, flags))
