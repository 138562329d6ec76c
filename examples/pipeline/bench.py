"""A pipeline with an enable, a fixed latency, a port for each field and static settings."""

import numpy as np

from npu_dv import Bench, Design, OperatorStimulus, Pins, Signed, Static, Unsigned
from npu_models import shift_right


class Rescale(Bench):
    design = Design(
        top="rescale",
        sources=["rescale.sv"],
        clock="clk",
        reset=None,
        enable="ce",
        inputs={"sums": Pins(acc=Signed("sum"), bias=Signed("bias"))},
        settings=Static(gain=Unsigned("gain"), shift=Unsigned("shift"), offset=Signed("offset")),
        outputs={
            "levels": Pins(latency=3, level=Signed("level"), clipped=Unsigned("clipped", lanes="N"))
        },
    )
    # Our requantizer's tests of ties, shifts and rails, within these widths
    stimulus = OperatorStimulus(
        "requant", multiplier="gain", total_shift="shift", zero_point="offset"
    )

    def reference(self, acc, bias, gain, shift, offset):
        value = shift_right((acc + bias[:, None]) * gain, shift, "ties_away") + offset
        level = np.clip(value, -128, 127)
        return {"level": level, "clipped": level != value}

    def suspects(self, acc, bias, gain, shift, offset):
        value = shift_right((acc + bias[:, None]) * gain, shift, "ties_up") + offset
        level = np.clip(value, -128, 127)
        return {"ties round up": {"level": level, "clipped": level != value}}

    def cover(self, bins, acc, bias, gain, shift, clipped):
        product = (acc + bias[:, None]) * gain
        bins.by_sign("tie", (2 * (product % 2**shift) == 2**shift) & (clipped == 0), product)
        bins.by_sign("clipped", clipped == 1, product)
