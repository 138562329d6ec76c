"""The reference model of the npu-dv NPU, its model reader and its compiler. No simulator needed."""

from npu_models.compiler import NpuConfig, Program, compile_graph
from npu_models.errors import ArithmeticFault, ModelError, ParameterError
from npu_models.frontends import load_model
from npu_models.graph import Graph, Input, Layer
from npu_models.reference import (
    Add,
    AveragePool,
    Clamp,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    MaxPool,
    Operator,
    Requant,
    Reshape,
    Softmax,
    Window,
)
from npu_models.reference.fixed_point import quantize_multiplier

__all__ = [
    "Add",
    "ArithmeticFault",
    "AveragePool",
    "Clamp",
    "Conv2D",
    "DepthwiseConv2D",
    "FullyConnected",
    "Graph",
    "Input",
    "Layer",
    "MaxPool",
    "ModelError",
    "NpuConfig",
    "Operator",
    "ParameterError",
    "Program",
    "Requant",
    "Reshape",
    "Softmax",
    "Window",
    "compile_graph",
    "load_model",
    "quantize_multiplier",
]
