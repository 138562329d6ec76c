"""An interrupt pin, as a stream with a beat for each rising edge."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from npu_dv.kit.ports.channel import Channel
from npu_dv.kit.ports.stream import Stream
from npu_models.numerics.layout import Field, Layout

if TYPE_CHECKING:
    from npu_dv.kit.ports.wiring import Wiring


@dataclass(frozen=True)
class Interrupt:
    pin: str

    def connect(self, name: str, wiring: "Wiring", *, is_input: bool) -> None:
        level, was = wiring.read_bit(self.pin), wiring.declare(f"{name}_was", 1, 1)
        may_be_high = wiring.design.interrupt_after_reset or not wiring.design.reset
        wiring.logic += [
            f"always @(posedge clk) {was} <= rst_n ? {level} : 1'b{may_be_high:d};",
            f"assign {name}_tvalid = rst_n && ({level}) != {was} && {level};",
            f"assign {name}_tdata = {level};",
        ]
        channel = Channel(
            name,
            Stream(name, Layout(Field("level", 1)), last=False),
            is_source=False,
            configures=True,
            stalls=False,
            stable=False,
            quiet_in_reset=False,
            states=(),
            words={"tvalid": self.pin, "tready": "ready"},
            unseen=("tready",),
            bridged=True,
        )
        wiring.add(channel)
        wiring.interrupts[self.pin.removeprefix("!")] = name
