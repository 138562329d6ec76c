"""A VHDL entity, with a generic, and an array, an integer and a boolean among its ports."""

import numpy as np

from npu_dv import AxiStream, Bench, Design, Signed, Static, Timing, Unsigned, test


class Dot(Bench):
    design = Design(
        top="dot",
        sources=["*.vhd"],
        parameters={"LANES": 2},
        clock="clk",
        reset="rst",
        reset_active_low=False,
        settings=Static(weights=Signed("weights"), shift=Unsigned("shift"), relu=Unsigned("relu")),
        inputs={"samples": AxiStream("s_axis", beats=range(1, 17), x=Signed(lanes="LANES"))},
        outputs={"sums": AxiStream("m_axis", y=Signed())},
    )
    timing = Timing(rate=1, latency=1)

    def reference(self, x, weights, shift, relu):
        total = (x * weights).sum(axis=(1, 2))
        return {"y": np.clip(total >> shift, 0 if relu else -128, 127)}

    @test
    def rails(self, draw):
        """Totals on each side of the least and the greatest sample."""
        lanes = self.parameters["LANES"]
        for weight in (-1, 1):
            x = 128 // lanes + draw.integers(-1, 1, (40, 1, lanes))
            yield {"x": x, "weights": np.full(lanes, weight), "shift": 0, "relu": 0}
