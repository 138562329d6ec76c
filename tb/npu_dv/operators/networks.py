"""Random networks for the top bench, fitted layer by layer to the values that they will carry."""

import math

import numpy as np

from npu_dv.operators.draw import BINARIES, OperatorDraw
from npu_models import (
    AveragePool,
    BatchMatMul,
    Clamp,
    Concatenate,
    Constant,
    Gather,
    Graph,
    Input,
    Layer,
    MaxPool,
    Operator,
    Pad,
    Reshape,
    Slice,
    Tile,
    Transpose,
    Window,
)
from npu_models.numerics.arrays import INT8, Array, Shape

KINDS = (
    *("conv", "depthwise", "fully_connected", "pool", "add", "clamp", "softmax", "reshape"),
    *("binary", "lookup", "reduce", "copy", "matmul"),
)
MOVEMENTS = ("transpose", "slice", "pad", "tile", "gather", "concatenate")


class Network:
    """Builds a graph, and keeps each tensor's value on one input."""

    def __init__(self, draw: OperatorDraw, *inputs: Array) -> None:
        self.draw = draw
        self.values = list(inputs)
        self.layers: list[Layer] = []
        self.newest = len(inputs) - 1
        self._inputs = list(range(len(inputs)))
        self._constants: list[int] = []

    @property
    def x(self) -> Array:
        return self.values[self.newest]

    @property
    def inputs(self) -> tuple[Array, ...]:
        return tuple(self.values[n] for n in self._inputs)

    def add(self, operator: Operator, *tensors: int) -> None:
        tensors, self.newest = tensors or (self.newest,), len(self.values)
        self.layers.append(Layer(operator, tensors, self.newest))
        self.values.append(operator.trace(*(self.values[n] for n in tensors))["result"])

    def operand(self, shape: Shape) -> int:
        """A new input or constant."""
        (self._constants if self.draw.chance(0.3) else self._inputs).append(len(self.values))
        self.values.append(self.draw.int8(*shape))
        return len(self.values) - 1

    def graph(self, *more_outputs: int) -> Graph:
        inputs = tuple(Input(n, self.values[n].shape) for n in self._inputs)
        constants = tuple(Constant(n, self.values[n]) for n in self._constants)
        return Graph(inputs, tuple(self.layers), (self.newest, *more_outputs), constants)

    def grow(
        self, kind: str, widest: int, geometry: tuple[tuple[int, int], Window] | None = None
    ) -> None:
        """Appends a layer of one of KINDS to a newest tensor of ... x height x width x channels."""
        draw, x = self.draw, self.x
        kernel, window = geometry or draw.window(x.shape[-3:], draw.size(4, 2))
        if kind in ("conv", "depthwise") and not geometry and draw.chance(0.3):
            window = draw.dilated(x.shape[-3:], kernel, window)
        if kind == "conv":
            self.add(draw.conv(x, draw.integer(1, widest), kernel, window))
        elif kind == "depthwise":
            multiplier = draw.choice((1, 1, 2, 3, 9)) if x.shape[-1] <= widest // 2 else 1
            self.add(draw.depthwise(x, multiplier, kernel, window))
        elif kind == "fully_connected":
            self.add(draw.fully_connected(x, draw.integer(1, widest)))
        elif kind == "pool":
            self.add(draw.pool(kernel, window))
        elif kind.endswith("_pool"):
            self.add((MaxPool if kind == "max_pool" else AveragePool)(kernel, window))
        elif kind == "add":
            alike = [n for n, value in enumerate(self.values) if value.shape == x.shape]
            self.add(draw.add(), *draw.rng.permutation([self.newest, alike[0]]).tolist())
        elif kind == "binary":
            other = self.operand(draw.choice((x.shape, draw.broadcasting(x.shape))))
            self.add(
                draw.binary(draw.choice(BINARIES)),
                *draw.rng.permutation([self.newest, other]).tolist(),
            )
        elif kind == "clamp":
            self.add(Clamp((draw.integer(-128, -20), draw.integer(20, 127))))
        elif kind == "lookup":
            self.add(draw.lookup())
        elif kind == "softmax":
            self.add(draw.softmax())
        elif kind == "reduce":
            axes = draw.rng.permutation(x.ndim)[: draw.choice((1, 1, draw.integer(0, x.ndim)))]
            self.add(draw.reduction(x, tuple((axes - x.ndim).tolist())))
        elif kind == "matmul":
            self._matmul(widest)
        elif kind == "copy":
            self.move(draw.choice(MOVEMENTS))
        else:
            self.add(Reshape(self._factors(x.size)))

    def _matmul(self, widest: int) -> None:
        draw, (*batch, _, terms) = self.draw, self.x.shape
        other = self.operand((*draw.broadcasting(tuple(batch)), terms, draw.integer(1, widest)))
        zero_points = (draw.zero_point(), draw.zero_point())
        a, b = self.x - np.float64(zero_points[0]), self.values[other] - np.float64(zero_points[1])
        requant = draw.requant(np.sqrt(np.square(a @ b).mean(keepdims=True).ravel()))
        self.add(BatchMatMul(zero_points, requant), self.newest, other)

    def move(self, kind: str) -> None:
        """Appends one of MOVEMENTS to a newest tensor of any rank."""
        draw, shape = self.draw, self.x.shape
        axis = draw.choice((-1, draw.integer(-len(shape), -1)))

        def few(lowest: int, highest: int) -> Shape:
            chosen = draw.integers(lowest, highest, len(shape))
            return tuple(np.where(draw.rng.random(len(shape)) < 0.6, lowest, chosen).tolist())

        if kind == "transpose":
            self.add(Transpose(tuple(draw.rng.permutation(len(shape)).tolist())))
        elif kind == "slice":
            steps = tuple(draw.choice((1, 1, 1, 2, 3, -1, -2)) for _ in shape)
            taken = [range(n)[::step] for n, step in zip(shape, steps, strict=True)]
            taken = [each[draw.integer(0, len(each) // 2) :] for each in taken]
            self.add(Slice(tuple(each[0] for each in taken), steps, tuple(map(len, taken))))
        elif kind == "pad":
            self.add(Pad(few(0, 3), few(0, 3), draw.integer(*INT8)))
        elif kind == "tile":
            self.add(Tile(few(1, 2 + (len(shape) < 4))))
        elif kind == "gather":
            count = draw.integer(1, 2 * shape[axis])
            evenly = np.arange(count) * shape[axis] // count
            self.add(Gather(axis, draw.choice((evenly, draw.rng.permutation(evenly)))))
        else:
            other = self.operand((*shape[:axis], draw.integer(1, 12), *shape[axis:][1:]))
            self.add(Concatenate(axis), other, *[self.newest] * draw.integer(1, 2))

    def _factors(self, size: int) -> tuple[int, int, int]:
        channels = self.draw.choice([n for n in range(1, min(size, 64) + 1) if size % n == 0])
        pixels = size // channels
        height = self.draw.choice([n for n in range(1, math.isqrt(pixels) + 1) if pixels % n == 0])
        return height, pixels // height, channels
