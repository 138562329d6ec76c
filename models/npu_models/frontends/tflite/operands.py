"""What a converter is given: one operator's tensors and options, and all that is known so far."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.frontends.limits import HIGHEST_RANK, MOST_ELEMENTS, damaged, names_of
from npu_models.frontends.tflite.file import ModelFile, Node, Tensor
from npu_models.graph.layers import Layer
from npu_models.numerics import arrays
from npu_models.numerics.arrays import INT8, Array, Shape
from npu_models.numerics.errors import ArithmeticFault, ModelError, ParameterError
from npu_models.numerics.fixed_point import quantize_multiplier
from npu_models.reference import Operator, Requant, Reshape
from npu_models.reference.movement import Rearrangement
from npu_models.reference.tables import Quantization

ACTIVATION_NAMES = names_of(schema.ActivationFunctionType)
ACTIVATION_BOUNDS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}
MOST_FOLDED_VALUES = 2**25  # in a whole model


class Known:
    """Shapes are inferred from the inputs on, as stored ones are wrong under a dynamic batch."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self.shapes = {tensor.index: tensor.shape for tensor in file.inputs}
        self.constants: dict[int, Array] = {}
        self.producers: dict[int, Node] = {}
        self.new_tensors = itertools.count(file.tensor_count)
        self._folded = 0
        if len(self.shapes) != len(file.inputs):
            raise damaged("one tensor is listed as two inputs")
        for shape in self.shapes.values():
            if min(shape, default=1) < 1:
                raise ModelError(f"an input has shape {shape}; convert it with a fixed size")

    def require(self, tensor: Tensor, who: str) -> Tensor:
        if tensor.index not in self.shapes:
            if tensor.data is None and not tensor.is_variable and 0 not in tensor.shape:
                raise damaged(f"{who} tensor {tensor.index} before it is produced")
            self.shapes[tensor.index] = tensor.shape
            if not tensor.is_variable and tensor.is_plain:
                self.constants[tensor.index] = tensor.values()
        return tensor

    def claim(self, tensor: Tensor, node: Node) -> None:
        if tensor.index in self.shapes or tensor.index in self.producers:
            raise damaged(f"a {node.name} produces tensor {tensor.index}, which already exists")
        self.producers[tensor.index] = node

    def reserve(self, shape: Shape) -> None:
        """Call it before computing a constant."""
        self._folded += math.prod(shape)
        if self._folded > MOST_FOLDED_VALUES or len(shape) > HIGHEST_RANK + 2:
            raise ParameterError(f"folding it would pass {MOST_FOLDED_VALUES:,} constant values")

    def set_constant(self, tensor: int, values: Array) -> None:
        self.constants[tensor], self.shapes[tensor] = values, values.shape


class Operands:
    """Each tensor is checked as it is asked for. A ParameterError is the reason for a refusal."""

    def __init__(self, node: Node, known: Known, label: str = "") -> None:
        self.node, self.known, self._label = node, known, label
        self.layers: list[Layer] = []
        self.widen: Callable[[Array], Array] | None = None  # from the last layer's bytes

    @property
    def output(self) -> Tensor:
        if not self.node.outputs:
            raise damaged(f"a {self.node.name} has no output")
        return self.node.outputs[0]

    def optional(self, position: int) -> Tensor | None:
        return self.node.inputs[position] if position < len(self.node.inputs) else None

    def required(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise damaged(f"a {self.node.name} lacks input {position}")
        return tensor

    def activation(self, position: int = 0) -> int:
        return of_type(self.required(position), "int8", "input").index

    def moved(self, position: int = 0) -> int:
        """An input whose values are only moved, and so may be a constant of any type."""
        tensor = self.required(position)
        if tensor.index not in self.known.constants:
            self.activation(position)
        return of_type(tensor, self.output.dtype, "input").index

    def shape(self, position: int = 0) -> Shape:
        return self.known.shapes[self.required(position).index]

    def quantization(self, position: int = 0) -> Quantization:
        return quantization(of_type(self.required(position), "int8", "input"))

    @property
    def result(self) -> Quantization:
        return quantization(of_type(self.output, "int8", "output"))

    def constant(self, position: int, dtype: str, what: str) -> Array:
        tensor = of_type(self.required(position), dtype, what)
        if tensor.index not in self.known.constants:
            raise ParameterError(f"its {what} must be constant")
        return self.known.constants[tensor.index]

    def integers(self, position: int, what: str, most: int = 2 * HIGHEST_RANK) -> list[int]:
        dtype = "int64" if self.required(position).dtype == "int64" else "int32"
        values = self.constant(position, dtype, what)
        if values.size > most:
            raise ParameterError(f"its {what} must have at most {most} values")
        return list(values.ravel().tolist())

    def options(self, kind: type) -> Any:
        if self.node.options is None:
            return kind()
        if not isinstance(self.node.options, kind):
            raise damaged(f"a {self.node.name} has another operator's options")
        return self.node.options

    def producer(self, *names: str, position: int = 0) -> "Operands | None":
        """The operator that gives an input, if it is one of these."""
        node = self.known.producers.get(self.required(position).index)
        return Operands(node, self.known) if node and node.name in names else None

    def requant(self, *reals: float, options: Any = None) -> Requant:
        name = ACTIVATION_NAMES.get(getattr(options, "fusedActivationFunction", 0), "of that kind")
        if name not in ACTIVATION_BOUNDS:
            raise ParameterError(f"a fused activation {name} is not supported")
        result, scales = self.result, np.array([quantize_multiplier(real) for real in reals])
        lowest, highest = map(result.bound, ACTIVATION_BOUNDS[name])
        return Requant(scales[:, 0], scales[:, 1], result.zero_point, (lowest, highest))

    def then(self, operator: Operator, *inputs: int) -> int:
        """Adds a layer whose result is on the way to the operator's."""
        return self._emit(operator, inputs, next(self.known.new_tensors))

    def finish(self, operator: Operator, *inputs: int, position: int = 0) -> None:
        if position >= len(self.node.outputs):
            raise damaged(f"a {self.node.name} lacks output {position}")
        output = of_type(self.node.outputs[position], self.output.dtype, "output")
        if not isinstance(operator, Reshape | Rearrangement):
            of_type(output, "int8", "output")
        self._emit(operator, inputs, output.index)

    def _emit(self, operator: Operator, inputs: tuple[int, ...], output: int) -> int:
        known = self.known
        shapes = [known.shapes[tensor] for tensor in inputs]
        if any(0 in shape for shape in shapes):
            raise ParameterError("it has an empty tensor")
        shape = operator.checked_shape(*shapes)
        if math.prod(shape) > MOST_ELEMENTS:
            raise ParameterError(f"it is too large: its result has shape {shape}")
        known.shapes[output] = shape
        if all(tensor in known.constants for tensor in inputs):
            known.reserve((math.prod(shape) * math.prod(getattr(operator, "kernel", ())),))
            known.set_constant(
                output, _evaluated(operator, [known.constants[n] for n in inputs], shape)
            )
        else:
            self.layers.append(Layer(operator, inputs, output, self._label))
        return output


Converter: TypeAlias = Callable[[Operands], None]


def _evaluated(operator: Operator, inputs: list[Array], shape: Shape) -> Array:
    if isinstance(operator, Reshape):
        return inputs[0].reshape(shape)
    try:
        values = (
            operator.moved(*inputs) if isinstance(operator, Rearrangement) else operator(*inputs)
        )
    except ArithmeticFault as fault:
        raise ParameterError(str(fault)) from fault
    return np.reshape(values, shape)


def of_type(tensor: Tensor, dtype: str, what: str) -> Tensor:
    if tensor.dtype != dtype:
        raise ParameterError(f"its {what} must be {dtype}, not {tensor.dtype}")
    if tensor.is_variable:
        raise ParameterError(f"its {what} is a variable")
    return tensor


def scales_of(tensor: Tensor) -> list[float]:
    scales = [float(scale) for scale in tensor.scales]
    if not scales or not all(0 <= scale < math.inf for scale in scales):
        raise ParameterError(f"tensor {tensor.index} lacks a valid quantization scale")
    return scales


def quantization(tensor: Tensor) -> Quantization:
    scales = scales_of(tensor)
    if len(scales) != 1 or scales[0] == 0 or tensor.zero_points.size != 1:
        raise ParameterError(f"tensor {tensor.index} must have one scale and one zero point")
    limits = (0, 255) if tensor.dtype == "uint8" else INT8
    return Quantization(
        scales[0], arrays.integer("a zero point", int(tensor.zero_points[0]), limits)
    )


def counted_back(axis: int, rank: int) -> int:
    """An axis as a negative number."""
    if not -rank <= axis < rank:
        raise ParameterError(f"a tensor of {rank} axes has no axis {axis}")
    return axis % rank - rank
