"""The int8 datapath's two operators with an int32 tensor, which lies in byte planes."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from npu_models.numerics import arrays
from npu_models.numerics.arrays import INT8, Array, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference.matmul import product, product_shape
from npu_models.reference.operator import NO_FAULT, Operator, Trace
from npu_models.reference.requant import Requant
from npu_models.vector.formats import Format, from_planes, planes_shape, to_planes


@dataclass(frozen=True, eq=False)
class WideMatMul(Operator):
    """A BatchMatMul that leaves its sums as they are."""

    name: ClassVar[str] = "WIDE_MATMUL"
    arity: ClassVar[int] = 2

    zero_points: tuple[int, int]

    def __post_init__(self) -> None:
        arrays.normalize(self, zero_points=arrays.several("zero_points", self.zero_points, 2, INT8))

    def output_shape(self, *shapes: Shape) -> Shape:
        return planes_shape(product_shape(*shapes), 4)

    def macs(self, *shapes: Shape) -> int:
        return math.prod(product_shape(*shapes)) * shapes[0][-1]

    def trace(self, *inputs: Array) -> Trace:
        sums = product(inputs, self.zero_points).astype(np.int32)
        return {"result": to_planes(sums), "fault": NO_FAULT}

    def told(self, result: Array, index: Shape) -> str:
        return Format.INT32.told(result[(*index[:-2], slice(None), index[-1])])


@dataclass(frozen=True, eq=False)
class Rescale(Operator):
    """From four planes to one."""

    name: ClassVar[str] = "RESCALE"

    requant: Requant

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if shape[-2:-1] != (4,):
            raise ParameterError(f"shape {shape} is not that of int32 in planes")
        return self.requant.output_shape((*shape[:-2], 1, shape[-1]))

    def trace(self, *inputs: Array) -> Trace:
        return self.requant.trace(from_planes(inputs[0], np.int32)[..., None, :])
