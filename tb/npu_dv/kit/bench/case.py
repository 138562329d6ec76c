"""A test as data: what is sent, and under which stalls and resets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from npu_dv.kit.bench.tests import BULK
from npu_dv.kit.core.archive import tagged
from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.traffic import Interruption, Traffic


@tagged("Phase")
@dataclass(frozen=True)
class Phase:
    """Operations sent back to back.

    An `interruption` falls on the last of them that share their settings. `cut` is what cases up
    to version 4 have in its place: a reset once the first input has taken that many beats.
    """

    operations: tuple[Any, ...]  # plain data, of the kind that the bench knows
    traffic: Traffic = field(default_factory=Traffic)
    cut: int | None = None
    interruption: Interruption | None = None

    @property
    def ends_in_reset(self) -> bool:
        return self.cut is not None or self.interruption is not None


@tagged("BenchFile")
@dataclass(frozen=True)
class BenchFile:
    path: Path
    class_name: str


@tagged("Case")
@dataclass(frozen=True)
class Case:
    block: str
    test: str
    seed: int  # also fills the registers and memories that no reset reaches
    phases: tuple[Phase, ...]
    config: Any = None  # what the bench is made with
    transport: str = BULK
    design: Design | None = None  # a user's, in place of our block
    budget: int | None = None  # the most cycles that a model's inference may take
    source: BenchFile | None = None  # of a user's bench
    timed: bool = False  # the design is held to its rate and latency

    @property
    def name(self) -> str:
        return f"{self.block}.{self.test}"
