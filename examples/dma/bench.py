"""A DMA that a driver programs over APB, and that reaches memory over OBI."""

import numpy as np

from npu_dv import Apb, BitField, Design, DriverBench, Obi, Register, test

STATUS = {
    "busy": BitField(0, access="ro"),
    "done": BitField(1, access="w1c"),
    "error": BitField(2, access="ro"),
}
REGISTERS = {
    "source": Register(0x00, reset=0),
    "target": Register(0x04, reset=0),
    "length": Register(0x08, bits=16, reset=0),
    "start": Register(0x0C, bits=1, access="pulse"),
    "status": Register(0x10, reset=0, fields=STATUS),
}


class Copier(DriverBench):
    design = Design(
        top="copier",
        sources=["copier.sv"],
        clock="clk",
        reset="rst_n",
        registers=Apb("apb", REGISTERS),
        memories={"memory": Obi("obi")},
        interrupt="irq",
    )

    @test
    def random(self, draw):
        """Copies of any length. Some meet a bus error."""
        for faulty in ("", "", "", "", "source", "target") * draw.size(5, 1):
            data = draw.integers(0, 255, draw.integer(1, draw.size(600, 30))).astype(np.uint8)
            yield {"data": data, "faulty": faulty}

    async def drive(self, host, data, faulty):
        source = host.place("source", data)
        target = host.reserve("target", data.shape, np.uint8)
        if faulty:
            host.fault((source if faulty == "source" else target)[-1])
        await host.write(source=source.address, target=target.address, length=data.size, start=1)
        await host.wait_for_interrupt()
        await host.write(status={"done": 1})
        return {"target": target, "error": await host.read("status.error")}

    def reference(self, data, faulty):
        return {"target": np.ma.array(data, mask=bool(faulty)), "error": int(bool(faulty))}
