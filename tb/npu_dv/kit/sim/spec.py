"""What is to be built: a design in one kind of harness."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from npu_dv.kit.ports.design import Design
from npu_dv.kit.ports.harness import TRACERS, TRANSACTORS, harness_source
from npu_dv.kit.ports.host.harness import hosted_source
from npu_dv.kit.ports.rtl_types import Module
from npu_dv.kit.ports.wiring import Wiring


@dataclass(frozen=True)
class BuildSpec:
    design: Design  # with its files found
    module: Module
    bulk: bool = True
    waves: bool = False
    level: int = 2  # of the C++ optimizer: not worth its time where Python or tracing sets the pace
    coverage: bool = False
    mutants: int = 0  # the sources are a netlist with a selector for this many
    # What the RTL opens as it runs: by the name that it uses, the file
    data: Mapping[str, Path] = field(default_factory=dict)

    @property
    def wiring(self) -> Wiring:
        return Wiring(self.design, self.module)

    @cached_property
    def harness(self) -> str:
        """In SystemVerilog."""
        if self.design.is_hosted:
            return hosted_source(self.wiring, by_dpi=self.bulk, mutants=self.mutants)
        return harness_source(self.wiring, bulk=self.bulk, mutants=self.mutants)

    @property
    def transactors(self) -> tuple[Path, ...]:
        """The files that the harness needs, which come before the design's."""
        return (
            *(*TRANSACTORS, *(n.source for n in self.design.probes))
            * (self.bulk and not self.design.is_hosted),
            *TRACERS * self.waves,
        )

    @property
    def defines(self) -> dict[str, str | int]:
        return {**({"NPU_DV_WAVES": 1} if self.waves else {}), **self.design.defines}
