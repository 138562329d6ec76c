"""Seeded operators and tensors whose results depend on their data.

With uniformly random biases and shifts most outputs saturate and hide a bug, so scales here are
derived from the spread of the accumulators that they will meet.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from npu_dv.kit.bench.draw import Draw
from npu_models import (
    Add,
    ArgMax,
    AveragePool,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    Lookup,
    Maximum,
    MaxPool,
    Minimum,
    Mul,
    PRelu,
    ReduceMax,
    ReduceMin,
    ReduceSum,
    Requant,
    Softmax,
    SquaredDifference,
    Sub,
    Window,
    quantize_multiplier,
)
from npu_models.numerics.arrays import INT8, INT32, Array, Shape
from npu_models.numerics.fixed_point import scale_steps
from npu_models.numerics.layout import Field
from npu_models.reference.convolution import WeightedSum
from npu_models.reference.elementwise import ADD_HEADROOM, Binary, Rescaled
from npu_models.reference.pooling import Pool
from npu_models.reference.reduction import Reduction

Weighted = TypeVar("Weighted", bound=WeightedSum)
BINARIES: tuple[type[Binary], ...] = (Sub, SquaredDifference, Mul, PRelu, Maximum, Minimum)
IDENTITY = Requant(np.array([2**30]), np.array([1]))


class OperatorDraw(Draw):
    """Also draws int8 tensors, and operators that suit them."""

    def int8(self, *shape: int) -> Array:
        """Uniform, but for about one value in eight on a rail."""
        return np.asarray(np.clip(self.integers(-146, 145, shape), *INT8), np.int8)

    def zero_point(self) -> int:
        return self.choice(INT8) if self.chance(0.25) else self.integer(-100, 100)

    def activation(self) -> tuple[int, int]:
        return INT8 if self.chance(0.6) else (self.integer(-128, -20), self.integer(20, 127))

    def requant(self, spread: Array) -> Requant:
        """Brings accumulators of this spread, one for each channel, to a few dozen steps."""
        reals = self.rng.uniform(15, 50, spread.shape) / np.maximum(spread, 1)
        scales = np.array([quantize_multiplier(real) for real in reals.tolist()])
        zero_point = self.zero_point() if self.chance(0.3) else self.integer(-40, 40)
        return Requant(scales[:, 0], scales[:, 1], zero_point, self.activation())

    def window(self, size: Shape, largest_kernel: int = 4) -> tuple[tuple[int, int], Window]:
        """A kernel and a window that fit an image, with some tap of every window inside it."""
        axes = [self._axis(length, largest_kernel) for length in size[:2]]
        kernel, stride, before, after = zip(*axes, strict=True)
        return kernel, Window(stride, (before[0], after[0], before[1], after[1]))

    def _axis(self, length: int, largest_kernel: int) -> tuple[int, int, int, int]:
        kernel = self.integer(1, largest_kernel)
        before = self.integer(0, kernel - 1)
        after = self.integer(max(0, kernel - length - before), kernel - 1)
        return kernel, self.choice((1, 1, 2, 2, 3)), before, after

    def dilated(self, size: Shape, kernel: Shape, window: Window) -> Window:
        """The window with a dilation, and with as much more padding as that needs."""
        dilation = (self.integer(1, 3), self.integer(1, 3))
        padding = list(window.padding)
        for axis in (0, 1):
            span = (kernel[axis] - 1) * dilation[axis] + 1
            padding[2 * axis] += self.integer(0, span - kernel[axis])
            padding[2 * axis + 1] = max(
                padding[2 * axis + 1], span - size[axis] - padding[2 * axis]
            )
        top, bottom, left, right = padding
        return Window(window.stride, (top, bottom, left, right), dilation)

    def conv(self, x: Array, channels: int, kernel: Shape, window: Window) -> Conv2D:
        weights = self.int8(channels, *kernel, x.shape[-1])
        return self._fitted(Conv2D(weights, np.zeros(channels, int), IDENTITY, window), x)

    def depthwise(
        self, x: Array, multiplier: int, kernel: Shape, window: Window
    ) -> DepthwiseConv2D:
        channels = x.shape[-1] * multiplier
        weights = self.int8(*kernel, channels)
        return self._fitted(DepthwiseConv2D(weights, np.zeros(channels, int), IDENTITY, window), x)

    def fully_connected(self, x: Array, channels: int, rows: Shape | None = None) -> FullyConnected:
        terms = x.shape[-1] if rows is None else x.size // math.prod(rows)
        weights = self.int8(channels, terms)
        return self._fitted(FullyConnected(weights, np.zeros(channels, int), IDENTITY, rows), x)

    def _fitted(self, operator: Weighted, x: Array) -> Weighted:
        """Adds zero points, then a bias and a scale that centre and spread the sums over `x`."""
        weight_zero_point = self.zero_point() if self.chance(0.3) else 0
        operator = replace(
            operator, input_zero_point=self.zero_point(), weight_zero_point=weight_zero_point
        )
        sums = operator.trace(x)["acc"].reshape(-1, operator.bias.size)
        typical = 74.0 * 74.0 * math.sqrt(len(operator.term_weights))
        spread = sums.std(axis=0) if len(sums) > 3 else np.full(sums.shape[1], typical)
        spread = np.maximum(spread, 16)
        bias = self.rng.normal(-sums.mean(axis=0), spread / 2).clip(*INT32).astype(np.int64)
        return replace(operator, bias=bias, requant=self.requant(spread))

    def pool(self, kernel: tuple[int, int], window: Window) -> Pool:
        return self.choice((MaxPool, AveragePool))(kernel, window, self.activation())

    def add(self) -> Add:
        reals = self.rng.permutation([0.5, self.rng.uniform(0.02, 0.5)])
        (m0, s0), (m1, s1) = (quantize_multiplier(real) for real in reals.tolist())
        spread = np.array([90 * 2**ADD_HEADROOM * math.hypot(*reals)])
        zero_points = (self.zero_point(), self.zero_point())
        return Add(zero_points, (m0, m1), (s0, s1), self.requant(spread))

    def binary(self, kind: type[Binary]) -> Binary:
        add = self.add()
        if issubclass(kind, Rescaled):
            requant = (
                add.requant if kind.headroom == ADD_HEADROOM else self.requant(np.array([5e7]))
            )
            return kind(add.zero_points, add.multipliers, add.shifts, requant)
        product = add.zero_points, self.requant(np.array([8000]))
        if kind is PRelu:
            return PRelu(*product, quantize_multiplier(self.rng.uniform(0.1, 1.5)))
        return Mul(*product) if kind is Mul else kind()

    def broadcasting(self, shape: Shape) -> Shape:
        """A shape that broadcasts to this one."""
        kept = tuple(size if self.chance(0.5) else 1 for size in shape)
        return kept[self.choice((0, 0, self.integer(0, len(shape)))) :]

    def lookup(self) -> Lookup:
        return Lookup(self.rng.permutation(256) - 128)

    def reduction(self, x: Array, axes: Shape) -> Reduction:
        total = ReduceSum(axes, IDENTITY, self.zero_point())
        spread = np.sqrt(np.square(total.trace(x)["acc"], dtype=float).mean(keepdims=True).ravel())
        total = replace(total, requant=replace(self.requant(spread), activation=INT8))
        places = [ArgMax(axes), ArgMax(axes, self.integer(0, 1))] if len(axes) == 1 else []
        return self.choice((total, total, ReduceMax(axes), ReduceMin(axes), *places))

    def adjacent_requants(self, acc: int) -> list[Requant]:
        """Two whose multipliers are one apart, yet give this accumulator different results."""
        highest, shift = quantize_multiplier(self.rng.uniform(8, 100) / max(1, abs(acc)))
        multipliers, zero_point = range(highest - highest // 4, highest), self.integer(-20, 20)

        def size(multiplier: int) -> int:
            return abs(int(scale_steps(acc, multiplier, shift)[1]))

        edge = multipliers.start + bisect_left(multipliers, size(highest), key=size)
        return [
            Requant(np.array([each]), np.array([shift]), zero_point) for each in (edge - 1, edge)
        ]

    def softmax(self) -> Softmax:
        return Softmax.from_scale(2.0 ** self.rng.uniform(-7, -1))

    def logits(self, rows: int, length: int) -> Array:
        """Rows in which a few values are near the top, so that several outputs are above zero."""
        logits = self.int8(rows, length).astype(np.int64)
        contenders = self.rng.random((rows, length)) < 6 / length
        top = self.integers(-60, 127, (rows, 1))
        near = top - self.integers(0, 12, (rows, length))
        return (
            np.where(contenders, near, np.minimum(logits, top - 8) - 30).clip(*INT8).astype(np.int8)
        )


@cache
def _noise() -> Array:
    return np.random.default_rng(0).integers(0, 2**63, 4093)


def poison(field: Field, shape: Shape) -> Array:
    """Arbitrary values of a field, for lanes that the design must ignore."""
    return (np.resize(_noise(), shape) & (1 << field.bits) - 1) + field.lowest
