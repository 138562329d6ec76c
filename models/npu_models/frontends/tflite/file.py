"""The tensors and operators of a .tflite file, with every index and size checked."""

import math
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.frontends.limits import (
    HIGHEST_RANK,
    MOST_ELEMENTS,
    MOST_OPERATORS,
    MOST_TENSORS,
    damaged,
    names_of,
)
from npu_models.frontends.tflite import require_tflite
from npu_models.graph.model import PLAIN_TYPES
from npu_models.numerics.arrays import Array, Shape
from npu_models.numerics.errors import ModelError

OPERATOR_NAMES = names_of(schema.BuiltinOperator)
TYPE_NAMES = {code: name.lower() for code, name in names_of(schema.TensorType).items()}


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: Shape
    dtype: str
    scales: Array
    zero_points: Array
    quantized_axis: int
    data: Array | None  # a constant's bytes
    is_variable: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether numpy has its type."""
        return self.dtype in PLAIN_TYPES

    def values(self) -> Array:
        data = np.zeros(0, np.uint8) if self.data is None else self.data
        dtype = np.dtype(self.dtype).newbyteorder("<")
        if data.size != math.prod(self.shape) * dtype.itemsize or min(self.shape, default=0) < 0:
            raise damaged(f"tensor {self.index} has {data.size} bytes for shape {self.shape}")
        return data.view(dtype).reshape(self.shape)


@dataclass(frozen=True)
class Node:
    name: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Any


@dataclass(frozen=True)
class ModelFile:
    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Tensor, ...]
    tensor_count: int


def parse(content: bytes) -> ModelFile:
    require_tflite(content)
    try:
        return _parse(content)
    except ModelError:
        raise
    except (struct.error, ValueError, TypeError, IndexError, AttributeError) as error:
        # The generated reader checks nothing, so a bad offset surfaces as any of these.
        raise damaged("its tables point outside it") from error


def _parse(content: bytes) -> ModelFile:
    model = schema.Model.GetRootAs(content, 0)
    if model.SubgraphsLength() < 1:
        raise damaged("it holds no graph")
    graph = model.Subgraphs(0)
    if graph.OperatorsLength() > MOST_OPERATORS or graph.TensorsLength() > MOST_TENSORS:
        raise ModelError(
            f"it has more than {MOST_OPERATORS} operators or {MOST_TENSORS} tensors; "
            "use a smaller model"
        )
    tensors = [_tensor(content, model, graph, index) for index in range(graph.TensorsLength())]

    def tensor(index: int) -> Tensor:
        return tensors[_within(int(index), len(tensors), "tensor")]

    nodes = []
    for index in range(graph.OperatorsLength()):
        operator = schema.OperatorT.InitFromObj(graph.Operators(index))
        code = model.OperatorCodes(
            _within(operator.opcodeIndex, model.OperatorCodesLength(), "code")
        )
        inputs = tuple(None if n == -1 else tensor(n) for n in _vector(operator.inputs))
        outputs = tuple(tensor(n) for n in _vector(operator.outputs))
        nodes.append(Node(_operator_name(code), inputs, outputs, operator.builtinOptions))
    return ModelFile(
        tuple(tensor(graph.Inputs(n)) for n in range(graph.InputsLength())),
        tuple(nodes),
        tuple(tensor(graph.Outputs(n)) for n in range(graph.OutputsLength())),
        len(tensors),
    )


def _within(index: int, count: int, what: str) -> int:
    if not 0 <= index < count:
        raise damaged(f"it refers to {what} {index} of {count}")
    return index


def _vector(values: Array | None) -> Array:
    return np.zeros(0, np.int64) if values is None else np.asarray(values)


def _operator_name(code: Any) -> str:
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    if number == schema.BuiltinOperator.CUSTOM:
        return f"CUSTOM {ascii(code.CustomCode() or b'')[1:80]}"
    return OPERATOR_NAMES.get(number, f"operator {number}")


def require_within_limits(index: int, shape: Shape) -> None:
    if len(shape) > HIGHEST_RANK or abs(math.prod(shape)) > MOST_ELEMENTS:
        raise ModelError(
            f"tensor {index} has shape {shape}, over the limit of {HIGHEST_RANK} axes and "
            f"{MOST_ELEMENTS} elements; use a smaller model"
        )


def _tensor(content: bytes, model: Any, graph: Any, index: int) -> Tensor:
    tensor = schema.TensorT.InitFromObj(graph.Tensors(index))
    shape = tuple(_vector(tensor.shape)[: HIGHEST_RANK + 1].tolist())
    if shape and -1 in (shape[0], *_vector(tensor.shapeSignature)[:1]):
        shape = (1, *shape[1:])  # a dynamic batch
    require_within_limits(index, shape)
    buffer = model.Buffers(_within(tensor.buffer, model.BuffersLength(), "buffer"))
    data = None
    if buffer.DataLength():
        data = buffer.DataAsNumpy()
    elif buffer.Offset() > 1:
        data = np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    quantization = tensor.quantization or schema.QuantizationParametersT()
    return Tensor(
        index,
        shape,
        "sparse" if tensor.sparsity else TYPE_NAMES.get(tensor.type, f"type {tensor.type}"),
        _vector(quantization.scale),
        _vector(quantization.zeroPoint),
        quantization.quantizedDimension,
        data,
        bool(tensor.isVariable),
    )
