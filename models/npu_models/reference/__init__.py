"""The int8 arithmetic that the RTL is held to, one operator family a file."""

from npu_models.reference.convolution import Conv2D, DepthwiseConv2D, FullyConnected
from npu_models.reference.elementwise import Add, Clamp
from npu_models.reference.movement import Reshape
from npu_models.reference.operator import Operator
from npu_models.reference.pooling import AveragePool, MaxPool
from npu_models.reference.requant import Requant
from npu_models.reference.softmax import Softmax
from npu_models.reference.window import Window

__all__ = [
    "Add",
    "AveragePool",
    "Clamp",
    "Conv2D",
    "DepthwiseConv2D",
    "FullyConnected",
    "MaxPool",
    "Operator",
    "Requant",
    "Reshape",
    "Softmax",
    "Window",
]
