"""Convolutions, pools and matrix products, with constants derived as tflite-micro does."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.frontends.tflite.movement import batch_to_space, block_settings, paddings
from npu_models.frontends.tflite.operands import Converter, Operands, scales_of
from npu_models.numerics.arrays import INT8, Shape
from npu_models.numerics.errors import ParameterError
from npu_models.reference import (
    AveragePool,
    BatchMatMul,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    MaxPool,
    Reshape,
    Softmax,
    Transpose,
    Window,
)
from npu_models.reference.pooling import Pool

LARGEST_POOL_KERNEL = 4096
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


def _window(options: Any, shape: Shape, kernel: Shape) -> Window:
    if len(shape) != 4 or len(kernel) != 2:
        raise ParameterError(f"its input and weights must have 4 axes; the input is {shape}")
    stride = (options.strideH, options.strideW)
    dilation = (getattr(options, "dilationHFactor", 1), getattr(options, "dilationWFactor", 1))
    if options.padding == schema.Padding.SAME:
        return Window.same(shape[1:3], kernel, stride, dilation)
    return Window(stride, dilation=dilation)


def _weighted(operands: Operands, options: Any, channel_axis: int) -> dict[str, Any]:
    """The arguments that convolutions and fully connected layers share."""
    source = operands.quantization()
    weights, stored = operands.constant(1, "int8", "weights"), operands.required(1)
    if weights.ndim <= channel_axis or not weights.size:
        raise ParameterError(f"its weights have the wrong shape, {weights.shape}")
    weight_scales, weight_zero_points = scales_of(stored), set(stored.zero_points.tolist()) or {0}
    if len(weight_scales) > 1 and stored.quantized_axis != channel_axis:
        raise ParameterError("its weights must be quantized by output channel")
    if weight_zero_points != {0} and (weights.ndim != 2 or len(weight_scales) > 1):
        raise ParameterError("its weight zero point must be 0")
    output_scale = operands.result.scale
    reals = (source.scale * scale / output_scale for scale in weight_scales)
    no_bias = np.zeros(weights.shape[channel_axis], np.int32)
    return {
        "weights": weights,
        "bias": operands.constant(2, "int32", "bias").ravel() if operands.optional(2) else no_bias,
        "requant": operands.requant(*reals, options=options),
        "input_zero_point": source.zero_point,
        "weight_zero_point": weight_zero_points.pop(),
    }


def _convolution_of(operands: Operands) -> Conv2D | DepthwiseConv2D:
    if operands.node.name == "CONV_2D":
        options = operands.options(schema.Conv2DOptionsT)
        shared = _weighted(operands, options, channel_axis=0)
        kernel = shared["weights"].shape[1:-1]
        return Conv2D(**shared, window=_window(options, operands.shape(), kernel))
    options = operands.options(schema.DepthwiseConv2DOptionsT)
    shared = _weighted(operands, options, channel_axis=3)
    weights = shared.pop("weights")
    if len(weights) != 1:
        raise ParameterError(f"its weights have the wrong shape, {weights.shape}")
    window = _window(options, operands.shape(), weights.shape[1:-1])
    return DepthwiseConv2D(weights[0], **shared, window=window)


def _pad_before(operands: Operands, neutral: int) -> tuple[int, list[int]]:
    """The input of a PAD that only frames the image with `neutral`, and that frame's sides."""
    pad = operands.producer("PAD", "PADV2")
    try:
        if pad and (found := paddings(pad)).value == neutral and len(found.before) in (3, 4):
            sides = [n for pair in zip(found.before, found.after, strict=True) for n in pair]
            if not any(sides[:2] + sides[-2:]) and min(sides) >= 0:
                return pad.activation(), [0, 0, *sides[2:-2]][-4:]
    except ParameterError:
        pass  # the PAD is then refused in its own right
    return operands.activation(), [0] * 4


def _framed(window: Window, kernel: Shape, *frames: list[int]) -> Window | None:
    """With more padding, unless some window would then hold nothing else."""
    sides = [sum(each) for each in zip(window.padding, *frames, strict=True)]
    if not all(0 <= side < window.span(n // 2, kernel) for n, side in enumerate(sides)):
        return None
    return replace(window, padding=(sides[0], sides[1], sides[2], sides[3]))


def _finish_windowed(
    operands: Operands, operator: Conv2D | DepthwiseConv2D | Pool, neutral: int
) -> None:
    source, frame = _pad_before(operands, neutral)
    if window := _framed(operator.window, operator.kernel, frame):
        operands.finish(replace(operator, window=window), source)
    else:
        operands.finish(operator, operands.activation())


def _convolution(operands: Operands) -> None:
    operator = _convolution_of(operands)
    _finish_windowed(operands, operator, operator.input_zero_point)


def _dilated_or_moved(operands: Operands) -> None:
    """SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND are one dilated convolution."""
    try:
        if _dilated(operands):
            return
    except ParameterError:
        operands.layers.clear()
    batch_to_space(operands)


def _through_unit_axis(operands: Operands, *names: str) -> Operands | None:
    """Keras wraps a 1-D convolution in reshapes that add and remove a height of 1."""
    between = operands.producer("RESHAPE", "EXPAND_DIMS", "SQUEEZE")
    if between is None:
        return operands.producer(*names)
    short, long = sorted((between.shape(), operands.shape()), key=len)
    fits = len(short) == 3 and long == (short[0], 1, *short[1:])
    return between.producer(*names) if fits else None


def _dilated(operands: Operands) -> bool:
    inner = _through_unit_axis(operands, *CONVOLUTIONS)
    first = inner and _through_unit_axis(inner, "SPACE_TO_BATCH_ND")
    if not inner or not first or len(first.shape()) != len(operands.shape()):
        return False
    operator, (block, added), (last_block, cropped) = (
        _convolution_of(inner),
        block_settings(first),
        block_settings(operands),
    )
    if operator.window != Window() or block != last_block:
        return False
    if first.result.zero_point != operator.input_zero_point:
        return False
    rows, columns = (1, *block)[-2:]
    frame = [0, 0, *(pad - crop for pad, crop in zip(added, cropped, strict=True))][-4:]
    dilated = Window(dilation=(rows, columns))
    source, more = _pad_before(first, operator.input_zero_point)
    window = _framed(dilated, operator.kernel, frame, more)
    if window is None:
        source, window = first.activation(), _framed(dilated, operator.kernel, frame)
    if window is None:
        return False
    operator, shape = replace(operator, window=window), operands.known.shapes[source]
    if len(shape) == 4:
        operands.finish(operator, source)
    else:
        result = operands.then(operator, operands.then(Reshape((shape[0], 1, *shape[1:])), source))
        batch, _, *rest = operands.known.shapes[result]
        operands.finish(Reshape((batch, *rest)), result)
    return True


def _pool(kind: type[Pool], operands: Operands) -> None:
    options = operands.options(schema.Pool2DOptionsT)
    if operands.quantization() != operands.result:
        raise ParameterError("its input and output must have the same quantization")
    kernel = (options.filterHeight, options.filterWidth)
    if max(kernel) > LARGEST_POOL_KERNEL:
        raise ParameterError(f"its kernel must be at most {LARGEST_POOL_KERNEL} a side")
    window = _window(options, operands.shape(), kernel)
    operator = kind(kernel, window, operands.requant(1, options=options).activation)
    if kind is MaxPool:
        _finish_windowed(operands, operator, INT8[0])
    else:  # a frame would count in the average, as a window's own padding does not
        operands.finish(operator, operands.activation())


def _fully_connected(operands: Operands) -> None:
    options = operands.options(schema.FullyConnectedOptionsT)
    if options.weightsFormat != schema.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise ParameterError("shuffled weights are not supported")
    shared = _weighted(operands, options, channel_axis=0)
    rows = (max(1, math.prod(operands.shape()) // shared["weights"].shape[-1]),)
    operator = FullyConnected(**shared, rows=None if options.keepNumDims else rows)
    operands.finish(operator, operands.activation())


def _batch_matmul(operands: Operands) -> None:
    options = operands.options(schema.BatchMatMulOptionsT)
    a, b = operands.quantization(0), operands.quantization(1)
    requant = operands.requant(a.scale * b.scale / operands.result.scale)

    def operand(position: int, transposed: bool) -> int:
        tensor, rank = operands.activation(position), len(operands.shape(position))
        order = (*range(rank - 2), rank - 1, rank - 2)
        return operands.then(Transpose(order), tensor) if transposed else tensor

    left, right = operand(0, options.adjX), operand(1, options.adjY)
    weights = operands.known.constants.get(right)
    if weights is None or weights.ndim != 2 or len(operands.shape()) < 2:
        operands.finish(BatchMatMul((a.zero_point, b.zero_point), requant), left, right)
        return
    zero_points = {"input_zero_point": a.zero_point, "weight_zero_point": b.zero_point}
    bias = np.zeros(weights.shape[1], np.int32)
    operands.finish(FullyConnected(weights.T, bias, requant, None, **zero_points), left)


def _softmax(operands: Operands) -> None:
    scale, beta = operands.quantization().scale, operands.options(schema.SoftmaxOptionsT).beta
    if operands.result != (1 / 256, -128):
        raise ParameterError("its output must have scale 1/256 and zero point -128")
    operands.finish(Softmax.from_scale(scale, beta), operands.activation())


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(CONVOLUTIONS, _convolution),
    "BATCH_TO_SPACE_ND": _dilated_or_moved,
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "MAX_POOL_2D": partial(_pool, MaxPool),
    "AVERAGE_POOL_2D": partial(_pool, AveragePool),
    "SOFTMAX": _softmax,
}
