"""Add and clamp."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from npu_models.errors import ParameterError
from npu_models.reference import checks
from npu_models.reference.checks import INT8, MULTIPLIERS, SHIFTS, Array, Shape
from npu_models.reference.fixed_point import leaves_int32, scale_steps, wide
from npu_models.reference.operator import NO_FAULT, Operator, Trace
from npu_models.reference.requant import Requant

ADD_HEADROOM = 20


@dataclass(frozen=True, eq=False)
class Add(Operator):
    """Brings two tensors of one shape to a common scale, adds them and requantizes."""

    name: ClassVar[str] = "ADD"
    arity: ClassVar[int] = 2

    zero_points: tuple[int, int]
    multipliers: tuple[int, int]
    shifts: tuple[int, int]
    requant: Requant

    def __post_init__(self) -> None:
        checks.normalize(
            self,
            zero_points=checks.several("zero_points", self.zero_points, 2, INT8),
            multipliers=checks.several("multipliers", self.multipliers, 2, MULTIPLIERS),
            shifts=checks.several("shifts", self.shifts, 2, SHIFTS),
        )
        if self.requant.multiplier.size != 1:
            raise ParameterError("an add has one output multiplier, not one for each channel")

    def output_shape(self, *shapes: Shape) -> Shape:
        a, b = shapes
        if a != b:
            raise ParameterError(f"the operands must have one shape, not {a} and {b}")
        return a

    def trace(self, *inputs: Array) -> Trace:
        rounding = self.requant.rounding
        (_, a, a_fault), (_, b, b_fault) = (
            scale_steps((wide(x) - zero_point) << ADD_HEADROOM, multiplier, shift, rounding)
            for x, zero_point, multiplier, shift in zip(
                inputs, self.zero_points, self.multipliers, self.shifts, strict=True
            )
        )
        fault = a_fault | b_fault | leaves_int32(a + b)
        steps = self.requant.trace(np.where(fault, 0, a + b))
        operands = {"a": inputs[0], "b": inputs[1], "a_scaled": a, "b_scaled": b}
        return {**operands, **steps, "fault": fault | steps["fault"]}


@dataclass(frozen=True, eq=False)
class Clamp(Operator):
    name: ClassVar[str] = "CLAMP"

    activation: tuple[int, int]

    def __post_init__(self) -> None:
        checks.normalize(self, activation=checks.activation_range(self.activation))

    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def trace(self, *inputs: Array) -> Trace:
        (x,) = inputs
        result = np.clip(wide(x), *self.activation).astype(np.int8)
        return {"a": x, "result": result, "fault": NO_FAULT}
