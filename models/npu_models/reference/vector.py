"""The operator that the vector unit runs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.floats import quietly
from npu_models.reference.operator import NO_FAULT, Operator, Trace
from npu_models.vector import lanes
from npu_models.vector.formats import Format, from_register, planes_shape, to_register
from npu_models.vector.functions import FUNCTIONS
from npu_models.vector.kernel import Kernel

TERM = -1  # in place of an axis of the result: the axis that is reduced


@dataclass(frozen=True, eq=False)
class Vector(Operator):
    """A function of operands that broadcast, over tensors in byte planes.

    `axes` gives, for each axis of each operand, the result's axis that it runs along, or TERM.
    """

    name: ClassVar[str] = "VECTOR"

    function: str
    formats: tuple[str, ...]
    result_format: str
    axes: tuple[Shape, ...]
    rank: int
    settings: tuple[Any, ...] = ()

    @classmethod
    def elementwise(
        cls, function: str, formats: tuple[str, ...], result_format: str, rank: int, *settings: Any
    ) -> "Vector":
        axes = (tuple(range(rank)),) * len(formats)
        return cls(function, formats, result_format, axes, rank, settings)

    def __post_init__(self) -> None:
        if self.function not in FUNCTIONS:
            raise ParameterError(f"the vector unit has no function {self.function!r}")
        reduces = any(TERM in each for each in self.axes)
        if len(self.axes) != len(self.operand_formats) or (reduces and not self.program.step):
            raise ParameterError(f"the axes do not suit {self.function}")

    @cached_property
    def program(self) -> Kernel:
        return FUNCTIONS[self.function](*self.settings)

    @cached_property
    def operand_formats(self) -> list[Format]:
        return list(map(Format.named, self.formats))

    @cached_property
    def format(self) -> Format:
        return Format.named(self.result_format)

    def checked_shape(self, *shapes: Shape) -> Shape:
        return self.output_shape(*shapes)

    def space(self, *shapes: Shape) -> Shape:
        """The result's shape without its planes, and then the number of terms."""
        sizes = [1] * (self.rank + 1)
        if len(shapes) != len(self.axes):
            raise ParameterError(f"{self.function} takes {len(self.axes)} tensors")
        for shape, axes, format in zip(shapes, self.axes, self.operand_formats, strict=True):
            if len(shape) != len(axes) + 1 or shape[-2] != format.size:
                raise ParameterError(f"shape {shape} is not {len(axes)} axes of {format.label}")
            for axis, size in zip(axes, (*shape[:-2], shape[-1]), strict=True):
                if sizes[axis] != size and min(size, sizes[axis]) != 1:
                    told = " and ".join(str((*each[:-2], each[-1])) for each in shapes)
                    raise ParameterError(f"shapes {told} do not agree")
                sizes[axis] = max(sizes[axis], size)
        return tuple(sizes)

    def output_shape(self, *shapes: Shape) -> Shape:
        return planes_shape(self.space(*shapes)[:-1], self.format.size)

    def operands(self, *inputs: Array) -> list[Array]:
        """The bits of each as fp32, with the axes [term, leading..., result's...]."""
        arranged = []
        for x, axes, format in zip(inputs, self.axes, self.operand_formats, strict=True):
            bits = lanes.widen(to_register(x), format)
            lead, missing = bits.ndim - len(axes), self.rank + 1 - len(axes)
            places = [0 if axis == TERM else 1 + lead + axis for axis in axes]
            bits = bits.reshape(*bits.shape, *[1] * missing)
            arranged.append(
                np.moveaxis(bits, range(lead + len(axes)), [*range(1, lead + 1), *places])
            )
        return arranged

    def trace(self, *inputs: Array) -> Trace:
        operands = self.operands(*inputs)
        result = from_register(lanes.narrow(self.program(operands), self.format), self.format.size)
        names = ("abcdef" if len(x) == 1 else [f"first_{n}" for n in "abcdef"] for x in operands)
        steps = {
            each[n]: x[0, ..., None, :].view(np.float32)
            for n, (each, x) in enumerate(zip(names, operands, strict=True))
        }
        return steps | {"result": result, "fault": NO_FAULT}

    def trace_batch(self, *inputs: Array) -> Trace:
        return self.trace(*inputs)

    @quietly
    def ideal(self, *inputs: Array) -> Array | None:
        """In float64, without planes. None if the function has nothing to round."""
        if self.program.ideal is None or not self.format.is_float:
            return None
        operands = (x.view(np.float32).astype(np.float64) for x in self.operands(*inputs))
        return self.program.ideal(*operands)

    def told(self, result: Array, index: Shape) -> str:
        return self.format.told(result[(*index[:-2], slice(None), index[-1])])

    def work(self, *shapes: Shape) -> int:
        return math.prod(self.space(*shapes))
