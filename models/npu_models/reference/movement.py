"""Operators that move values without changing them."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from npu_models.errors import ParameterError
from npu_models.reference import checks
from npu_models.reference.checks import Array, Shape
from npu_models.reference.operator import NO_FAULT, Operator, Trace
from npu_models.reference.window import POSITIVE


@dataclass(frozen=True, eq=False)
class Reshape(Operator):
    name: ClassVar[str] = "RESHAPE"

    shape: Shape

    def __post_init__(self) -> None:
        checks.normalize(
            self, shape=tuple(checks.integer("shape", n, POSITIVE) for n in self.shape)
        )

    def output_shape(self, *shapes: Shape) -> Shape:
        if math.prod(shapes[0]) != math.prod(self.shape):
            raise ParameterError(f"shape {shapes[0]} cannot become {self.shape}")
        return self.shape

    def trace(self, *inputs: Array) -> Trace:
        return {"result": inputs[0].astype(np.int8).reshape(self.shape), "fault": NO_FAULT}

    def trace_batch(self, *inputs: Array) -> Trace:
        return {"result": inputs[0].reshape(-1, *self.shape), "fault": NO_FAULT}
