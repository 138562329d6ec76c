"""Gives a layer of known sizes its constants and inputs, fitted so that results depend on them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from npu_dv.operators.draw import BINARIES
from npu_dv.operators.layers import kinds
from npu_dv.operators.layers.choosing import Chooser
from npu_dv.operators.limits import nearest_scale
from npu_dv.operators.networks import Network
from npu_dv.operators.operation import Operation
from npu_models import (
    Add,
    ArgMax,
    AveragePool,
    BatchMatMul,
    Clamp,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    MaxPool,
    ParameterError,
    ReduceMax,
    ReduceMin,
    ReduceSum,
    Requant,
    Softmax,
    Window,
)
from npu_models.numerics.arrays import INT8, SHIFTS, Array, Shape
from npu_models.numerics.fixed_point import scale_steps
from npu_models.reference.elementwise import Binary, Rescaled

PLAIN, TIES, SCALES, RAILS, EXTREMES = "plain", "ties", "scales", "rails", "extremes"
_BINARY: dict[str, type[Binary]] = {Add.name: Add} | {each.name: each for each in BINARIES}


class Builder:
    """Raises ParameterError if the sizes make no layer, or one of over `budget` steps."""

    def __init__(self, choose: Chooser, rounding: str, style: str, budget: int) -> None:
        self._choose, self._draw = choose, choose.draw
        self._rounding, self._style, self._budget = rounding, style, budget
        # A round multiplier and a short shift make ties common; else a bias puts one sum on a tie.
        self._round = style == TIES and self._draw.chance(0.5)

    def sketch(self, name: str, sizes: Mapping[str, Any]) -> Operation:
        """It has every shape and zero point, but no values yet."""
        draw, channels = self._draw, sizes["input_channels"]
        axes = ("height", "width", "rows", "terms")
        shape = (*(sizes[axis] for axis in axes if axis in sizes), channels)
        self._afford(math.prod(shape))
        shapes = [shape]
        if name in kinds.MOVEMENTS:
            network = Network(draw, draw.int8(*[1] * draw.chance(0.7), *shape))
            network.move(name.lower().replace("concatenation", "concatenate"))
            (layer,) = network.layers
            return Operation(layer.operator, tuple(network.values[n] for n in layer.inputs))
        if name == "BATCH_MATMUL":
            shapes.append((channels, sizes["output_channels"]))
        elif name in kinds.BINARY:
            narrow = self._choose.limits.broadcast and draw.chance(0.6)
            shapes.insert(draw.integer(0, 1), draw.broadcasting(shape) if narrow else shape)
        operator = self._operator(name, sizes)
        operator.checked_shape(*shapes)
        sketch = kinds.without_values(operator, *shapes)
        self._afford(kinds.work(sketch))
        return sketch

    def _afford(self, work: int) -> None:
        if work > self._budget:
            raise ParameterError("it is too large to simulate often")

    def _zero_point(self, name: str = "input_zero_point") -> int:
        draw = self._draw
        wanted = draw.choice(INT8) if self._style == EXTREMES else draw.zero_point()
        if name != "input_zero_point" and draw.chance(0.6):
            wanted = draw.integer(-40, 40)
        return self._choose.number(name, wanted)

    def _activation(self, zero_point: int) -> tuple[int, int]:
        draw = self._draw
        usual = (INT8, INT8, (zero_point, INT8[1]), draw.activation())
        narrow = sorted(draw.integers(*INT8, 2).tolist())
        lowest, highest = draw.choice((*usual, *[narrow] * 2 * (self._style == RAILS)))
        lowest = int(self._choose.nearest("activation_min", lowest))
        highest = int(self._choose.nearest("activation_max", max(lowest, highest)))
        return int(self._choose.nearest("activation_min", min(lowest, highest))), highest

    def _scale(self, reals: Any, prefix: str = "") -> tuple[Array, Array]:
        choose, names = self._choose, (f"{prefix}multiplier", f"{prefix}shift")
        lowest, highest = choose.ends(names[1])
        shifts = min(lowest, SHIFTS[1]), min(highest, SHIFTS[1])
        multiplier, shift = nearest_scale(reals, choose.ends(names[0]), shifts)
        if self._round:
            multiplier = 1 << np.maximum(np.frexp(multiplier)[1].astype(np.int64) - 1, 0)
        return choose.nearest(names[0], multiplier), choose.nearest(names[1], shift)

    def _requant(self) -> Requant:
        zero_point = self._zero_point("output_zero_point")
        scale = self._scale(np.array([0.003]))
        return Requant(*scale, zero_point, self._activation(zero_point), self._rounding)

    def _operator(self, name: str, sizes: Mapping[str, Any]) -> Any:
        draw, choose = self._draw, self._choose
        window = Window(**{n: sizes[n] for n in ("stride", "padding", "dilation") if n in sizes})
        if name in kinds.WEIGHTED:
            return self._weighted(name, sizes, window)
        if name in kinds.POOLS:
            pool = MaxPool if name == MaxPool.name else AveragePool
            return pool(sizes["kernel"], window, self._activation(draw.integer(-60, 0)))
        if name in kinds.BINARY:
            return self._binary(draw.binary(_BINARY[name]))
        if name == "SOFTMAX":
            usual = draw.softmax()
            multiplier = int(choose.nearest("input_multiplier", usual.multiplier))
            return Softmax(multiplier, int(choose.nearest("input_shift", usual.shift)))
        if name == "BATCH_MATMUL":
            return BatchMatMul((self._zero_point(), self._zero_point()), self._requant())
        if name == "SUM":
            return ReduceSum((-2,), self._requant(), self._zero_point())
        if name == "ARG_MAX":
            return ArgMax((-2,), int(sizes["terms"] > 256 and draw.chance(0.5)))
        if name in kinds.REDUCTIONS:
            return (ReduceMax if name == ReduceMax.name else ReduceMin)((-2,))
        return draw.lookup() if name == "LOOKUP" else Clamp(self._activation(0))

    def _binary(self, operator: Any) -> Any:
        if isinstance(operator, Rescaled):
            reals = np.array(operator.multipliers) * 2.0 ** (np.array(operator.shifts) - 31)
            multipliers, shifts = (tuple(n.tolist()) for n in self._scale(reals, "input_"))
            operator = replace(operator, multipliers=multipliers, shifts=shifts)
        if not hasattr(operator, "requant"):
            return operator
        zero_points = (self._zero_point(), self._zero_point())
        return replace(operator, zero_points=zero_points, requant=self._requant())

    def _weighted(self, name: str, sizes: Mapping[str, Any], window: Window) -> Any:
        inputs, kernel = sizes["input_channels"], sizes.get("kernel", ())
        outputs = sizes.get("output_channels") or inputs * sizes["depth_multiplier"]
        shape = (*kernel, outputs) if name == DepthwiseConv2D.name else (outputs, *kernel, inputs)
        self._afford(math.prod(shape))
        weights = np.broadcast_to(np.int8(self._choose.number("weights", 1)), shape)
        bias = self._choose.nearest("bias", np.zeros(outputs))
        zero_points: dict[str, Any] = {
            each: self._zero_point(each) for each in ("input_zero_point", "weight_zero_point")
        }
        if name == FullyConnected.name:
            return FullyConnected(weights, bias, self._requant(), **zero_points)
        kind = Conv2D if name == Conv2D.name else DepthwiseConv2D
        return kind(weights, bias, self._requant(), window, **zero_points)

    def filled(self, sketch: Operation) -> Operation:
        operator, draw = sketch.operator, self._draw
        zeros = getattr(operator, "zero_points", None)
        zeros = zeros or [getattr(operator, "input_zero_point", 0)] * len(sketch.inputs)
        inputs = tuple(self._values(x.shape, n) for x, n in zip(sketch.inputs, zeros, strict=True))
        if operator.name == "SOFTMAX" and self._style != EXTREMES and draw.chance(0.8):
            *rows, length = shape = inputs[0].shape
            inputs = (draw.logits(math.prod(rows), length).reshape(shape),)
        if operator.name in kinds.WEIGHTED:
            operator = self._fitted_sums(operator, inputs[0])
        elif hasattr(operator, "requant"):
            acc = _accumulators(operator, inputs)
            spread = np.sqrt(np.square(acc, dtype=float).mean(keepdims=True).ravel())
            bits = int(np.bitwise_or.reduce(acc, axis=None))
            multiplier, shift = self._scale(self._reals(spread, max(1, bits & -bits)))
            requant = replace(operator.requant, multiplier=multiplier, shift=shift)
            operator = replace(operator, requant=requant)
        if operator.trace(*inputs)["fault"].any():
            raise ParameterError("it overflows int32")
        return Operation(operator, inputs)

    def _values(self, shape: Shape, zero_point: int) -> Array:
        draw = self._draw
        if self._style == EXTREMES:
            low = draw.rng.random(shape) < draw.choice((0, 0.05, 0.5, 0.95, 1))
            return np.where(low, *INT8).astype(np.int8)
        if self._round or (self._style == SCALES and draw.chance(0.5)):
            return np.asarray((zero_point + draw.integers(-6, 6, shape)).clip(*INT8), np.int8)
        return draw.int8(*shape)

    def _reals(self, spread: Array, unit: int = 1) -> Array:
        """Factors that bring sums of this spread to a few dozen steps, or far beyond the rails."""
        draw = self._draw
        reals = draw.rng.uniform(15, 50, spread.shape) / np.maximum(spread, 1)
        if self._style == RAILS:
            reals *= 2 ** draw.rng.uniform(1.5, draw.choice((3, 3, 16)), spread.shape)
        fractions = 2.0 ** -draw.integers(1, 3, spread.shape) / unit
        return np.minimum(reals, fractions) if self._round else reals

    def _fitted_sums(self, operator: Any, x: Array) -> Any:
        draw, choose, style = self._draw, self._choose, self._style
        weights = self._values(operator.weights.shape, operator.weight_zero_point)
        operator = replace(
            operator, bias=0 * operator.bias, weights=choose.nearest("weights", weights)
        )
        if style != EXTREMES:
            operator = replace(operator, weights=choose.values("weights", weights))
        sums = _accumulators(operator, (x,)).reshape(-1, operator.bias.size)
        # Only a bias that is free to cancel the sums' mean leaves their spread as the measure.
        centred = sums + choose.nearest("bias", -sums.mean(axis=0) * (len(sums) > 3))
        spread = np.maximum(np.sqrt(np.square(centred, dtype=float).mean(axis=0)), 1)
        reals = self._reals(spread)
        if style == SCALES or (style == TIES and not self._round):
            lowest, highest = choose.ends("shift")
            highest = min(highest, draw.choice((0, 0, 8, SHIFTS[1])) if style == SCALES else -1)
            reals = 2 ** draw.rng.uniform(lowest - 1, max(lowest, highest), spread.shape)
        if not choose.limits.per_channel or draw.chance(0.1):
            reals = np.median(reals, keepdims=True)
        multiplier, shift = self._scale(reals)
        real, room = np.maximum(multiplier, 1) * 2.0 ** (shift - 31), 2.0 ** (31 - shift.clip(0))
        quieter = np.minimum(room / 8, np.inf if style == RAILS else 120 / real) / spread
        if (quieter < 1).any():
            operator = self._quieter(operator, np.minimum(quieter, 1))
            sums = _accumulators(operator, (x,)).reshape(sums.shape)
        requant = replace(operator.requant, multiplier=multiplier, shift=shift)
        steps = draw.rng.normal(0, 40 if style in (SCALES, TIES) else 15, spread.shape)
        wanted = (steps / real).clip(-room * 0.95, room * 0.95)
        if style == TIES:
            bias = self._at_a_step(wanted, real, requant) - draw.rng.choice(sums)
        else:
            bias = wanted - sums.mean(axis=0) * (len(sums) > 3 or style == SCALES)
        return replace(operator, bias=choose.nearest("bias", bias), requant=requant)

    def _quieter(self, operator: Any, factors: Array) -> Any:
        """With each channel's weights so much nearer to their zero point."""
        shape = [1] * operator.weights.ndim
        shape[operator.channel_axis] = -1
        zero_point = operator.weight_zero_point
        exact = (operator.weights.astype(float) - zero_point) * factors.reshape(shape)
        weights = zero_point + np.floor(exact + self._draw.rng.random(exact.shape))
        return replace(operator, weights=self._choose.nearest("weights", weights))

    def _at_a_step(self, wanted: Array, real: Array, requant: Requant) -> Array:
        """Near each wanted sum, the first that gives the next result, or the last that does not."""
        halves = np.rint((np.floor(wanted * real) + 0.5) / real)
        near = (halves + np.arange(-4, 5)[:, None]).clip(-(2**31), 2**31 - 1).astype(np.int64)
        scaled = scale_steps(near, requant.multiplier, requant.shift, requant.rounding)[1]
        first = (scaled > scaled[0]).argmax(axis=0) - self._draw.integers(0, 1, halves.shape)
        return near[0] + first


def _accumulators(operator: Any, inputs: tuple[Array, ...]) -> Array:
    trace = operator.trace(*inputs)
    return np.broadcast_to(trace["acc"], trace["result"].shape)
