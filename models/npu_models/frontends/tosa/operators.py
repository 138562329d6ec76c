"""Each TOSA operator as layers. The last layer's result is the operator's."""

from collections.abc import Callable
from functools import partial

import numpy as np

from npu_models.frontends.tosa.file import SHAPE, Tensor, decoded
from npu_models.frontends.tosa.operands import Operands
from npu_models.numerics import arrays
from npu_models.numerics.errors import ParameterError
from npu_models.numerics.fixed_point import DOUBLE
from npu_models.reference import (
    Concatenate,
    Gather,
    MaxPool,
    Requant,
    Reshape,
    Slice,
    Transpose,
    Window,
)
from npu_models.reference.vector import TERM, Vector
from npu_models.reference.wide import Rescale, WideMatMul
from npu_models.vector.formats import Format
from npu_models.vector.functions import IGNORE, PROPAGATE

FLOATS = ("fp32", "fp16", "bf16")
ORDERED = (*FLOATS, "fp8e4m3", "fp8e5m2", "int8")
ANY = tuple(each.label for each in Format)
ROUNDINGS = {"SINGLE_ROUND": "single", "DOUBLE_ROUND": DOUBLE}
LARGEST_WINDOW = 8192  # as at TOSA's level 8K


def _rank(tensor: Tensor) -> int:
    return max(1, len(tensor.shape))


def _with_planes(axis: int, rank: int) -> int:
    return axis + (axis == rank - 1)


def _nans(op: Operands) -> str:
    return op.one_of("NanMode", (PROPAGATE, IGNORE))


def _map(op: Operands, function: str, operands: tuple[Tensor, ...], *settings: object) -> None:
    formats = tuple(tensor.type for tensor in operands)
    operator = Vector.elementwise(function, formats, op.output.type, _rank(op.output), *settings)
    op.add(operator, *(tensor.index for tensor in operands))


def _on_bits(op: Operands, function: str, *operands: int) -> int:
    """int32 goes through the lanes as if it were fp32, which no load or store changes."""
    formats = tuple("fp32" if op.shapes[n][-2] == 4 else "bool" for n in operands)
    return op.add(Vector.elementwise(function, formats, "fp32", _rank(op.output)), *operands)


def _elementwise(count: int, types: tuple[str, ...], op: Operands) -> None:
    name, operands = op.node.name.lower(), op.inputs(count)
    if name in ("add", "sub") and op.output.type == "int32":
        op.require_types(["int32"], *operands)
        _on_bits(op, f"int_{name}", *(tensor.index for tensor in operands))
        return
    op.require_types(types, *operands, op.output)
    _map(op, name, operands, *[_nans(op)] if name in ("maximum", "minimum") else [])


def _with_zeros(count: int, zeros: int, op: Operands) -> None:
    """MUL's shift and NEGATE's zero points are only for integers."""
    operands = op.inputs(count + zeros)
    op.require_types(FLOATS, *operands[:count], op.output)
    _require_zeros(op, *operands[count:])
    _map(op, op.node.name.lower(), operands[:count])


def _require_zeros(op: Operands, *tensors: Tensor) -> None:
    if any(op.scalar(tensor) != 0 for tensor in tensors):
        raise ParameterError("its zero point or shift must be 0 for this type")


def _comparison(op: Operands) -> None:
    op.require_types(FLOATS, *op.inputs(2))
    op.require_types(["bool"], op.output)
    _map(op, op.node.name.lower(), op.inputs(2))


def _select(op: Operands) -> None:
    condition, *choices = op.inputs(3)
    op.require_types(["bool"], condition)
    op.require_types(ANY, *choices, op.output)
    if op.output.type == "int32":
        _on_bits(op, "select", *(tensor.index for tensor in op.inputs(3)))
    else:
        _map(op, "select", op.inputs(3))


def _clamp(op: Operands) -> None:
    (x,) = op.inputs(1)
    op.require_types(ORDERED, x, op.output)
    lowest, highest = (float(decoded(op.attribute(n), x.type, ())) for n in ("MinVal", "MaxVal"))
    if not lowest <= highest:
        raise ParameterError(f"its bounds are {lowest} and {highest}")
    _map(op, "clamp", (x,), lowest, highest, _nans(op))


def _cast(op: Operands) -> None:
    (x,) = op.inputs(1)
    if (x.type, op.output.type) == ("int32", "int8"):  # which keeps the low byte
        *rows, _, channels = shape = op.shapes[x.index]
        op.add(Slice((0,) * len(shape), (1,) * len(shape), (*rows, 1, channels)), x.index)
    elif x.format == op.output.format or "int4" in (x.type, op.output.type):
        raise ParameterError(f"not supported from {x.type} to {op.output.type}")
    else:
        _map(op, "cast", (x,))


def _fold(op: Operands, function: str, x: int, axis: int, *settings: str, keep: bool) -> int:
    rank, source = len(op.shapes[x]) - 1, op.node.inputs[0]
    axes = tuple(TERM if n == axis else n - (n > axis and not keep) for n in range(rank))
    result_rank = max(1, rank - (not keep))
    return op.add(
        Vector(function, (source.type,), op.output.type, (axes,), result_rank, settings), x
    )


def _reduce(op: Operands) -> None:
    (x,), name = op.inputs(1), op.node.name.lower()
    compares = name in ("reduce_max", "reduce_min")
    op.require_types(ORDERED if compares else FLOATS, x, op.output)
    # TOSA rounds to the tensor's type after each term, but for a sum of bf16.
    accumulator = "fp32" if (name, x.type) == ("reduce_sum", "bf16") else x.type
    _fold(op, name, x.index, op.axis(x), _nans(op) if compares else accumulator, keep=True)


def _argmax(op: Operands) -> None:
    (x,) = op.inputs(1)
    op.require_types(ORDERED, x)
    op.require_types(["int32"], op.output)
    _fold(op, "argmax", x.index, op.axis(x), _nans(op), keep=False)


def _max_pool(op: Operands) -> None:
    """Along the columns and then the rows. A tap in the padding repeats the nearest pixel."""
    (x,), sizes = op.inputs(1), (1, LARGEST_WINDOW)
    op.require_types(ORDERED, x, op.output)
    kernel, stride = (arrays.several(n, op.attribute(n), 2, sizes) for n in ("Kernel", "Stride"))
    top, bottom, left, right = arrays.several("Pad", op.attribute("Pad"), 4, (0, LARGEST_WINDOW))
    window = Window((stride[0], stride[1]), (top, bottom, left, right))
    shape = MaxPool((kernel[0], kernel[1]), window).output_shape(x.shape)
    if len(shape) != 4 or max(shape[1] * kernel[0], shape[2] * kernel[1]) > 2**20:
        raise ParameterError("its input must have 4 axes, and its windows 2^20 taps along each")
    tensor = x.index
    for axis, before in ((2, left), (1, top)):
        starts, taps = np.arange(shape[axis]) * stride[axis - 1] - before, kernel[axis - 1]
        indices = (starts[:, None] + np.arange(taps)).clip(0, x.shape[axis] - 1)
        tensor = op.add(Gather(axis - 5, indices.ravel()), tensor)
        gathered = op.shapes[tensor]
        tensor = op.add(Reshape((*gathered[:axis], *indices.shape, *gathered[axis + 1 :])), tensor)
        tensor = _fold(op, "reduce_max", tensor, axis + 1, _nans(op), keep=False)


def _matmul(op: Operands) -> None:
    a, b, *zero_points = op.inputs(4)
    op.require_types(ORDERED, a, b)
    if not len(a.shape) == len(b.shape) == 3 or a.shape[2] != b.shape[1]:
        raise ParameterError(f"matrices of shapes {a.shape} and {b.shape} cannot be multiplied")
    op.require_types(["int32"] if a.type == "int8" else FLOATS, op.output)
    if a.type != "int8":
        _require_zeros(op, *zero_points)
        axes = (0, 1, TERM), (0, TERM, 2)
        dot = Vector("dot", (a.type, b.type), op.output.type, axes, 3, (op.output.type,))
        op.add(dot, a.index, b.index)
        return
    operator = WideMatMul((op.scalar(zero_points[0]), op.scalar(zero_points[1])))
    x, y = (op.add(Reshape(each.shape), each.index) for each in (a, b))
    (_, rows, terms), columns, total = a.shape, b.shape[2], None
    if terms > 16 * op.most_terms:
        raise ParameterError(f"a sum may have at most {16 * op.most_terms} terms")
    for first in range(0, terms, op.most_terms):  # as many as the weight buffer holds
        count = min(op.most_terms, terms - first)
        part = op.add(
            operator,
            op.add(Slice((0, 0, first), (1, 1, 1), (a.shape[0], rows, count)), x),
            op.add(Slice((0, first, 0), (1, 1, 1), (b.shape[0], count, columns)), y),
        )
        total = part if total is None else _on_bits(op, "int_add", total, part)


def _rescale(op: Operands) -> None:
    x, multiplier, shift, input_zero_point, zero_point = op.inputs(5)
    op.require_types(["int32", "int8"], x)
    op.require_types(["int8"], op.output)
    if (
        not op.attribute("Scale32")
        or op.attribute("InputUnsigned")
        or op.attribute("OutputUnsigned")
    ):
        raise ParameterError("only signed values with scale32 are supported")
    op.require_types(["int32"], multiplier)
    op.require_types(["int8"], shift)
    channels = op.shapes[x.index][-1] if op.attribute("PerChannel") else 1
    if multiplier.shape != (channels,):
        raise ParameterError(f"it needs {channels} multipliers, not shape {multiplier.shape}")
    shifts = arrays.integers("a shift", shift.values(), (2, 62)).astype(np.int64)
    rounding = ROUNDINGS[op.one_of("RoundingMode", ROUNDINGS)]
    requant = Requant(multiplier.values(), 31 - shifts, op.scalar(zero_point), rounding=rounding)
    tensor = x.index
    if x.type == "int8":
        centre = op.scalar(input_zero_point)
        tensor = op.add(Vector.elementwise("centre", ("int8",), "int32", _rank(x), centre), tensor)
    else:
        _require_zeros(op, input_zero_point)
    op.add(Rescale(requant), tensor)


def _moved(op: Operands, count: int = 1) -> Tensor:
    x = op.inputs(count)[0]
    op.require_types(ANY, x, op.output)
    return x


def identity(op: Operands) -> None:
    x = _moved(op)
    op.add(Transpose(tuple(range(_rank(x) + 1))), x.index)


def _transpose(op: Operands) -> None:
    x, order = _moved(op), op.attribute("Perms").tolist()
    Transpose(tuple(order)).output_shape(x.shape)
    *rows, last = (_with_planes(axis, _rank(x)) for axis in order or [0])
    op.add(Transpose((*rows, _rank(x) - 1, last)), x.index)


def _reverse(op: Operands) -> None:
    x = _moved(op)
    shape, axis = op.shapes[x.index], _with_planes(op.axis(x), _rank(x))
    starts = tuple((size - 1) * (n == axis) for n, size in enumerate(shape))
    steps = tuple(-1 if n == axis else 1 for n in range(len(shape)))
    op.add(Slice(starts, steps, shape), x.index)


def _concat(op: Operands) -> None:
    op.require_types(ANY, *op.node.inputs, op.output)
    rank = len(op.output.shape)
    if any(len(tensor.shape) != rank for tensor in op.node.inputs):
        raise ParameterError("its inputs must have as many axes as its result")
    axis = _with_planes(op.axis(op.output), rank) - rank - 1
    op.add(Concatenate(axis), *(tensor.index for tensor in op.node.inputs))


def _reshape(op: Operands) -> None:
    x, shape = _moved(op, 2), op.node.inputs[1]
    op.require_types([SHAPE], shape)
    wanted = shape.values().tolist()
    if len(wanted) != len(op.output.shape) or any(
        size not in (-1, declared) for size, declared in zip(wanted, op.output.shape, strict=True)
    ):
        raise ParameterError(f"it asks for shape {wanted[:8]}, and gives {op.output.shape}")
    op.reshaped(x.index, op.output.shape)


_UNARY = ("ABS", "CEIL", "COS", "ERF", "EXP", "FLOOR", "LOG", "RECIPROCAL", "RSQRT", "SIGMOID")
CONVERTERS: dict[str, Callable[[Operands], None]] = {
    **dict.fromkeys((*_UNARY, "SIN", "TANH"), partial(_elementwise, 1, FLOATS)),
    **dict.fromkeys(("ADD", "SUB", "POW", "MAXIMUM", "MINIMUM"), partial(_elementwise, 2, FLOATS)),
    **{f"LOGICAL_{name}": partial(_elementwise, 2, ("bool",)) for name in ("AND", "OR", "XOR")},
    "LOGICAL_NOT": partial(_elementwise, 1, ("bool",)),
    "MUL": partial(_with_zeros, 2, 1),
    "NEGATE": partial(_with_zeros, 1, 2),
    **dict.fromkeys(("EQUAL", "GREATER", "GREATER_EQUAL"), _comparison),
    **{f"REDUCE_{name}": _reduce for name in ("MAX", "MIN", "PRODUCT", "SUM")},
    "SELECT": _select,
    "CLAMP": _clamp,
    "CAST": _cast,
    "ARGMAX": _argmax,
    "MAX_POOL2D": _max_pool,
    "MATMUL": _matmul,
    "RESCALE": _rescale,
    "IDENTITY": identity,
    "TRANSPOSE": _transpose,
    "REVERSE": _reverse,
    "CONCAT": _concat,
    "RESHAPE": _reshape,
}
