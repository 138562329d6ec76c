"""The pool block's bench."""

import numpy as np

from npu_dv.kit.bench.bench import Bench, Operations, int8_results, test
from npu_dv.kit.bench.case import Operation
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.stream import Stream
from npu_dv.operators.adapter import Fields
from npu_dv.operators.draw import Draw
from npu_models import AveragePool, MaxPool, NpuConfig, Window
from npu_models.compiler.packets import MOST_POOL_TAPS, int8, reserved
from npu_models.numerics.arrays import INT8, Array
from npu_models.numerics.layout import Field, Lanes, Layout

USER = Layout(
    Field("lanes", 8),
    int8("act_min"),
    int8("act_max"),
    Field("average", 1),
    Field("padding", 1),
    reserved(22),
)


class PoolBench(Bench):
    name = "pool"

    @classmethod
    def our_design(cls, config: NpuConfig) -> Design:
        return Design(
            top="npu_pool",
            parameters={"LANES": config.lanes},
            input=Stream("s_axis", Layout(Lanes(config.lanes, int8("x"))), USER),
            output=int8_results(config.lanes),
        )

    def fields(self, operation: Operation) -> Fields:
        pool, (x,) = operation.operator, operation.inputs
        taps = pool.window.taps(x, pool.kernel, INT8[1])  # padding that would show if it counted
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

    def _image(self, draw: Draw, height: int, width: int) -> Array:
        """Each channel has a level of its own, so that averages and maxima cover all of int8."""
        channels = draw.integer(1, 2 * self.lanes)
        noise = draw.int8(height, width, channels) >> draw.integers(0, 3, channels)
        return np.asarray((noise + draw.int8(channels)).clip(*INT8).astype(np.int8))

    @test
    def random(self, draw: Draw) -> Operations:
        """Both pools, with any kernel, stride and padding."""
        for _ in range(draw.size(30, 8)):
            x = self._image(draw, *draw.integers(1, draw.size(12, 3), 2))
            yield Operation(draw.pool(*draw.window(x.shape, draw.size(5, 3))), (x,))

    @test
    def ties(self, draw: Draw) -> Operations:
        """Averages at exactly one half and one step to either side, in both signs."""
        for taps in draw.size((*range(1, 18), 30, 49, 64, 100), (1, 2, 3, 4, 6)):
            x = draw.integers(-126, 125, (draw.size(8, 2), 1, self.lanes)).repeat(taps, axis=1)
            extra = taps // 2 + draw.integers(-1, 1, x[:, :1].shape)
            x += np.arange(taps)[:, None] < extra
            yield Operation(AveragePool((1, taps)), (x.astype(np.int8),))

    @test
    def rails(self, draw: Draw) -> Operations:
        """Windows that are all one rail, under open, narrow and single-value bounds."""
        for kind in (MaxPool, AveragePool):
            single = draw.integer(*INT8)
            for activation in (INT8, (-127, 126), (single, single), (-128, -128), (127, 127)):
                x = draw.rng.choice([-128, -127, -1, 0, 126, 127], (2, 1, self.lanes)).repeat(
                    3, axis=1
                )
                window = Window(padding=(0, 0, 1, 1))
                yield Operation(kind((1, 3), window, activation), (x.astype(np.int8),))

    @test
    def long_windows(self, draw: Draw) -> Operations:
        """Up to the most taps that the counter and the sum can hold."""
        for taps in draw.size(
            (255, 256, *(2 ** draw.rng.uniform(9, 15, 3)).astype(int), MOST_POOL_TAPS), (70,)
        ):
            x = draw.int8(self.lanes) - draw.integers(0, 3, (1, taps, self.lanes))
            x[..., 0], x[..., -1] = draw.rng.permutation(INT8)
            yield Operation(AveragePool((1, taps)), (x.clip(*INT8).astype(np.int8),))

    @test
    def empty_windows(self, draw: Draw) -> Operations:
        """A window that is all padding gives a fault, and spoils none of its neighbours."""
        for kind in (MaxPool, AveragePool) * draw.size(6, 1):
            window = Window(padding=(0, 0, 3, 2))
            yield Operation(kind((1, 2), window), (self._image(draw, 2, 2),))
