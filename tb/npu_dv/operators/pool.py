"""The pool block's bench."""

from dataclasses import replace
from typing import Any

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.operators.bench import OperatorBench
from npu_dv.operators.block_operators import PooledTaps
from npu_dv.operators.draw import OperatorDraw
from npu_dv.operators.operation import Fields, Operation, Operations
from npu_models import AveragePool, MaxPool, Window
from npu_models.compiler.packets import MOST_POOL_TAPS, int8, reserved
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.layout import Field, Lanes, Layout
from npu_models.reference.profile import LARGEST_DIMENSION

USER = Layout(
    Field("lanes", 8),
    int8("act_min"),
    int8("act_max"),
    Field("average", 1),
    Field("padding", 1),
    reserved(22),
)


class PoolBench(OperatorBench):
    name = "pool"
    takes = Layout(Lanes(2, int8("x")), *USER.arguments)

    def fields(self, operation: Operation) -> Fields:
        pool, x = operation.operator, operation.inputs[0]
        if isinstance(pool, PooledTaps):
            pool, taps = pool.pool(), x
            padding = np.broadcast_to(operation.inputs[1][..., :1], x.shape)
        else:
            taps = pool.window.taps(x, pool.kernel, INT8[1])  # padding that shows if it counts
            padding = pool.window.taps(np.zeros_like(x), pool.kernel, 1)
        count = taps.shape[-2]
        fields = self.in_lanes(taps.shape, x=taps)
        fields["padding"] = padding[..., :: self.lanes].reshape(-1, 1)
        # From [pixel, tap, block] to [pixel, block, tap]: a packet is one block's window.
        order = np.arange(len(fields["x"])).reshape(taps[..., 0, 0].size, count, -1).swapaxes(1, 2)
        fields = {name: values[order.ravel()] for name, values in fields.items()}
        lowest, highest = pool.activation
        settings = {"average": isinstance(pool, AveragePool), "act_min": lowest, "act_max": highest}
        return fields | settings | {"last": np.arange(order.size) % count == count - 1}

    def packet_ends(self, result: Array, beats: int) -> Array:
        return np.ones(beats, bool)

    @property
    def _kinds(self) -> list[Any]:
        return [
            kind for code, kind in enumerate((MaxPool, AveragePool)) if self.can("average", code)
        ]

    def _image(self, draw: OperatorDraw, height: int, width: int) -> Array:
        """Each channel has a level of its own, so that averages and maxima cover all of int8."""
        channels = draw.integer(1, 2 * self.lanes)
        noise = draw.int8(height, width, channels) >> draw.integers(0, 3, channels)
        return np.asarray((noise + draw.int8(channels)).clip(*INT8).astype(np.int8))

    @test
    def random(self, draw: OperatorDraw) -> Operations:
        """Both pools, with any kernel, stride and padding."""
        for _ in range(draw.size(30, 8)):
            x = self._image(draw, *draw.integers(1, draw.size(12, 3), 2))
            kernel, window = draw.window(x.shape, draw.size(5, 3))
            if not self.can("padding", 1):
                kernel, window = (
                    (min(kernel[0], len(x)), min(kernel[1], x.shape[1])),
                    Window(window.stride),
                )
            if self.design.profile == 1:
                window = replace(
                    window, stride=(min(window.stride[0], 2), min(window.stride[1], 2))
                )
            yield Operation(draw.choice(self._kinds)(kernel, window, draw.activation()), (x,))

    @test
    def ties(self, draw: OperatorDraw) -> Operations:
        """Averages at exactly one half and one step to either side, in both signs."""
        self.require("average", 1, "average")
        for taps in draw.size((*range(1, 18), 30, 49, 64, 100), (1, 2, 3, 4, 6)):
            x = draw.integers(-126, 125, (draw.size(8, 2), 1, self.lanes)).repeat(taps, axis=1)
            extra = taps // 2 + draw.integers(-1, 1, x[:, :1].shape)
            x += np.arange(taps)[:, None] < extra
            for rows in (
                x[:, None] if self.design.profile == 1 else [x]
            ):  # it has long windows only whole
                yield Operation(AveragePool((1, taps)), (rows.astype(np.int8),))

    @test
    def rails(self, draw: OperatorDraw) -> Operations:
        """Windows that are all one rail, under open, narrow and single-value bounds."""
        for kind in self._kinds:
            single = draw.integer(*INT8)
            for activation in (INT8, (-127, 126), (single, single), (-128, -128), (127, 127)):
                x = draw.rng.choice([-128, -127, -1, 0, 126, 127], (2, 1, self.lanes)).repeat(
                    3, axis=1
                )
                window = Window(padding=(0, 0, 1, 1)) if self.can("padding", 1) else Window()
                yield Operation(kind((1, 3), window, activation), (x.astype(np.int8),))

    @test
    def long_windows(self, draw: OperatorDraw) -> Operations:
        """Up to the most taps that the counter and the sum can hold."""
        for taps in draw.size(
            (255, 256, *(2 ** draw.rng.uniform(9, 15, 3)).astype(int), MOST_POOL_TAPS), (70,)
        ):
            taps = min(taps, LARGEST_DIMENSION) if self.design.profile == 1 else taps
            x = draw.int8(self.lanes) - draw.integers(0, 3, (1, taps, self.lanes))
            x[..., 0], x[..., -1] = draw.rng.permutation(INT8)
            yield Operation(self._kinds[-1]((1, taps)), (x.clip(*INT8).astype(np.int8),))

    @test
    def empty_windows(self, draw: OperatorDraw) -> Operations:
        """A window that is all padding gives a fault, and spoils none of its neighbours."""
        self.require_faults()
        self.require("padding", 1, "padding")
        for kind in self._kinds * draw.size(6, 1):
            window = Window(padding=(0, 0, 3, 2))
            yield Operation(kind((1, 2), window), (self._image(draw, 2, 2),))
