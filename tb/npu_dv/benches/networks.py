"""Random networks for the top bench, fitted layer by layer to the values that they will carry."""

import math

from npu_dv.stimulus import Draw
from npu_models import AveragePool, Clamp, Graph, Input, Layer, MaxPool, Operator, Reshape, Window
from npu_models.reference.checks import Array


class Network:
    """Builds a graph, and keeps each tensor's value on one input."""

    def __init__(self, draw: Draw, *inputs: Array) -> None:
        self.draw = draw
        self.inputs = inputs
        self.values = list(inputs)
        self.layers: list[Layer] = []

    @property
    def x(self) -> Array:
        """The newest tensor."""
        return self.values[-1]

    def add(self, operator: Operator, *tensors: int) -> None:
        tensors = tensors or (len(self.values) - 1,)
        self.layers.append(Layer(operator, tensors, len(self.values)))
        self.values.append(operator.trace(*(self.values[n] for n in tensors))["result"])

    def graph(self, *more_outputs: int) -> Graph:
        inputs = tuple(Input(n, x.shape) for n, x in enumerate(self.inputs))
        return Graph(inputs, tuple(self.layers), (len(self.values) - 1, *more_outputs))

    def grow(
        self, kind: str, widest: int, geometry: tuple[tuple[int, int], Window] | None = None
    ) -> None:
        """Appends a layer of one of KINDS to a newest tensor of height x width x channels."""
        draw, x = self.draw, self.x
        kernel, window = geometry or draw.window(x.shape, draw.size(4, 2))
        if kind in ("conv", "depthwise") and not geometry and draw.chance(0.3):
            window = draw.dilated(x.shape, kernel, window)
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
            newest = len(self.values) - 1
            alike = [n for n, value in enumerate(self.values) if value.shape == x.shape]
            self.add(draw.add(), *draw.rng.permutation([newest, alike[0]]).tolist())
        elif kind == "clamp":
            self.add(Clamp((draw.integer(-128, -20), draw.integer(20, 127))))
        elif kind == "softmax":
            self.add(draw.softmax())
        else:
            self.add(Reshape(self._factors(x.size)))

    def _factors(self, size: int) -> tuple[int, int, int]:
        channels = self.draw.choice([n for n in range(1, min(size, 64) + 1) if size % n == 0])
        pixels = size // channels
        height = self.draw.choice([n for n in range(1, math.isqrt(pixels) + 1) if pixels % n == 0])
        return height, pixels // height, channels


KINDS = ("conv", "depthwise", "fully_connected", "pool", "add", "clamp", "softmax", "reshape")
