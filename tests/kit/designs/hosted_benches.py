"""Benches whose designs the host surrounds."""

import numpy as np

from npu_dv import (
    Axi4,
    AxiStream,
    Bench,
    Design,
    DriverBench,
    Obi,
    Pins,
    Sram,
    Static,
    Timing,
    Unsigned,
    test,
)

RAM = Sram(
    enable="!ram_cen", write="ram_we", address="ram_addr", write_data="ram_d", read_data="ram_q"
)
REVERSER = Design(
    top="reverser",
    sources=["reverser.sv"],
    inputs={"bytes": AxiStream("s_axis", beats=range(1, 65), x=Unsigned(lanes=()))},
    outputs={"reversed": AxiStream("m_axis", beats=range(1, 65), y=Unsigned(lanes=()))},
    settings=Static(offset=Unsigned("offset")),
    memories={"ram": RAM},
)


class WithScratch(Bench):
    design = REVERSER

    def reference(self, x, offset):
        return (x[:, ::-1] + offset) % 256


class WithDriver(DriverBench):
    design = REVERSER
    timing = Timing(latency=4, cycles=lambda x: 3 * len(x))

    @test
    def random(self, draw):
        for _ in range(draw.size(20, 4)):
            yield {"x": draw.integers(0, 255, draw.integer(1, 20)), "offset": draw.integer(0, 255)}

    async def drive(self, host, x, offset):
        host.reserve("packet", len(x), address=0, readable=True)
        await host.set(offset=offset)
        host.send("bytes", x=x)
        return (await host.receive("reversed"))["y"]

    def reference(self, x, offset):
        return (x[::-1] + offset) % 256


class Fetcher(DriverBench):
    design = Design(
        top="fetcher",
        sources=["vhdl/fetcher.vhd"],
        inputs={"addresses": AxiStream("s_axis", word=Unsigned())},
        outputs={"words": AxiStream("m_axis", word=Unsigned())},
        memories={"memory": Axi4("m_axi")},
    )

    @test
    def random(self, draw):
        yield {"table": draw.integers(0, 2**32 - 1, 5).astype(np.uint32)}

    async def drive(self, host, table):
        region = host.place("table", table)
        host.send("addresses", word=[each.address for each in region])
        return (await host.receive("words", len(table)))["word"]

    def reference(self, table):
        return table


class Mover(DriverBench):
    design = Design(
        top="mover",
        sources=["mover.sv"],
        inputs={
            "move": Pins(
                valid="valid",
                ready="ready",
                **{name: Unsigned(name) for name in ("source", "target", "entry")},
            )
        },
        interrupt="done",
        memories={
            "main": Axi4(["axi_req_o", "axi_rsp_i"]),
            "rom": Sram(address="rom_a", read_data="rom_q", base=1 << 32),
            "tcdm": Obi(
                "tcdm", pins={"addr": "tcdm_add", "wdata": "tcdm_data"}, write_responses=False
            ),
        },
    )

    @test
    def random(self, draw):
        yield {name: draw.integers(0, 2**30, 3).astype(np.uint32) for name in "ab"}

    async def drive(self, host, a, b):
        source, table = host.place("a", a, port="main"), host.place("b", b, port="rom")
        target = host.reserve("sum", 3, np.uint32, port="tcdm")
        for x, entry, y in zip(source, table, target, strict=True):
            host.send("move", source=x.address, target=y.address, entry=entry.word)
            await host.wait_for_interrupt()
        return target

    def reference(self, a, b):
        return a + b
