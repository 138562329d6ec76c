"""A test as data: what is sent, and under which stalls and resets."""

from dataclasses import dataclass, field
from typing import Any

from npu_dv.axis.traffic import Traffic
from npu_models import NpuConfig
from npu_models.reference.checks import Array

BULK, PER_BEAT, COCOTBEXT = "bulk", "per_beat", "cocotbext_axi"


@dataclass(frozen=True)
class Operation:
    operator: Any  # of a kind that the case's bench knows
    inputs: tuple[Array, ...]


@dataclass(frozen=True)
class Phase:
    """Operations sent back to back. With `cut`, only that many beats are, and a reset follows."""

    operations: tuple[Operation, ...]
    traffic: Traffic = field(default_factory=Traffic)
    cut: int | None = None


@dataclass(frozen=True)
class Case:
    block: str
    test: str
    seed: int  # also fills the registers and memories that no reset reaches
    phases: tuple[Phase, ...]
    config: NpuConfig = field(default_factory=NpuConfig)
    transport: str = BULK

    @property
    def name(self) -> str:
        return f"{self.block}.{self.test}"
