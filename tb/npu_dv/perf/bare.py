"""A build with no harness around the design, for another library's models to drive its pins."""

from dataclasses import dataclass
from functools import cached_property

from npu_dv.kit.ports.harness import HARNESS
from npu_dv.kit.sim.spec import BuildSpec


@dataclass(frozen=True)
class BareSpec(BuildSpec):
    """Each pin is a signal of its own name. The compiler's flags are as in any other build."""

    bulk: bool = False

    @cached_property
    def harness(self) -> str:
        signals = "".join(
            f"  logic [{pin.type.bits - 1}:0] {name} /*verilator public_flat_rw*/;\n"
            for name, pin in self.module.pins.items()
        ).replace("[0:0] ", "")
        instance = f"  {self.design.top} dut (.*);\n"
        return f"`timescale 1ns / 1ps\nmodule {HARNESS};\n{signals}{instance}endmodule\n"
