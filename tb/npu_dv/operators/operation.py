"""An operator with its inputs, and the tags under which operators are saved."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeAlias

from npu_dv.kit.core.archive import tag_all, tagged
from npu_models import (
    Add,
    ArgMax,
    AveragePool,
    BatchMatMul,
    Clamp,
    Concatenate,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    Gather,
    Lookup,
    Maximum,
    MaxPool,
    Minimum,
    Mul,
    NpuConfig,
    Pad,
    PRelu,
    ReduceMax,
    ReduceMin,
    ReduceSum,
    Requant,
    Reshape,
    Slice,
    Softmax,
    SquaredDifference,
    Sub,
    Tile,
    Transpose,
    Window,
)
from npu_models.graph.layers import Constant, Graph, Input, Layer
from npu_models.numerics.arrays import Array
from npu_models.reference.vector import Vector
from npu_models.reference.wide import Rescale, WideMatMul

tag_all(NpuConfig=NpuConfig, Graph=Graph, Input=Input, Layer=Layer, Constant=Constant)
tag_all(
    Window=Window,
    Requant=Requant,
    Conv2D=Conv2D,
    DepthwiseConv2D=DepthwiseConv2D,
    FullyConnected=FullyConnected,
    Add=Add,
    Sub=Sub,
    SquaredDifference=SquaredDifference,
    Mul=Mul,
    PRelu=PRelu,
    Maximum=Maximum,
    Minimum=Minimum,
    Clamp=Clamp,
    Lookup=Lookup,
    BatchMatMul=BatchMatMul,
    Reshape=Reshape,
    Transpose=Transpose,
    Slice=Slice,
    Pad=Pad,
    Tile=Tile,
    Gather=Gather,
    Concatenate=Concatenate,
    MaxPool=MaxPool,
    AveragePool=AveragePool,
    ReduceSum=ReduceSum,
    ReduceMax=ReduceMax,
    ReduceMin=ReduceMin,
    ArgMax=ArgMax,
    Softmax=Softmax,
    Vector=Vector,
    WideMatMul=WideMatMul,
    Rescale=Rescale,
)

Fields: TypeAlias = dict[str, Any]


@tagged("Operation")
@dataclass(frozen=True)
class Operation:
    operator: Any  # of a kind that the case's bench knows
    inputs: tuple[Array, ...]


def with_members(operator: Any, changes: dict[str, Any]) -> Any:
    """Sets those members that the operator, or a part of it, has."""
    own = {each.name: getattr(operator, each.name) for each in fields(operator)}
    parts = {name: with_members(part, changes) for name, part in own.items() if is_dataclass(part)}
    return replace(operator, **parts | {name: changes[name] for name in own.keys() & changes})


Operations = Iterator[Operation]
