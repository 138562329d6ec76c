"""Thresholds that are written over AXI4-Lite, and read back, before each operation."""

from npu_dv import AxiLite, AxiStream, Bench, Design, Register, Signed, Unsigned, Waiver, test


class Quantizer(Bench):
    design = Design(
        top="quantizer",
        sources=["quantizer.sv"],
        clock="aclk",
        reset="aresetn",
        settings=AxiLite(
            "s_axi",
            strobes=True,
            thresholds=Register(0x00, bits=12, signed=True, count=7, reset=0),
            offset=Register(0x1C, bits=4, reset=0),
        ),
        inputs={"values": AxiStream("s_axis", x=Signed(lanes="LANES"))},
        outputs={"levels": AxiStream("m_axis", level=Unsigned(lanes="LANES"))},
    )
    testplan = "testplan.toml"
    waivers = (
        Waiver("toggle", r"s_axi_(.resp|rdata\[(1[2-9]|[23]\d)\])|readable", reason="Constant"),
        Waiver("toggle", r"s_axi_a.addr\[[01]\]|unused", reason="Accesses are whole words"),
    )

    def reference(self, x, thresholds, offset):
        return {"level": ((x[..., None] >= thresholds).sum(axis=-1) + offset) % 16}

    @test
    def beside_a_threshold(self, draw):
        """Values on each threshold, and one bit away from it."""
        for _ in range(draw.size(20, 5)):
            thresholds = draw.integers(-2048, 2047, 7)
            shape = (draw.size(100, 10), self.parameters["LANES"])
            flipped = (1 << draw.integers(0, 11, shape)) % 2048
            yield {"thresholds": thresholds, "x": draw.rng.choice(thresholds, shape) ^ flipped}

    def cover(self, bins, x, thresholds, level):
        bins.point("on_threshold", (x[..., None] == thresholds).nonzero()[-1], range(7))
        bins.point("level", level, range(16))
