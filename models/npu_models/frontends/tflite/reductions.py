"""MEAN, SUM, REDUCE_MAX, REDUCE_MIN and ARG_MAX."""

from dataclasses import replace
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.frontends.tflite.operands import Converter, Operands, counted_back
from npu_models.numerics.arrays import SHIFTS, Array, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import ArgMax, Concatenate, ReduceMax, ReduceMin, ReduceSum, Reshape
from npu_models.reference.reduction import Reduction


def reduced_axes(operands: Operands) -> Shape:
    rank = len(operands.shape())
    return tuple(sorted({counted_back(axis, rank) for axis in operands.integers(1, "axes")}))


def _kept(shape: Shape, axes: Shape) -> Shape:
    return tuple(size for axis, size in enumerate(shape, -len(shape)) if axis not in axes)


def _finish(operands: Operands, operator: Reduction) -> None:
    if operands.options(schema.ReducerOptionsT).keepDims:
        operands.finish(operator, operands.activation())
    else:
        reduced = operands.then(operator, operands.activation())
        operands.finish(Reshape(_kept(operands.shape(), operator.axes)), reduced)


def _sum(operands: Operands) -> None:
    source = operands.quantization()
    requant = operands.requant(source.scale / operands.result.scale)
    operator = ReduceSum(reduced_axes(operands), requant, source.zero_point)
    if operands.node.name == "MEAN":
        # The count goes into the multiplier, which is first raised as far as the shift allows.
        count = max(1, operator.terms(operands.shape()))
        raised = min(count.bit_length() - 1, int(requant.shift[0]) - SHIFTS[0])
        multiplier = (requant.multiplier << raised) // count
        requant = replace(requant, multiplier=multiplier, shift=requant.shift - raised)
    _finish(operands, replace(operator, requant=requant))


def _extreme(kind: type[ReduceMax], operands: Operands) -> None:
    if operands.quantization() != operands.result:
        raise ParameterError("its input and output must have the same quantization")
    _finish(operands, kind(reduced_axes(operands)))


def _arg_max(operands: Operands) -> None:
    source, axes, dtype = operands.activation(), reduced_axes(operands), operands.output.dtype
    if dtype not in ("int32", "int64"):
        raise ParameterError(f"its output must be int32 or int64, not {dtype}")
    kept, terms = _kept(operands.shape(), axes), ArgMax(axes).terms(operands.shape())
    if terms > 2**16 or source in operands.known.constants:
        raise ParameterError(f"its input must be computed, and at most {2**16} long")
    planes = [
        operands.then(Reshape((1, *kept)), operands.then(ArgMax(axes, byte), source))
        for byte in range(1 + (terms > 256))
    ]
    operands.then(Concatenate(-len(kept) - 1), *planes)

    def indices(by_byte: Array) -> Array:
        """From [inference, byte, ...]."""
        wide = np.moveaxis(by_byte.view(np.uint8), 1, -1).astype(dtype)
        return np.asarray(wide @ 256 ** np.arange(len(planes)), dtype)

    operands.widen = indices
    operands.known.shapes[operands.output.index] = kept


CONVERTERS: dict[str, Converter] = {
    "MEAN": _sum,
    "SUM": _sum,
    "REDUCE_MAX": partial(_extreme, ReduceMax),
    "REDUCE_MIN": partial(_extreme, ReduceMin),
    "ARG_MAX": _arg_max,
}
