"""The conversion of a model's own float32 and uint8 inputs and outputs, on the host."""

from collections.abc import Callable
from functools import partial

import numpy as np

from npu_models.frontends.tflite.file import Tensor
from npu_models.frontends.tflite.operands import Operands, quantization
from npu_models.numerics.arrays import Array
from npu_models.reference.tables import dequantize, quantize, scaled


def conversion(operands: Operands) -> Callable[[Array], Array] | None:
    node, file = operands.node, operands.known.file
    if node.name not in ("QUANTIZE", "DEQUANTIZE") or len(node.outputs) != 1:
        return None
    source, target = operands.required(0), operands.output
    operands.known.shapes[target.index] = operands.shape()
    is_input = any(source.index == tensor.index for tensor in file.inputs)
    is_output = any(target.index == tensor.index for tensor in file.outputs)
    match source.dtype, target.dtype:
        case "float32", "int8" if is_input:
            return partial(quantize, quantization(target))
        case "int8", "float32" if is_output:
            return partial(dequantize, quantization(source))
        case "uint8", "int8" if is_input:
            return _between_bytes(source, target)
        case "int8", "uint8" if is_output:
            return _between_bytes(source, target)
    return None


def _between_bytes(source: Tensor, target: Tensor) -> Callable[[Array], Array]:
    before, after, limits = quantization(source), quantization(target), np.iinfo(target.dtype)
    every = np.arange(256).astype(source.dtype).astype(np.int64)
    table = scaled(every - before.zero_point, before.scale / after.scale) + after.zero_point
    return lambda x: table.clip(limits.min, limits.max).astype(target.dtype)[x.view(np.uint8)]
