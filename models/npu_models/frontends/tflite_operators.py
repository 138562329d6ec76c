"""From each TensorFlow Lite operator to ours, with constants derived as tflite-micro does."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from npu_models.errors import ParameterError
from npu_models.frontends.tflite_file import Node, Tensor, damaged, names_of
from npu_models.reference import (
    Add,
    AveragePool,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    MaxPool,
    Operator,
    Requant,
    Reshape,
    Softmax,
    Window,
    checks,
)
from npu_models.reference.checks import INT8, Array, Shape
from npu_models.reference.elementwise import ADD_HEADROOM
from npu_models.reference.fixed_point import quantize_multiplier
from npu_models.reference.pooling import Pool

ACTIVATION_NAMES = names_of(schema.ActivationFunctionType)
ACTIVATION_BOUNDS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}
LARGEST_POOL_KERNEL = 4096


class Operands:
    """A node's tensors and options, each checked as it is asked for."""

    def __init__(self, node: Node, shapes: Mapping[int, Shape]) -> None:
        if len(node.outputs) != 1:
            raise damaged(f"a {node.name} has {len(node.outputs)} outputs")
        self.node = node
        self.shapes = shapes
        self.output = _of_type(node.outputs[0], "int8", "output")

    def optional(self, position: int) -> Tensor | None:
        return self.node.inputs[position] if position < len(self.node.inputs) else None

    def required(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise damaged(f"a {self.node.name} lacks input {position}")
        return tensor

    def activation(self, position: int = 0) -> Tensor:
        tensor = _of_type(self.required(position), "int8", "input")
        if tensor.data is not None:
            raise ParameterError("a constant operand is not supported")
        if tensor.index not in self.shapes:
            raise damaged(f"a {self.node.name} reads tensor {tensor.index} before it is produced")
        return tensor

    @property
    def shape(self) -> Shape:
        return self.shapes[self.activation().index]

    def constant(self, position: int, dtype: str, what: str) -> Array:
        tensor = _of_type(self.required(position), dtype, what)
        if tensor.data is None:
            raise ParameterError(f"its {what} must be constant")
        return tensor.values()

    def options(self, kind: type) -> Any:
        if self.node.options is None:
            return kind()
        if not isinstance(self.node.options, kind):
            raise damaged(f"a {self.node.name} has another operator's options")
        return self.node.options


def _of_type(tensor: Tensor, dtype: str, what: str) -> Tensor:
    if tensor.dtype != dtype:
        raise ParameterError(f"its {what} must be {dtype}, not {tensor.dtype}")
    return tensor


def _scales(tensor: Tensor) -> list[float]:
    scales = [float(scale) for scale in tensor.scales]
    if not scales or not all(0 <= scale < math.inf for scale in scales):
        raise ParameterError(f"tensor {tensor.index} lacks a valid quantization scale")
    return scales


def quantization(tensor: Tensor) -> tuple[float, int]:
    """An activation's scale and zero point."""
    scales = _scales(tensor)
    if len(scales) != 1 or scales[0] == 0 or tensor.zero_points.size != 1:
        raise ParameterError(f"tensor {tensor.index} must have one scale and one zero point")
    return scales[0], checks.integer("a zero point", int(tensor.zero_points[0]), INT8)


def _activation(options: Any, output: Tensor) -> tuple[int, int]:
    name = ACTIVATION_NAMES.get(options.fusedActivationFunction, "of unknown kind")
    if name not in ACTIVATION_BOUNDS:
        raise ParameterError(f"a fused activation {name} is not supported")
    scale, zero_point = quantization(output)

    def quantized(bound: float) -> int:
        with np.errstate(over="ignore"):
            steps = min(abs(float(np.float32(bound) / np.float32(scale))), 256.0)
        rounded = int(math.copysign(math.floor(steps + 0.5), bound))
        return min(max(zero_point + rounded, INT8[0]), INT8[1])

    lowest, highest = ACTIVATION_BOUNDS[name]
    return quantized(lowest), quantized(highest)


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
    weights, stored = operands.constant(1, "int8", "weights"), operands.required(1)
    if weights.ndim <= channel_axis:
        raise ParameterError(f"its weights have the wrong shape, {weights.shape}")
    weight_scales, weight_zero_points = _scales(stored), set(stored.zero_points.tolist()) or {0}
    if len(weight_scales) > 1 and stored.quantized_axis != channel_axis:
        raise ParameterError("its weights must be quantized by output channel")
    if weight_zero_points != {0} and (weights.ndim != 2 or len(weight_scales) > 1):
        raise ParameterError("its weight zero point must be 0")
    input_scale, input_zero_point = quantization(operands.activation())
    output_scale, output_zero_point = quantization(operands.output)
    scales = np.array([quantize_multiplier(input_scale * s / output_scale) for s in weight_scales])
    no_bias = np.zeros(weights.shape[channel_axis], np.int32)
    return {
        "weights": weights,
        "bias": operands.constant(2, "int32", "bias").ravel() if operands.optional(2) else no_bias,
        "requant": Requant(
            scales[:, 0], scales[:, 1], output_zero_point, _activation(options, operands.output)
        ),
        "input_zero_point": input_zero_point,
        "weight_zero_point": weight_zero_points.pop(),
    }


def _conv(operands: Operands) -> Operator:
    options = operands.options(schema.Conv2DOptionsT)
    shared = _weighted(operands, options, channel_axis=0)
    return Conv2D(**shared, window=_window(options, operands.shape, shared["weights"].shape[1:-1]))


def _depthwise(operands: Operands) -> Operator:
    options = operands.options(schema.DepthwiseConv2DOptionsT)
    shared = _weighted(operands, options, channel_axis=3)
    weights = shared.pop("weights")
    if len(weights) != 1:
        raise ParameterError(f"its weights have the wrong shape, {weights.shape}")
    window = _window(options, operands.shape, weights.shape[1:-1])
    return DepthwiseConv2D(weights[0], **shared, window=window)


def _fully_connected(operands: Operands) -> Operator:
    options = operands.options(schema.FullyConnectedOptionsT)
    if options.weightsFormat != schema.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise ParameterError("shuffled weights are not supported")
    shared = _weighted(operands, options, channel_axis=0)
    rows = (max(1, math.prod(operands.shape) // shared["weights"].shape[-1]),)
    return FullyConnected(**shared, rows=None if options.keepNumDims else rows)


def _add(operands: Operands) -> Operator:
    (a_scale, a_zero), (b_scale, b_zero) = (quantization(operands.activation(n)) for n in (0, 1))
    output_scale, output_zero_point = quantization(operands.output)
    common = 2 * max(a_scale, b_scale)
    a, b = quantize_multiplier(a_scale / common), quantize_multiplier(b_scale / common)
    output = np.array(quantize_multiplier(common / (2**ADD_HEADROOM * output_scale)))
    activation = _activation(operands.options(schema.AddOptionsT), operands.output)
    requant = Requant(output[:1], output[1:], output_zero_point, activation)
    return Add((a_zero, b_zero), (a[0], b[0]), (a[1], b[1]), requant)


def _pool(kind: type[Pool], operands: Operands) -> Operator:
    options = operands.options(schema.Pool2DOptionsT)
    if quantization(operands.activation()) != quantization(operands.output):
        raise ParameterError("its input and output must have the same quantization")
    kernel = (options.filterHeight, options.filterWidth)
    if max(kernel) > LARGEST_POOL_KERNEL:
        raise ParameterError(f"its kernel must be at most {LARGEST_POOL_KERNEL} a side")
    window = _window(options, operands.shape, kernel)
    return kind(kernel, window, _activation(options, operands.output))


def _reshape(operands: Operands) -> Operator:
    target, shape = operands.optional(1), list(operands.output.shape)
    if target is not None and target.data is not None and target.dtype == "int32":
        shape = target.values().ravel()[:8].tolist()
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = math.prod(operands.shape) // -math.prod(shape)
    return Reshape(tuple(shape))


def _softmax(operands: Operands) -> Operator:
    if quantization(operands.output) != (1 / 256, -128):
        raise ParameterError("its output must have scale 1/256 and zero point -128")
    beta = operands.options(schema.SoftmaxOptionsT).beta
    return Softmax.from_scale(quantization(operands.activation())[0], beta)


CONVERTERS: dict[str, Callable[[Operands], Operator]] = {
    "CONV_2D": _conv,
    "DEPTHWISE_CONV_2D": _depthwise,
    "FULLY_CONNECTED": _fully_connected,
    "ADD": _add,
    "MAX_POOL_2D": partial(_pool, MaxPool),
    "AVERAGE_POOL_2D": partial(_pool, AveragePool),
    "RESHAPE": _reshape,
    "SOFTMAX": _softmax,
}
