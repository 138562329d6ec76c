"""The top bench's tests of each operator."""

import itertools

import numpy as np

from npu_dv.kit.bench.tests import test
from npu_dv.npu.blocks.eltwise import EltwiseBlock
from npu_dv.npu.top.bins import WINDOWED
from npu_dv.npu.top.ports import TopPorts, run_alone, run_network
from npu_dv.operators.draw import BINARIES, OperatorDraw
from npu_dv.operators.networks import MOVEMENTS, Network
from npu_dv.operators.operation import Operations
from npu_dv.operators.softmax_edges import Edges
from npu_models import (
    Add,
    ArgMax,
    AveragePool,
    Conv2D,
    MaxPool,
    Requant,
    Reshape,
    Window,
)
from npu_models.reference.elementwise import Binary


class OperatorTests(TopPorts):
    @test
    def convolution(self, draw: OperatorDraw) -> Operations:
        """Any kernel, stride, dilation, padding and zero points."""
        return self._layers(draw, "conv", 25)

    @test
    def depthwise(self, draw: OperatorDraw) -> Operations:
        """The same, with depth multipliers."""
        return self._layers(draw, "depthwise", 25)

    @test
    def pooling(self, draw: OperatorDraw) -> Operations:
        """Both pools, over windows and over the whole image."""
        yield from self._layers(draw, "pool", 15)
        for kind in (MaxPool, AveragePool):
            x = self._image(draw)
            yield run_alone(kind(x.shape[:2]), x)

    @test
    def geometry(self, draw: OperatorDraw) -> Operations:
        """Kernel against stride against padding, for each operator that has a window."""
        choices = ([code.name for code in WINDOWED], (1, 2, 3, 4), (1, 2, 3), ("bare", "padded"))
        for _ in range(draw.size(25, 5)):
            name, width, stride, padded = draw.aimed("window", choices)
            x = draw.int8(draw.integer(1, 4), draw.integer(4, draw.size(12, 5)), draw.integer(1, 9))
            (height, _), rows = draw.window(x.shape, 3)
            left = draw.integer(1, int(width) - 1) if padded == "padded" and width != "1" else 0
            padding = (*rows.padding[:2], left, draw.integer(0, int(width) - 1))
            window = Window((rows.stride[0], int(stride)), padding)
            network = Network(draw, x)
            network.grow(name.lower(), self.config.lanes + 2, ((height, int(width)), window))
            yield run_network(network)

    @test
    def fully_connected(self, draw: OperatorDraw) -> Operations:
        """One row, many rows, and rows that must first be regrouped."""
        for _ in range(draw.size(6, 2)):
            x = self._image(draw, 5)
            for rows in (None, (1,), (x.shape[0],)):
                yield run_alone(
                    draw.fully_connected(x, draw.integer(1, self._widest(draw)), rows), x
                )

    @test
    def reshape(self, draw: OperatorDraw) -> Operations:
        """Reshapes that copy, and one that folds into the layer after it."""
        yield from self._layers(draw, "reshape", 10)
        network = Network(draw, self._image(draw, 5))
        network.add(Reshape((1, network.x.size)))
        network.add(draw.fully_connected(network.x, 5))
        yield run_network(network)

    @test
    def elementwise(self, draw: OperatorDraw) -> Operations:
        """Each operator of two operands, with either or both broadcast, and lookups."""
        kinds: tuple[type[Binary], ...] = (Add, *BINARIES)
        for kind in kinds * draw.size(3, 1):
            shape = (draw.integer(1, 2), *self._image(draw, 4).shape)
            shapes = (draw.choice((shape, draw.broadcasting(shape))) for _ in "ab")
            yield run_alone(draw.binary(kind), *(draw.int8(*each) for each in shapes))
        # One value for all channels, which the copy engine must spread over a word
        yield run_alone(draw.add(), draw.int8(2, self.config.lanes), draw.int8(2, 1))
        yield from self._layers(draw, "lookup", 3)

    @test
    def reductions(self, draw: OperatorDraw) -> Operations:
        """Over any axes, and places that need both bytes."""
        yield from self._layers(draw, "reduce", 25)
        x = draw.int8(draw.integer(257, draw.size(1500, 270)), 3) >> 1
        x[draw.integers(0, len(x) - 1, 3), np.arange(3)] = 100
        for byte in (0, 1):
            yield run_alone(ArgMax((-2,), byte), x)

    @test
    def movement(self, draw: OperatorDraw) -> Operations:
        """Each way of moving values, at every rank and at any place within a word."""
        for kind in MOVEMENTS * draw.size(6, 1):
            rank = draw.integer(0, draw.size(5, 2))
            shape = draw.integers(1, 6 if rank < 3 else 3, rank).tolist()
            network = Network(draw, draw.int8(*shape, draw.integer(1, self._widest(draw))))
            network.move(kind)
            yield run_network(network)

    @test
    def batches(self, draw: OperatorDraw) -> Operations:
        """Matrix products of computed operands, and windows over several images."""
        for kind in ("matmul",) * draw.size(10, 2) + ("conv", "depthwise", "pool"):
            x = self._image(draw, 12)[: draw.integer(1, 3)]
            network = Network(draw, draw.int8(draw.integer(1, 3), *x.shape))
            network.grow(kind, self._widest(draw))
            yield run_network(network)

    @test
    def last_bits(self, draw: OperatorDraw) -> Operations:
        """Results on the edge of a rounding, so that each bit of each scale must arrive."""
        for pixels in (1, 1, 2, 2 * self.config.rows):
            # With few pixels the groups follow so closely that their constants queue.
            channels = draw.size(12, 2) * self.config.lanes
            bias = draw.signs(channels) * draw.integers(2**30, 2**31 - 300, channels)
            shift = -draw.integers(24, 27, channels)
            ideal = draw.rng.uniform(0.6, 0.9, channels) * np.abs(bias) * 2.0**shift
            edge = (np.floor(ideal) + 0.5) * 2.0**-shift - 0.5
            multiplier = np.ceil(edge * 2.0**31 / np.abs(bias)).astype(np.int64)
            requant = Requant(multiplier - draw.integers(0, 1, channels), shift)
            x = np.arange(pixels, dtype=np.int8).reshape(1, -1, 1) - pixels // 2
            yield run_alone(Conv2D(np.ones((channels, 1, 1, 1), np.int8), bias, requant), x)
        eltwise = EltwiseBlock(self.config)
        for operations in (eltwise.result_scales(draw), eltwise.cancellation(draw)):
            for each in itertools.islice(operations, draw.size(10, 2)):
                yield run_alone(each.operator, *(x[:2] for x in each.inputs))
        for each in Edges(draw, draw.size(6, 1), 6, 1).both_sides():
            yield run_alone(each.operator, *each.inputs)
