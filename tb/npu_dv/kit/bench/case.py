"""A test as data: what is sent, and under which stalls and resets."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

from npu_dv.kit.core.archive import tag_all, tagged
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.traffic import Traffic
from npu_models import (
    Add,
    ArgMax,
    AveragePool,
    BatchMatMul,
    Clamp,
    Concatenate,
    Constant,
    Conv2D,
    DepthwiseConv2D,
    FullyConnected,
    Gather,
    Graph,
    Input,
    Layer,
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

BULK, PER_BEAT, COCOTBEXT = "bulk", "per_beat", "cocotbext_axi"


@tagged("Operation")
@dataclass(frozen=True)
class Operation:
    operator: Any  # of a kind that the case's bench knows
    inputs: tuple[Array, ...]


@tagged("Phase")
@dataclass(frozen=True)
class Phase:
    """Operations sent back to back. With `cut`, only that many beats are, and a reset follows."""

    operations: tuple[Operation, ...]
    traffic: Traffic = field(default_factory=Traffic)
    cut: int | None = None


@tagged("Case")
@dataclass(frozen=True)
class Case:
    block: str
    test: str
    seed: int  # also fills the registers and memories that no reset reaches
    phases: tuple[Phase, ...]
    config: NpuConfig = field(default_factory=NpuConfig)
    transport: str = BULK
    design: Design | None = None  # a user's, in place of our block
    budget: int | None = None  # the most cycles that a model's inference may take

    @property
    def name(self) -> str:
        return f"{self.block}.{self.test}"


def with_members(operator: Any, changes: dict[str, Any]) -> Any:
    """Sets those members that the operator, or a part of it, has."""
    own = {each.name: getattr(operator, each.name) for each in fields(operator)}
    parts = {name: with_members(part, changes) for name, part in own.items() if is_dataclass(part)}
    return replace(operator, **parts | {name: changes[name] for name in own.keys() & changes})
