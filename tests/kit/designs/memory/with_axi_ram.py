"""Plays good_scripts.any_bursts against cocotbext-axi's AxiRam, and saves what it saw."""

from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiRam
from good_scripts import SHARED
from scripting import live_bytes, seeded_rounds


def packed(burst):
    return burst.addr | burst.id << 64 | burst.len << 66 | burst.size << 74 | burst.burst << 77


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def same_bursts(dut):
    async def send(name, beats):
        for beat in beats:
            dut[name].value, dut[f"{name}_valid"].value = beat, 1
            await RisingEdge(dut.clk)
            while not dut[f"{name}_ready"].value:
                await RisingEdge(dut.clk)
        dut[f"{name}_valid"].value = 0

    async def receive(name):
        await RisingEdge(dut.clk)
        while not dut[f"{name}_valid"].value:
            await RisingEdge(dut.clk)
        return int(dut[name].value)

    for name in ("rst_n", "fault", "spoilt", "position", "aw_valid", "w_valid", "ar_valid"):
        dut[name].value = 0
    dut.b_ready.value = dut.r_ready.value = 1
    ram = AxiRam(AxiBus.from_prefix(dut, "m"), dut.clk, dut.rst_n, False, size=2**62)
    Clock(dut.clk, 10, "ns").start(start_high=False)
    await ClockCycles(dut.clk, 2)
    dut.rst_n.value = 1

    start, size = SHARED
    for seed in map(int, Path("seeds.txt").read_text().split()):
        (memory, rounds), seen = seeded_rounds(seed, start, size), []
        ram.write(start % ram.size, memory.tobytes())
        for write, data, strobes, reads in rounds:
            await send("aw", [packed(write)])
            beats = enumerate(zip(data, strobes, strict=True))
            await send("w", [x | strobe << 32 | (n == write.len) << 36 for n, (x, strobe) in beats])
            assert await receive("b") == write.id
            for read in reads:
                await send("ar", [packed(read)])
                seen += live_bytes(read, [await receive("r") for _ in range(read.len + 1)])
        np.savez(str(seed), seen=seen, memory=list(ram.read(start % ram.size, size)))
