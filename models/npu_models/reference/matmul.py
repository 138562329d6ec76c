"""The product of two computed matrices."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from npu_models.numerics import arrays
from npu_models.numerics.arrays import INT8, INT32, Array, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.fixed_point import wide
from npu_models.reference.operator import Operator, Trace
from npu_models.reference.requant import Requant

MOST_TERMS = INT32[1] // 255**2  # so that no partial sum can overflow


@dataclass(frozen=True, eq=False)
class BatchMatMul(Operator):
    """[..., row, term] times [..., term, column]. The leading axes broadcast."""

    name: ClassVar[str] = "BATCH_MATMUL"
    arity: ClassVar[int] = 2

    zero_points: tuple[int, int]
    requant: Requant

    def __post_init__(self) -> None:
        arrays.normalize(self, zero_points=arrays.several("zero_points", self.zero_points, 2, INT8))
        self.requant.require_one_scale(self.name)

    def output_shape(self, *shapes: Shape) -> Shape:
        return product_shape(*shapes)

    def macs(self, *shapes: Shape) -> int:
        return math.prod(self.output_shape(*shapes)) * shapes[0][-1]

    def trace(self, *inputs: Array) -> Trace:
        return self.requant.trace(product(inputs, self.zero_points))


def product_shape(a: Shape, b: Shape) -> Shape:
    if min(len(a), len(b)) < 2 or a[-1] != b[-2]:
        raise ParameterError(f"matrices of shapes {a} and {b} cannot be multiplied")
    if a[-1] > MOST_TERMS:
        raise ParameterError(f"a sum may have at most {MOST_TERMS} terms")
    return (*arrays.broadcast(a[:-2], b[:-2]), a[-2], b[-1])


def product(operands: tuple[Array, ...], zero_points: tuple[int, int]) -> Array:
    a, b = (
        np.subtract(x, zero_point, dtype=np.float64)
        for x, zero_point in zip(operands, zero_points, strict=True)
    )
    return wide(a @ b)
