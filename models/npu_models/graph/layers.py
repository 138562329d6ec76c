"""The one form of a model that front ends produce, and that the reference and compiler read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from npu_models.numerics import arrays
from npu_models.numerics.arrays import INT8, Array, Shape
from npu_models.numerics.errors import ArithmeticFault, ModelError, ParameterError
from npu_models.numerics.fixed_point import first_true
from npu_models.reference.operator import Operator, Trace


@dataclass(frozen=True)
class Input:
    """An int8 tensor that the caller supplies. Tensors are known by number."""

    tensor: int
    shape: Shape


@dataclass(frozen=True, eq=False)
class Constant:
    """An int8 operand that is the same in every run."""

    tensor: int
    values: Array

    def __post_init__(self) -> None:
        values = arrays.integers("a constant", self.values, INT8).astype(np.int8, copy=False)
        arrays.normalize(self, values=values)


@dataclass(frozen=True)
class Layer:
    operator: Operator
    inputs: tuple[int, ...]
    output: int
    label: str = ""  # what messages call it, if not by its place in the graph
    declined: str = ""  # why an accelerator leaves it to the reference, on the host


@dataclass(frozen=True, eq=False)
class Graph:
    """Layers in the order in which they run. Call it on one set of inputs for its outputs."""

    inputs: tuple[Input, ...]
    layers: tuple[Layer, ...]
    outputs: tuple[int, ...]
    constants: tuple[Constant, ...] = ()

    def __post_init__(self) -> None:
        if not self.inputs or not self.outputs:
            raise ModelError("a model needs at least one input and one output")
        for tensor in self.outputs:
            if tensor not in self.shapes:
                raise ModelError(f"no layer produces output tensor {tensor}")

    @cached_property
    def shapes(self) -> dict[int, Shape]:
        shapes = {given.tensor: tuple(given.shape) for given in self.inputs}
        shapes |= {constant.tensor: constant.values.shape for constant in self.constants}
        if len(shapes) != len(self.inputs) + len(self.constants):
            raise ModelError("one tensor is listed as two inputs")
        for index, layer in enumerate(self.layers):
            if layer.output in shapes or any(tensor not in shapes for tensor in layer.inputs):
                raise ModelError(
                    f"{self.label(index)} must read earlier tensors and produce a new one"
                )
            try:
                shapes[layer.output] = layer.operator.checked_shape(
                    *(shapes[tensor] for tensor in layer.inputs)
                )
            except ParameterError as error:
                raise ModelError(f"{self.label(index)}: {error}") from error
        return shapes

    def label(self, index: int) -> str:
        layer = self.layers[index]
        return layer.label or f"layer {index} ({layer.operator.name})"

    def macs(self, index: int) -> int:
        layer = self.layers[index]
        return layer.operator.macs(*(self.shapes[tensor] for tensor in layer.inputs))

    def given(self, batch: Sequence[Array]) -> dict[int, Array]:
        """The inputs and constants by number, each with the inputs' leading axis of runs."""
        values = {given.tensor: x for given, x in zip(self.inputs, batch, strict=True)}
        for constant in self.constants:
            shape = (len(batch[0]), *constant.values.shape)
            values[constant.tensor] = np.broadcast_to(constant.values, shape)
        return values

    def traces(self, batch: Sequence[Array]) -> Iterator[Trace]:
        """Each layer's steps, for inputs with a leading axis of runs. It goes on past a fault."""
        values = self.given(batch)
        for layer in self.layers:
            trace = layer.operator.trace_batch(*(values[tensor] for tensor in layer.inputs))
            values[layer.output] = trace["result"]
            yield trace

    def evaluate(self, batch: Sequence[ArrayLike]) -> dict[int, Array]:
        """Every tensor by number, for inputs with a leading axis of runs."""
        tensors = [arrays.integers("a model's input", x, INT8).astype(np.int8) for x in batch]
        found, wanted = [x.shape[1:] for x in tensors], [given.shape for given in self.inputs]
        if found != wanted:
            raise ParameterError(f"the model takes inputs of shapes {wanted}, not {found}")
        values = self.given(tensors)
        for index, trace in enumerate(self.traces(tensors)):
            if trace["fault"].any():
                place = first_true(np.broadcast_to(trace["fault"], trace["result"].shape))
                raise ArithmeticFault(
                    f"{self.label(index)} overflows int32 at {list(place[1:])}", place
                )
            values[self.layers[index].output] = trace["result"]
        return values

    def __call__(self, *inputs: ArrayLike) -> list[Array]:
        values = self.evaluate([np.asarray(x)[None] for x in inputs])
        return [values[tensor][0] for tensor in self.outputs]


def single_layer(operator: Operator, *shapes: Shape) -> Graph:
    """The model that is just this operator, on inputs of these shapes."""
    count = len(shapes)
    inputs = tuple(Input(tensor, shape) for tensor, shape in enumerate(shapes))
    return Graph(inputs, (Layer(operator, tuple(range(count)), count),), (count,))
