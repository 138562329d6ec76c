"""The int8 arithmetic that the RTL is held to, one operator family a file."""

from npu_models.reference.convolution import Conv2D, DepthwiseConv2D, FullyConnected
from npu_models.reference.elementwise import (
    Add,
    Clamp,
    Lookup,
    Maximum,
    Minimum,
    Mul,
    PRelu,
    SquaredDifference,
    Sub,
)
from npu_models.reference.matmul import BatchMatMul
from npu_models.reference.movement import Concatenate, Gather, Pad, Reshape, Slice, Tile, Transpose
from npu_models.reference.operator import Operator
from npu_models.reference.pooling import AveragePool, MaxPool
from npu_models.reference.reduction import ArgMax, ReduceMax, ReduceMin, ReduceSum
from npu_models.reference.requant import Requant
from npu_models.reference.softmax import Softmax
from npu_models.reference.window import Window

__all__ = [
    "Add",
    "ArgMax",
    "AveragePool",
    "BatchMatMul",
    "Clamp",
    "Concatenate",
    "Conv2D",
    "DepthwiseConv2D",
    "FullyConnected",
    "Gather",
    "Lookup",
    "MaxPool",
    "Maximum",
    "Minimum",
    "Mul",
    "Operator",
    "PRelu",
    "Pad",
    "ReduceMax",
    "ReduceMin",
    "ReduceSum",
    "Requant",
    "Reshape",
    "Slice",
    "Softmax",
    "SquaredDifference",
    "Sub",
    "Tile",
    "Transpose",
    "Window",
]
