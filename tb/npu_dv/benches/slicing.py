"""Some of an operation's rows, channels, terms or kernel, as an operation of its own."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from npu_dv.benches.block_operators import TileSums
from npu_dv.case import Operation
from npu_models import (
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    ParameterError,
    Requant,
    Reshape,
    Window,
)
from npu_models.reference.checks import Array
from npu_models.reference.convolution import WeightedSum
from npu_models.reference.pooling import Pool

CHANNEL, TERM = "channel", "term"
_SPATIAL = {"row": 0, "column": 1}
_KERNEL = {"kernel row": 0, "kernel column": 1}


def axes(operation: Operation) -> dict[str, int]:
    """The length of each axis that `take` accepts. A number names an axis of the inputs."""
    operator, x = operation.operator, operation.inputs[0]
    if isinstance(operator, TileSums):
        return {"0": len(x), CHANNEL: operator.bias.size, TERM: x.shape[1]}
    if isinstance(operator, Reshape):
        return {"whole rows": x.size // _common_run(operator, x)}
    channels = operator.bias.size if isinstance(operator, WeightedSum) else x.shape[-1]
    if isinstance(operator, Conv2D | DepthwiseConv2D | Pool):
        shape = operator.window.output_shape(x.shape, operator.kernel)
        found = {"row": shape[-3], "column": shape[-2], CHANNEL: channels}
        found |= dict(zip(_KERNEL, operator.kernel, strict=True))
        return found | ({TERM: x.shape[-1]} if isinstance(operator, Conv2D) else {})
    if isinstance(operator, FullyConnected):
        x = _as_rows(operator, x)
    found = {str(axis): length for axis, length in enumerate(x.shape[:-1])} | {CHANNEL: channels}
    return found | ({TERM: x.shape[-1]} if isinstance(operator, FullyConnected) else {})


def take(operation: Operation, axis: str, indices: Array) -> Operation:
    """Along an image or a kernel the indices must be consecutive. May raise ParameterError."""
    operator, inputs = operation.operator, operation.inputs
    if isinstance(operator, FullyConnected):
        operator, inputs = replace(operator, rows=None), (_as_rows(operator, inputs[0]),)
    if axis == CHANNEL:
        return _channels(operator, inputs, indices)
    if axis in _SPATIAL or axis in _KERNEL:
        return _cropped(operator, inputs[0], axis, int(indices[0]), int(indices[-1]))
    if isinstance(operator, Reshape):
        x = inputs[0].reshape(-1, _common_run(operator, inputs[0]))[indices]
        shape = (x.size // operator.shape[-1], operator.shape[-1])
        return Operation(Reshape(shape), (x.reshape(-1, inputs[0].shape[-1]),))
    if axis == TERM and isinstance(operator, TileSums):
        terms: dict[str, Any] = {
            "weights": operator.weights[indices],
            "source_lanes": operator.source_lanes[indices],
        }
        return Operation(replace(operator, **terms), (inputs[0][:, indices],))
    if axis == TERM:
        weights = operator.weights[..., indices]
        return Operation(replace(operator, weights=weights), (inputs[0][..., indices],))
    return Operation(operator, tuple(np.take(x, indices, int(axis)) for x in inputs))


def _common_run(reshape: Reshape, x: Array) -> int:
    return math.lcm(x.shape[-1], reshape.shape[-1])


def _as_rows(operator: FullyConnected, x: Array) -> Array:
    return x if operator.rows is None else x.reshape(*operator.rows, -1)


def _scales(requant: Requant, indices: Array) -> Requant:
    if requant.multiplier.size == 1:
        return requant
    return replace(requant, multiplier=requant.multiplier[indices], shift=requant.shift[indices])


def _channels(operator: Any, inputs: tuple[Array, ...], indices: Array) -> Operation:
    if isinstance(operator, TileSums):
        columns = {
            name: getattr(operator, name)[..., indices]
            for name in ("weights", "source_lanes", "bias")
        }
        return Operation(replace(operator, **columns), inputs)
    if not isinstance(operator, WeightedSum):
        taken = _scales(operator, indices) if isinstance(operator, Requant) else operator
        return Operation(taken, tuple(x[..., indices] for x in inputs))

    (x,), depthwise = inputs, isinstance(operator, DepthwiseConv2D)
    if depthwise:
        sources = indices // (operator.bias.size // x.shape[-1])
        distinct, repeats = np.unique(sources, return_counts=True)
        x = x[..., distinct if len(set(repeats)) == 1 else sources]
    weights = operator.weights[..., indices] if depthwise else operator.weights[indices]
    requant = _scales(operator.requant, indices)
    return Operation(
        replace(operator, weights=weights, bias=operator.bias[indices], requant=requant), (x,)
    )


def _cropped(operator: Any, x: Array, name: str, first: int, last: int) -> Operation:
    """Keeps just the input that the chosen positions or taps read, and their padding."""
    window, axis = operator.window, (_SPATIAL | _KERNEL)[name]
    size = x.shape[axis - 3]
    positions = (0, window.positions(axis, size, operator.kernel) - 1)
    taps = (0, operator.kernel[axis] - 1)
    if name in _SPATIAL:
        positions = (first, last)
    else:
        taps = (first, last)
        if isinstance(operator, Pool):
            kernel = [last - first + 1 if n == axis else k for n, k in enumerate(operator.kernel)]
            operator = replace(operator, kernel=(kernel[0], kernel[1]))
        else:
            kept = np.take(operator.weights, range(first, last + 1), axis - 3)
            operator = replace(operator, weights=kept)

    start, end = (
        position * window.stride[axis] + tap * window.dilation[axis] - window.padding[2 * axis]
        for position, tap in zip(positions, taps, strict=True)
    )
    low, high = max(start, 0), min(end, size - 1)
    if low > high:
        raise ParameterError("nothing but padding is left")
    top, bottom, left, right = window.padding
    padding = (
        (low - start, end - high, left, right)
        if axis == 0
        else (top, bottom, low - start, end - high)
    )
    operator = replace(operator, window=Window(window.stride, padding, window.dilation))
    return Operation(operator, (np.take(x, range(low, high + 1), axis - 3),))
