"""The reduce block's bench."""

from enum import IntEnum
from typing import Any

import numpy as np

from npu_dv.kit.bench.tests import Skip, test
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_models import ArgMax, ReduceMax, ReduceMin, ReduceSum, Requant
from npu_models.compiler.packets import MOST_POOL_TAPS, int8, reserved, scale_fields
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.layout import Field, Lanes, Layout

USER = Layout(
    Field("lanes", 8),
    int8("zero_point"),
    Field("operation", 8),
    int8("input_zero_point"),
    *scale_fields(),
    reserved(24),
)
# The block reduces x[packet, beat, channel] over its beats.
BEATS = (-2,)
# All but a sum are sent with these settings, which they must ignore.
DECOY = ReduceSum(BEATS, Requant(np.array([0x35555555]), np.array([30]), -85), 77)


class Reduce(IntEnum):
    SUM = 0
    MAX = 1
    MIN = 2
    ARG_MAX_LOW = 3
    ARG_MAX_HIGH = 4


CODES = {"SUM": Reduce.SUM, "REDUCE_MAX": Reduce.MAX, "REDUCE_MIN": Reduce.MIN}


def _code(operator: Any) -> int:
    return (
        Reduce.ARG_MAX_LOW + operator.byte if isinstance(operator, ArgMax) else CODES[operator.name]
    )


class ReduceBench(OperatorBench):
    name = "reduce"
    takes = Layout(Lanes(2, int8("x")), *USER.arguments)

    def fields(self, operation: Operation) -> Fields:
        operator, (x,) = operation.operator, operation.inputs
        fields, beats = self.in_lanes(x.shape, x=x), x.shape[1]
        order = np.arange(len(fields["x"])).reshape(len(x), beats, -1).swapaxes(1, 2).ravel()
        total = operator if isinstance(operator, ReduceSum) else DECOY
        return {name: values[order] for name, values in fields.items()} | {
            "operation": _code(operator),
            "input_zero_point": total.input_zero_point,
            "zero_point": total.requant.zero_point,
            "multiplier": total.requant.multiplier,
            "shift": total.requant.shift,
            "last": np.arange(order.size) % beats == beats - 1,
        }

    def packet_ends(self, result: Array, beats: int) -> Array:
        return np.ones(beats, bool)

    def _performed(self, draw: OperatorDraw, operator: Any, x: Array) -> Operation:
        """The design's own choice of operations stands in for one that it lacks."""
        if not self.can("operation", _code(operator)):
            total = ReduceSum(BEATS, draw.requant(np.array([100.0 * x.shape[1]])))
            kinds = (total, ReduceMax(BEATS), ReduceMin(BEATS), ArgMax(BEATS, 0), ArgMax(BEATS, 1))
            if not (known := [each for each in kinds if self.can("operation", _code(each))]):
                raise Skip("the range of the design's `operation` has none of ours")
            operator = draw.choice(known)
        return Operation(operator, (x,))

    def _values(self, draw: OperatorDraw, packets: int, beats: int) -> Array:
        """Narrow around a level, so that extremes cover all of int8 and often come twice."""
        channels = draw.choice((self.lanes, draw.integer(1, 2 * self.lanes)))
        noise = draw.int8(packets, beats, channels) >> draw.integers(0, 6, channels)
        return np.asarray((noise + draw.int8(packets, 1, channels)).clip(*INT8).astype(np.int8))

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Each operation, on packets shorter and longer than the requantizer takes."""
        for _ in range(draw.size(60, 10)):
            x = self._values(draw, draw.size(6, 1), draw.integer(1, draw.choice((3, 20))))
            yield self._performed(draw, draw.reduction(x, BEATS), x)

    @test
    def scales(self, draw: OperatorDraw) -> Operations:
        """Adjacent multipliers between which a result changes, under sums of every size."""
        self.require("operation", Reduce.SUM, "sum")
        for _ in range(draw.size(40, 3)):
            x = self._values(draw, 1, draw.choice((1, 2, draw.integer(1, draw.size(300, 9)))))
            zero_point, lane = draw.zero_point(), draw.integer(0, x.shape[-1] - 1)
            total = int(x[0, :, lane].sum(dtype=int)) - zero_point * x.shape[1]
            for requant in draw.adjacent_requants(total):
                yield Operation(ReduceSum(BEATS, requant, zero_point), (x,))

    @test
    def long_packets(self, draw: OperatorDraw) -> Operations:
        """Up to the most beats: the largest sums, and maxima at places with any bits set."""
        longest = draw.size(MOST_POOL_TAPS, 40)
        for beats, zero_point in (
            (longest, draw.choice(INT8)),
            (longest // draw.integer(2, 40), 0),
        ):
            x = draw.int8(1, 1, self.lanes) - draw.integers(0, 2, (1, beats, self.lanes))
            x[..., 0] = ~zero_point
            x = x.clip(*INT8).astype(np.int8)
            total = int(x[0, :, -1].sum(dtype=int)) - zero_point * beats
            requant = draw.adjacent_requants(max(abs(total), 100 * beats))[0]
            yield self._performed(draw, ReduceSum(BEATS, requant, zero_point), x)
        low = longest if draw.once("a low byte of any place") else longest // 64 + 1
        for byte, beats in ((0, low), (1, draw.integer(longest // 2, longest))):
            x = draw.int8(1, beats, self.lanes) >> 1
            x[0, draw.integers(0, beats - 1, self.lanes), np.arange(self.lanes)] = 100
            yield self._performed(draw, ArgMax(BEATS, byte), x)

    @test
    def rails(self, draw: OperatorDraw) -> Operations:
        """Packets that are all one value, and sums far past either rail."""
        for _ in range(draw.size(6, 1)):
            x = draw.rng.choice([-128, -127, -1, 0, 126, 127], (2, 1, self.lanes)).repeat(3, axis=1)
            far = Requant(np.array([2**30]), np.array([draw.integer(1, 20)]), draw.choice(INT8))
            total = ReduceSum(BEATS, far, draw.choice(INT8))
            for operator in (ReduceMax(BEATS), ReduceMin(BEATS), ArgMax(BEATS), total):
                yield self._performed(draw, operator, x.astype(np.int8))

    @test
    def faults(self, draw: OperatorDraw) -> Operations:
        """A left shift that takes some lanes' sums out of int32."""
        self.require_faults()
        self.require("operation", Reduce.SUM, "sum")
        for _ in range(draw.size(30, 3)):
            requant = Requant(draw.integers(0, 200, 1), draw.integers(21, 30, 1))
            yield Operation(ReduceSum(BEATS, requant), (self._values(draw, 2, 3) >> 3,))
