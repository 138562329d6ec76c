"""The MAC array's bench."""

from dataclasses import replace

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.block_operators import TileSums
from npu_dv.operators.draw import OperatorDraw, poison
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_models.compiler.packets import int8, reserved
from npu_models.numerics.arrays import INT8, INT32, Array
from npu_models.numerics.layout import Field, Lanes, Layout

LANE = (Field("bias", 32, signed=True), int8("weight"), Field("source_lane", 8))
USER = Layout(
    Field("lanes", 8),
    Field("rows", 8),
    int8("input_zero_point"),
    int8("weight_zero_point"),
    reserved(16),
)


class MacArrayBench(OperatorBench):
    name = "mac_array"
    takes = Layout(Lanes(2, int8("x"), *LANE), *USER.arguments)
    gives = Layout(Lanes(2, Field("result", 32, signed=True), Field("fault", 1)))

    @property
    def rows(self) -> int:
        return self.input.slots["x"].count // self.lanes

    def fields(self, operation: Operation) -> Fields:
        sums, (x,) = operation.operator, operation.inputs
        (pixels, terms, _), rows, slots = x.shape, self.rows, self.input.slots
        tiles = -(-pixels // rows)
        words = poison(slots["x"].field, (tiles * rows, terms, self.lanes))
        words[:pixels] = x
        fields = self.in_lanes(
            (tiles, *sums.weights.shape),
            weight=sums.weights,
            source_lane=sums.source_lanes,
            bias=sums.bias,
        )
        term = np.tile(np.arange(terms), tiles)
        fields["source_lane"], fields["bias"] = (
            fields["source_lane"] % self.lanes,
            fields["bias"].copy(),
        )
        # The bias of a dead lane is on the brink, so that its fault would show.
        fields["bias"][:, sums.bias.size :] = INT32[terms % 2]
        fields["bias"][term > 0] ^= 0x5A5A5A5A  # only a packet's first beat brings the bias
        fields["x"] = words.reshape(tiles, rows, terms, -1).swapaxes(1, 2).reshape(len(term), -1)
        fields["rows"] = np.minimum(rows, pixels - rows * np.arange(tiles)).repeat(terms)[:, None]
        fields["input_zero_point"] = sums.input_zero_point
        fields["weight_zero_point"] = sums.weight_zero_point
        return fields | {"last": term == terms - 1}

    def packet_ends(self, result: Array, beats: int) -> Array:
        rows = np.arange(1, beats + 1)
        return np.asarray((rows % self.rows == 0) | (rows == beats))

    def _sums(self, draw: OperatorDraw, pixels: int, terms: int, channels: int) -> Operation:
        convolution = np.arange(terms)[:, None] % self.lanes
        depthwise = np.arange(channels) // draw.integer(1, 3)
        anything = draw.integers(0, self.lanes - 1, (terms, channels))
        sums = TileSums(
            draw.int8(terms, channels),
            np.broadcast_to(draw.choice((convolution, depthwise, anything)), (terms, channels)),
            draw.integers(-(2**30), 2**30, channels) >> draw.integers(0, 24, channels),
            draw.zero_point(),
            draw.zero_point(),
        )
        return Operation(sums, (draw.int8(pixels, terms, self.lanes),))

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Convolution, depthwise and arbitrary choices of input byte, over several tiles."""
        for _ in range(draw.size(40, 10)):
            pixels = draw.integer(1, draw.size(5, 2) * self.rows)
            channels = draw.choice((self.lanes, draw.integer(1, self.lanes)))
            yield self._sums(draw, pixels, draw.integer(1, draw.size(100, 10)), channels)

    @test
    def ragged_tiles(self, draw: OperatorDraw) -> Operations:
        """Every count of live rows against every count of live lanes."""
        for rows in range(1, self.rows + 1):
            for channels in draw.size(range(1, self.lanes + 1), [draw.integer(1, self.lanes)]):
                yield self._sums(draw, rows, draw.integer(1, 4), channels)

    @test
    def short_sums(self, draw: OperatorDraw) -> Operations:
        """Sums that end before, just as and just after the last tile has drained."""
        rows = self.rows
        for terms in (1, 2, rows - 1, rows, rows + 1):
            yield self._sums(draw, draw.size(12, 3) * rows, terms, self.lanes)

    @test
    def extremes(self, draw: OperatorDraw) -> Operations:
        """The largest products of either sign, in sums long enough to carry far."""
        for input_zero_point in INT8:
            for weight_zero_point in INT8:
                terms = draw.size(600, 12)
                base = self._sums(draw, self.rows, terms, self.lanes)
                rails = np.array(INT8, np.int8)
                x = np.full(base.inputs[0].shape, ~input_zero_point, np.int8)
                x[draw.integers(0, 9, x.shape) == 0] = input_zero_point
                sums = replace(
                    base.operator,
                    weights=rails[draw.integers(0, 1, (terms, self.lanes))],
                    input_zero_point=input_zero_point,
                    weight_zero_point=weight_zero_point,
                )
                yield Operation(sums, (x,))

    @test
    def faults(self, draw: OperatorDraw) -> Operations:
        """Partial sums that reach the end of int32, pass it by one, or pass it and return."""
        self.require_faults()
        for _ in range(draw.size(40, 6)):
            base = self._sums(draw, self.rows, draw.integer(1, 6), draw.integer(1, self.lanes))
            sums, (x,) = base.operator, base.inputs
            row = x[draw.integer(0, len(x) - 1)].astype(np.int64)
            inputs = np.take_along_axis(row, sums.source_lanes, axis=1) - sums.input_zero_point
            partial = (inputs * (sums.weights.astype(np.int64) - sums.weight_zero_point)).cumsum(0)
            past = draw.integers(0, 1, sums.bias.size)
            top, bottom = INT32[1] - partial.max(0) + past, INT32[0] - partial.min(0) - past
            bias = np.where(draw.integers(0, 1, sums.bias.size), top, bottom).clip(*INT32)
            yield Operation(replace(sums, bias=bias), (x,))
